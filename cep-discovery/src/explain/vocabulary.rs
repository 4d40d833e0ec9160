//! The conditions that rules are made of, chosen from the traces at hand.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::mask::WIDTH;
use crate::{
    contingency::Counts,
    rule::{Condition, Level, Order, Relation},
    traces::{Scales, Symbol, TraceSubset},
};

/// Where thresholds are first tried, by rank, the most useful first. Tuning then moves them to any value.
const QUANTILES: [f64; 13] = [0.5, 0.9, 0.1, 0.75, 0.25, 0.97, 0.03, 0.995, 0.005, 0.62, 0.38, 0.83, 0.17];
const MOST_RELATIONS: usize = 64;
/// Two attributes may be compared if they share this much of the values of the one with fewer.
const SHARED_VALUES: f64 = 0.1;

pub(super) struct Vocabulary {
    /// The conditions on one event. The first is none, which any event meets.
    pub predicates: Vec<Option<Condition>>,
    /// Equalities first, each with the chance that it holds between any two events.
    pub relations: Vec<(Relation, f64)>,
    /// By attribute: its distinct finite numbers, ascending, if it has thresholds.
    pub levels: Vec<Vec<f64>>,
}

impl Vocabulary {
    pub fn new(scales: &Scales, chosen: &TraceSubset) -> Self {
        let traces = scales.traces;
        let events: Vec<usize> = chosen.iter().flat_map(|trace| traces.events(trace)).collect();
        let (mut offers, mut levels, mut shares) = (Vec::new(), Vec::new(), Vec::new());
        for (attribute, scale) in scales.scales.iter().enumerate() {
            let values = events.iter().map(|&event| scales.value(event, attribute));
            let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
            values.sort_unstable_by(f64::total_cmp);
            let runs = values.chunk_by(|a, b| a == b).filter(|_| scale.has_equality);
            shares.push(runs.map(|run| (Level::new(run[0]), run.len() as f64 / events.len() as f64)).collect());
            values.retain(|_| scale.has_thresholds);
            offers.push(thresholds(attribute, &values));
            values.dedup();
            levels.push(values);
        }
        for (symbol, attribute) in constants(scales, chosen) {
            offers[attribute].push(Condition::Is { attribute, symbol });
        }
        // The attributes take turns, so that one with many values does not crowd out the others.
        let turns = (0..WIDTH).flat_map(|turn| offers.iter().filter_map(move |offer| offer.get(turn).copied()));
        let predicates = [None].into_iter().chain(turns.map(Some)).take(WIDTH).collect();
        Self { predicates, relations: relations(scales, &shares), levels }
    }

    /// The values that its predicates name, ascending.
    pub fn constants(&self) -> Vec<Symbol> {
        let symbol = |it: &Condition| if let Condition::Is { symbol, .. } = *it { Some(symbol) } else { None };
        let mut constants: Vec<Symbol> = self.predicates.iter().flatten().filter_map(symbol).collect();
        constants.sort_unstable();
        constants
    }
}

/// Both sides of each quantile of the `sorted` numbers.
fn thresholds(attribute: usize, sorted: &[f64]) -> Vec<Condition> {
    let above_least = sorted.partition_point(|&number| number <= sorted[0]);
    let ranks = QUANTILES.iter().map(|share| ((share * sorted.len() as f64) as usize).max(above_least));
    let mut seen = HashSet::default();
    let levels = ranks.filter_map(|rank| sorted.get(rank).copied().map(Level::new)).filter(|&level| seen.insert(level));
    let sides = |level| [Order::AtLeast, Order::Less].map(|order| Condition::Threshold { attribute, order, level });
    levels.flat_map(sides).collect()
}

/// The values that several traces hold, with their attributes: the commonest and the most telling by turns.
fn constants(scales: &Scales, chosen: &TraceSubset) -> Vec<(Symbol, usize)> {
    let traces = scales.traces;
    let mut holders = vec![(Counts::default(), None); traces.symbols().len()];
    for (class, one) in [(&chosen.positives, Counts::new(1, 0)), (&chosen.negatives, Counts::new(0, 1))] {
        for &trace in class {
            let cells = traces.events(trace).flat_map(|event| (0..traces.width()).map(move |it| (event, it)));
            for symbol in cells.filter_map(|(event, attribute)| traces.symbol(event, attribute)) {
                let (counts, last_trace) = &mut holders[symbol.index()];
                if last_trace.replace(trace) != Some(trace) {
                    *counts = *counts + one;
                }
            }
        }
    }
    let (all, counts) = (chosen.counts(), |symbol: Symbol| holders[symbol.index()].0);
    let is_useful = |&(symbol, _): &(Symbol, usize)| counts(symbol).total() > 1.0 && scales.may_name(symbol);
    let ranked = |rate: &dyn Fn(Counts) -> f64| {
        let mut ranked: Vec<_> = traces.symbols().filter(is_useful).collect();
        ranked.sort_by(|a, b| rate(counts(b.0)).total_cmp(&rate(counts(a.0))));
        ranked
    };
    let common = ranked(&|held| held.positives / all.positives + held.negatives / all.negatives);
    let telling = ranked(&|held| held.correlation(all).abs());
    let mut seen = HashSet::default();
    common.into_iter().zip(telling).flat_map(<[_; 2]>::from).filter(|&constant| seen.insert(constant)).collect()
}

/// By attribute, `shares` has each value with the share of the events that hold it.
fn relations(scales: &Scales, shares: &[HashMap<Level, f64>]) -> Vec<(Relation, f64)> {
    let equality = |attribute: usize, other: usize| {
        // Sorted, so that the sum does not depend on the hasher.
        let both = shares[attribute].iter().filter_map(|(value, share)| Some(share * shares[other].get(value)?));
        let mut both: Vec<f64> = both.collect();
        both.sort_unstable_by(f64::total_cmp);
        (both.len(), (Relation { attribute, order: Order::Equal, other }, both.iter().sum()))
    };
    let varying = (0..shares.len()).filter(|&attribute| shares[attribute].len() > 1);
    let mut varying: Vec<usize> = varying.collect();
    // Constants can say what a few values do, so equalities matter most where there are many.
    varying.sort_by_key(|&attribute| Reverse(shares[attribute].len()));
    varying.truncate(MOST_RELATIONS / 4);
    let mut relations: Vec<_> = varying.iter().map(|&attribute| equality(attribute, attribute).1).collect();

    let mut across = Vec::new();
    for (&attribute, &other) in varying.iter().flat_map(|one| varying.iter().map(move |other| (one, other))) {
        if attribute != other && scales.scales[attribute].is_numeric == scales.scales[other].is_numeric {
            let (shared, relation) = equality(attribute, other);
            let sizes = [attribute, other].map(|it| shares[it].len() as f64);
            if shared > 2 && shared as f64 >= SHARED_VALUES * sizes[0].min(sizes[1]) {
                across.push((shared as f64 / sizes[0].max(sizes[1]), relation));
            }
        }
    }
    across.sort_by(|a, b| b.0.total_cmp(&a.0));
    relations.extend(across.into_iter().map(|(_, relation)| relation).take(MOST_RELATIONS / 4));

    let within = |attribute, order| (Relation { attribute, order, other: attribute }, 0.5);
    let ordered = (0..shares.len()).filter(|&attribute| scales.scales[attribute].has_order);
    relations.extend(ordered.flat_map(|attribute| [Order::Greater, Order::Less].map(|it| within(attribute, it))));
    relations.extend(varying.iter().map(|&attribute| within(attribute, Order::Unequal)));
    relations.truncate(MOST_RELATIONS);
    relations
}
