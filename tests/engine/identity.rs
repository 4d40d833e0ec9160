//! A value is the same whichever way a host spells it.

use portent::{Engine, Error, Event, Output, Span, Value};

use crate::{builder, event, line, push, run};

/// Whether `A` with the first value and then `B` with the second match, both as the field `x`.
fn pairs(rules: &str, first: impl Into<Value>, second: impl Into<Value>) -> bool {
    let mut events = vec![event(0, "A").with("x", first), event(1, "B").with("x", second)];
    // Enough events for a batch to be taken by column.
    events.extend((2..6).map(|second| event(second, "C")));
    !run(builder(rules), &events).is_empty()
}

#[test]
fn the_spelling_of_a_number_decides_whether_it_is_one_key_and_equal() {
    let (key, join) = ("pattern P { match A then B  by x }", "pattern P { match a: A then B(x = a.x)+ }");
    let cases: [(Value, Value, bool, bool); 14] = [
        (12.into(), "12".into(), true, true),
        (12.0.into(), "12".into(), true, true),
        ((-9.5).into(), "-9.5".into(), true, true),
        (9.5.into(), "9.50".into(), false, true),
        (12.into(), "12.0".into(), true, true),
        ("12".into(), "12.0".into(), true, false),
        (12.into(), "12.00".into(), false, true),
        (1.5.into(), "1.5.0".into(), false, false),
        (7.into(), "007".into(), false, false),
        (12_000.into(), "12E3".into(), false, false),
        ("1.1".into(), "1.10".into(), false, false),
        (u64::MAX.into(), "18446744073709551615".into(), true, true),
        (u64::MAX.into(), (u64::MAX - 1).into(), false, false),
        (0.1.into(), "0.10000000000000000001".into(), false, false),
    ];
    for (a, b, is_one_key, is_equal) in cases {
        for (a, b) in [(&a, &b), (&b, &a)] {
            let found = [key, join].map(|rules| pairs(rules, a.clone(), b.clone()));
            assert_eq!(found, [is_one_key, is_equal], "{a:?} and {b:?}");
        }
    }
}

#[test]
fn numerals_are_ordered_as_numbers_unless_declared_as_text() {
    let rising = "pattern P { match a: A then B(x > a.x) }";
    assert!(pairs(rising, "9.5", "10") && pairs(rising, "05", 6) && pairs(rising, "abc", "abd"));
    assert!(pairs(rising, u64::MAX - 1, u64::MAX) && pairs(rising, i128::from(i64::MIN) - 1, i64::MIN));
    assert!(!pairs(rising, u128::MAX, u64::MAX) && !pairs(rising, "05", 5));
    assert!(pairs(&format!("event A {{ x: text }} event B {{ x: text }} {rising}"), "10", "9"));
    assert!(pairs("pattern P { match A(x < \"9\") then B(x < 9) }", "10", "08"));
}

#[test]
fn a_literal_past_63_bits_keeps_its_digits() {
    let rules = "pattern P { match A(x = 18446744073709551615) then B(x < 18446744073709551615 and x > 0) }";
    assert!(pairs(rules, u64::MAX, u64::MAX - 1));
    assert!(!pairs(rules, u64::MAX - 1, u64::MAX - 1) && !pairs(rules, u64::MAX, u64::MAX));
    let event: Event = serde_json::from_str(r#"{"time": 1, "x": 18446744073709551614}"#).unwrap();
    assert_eq!(event.get("x").as_str(), Some("18446744073709551614"));
}

fn only_match(rules: &str, events: &[Event]) -> portent::Match<'static> {
    let (mut engine, mut all) = (builder(rules).build().unwrap(), Vec::new());
    engine.push_batch(&events.iter().collect(), |output| all.push(output.into_owned())).unwrap();
    let Ok([Output::Match(found)]) = <[_; 1]>::try_from(all) else { panic!("not one match") };
    found
}

#[test]
fn numerals_are_aggregated_as_numbers() {
    let rules = "pattern P { match a: A{4}
        emit s = sum(a.x), lo = min(a.x), hi = max(a.x), n = count(distinct a.x), twice = abs(x) * 2 }";
    let events = [Value::from("9.5"), "10".into(), 10.into(), "05".into()].map(|x| event(0, "A").with("x", x));
    let fields = |rules: &str| serde_json::to_value(only_match(rules, &events)).unwrap()["fields"].clone();
    assert_eq!(fields(rules), serde_json::json!({"s": 34.5, "lo": 5, "hi": 10, "n": 3, "twice": 10}));
    let of_texts = "event A { x: text } pattern P { match a: A{4} emit lo = min(a.x), hi = max(a.x) }";
    assert_eq!(fields(of_texts), serde_json::json!({"lo": "05", "hi": "9.5"}));
}

#[test]
fn a_key_comes_back_as_the_host_gave_it() {
    #[derive(serde::Deserialize)]
    struct Keyed<T> {
        id: T,
    }

    for [first, second] in [[Value::from("12"), 12.into()], [12.into(), "12".into()]] {
        let events = [event(0, "A").with("id", first.clone()), event(1, "B").with("id", second)];
        let found = only_match("pattern P { match A then B(starts_with(id, \"1\"))  by id }", &events);
        assert_eq!(found.get("id").kind(), first.kind());
        assert_eq!(found.deserialize::<Keyed<String>>().unwrap().id, "12");
        assert_eq!(found.deserialize::<Keyed<u8>>().unwrap().id, 12);
    }
}

#[test]
fn a_kind_belongs_to_its_type() {
    let declared = "event A { x: int } event B { x: text }";
    assert!(pairs("pattern P { match A(x > 400) then B }", 503, "ok"));
    assert!(pairs(&format!("{declared} pattern P {{ match A(x > 400) then B(x = \"ok\") }}"), 503, "ok"));
    assert!(pairs(&format!("{declared} pattern P {{ match a: A then B(x = a.x) }}"), 503, "503"));
    assert!(!pairs("event A { x: int } pattern P { match a: A then B(x = a.x) }", 503, "X9"));
    let mut engine = builder("pattern P { match A(x > 400) }").build().unwrap();
    assert!(matches!(engine.push_event(&event(0, "A").with("x", "ok"), |_| {}), Err(Error::Refused(_))));
}

#[test]
fn a_type_whose_events_all_lack_the_key_is_told() {
    let rules = "pattern P { match A then no B for 1h  by id }  pattern Q { match C then Never  by id }";
    let events = [
        event(0, "A").with("id", 1),
        event(1, "B").with("ref", 1),
        event(2, "C"),
        event(3, "C").with("id", 2),
        event(4, "Other"),
    ];
    let [mut single, mut batched] = [(); 2].map(|()| builder(rules).build().unwrap());
    push(&mut single, &events);
    batched.push_batch(&events.iter().collect(), |_| {}).unwrap();
    assert_eq!([single.unseen().keys, batched.unseen().keys], [(); 2].map(|()| [("B".into(), "id".into())]));
}

#[test]
fn restore_keeps_the_max_delay_unless_one_is_set() {
    let settings = builder("pattern P { match A }");
    let snapshot = settings.clone().max_delay(Span::from_secs(5)).build().unwrap().snapshot().unwrap();
    assert_eq!(settings.clone().restore(&snapshot).unwrap().max_delay(), Span::from_secs(5));
    assert_eq!(settings.max_delay(Span::ZERO).restore(&snapshot).unwrap().max_delay(), Span::ZERO);
}

/// The version 1 fixtures hold the first four of these events, under the two keys `"12"` and 12.
#[test]
fn keys_and_joins_that_version_1_kept_apart_go_on_as_one() {
    let rows: [(_, Value, Value); 8] = [
        ("A", "12".into(), "7".into()),
        ("B", "12".into(), "8".into()),
        ("A", 12.into(), 7.into()),
        ("A", "12".into(), "7.0".into()),
        ("B", 12.into(), 9.into()),
        ("C", "12".into(), 7.into()),
        ("A", 12.into(), 9.into()),
        ("C", 12.into(), "9".into()),
    ];
    let numbered = (1..).zip(rows).map(|(row, (name, k, j))| event(row, name).with("k", k).with("j", j).with("v", row));
    let events: Vec<_> = numbered.collect();
    let rest = |engine: &mut Engine| {
        let mut lines = push(engine, &events[4..]);
        lines.extend(engine.close().unwrap().map(line));
        (lines, engine.statistics().iter().map(|figures| figures.matches).collect::<Vec<_>>())
    };
    for (name, count_only) in [("v1-spellings", false), ("v1-spellings-counting", true), ("v2", false)] {
        let settings = builder(include_str!("fixtures/spellings.cep")).count_only(count_only);
        let mut unbroken = settings.clone().build().unwrap();
        push(&mut unbroken, &events[..4]);
        let path = format!("{}/tests/engine/fixtures/snapshot-{name}.bin", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("PORTENT_WRITE_FIXTURES").is_some() && !std::fs::exists(&path).unwrap() {
            std::fs::write(&path, unbroken.snapshot().unwrap()).unwrap();
        }
        let mut restored = settings.clone().restore(&std::fs::read(path).unwrap()).unwrap();
        assert_eq!(restored.restored().unwrap().kept.len(), restored.rules().pattern_names().len(), "{name}");
        let mut saved_again = settings.restore(&restored.snapshot().unwrap()).unwrap();
        let expected = rest(&mut unbroken);
        assert_eq!(rest(&mut restored), expected, "{name}");
        assert_eq!(rest(&mut saved_again), expected, "{name}");
    }
}

/// The release saved `Start` for the text `12.0` and for `A7`, the floats 1.10 and 2.50, and an `A`.
#[test]
fn version_1_goes_on_with_respelled_keys_and_literals() {
    let rules = "event Open { n: float }  event Close { n: float }
        pattern Text { match Start then no Stop for 1h  by id }
        pattern Declared { match Open then no Close for 1h  by n }
        pattern Wide { match A then B(w = 18446744073709551615) }";
    let snapshot = include_bytes!("fixtures/snapshot-v1-respelled.bin");
    for twelve in [Value::from(12), "12".into(), "12.0".into()] {
        let mut engine = builder(rules).restore(snapshot).unwrap();
        assert_eq!(engine.restored().unwrap().kept.len(), 3);
        let (stop, close) = (event(10, "Stop").with("id", twelve), event(11, "Close").with("n", 1.1));
        let mut lines = push(&mut engine, &[stop, close, event(12, "B").with("w", u64::MAX), event(9000, "Ping")]);
        lines.extend(engine.close().unwrap().map(line));
        assert_eq!(engine.statistics().iter().map(|it| it.matches).collect::<Vec<_>>(), [1; 3], "{lines:?}");
    }
    let other = builder(&rules.replace("1844", "1944")).restore(snapshot).unwrap();
    assert_eq!(other.restored().unwrap().changed, ["Wide"]);
}
