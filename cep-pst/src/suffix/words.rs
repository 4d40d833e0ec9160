//! Leaves and contexts in words.

use super::{
    Leaves,
    tree::{FeatureTest, LeafId, LeafSplit, MISSING_BIT, Tree},
};
use crate::{
    Task,
    features::{Feature, FeatureSource, MISSING, SourceKind},
};

/// A leaf of a tree that sorts events by their chance of a match.
#[derive(Clone, Debug, PartialEq)]
pub struct LearnedCondition {
    clauses: Vec<String>,
    events: u64,
    hits: u64,
}

impl LearnedCondition {
    /// What must hold of an event, one clause for each feature. There are none if the alphabet has one leaf.
    pub fn clauses(&self) -> &[String] {
        &self.clauses
    }

    /// The number of training events that satisfied it.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// The share of those that a match followed within the horizon.
    pub fn rate(&self) -> f64 {
        self.hits as f64 / self.events.max(1) as f64
    }
}

impl std::fmt::Display for LearnedCondition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.clauses.is_empty() { f.write_str("any event") } else { f.write_str(&self.clauses.join(" and ")) }
    }
}

pub(crate) fn conditions(task: &Task, Leaves { tree, evidence }: Leaves<'_>) -> Vec<LearnedCondition> {
    let of_leaf = |(leaf, &[events, hits]): (usize, &[u64; 2])| LearnedCondition {
        clauses: clauses(task, tree, leaf as LeafId),
        events,
        hits,
    };
    let mut conditions: Vec<_> = evidence.iter().enumerate().map(of_leaf).collect();
    // Many matches and few misses both make a condition worth reading.
    let weight = |condition: &LearnedCondition| condition.hits as f64 * condition.rate();
    conditions.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    conditions
}

/// The minterm and the leaf of each event of a context, newest first, a line each.
pub(super) fn context(task: &Task, tree: &Tree, symbols: impl Iterator<Item = (u32, LeafId)>) -> Vec<String> {
    let mut lines = Vec::new();
    for (back, (minterm, leaf)) in symbols.enumerate() {
        let when = match back {
            0 => "this event".to_owned(),
            1 => "the event before".to_owned(),
            _ => format!("{back} events before"),
        };
        let mut parts = vec![task.definition().minterms[minterm as usize].clone()];
        parts.extend(Some(clauses(task, tree, leaf).join(" and ")).filter(|learned| !learned.is_empty()));
        lines.push(format!("{when}: {}", parts.join("; ")));
    }
    if lines.is_empty() {
        lines.push("this event: unlike any in training, so the state alone decides".to_owned());
    }
    lines
}

/// What the splits on the way to a leaf leave of one feature's values.
struct RemainingValues {
    from: f32,
    below: f32,
    codes: u64,
    may_be_missing: bool,
    saw_missing: bool,
}

fn clauses(task: &Task, tree: &Tree, leaf: LeafId) -> Vec<String> {
    let (features, path) = (task.layout().features(), tree.path(leaf));
    let is_first_use = |index: usize| path[..index].iter().all(|(earlier, _)| earlier.feature != path[index].0.feature);
    let describe = |index: usize| {
        let feature = path[index].0.feature;
        let remainder = RemainingValues::of(path.iter().filter(|(split, _)| split.feature == feature));
        remainder.describe(features[feature as usize], task)
    };
    (0..path.len()).filter(|&index| is_first_use(index)).map(describe).collect()
}

impl RemainingValues {
    fn of<'a>(splits: impl Iterator<Item = &'a (LeafSplit, bool)>) -> Self {
        let lowest = MISSING.next_up();
        let mut left = Self { from: lowest, below: f32::INFINITY, codes: !0, may_be_missing: true, saw_missing: false };
        for &(LeafSplit { test, saw_missing, .. }, is_passed) in splits {
            left.may_be_missing &= test.passes(MISSING) == is_passed;
            left.saw_missing |= saw_missing;
            match (test, is_passed) {
                (FeatureTest::Between(_, bound), true) => left.below = left.below.min(bound),
                (FeatureTest::Between(_, bound), false) => left.from = left.from.max(bound),
                (FeatureTest::Among(codes), true) => left.codes &= codes,
                (FeatureTest::Among(codes), false) => left.codes &= !codes,
            }
        }
        left
    }

    fn describe(&self, feature: Feature<'_>, task: &Task) -> String {
        let (name, states) = (feature.name(task.pace().unit), task.states());
        let values = if feature.is_categorical(states) {
            self.choices(feature, &name, states)
        } else {
            self.bounds(feature, &name)
        };
        let missing = feature.absence().map_or(format!("{name} is missing"), |[absent, _]| absent.to_owned());
        match values {
            None => missing,
            Some(values) if self.may_be_missing && self.saw_missing => {
                format!("({values} or {})", if missing.ends_with("missing") { "missing" } else { &missing })
            }
            Some(values) => values,
        }
    }

    fn bounds(&self, feature: Feature<'_>, name: &str) -> Option<String> {
        let (from, below) = (feature.show(self.from), feature.show(self.below));
        (self.from < self.below).then(|| match (self.from > MISSING.next_up(), self.below.is_finite()) {
            (true, true) => format!("{from} <= {name} < {below}"),
            (true, false) => format!("{name} >= {from}"),
            (false, true) => format!("{name} < {below}"),
            (false, false) => feature.absence().map_or(format!("{name} is not missing"), |[_, known]| known.to_owned()),
        })
    }

    fn choices(&self, feature: Feature<'_>, name: &str, states: usize) -> Option<String> {
        let has = |code: usize| code < MISSING_BIT as usize && self.codes >> code & 1 == 1;
        let Some(labels) = feature.choices(states) else {
            return match (has(1), has(0)) {
                (true, true) => Some(format!("{name} is not missing")),
                (true, false) => Some(name.to_owned()),
                (false, true) => Some(format!("not {name}")),
                (false, false) => None,
            };
        };
        let admits_others =
            matches!(feature, Feature::Value(FeatureSource { kind: SourceKind::Category(all), .. }) if has(all.len()));
        let listed: Vec<_> =
            labels.into_iter().filter(|(code, _)| has(*code) != admits_others).map(|(_, label)| label).collect();
        match (&listed[..], admits_others) {
            ([], false) => None,
            ([], true) => Some(format!("{name} is not missing")),
            ([only], false) => Some(format!("{name} = {only}")),
            ([only], true) => Some(format!("{name} != {only}")),
            (_, false) => Some(format!("{name} in ({})", listed.join(", "))),
            (_, true) => Some(format!("{name} not in ({})", listed.join(", "))),
        }
    }
}
