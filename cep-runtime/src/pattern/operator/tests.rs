//! The work of keeping to the limits, counted as visits to keys.

use std::cell::Cell;

use cep_automata::Rules;
use cep_core::{Event, Time};

use crate::{Limits, Match, Matcher, Options};

thread_local!(static VISITS: Cell<usize> = const { Cell::new(0) });

pub(super) fn visit(keys: usize) {
    VISITS.set(VISITS.get() + keys);
}

/// The visits for each event, and how many events were refused. Each event has a new key, and one comes each second.
fn work(body: &str, limits: Limits, events: i64) -> (usize, usize) {
    let rules = Rules::parse(&format!("pattern P {{ match {body} }}")).unwrap();
    let mut matcher = Matcher::new(&rules, Options::default().limits(limits));
    let events = (0..events).map(|id| Event::new(Time::from_secs(id)).with_type("A").with("id", id));
    VISITS.set(0);
    let refused = events.clone().filter(|event| matcher.push(event.into(), &mut |_: Match<'_>| {}).is_err()).count();
    (VISITS.get() / events.count(), refused)
}

#[test]
fn a_pattern_just_under_a_limit_does_not_sweep_for_each_event() {
    for limits in [Limits::default().max_keys(1001), Limits::default().max_partial_matches(1002)] {
        let (visits, refused) = work("A then Z  by id  within 999s", limits, 10_000);
        assert!(visits < 20 && refused == 0, "{visits} visits an event, and {refused} refused, under {limits:?}");
    }
}

#[test]
fn a_refusal_costs_no_more_in_a_larger_pattern() {
    let [small, large] = [4_000, 20_000].map(|limit| {
        let (visits, refused) =
            work("A then Z  by id", Limits::default().max_partial_matches(limit), limit as i64 + 200);
        assert_eq!(refused, 200);
        visits * (limit + 200)
    });
    assert!(large < 2 * small, "{small} visits, and {large}");
}
