//! Finds the best setting for one number of a rule: a threshold, a count, the window or the wait.

use cep_core::Span;

use super::{
    goal::{Aim, Goal},
    trace_set::TraceSet,
};
use crate::{
    budget::Searched,
    contingency::Counts,
    round::{ROUND_SPANS, numbers_near, spans_near},
    rule::{Condition, Level, Order, Rule, Test},
};

/// The engine's work for each event grows with a count.
pub(super) const MOST_REPEATS: usize = 500;
/// The share of a part's price that a rounder number may cost.
const ROUNDING: f64 = 0.25;

/// One number of a rule.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Dial {
    /// On a step, or else in the absences.
    Threshold {
        step: Option<usize>,
        attribute: usize,
        order: Order,
    },
    Count(usize),
    Window,
    Wait,
}

impl Dial {
    pub fn of(condition: Condition, step: Option<usize>) -> Option<Self> {
        let Condition::Threshold { attribute, order, .. } = condition else { return None };
        Some(Self::Threshold { step, attribute, order })
    }

    /// The numbers that a rule has.
    pub fn all(rule: &Rule) -> Vec<Self> {
        let mut dials = Vec::new();
        for (at, step) in rule.steps.iter().enumerate() {
            dials.extend(step.test.iter().filter_map(|&condition| Self::of(condition, Some(at))));
            dials.extend((step.count > 1).then_some(Self::Count(at)));
        }
        dials.extend(rule.absences.iter().flat_map(|it| &it.test).filter_map(|&condition| Self::of(condition, None)));
        dials.extend(rule.window.map(|_| Self::Window).into_iter().chain(rule.wait.map(|_| Self::Wait)));
        dials.dedup();
        dials
    }

    fn settings(self, goal: &Goal) -> usize {
        match self {
            Self::Threshold { attribute, .. } => goal.sample.vocabulary.levels[attribute].len(),
            Self::Count(_) => MOST_REPEATS,
            Self::Window | Self::Wait => ROUND_SPANS.len(),
        }
    }

    /// The rule at one of the settings, of which each is stricter than the one before.
    fn set(self, goal: &Goal, rule: &Rule, setting: usize) -> Rule {
        let reversed = self.settings(goal) - 1 - setting;
        match self {
            Self::Threshold { step, attribute, order } => {
                let rises = (order == Order::AtLeast) == step.is_some();
                self.with_level(rule, goal.sample.vocabulary.levels[attribute][if rises { setting } else { reversed }])
            }
            Self::Count(step) => rule.edited(|rule| rule.steps[step].count = setting + 1),
            Self::Window => self.with_span(rule, ROUND_SPANS[reversed]),
            Self::Wait => self.with_span(rule, ROUND_SPANS[setting.max(1)]),
        }
    }

    fn with_span(self, rule: &Rule, span: Span) -> Rule {
        rule.edited(|rule| *if self == Self::Window { &mut rule.window } else { &mut rule.wait } = Some(span))
    }

    fn with_level(self, rule: &Rule, number: f64) -> Rule {
        let Self::Threshold { step, attribute, order } = self else { return rule.clone() };
        let new = Condition::Threshold { attribute, order, level: Level::new(number) };
        let set = |test: &mut Test| {
            *test = test.iter().map(|&old| if Self::of(old, step) == Some(self) { new } else { old }).collect();
        };
        rule.edited(|edited| match step {
            Some(step) => set(&mut edited.steps[step].test),
            None => rule.absences.iter().for_each(|absence| edited.change_absent(&absence.test, set)),
        })
    }

    /// The rule with rounder numbers here, the roundest first.
    fn rounded(self, rule: &Rule) -> Vec<Rule> {
        let spans = |span: Option<Span>| span.into_iter().flat_map(spans_near).map(|near| self.with_span(rule, near));
        match self {
            Self::Threshold { step, .. } => {
                let mut conditions: Vec<&Condition> = match step {
                    Some(step) => rule.steps[step].test.iter().collect(),
                    None => rule.absences.iter().flat_map(|absence| &absence.test).collect(),
                };
                conditions.retain(|&&condition| Self::of(condition, step) == Some(self));
                let Some(Condition::Threshold { level, .. }) = conditions.first() else { return Vec::new() };
                numbers_near(level.get()).into_iter().map(|near| self.with_level(rule, near)).collect()
            }
            Self::Count(_) => Vec::new(),
            Self::Window => spans(rule.window).collect(),
            Self::Wait => spans(rule.wait).collect(),
        }
    }
}

/// The rule with the setting that does best on some traces, going by at `most` so many of each class.
///
/// This bisects the settings. A trace is tried only in the half in which its answer changes, and a half is skipped if
/// it could not win even with all of its positives and none of its negatives.
pub(super) fn tune(goal: &Goal, aim: Aim, rule: &Rule, dial: Dial, among: &TraceSet, most: usize) -> Searched<Rule> {
    let (among, weights) = among.first(most);
    let rate = |counts: Counts| goal.rate(aim, counts * weights);
    let mut best = (rate(goal.sample.cover(rule, &among)?.counts()), rule.clone());
    // Settings, with the traces that match at all of them and those that may match at some.
    let mut halves = vec![(0..dial.settings(goal), among.none(), among)];
    while let Some((settings, sure, unsure)) = halves.pop() {
        let hope = sure.counts() + Counts { negatives: 0.0, ..unsure.counts() };
        if settings.is_empty() || rate(hope) <= best.0 {
            continue;
        }
        let middle = settings.start.midpoint(settings.end);
        let trial = dial.set(goal, rule, middle);
        let matched = goal.sample.cover(&trial, &unsure)?;
        let cover = &sure | &matched;
        let score = rate(cover.counts());
        halves.push((settings.start..middle, cover, &unsure - &matched));
        halves.push((middle + 1..settings.end, sure, matched));

        if score > best.0 {
            best = (score, trial);
        }
    }
    Ok(best.1)
}

/// The rule with the roundest numbers that do as well.
pub(super) fn round_off(goal: &Goal, mut rule: Rule) -> Searched<Rule> {
    let enough = goal.worth_of(&rule)? - ROUNDING * goal.price;
    for dial in Dial::all(&rule) {
        for rounder in dial.rounded(&rule) {
            if goal.worth_of(&rounder)? >= enough {
                rule = rounder;
                break;
            }
        }
    }
    Ok(rule)
}
