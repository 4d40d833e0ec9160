//! The ways to make a rule stricter.

use cep_core::Span;

use super::tune::Dial;
use crate::rule::{Absence, Condition, Relation, Rule, Test};

/// A change that takes a condition, or none. A relation is to the step before the gap, or else to the first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Edit {
    /// A step must also meet the condition, and take this many events.
    Require { step: usize, count: usize },
    /// A step must not meet it.
    Exclude { step: usize },
    /// A new step meets it.
    Insert { gap: usize, relation: Option<Relation> },
    /// No event in a gap does.
    Forbid { gap: usize, relation: Option<Relation>, wait: Option<Span> },
    /// No event in any gap does.
    ForbidEverywhere,
    /// The rule gets a window.
    Window(Span),
}

impl Edit {
    pub fn apply(self, rule: &Rule, condition: Option<Condition>) -> Rule {
        let related = |relation, gap: usize| Condition::Related { relation, step: gap.saturating_sub(1) };
        let test = |relation: Option<Relation>, gap| -> Test {
            condition.into_iter().chain(relation.map(|relation| related(relation, gap))).collect()
        };
        rule.edited(|rule| match self {
            Self::Require { step, count } => {
                let test = &mut rule.steps[step].test;
                // A threshold takes the place of a looser one on the same side.
                test.retain(|&old| Dial::of(old, None).is_none_or(|old| Some(old) != dial(condition, None)));
                test.extend(condition);
                rule.steps[step].count = count;
            }
            Self::Exclude { step } => rule.steps[step].test.extend(condition.and_then(Condition::negated)),
            Self::Insert { gap: 0, relation: Some(relation) } => {
                rule.insert(0, test(None, 0));
                let mirrored = Relation { attribute: relation.other, other: relation.attribute, ..relation };
                rule.steps[1].test.insert(related(mirrored, 1));
            }
            Self::Insert { gap, relation } => rule.insert(gap, test(relation, gap)),
            Self::Forbid { gap, relation, wait } => {
                rule.absences.insert(Absence { gap, test: test(relation, gap) });
                rule.wait = wait.or(rule.wait);
            }
            Self::ForbidEverywhere => {
                rule.absences.extend((0..=rule.steps.len()).map(|gap| Absence { gap, test: test(None, gap) }));
                let blanks = rule.steps.iter_mut().filter(|step| step.test.is_empty());
                blanks.for_each(|step| step.test.extend(condition.and_then(Condition::negated)));
            }
            Self::Window(span) => rule.window = Some(span),
        })
    }

    /// The numbers that it brings into a rule, which are only roughly right.
    pub fn dials(self, condition: Option<Condition>) -> impl Iterator<Item = Dial> {
        let dials = match self {
            Self::Require { step, count } => [dial(condition, Some(step)), (count > 1).then_some(Dial::Count(step))],
            Self::Insert { gap, .. } => [dial(condition, Some(gap)), None],
            Self::Forbid { wait, .. } => [dial(condition, None), wait.map(|_| Dial::Wait)],
            Self::Window(_) => [Some(Dial::Window), None],
            Self::Exclude { .. } | Self::ForbidEverywhere => [None, None],
        };
        dials.into_iter().flatten()
    }

    /// The same for edits that differ only in numbers, which tuning would make alike.
    pub fn family(self, condition: Option<Condition>) -> (Self, Result<Dial, Option<Condition>>) {
        let edit = match self {
            Self::Require { step, count } => Self::Require { step, count: count.min(2) },
            Self::Forbid { gap, relation, wait } => Self::Forbid { gap, relation, wait: wait.map(|_| Span::ZERO) },
            Self::Window(_) => Self::Window(Span::ZERO),
            other => other,
        };
        (edit, dial(condition, None).ok_or(condition))
    }
}

fn dial(condition: Option<Condition>, step: Option<usize>) -> Option<Dial> {
    Dial::of(condition?, step)
}
