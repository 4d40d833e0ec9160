//! What a rule is worth beside the rules that there already are.
//!
//! A set of rules is worth its squared MCC, less a price for each of its parts. Times the entropy of the labels, the
//! square is about the nats that the set saves in describing them, so the price is the nats that it takes to write a
//! part down. That is what makes the search choose its own support.

use super::{sample::Sample, trace_set::TraceSet};
use crate::{budget::Searched, contingency::Counts, rule::Rule};

/// About how many places a new part could have in a rule.
const PLACES: f64 = 12.0;
/// However many traces there are, a part that adds less than this is not worth reading.
const LEAST_PRICE: f64 = 0.002;

/// A measure of the traces that a rule adds. Each rises with positives and falls with negatives, so what a rule scores
/// without its negatives bounds the score of every stricter one.
#[derive(Clone, Copy)]
pub(super) enum Aim {
    /// How much the squared MCC of the set rises.
    Gain,
    /// The correlation among the traces that are still unmatched. It guides a rule that is too loose to gain yet.
    Signal,
    /// Many positives at high precision, which finds one cause where a looser rule would blur two.
    Purity,
}

pub(super) struct Goal<'a> {
    pub sample: &'a Sample<'a>,
    /// The traces that the other rules do not match.
    pub unmatched: TraceSet,
    /// Of one part of a rule.
    pub price: f64,
    /// These three are weighted.
    all: Counts,
    matched: Counts,
    rest: Counts,
}

impl<'a> Goal<'a> {
    pub fn beside<'b>(sample: &'a Sample<'a>, covers: impl IntoIterator<Item = &'b TraceSet>) -> Self {
        let unmatched = covers.into_iter().fold(sample.all.clone(), |unmatched, cover| &unmatched - cover);
        let price = (nats_per_part(sample) / sample.all.counts().entropy()).max(LEAST_PRICE);
        let (all, rest) = (sample.all.counts() * sample.weights, unmatched.counts() * sample.weights);
        Self { sample, unmatched, price, all, matched: all - rest, rest }
    }

    pub fn rate(&self, aim: Aim, added: Counts) -> f64 {
        let added = added * self.sample.weights;
        let square = |correlation: f64| correlation * correlation.abs();
        match aim {
            Aim::Gain => {
                square((self.matched + added).correlation(self.all)) - square(self.matched.correlation(self.all))
            }
            Aim::Signal => added.correlation(self.rest),
            // One more negative keeps a handful of positives from passing for pure.
            Aim::Purity => {
                added.positives * (added.positives / (added.total() + self.sample.weights.negatives)).powi(4)
            }
        }
    }

    /// What rules of this size in all are worth if they add these traces.
    pub fn worth(&self, added: Counts, size: f64) -> f64 {
        self.rate(Aim::Gain, added) - self.price * size
    }

    pub fn worth_of(&self, rule: &Rule) -> Searched<f64> {
        Ok(self.worth(self.sample.cover(rule, &self.unmatched)?.counts(), rule.size()))
    }

    /// No rule of this size or more that matches only some of these traces is worth more.
    pub fn bound(&self, added: Counts, size: f64) -> f64 {
        self.worth(Counts { negatives: 0.0, ..added }, size)
    }
}

/// What it takes to name one part among all that the search could have added.
pub(super) fn nats_per_part(sample: &Sample) -> f64 {
    (PLACES * (sample.vocabulary.predicates.len() + sample.vocabulary.relations.len()) as f64).ln()
}
