//! The work for an event must not grow with the events in its key's window. Work is counted, not timed: the rules
//! pass values through `seen`, a function that gives its argument and counts its calls.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use cep_automata::{Compiler, Rules, plan::Strategy};
use cep_core::{Event, Time, Value, expr::Functions};
use cep_runtime::{Limits, Match, Matcher, Options};

/// The calls of `seen`, and the rows of each match, with room for a few kept events for each that comes.
fn work(body: &str, events: &[Event]) -> (usize, Vec<Vec<u64>>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let seen = move |arguments: &[Value]| {
        counter.fetch_add(1, Relaxed);
        arguments[0].clone()
    };
    let compiler = Compiler::new().functions(Functions::new().with("seen", 1, seen));
    let rules = compiler.parse(&format!("pattern P {{ match {body} }}")).unwrap();
    let mut matcher =
        Matcher::new(&rules, Options::default().limits(Limits::default().max_kept_events(8 * events.len())));
    let mut matches = Vec::new();
    for event in events {
        matcher.push(event.into(), &mut |found: Match<'_>| matches.push(found.rows())).unwrap();
    }
    (calls.load(Relaxed), matches)
}

fn event(second: i64, event_type: &str) -> Event {
    Event::new(Time::from_secs(second)).with("type", event_type)
}

/// Ten times the window may take twice the work. One event a second: `A` twice as often as `B`, and now and then `C`.
fn assert_flat(body: &str) {
    let stream = (0..3000).map(|n: i64| {
        let event_type = if n % 1000 == 999 { "C" } else { ["A", "A", "B"][n as usize % 3] };
        event(n, event_type).with("k", 1).with("v", n * 7919 % 1000).with("s", format!("u{n}")).with("few", n % 4)
    });
    let events: Vec<_> = stream.collect();
    let [short, long] = ["50s", "500s"].map(|window| work(&body.replace("WIN", window), &events).0);
    assert!(short > 0 && long <= 2 * short, "{body}: {short} calls, and {long} with ten times the window");
}

#[test]
fn one_hot_key_holds_each_event_a_few_times() {
    let failures = (0..7000).map(|_| event(0, "Fail").with("user", "victim"));
    let others = ["Fail", "Fail", "Fail", "Ok"].map(|name| event(8, name).with("user", "bob"));
    let events: Vec<_> = failures.chain(others).chain([event(9, "Ok").with("user", "victim")]).collect();
    let body = "f: Fail{3,} then Ok  by user  within 10m  report earliest  emit n = count(distinct seen(f.user))";
    let (calls, matches) = work(body, &events);
    assert_eq!(matches, [(7001..=7004).collect::<Vec<_>>(), (1..=7000).chain([7005]).collect()]);
    assert!(calls < 8 * events.len(), "{calls}");
}

#[test]
fn starts_with_the_same_future_move_as_one() {
    for shape in [
        "a: A{3,} then D",
        "A then a: B+ then D",
        "a: A+ then B+ then D",
        "a: A+ then no C then B then D",
        "(a: A then B)+ then D",
        "a: A+ then event(v < 0)",
        "a: A+ then D(s != a.s)",
        "f: A+ then B(s != f.s) then a: A+ then D",
        "a: A then a: A(s != prev.s)+ then D",
    ] {
        assert_flat(&format!("{shape}  within WIN  emit total = sum(seen(a.v))"));
    }
}

#[test]
fn a_large_count_is_tested_on_the_oldest_start() {
    let events: Vec<_> = (0..1500).map(|n| event(n, "A").with("v", n)).collect();
    let (calls, matches) = work("a: A+  having count(seen(a.v)) >= 700  within 1d  report earliest", &events);
    assert_eq!(matches, [(1..=700).collect::<Vec<_>>(), (701..=1400).collect()]);
    assert!(calls < 10 * events.len(), "{calls}");
}

#[test]
fn having_that_only_more_events_can_meet_costs_the_same_in_any_window() {
    for having in [
        "count(distinct seen(a.few)) >= 5",
        "count(seen(a.v)) > 5000 or sum(seen(a.v)) > 1e9",
        "max(seen(a.v)) - min(seen(a.v)) > 1000 and count(a) > 2",
        "time - first(seen(a.time)) >= 1h",
        "count(seen(a.v)) = 5000",
    ] {
        for shape in ["a: A+", "a: event+  select strict", "a: A{3,} then B  report ends", "B then a: A+"] {
            assert_flat(&format!("{shape}  having {having}  within WIN"));
        }
    }
}

#[test]
fn joins_meet_only_the_partial_matches_that_they_change() {
    for body in [
        "a: A then no C then B(seen(s) = a.s)  within WIN",
        "a: A then no C then B(seen(s) = a.s)  select any  within WIN",
        "a: A then B(seen(k) = a.k and s = a.s)  within WIN",
        "a: A then B(seen(k) = a.k and s = a.s)  select any  within WIN",
        "a: A then no C(k = a.k) then B(seen(k) = a.k and s = a.s)  within WIN",
        "a: A then B(seen(v) = a.v + 2000)  within WIN",
        "a: A then B(seen(v) > a.v + 2000)  select any  within WIN",
        "a: A then B(k = a.k and a.v - seen(v) >= 2000)  within WIN",
        "a: A then B(seen(v) > 2 * a.v + 2000)+ then C  within WIN",
        "a: A then no B(seen(k) = a.k and s = a.s) for WIN",
        "a: A then no B(seen(v) > a.v + 2000) for WIN",
    ] {
        assert_flat(body);
    }
}

#[test]
fn a_strategy_says_where_the_cost_grows() {
    for (body, reason) in [
        ("A then B  select strict", None),
        ("Fail{3,} then Ok  report earliest", None),
        ("f: Fail+  having count(distinct f.user) >= 5", None),
        ("f: F{3,} then Ok(c != f.c) then no V then m: M+  having sum(m.v) > 9", None),
        ("a: A then no C then B(s = a.s and v > a.v + 1)", None),
        ("a: A then no B(s = a.s) for 1m", None),
        ("no A(s = a.s) for 1m then a: A", None),
        ("no A(s != a.s) for 1m then a: A", Some("for each finished match")),
        ("a: A then B  having count(recent(C(s = a.s), 1m)) > 1", None),
        ("a: A then B  having count(recent(C(v > a.v), 1m)) > 1", Some("a look-back is scanned")),
        ("a: A then B(v > a.v and w > a.w)", Some("tried on each partial match")),
        ("a: A then no B(s != a.s) for 1m", Some("tried on each pending match")),
        ("A then B+ then C  select any", Some("`select any`")),
        ("A+ then A then B", Some("several steps")),
        ("a: A+ then B(v > avg(a.v))", Some("differs from start to start")),
        ("a: A+  having avg(a.v) > 5", Some("`having`")),
        ("a: A+ then B+  having count(a) > 5", Some("`having`")),
        ("A+ then no B for 1m", Some("each start of a loop waits")),
        ("A+  report longest", Some("`report longest`")),
    ] {
        let rules = Rules::parse(&format!("pattern P {{ match {body}  within 1h }}")).unwrap();
        let given = Strategy::of(&rules.patterns()[0]).growing_cost();
        let agrees = given.zip(reason).map_or(given == reason, |(given, reason)| given.contains(reason));
        assert!(agrees, "{body}: {given:?}");
    }
}
