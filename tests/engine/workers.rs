//! Workers give the results of one thread, and a job that loses a process says so.

use std::{
    collections::BTreeMap,
    fmt::Write as _,
    io::Write as _,
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use portent::{
    Batch, Engine, EngineBuilder, Event, EventSource, Limits, Output, Statistics, Time, TimeUnit, Unseen, Value,
    cluster::{ClusterError, HostError, Source, Summary, Workers},
    io::{ReadOptions, Reader},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};

use crate::{builder, event, workload};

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
    source: &mut impl Source,
) -> (Vec<String>, Result<Summary, ClusterError>) {
    let mut lines = Vec::new();
    let summary = workers.run(builder, source, describe, |found| {
        lines.extend(found);
        Ok(())
    });
    (lines, summary)
}

fn on(workers: &Workers, builder: &EngineBuilder, source: &mut impl Source) -> Results {
    let (lines, summary) = try_on(workers, builder, source);
    let summary = summary.unwrap();
    results(lines, summary.statistics(), summary.unseen().clone())
}

/// Addresses on loopback that were free a moment ago.
fn hosts(count: usize) -> Vec<String> {
    let listeners: Vec<_> = (0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect()
}

/// Two ends of a job, which share nothing but TCP. The command's tests have real processes.
fn over_tcp<S: Source>(workers: Workers, builder: &EngineBuilder, source: impl Fn() -> S + Sync) -> Results {
    let hosts = hosts(2);
    let end = |process| on(&workers.clone().hosts(&hosts, process), builder, &mut source());
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(end(1).0, [""; 0]));
        end(0)
    })
}

/// Returns how many results there were.
#[track_caller]
fn check<S: Source>(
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
fn the_matching_suite_gives_the_same_matches() {
    #[derive(serde::Deserialize)]
    struct Case {
        name: String,
        rules: String,
        events: Vec<BTreeMap<String, Value>>,
        matches: Vec<serde_json::Value>,
    }

    let mut cases = 0;
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cep-automata/tests/cases")).unwrap() {
        for line in std::fs::read_to_string(file.unwrap().path()).unwrap().lines() {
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

#[test]
fn patterns_on_patterns_see_their_matches_in_the_same_order() {
    let mut found = 0;
    for seed in 0..40 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let rules = layered_rules(random);
        // Many events share each second, and so do many deadlines.
        let draw = |n: i64| {
            let (user, other) = (random.random_range(0..6), format!("v{}", random.random_range(0..4)));
            let user = if n % 7 == 0 { Value::from(user as f64) } else { Value::from((n % 31 > 0).then_some(user)) };
            event(n / 6, ["A", "B", "B", "C"].choose(random).unwrap()).with("u", user).with("v", &*other).with("n", n)
        };
        let batches = in_batches(&(0..150).map(draw).collect::<Vec<_>>(), 52);
        let builder = builder(&rules).expired(seed % 3 == 0).count_only(seed % 10 == 1);
        found += check(&rules, &builder, seed % 2 == 0, &batches, || batches.iter());
    }
    assert!(found > 2000, "{found}");
}

#[test]
fn an_absence_fires_on_a_worker_that_gets_no_more_events() {
    /// Has one event of each key, and then only time passes, until every absence has been delivered.
    struct Quiet<'a>(Option<Batch>, &'a std::cell::Cell<usize>, usize);

    impl Source for Quiet<'_> {
        fn next_events(&mut self) -> Result<Option<Batch>, HostError> {
            self.2 += 1;
            Ok((self.1.get() < 8 && self.2 < 10).then(|| self.0.take().unwrap_or_default()))
        }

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
    let error = try_on(&Workers::new(2), &builder, &mut batches.iter()).1.unwrap_err();
    assert!(error.to_string().ends_with("is late"), "{error}");
}

fn file(text: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_ref()).unwrap();
    file
}

fn drain(mut reader: Reader) -> Vec<Batch> {
    std::iter::from_fn(|| reader.next_batch().unwrap()).collect()
}

#[test]
fn the_workloads_give_the_same_matches_from_a_file() {
    let mut text = String::from("ts,type,key,value\n");
    for event in workload::events(12_000, 1000) {
        writeln!(text, "{},{},{},{}", event.ts, char::from(event.ty), event.key, event.v).unwrap();
    }
    let file = file(text);
    let open = || ReadOptions::new().time_unit(TimeUnit::Millis).batch_size(64).open([file.path()]).unwrap();
    assert!(open().pieces().unwrap().count() > 10);
    for name in ["W1", "W2", "W3", "W4"] {
        assert!(check(name, &Engine::builder(&workload::rules(name)), false, &drain(open()), open) > 50);
    }
}

/// The notes of a job on some text, whose matches and bad rows must be those of one reader.
#[track_caller]
fn notes_on(text: &str) -> Vec<String> {
    let (file, (sender, bad_rows)) = (file(text), std::sync::mpsc::channel());
    let builder =
        builder("pattern P { match a: event then event(x > 0)  by key  select strict  emit x = x, word = a.word }");
    let open = || {
        let fields = builder.clone().build().unwrap().rules().fields();
        let (mut reader, sender) =
            (ReadOptions::new().fields(fields).batch_size(8).open([file.path()]).unwrap(), sender.clone());
        reader.skip_bad_rows(move |bad| sender.send(bad.clone()).map_err(std::io::Error::other));
        reader
    };
    let expected = (on_one_thread(&builder, &drain(open()), false), Vec::from_iter(bad_rows.try_iter()));
    let mut reader = open();
    assert_eq!((on(&Workers::new(3), &builder, &mut reader), Vec::from_iter(bad_rows.try_iter())), expected);
    assert!(expected.0.0.len() > 500);
    reader.take_notes().into_iter().filter(|note| note.starts_with("one thread reads")).collect()
}

#[test]
fn pieces_of_a_file_are_read_as_the_whole_is() {
    let rows = |row: &dyn Fn(usize) -> String| (0..1500).map(row).collect::<String>();
    // Whole numbers turn into fractions after the rows that are sampled.
    let x = |n: usize| if n == 1200 { "2.5".to_owned() } else { (n % 9).to_string() };
    let csv = |n: usize| match n % 400 {
        7 => "\r\n".to_owned(),
        300 => format!("soon,{},1,w\r\n", n % 5),
        301 => format!("{n},1\r\n"),
        _ => format!("{},{},{},\"w, {}\"\r\n", n / 2, n % 5, x(n), "o".repeat(if n == 50 { 3000 } else { 1 })),
    };
    assert_eq!(notes_on(&format!("\u{feff}Export\r\n\r\ntime,key,x,word\r\n{}", rows(&csv).trim_end())), [""; 0]);
    let json = |n: usize| match n {
        1100 => "{\"time\": \n".to_owned(),
        _ => format!(
            "{{\"time\":{n},\"key\":\"k{}\",\"x\":{}{}}}\n",
            n % 5,
            x(n),
            if n > 1300 { ",\"word\":\"w\"" } else { "" }
        ),
    };
    assert_eq!(notes_on(&rows(&json)), [""; 0]);

    let headed = |row: &dyn Fn(usize) -> String| format!("time,key,x,word\n{}", rows(row));
    let spanning = headed(&|n| format!("{n},{},1,\"a\n{n},1,1,b\"\n", n % 5));
    assert!(notes_on(&spanning)[0].ends_with("has quotes that span lines or are not closed"));
    let unsorted = headed(&|n| format!("{},{},1,w\n", n % 1000, n % 5));
    assert!(notes_on(&unsorted)[0].ends_with("is not in time order"));
}

#[test]
fn a_bad_row_ends_the_job_after_the_matches_before_it() {
    let rows = (1..=2000).map(|n| if n == 1500 { "soon,A,1\n".to_owned() } else { format!("{n},A,{}\n", n % 7) });
    let file = file(format!("time,type,key\n{}", rows.collect::<String>()));
    let mut reader = ReadOptions::new().batch_size(8).open([file.path()]).unwrap();
    let (lines, summary) = try_on(&Workers::new(4), &builder("pattern P { match A  by key }"), &mut reader);
    assert_eq!(lines.len(), 1499);
    assert!(summary.unwrap_err().to_string().contains("line 1501, column `time`"));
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

fn endless() -> impl Source {
    struct Endless(i64);

    impl Source for Endless {
        fn next_events(&mut self) -> Result<Option<Batch>, HostError> {
            self.0 += 1;
            Ok(Some(Batch::from_iter([&event(self.0, "A").with("key", self.0)])))
        }
    }

    Endless(0)
}

#[test]
fn a_failure_anywhere_ends_every_process() {
    let (hosts, rules) = (hosts(3), "pattern P { match A then B  by key }");
    let builder = builder(rules).limits(Limits::default().max_keys(20));
    let end = |process| try_on(&Workers::new(1).hosts(&hosts, process), &builder, &mut endless()).1.unwrap_err();
    thread::scope(|scope| {
        for process in [0, 1, 2].map(|process| scope.spawn(move || end(process))) {
            let error = process.join().unwrap();
            assert!(matches!(&error, ClusterError::Limit(text) if text.contains("live keys")), "{error}");
        }
    });

    let panics = |_: Output<'_>| -> Option<()> { std::panic::resume_unwind(Box::new(())) };
    let error =
        Workers::new(2).run(&crate::builder("pattern P { match A  by key }"), &mut endless(), panics, |_| Ok(()));
    assert!(error.unwrap_err().to_string().ends_with("panicked"));
}

#[test]
fn processes_that_differ_or_do_not_come_are_named() {
    let (hosts, rules) = (hosts(2), "pattern P { match A  by key }");
    let end = |threads, process, rules: &str, timeout| {
        let workers = Workers::new(threads).hosts(&hosts, process).timeout(Duration::from_millis(timeout));
        try_on(&workers, &builder(rules), &mut [].iter()).1.map(drop).map_err(|error| error.to_string())
    };
    for (threads, other_rules, why) in
        [(2, rules, "workers, and this one"), (1, "pattern P { match B }", "other rules")]
    {
        thread::scope(|scope| {
            scope.spawn(|| assert!(end(threads, 1, other_rules, 60_000).unwrap_err().contains(why)));
            assert!(end(1, 0, rules, 60_000).unwrap_err().contains(why));
        });
    }
    for (process, absent) in [(0, 1), (1, 0)] {
        let expected = format!("process {absent} ({}) did not come within 50ms", hosts[absent]);
        assert!(end(1, process, rules, 50).unwrap_err().starts_with(&expected));
    }
    thread::scope(|scope| {
        scope.spawn(|| end(1, 0, rules, 60_000).unwrap());
        let mut stray = std::iter::repeat_with(|| TcpStream::connect(&hosts[0])).flatten().next().unwrap();
        stray.write_all("GET / HTTP/1.1\r\n".repeat(20).as_bytes()).unwrap();
        end(1, 1, rules, 60_000).unwrap();
    });
}
