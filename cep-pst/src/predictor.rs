//! What the two methods have in common once they are fitted.

use crate::{
    Task,
    eta::Outlook,
    suffix::{ContextId, Leaves},
};

/// An event as a predictor sees it.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub minterm: u32,
    /// How far the key has come in the automaton.
    pub state: u32,
    /// Its features, with rates in the place of labels.
    pub row: &'a [f32],
}

/// Turns events into chances of a match.
pub(crate) trait Predictor {
    /// Forecasts after an event. The context stands for the key's last events, if the method asks about those.
    fn predict(&self, context: &mut ContextId, input: Input<'_>) -> Outlook;

    /// Each feature that it asks about, with what that gained in training. A feature may come several times.
    fn gains(&self) -> Vec<(usize, f64)>;

    /// The same, with how far the feature's value in this row moves the log-odds of a match.
    fn contributions(&self, row: &[f32]) -> Vec<(usize, f64)>;

    /// A context in words, a line for each event.
    fn describe(&self, _: &Task, _: ContextId) -> Vec<String> {
        Vec::new()
    }

    /// One tree that sorts the training events by their chance of a match.
    fn leaves(&self) -> Leaves<'_>;

    /// Whether every index that a saved one holds is in range.
    fn fits(&self, task: &Task) -> bool;
}

/// The sum for each feature, the largest in size first.
pub(crate) fn by_feature(mut parts: Vec<(usize, f64)>) -> Vec<(usize, f64)> {
    parts.sort_by_key(|&(feature, _)| feature);
    let sum = |alike: &[(usize, f64)]| (alike[0].0, alike.iter().map(|&(_, part)| part).sum());
    let mut sums: Vec<(usize, f64)> = parts.chunk_by(|a, b| a.0 == b.0).map(sum).collect();
    sums.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    sums
}
