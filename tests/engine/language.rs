//! Lists, tables, parameters and windows as a host meets them.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
};

use portent::{Column, Compiler, Engine, Error, Event, Functions, Limits, Rules, Time, Value};
use serde_json::json;

use crate::{builder, event, line};

fn push(engine: &mut Engine, event: &Event) -> Vec<String> {
    let mut lines = Vec::new();
    engine.push_event(event, |output| lines.push(line(output))).unwrap();
    lines
}

#[test]
fn a_hosts_sequences_are_lists() {
    let mut engine =
        builder("pattern P { match event(tags = 2)  emit ips = answers.ip, first = `tags.0` }").build().unwrap();
    let value = json!({ "time": 0, "tags": [1, null, [2]], "answers": [{ "ip": "a" }, {}, { "ip": ["b"] }] });
    let mut lines: Vec<_> = engine.push(&value).unwrap().map(|output| output.to_string()).collect();
    engine.push_all([&value; 9], |output| lines.push(output.to_string())).unwrap();
    assert_eq!(lines, [r#"match: 1970-01-01T00:00:00Z P ips=["a", "b"] first=1"#; 10]);
}

#[test]
fn what_was_accepted_stays_accepted_when_a_parameter_changes() {
    for selection in ["next", "any", "strict"] {
        let text = format!(
            "param top = 5
             pattern Step {{ match a: A(v > top or v > prev.v) then B(v > a.v - top)  select {selection} }}
             pattern Kept {{ match B(count(recent(A(v > top), 1h)) = 1) }}
             pattern Afresh {{ match b: B(count(recent(A(v > top and v != b.v), 1h)) = 0) }}"
        );
        let mut engine = builder(&text).build().unwrap();
        push(&mut engine, &event(0, "A").with("v", 7));
        engine.set_parameter("top", 100).unwrap();
        assert!(matches!(engine.set_parameter("top", 0.5), Err(Error::Parameter(_))));
        assert_eq!(push(&mut engine, &event(1, "B").with("v", -50)), ["Step [1, 2]", "Kept [2]", "Afresh [2]"]);
    }
}

#[test]
fn engines_do_not_share_their_tables_and_new_rules_keep_them() {
    let text = "table Bad { id: int } by id  pattern P { match A(id in Bad) }";
    let rules = Rules::parse(text).unwrap();
    assert!(matches!(Engine::builder(&rules).build(), Err(Error::Table(_))));
    let only = |id: i64| rules.table("Bad").unwrap().rows([BTreeMap::from([("id", id)])]).unwrap();
    let settings = Engine::builder(&rules.with_table(only(1)).unwrap());
    let [mut changed, mut other] = [(); 2].map(|()| settings.clone().build().unwrap());
    assert!(changed.set_table(only(2)).unwrap().unwrap().get(&[1.into()]).is_some());
    assert_eq!(changed.set_rules(&Rules::parse(text).unwrap()).unwrap().kept, ["P"]);
    assert_eq!([&mut changed, &mut other].map(|engine| push(engine, &event(0, "A").with("id", 2)).len()), [1, 0]);
}

#[test]
fn a_table_may_hold_no_list_where_the_rules_take_none() {
    let load = |patterns: &str| {
        let rules = Rules::parse(&format!("table L {{ k: text, ports: int }} by k  {patterns}")).unwrap();
        let rows = [json!({ "k": "a", "ports": 1 }), json!({ "k": "b", "ports": [1, 2] })];
        rules.table("L").unwrap().rows(rows).map_err(|error| error.to_string())
    };
    for patterns in [
        "pattern P { match A  emit v = L[k].ports + 1 }",
        "pattern P { match A  by z = L[k].ports }",
        "pattern P { match A  emit p = L[k].ports }  pattern Q { match a: P then P(abs(a.p) > 1) }",
    ] {
        assert!(load(patterns).unwrap_err().starts_with("table `L`: row 2: `ports` holds a list"), "{patterns}");
    }
    let table = load("pattern P { match A(port = L[k].ports)  emit n = length(L[k].ports) }").unwrap();
    let stricter = "table L { k: text, ports: int } by k  pattern P { match A(abs(L[k].ports) > 1) }";
    assert!(Rules::parse(stricter).unwrap().with_table(table).is_err());
}

#[test]
fn a_function_that_may_change_is_asked_each_time() {
    let level = Arc::new(AtomicI64::new(0));
    let read = Arc::clone(&level);
    let functions = Functions::new().with_changing("level", 0, move |_| read.load(Ordering::Relaxed).into());
    let rules = Compiler::new().functions(functions).parse("pattern P { match A(level() > 0) }").unwrap();
    let mut engine = Engine::builder(&rules).build().unwrap();
    assert!(rules.warnings().is_empty() && push(&mut engine, &event(0, "A")).is_empty());
    level.store(1, Ordering::Relaxed);
    assert_eq!(push(&mut engine, &event(1, "A")), ["P [2]"]);
}

#[test]
fn a_window_closes_as_time_reaches_its_end_and_a_session_once_it_has_passed() {
    let mut engine = builder("window Fixed { of A  every 10s }  window Session { of A  gap 10s }").build().unwrap();
    push(&mut engine, &event(0, "A"));
    assert_eq!(engine.next_deadline(), Some(Time::from_secs(10)));
    assert_eq!(Vec::from_iter(engine.advance_to(Time::from_secs(10)).unwrap().map(line)), ["Fixed [1]"]);
    assert_eq!(Vec::from_iter(engine.advance_to(Time::from_secs(11)).unwrap().map(line)), ["Session [1]"]);
}

#[test]
fn a_window_that_loses_events_at_a_limit_gives_nothing() {
    for (windowing, whole) in [("every 1000s", 1), ("every 500s length 1000s", 2), ("gap 100s", 1)] {
        let text = format!("window W {{ of a: A  {windowing}  emit n = length(collect(a.v)) }}");
        let mut engine = builder(&text).limits(Limits::default().max_kept_events(100).set_aside(true)).build().unwrap();
        let mut counts = Vec::new();
        for second in (0..150).chain(2000..2003).chain([9000]) {
            let note = |output: portent::Output<'_>| {
                if let portent::Output::Match(found) = output {
                    counts.push(found.get("n").clone());
                }
            };
            engine.push_event(&event(second, "A").with("v", second), note).unwrap();
        }
        assert_eq!(counts, vec![Value::Int(3); whole], "{windowing}");
    }
}

#[test]
fn a_throttle_outlasts_its_key_and_counts_what_it_leaves_out() {
    let settings = builder("pattern P { match A  by k  idle 1s  throttle 1h }");
    let mut engine = settings.clone().build().unwrap();
    for (second, expected) in [(0, 1), (3599, 0), (3600, 1)] {
        assert_eq!(push(&mut engine, &event(second, "A").with("k", 1)).len(), expected);
        engine = settings.clone().restore(&engine.snapshot().unwrap()).unwrap();
    }
    assert_eq!(engine.advance_to(Time::from_secs(7200)).unwrap().count(), 0);
    let figures = engine.statistics().remove(0);
    assert_eq!((figures.matches, figures.throttled, figures.live_keys), (2, 1, 0));
}

#[test]
fn a_match_that_is_lost_at_a_limit_is_not_taken_for_an_absence() {
    for first in [
        "pattern Paid { match Pay+ then Done  by k  within 100s }",
        "window Paid { of p: Pay  by k  gap 5s  emit all = collect(p.k) }",
    ] {
        let text = format!(
            "{first}  pattern Booked {{ match Paid  by k }}  pattern Unpaid {{ match Order then no Booked for 50s  by k }}"
        );
        let settings = builder(&text).limits(Limits::default().max_kept_events(60).set_aside(true));
        let (mut engine, mut lines) = (settings.clone().build().unwrap(), Vec::new());
        let paying = std::iter::repeat_n((1, "Pay", 1), 60);
        let rest = [(2, "Done", 1), (200, "Order", 1), (300, "Done", 3)];
        for (second, name, key) in [(0, "Order", 1), (0, "Order", 2)].into_iter().chain(paying).chain(rest) {
            lines.extend(push(&mut engine, &event(second, name).with("k", key)));
            engine = settings.clone().restore(&engine.snapshot().unwrap()).unwrap();
        }
        assert!(lines[0].contains("reached its limit") && lines[1..] == ["Unpaid [2]", "Unpaid [64]"], "{lines:?}");
    }
}

#[test]
fn large_values_in_a_window_or_a_look_back_meet_the_limit_on_memory() {
    for text in [
        "window W { of a: A  every 1h  emit all = collect(a.s) }",
        "pattern P { match A(count(distinct trailing(A, 1h).s) < 0) }",
    ] {
        let mut engine = builder(text).limits(Limits::default().max_memory(20 << 20)).build().unwrap();
        let is_taken = |n: &i64| engine.push_event(&event(1, "A").with("s", format!("{n:010000}")), |_| {}).is_ok();
        assert!((1000..2500).contains(&(0..3000).take_while(is_taken).count()), "{text}");
    }
}

/// Numbers are read from a batch by column, and its texts are looked up once for all its chunks.
#[test]
fn aggregates_over_batches_are_those_over_single_events() {
    let with_columns = |events: &[crate::handwritten::E]| {
        let column = |value: fn(u32, u8) -> Value| Column::from_iter(events.iter().map(|it| value(it.key, it.v)));
        let price = column(|_, v| (v != 7).then(|| 1.3_f64.powi(i32::from(v) - 40)).into());
        let mixed = column(|_, v| [Value::Missing, 3.into(), 3.0.into(), "2.5".into()][usize::from(v % 4)].clone());
        let columns = [("name", column(|key, _| format!("n{key}").into())), ("price", price), ("mixed", mixed)];
        columns.into_iter().fold(crate::workload::batch(events), |all, (name, it)| all.with_column(name, it).unwrap())
    };
    let batches = Vec::from_iter(Vec::from_iter(crate::workload::events(15_000, 300)).chunks(2500).map(with_columns));
    let fields = "n = count(~), mean = avg(~.value), total = sum(~.price), top = max(~.price), low = min(~.mixed), \
        product = sum(~.value * 2), root = max(sqrt(~.value)), last = value";
    for (rule, events) in [
        ("window W { of a: A  by name  every 3s", "a"),
        ("window W { of a: A  by key  every 700ms length 2s", "a"),
        ("window W { of a: A  by key  every 2s length 1s", "a"),
        ("window W { of a: A  by name  gap 2s  having sum(a.price) > 1", "a"),
        ("pattern P { match A(sum(~.price) > 9000)  by name", "trailing(A, 3s)"),
        ("pattern P { match B  by key  having 90 < max(~.value)", "recent(A, 3 events)"),
    ] {
        let rule = format!("{rule}  emit {fields} }}").replace('~', events);
        let settings = builder(&rule);
        let [mut by_batch, mut singly] = [(); 2].map(|()| (settings.clone().build().unwrap(), Vec::new()));
        let show = |output: portent::Output<'_>| format!("{output} {}", line(output.clone()));
        for (index, batch) in batches.iter().enumerate() {
            batch
                .iter()
                .for_each(|it| singly.0.push_event(&it.to_event(), |output| singly.1.push(show(output))).unwrap());
            by_batch.0.push_range(batch, 0..batch.len() - 9, |output| by_batch.1.push(show(output))).unwrap();
            if index % 4 == 3 {
                by_batch.0 = settings.clone().restore(&by_batch.0.snapshot().unwrap()).unwrap();
            }
            for event in batch.iter().skip(batch.len() - 9) {
                by_batch.0.push_event(&event.to_event(), |output| by_batch.1.push(show(output))).unwrap();
            }
        }
        assert!(singly.1.len() >= 300 && singly.1 == by_batch.1, "{rule}");
    }
}
