use std::time::Duration;

use portent::{Batch, Compiler, Engine, Error, Functions, Output, Rules, Span, Strategy, Time, Value, Way};
use serde::{Deserialize, Serialize};

use crate::{builder, event, line, push, run};

#[test]
fn a_hosts_types_go_in_and_come_out() {
    #[derive(Serialize)]
    enum Shop {
        Order { time: jiff::Timestamp, user: &'static str, total: f64 },
        Refund { time: jiff::Timestamp, user: &'static str },
    }
    #[derive(Deserialize, Debug, PartialEq)]
    struct Regret {
        user: String,
        after: Duration,
        ordered: jiff::Timestamp,
    }
    let rules = "pattern Regret { match o: Order then Refund  by user  within 1h  emit after = time - o.time, ordered = o.time }";
    let mut engine = builder(rules).build().unwrap();
    let at = |second| jiff::Timestamp::from_second(second).unwrap();
    assert_eq!(engine.push(&Shop::Order { time: at(10), user: "ada", total: 9.5 }).unwrap().count(), 0);
    let outputs: Vec<_> = engine.push(&Shop::Refund { time: at(70), user: "ada" }).unwrap().collect();
    let [Output::Match(found)] = &outputs[..] else { panic!("{outputs:?}") };
    assert_eq!(found.deserialize(), Ok(Regret { user: "ada".into(), after: Duration::from_secs(60), ordered: at(10) }));
    // Fields that no condition reads are kept too.
    assert_eq!(found.step("o").map(|order| order.get("total")).collect::<Vec<_>>(), [&Value::Float(9.5)]);
    let printed = serde_json::to_string(found).unwrap();
    assert!(
        printed.starts_with(r#"{"pattern":"Regret","key":{"user":"ada"},"start":"1970-01-01T00:00:10Z","end":"#),
        "{printed}"
    );
    std::thread::spawn(move || drop((engine, outputs))).join().unwrap();
}

#[test]
fn values_in_bulk_stop_at_the_first_that_fails() {
    let reading = |n: usize| serde_json::json!({"time": n, "speed": n % 1000});
    let mut readings: Vec<_> = (0..5000).map(reading).collect();
    (readings[1500]["speed"], readings[3600]["time"]) = ("fast".into(), "noon".into());
    let (mut engine, mut lines) = (builder("pattern P { match event(speed > 998) }").build().unwrap(), Vec::new());
    let mut push_from = |first: usize| engine.push_all(&readings[first..], |output| lines.push(line(output)));
    let Err(Error::Refused(refused)) = push_from(0) else { panic!("taken") };
    assert_eq!((refused.index(), refused.event().time()), (Some(1500), Time::from_secs(1500)));
    let error = push_from(1501).unwrap_err().to_string();
    assert!(error.starts_with("row 2100: field `time`"), "{error}");
    push_from(3601).unwrap();
    assert_eq!(lines, ["P [1000]", "P [1999]", "P [2999]", "P [3998]", "P [4998]"]);
    assert_eq!(engine.statistics()[0].events, 4998);
}

#[test]
fn each_type_and_schema_has_its_own_kinds_checked() {
    let mut engine = builder("pattern P { match A(v > 1) then B(starts_with(v, \"x\")) }").build().unwrap();
    for (event, is_taken) in [
        (event(0, "A").with("v", 2), true),
        (event(0, "B").with("v", "y"), true),
        (event(0, "A").with("v", "y"), false),
        (event(0, "A").with("w", 2).with("v", "y"), false),
        (event(0, "A").with("w", "y").with("v", "2"), true),
        (event(0, "B").with("v", true), false),
        (event(0, "C").with("v", true), true),
    ] {
        assert_eq!(engine.push_event(&event, |_| {}).is_ok(), is_taken, "{event}");
    }
}

#[test]
fn a_hosts_function_runs_in_conditions() {
    let functions = Functions::new().with("is_odd", 1, |arguments| arguments[0].as_i64().map(|n| n % 2 == 1).into());
    let rules = Compiler::new()
        .functions(functions)
        .parse("pattern P { match a: A(is_odd(v)) then A(is_odd(v + a.v)) }")
        .unwrap();
    let events = [1, 3, 4, 6, 8].map(|v| event(0, "A").with("v", v));
    assert_eq!(run(Engine::builder(&rules), &events), ["P [1, 3]", "P [2, 3]"]);
}

#[test]
fn advancing_time_fires_a_deadline_only_once_past_it() {
    let mut engine = builder("pattern P { match Down then no Up for 5s }").build().unwrap();
    push(&mut engine, &[event(1, "Down")]);
    let deadline = engine.next_deadline().unwrap();
    assert_eq!(deadline, Time::from_secs(6) + Span::from_nanos(1));
    assert_eq!(engine.advance_to(Time::from_secs(6)).unwrap().count(), 0);
    assert_eq!(engine.statistics()[0].pending, 1);
    assert_eq!(engine.advance_to(deadline).unwrap().map(line).collect::<Vec<_>>(), ["P [1]"]);
    assert_eq!(push(&mut engine, &[event(6, "Up"), event(7, "Down")]), ["late [2]"]);
    assert_eq!(engine.finish().unwrap().count(), 0);
    assert_eq!(engine.close().unwrap().map(line).collect::<Vec<_>>(), ["P [3]"]);
}

#[test]
fn events_are_reordered_and_late_ones_handed_back() {
    let events =
        [event(5, "B"), event(3, "A"), event(20, "X"), event(4, "A"), event(22, "B"), event(21, "A"), event(23, "X")];
    let rules = "pattern P { match A then B }";
    assert_eq!(run(builder(rules).max_delay(Duration::from_secs(5)), &events), ["P [2, 1]", "late [4]", "P [6, 5]"]);
    assert_eq!(run(builder(rules), &events), ["late [2]", "late [4]", "late [6]"]);
}

#[test]
fn partial_matches_that_time_out_are_delivered() {
    let events = [event(0, "A"), event(1, "B"), event(2, "A"), event(3, "X"), event(30, "A"), event(31, "X")];
    let expired =
        |clause| run(builder(&format!("pattern P {{ match A then B then C  {clause} }}")).expired(true), &events);
    assert_eq!(expired("within 10s"), ["expired [1, 2] at 10s", "expired [3] at 12s"]);
    assert_eq!(expired("within 3 events"), ["expired [1, 2] at 2s", "expired [3] at 30s"]);
    assert_eq!(expired("idle 10s"), ["expired [1, 2] at 13s", "expired [3] at 13s"]);
    assert_eq!(
        expired("within 10s  select any"),
        ["expired [1] at 10s", "expired [1, 2] at 10s", "expired [3] at 12s"]
    );
}

#[test]
fn events_that_begin_a_match_in_two_ways_expire_once() {
    let rules = "pattern P { match A+ then a: A then B(j = a.j)  within 1s }";
    let events = [event(0, "A").with("j", 1), event(0, "A").with("j", 1), event(5, "X")];
    assert_eq!(run(builder(rules).expired(true), &events), ["expired [1, 2] at 1s", "expired [2] at 1s"]);
}

#[test]
fn patterns_change_while_the_others_keep_their_state() {
    let rules = Rules::parse(
        "pattern Kept { match A then B }  pattern Changed { match A then B }  pattern Gone { match A then B }",
    )
    .unwrap();
    let mut engine = Engine::builder(&rules).build().unwrap();
    push(&mut engine, &[event(1, "A")]);
    let rules = rules
        .with("pattern Changed { match A then B  within 1h }  pattern New { match Kept }")
        .unwrap()
        .without("Gone")
        .unwrap();
    let changes = engine.set_rules(&rules).unwrap();
    assert_eq!(
        [changes.kept, changes.changed, changes.added, changes.removed].map(|names| names[0].to_string()),
        ["Kept", "Changed", "New", "Gone"]
    );
    assert_eq!(push(&mut engine, &[event(2, "B")]), ["Kept [1, 2]", "New [1, 2]"]);
}

#[test]
fn a_pattern_named_only_inside_a_complement_is_seen() {
    let rules = "pattern P { match A }  pattern Q { match A then complement(P then event*) then B  select strict }";
    assert_eq!(run(builder(rules), &[event(1, "A"), event(2, "B")]), ["P [1]"]);
}

#[test]
fn statistics_count_what_is_live_now() {
    let mut engine = builder("pattern P { match A then B  by k  within 10s }").build().unwrap();
    let keyed = [(0, "A", 1), (5, "A", 2), (6, "A", 2), (7, "A", 3), (8, "B", 3), (12, "X", 4)];
    push(&mut engine, &keyed.map(|(second, name, key)| event(second, name).with("k", key)));
    let figures = &engine.statistics()[0];
    assert_eq!((figures.events, figures.live_keys, figures.partial_matches, figures.matches), (6, 1, 2, 1));
}

#[test]
fn a_value_of_the_wrong_kind_is_refused_and_changes_nothing() {
    let mut engine = builder("pattern P { match A(speed > 10){2}  select strict }").build().unwrap();
    let speeds = [1.into(), 2.into(), 3.into(), 4.into(), 11.into(), "fast".into(), 12.into()];
    let events = speeds.map(|speed: Value| event(if speed == "fast".into() { 9 } else { 1 }, "A").with("speed", speed));
    let (batch, mut lines) = (events.iter().collect::<Batch>(), Vec::new());
    let Err(Error::Refused(refused)) = engine.push_batch(&batch, |_| {}) else { panic!("taken") };
    assert_eq!(refused.index(), Some(5));
    assert!(refused.to_string().contains(r#"field `speed` holds the text "fast", but in pattern P"#), "{refused}");
    engine.push_range(&batch, 6..7, |output| lines.push(line(output))).unwrap();
    assert_eq!(lines, ["P [5, 6]"]);
    assert!(engine.push_event(&event(2, "P"), |_| {}).unwrap_err().to_string().contains("also the name of a pattern"));
}

#[test]
fn broken_assumptions_and_unseen_names_are_told() {
    let rules = "pattern P { match A(sped > 1) then Typo }  assume never { match A then A  select strict }";
    let mut engine = builder(rules).count_only(true).build().unwrap();
    assert_eq!(push(&mut engine, &[event(1, "A"), event(2, "A")]), ["broken [1, 2]"]);
    assert_eq!((engine.unseen().types, engine.unseen().fields), (vec!["Typo".into()], vec!["sped".into()]));
}

#[test]
fn each_pattern_gets_the_cheapest_way() {
    for (body, way, is_indexed, is_bounded) in [
        ("A then B  select strict", Way::Dfa, false, true),
        ("A then B+ then C  select any  within 1m", Way::Shared, false, true),
        ("a: A then B(job = a.job)+ then C(job = a.job)  select any  within 1m", Way::Search, true, true),
        ("a: A then no D then C(v > a.v)  within 1m", Way::Chain, true, true),
        ("A{3,} then B  within 1m", Way::Merged, false, true),
        ("a: A then B(job = a.job)", Way::Runs, true, false),
        ("a: A then no B(job = a.job) for 1m", Way::Dfa, true, true),
    ] {
        let strategy = Strategy::of(&Rules::parse(&format!("pattern P {{ match {body} }}")).unwrap().patterns()[0]);
        assert_eq!(
            (strategy.way(), strategy.has_indexed_joins(), strategy.is_bounded()),
            (way, is_indexed, is_bounded),
            "{body}"
        );
    }
}

#[cfg(all(feature = "forecast", feature = "uncertain"))]
#[test]
fn rules_cannot_turn_uncertain_under_a_forecaster() {
    use portent::forecast::{Horizon, Trainer};

    let text = "pattern Full { match event(level > 8) }";
    let rules = portent::Rules::parse(text).unwrap();
    let events: Vec<_> = (0..300).map(|n| event(n, "Tank").with("level", n % 10)).collect();
    let model = Trainer::new(&rules, Horizon::events(2)).fit_batches(&[events.iter().collect()]).unwrap();
    let mut engine = portent::Engine::builder(&rules).forecast(model).build().unwrap();
    let uncertain = portent::Rules::parse(&format!("{text} pattern Unsure {{ match Tank  confidence 0.5 }}")).unwrap();
    assert!(engine.set_rules(&uncertain).unwrap_err().to_string().contains("uncertainty"));
    assert!(push(&mut engine, &[event(300, "Tank").with("level", 1)])[0].starts_with("Forecast"));
}

#[test]
fn a_pattern_that_keeps_its_state_gets_the_new_declarations_and_functions() {
    use portent::{Compiler, Engine, Functions, Value};
    let rules = |kind: &str, least: f64| {
        let is_large = move |x: &[Value]| x[0].as_f64().map(|x| x > least).into();
        let text = format!("event B {{ x: {kind} }} pattern P {{ match A then B(is_large(x)) }}");
        Compiler::new().functions(Functions::new().with("is_large", 1, is_large)).parse(&text).unwrap()
    };
    let mut engine = Engine::builder(&rules("int", 100.0)).build().unwrap();
    engine.push_batch(&[&event(1, "A")].into_iter().collect(), |_| {}).unwrap();
    assert_eq!(engine.set_rules(&rules("float", 1.0)).unwrap().kept, ["P"]);
    assert_eq!(push(&mut engine, &[event(2, "B").with("x", 1.5)]), ["P [1, 2]"]);
}

#[test]
fn a_match_keeps_its_rows_in_another_engine() {
    let mut first = builder("pattern P { match A then B  emit x = 1 }").build().unwrap();
    let found: Vec<_> = [event(1, "X"), event(2, "A"), event(3, "B")]
        .iter()
        .flat_map(|event| Vec::from_iter(first.push(event).unwrap()))
        .collect();
    let [portent::Output::Match(found)] = &found[..] else { panic!("{found:?}") };
    assert_eq!(found.to_string(), "1970-01-01T00:00:03Z P x=1");
    for delay in [0, 5] {
        let mut second =
            builder("pattern Q { match P(x = 1) }").max_delay(portent::Span::from_secs(delay)).build().unwrap();
        let mut lines = push(&mut second, &[found.to_event()]);
        lines.extend(second.finish().unwrap().map(crate::line));
        assert_eq!(lines, ["Q [2, 3]"]);
    }
}

#[test]
fn edited_rules_keep_the_compilers_limits() {
    let rules = portent::Compiler::new().max_positions(10).parse("pattern P { match A }").unwrap();
    assert!(rules.with("pattern Q { match A{5} }").is_ok() && rules.with("pattern Q { match A{50} }").is_err());
}

#[test]
fn the_patterns_name_picks_a_variant() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    enum Alert {
        Pair { k: String, start: portent::Time, probability: Option<f64> },
        Single { end: u8 },
    }
    let mut engine =
        builder("pattern Pair { match A then B  by k }  pattern Single { match A  emit end = 7 }").build().unwrap();
    let mut alerts = Vec::new();
    for event in [event(1, "A").with("k", "x"), event(2, "B").with("k", "x")] {
        for output in engine.push(&event).unwrap() {
            let portent::Output::Match(found) = output else { panic!("{output}") };
            alerts.push(found.deserialize::<Alert>().unwrap());
        }
    }
    let pair = Alert::Pair { k: "x".into(), start: portent::Time::from_secs(1), probability: None };
    assert_eq!(alerts, [Alert::Single { end: 7 }, pair]);
}
