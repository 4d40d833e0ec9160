//! Workers give the results of one thread.

mod endings;
mod failures;
mod files;
mod resuming;

use std::{collections::BTreeMap, fmt::Write as _, net::TcpListener, thread, time::Duration};

use portent::{
    Batch, EngineBuilder, Event, EventSource, Limits, Output, Statistics, Time, TimeUnit, Unseen, Value,
    cluster::{ClusterError, HostError, JobInput, Summary, Workers},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};

use crate::{builder, event};

/// The results in order, with the figures at the end.
#[derive(Debug, PartialEq)]
struct Results(Vec<String>, Vec<Statistics>, Unseen);

fn describe(output: Output<'_>) -> Option<String> {
    let (kind, found) = match output {
        Output::Match(found) => ("match", found),
        Output::Expired(found) => ("expired", found),
        Output::BrokenAssumption(found) => ("broken", found),
        #[cfg(feature = "forecast")]
        Output::Forecast(forecast) => return serde_json::to_string(&forecast).ok(),
        _ => return None,
    };
    // `1` and `1.0` are one key, which shows as either.
    Some(format!("{kind} {}", serde_json::to_string(&found).unwrap().replace(".0}", "}").replace(".0,", ",")))
}

fn results(mut lines: Vec<String>, statistics: &[Statistics], mut unseen: Unseen) -> Results {
    lines.sort();
    unseen.fields.sort();
    Results(lines, statistics.to_vec(), unseen)
}

fn on_one_thread(builder: &EngineBuilder, batches: &[Batch], closes: bool) -> Results {
    let (mut engine, mut lines) = (builder.clone().build().unwrap(), Vec::new());
    batches.iter().for_each(|batch| engine.push_batch(batch, |output| lines.extend(describe(output))).unwrap());
    lines.extend(if closes { engine.close() } else { engine.finish() }.unwrap().filter_map(describe));
    results(lines, &engine.statistics(), engine.unseen())
}

fn try_on(
    workers: &Workers,
    builder: &EngineBuilder,
    source: &mut impl JobInput,
) -> (Vec<String>, Result<Summary, ClusterError>) {
    let mut lines = Vec::new();
    let summary = workers.run(builder, source, describe, |found| {
        lines.extend(found);
        Ok(())
    });
    (lines, summary)
}

fn on(workers: &Workers, builder: &EngineBuilder, source: &mut impl JobInput) -> Results {
    let (lines, summary) = try_on(workers, builder, source);
    let summary = summary.unwrap();
    results(lines, summary.statistics(), summary.unseen().clone())
}

/// Addresses on loopback that were free a moment ago.
fn addresses(count: usize) -> Vec<String> {
    let listeners: Vec<_> = (0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect()
}

/// Two ends of a job, which share nothing but TCP. The command's tests have real processes.
fn over_tcp<S: JobInput>(workers: Workers, builder: &EngineBuilder, source: impl Fn() -> S + Sync) -> Results {
    let addresses = addresses(2);
    let end = |process| on(&workers.clone().processes(&addresses, process), builder, &mut source());
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(end(1).0, [""; 0]));
        end(0)
    })
}

/// Returns how many results there were.
#[track_caller]
fn check<S: JobInput>(
    name: &str,
    builder: &EngineBuilder,
    closes: bool,
    all: &[Batch],
    source: impl Fn() -> S + Sync,
) -> usize {
    // After a close, what is still alive depends on the last deadline that each worker happened to have.
    let settled = |mut results: Results| {
        for figures in results.1.iter_mut().filter(|_| closes) {
            (figures.live_keys, figures.partial_matches) = (0, 0);
        }
        results
    };
    let expected = settled(on_one_thread(builder, all, closes));
    for threads in [1, 2, 4] {
        let found = on(&Workers::new(threads).close_at_end(closes), builder, &mut source());
        assert_eq!(settled(found), expected, "{threads} workers, closing: {closes}, {name}");
    }
    assert_eq!(
        settled(over_tcp(Workers::new(1).close_at_end(closes), builder, source)),
        expected,
        "2 processes, {name}"
    );
    expected.0.len()
}

fn in_batches(events: &[Event], size: usize) -> Vec<Batch> {
    events.chunks(size).map(Batch::from_iter).collect()
}

#[test]
fn every_spelling_of_a_key_meets_at_one_worker() {
    let of = |name, spell: fn(i64) -> Value| (0..20).map(move |id| event(0, name).with("id", spell(id)));
    let events: Vec<_> = (of("A", |id| id.to_string().into()).chain(of("B", Value::Int)))
        .chain(of("A", |id| (id as f64 + 0.5).into()).chain(of("B", |id| format!("{id}.5").into())))
        .chain([event(0, "B"), event(0, "C")])
        .collect();
    let builder = builder("pattern P { match A then (B or C)  by id }");
    let batches = in_batches(&events, 20);
    let expected = on_one_thread(&builder, &batches, false);
    assert_eq!((expected.0.len(), &expected.2.keys[..]), (40, &[("C".into(), "id".into())][..]));
    assert_eq!(on(&Workers::new(4), &builder, &mut batches.iter()), expected);
}

#[test]
fn the_matching_suite_gives_the_same_matches() {
    #[derive(serde::Deserialize)]
    struct Case {
        name: String,
        rules: String,
        events: Vec<BTreeMap<String, Value>>,
        matches: Vec<serde_json::Value>,
    }

    let mut cases = 0;
    // The language's cases have files and flags, so the command's tests run those on workers.
    for suite in ["flink", "named", "random"] {
        let path = format!("{}/cep-runtime/tests/cases/matching-{suite}.jsonl", env!("CARGO_MANIFEST_DIR"));
        for line in std::fs::read_to_string(path).unwrap().lines() {
            let case: Case = serde_json::from_str(line).unwrap();
            let event = |fields: &BTreeMap<String, Value>| {
                let time = TimeUnit::Seconds.time_f64(fields["time"].as_f64().unwrap()).unwrap();
                let others = fields.iter().filter(|(name, _)| *name != "time");
                others.fold(Event::new(time), |event, (name, value)| event.with(name, value.clone()))
            };
            let batches = in_batches(&case.events.iter().map(event).collect::<Vec<_>>(), case.events.len() / 2 + 1);
            let found = check(&case.name, &builder(&case.rules), false, &batches, || batches.iter());
            assert_eq!(found, case.matches.len(), "{}", case.name);
            cases += 1;
        }
    }
    assert!(cases >= 446);
}

/// Patterns on patterns with keys of their own, whose fields show the order in which they saw each other's matches.
fn layered_rules(random: &mut Xoshiro256PlusPlus) -> String {
    let (mut rules, mut types) = (String::new(), vec!["A".to_owned(), "B".to_owned()]);
    for index in 0..random.random_range(2..5) {
        let newest = types.last().unwrap();
        let (x, y) = (types.choose(random).unwrap(), types.choose(random).unwrap());
        let body = match random.random_range(0..7) {
            0 => format!("a: {newest} then no {x} for 2s"),
            1 => format!("a: {newest} then {y}  select strict"),
            2 => format!("a: {x} then {newest}  within 3s"),
            3 => format!("a: {newest} then {x} then no B  within 2s  report earliest"),
            4 => format!("a: {newest}{{2}}  within 4 events  report ends  idle 3s"),
            5 => format!("a: {newest} then no {y} for 1s  until type = \"C\""),
            _ => format!("a: {newest}{{1,3}}  select strict  within 2s  report longest"),
        };
        let key = *["u", "v", "u", "v", "u, v", ""].choose(random).unwrap();
        let emitted =
            ["u", "v"].map(|name| if key.contains(name) { String::new() } else { format!(", {name} = {name}") });
        let by = if key.is_empty() { "" } else { "by" };
        writeln!(rules, "pattern P{index} {{ match {body}  {by} {key}  emit n = a.n * 3 - n{} }}", emitted.concat())
            .unwrap();
        types.push(format!("P{index}"));
    }
    rules + "assume never { match P0 then P0  by v  within 1s  report earliest }"
}

/// Many of them share each second, and so do many deadlines.
fn layered_events(random: &mut Xoshiro256PlusPlus, count: i64) -> Vec<Event> {
    let draw = |n: i64| {
        let (user, other) = (random.random_range(0..6), format!("v{}", random.random_range(0..4)));
        let user = if n % 7 == 0 { Value::from(user as f64) } else { Value::from((n % 31 > 0).then_some(user)) };
        event(n / 6, ["A", "B", "B", "C"].choose(random).unwrap()).with("u", user).with("v", &*other).with("n", n)
    };
    (0..count).map(draw).collect()
}

#[test]
fn patterns_on_patterns_see_their_matches_in_the_same_order() {
    let mut found = 0;
    for seed in 0..40 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let rules = layered_rules(random);
        let batches = in_batches(&layered_events(random, 150), 52);
        let builder = builder(&rules).expired(seed % 3 == 0).count_only(seed % 10 == 1);
        found += check(&rules, &builder, seed % 2 == 0, &batches, || batches.iter());
    }
    assert!(found > 2000, "{found}");
}

#[test]
fn an_absence_fires_on_a_worker_that_gets_no_more_events() {
    /// Has one event of each key, and then only time passes, until every absence has been delivered.
    struct Quiet<'a>(Option<Batch>, &'a std::cell::Cell<usize>, usize);

    impl EventSource for Quiet<'_> {
        type Error = HostError;

        fn next_batch(&mut self) -> Result<Option<Batch>, HostError> {
            self.2 += 1;
            Ok((self.1.get() < 8 && self.2 < 10).then(|| self.0.take().unwrap_or_default()))
        }
    }

    impl JobInput for Quiet<'_> {
        fn clock(&mut self) -> Option<Time> {
            Some(Time::from_secs(61))
        }
    }

    let events: Vec<Event> = (0..8).map(|key| event(0, "Start").with("key", key)).collect();
    let delivered = std::cell::Cell::new(0);
    let mut source = Quiet(Some(events.iter().collect()), &delivered, 0);
    let builder = builder("pattern Stuck { match Start then no Stop for 1m  by key }");
    let count = |found: Vec<String>| {
        delivered.set(delivered.get() + found.len());
        Ok(())
    };
    Workers::new(4).run(&builder, &mut source, describe, count).unwrap();
    assert_eq!((delivered.get(), source.2), (8, 3));
}

#[test]
fn late_events_are_put_in_order_first() {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    let draw = |n: i64| event(n / 3 - random.random_range(0..4), ["A", "B"][n as usize % 2]).with("key", n % 5);
    let batches = in_batches(&(0..300).map(draw).collect::<Vec<_>>(), 32);
    let builder = builder("pattern P { match A then B then no A for 1s  by key }");
    assert!(check("", &builder.clone().max_delay(Duration::from_secs(3)), false, &batches, || batches.iter()) > 20);
    let cramped = builder.clone().max_delay(Duration::from_secs(3)).limits(Limits::default().max_held_events(5));
    let expected = cramped.clone().build().unwrap().push_batch(&batches[0], |_| {}).unwrap_err();
    let error = try_on(&Workers::new(2), &cramped, &mut batches.iter()).1.unwrap_err();
    let cause = |message: &str| message.rsplit_once(": ").unwrap().1.to_owned();
    assert!(matches!(&error, ClusterError::Limit(text) if cause(text) == cause(&expected.to_string())), "{error}");
    let error = try_on(&Workers::new(2), &builder, &mut batches.iter()).1.unwrap_err();
    assert!(error.to_string().ends_with("is late"), "{error}");
}

#[test]
fn an_event_that_one_pattern_refuses_reaches_none() {
    let events = [event(1, "A").with("u", 1).with("v", 1).with("x", "text"), event(2, "P").with("u", 1).with("v", 1)];
    let builder = builder("pattern P { match A(x > 1)  by u }  pattern Q { match event  by v }");
    for (refused, cause) in events.iter().zip(["field `x` holds the text", "is also the name of a pattern"]) {
        let (lines, summary) = try_on(&Workers::new(2), &builder, &mut [Batch::from_iter([refused])].iter());
        assert!(lines.is_empty() && summary.unwrap_err().to_string().contains(cause));
    }
}

#[cfg(feature = "uncertain")]
#[test]
fn uncertain_matches_have_the_same_probabilities() {
    let events: Vec<Event> = (0..120).map(|n| event(n, "T").with("key", n % 6).with("x", (n * 7 % 5) as f64)).collect();
    let batches = in_batches(&events, 50);
    let rules = "event T { key: int, x: float error normal(0, 1) }
        pattern Rise { match a: T(x > 1) then T(x > a.x)  by key  select strict }";
    assert!(check("", &builder(rules), false, &batches, || batches.iter()) > 50);
}
