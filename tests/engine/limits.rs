use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use portent::{Batch, Compiler, Engine, Error, Event, Functions, Limit, Limits, MatchError, Output, Span, Time, Value};

use crate::{builder, event, line, push, run};

fn limit_of(error: Error) -> (Option<usize>, Limit, usize) {
    let Error::Refused(refused) = error else { panic!("{error}") };
    let MatchError::Limit { limit, amount, .. } = refused.cause() else { panic!("{refused}") };
    (refused.index(), *limit, *amount)
}

fn starts(count: i64) -> Vec<Event> {
    (0..count).map(|second| event(second, "A").with("k", second)).collect()
}

#[test]
fn the_partial_match_past_the_limit_is_refused_in_every_way() {
    for body in [
        "A then B",
        "A then B+",
        "A then B  select any",
        "a: A then B(k > a.k)  select any",
        "A then B  by k  select strict",
        "A then no B for 1h",
    ] {
        let mut engine = builder(&format!("pattern P {{ match {body} }}"))
            .limits(Limits::default().max_partial_matches(20))
            .build()
            .unwrap();
        let error = engine.push_batch(&starts(50).iter().collect::<Batch>(), |_| {}).unwrap_err();
        assert!(
            error.to_string().contains(
                "20 partial matches, and the limit is 20; give it shorter windows, or raise max_partial_matches"
            ),
            "{error}"
        );
        assert_eq!(limit_of(error), (Some(20), Limit::PartialMatches, 20), "{body}");
    }
}

#[test]
fn a_full_pattern_still_takes_what_finishes_its_matches() {
    let mut engine =
        builder("pattern P { match A then B }").limits(Limits::default().max_partial_matches(2)).build().unwrap();
    push(&mut engine, &starts(2));
    let before = engine.snapshot().unwrap();
    assert!(engine.push_event(&event(9, "A"), |_| {}).is_err());
    assert_eq!(engine.snapshot().unwrap(), before);
    assert_eq!(push(&mut engine, &[event(3, "B"), event(4, "A"), event(5, "B")]), ["P [1, 3]", "P [2, 3]", "P [4, 5]"]);
}

#[test]
fn expired_state_counts_against_no_limit() {
    let limits = Limits::default().max_partial_matches(4).max_keys(4).max_kept_events(4);
    let mut events = starts(200);
    events.push(event(200, "B").with("k", 199));
    assert_eq!(run(builder("pattern P { match A then B  by k  within 3s }").limits(limits), &events), ["P [200, 201]"]);
}

#[test]
fn the_key_past_the_limit_is_refused() {
    let mut engine =
        builder("pattern P { match A then B  by k }").limits(Limits::default().max_keys(30)).build().unwrap();
    assert_eq!(
        limit_of(engine.push_batch(&starts(50).iter().collect::<Batch>(), |_| {}).unwrap_err()),
        (Some(30), Limit::Keys, 30)
    );
    assert_eq!(push(&mut engine, &[event(40, "A").with("k", 0), event(41, "B").with("k", 99)]), [""; 0]);
}

#[test]
fn one_endless_partial_match_meets_the_limit_on_kept_events() {
    let mut engine =
        builder("pattern P { match S then A+ then B }").limits(Limits::default().max_kept_events(100)).build().unwrap();
    push(&mut engine, &[event(0, "S")]);
    assert_eq!(
        limit_of(engine.push_batch(&starts(500).iter().collect::<Batch>(), |_| {}).unwrap_err()),
        (Some(99), Limit::KeptEvents, 100)
    );
}

#[test]
fn shedding_keeps_the_newest_and_counts_the_rest() {
    for limits in [Limits::default().max_partial_matches(10), Limits::default().max_keys(10)] {
        let mut engine =
            builder("pattern P { match A then B  by k }").limits(limits.shed_oldest(true)).build().unwrap();
        engine.push_batch(&starts(100).iter().collect::<Batch>(), |_| {}).unwrap();
        let figures = &engine.statistics()[0];
        assert!((9..=10).contains(&figures.partial_matches), "{figures:?}");
        assert_eq!(figures.shed as usize + figures.partial_matches, 100);
        assert_eq!(push(&mut engine, &[event(100, "B").with("k", 0), event(100, "B").with("k", 99)]), ["P [100, 102]"]);
    }
}

#[test]
fn a_hopeless_search_ends_with_an_error() {
    let rules = "pattern P { match a: A+ then B  select any  having sum(a.v) < 0 }";
    let mut engine = builder(rules).limits(Limits::default().max_search_steps(10_000)).build().unwrap();
    push(&mut engine, &(0..40).map(|n| event(0, "A").with("v", 1_i64 << n)).collect::<Vec<_>>());
    assert_eq!(limit_of(engine.push_event(&event(1, "B"), |_| {}).unwrap_err()).1, Limit::SearchSteps);
}

#[test]
fn the_reorder_buffer_has_a_limit_and_time_empties_it() {
    let settings = builder("pattern P { match A }").max_delay(Span::from_secs(5));
    let mut engine = settings.limits(Limits::default().max_held_events(2)).build().unwrap();
    assert!(push(&mut engine, &[event(1, "A"), event(1, "A")]).is_empty());
    let error = engine.push_event(&event(2, "A"), |_| {}).unwrap_err().to_string();
    assert!(error.contains("the reorder buffer has reached 2 held events"), "{error}");
    assert_eq!(push(&mut engine, &[event(6, "A")]).len(), 2);
}

#[test]
fn a_snapshot_does_not_lose_what_a_failed_call_had_found() {
    let settings = builder("pattern P { match A }  pattern Q { match A then B  by k }");
    let mut engine = settings.max_delay(Span::from_secs(5)).limits(Limits::default().max_keys(1)).build().unwrap();
    push(&mut engine, &[event(1, "A").with("k", 1), event(2, "A").with("k", 2)]);
    assert!(engine.advance_to(Time::from_secs(9)).is_err());
    assert!(matches!(engine.snapshot(), Err(Error::OutputsWaiting)));
    assert_eq!(engine.take_outputs().count(), 2);
    assert!(engine.snapshot().is_ok());
}

#[test]
fn setting_aside_spares_quiet_keys_and_what_absences_remember() {
    let mut events = vec![event(0, "Login").with("k", "cold"), event(0, "A").with("k", "cold")];
    events.extend((0..50).map(|_| event(1, "A").with("k", "hot")));
    events.extend([event(2, "Pay").with("k", "cold"), event(2, "B").with("k", "cold")]);
    let rules = "pattern P { match A then B  by k }  pattern Q { match no Login for 1h then Pay  by k }";
    let lines = run(builder(rules).limits(Limits::default().max_partial_matches(40).set_aside(true)), &events);
    assert!(lines.len() == 2 && lines[0].contains("k=\"hot\"") && lines[1] == "P [2, 54]", "{lines:?}");

    let mut engine = builder(rules).limits(Limits::default().max_keys(1).set_aside(true)).build().unwrap();
    push(&mut engine, &events[..1]);
    assert_eq!(limit_of(engine.push_event(&event(1, "Login").with("k", "new"), |_| {}).unwrap_err()).1, Limit::Keys);
}

#[test]
fn a_pattern_just_under_a_limit_finds_what_it_would_without() {
    let rules = "pattern P { match A then B  by k  within 20s }";
    let with_end = |(second, start): (i64, Event)| [start, event(second, "B").with("k", second - 15 - second % 3 * 3)];
    let events: Vec<_> = (0..).zip(starts(300)).flat_map(with_end).collect();
    let expected = run(builder(rules), &events);
    assert!(expected.len() > 100);
    for limits in [Limits::default().max_keys(22), Limits::default().max_partial_matches(22)] {
        assert_eq!(run(builder(rules).limits(limits), &events), expected);
        assert_eq!(run(builder(rules).limits(limits.set_aside(true)), &events), expected);
    }
}

#[test]
fn one_event_cannot_finish_more_than_may_be_kept() {
    let rules = "pattern P { match A+ then no B for 1h  select any  within 1h }";
    let mut engine = builder(rules).limits(Limits::default().max_kept_events(1000)).build().unwrap();
    let error = engine.push_batch(&starts(30).iter().collect::<Batch>(), |_| {}).unwrap_err();
    let (_, limit, amount) = limit_of(error);
    assert!(limit == Limit::KeptEvents && amount < 3000, "{amount}");
}

#[test]
fn other_patterns_see_an_event_that_one_refuses() {
    let settings = builder("pattern Full { match A then B }  pattern Seen { match A(k > 1) }");
    let (mut engine, mut lines) =
        (settings.limits(Limits::default().max_partial_matches(2)).build().unwrap(), Vec::new());
    let refusal = engine.push_batch(&starts(3).iter().collect::<Batch>(), |output| lines.push(line(output)));
    assert!(matches!(refusal, Err(Error::Refused(refused)) if refused.was_taken()));
    assert_eq!(lines, ["Seen [3]"]);
    assert_eq!(push(&mut engine, &[event(3, "B")]), ["Full [1, 4]", "Full [2, 4]"]);
}

#[test]
fn a_full_pattern_takes_events_again_once_time_has_emptied_it() {
    for body in ["S then A+ then B  within 1h", "A(count(recent(A, 1h)) < 0)"] {
        let limits = Limits::default().max_kept_events(20);
        let mut engine = builder(&format!("pattern P {{ match {body} }}")).limits(limits).build().unwrap();
        push(&mut engine, &[event(0, "S")]);
        assert!(engine.push_batch(&starts(50).iter().collect::<Batch>(), |_| {}).is_err());
        assert_eq!(engine.advance_to(Time::from_secs(9000)).unwrap().count(), 0);
        push(&mut engine, &[event(9000, "S"), event(9001, "A")]);
    }
}

const MEGABYTE: usize = 1 << 20;

/// Events of one key that take ten thousand bytes each.
fn large(count: i64, key: &str) -> Vec<Event> {
    (0..count).map(|n| event(1, "A").with("k", key).with("text", format!("{n:010000}"))).collect()
}

#[test]
fn large_events_meet_the_limit_on_memory_long_before_any_count() {
    for body in ["A then B", "A+ then B", "A then no B for 1h", "A(count(recent(A, 1h)) < 0)  within 1h"] {
        let settings =
            builder(&format!("pattern P {{ match {body} }}")).limits(Limits::default().max_memory(20 * MEGABYTE));
        let mut engine = settings.build().unwrap();
        let mut results = large(3000, "hot").into_iter().map(|event| engine.push_event(&event, |_| {}));
        let taken = results.by_ref().take_while(Result::is_ok).count();
        assert!((1600..2100).contains(&taken), "{body}: {taken} events");
        assert_eq!(limit_of(results.next().unwrap().unwrap_err()).1, Limit::Memory);
    }
}

#[test]
fn each_key_counts_with_all_that_it_takes() {
    // The second figure is a little under what the allocator hands out for a key.
    for (body, bytes) in [("A then no B for 1h", 2000), ("A+ then B", 800), ("no A then B", 300)] {
        let settings = builder(&format!("pattern P {{ match {body}  by k }}"));
        let mut engine = settings.limits(Limits::default().max_memory(4 * MEGABYTE)).build().unwrap();
        let most = 4 * MEGABYTE / bytes;
        let refusal = (0..most as i64).find_map(|k| engine.push_event(&event(1, "A").with("k", k), |_| {}).err());
        assert_eq!(refusal.map(|error| limit_of(error).1), Some(Limit::Memory), "{body}");
    }
}

#[test]
fn the_key_with_the_most_bytes_is_set_aside_and_not_that_with_the_most_events() {
    let settings = builder("pattern P { match A+ then B  by k  report earliest }");
    let mut engine = settings.limits(Limits::default().max_memory(MEGABYTE).set_aside(true)).build().unwrap();
    push(&mut engine, &vec![event(1, "A").with("k", "lean"); 300]);
    let lines = push(&mut engine, &large(200, "fat"));
    assert!(!lines.is_empty() && lines.iter().all(|line| line.contains("k=\"fat\"")), "{lines:?}");
}

#[test]
fn patterns_share_the_memory_and_the_largest_pay() {
    let hoarders: String = (0..10).map(|n| format!("pattern Hoard{n} {{ match A then Never  by k }}\n")).collect();
    let settings = builder(&format!("{hoarders} pattern Small {{ match S then B  by k }}"));
    let mut engine = settings.limits(Limits::default().max_memory(20 * MEGABYTE).set_aside(true)).build().unwrap();
    push(&mut engine, &[event(0, "S").with("k", "hot"), event(0, "A").with("k", "calm")]);
    let mut most = 0;
    for event in large(1000, "hot") {
        let lines = push(&mut engine, &[event]);
        assert!(lines.iter().all(|line| line.contains("Hoard") && line.contains("k=\"hot\"")), "{lines:?}");
        most = most.max(engine.statistics().iter().map(|figures| figures.partial_matches).sum());
    }
    assert!((1500..2200).contains(&most), "{most} partial matches");
    assert_eq!(push(&mut engine, &[event(2, "B").with("k", "hot")]), ["Small [1, 1003]"]);
    assert_eq!(push(&mut engine, &[event(2, "Never").with("k", "calm")]).len(), 10);
}

#[test]
fn held_events_meet_the_limit_on_memory() {
    let settings = builder("pattern P { match A }").limits(Limits::default().max_memory(20 * MEGABYTE));
    let mut engine = settings.max_delay(Span::from_secs(5)).build().unwrap();
    let (index, limit, _) =
        limit_of(engine.push_batch(&large(3000, "a").iter().collect::<Batch>(), |_| {}).unwrap_err());
    assert!(limit == Limit::HeldMemory && (900..1100).contains(&index.unwrap()), "{limit:?} at {index:?}");
}

#[test]
fn a_key_that_loses_its_history_gives_no_false_match() {
    let rules = "pattern P { match no Login for 100s then Pay  by k }";
    let settings = builder(rules).limits(Limits::default().max_kept_events(40).set_aside(true));
    let mut events = vec![event(0, "Login").with("k", "calm")];
    events.extend((0..39).map(|_| event(1, "Login").with("k", "hot")));
    let later = [(2, "hot"), (2, "calm"), (2, "new"), (101, "hot"), (102, "hot")];
    let later = later.map(|(second, key)| event(second, "Pay").with("k", key));

    let mut engine = settings.clone().build().unwrap();
    assert!(matches!(&push(&mut engine, &events)[..], [only] if only.contains("k=\"hot\"")));
    let restored = settings.restore(&engine.snapshot().unwrap()).unwrap();
    for mut engine in [engine, restored] {
        assert_eq!(push(&mut engine, &later), ["P [43]", "P [45]"]);
    }
}

#[test]
fn a_limit_in_one_patterns_matches_cuts_no_other_short() {
    let rules = "pattern Hopeless { match a: A+ then B  select any  having sum(a.v) < 0 }
                 pattern Pairs { match a: A then B(v > a.v or v < a.v)  select any }";
    let mut events: Vec<_> = (0..40).map(|n| event(0, "A").with("v", 1_i64 << n)).collect();
    events.push(event(1, "B").with("v", 0));
    for sets_aside in [false, true] {
        let limits = Limits::default().max_search_steps(10_000).set_aside(sets_aside);
        let (mut engine, mut lines) = (builder(rules).limits(limits).build().unwrap(), Vec::new());
        let pushed = engine.push_batch(&events.iter().collect::<Batch>(), |output| lines.push(line(output)));
        assert_eq!(pushed.is_ok(), sets_aside);
        assert_eq!(lines.iter().filter(|line| line.starts_with("Pairs")).count(), 40);
        assert_eq!(lines.len(), 40 + usize::from(sets_aside));
    }
}

#[test]
fn the_end_of_the_input_finds_matches_as_they_are_read() {
    let found = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&found);
    let number = move |_: &[Value]| Value::from(counter.fetch_add(1, Relaxed) as i64);
    let compiler = Compiler::new().functions(Functions::new().with("number", 1, number));
    let events = (0..400).map(|second| event(second, if second < 200 { "A" } else { "B" }));
    for (body, matches) in [("A then B  select any", 40_000), ("A then B then no C for 1h  select any", 40_000)] {
        let rules = compiler.parse(&format!("pattern P {{ match {body}  emit n = number(time) }}")).unwrap();
        let mut engine = Engine::builder(&rules).max_delay(Span::from_secs(3600)).build().unwrap();
        assert!(push(&mut engine, &events.clone().collect::<Vec<_>>()).is_empty());
        found.store(0, Relaxed);
        let mut outputs = engine.close().unwrap();
        let waiting = outputs.size_hint().0;
        assert!(waiting < 5000 && (body.contains("no C") || found.load(Relaxed) == waiting), "{body}: {waiting}");
        assert_eq!(outputs.by_ref().take(10_000).count(), 10_000);
        drop(outputs);
        assert_eq!((engine.statistics()[0].matches, engine.take_outputs().count()), (matches, 0));
    }
}

#[test]
fn a_limit_that_is_met_while_outputs_are_read_is_one_of_them() {
    let settings = builder("pattern P { match A }  pattern Q { match A then B }").max_delay(Span::from_secs(9000));
    let mut engine = settings.limits(Limits::default().max_partial_matches(5999)).build().unwrap();
    push(&mut engine, &starts(6000));
    let (errors, matches): (Vec<_>, Vec<_>) = engine.finish().unwrap().partition(|it| matches!(it, Output::Error(_)));
    assert!(matches!(&errors[..], [only] if only.to_string().contains("5999 partial matches")), "{errors:?}");
    assert_eq!(matches.len(), 6000);
}
