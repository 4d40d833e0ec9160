//! How likely a match must be to be reported, and what is too unlikely to keep.

use std::sync::Arc;

use cep_automata::automaton::Pattern;

pub(crate) const DEFAULT_CONFIDENCE: f64 = 0.001;
/// How many doubtful readings one partial match may depend on.
pub(crate) const MAX_READINGS: usize = 20_000;

/// How likely a pattern's matches must be to matter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Thresholds {
    pub confidence: f64,
    /// The least confidence of this pattern and of all that are built on it.
    pub least_confidence: f64,
    /// Whether another pattern sees its matches.
    pub feeds: bool,
}

/// For each pattern, in order.
pub(crate) fn thresholds(patterns: &[Arc<Pattern>]) -> Vec<Thresholds> {
    let confidences = patterns.iter().map(|pattern| pattern.confidence.unwrap_or(DEFAULT_CONFIDENCE));
    let mut all: Vec<_> =
        confidences.map(|confidence| Thresholds { confidence, least_confidence: confidence, feeds: false }).collect();
    for (later, pattern) in patterns.iter().enumerate().rev() {
        for earlier in (0..later).filter(|&earlier| pattern.inputs.contains(&patterns[earlier].name)) {
            all[earlier].feeds = true;
            all[earlier].least_confidence = all[earlier].least_confidence.min(all[later].least_confidence);
        }
    }
    all
}

/// Whether a probability is enough to be reported. Rounding must not turn away one that is just enough.
#[inline]
pub(crate) fn reaches(probability: f64, confidence: f64) -> bool {
    probability > 0.0 && probability >= confidence * (1.0 - 1e-12)
}

/// An outcome with no more than this chance is taken as impossible.
pub(crate) fn negligible(confidence: f64) -> f64 {
    confidence.min(DEFAULT_CONFIDENCE) * 1e-7
}
