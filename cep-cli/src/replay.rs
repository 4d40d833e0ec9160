//! Scores models on history.

use std::convert::Infallible;

use anyhow::Result;
use indicatif::ProgressBar;
use portent::{
    Batch, Engine, EventSource, Output,
    driver::{Driver, Source},
    forecast::Score,
};

use crate::{driving::failure, terminal, watcher};

/// Events go to the engine so many at a time, so that progress shows.
const STEP: usize = 4096;

struct Steps<'a> {
    events: &'a Batch,
    next: usize,
    bar: &'a ProgressBar,
}

impl EventSource for Steps<'_> {
    type Error = Infallible;

    fn next_batch(&mut self) -> Result<Option<Batch>, Infallible> {
        let step = self.next..self.events.len().min(self.next + STEP);
        self.next = step.end;
        self.bar.inc(step.len() as u64);
        Ok((!step.is_empty()).then(|| self.events.select(step)))
    }
}

impl Source for Steps<'_> {}

/// Runs an engine over both parts, so that it meets the second with its partial matches and contexts in place.
/// Only the second is delivered and scored. Returns each model's score.
pub fn replay(engine: Engine, parts: &[Batch; 2], deliver: impl FnMut(Output<'_>)) -> Result<Vec<Score>> {
    Ok(drive(engine, parts, deliver)?.engine().scores().collect())
}

/// The same for what became of each model's forecasts, in their order.
pub fn outcomes(mut engine: Engine, parts: &[Batch; 2]) -> Result<Vec<Vec<Option<bool>>>> {
    engine.keep_outcomes();
    Ok(drive(engine, parts, |_| {})?.engine().outcomes().map(<[_]>::to_vec).collect())
}

fn drive(
    engine: Engine,
    [training, test]: &[Batch; 2],
    mut deliver: impl FnMut(Output<'_>),
) -> Result<Driver<'static>> {
    let bar = terminal::progress("forecasting", Some((training.len() + test.len()) as u64));
    let mut driver = Driver::new(engine).stop_on(&watcher::stop());
    driver.feed(&mut Steps { events: training, next: 0, bar: &bar }, &mut |_: Output<'_>| {}).map_err(failure)?;
    driver.engine().restart_scores();
    driver.run(&mut Steps { events: test, next: 0, bar: &bar }, &mut deliver).map_err(failure)?;
    Ok(driver)
}
