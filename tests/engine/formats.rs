//! The same events give the same matches, however they are written.

use std::{fs, path::PathBuf};

use portent::{Engine, Rules, io::ReadOptions};
use proptest::{prelude::*, test_runner::RngSeed};

const RULES: &str = "
    pattern Keyed { match A then B  by id  within 6s }
    pattern Joined { match a: A then B(other = a.id)  within 6s }
    pattern Rising { match a: A then B(price > a.price)  within 6s }
    pattern Total { match a: A{2} then C  having sum(a.price) > 15  within 6s }
    pattern Lone { match A then no C for 4s  by id }
    pattern Fault { match A(status >= 500) }
    pattern Denied { match C(status = \"denied\" or status = \"1.50\") }";
const FIELDS: [&str; 6] = ["time", "type", "id", "other", "price", "status"];

/// The text of each field. An empty one is missing.
type Row = [String; 6];

type Writer = fn(&[Row]) -> Vec<u8>;

fn rows() -> impl Strategy<Value = Vec<Row>> {
    // Each case draws on a few ids, so that a column may be all numbers in one file and not in the next.
    let ids = [
        "12",
        "12.0",
        "7",
        "007",
        "A7",
        "12E3",
        "120E2",
        "12000",
        "1.1",
        "1.10",
        "18446744073709551615",
        "18446744073709551614",
        "",
    ];
    prop::sample::subsequence(ids.to_vec(), 2..6).prop_flat_map(|ids| {
        let id = || prop::sample::select(ids.clone());
        let row = ("[ABC]", id(), id(), "|9\\.50?|10(\\.5)?|[1-9]", "200|503", "denied|ok|1\\.50|1\\.5");
        prop::collection::vec(row, 1..30).prop_map(|rows| {
            let texts = |(time, (kind, id, other, price, code, word)): (u32, (String, &str, &str, _, _, _))| {
                let status = if kind == "C" { word } else { code };
                [time.to_string(), kind, id.into(), other.into(), price, status]
            };
            (1..).zip(rows).map(texts).collect()
        })
    })
}

fn csv(rows: &[Row]) -> Vec<u8> {
    rows.iter().fold(FIELDS.join(",") + "\n", |text, row| text + &row.join(",") + "\n").into()
}

fn json(rows: &[Row], quotes_numbers: bool) -> Vec<u8> {
    let member = |(name, text): (&&str, &String)| {
        // A writer of `12E3` as a JSON number would mean 12000.
        let is_bare = !quotes_numbers && serde_json::from_str::<f64>(text).is_ok() && !text.contains('E');
        if is_bare { format!("{name:?}:{text}") } else { format!("{name:?}:{text:?}") }
    };
    let line = |row: &Row| FIELDS.iter().zip(row).filter(|(_, text)| !text.is_empty()).map(member).collect::<Vec<_>>();
    rows.iter().flat_map(|row| format!("{{{}}}\n", line(row).join(",")).into_bytes()).collect()
}

/// A column is of numbers where that keeps their spelling.
#[cfg(feature = "parquet")]
fn parquet(rows: &[Row]) -> Vec<u8> {
    use std::sync::Arc;

    use portent::arrow::{
        RecordBatch,
        array::{ArrayRef, Float64Array, Int64Array, StringArray},
    };

    let column = |index: usize| -> ArrayRef {
        let texts = || rows.iter().map(|row| Some(row[index].as_str()).filter(|text| !text.is_empty()));
        if texts().flatten().all(|text| text.parse::<i64>().is_ok_and(|n| n.to_string() == text)) {
            Arc::new(texts().map(|text| text?.parse().ok()).collect::<Int64Array>())
        } else if FIELDS[index] == "price" {
            Arc::new(texts().map(|text| text?.parse().ok()).collect::<Float64Array>())
        } else {
            Arc::new(texts().collect::<StringArray>())
        }
    };
    let table = RecordBatch::try_from_iter(FIELDS.into_iter().zip((0..).map(column))).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), table.schema(), None).unwrap();
    writer.write(&table).unwrap();
    writer.into_inner().unwrap()
}

fn matches(rules: &Rules, files: impl IntoIterator<Item = Vec<u8>>) -> Vec<(String, Vec<u64>)> {
    let folder = tempfile::tempdir().unwrap();
    let save = |(index, bytes): (usize, Vec<u8>)| {
        let path = folder.path().join(index.to_string());
        fs::write(&path, bytes).unwrap();
        path
    };
    let paths: Vec<PathBuf> = files.into_iter().enumerate().map(save).collect();
    let (mut engine, mut found) = (Engine::builder(rules).build().unwrap(), Vec::new());
    for batch in ReadOptions::new().fields(rules.fields()).open(paths).unwrap().batches() {
        let note = |output: portent::Output<'_>| {
            if let portent::Output::Match(it) = output {
                found.push((it.pattern().to_owned(), it.rows()));
            }
        };
        engine.push_batch(&batch.unwrap(), note).unwrap();
    }
    found
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_form_gives_the_same_matches(rows in rows(), size in 1..8_usize) {
        let rules = Rules::parse(RULES).unwrap();
        let expected = matches(&rules, [csv(&rows)]);
        let faults = rows.iter().filter(|row| row[1] == "A" && row[5] == "503").count();
        prop_assert_eq!(expected.iter().filter(|(pattern, _)| pattern == "Fault").count(), faults);

        let writers: &[Writer] = &[
            csv,
            |rows| json(rows, false),
            |rows| json(rows, true),
            #[cfg(feature = "parquet")]
            parquet,
        ];
        for (index, write) in writers.iter().enumerate() {
            prop_assert_eq!(&matches(&rules, [write(&rows)]), &expected, "form {}", index);
            prop_assert_eq!(&matches(&rules, rows.chunks(size).map(write)), &expected, "form {} in pieces", index);
        }
        let in_turn = rows.chunks(size).zip(writers.iter().cycle()).map(|(rows, write)| write(rows));
        prop_assert_eq!(&matches(&rules, in_turn), &expected, "the forms in turn");
    }
}

#[test]
#[cfg(all(feature = "parquet", feature = "forecast"))]
fn a_model_reads_the_durations_that_it_learned_from() {
    use std::sync::Arc;

    use portent::{
        arrow::{
            RecordBatch,
            array::{ArrayRef, DurationMillisecondArray, Int64Array},
        },
        forecast::{Horizon, Trainer},
    };

    let phase = |time: i64| time * time % 101 % 5;
    let numbers = |of: &dyn Fn(i64) -> i64| Arc::new(Int64Array::from_iter_values((0..400).map(of))) as ArrayRef;
    let lags = Arc::new(DurationMillisecondArray::from_iter_values((1..401).map(|next| 60_000 * phase(next))));
    let columns = [("time", numbers(&|time| time)), ("x", numbers(&phase)), ("lag", lags)];
    let (table, file) = (RecordBatch::try_from_iter(columns).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let mut writer = parquet::arrow::ArrowWriter::try_new(file.as_file(), table.schema(), None).unwrap();
    writer.write(&table).and_then(|()| writer.close()).unwrap();

    let read = |options: ReadOptions| options.open([file.path()]).unwrap().read_all().unwrap();
    let rules = Rules::parse("pattern P { match event(x = 4) }").unwrap();
    let model = Trainer::new(&rules, Horizon::events(1)).fit_batches(&[read(ReadOptions::new())]).unwrap();
    let events = read(ReadOptions::new().fields(model.task().fields()).fields(rules.fields()));
    assert!(model.fields().contains(&"lag"));
    let mut engine = Engine::builder(&rules).forecast(model).build().unwrap();
    engine.push_batch(&events, |_| {}).unwrap();
    assert!(engine.score("P").and_then(|score| score.mcc()) > Some(0.95));
}
