//! Whatever ends a job leaves the results that one thread has by then.

use std::{thread, time::Duration};

use portent::{
    Batch, EngineBuilder, Event, EventSource, Limits, Output,
    cluster::{HostError, JobInput, Workers},
    driver::{Checkpoint, Driver, Sink},
    io::ReadOptions,
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{addresses, describe, files::file, in_batches, layered_events, layered_rules, try_on};
use crate::{builder, event};

/// The results up to the first error, if there is one. A driver looks at the events that are handed back after each batch.
fn on_one_thread(builder: &EngineBuilder, mut source: impl EventSource) -> Option<Vec<String>> {
    let (mut engine, mut lines, mut hands_back) = (builder.clone().build().unwrap(), Vec::new(), false);
    while let Ok(batch) = source.next_batch() {
        let pushed = engine.push_batch(&batch?, |output| {
            hands_back |= matches!(output, Output::Late(_) | Output::Leap(_));
            lines.extend(describe(output));
        });
        if pushed.is_err() || hands_back {
            break;
        }
    }
    lines.sort();
    Some(lines)
}

/// Returns how many results there were, or none if nothing ends the run.
#[track_caller]
fn check<S: JobInput>(name: &str, builder: &EngineBuilder, source: impl Fn() -> S + Sync) -> Option<usize> {
    let expected = on_one_thread(builder, source())?;
    let results = |workers: Workers| {
        let (mut lines, summary) = try_on(&workers, builder, &mut source());
        assert!(summary.is_err(), "{name}");
        lines.sort();
        lines
    };
    assert_eq!(results(Workers::new(3)), expected, "{name}");
    let addresses = addresses(2);
    thread::scope(|scope| {
        scope.spawn(|| results(Workers::new(1).processes(&addresses, 1)));
        assert_eq!(results(Workers::new(1).processes(&addresses, 0)), expected, "2 processes, {name}");
    });
    Some(expected.len())
}

fn json_lines(events: &[Event]) -> Vec<String> {
    let line = |event: &Event| {
        let fields = ["type", "u", "v", "n"].map(|name| format!("\"{name}\":{}", serde_json::json!(event.get(name))));
        format!("{{\"time\":{},{}}}\n", event.time().as_nanos() / 1_000_000_000, fields.join(","))
    };
    events.iter().map(line).collect()
}

#[test]
fn an_event_that_cannot_be_taken_ends_the_results_as_on_one_thread() {
    let mut found = 0;
    for seed in 0..24 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let rules = layered_rules(random) + " pattern Picky { match C(n > 5)  by v }";
        let (mut events, at) = (layered_events(random, 150), random.random_range(30..150));
        let (second, mut lines) = (at as i64 / 6 + random.random_range(0..2), json_lines(&events));
        let keyed = |event: Event| event.with("u", 1).with("v", "v1");
        events[at] = match seed % 3 {
            0 => keyed(event(at as i64 / 6, "P0")).with("n", 1),
            1 => keyed(event(at as i64 / 6, "C")).with("n", true),
            _ => keyed(event(second - 5, "A")).with("n", 1),
        };
        lines[at] = if seed % 3 == 2 { "{\"time\":\"soon\"}\n".into() } else { json_lines(&events[at..=at]).concat() };
        let builder = builder(&rules).expired(true).max_delay(Duration::from_secs(u64::from(seed % 4 == 0)));
        let (batches, file) = (in_batches(&events, 52), file(lines.concat()));
        found += check(&rules, &builder, || batches.iter()).unwrap();
        found += check(&rules, &builder, || ReadOptions::new().batch_size(16).open([file.path()]).unwrap()).unwrap();
    }
    assert!(found > 2000, "{found}");
}

/// A driver goes on with the other patterns, and saves them.
#[track_caller]
fn goes_on_without(name: &str, builder: &EngineBuilder, batches: &[Batch]) {
    struct Lines(Vec<String>);

    impl Sink for Lines {
        fn write(&mut self, output: Output<'_>) -> Result<(), HostError> {
            self.0.extend(describe(output));
            Ok(())
        }
    }

    let [expected, found] = [None, Some(Workers::new(3))].map(|workers| {
        let (folder, mut lines) = (tempfile::tempdir().unwrap(), Lines(Vec::new()));
        let checkpoint = || Checkpoint::open(folder.path().join("state")).unwrap();
        let mut driver = Driver::new(builder.clone().build().unwrap()).checkpoint(checkpoint());
        if let Some(workers) = workers {
            let write = |lines: &mut Lines, line| {
                lines.0.push(line);
                Ok(())
            };
            driver.run_on((workers, builder), &mut batches.iter(), &mut lines, describe, write).unwrap();
        } else {
            driver.run(&mut batches.iter(), &mut lines).unwrap();
            drop(driver);
        }
        let engine = checkpoint().engine(builder.clone()).unwrap();
        lines.0.sort();
        (
            lines.0,
            engine.restored().unwrap().added.clone(),
            Vec::from_iter(engine.statistics().iter().map(|it| it.matches)),
        )
    });
    assert_eq!(found, expected, "{name}");
}

/// Limits hold for each worker, so they are met at the same event only by a pattern that one worker runs.
#[test]
fn a_limit_ends_the_results_as_on_one_thread() {
    let (mut found, mut ended) = (0, 0);
    for seed in 0..20 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let hoarded = ["A", "D", "P0", "P1"][seed as usize % 4];
        let rules = layered_rules(random)
            + &format!(
                " pattern Hoard {{ match {hoarded} then (Z or C(n = 590)) }}  pattern Heir {{ match Hoard or C }}  pattern Calm {{ match C then C  within 1s }}"
            );
        let mut events = layered_events(random, 600);
        events.iter_mut().zip(1..).for_each(|(event, row)| *event = event.clone().with_row(row));
        events.iter_mut().step_by(7).for_each(|event| *event = event.clone().with("type", "D"));
        let builder = builder(&rules).expired(seed % 3 == 0).limits(Limits::default().max_partial_matches(45));
        let mut alone = builder.clone().build().unwrap();
        let error = alone.push_batch(&Batch::from_iter(&events), |_| {}).err();
        if error.is_some_and(|error| error.to_string().contains("Hoard")) {
            let (batches, file) = (in_batches(&events, 250), file(json_lines(&events).concat()));
            found += check(&rules, &builder, || batches.iter()).unwrap();
            check(&rules, &builder, || ReadOptions::new().batch_size(64).open([file.path()]).unwrap()).unwrap();
            goes_on_without(&rules, &builder, &batches);
            ended += 1;
        }
    }
    assert!(found > 1000 && ended > 8, "{found} {ended}");
}

#[test]
fn a_leap_in_time_ends_the_results_as_on_one_thread() {
    let times = (0..400).map(|n| if n == 250 { 9000 } else { n });
    let events: Vec<_> = times.map(|time| event(time, "A").with("u", time % 7)).collect();
    let builder = builder("pattern P { match A then no B for 1m  by u }").max_jump(Duration::from_secs(3600));
    let batches = in_batches(&events, 100);
    assert_eq!(check("", &builder, || batches.iter()), Some(239));

    // In a file that is in order, only the last event can be one.
    let file = file(json_lines(&events[..=250]).concat());
    let mut reader = ReadOptions::new().batch_size(16).open([file.path()]).unwrap();
    let (lines, summary) = try_on(&Workers::new(2), &builder, &mut reader);
    assert!(lines.len() == 189 && summary.unwrap_err().to_string().contains("max jump"));
}

#[test]
fn a_full_reorder_buffer_ends_the_results_as_on_one_thread() {
    let times = [0, 1, 2, 7, 7, 8, 9];
    let batches = [Batch::from_iter(&times.map(|second| event(second, "A").with("key", second)))];
    let builder = builder("pattern P { match A then no B for 3s  by key }").max_delay(Duration::from_secs(3));
    assert_eq!(check("", &builder.limits(Limits::default().max_held_events(3)), || batches.iter()), Some(2));
}
