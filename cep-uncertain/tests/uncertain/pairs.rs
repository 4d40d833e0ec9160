//! Two steps under `select next`: the fast way against the symbolic one, closed forms, and its limits.

use cep_core::{Batch, Event, Value};
use cep_runtime::{Limit, Limits, Match, MatchError, Options};
use cep_uncertain::Uncertainty;
use proptest::{prelude::*, sample::select};

use crate::{
    definition::{config, printed},
    support::{Run, assert_close, event, readings, rules, weigh},
};

const RISE: &str =
    "event T { v: float error normal(0, 1), k: int } pattern P { match a: T then T(v > a.v) by k within 9s }";

fn texts() -> impl Strategy<Value = String> {
    let first = select(&["A", "A(w > 0)", "event(x = 1)", "B(abs(w) < 1)"][..]);
    let second = select(
        &[
            "B(v > a.v)",
            "event(v > a.v + 1)",
            "A(abs(v - a.v) < 0.7)",
            "B(v + 2 * prev.v < 1 and w > 0)",
            "B(x = a.x and v >= a.v)",
            "B(v > a.x)",
            "B(v > 0 and a.v > 0)",
            "event(w < 0.5)",
        ][..],
    );
    let clauses =
        select(&["", "within 4s", "by x", "by x within 3s confidence 0.05", "emit gap = time - a.time, y = x"][..]);
    let errors =
        (select(&["normal(0, 1)", "normal(0.5, 0.2)", "normal(0, sd)"][..]), select(&["probability", "float"][..]));
    (first, second, clauses, errors).prop_map(|(first, second, clauses, (error, p))| {
        format!(
            "event A {{ v: float error normal(0, sd), w: float error uniform(-1, 1), sd: float, x: int, p: float }}
             event B {{ v: float error {error}, w: float error laplace(0, 1), sd: float, x: int, p: {p} }}
             pattern P {{ match a: {first} then {second} {clauses} }}"
        )
    })
}

fn streams() -> impl Strategy<Value = Vec<Event>> {
    let number = || prop::option::weighted(0.95, (-6..6).prop_map(|halves| f64::from(halves) / 2.0));
    let (deviations, chances) = (select(&[1.0, 1.0, 1.0, 0.3, 2.0, 0.0][..]), select(&[1.0, 1.0, 0.6][..]));
    let reading = (select(&["A", "B", "B"][..]), number(), number(), deviations, 0..2, chances);
    prop::collection::vec(reading, 2..10).prop_map(|readings| {
        let make = |(second, (name, v, w, sd, x, p))| {
            event(second, name).with("v", v).with("w", w).with("sd", sd).with("x", x).with("p", p)
        };
        (0..).zip(readings).map(make).collect()
    })
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn they_agree_with_the_symbolic_way(text in texts(), events in streams()) {
        let fast = Run::new(&text).over(&events);
        let slow = Run::with(&rules(&text), &Uncertainty::new(), Options::default().expired(true)).over(&events);
        let fields = |found: &Match<'_>| found.fields().map(|(_, value)| value.clone()).collect::<Vec<Value>>();
        let show = |all: &[Match<'_>]| all.iter().map(|found| (found.rows(), fields(found))).collect::<Vec<_>>();
        prop_assert_eq!(show(&fast), show(&slow));
        for (fast, slow) in fast.iter().zip(&slow) {
            assert_close(fast.probability().unwrap(), slow.probability().unwrap(), 1e-6);
        }
    }

    #[test]
    fn batches_snapshots_other_patterns_and_counting_make_no_difference(text in texts(), events in streams(), cut in 0..10_usize) {
        let (head, tail) = events.split_at(cut.min(events.len()));
        let (mut before, mut after) = (Run::new(&text), Run::new(&text));
        head.iter().for_each(|event| before.push(event).unwrap());
        after.matcher.load(before.matcher.snapshot().unwrap()).unwrap();
        after.found = before.found;
        let whole = Run::new(&text).over(&events);
        prop_assert_eq!(printed(&after.over(tail)), printed(&whole));

        let mut beside_another = Run::new(&format!("{text} pattern Other {{ match A }}")).over(&events);
        prop_assert!(beside_another.is_sorted_by_key(Match::time));
        beside_another.retain(|found| found.pattern() == "P");
        prop_assert_eq!(printed(&beside_another), printed(&whole));

        let mut counting = Run::with(&rules(&text), &Uncertainty::new(), Options::default().count_only(true));
        events.iter().for_each(|event| counting.push(event).unwrap());
        prop_assert_eq!(counting.statistics()[0].matches, whole.len() as u128);
    }
}

/// Of equal readings, the first to exceed a given one is the `k`th after it with chance `1 / (k (k + 1))`.
#[test]
fn a_long_wait_among_equals_is_exact() {
    let text = "event T { v: float error normal(0, 1), x: int }
                pattern P { match a: T(x = 1) then T(v > a.v) confidence 1e-6 }";
    let mut stream = readings([0.0; 1100]);
    stream[0].set("x", 1);
    let found = Run::new(text).over(&stream);
    assert_eq!(found.len(), 999);
    for (k, found) in (1..).map(f64::from).zip(&found) {
        assert_close(found.probability().unwrap(), 1.0 / (k * (k + 1.0)), 1e-6);
    }
}

#[test]
fn an_infinite_reading_decides_a_comparison() {
    let found = weigh("normal(0, 1)", "match a: T then T(v > a.v)", &[f64::NEG_INFINITY, 0.0, f64::INFINITY, 0.0]);
    let shown: Vec<_> = found.iter().map(|found| (found.rows(), found.probability())).collect();
    assert_eq!(shown, [(vec![1, 2], Some(1.0)), (vec![2, 3], Some(1.0))]);
}

fn keyed(count: i64, seconds_apart: i64) -> Batch {
    let events: Vec<_> = (0..count).map(|key| event(key * seconds_apart, "T").with("v", 0.0).with("k", key)).collect();
    events.iter().collect()
}

fn limited(limits: Limits, batch: &Batch) -> (Option<(usize, Limit)>, usize, u64) {
    let mut run = Run::with(&rules(RISE), &Uncertainty::new(), Options::default().limits(limits));
    let pushed = run.matcher.push_batch(batch, 0..batch.len(), &mut |_: Match<'_>| {});
    let refusal = pushed.err().map(|refusal| match refusal.error {
        MatchError::Limit { limit, .. } => (refusal.index, limit),
        other => panic!("{other}"),
    });
    let figures = &run.statistics()[0];
    (refusal, figures.partial_matches, figures.shed)
}

#[test]
fn a_limit_refuses_the_very_event_or_sheds_and_counts_only_what_is_live() {
    let (few_keys, few_runs) = (Limits::default().max_keys(20), Limits::default().max_partial_matches(10));
    assert_eq!(limited(few_keys, &keyed(50, 0)), (Some((20, Limit::Keys)), 20, 0));
    assert_eq!(limited(few_runs, &keyed(50, 0)), (Some((10, Limit::PartialMatches)), 10, 0));
    assert_eq!(limited(few_runs.shed_oldest(true), &keyed(50, 0)), (None, 10, 40));
    assert_eq!(limited(few_runs, &keyed(50, 1)), (None, 10, 0));
}

#[test]
fn keys_are_freed_as_time_passes() {
    let mut run = Run::new(RISE);
    keyed(50, 1).iter().for_each(|reading| run.push(&reading.to_event()).unwrap());
    run.push(&event(58, "Tick")).unwrap();
    assert_eq!(run.statistics()[0].live_keys, 1);
}
