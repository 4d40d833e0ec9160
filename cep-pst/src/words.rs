//! Leaves and contexts in words.

use cep_core::{
    Value,
    expr::{Expr, write_literal},
};

use crate::{
    Task,
    eta::rough_duration,
    features::{Feature, FeatureOrigin, FeatureSource, MISSING, SourceKind},
    suffix_tree::ContextId,
    table::ForecastTable,
    tree::{FeatureTest, LeafId, LeafSplit, MISSING_BIT},
};

const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

/// A leaf of a learned alphabet.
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

pub(crate) fn conditions(task: &Task, table: &ForecastTable) -> Vec<LearnedCondition> {
    let of_leaf = |(leaf, &[events, hits]): (usize, &[u64; 2])| LearnedCondition {
        clauses: clauses(task, table, leaf as LeafId),
        events,
        hits,
    };
    let mut conditions: Vec<_> = table.evidence.iter().enumerate().map(of_leaf).collect();
    // Many matches and few misses both make a condition worth reading.
    let weight = |condition: &LearnedCondition| condition.hits as f64 * condition.rate();
    conditions.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    conditions
}

/// The state, and then each event of the context, newest first, a line each.
pub(crate) fn explain(task: &Task, table: &ForecastTable, state: u32, context: ContextId) -> String {
    let definition = task.definition();
    let mut lines =
        vec![format!("state {state}: {}", definition.states.get(state as usize).map_or("", String::as_str))];
    for (back, symbol) in table.contexts.spell(context).enumerate() {
        let (minterm, leaf) = table.alphabet[usize::from(symbol)];
        let when = match back {
            0 => "this event".to_owned(),
            1 => "the event before".to_owned(),
            _ => format!("{back} events before"),
        };
        let mut parts = vec![definition.minterms[minterm as usize].clone()];
        parts.extend(Some(clauses(task, table, leaf).join(" and ")).filter(|learned| !learned.is_empty()));
        lines.push(format!("{when}: {}", parts.join("; ")));
    }
    if lines.len() == 1 {
        lines.push("this event: unlike any in training, so the state alone decides".to_owned());
    }
    lines.join("\n")
}

/// What the splits on the way to a leaf leave of one feature's values.
struct RemainingValues {
    from: f32,
    below: f32,
    codes: u64,
    may_be_missing: bool,
    saw_missing: bool,
}

fn clauses(task: &Task, table: &ForecastTable, leaf: LeafId) -> Vec<String> {
    let (features, path) = (task.layout().features(), table.tree.path(leaf));
    let is_first_use = |index: usize| path[..index].iter().all(|(earlier, _)| earlier.feature != path[index].0.feature);
    let describe = |index: usize| {
        let feature = path[index].0.feature;
        let remainder = RemainingValues::of(path.iter().filter(|(split, _)| split.feature == feature));
        remainder.describe(features[feature as usize], task.states())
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

    fn describe(&self, feature: Feature<'_>, states: usize) -> String {
        let name = name(feature);
        let values = if feature.is_categorical(states) {
            self.choices(feature, &name, states)
        } else {
            self.bounds(feature, &name)
        };
        let missing = match feature {
            Feature::SinceMatch => "no match yet".to_owned(),
            Feature::Gap => "first event".to_owned(),
            Feature::Age => "no partial match".to_owned(),
            _ => format!("{name} is missing"),
        };
        match values {
            None => missing,
            Some(values) if self.may_be_missing && self.saw_missing => {
                format!("({values} or {})", if missing.ends_with("missing") { "missing" } else { &missing })
            }
            Some(values) => values,
        }
    }

    fn bounds(&self, feature: Feature<'_>, name: &str) -> Option<String> {
        let show = |bound: f32| match feature {
            Feature::Gap | Feature::SinceMatch | Feature::Age => rough_duration(bound.into()),
            Feature::TimeOfDay => {
                let minutes = (bound * 60.0).round() as u32;
                format!("{:02}:{:02}", minutes / 60, minutes % 60)
            }
            _ => bound.to_string(),
        };
        let (from, below) = (show(self.from), show(self.below));
        (self.from < self.below).then(|| match (self.from > MISSING.next_up(), self.below.is_finite()) {
            (true, true) => format!("{from} <= {name} < {below}"),
            (true, false) => format!("{name} >= {from}"),
            (false, true) => format!("{name} < {below}"),
            (false, false) => match feature {
                Feature::SinceMatch => "an earlier match".to_owned(),
                Feature::Gap => "not the first event".to_owned(),
                Feature::Age => "a partial match".to_owned(),
                _ => format!("{name} is not missing"),
            },
        })
    }

    fn choices(&self, feature: Feature<'_>, name: &str, states: usize) -> Option<String> {
        let has = |code: usize| code < MISSING_BIT as usize && self.codes >> code & 1 == 1;
        let (labels, admits_others): (Vec<(usize, String)>, bool) = match feature {
            Feature::Value(FeatureSource { kind: SourceKind::Category(all), .. }) => {
                (all.iter().map(|text| quoted(&text.clone().into())).enumerate().collect(), has(all.len()))
            }
            Feature::Weekday => ((1..).zip(WEEKDAYS.map(str::to_owned)).collect(), false),
            Feature::State => ((0..states).map(|state| (state, state.to_string())).collect(), false),
            _ => {
                return match (has(1), has(0)) {
                    (true, true) => Some(format!("{name} is not missing")),
                    (true, false) => Some(name.to_owned()),
                    (false, true) => Some(format!("not {name}")),
                    (false, false) => None,
                };
            }
        };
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

fn quoted(value: &Value) -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = write_literal(&mut text, value);
    text
}

fn name(feature: Feature<'_>) -> String {
    let spelled = |source: &FeatureSource| match &source.origin {
        FeatureOrigin::Field(name) => Expr::field(name).to_string(),
        FeatureOrigin::Expression(text) if is_one_term(text) => text.clone(),
        FeatureOrigin::Expression(text) => format!("({text})"),
    };
    match feature {
        Feature::Value(source) => spelled(source),
        Feature::Change(source) => format!("change in {}", spelled(source)),
        Feature::Average(source) => format!("average {}", spelled(source)),
        Feature::Gap => "time since previous event".to_owned(),
        Feature::SinceMatch => "time since last match".to_owned(),
        Feature::Age => "age of partial match".to_owned(),
        Feature::TimeOfDay => "time of day (UTC)".to_owned(),
        Feature::Weekday => "weekday (UTC)".to_owned(),
        Feature::State => "state".to_owned(),
    }
}

/// Whether an expression is a name or a call, which needs no brackets.
fn is_one_term(text: &str) -> bool {
    let mut depth = 0;
    text.chars().all(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth > 0 || c == ')' || c == '_' || c.is_alphanumeric()
    })
}
