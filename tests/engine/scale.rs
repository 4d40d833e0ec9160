//! Long streams, on which sweeps run, and patterns that would blow up if run naively.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use portent::{Batch, Compiler, Engine, Event, Functions, Limits, Output, Value, Way};

use crate::{
    builder, event,
    handwritten::{self, E},
    push, run, workload,
};

fn check_workloads(events: u64, counts: [u64; 4]) {
    let events: Vec<E> = workload::events(events, 1000).collect();
    let batches = workload::batches(&events);
    let by_hand = [handwritten::w1, handwritten::w2, handwritten::w3, handwritten::w4];
    for ((name, by_hand), count) in ["W1", "W2", "W3", "W4"].into_iter().zip(by_hand).zip(counts) {
        let (rules, expected) = (workload::rules(name), by_hand(&events));
        let found = workload::recognise(&rules, &batches);
        assert_eq!((found.n, found.sum), (count, expected.sum), "{name}");
        assert_eq!(workload::count(&rules, &batches).n, count, "counting {name}");
    }
    assert_eq!(handwritten::w3count(&events).n, counts[2]);
}

#[test]
fn the_workloads_give_their_counts_and_the_hand_written_checksums() {
    check_workloads(100_000, [755, 4714, 2_828_888, 7295]);
}

#[test]
#[ignore = "takes some seconds"]
fn the_workloads_do_so_on_a_million_events() {
    check_workloads(1_000_000, [7587, 50_671, 34_317_202, 74_860]);
}

#[test]
fn state_stays_flat_when_keys_never_return() {
    for body in
        ["A then B  within 1s", "A then B  select strict  idle 1s", "A then no B for 1s", "A(count(recent(B, 1s)) > 0)"]
    {
        let mut engine = builder(&format!("pattern P {{ match {body}  by key }}")).build().unwrap();
        let events: Vec<_> = workload::events(120_000, 1).map(|event| E { key: event.ts as u32, ..event }).collect();
        let mut size_after = |events: &[E]| {
            workload::batches(events).iter().for_each(|batch| engine.push_batch(batch, |_| {}).unwrap());
            engine.snapshot().unwrap().len()
        };
        let (early, late) = (size_after(&events[..40_000]), size_after(&events[40_000..]));
        assert!(late < early + early / 4, "{body}: {early} bytes, then {late}");
    }
}

#[test]
fn tiny_batches_give_what_large_ones_give() {
    let events: Vec<E> = workload::events(60_000, 1000).collect();
    let tiny: Vec<_> = events.chunks(5).map(workload::batch).collect();
    assert_eq!(workload::recognise(&workload::rules("W2"), &tiny).sum, handwritten::w2(&events).sum);
}

#[test]
fn a_key_reads_the_same_whichever_way_its_number_was_first_written() {
    for (first, second) in [(Value::Float(4.0), Value::Int(4)), (Value::Int(4), Value::Float(4.0))] {
        let mut engine = builder("pattern P { match A then B  by k }").build().unwrap();
        push(&mut engine, &[event(0, "A").with("k", first)]);
        let mut keys = Vec::new();
        let note_key = |output: Output<'_>| {
            if let Output::Match(found) = output {
                keys.push(serde_json::to_string(found.get("k")).unwrap());
            }
        };
        engine.push_event(&event(1, "B").with("k", second), note_key).unwrap();
        assert_eq!(keys, ["4"]);
    }
}

fn burst(count: i64) -> Vec<Event> {
    let rising = (1..=count).map(|v| event(0, "B").with("v", v));
    [event(0, "A").with("v", 0)].into_iter().chain(rising).chain([event(0, "C").with("v", 0)]).collect()
}

#[test]
fn combinations_are_counted_without_being_listed() {
    for (body, way) in [
        ("A then B+ then C", Way::Count),
        ("A then no X then (B or B(v > 0))+ then next(C)", Way::Count),
        ("no X then A then B+ then C  within 1m", Way::Count),
        ("A then B+ then C  within 1m", Way::Recount),
    ] {
        let mut engine =
            builder(&format!("pattern P {{ match {body}  select any }}")).count_only(true).build().unwrap();
        push(&mut engine, &burst(100));
        let figures = &engine.statistics()[0];
        assert_eq!((figures.matches, figures.way), ((1 << 100) - 1, Some(way)), "{body}");
    }
}

#[test]
fn combinations_that_end_in_an_absence_wait_as_one_count() {
    let settings = builder("pattern P { match A then B+ then C then no X for 5s  select any }").count_only(true);
    for (second, matches) in [(5, 0), (6, (1 << 30) - 1)] {
        let mut engine = settings.clone().build().unwrap();
        push(&mut engine, &burst(30));
        assert_eq!((engine.statistics()[0].matches, engine.statistics()[0].pending), (0, (1 << 30) - 1));
        push(&mut engine, &[event(second, "X")]);
        assert_eq!((engine.statistics()[0].matches, engine.statistics()[0].pending), (matches, 0));
    }
}

#[test]
fn combinations_are_not_held_or_tried_one_by_one() {
    let small = Limits::default().max_partial_matches(10).max_search_steps(100_000);
    let first = format!("P {:?}", (1..=102).collect::<Vec<_>>());
    for (body, expected) in [
        ("A then B+ then C  report ends", vec![first.as_str()]),
        ("A then B(v > prev.v)+ then C  report longest", vec![&first]),
        ("A then B(v > prev.v)+ then C(v > prev.v)", vec![]),
    ] {
        assert_eq!(
            run(builder(&format!("pattern P {{ match {body}  select any }}")).limits(small), &burst(100)),
            expected,
            "{body}"
        );
    }
}

#[test]
fn ambiguous_and_redundant_runs_are_merged() {
    let small = Limits::default().max_partial_matches(20);
    for body in ["A then (B(v > 0) or B(v < 999))+ then C", "B+ then C  report earliest"] {
        assert_eq!(
            run(builder(&format!("pattern P {{ match {body} }}")).limits(small), &burst(200)).len(),
            1,
            "{body}"
        );
    }
}

#[test]
fn a_pattern_whose_dfa_is_exponential_still_runs() {
    let mut engine = builder("pattern P { match A then event{40} then B  select strict }").build().unwrap();
    let events: Vec<_> = (0..43).map(|n| event(n, if n == 42 { "B" } else { "A" })).collect();
    assert_eq!(push(&mut engine, &events), [format!("P {:?}", (2..=43).collect::<Vec<_>>())]);
    assert_eq!(engine.statistics()[0].way, Some(Way::Runs));
}

#[test]
fn a_pattern_may_have_more_conditions_than_a_mask_has_bits() {
    let steps: Vec<_> = (0..80).map(|n| format!("T{n}")).collect();
    let events: Vec<_> = steps.iter().flat_map(|name| [event(0, name), event(0, "T79x")]).collect();
    let rows: Vec<_> = (0..80).map(|n| 2 * n + 1).collect();
    assert_eq!(
        run(builder(&format!("pattern P {{ match {} }}", steps.join(" then "))), &events),
        [format!("P {rows:?}")]
    );
}

#[test]
fn a_very_long_match_needs_no_deep_stack() {
    for body in
        ["A then B+ then C  select strict", "A then B(v > prev.v)+ then C", "A then any(B+) then C  report ends"]
    {
        let mut engine = builder(&format!("pattern P {{ match {body} }}")).build().unwrap();
        let mut lengths = Vec::new();
        let measure = |output: Output<'_>| {
            if let Output::Match(found) = output {
                lengths.push(found.events().len());
            }
        };
        engine.push_batch(&burst(50_000).iter().collect::<Batch>(), measure).unwrap();
        assert_eq!(lengths, [50_002], "{body}");
    }
}

/// The matches of a pattern on jobs that are all open at once, and how often it called `tally`, which gives its first argument.
fn join_work(jobs: i64, body: &str) -> (u128, usize) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let tally = move |arguments: &[Value]| {
        counter.fetch_add(1, Relaxed);
        arguments[0].clone()
    };
    let compiler = Compiler::new().functions(Functions::new().with("tally", 2, tally));
    let rules = compiler.parse(&format!("pattern P {{ match a: Start then {body} }}")).unwrap();
    let of_type = |name| (0..jobs).map(move |job| event(0, name).with("job", job));
    let events: Vec<_> = of_type("Start").chain(of_type("End").skip(1)).collect();
    let mut engine = Engine::builder(&rules).build().unwrap();
    engine.push_batch(&events.iter().collect(), |_| {}).unwrap();
    engine.close().unwrap().for_each(drop);
    (engine.statistics()[0].matches, calls.load(Relaxed))
}

#[test]
fn equality_joins_look_each_job_up() {
    // A scan calls `tally` for each pair, whichever part of the condition it tries first.
    let (indexed, opaque) = ("tally(job, a.job) >= 0 and tally(job, 0) = a.job", "tally(job, a.job) = a.job");
    for (body, expected) in [("End(~)", 299), ("End(~)+  select any", 299), ("no End(~) for 1s", 1)] {
        let [(matches, lookups), (scanned_matches, pairs)] =
            [indexed, opaque].map(|condition| join_work(300, &body.replace('~', condition)));
        assert_eq!((matches, scanned_matches), (expected, expected), "{body}");
        assert!(lookups <= 10 * 300 && pairs >= 300 * 299 / 2, "{body}: {lookups} calls, and {pairs} with no index");
    }
}
