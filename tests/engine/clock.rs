//! One event with a wrong time must not move the clock.

use portent::{Event, Span, Time};

use crate::{builder, event, line, push, run};

const STUCK: &str = "pattern Stuck { match Start then no Stop for 1h }  pattern Seen { match Ping }";
const YEAR: i64 = 365 * 24 * 3600;

#[test]
fn a_lone_leap_is_handed_back_wherever_it_stands() {
    for delay in [0, 60].map(Span::from_secs) {
        for (place, pings) in [(1, 0), (300, 600), (600, 600)] {
            let mut events: Vec<Event> =
                (0..=pings).map(|n| event(n, if n == 0 { "Start" } else { "Other" })).collect();
            events.insert(place, event(36 * YEAR, "Ping"));
            events.push(event(700, "Stop"));
            let lines = run(builder(STUCK).max_delay(delay), &events);
            assert!(matches!(&lines[..], [only] if only.starts_with("Leap")), "{lines:?}");
        }
    }
    let lines = run(builder(STUCK), &[event(0, "Start"), event(2 * YEAR, "Ping")]);
    assert!(matches!(&lines[..], [only] if only.starts_with("Leap")), "{lines:?}");
}

#[test]
fn a_real_gap_changes_no_result() {
    let events = [event(0, "Start"), event(2 * YEAR, "Ping"), event(4 * YEAR, "Ping"), event(4 * YEAR + 1, "Ping")];
    assert_eq!(run(builder(STUCK), &events), ["Stuck [1]", "Seen [2]", "Seen [3]", "Seen [4]"]);
    assert_eq!(run(builder(STUCK).max_jump(Span::MAX), &events[..2]), ["Stuck [1]", "Seen [2]"]);
}

#[test]
fn a_leap_waits_in_a_snapshot_and_a_promise_bears_it_out() {
    let settings = builder(STUCK).max_jump(Span::from_secs(100));
    let mut engine = settings.clone().build().unwrap();
    assert_eq!(push(&mut engine, &[event(0, "Ping"), event(1000, "Ping")]), ["Seen [1]"]);
    let mut engine = settings.restore(&engine.snapshot().unwrap()).unwrap();
    assert_eq!(engine.advance_to(Time::from_secs(50)).unwrap().count(), 0);
    assert_eq!(engine.advance_to(Time::from_secs(1001)).unwrap().map(line).collect::<Vec<_>>(), ["Seen [2]"]);
}
