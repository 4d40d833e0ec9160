//! Look-backs and absences over windows that are long enough to be indexed: their results, and the work that they take.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use cep_automata::{Compiler, Rules};
use cep_core::{Event, Span, Time, Value, expr::Functions};
use cep_runtime::{Match, Matcher, Options};
use proptest::{collection::vec, prelude::*, sample::select};

use crate::{drive::Trial, generate, seeded, twin};

/// An event a second, with the fields that `fields` adds.
fn stream<T>(rows: impl IntoIterator<Item = T>, fields: impl Fn(Event, T) -> Event) -> Vec<Event> {
    (0..).zip(rows).map(|(second, row)| fields(Event::new(Time::from_secs(second)), row)).collect()
}

/// The fields of each match.
fn emitted(rules: &Rules, events: &[Event]) -> Vec<Vec<Value>> {
    let (mut matcher, mut all) = (Matcher::new(rules, Options::default()), Vec::new());
    let mut sink = |found: Match<'_>| all.push(found.fields().map(|(_, value)| value.clone()).collect());
    events.iter().for_each(|event| matcher.push(event.into(), &mut sink).unwrap());
    all
}

/// How often a pattern calls `read` for each event, with a window of so many events.
fn reads_per_event(body: &str, window: u64) -> f64 {
    let reads = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&reads);
    let functions = Functions::new().with("read", 1, move |arguments| {
        counter.fetch_add(1, Ordering::Relaxed);
        arguments[0].clone()
    });
    let text = format!("pattern P {{ match {} }}", body.replace("WIN", &format!("{window}s")));
    let events = stream(0..6_000_u64, |event, index| {
        let random = (index * index).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16;
        let event = event.with("type", ["A", "B"][(random >> 47) as usize]).with("k", (random >> 40) % 2);
        event.with("v", random % 1_000).with("s", format!("u{}", (random >> 10) % 100_000))
    });
    emitted(&Compiler::new().functions(functions).parse(&text).unwrap(), &events);
    reads.load(Ordering::Relaxed) as f64 / events.len() as f64
}

#[test]
fn ten_times_the_window_takes_at_most_twice_the_work() {
    let aggregates = ["count(", "count(distinct ", "sum(", "avg(", "min(", "max(", "first(", "last("];
    let of_each = aggregates.map(|aggregate| format!("A({aggregate}read(recent(A, WIN).v)) < 0)"));
    let others = [
        "A(count(distinct read(recent(A, WIN).s)) > 999999)",
        "A(count(read(recent(A, WIN).v)) > 999999 or count(read(recent(B, WIN).v)) > 999999)",
        "a: A having sum(recent(A(read(k) = a.k), WIN).v) < 0",
        "a: A having count(recent(B(k = a.k and a.s = read(s)), WIN)) > 999999",
        "A(max(read(recent(B, WIN).v)) > 0) then B select any within 5s",
        "no A(read(s) = a.s) for WIN then a: A",
        "no B(k = a.k and read(v) = a.v + 2000) for WIN then a: A",
        "no B(read(v) > a.v + 2000) for WIN then a: A",
        "no B(k = a.k and a.v - 2000 >= read(v)) for WIN then a: A",
        "no B(read(s) = b.s) then A then b: B select strict within WIN",
        "A(v < 20) then no A(read(s) = b.s) then b: B(v < 20) select any report ends within WIN",
    ];
    for body in of_each.iter().map(String::as_str).chain(others) {
        let (short, long) = (reads_per_event(body, 200), reads_per_event(body, 2_000));
        assert!(short > 0.0 && long <= 2.0 * short, "{body}: {short} reads an event, and then {long}");
    }
}

const AGGREGATES: &str = "n = count(~), c = count(~.v), d = count(distinct ~.v), s = sum(~.v), m = avg(~.v), \
    low = min(~.v), high = max(~.v), f = first(~.v), l = last(~.v)";

fn check_against_twin(body: &str, events: &[Event]) -> Result<(), TestCaseError> {
    let text = format!("pattern P {{ match {body} }}");
    let trial = Trial { rules: &Rules::parse(&text)?, events, closes: false };
    let expected = twin::run(&twin::Given::parse(&text), events, trial.end(), u64::MAX).unwrap();
    trial.check(&expected.matches).map(drop).map_err(|difference| TestCaseError::fail(format!("{text}: {difference}")))
}

fn conditions() -> impl Strategy<Value = &'static str> {
    select(vec![
        "v < 4",
        "j = a.j",
        "v = a.v",
        "a.j = j and k = a.k",
        "j = 1 - a.j and v != 1",
        "v > a.v + 3",
        "j = a.j and a.v - 3 >= v",
        "v >= a.v and j > a.j",
        "j = a.j and v != a.v",
    ])
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn look_backs_agree_with_the_twin(
        events in generate::events(100..=140, usize::MAX),
        condition in conditions(),
        shape in select(vec![
            "a: A emit AGGREGATES",
            "a: A then B(v < avg(~.v)) then C(v < max(~.v) - 1) select any within 6s emit AGGREGATES",
            "a: A then no event(v > avg(~.v) + 1) then a: B within 9s",
        ]),
    ) {
        let recent = format!("recent(event({condition}), 50s)");
        check_against_twin(&shape.replace("AGGREGATES", AGGREGATES).replace('~', &recent), &events)?;
    }

    #[test]
    fn absences_agree_with_the_twin(
        events in generate::events(100..=140, usize::MAX),
        condition in conditions(),
        shape in select(vec![
            "no event(~) for 25s then a: A",
            "no event(~) then a: A then B within 25s",
            "a: C then no event(~) then D select any within 25s",
            "D then no event(~) then a: C select any within 25s",
        ]),
    ) {
        check_against_twin(&shape.replace('~', condition), &events)?;
    }

    /// Numbers of up to 53 bits, 70 bits apart, add up exactly in an `i128`, and that rounds to the nearest float.
    #[test]
    fn a_sum_is_that_of_its_window_rounded_once(
        numbers in vec((prop_oneof![-3_i64..=3, -(1_i64 << 53)..1 << 53], 0..70), 100),
        unit in select(vec![f64::from_bits(1), 1e-10_f64.log2().floor().exp2(), 1.0, 900_f64.exp2()]),
    ) {
        let numbers: Vec<_> = numbers.into_iter().map(|(mantissa, shift)| i128::from(mantissa) << shift).collect();
        let events = stream(&numbers, |event, &number| event.with("v", number as f64 * unit));
        let rules = Rules::parse("pattern P { match event emit s = sum(recent(event, 12s).v) }")?;
        let sum = |end: usize| numbers[end.saturating_sub(12)..end].iter().sum::<i128>() as f64 * unit;
        let expected: Vec<_> = (0..numbers.len()).map(|end| vec![Value::from(sum(end))]).collect();
        prop_assert_eq!(emitted(&rules, &events), expected);
    }

    /// A look-back that reads a step does not slide, and so few events are scanned.
    #[test]
    fn a_sliding_extreme_of_odd_values_is_that_of_a_scan(
        (declaration, values) in odd_values(),
        picks in vec((any::<prop::sample::Index>(), 1..5_usize), 30),
    ) {
        let picks = picks.into_iter().flat_map(|(pick, times)| std::iter::repeat_n(pick.get(&values), times));
        let events = stream(picks, |event, v| event.with("type", "A").with("v", v.clone()));
        let run = |events_of: &str| {
            let text = format!("{declaration} pattern P {{ match a: A emit low = min(~.v), high = max(~.v) }}");
            format!("{:?}", emitted(&Rules::parse(&text.replace('~', events_of)).unwrap(), &events))
        };
        prop_assert_eq!(run("trailing(A, 5s)"), run("trailing(A(time <= a.time), 5s)"));
    }

    /// A condition that no index can answer makes the same look-back scan.
    #[test]
    fn odd_values_give_what_a_scan_gives(
        (declaration, values) in odd_values(),
        picks in vec(any::<[prop::sample::Index; 2]>(), 90),
    ) {
        let events = stream(picks, |event, [v, j]| {
            event.with("type", "A").with("v", v.get(&values).clone()).with("j", j.get(&values[..3]).clone())
        });
        let run = |condition: &str| {
            let fields = AGGREGATES.replace("s = sum(~.v), m = avg(~.v), ", "");
            let fields = fields.replace('~', &format!("recent(A({condition}), 40s)"));
            let absence = format!("no A({}) for 20s", condition.replace("j = a.j", "v > a.v"));
            let text = format!("{declaration} pattern P {{ match a: A emit {fields} }} pattern Q {{ match {absence} then a: A }}");
            // `==` would take 2 for 2.0.
            format!("{:?}", emitted(&Rules::parse(&text).unwrap(), &events))
        };
        prop_assert_eq!(run("j = a.j"), run("j = a.j or count(a) = 0"));
    }
}

/// Values that are equal in some ways and not in others, with a declaration that admits them.
fn odd_values() -> impl Strategy<Value = (&'static str, Vec<Value>)> {
    let time = |days: i64| Value::from(Time::from_secs(days * 86_400));
    let wide = |more: u64| Value::from(u64::MAX - more);
    select(vec![
        ("", vec![12.into(), "12".into(), "12.0".into(), 12.0.into(), "012".into(), 9.into(), Value::Missing]),
        ("", vec![9.into(), "10".into(), "5x".into(), 10.into(), "9".into()]),
        ("", vec![wide(0), wide(1), wide(2), i64::MAX.into(), 1e19.into()]),
        ("", vec![time(0), "1970-01-01T00:00:00Z".into(), time(1), time(2)]),
        ("", [1, 2, 3, 4].map(|seconds| Span::from_secs(seconds).into()).into()),
        ("event A { v: text, j: text }", ["9", "10", "9.0", "x", "09"].map(Value::from).into()),
    ])
}

#[test]
fn a_reading_leaves_no_trace_in_a_sum() {
    let seconds = |count| Value::from(Span::from_secs(count));
    for (unit, usual, odd, expected) in [
        ("1", Value::Int(1), Value::Float(0.5), [19.5.into(), 20.into()]),
        ("1", 1.into(), i64::MAX.into(), [Value::Float(i64::MAX as f64), 20.into()]),
        ("1", 0.1.into(), 1e300.into(), [1e300.into(), 2.0.into()]),
        ("1", "1".into(), f64::NEG_INFINITY.into(), [f64::NEG_INFINITY.into(), 20.into()]),
        ("1s", 1.into(), 5.into(), [seconds(24), seconds(20)]),
    ] {
        let rules = format!("pattern P {{ match event emit s = sum(recent(event, 20s).v * {unit}) }}");
        let events = stream(0..60, |event, index| event.with("v", if index == 33 { &odd } else { &usual }.clone()));
        let sums = emitted(&Rules::parse(&rules).unwrap(), &events);
        assert_eq!(format!("{:?}", [&sums[53][0], &sums[54][0]]), format!("{expected:?}"));
    }
}
