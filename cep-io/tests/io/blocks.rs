//! Rows that are read in blocks against the same rows read one by one, which a trailing separator brings about.

use std::sync::{Arc, Mutex};

use cep_core::{EventSource, FieldKind, InputField, Kind, Span};
use cep_io::ReadOptions;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::show;

/// Mostly `usual`, and now and then something that the fast path must leave alone.
fn cell(usual: &'static str) -> impl Strategy<Value = String> {
    let odd = "|NA|007|-0|-99|1e3| 4 |2\\.5|2,5|é|x y|\"7\"|\"a;b\"|\"a\nb\"|\"a\"\"b\"|a\"b|9{19}|1;2|\r";
    prop_oneof![60 => usual, 1 => odd]
}

fn rows() -> impl Strategy<Value = Vec<(i64, [String; 4])>> {
    let cells =
        [cell("[A-C]|\"[A-C]\"|[a-b]{6,9}"), cell("0|-?[1-9][0-9]{0,12}"), cell("[1-9]\\.[0-9]{1,2}"), cell("z?")];
    prop::collection::vec((prop_oneof![50 => Just(0), 1 => 0..9_i64], cells), 0..400)
}

/// The events, and the line and kind of each refusal.
fn outcome(options: ReadOptions, text: String) -> Result<(Vec<String>, Vec<String>), String> {
    let mut reader = options.open_bytes("in", text).map_err(|error| error.to_string())?;
    let refused = Arc::new(Mutex::new(Vec::new()));
    let log = refused.clone();
    reader.skip_bad_rows(move |row| {
        log.lock().unwrap().push(format!("{:?} {:?}", row.line(), row.kind()));
        Ok(())
    });
    let mut events = Vec::new();
    while let Some(batch) = reader.next_batch().map_err(|error| error.to_string())? {
        events.extend(show(&batch));
    }
    let refused = refused.lock().unwrap().clone();
    Ok((events, refused))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn blocks_change_nothing(
        rows in rows(),
        line_end in "\r?\n",
        (is_streamed, has_missing) in any::<(bool, bool)>(),
        batch_size in 1..300_usize,
    ) {
        let write = |trailing: &str| {
            let line = |(time, (lag, cells)): (i64, &(i64, [String; 4]))| format!("1;{};{};1{trailing}{line_end}", time - lag, cells.join(";"));
            format!("first;time;type;count;level;rare;one{line_end}{}", (99_999_900..).zip(&rows).map(line).collect::<String>())
        };
        let mut options = ReadOptions::new().batch_size(batch_size);
        if is_streamed {
            options = options.max_delay(Span::from_secs(3));
        }
        if has_missing {
            options = options.missing("-99").missing("B");
        }
        prop_assert_eq!(outcome(options.clone(), write("")), outcome(options, write(";")));
    }
}

/// Mostly `usual`, and now and then a value that must end a block of JSON.
fn json(usual: &'static str) -> impl Strategy<Value = String> {
    let odd = r#"null|""|" x"|"\\n"|"é"|"12\.0"|"7"|"x|-1|1e3|2\.5|9{20}|true|NaN|\[1\]|\{"a":1\}|1,"late":2|1 "#;
    prop_oneof![40 => usual, 1 => odd]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn blocks_of_json_change_nothing(
        rows in prop::collection::vec([json(r#""[A-C]""#), json("[1-9][0-9]{0,9}"), json(r#""[a-b0-9]{1,12}""#), json(r#""x""#)], 0..400),
        line_end in "\r?\n",
        reads_all: bool,
    ) {
        // A space before each line leaves it to the general parser.
        let write = |indent: &str| {
            let line = |(time, [kind, count, id, other]): (i64, &[String; 4])| {
                format!(r#"{indent}{{"time":{time},"type":{kind},"in":{{"count":{count}}},"id":{id},"other":{other}}}{line_end}"#)
            };
            format!("{{\"time\":0}}\n{}", (1..).zip(&rows).map(line).collect::<String>())
        };
        let counted = FieldKind { event_type: Some("A".into()), kind: Kind::Float, is_declared: false };
        let fields = [
            ("type", None).into(),
            InputField { kinds: vec![counted], ..("in.count", None).into() },
            InputField { is_key: true, ..("id", None).into() },
        ];
        let options = if reads_all { ReadOptions::new() } else { ReadOptions::new().fields(fields) };
        prop_assert_eq!(outcome(options.clone(), write("")), outcome(options, write(" ")));
    }
}
