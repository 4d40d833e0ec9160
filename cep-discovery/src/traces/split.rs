//! Sets some traces aside, to check queries on data that they were not found in.

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::Traces;
use crate::contingency::Counts;

/// With fewer labelled keys than this, a split by key would be too coarse.
const FEWEST_KEYS: usize = 10;

/// Some of the traces.
#[derive(Default)]
pub(crate) struct TraceSubset {
    pub positives: Vec<usize>,
    pub negatives: Vec<usize>,
}

impl TraceSubset {
    /// The positives, then the negatives.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.positives.iter().chain(&self.negatives).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn counts(&self) -> Counts {
        Counts::new(self.positives.len(), self.negatives.len())
    }
}

/// The traces to learn from, and the `share` held out.
///
/// Traces of one key resemble each other, so whole keys are drawn, those with and those without a label apart.
/// With few keys, the latest traces are held out.
pub(crate) fn split(traces: &Traces, share: f64, seed: u64) -> (TraceSubset, TraceSubset) {
    let all = &traces.traces;
    // Something stays on each side whenever there are two to share out.
    let count = |of: usize| ((share * of as f64).ceil() as usize).min(of.saturating_sub(1));
    let mut is_labelled = vec![false; traces.keys.len()];
    all.iter().for_each(|trace| is_labelled[trace.key] |= trace.is_positive);

    let mut is_held = vec![false; all.len()];
    if is_labelled.iter().filter(|&&is_labelled| is_labelled).count() >= FEWEST_KEYS {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut is_drawn = vec![false; is_labelled.len()];
        for class in [true, false] {
            let mut keys: Vec<usize> = (0..is_labelled.len()).filter(|&key| is_labelled[key] == class).collect();
            keys.shuffle(&mut random);
            keys[..count(keys.len())].iter().for_each(|&key| is_drawn[key] = true);
        }
        is_held = all.iter().map(|trace| is_drawn[trace.key]).collect();
    } else {
        for class in [true, false] {
            let mut members: Vec<usize> = (0..all.len()).filter(|&trace| all[trace].is_positive == class).collect();
            members.sort_by_key(|&trace| traces.times[all[trace].events.end - 1]);
            members.iter().rev().take(count(members.len())).for_each(|&trace| is_held[trace] = true);
        }
    }

    let (mut training, mut held_out) = (TraceSubset::default(), TraceSubset::default());
    for (index, trace) in all.iter().enumerate() {
        let sample = if is_held[index] { &mut held_out } else { &mut training };
        if trace.is_positive { &mut sample.positives } else { &mut sample.negatives }.push(index);
    }
    (training, held_out)
}
