//! The ways in which a host hands its events over, each with all the work that the host must do for it.

use criterion::{BenchmarkGroup, measurement::WallTime};
use portent::{Engine, EngineBuilder, EventConverter, Output, Rules, Span, TimeUnit};

use crate::{
    handwritten::E,
    workload::{BATCH, Reading, batches, tenth_late},
};

fn is_match(output: &Output<'_>) -> bool {
    matches!(output, Output::Match(_))
}

/// Runs a new engine to the end of its input, which must give so many matches.
fn run(builder: &EngineBuilder, expected: u64, feed: impl FnOnce(&mut Engine) -> usize) {
    let mut engine = builder.clone().build().unwrap();
    let found = feed(&mut engine) + engine.finish().unwrap().filter(is_match).count();
    assert_eq!(found as u64, expected);
}

/// Adds a benchmark for each way in, on events in order and on the same with a tenth of them late.
pub fn ways_in(group: &mut BenchmarkGroup<'_, WallTime>, rules: &Rules, events: &[E], expected: u64) {
    let prompt = Engine::builder(rules).time_unit(TimeUnit::Millis);
    let patient = prompt.clone().max_delay(Span::from_secs(1));
    for (suffix, builder, events) in [("", &prompt, events), (" with delay", &patient, &tenth_late(events))] {
        let (readings, batches) = (Vec::from_iter(events.iter().map(Reading::from)), batches(events));
        let mut add = |name: &str, feed: &dyn Fn(&mut Engine) -> usize| {
            group.bench_function(format!("{name}{suffix}"), |bencher| bencher.iter(|| run(builder, expected, feed)));
        };
        add("push", &|engine| {
            readings.iter().map(|reading| engine.push(reading).unwrap().filter(is_match).count()).sum()
        });
        add("push_all", &|engine| {
            let mut found = 0;
            engine.push_all(&readings, |output| found += usize::from(is_match(&output))).unwrap();
            found
        });
        add("converted batches", &|engine| {
            let (mut converter, mut found) = (EventConverter::new().time_unit(TimeUnit::Millis), 0);
            for readings in readings.chunks(BATCH) {
                let batch = converter.batch(readings).unwrap();
                engine.push_batch(&batch, |output| found += usize::from(is_match(&output))).unwrap();
            }
            found
        });
        add("prebuilt batches", &|engine| {
            let mut found = 0;
            for batch in &batches {
                engine.push_batch(batch, |output| found += usize::from(is_match(&output))).unwrap();
            }
            found
        });
    }
}
