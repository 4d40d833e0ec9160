//! Which patterns, steps and absences the tests have reached.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::report::Unreached;
use crate::{
    Match, Rules, Text,
    why::{Explanation, step_text},
};

/// What the tests so far have made each pattern do.
#[derive(Default)]
pub(super) struct Reached(HashMap<Text, Progress>);

#[derive(Default)]
struct Progress {
    has_matched: bool,
    /// Those that have taken an event, from 0.
    steps: BTreeSet<usize>,
    /// By its place among the steps, each absence and whether it has ruled a match out.
    absences: BTreeMap<usize, (String, bool)>,
}

impl Reached {
    pub fn note(&mut self, matches: &[Match<'_>], explanations: &[Explanation]) {
        for found in matches {
            let progress = self.0.entry(found.pattern().into()).or_default();
            progress.has_matched = true;
            progress.steps.extend(found.taken_in_place().map(|(step, _)| step));
        }
        for explanation in explanations {
            let progress = self.0.entry(explanation.pattern.clone()).or_default();
            for (place, step) in explanation.steps.iter().enumerate() {
                match step.number {
                    Some(number) => progress.steps.extend((step.taken > 0).then_some(number - 1)),
                    None => progress.absences.entry(place).or_insert((step.text.clone(), false)).1 |= step.taken > 0,
                }
            }
        }
    }

    pub fn rest_of(mut self, rules: &Rules) -> Vec<Unreached> {
        let unreached = rules.patterns().iter().map(|pattern| {
            let progress = self.0.remove(&pattern.name);
            let is_tested = progress.is_some();
            let Progress { has_matched, steps, absences } = progress.unwrap_or_default();
            let steps = (0..pattern.steps.len()).filter(|step| is_tested && !steps.contains(step));
            Unreached {
                pattern: pattern.name.clone(),
                is_tested,
                has_matched,
                steps: steps.map(|step| (step + 1, step_text(pattern, step))).collect(),
                absences: absences.into_values().filter(|(_, is_broken)| !is_broken).map(|(text, _)| text).collect(),
            }
        });
        unreached.filter(|it| !it.has_matched || !it.steps.is_empty() || !it.absences.is_empty()).collect()
    }
}
