//! A stream that is saved and resumed with any number of workers gives the results of one unbroken engine.

use std::{collections::BTreeSet, fmt::Write as _, thread, time::Duration};

use portent::{
    Batch, Engine, EngineBuilder, Event, EventSource, Output, Span,
    cluster::{HostError, JobHost, JobInput, Next, Workers},
    io::{Position, ReadOptions, Reader},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};

use super::{addresses, describe, files::file, in_batches, layered_events, layered_rules, on_one_thread, results};
use crate::{builder, event};

/// Saves and stops at random, and notes with each snapshot how far the results and the input had come.
struct Saver<'a, I, P> {
    random: &'a mut Xoshiro256PlusPlus,
    choices: &'a [Next],
    position: fn(&I) -> P,
    lines: Vec<String>,
    saves: Vec<(Vec<u8>, usize, P)>,
}

impl<I, P> JobHost<I, String> for Saver<'_, I, P> {
    fn deliver(&mut self, results: Vec<String>) -> Result<(), HostError> {
        self.lines.extend(results);
        Ok(())
    }

    fn next(&mut self, _: &mut I, _: usize) -> Result<Next, HostError> {
        Ok(*self.choices.choose(self.random).unwrap())
    }

    fn save(&mut self, input: &mut I, snapshot: Vec<u8>, _: bool) -> Result<(), HostError> {
        self.saves.push((snapshot, self.lines.len(), (self.position)(input)));
        Ok(())
    }
}

/// Goes on past the events that are handed back.
struct Lenient<'a>(std::slice::Iter<'a, Batch>);

impl EventSource for Lenient<'_> {
    type Error = HostError;

    fn next_batch(&mut self) -> Result<Option<Batch>, HostError> {
        Ok(self.0.next().cloned())
    }
}

impl JobInput for Lenient<'_> {
    fn reject(&mut self, _: &Event, _: &str) -> Result<(), HostError> {
        Ok(())
    }
}

/// Runs a job, and returns what one of its saves has, as if it had been killed before the next.
fn run_part<I: JobInput, P>(
    (builder, snapshot): (&EngineBuilder, Option<Vec<u8>>),
    (mut input, position): (I, fn(&I) -> P),
    random: &mut Xoshiro256PlusPlus,
) -> (Vec<u8>, Vec<String>, P) {
    let (mut workers, addresses) = (Workers::new(random.random_range(1..=4)).resume(None), addresses(2));
    let helper = random.random_ratio(1, 8).then(|| workers.clone().processes(&addresses, 1));
    if helper.is_some() {
        workers = workers.processes(&addresses, 0);
    }
    let choices = &[Next::GoOn, Next::GoOn, Next::Report, Next::Save, Next::Stop];
    let mut saver = Saver { random, choices, position, lines: Vec::new(), saves: Vec::new() };
    thread::scope(|scope| {
        scope.spawn(|| helper.map(|helper| helper.run(builder, &mut None::<Reader>, describe, |_| Ok(())).unwrap()));
        workers.resume(snapshot).run_for(builder, &mut input, describe, &mut saver).unwrap();
    });
    let (snapshot, delivered, position) = saver.saves.swap_remove(saver.random.random_range(0..saver.saves.len()));
    saver.lines.truncate(delivered);
    (snapshot, saver.lines, position)
}

/// Returns the engine at the end, and how many results there were.
#[track_caller]
fn check(name: &str, builder: &EngineBuilder, batches: &[Batch], random: &mut Xoshiro256PlusPlus) -> (Engine, usize) {
    let (mut snapshot, mut lines, mut rest) = (None::<Vec<u8>>, Vec::new(), batches);
    while let [next, later @ ..] = rest {
        if random.random_ratio(1, 5) {
            let fresh = builder.clone();
            let mut engine = if let Some(bytes) = &snapshot { fresh.restore(bytes) } else { fresh.build() }.unwrap();
            engine.push_batch(next, |output| lines.extend(describe(output))).unwrap();
            (snapshot, rest) = (Some(engine.snapshot().unwrap()), later);
        } else {
            let (saved, found, left) =
                run_part((builder, snapshot), (Lenient(rest.iter()), |left| left.0.len()), random);
            (snapshot, rest) = (Some(saved), &rest[rest.len() - left..]);
            lines.extend(found);
        }
    }
    let mut engine = builder.clone().restore(&snapshot.unwrap()).unwrap();
    lines.extend(engine.finish().unwrap().filter_map(describe));
    let found = lines.len();
    assert_eq!(results(lines, &engine.statistics(), engine.unseen()), on_one_thread(builder, batches, false), "{name}");
    (engine, found)
}

#[test]
fn patterns_on_patterns_go_on_in_the_same_order() {
    let mut found = 0;
    for seed in 0..40 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let (rules, mut events) = (layered_rules(random), layered_events(random, 150));
        let mut builder = builder(&rules).expired(seed % 3 == 0).count_only(seed % 10 == 1);
        if seed % 4 == 0 {
            events.chunks_mut(9).for_each(<[Event]>::reverse);
            builder = builder.max_delay(Duration::from_secs(2));
        } else if seed % 4 == 1 {
            // Each is the last of its batch, so that it waits in the snapshot.
            events.iter_mut().skip(16).step_by(34).for_each(|wrong| *wrong = event(9000, "A"));
            builder = builder.max_jump(Duration::from_secs(60));
        }
        found += check(&rules, &builder, &in_batches(&events, 17), random).1;
    }
    assert!(found > 2000, "{found}");
}

#[test]
fn the_state_of_every_strategy_is_divided_and_merged() {
    const BODIES: [&str; 12] = [
        "a: A then B{1,2} then C  select strict",
        "a: A then B then C  select any  within 5s",
        "a: A then B(n > a.n + 3) then C  select any  within 5s",
        "a: A then B(v > a.v) then C  within 6s",
        "a: A{2,} then B  within 6s",
        "a: A then (B or C)+ then no A for 2s  within 4s  select any  report ends",
        "a: A then b: B+ then C(n > a.n + 9)  within 5s  report longest",
        "a: A then B  select any  within 9 events  idle 4s",
        "a: A then no C then B+  select any  within 4s",
        "no B for 2s then a: A then no C(v = a.v) for 4s",
        "a: A then ((B then no C for 3s) or (B then no A for 2s))  within 4s",
        "a: A then B+ then C  select any  until v = \"v0\"  within 20 events",
    ];
    let (mut ways, mut found) = (BTreeSet::new(), 0);
    for seed in 0..24 {
        let (random, counts) = (&mut Xoshiro256PlusPlus::seed_from_u64(seed), seed % 3 == 1);
        let mut rules = String::new();
        for (index, body) in BODIES.iter().enumerate().filter(|(index, _)| (index + seed as usize) % 4 < 2) {
            let (key, emit) = (["u", "u", "u, v"].choose(random).unwrap(), if counts { "" } else { "emit n = a.n" });
            writeln!(rules, "pattern P{index} {{ match {body}  by {key}  {emit} }}").unwrap();
        }
        let builder = builder(&rules).count_only(counts).expired(seed % 6 == 0);
        let (engine, results) = check(&rules, &builder, &in_batches(&layered_events(random, 240), 30), random);
        ways.extend(engine.statistics().iter().filter(|it| it.matches > 0).map(|it| format!("{:?}", it.way.unwrap())));
        found += results;
    }
    assert_eq!(Vec::from_iter(ways), ["Chain", "Count", "Dfa", "Merged", "Recount", "Runs", "Search", "Shared"]);
    assert!(found > 2000, "{found}");
}

#[test]
fn state_does_not_grow_by_being_merged() {
    let builder = builder(
        "pattern P { match A{2,} then B then no C for 1h  by u }  pattern Q { match A then (B or C)+ then Z  by u }",
    );
    let mut engine = builder.clone().build().unwrap();
    engine.push_batch(&layered_events(&mut Xoshiro256PlusPlus::seed_from_u64(0), 60).iter().collect(), |_| {}).unwrap();
    let (random, mut snapshot) = (&mut Xoshiro256PlusPlus::seed_from_u64(0), engine.snapshot().unwrap());
    let size = snapshot.len();
    for _ in 0..10 {
        snapshot = run_part((&builder, Some(snapshot)), ([].iter(), |_| ()), random).0;
    }
    assert!(snapshot.len() < size * 11 / 10, "{size} bytes became {}", snapshot.len());
}

#[test]
fn files_that_are_read_in_pieces_go_on_from_a_save() {
    let row = |n: usize| {
        if n.is_multiple_of(97) { "soon,A,1\n".into() } else { format!("{},{},{}\n", n / 3, ["A", "B"][n % 2], n % 7) }
    };
    let files = [0..4000, 4000..8000].map(|rows| file(format!("time,type,key\n{}", rows.map(row).collect::<String>())));
    let builder = builder("pattern P { match A then B then no A for 2s  by key }");
    let open = |position: Position| {
        let options = ReadOptions::new().batch_size(8).resume(position);
        let mut reader = options.open(files.iter().map(|file| file.path())).unwrap();
        reader.skip_bad_rows(|_| Ok(()));
        reader
    };
    let expected = on_one_thread(&builder, &[open(Position::default()).read_all().unwrap()], false);
    let mut left = BTreeSet::new();
    for seed in 0..8 {
        let input = (open(Position::default()), Reader::position as fn(&Reader) -> Position);
        let (snapshot, mut lines, position) =
            run_part((&builder, None), input, &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let (mut engine, rest) = (builder.clone().restore(&snapshot).unwrap(), open(position).read_all().unwrap());
        engine.push_batch(&rest, |output| lines.extend(describe(output))).unwrap();
        assert_eq!(results(lines, &engine.statistics(), engine.unseen()), expected);
        left.insert(rest.len());
    }
    assert!(left.len() > 3, "{left:?}");
}

#[test]
fn a_resumed_job_keeps_the_delay_and_the_rows_and_closes_after_saving() {
    let builder = builder("pattern P { match A then no B for 1h  by key }");
    let mut engine = builder.clone().max_delay(Duration::from_secs(5)).build().unwrap();
    engine.push_event(&event(9, "A").with("key", 1), |_| {}).unwrap();
    let batches = [Batch::from_iter([&event(7, "A").with("key", 2)])];
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(0);
    let mut saver = Saver { random, choices: &[Next::GoOn], position: |_| (), lines: Vec::new(), saves: Vec::new() };
    let rows =
        |output: Output<'_>| if let Output::Match(found) = output { Some(format!("{:?}", found.rows())) } else { None };
    let workers = Workers::new(2).resume(Some(engine.snapshot().unwrap())).close_at_end(true);
    workers.run_for(&builder, &mut batches.iter(), rows, &mut saver).unwrap();
    let (snapshot, delivered, ()) = saver.saves.pop().unwrap();
    let mut engine = builder.restore(&snapshot).unwrap();
    assert_eq!((saver.lines, delivered), (vec!["[2]".to_owned(), "[1]".to_owned()], 0));
    assert_eq!((engine.max_delay(), engine.close().unwrap().count()), (Span::from_secs(5), 2));
}

#[cfg(feature = "forecast")]
#[test]
fn forecasts_and_their_scores_go_on() {
    use portent::forecast::{Horizon, Method, Score, Trainer};

    let rules = "pattern Full { match A then B then C  by u  select strict  idle 3s }
        pattern Other { match A then A  by v  select strict  until type = \"C\" }";
    for seed in 0..6 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let (history, mut builder) = (Batch::from_iter(&layered_events(random, 600)), builder(rules));
        let rules = builder.clone().build().unwrap().rules().clone();
        for (pattern, events, method) in
            [("Full", 3, Method::SuffixTree), ("Other", 3, Method::Boosted), ("Full", 5, Method::Boosted)]
        {
            let trainer = Trainer::new(&rules, Horizon::events(events)).pattern(pattern).method(method);
            builder = builder.forecast(trainer.fit_batches(std::slice::from_ref(&history)).unwrap());
        }
        let batches = in_batches(&layered_events(random, 240), 30);
        let (engine, found) = check("", &builder, &batches, random);
        let mut unbroken = builder.build().unwrap();
        batches.iter().for_each(|batch| unbroken.push_batch(batch, |_| {}).unwrap());
        let figures = |score: Score| {
            let counts =
                [score.tp(), score.fp(), score.tn(), score.fn_(), score.incidents_warned(), score.false_alerts()];
            (counts, score.average_precision(), format!("{:.9}", score.brier().unwrap()))
        };
        assert_eq!(Vec::from_iter(engine.scores().map(figures)), Vec::from_iter(unbroken.scores().map(figures)));
        assert!(found > 400);
    }
}

#[cfg(feature = "uncertain")]
#[test]
fn uncertain_patterns_go_on_with_the_same_probabilities() {
    let events: Vec<Event> = (0..120).map(|n| event(n, "T").with("key", n % 6).with("x", (n * 7 % 5) as f64)).collect();
    let rules = "event T { key: int, x: float error normal(0, 1) }
        pattern Rise { match a: T(x > 1) then T(x > a.x)  by key  select strict }";
    assert!(check("", &builder(rules), &in_batches(&events, 15), &mut Xoshiro256PlusPlus::seed_from_u64(0)).1 > 50);
}
