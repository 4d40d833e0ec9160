//! Scores models on history.

use anyhow::Result;
use portent::{Batch, Engine, Output, forecast::Score};

use crate::terminal;

/// Events go to the engine in this many steps, so that progress shows.
const STEPS: usize = 200;

/// Runs an engine over both parts, so that it meets the second with its partial matches and contexts in place.
/// Only the second is delivered and scored. Returns each model's score.
pub fn replay(
    mut engine: Engine,
    [training, test]: &[Batch; 2],
    mut deliver: impl FnMut(Output<'_>),
) -> Result<Vec<Score>> {
    let all = training.len() + test.len();
    let (bar, step) = (terminal::progress("forecasting", Some(all as u64)), all / STEPS + 1);
    let push = |engine: &mut Engine, part: &Batch, deliver: &mut dyn FnMut(Output<'_>)| {
        (0..part.len()).step_by(step).try_for_each(|start| {
            let range = start..part.len().min(start + step);
            engine.push_range(part, range.clone(), &mut *deliver).map(|()| bar.inc(range.len() as u64))
        })
    };
    push(&mut engine, training, &mut |_| {})?;
    engine.restart_scores();
    push(&mut engine, test, &mut deliver)?;
    engine.finish()?.for_each(deliver);
    Ok(engine.models().filter_map(|model| engine.score(model.task().pattern())).collect())
}
