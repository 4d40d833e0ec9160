//! Uncertain patterns that are built on an exact one, which sets a key aside at a limit.

use cep_core::Event;
use cep_runtime::{Limits, Options};
use cep_uncertain::Uncertainty;

use crate::support::{Run, event, rules};

/// The payment of key 1 is too long to keep. That key orders again while a match may still be missing, and long after.
fn stream() -> Vec<Event> {
    let orders = [(0, "Order", 1), (0, "Order", 2)].into_iter();
    let rest = [(2, "Done", 1), (3, "Order", 1), (40, "Order", 3), (300, "Order", 1), (999, "Done", 4)];
    let all = orders.chain(std::iter::repeat_n((1, "Pay", 1), 60)).chain(rest);
    all.map(|(second, name, key)| event(second, name).with("k", key).with("v", 0.0)).collect()
}

#[test]
fn a_lost_match_is_not_taken_for_an_absence() {
    for (patterns, probability) in [
        ("pattern P { match Order(v > 0) then no Paid for 50s  by k }", 0.5),
        ("pattern P { match Order(v > 0) then no Paid for 50s  by k  report ends }", 0.5),
        ("pattern P { match Order then no Paid for 50s  by k  confidence 0.5 }", 1.0),
        (
            "pattern Booked { match Paid  by k  confidence 0.5 }
             pattern P { match Order then no Booked for 50s  by k  confidence 0.5 }",
            1.0,
        ),
        (
            "pattern Booked { match Paid or Order(v > 99)  by k }
             pattern P { match Order(v > 0) then no Booked for 50s  by k }",
            0.5,
        ),
    ] {
        let rules = rules(&format!(
            "event Order {{ k: int, v: float error normal(0, 1) }}
             pattern Paid {{ match Pay+ then Done  by k  within 100s }}  {patterns}"
        ));
        let options = Options::default().limits(Limits::default().max_kept_events(60).set_aside(true));
        let fresh = || Run::with(&rules, &Uncertainty::new(), options.clone());
        let (mut steady, mut restarted) = (fresh(), fresh());
        for event in stream() {
            let mut next = Run { found: restarted.found, ..fresh() };
            next.matcher.load(restarted.matcher.snapshot().unwrap()).unwrap();
            restarted = next;
            [&mut steady, &mut restarted].into_iter().for_each(|run| run.push(&event).unwrap());
        }
        for run in [steady, restarted] {
            let found = run.found.iter().filter(|it| it.pattern() == "P");
            let found: Vec<_> = found.map(|it| (it.rows()[0], it.probability().unwrap())).collect();
            assert_eq!(found, [2, 65, 66].map(|row| (row, probability)), "{patterns}");
            assert_eq!(run.statistics().pop().unwrap().shed, 2, "{patterns}");
        }
    }
}
