//! The parts of a pattern that can turn a match down, and the pattern without one of them.

use cep_automata::automaton::{Over, Pattern, Place, StepId, Window};
use cep_core::{
    Span,
    expr::{Expr, Op},
};

use super::{Reasoner, Subject};

/// A pattern with more parts is not searched for those that contradict each other.
const MAX_BLAMED: usize = 32;

#[derive(Clone)]
pub enum Part {
    Condition(StepId, Expr),
    Having(Expr),
    Within,
    Absence(usize),
    /// How far back in time the look-backs with this reach go.
    Reach(Span),
}

impl Part {
    pub fn all(pattern: &Pattern) -> Vec<Self> {
        // A `complement` makes conditions that nobody wrote.
        let is_written = |it: &&Expr| !it.contains(|part| matches!(part, Expr::Apply(Op::IsTrue, _)));
        let conditions = pattern.steps.iter().enumerate().flat_map(|(number, step)| {
            step.guard
                .condition
                .conjuncts()
                .into_iter()
                .filter(is_written)
                .map(move |it| Self::Condition(number, it.clone()))
        });
        let having = pattern.having.iter().flat_map(Expr::conjuncts).map(|it| Self::Having(it.clone()));
        let within = pattern.window.filter(|_| pattern.links().next().is_some()).map(|_| Self::Within);
        let mut reaches: Vec<_> = pattern.look_backs().filter_map(|(_, reach)| reach.span()).collect();
        reaches.sort_unstable();
        reaches.dedup();
        let absences = (0..pattern.absences.len()).map(Self::Absence);
        conditions.chain(having).chain(within).chain(absences).chain(reaches.into_iter().map(Self::Reach)).collect()
    }

    /// The pattern without this part. A length of time that something else depends on is only made longer.
    pub fn removed_from(&self, pattern: &Pattern) -> Pattern {
        let without = |whole: &Expr, part| Expr::all(whole.conjuncts().into_iter().filter(|it| *it != part).cloned());
        let longer = |span: Span| Window::Time(span + span + Span::from_secs(1));
        let mut rest = pattern.clone();
        match self {
            Self::Condition(step, part) => {
                rest.steps[*step].guard.condition = without(&pattern.steps[*step].guard.condition, part)
            }
            Self::Having(part) => {
                rest.having = pattern.having.as_ref().map(|it| without(it, part)).filter(|it| *it != Expr::TRUE)
            }
            Self::Within => {
                let is_needed = pattern.absences.iter().any(|it| it.place != Place::Inner && it.duration.is_none());
                rest.window = pattern.time_window().filter(|_| is_needed).map(longer);
            }
            Self::Absence(absence) => rest.absences[*absence].guard.condition = Expr::Literal(false.into()),
            Self::Reach(span) => {
                for slot in &mut rest.slots {
                    if let Over::Recent(_, reach) = &mut slot.over
                        && reach.span() == Some(*span)
                    {
                        reach.extent = longer(*span);
                    }
                }
            }
        }
        // It is no longer the pattern that was written.
        rest.fingerprint.clear();
        rest
    }

    /// As it is written.
    pub fn text(&self, pattern: &Pattern) -> String {
        match self {
            Self::Condition(_, condition) | Self::Having(condition) => format!("`{condition}`"),
            Self::Within => pattern.window.map_or(String::new(), |window| format!("`within {window}`")),
            Self::Absence(absence) => {
                let absence = &pattern.absences[*absence];
                format!("`no {}{}`", absence.guard, absence.duration.map_or(String::new(), |it| format!(" for {it}")))
            }
            Self::Reach(span) => format!("the look-back of {span}"),
        }
    }
}

impl Reasoner<'_> {
    /// For a pattern that cannot match: why, in words, if some of its parts are to blame.
    pub fn contradiction(&self, subject: Subject<'_>) -> Option<String> {
        let mut feeders = subject.pattern.inputs.iter().filter_map(|name| subject.feeder(name));
        let (mut rest, mut blamed) = (subject.pattern.clone(), Vec::new());
        let mut parts = Part::all(subject.pattern);
        parts.retain(|part| !matches!(part, Part::Reach(_)));
        for part in parts.iter().take_while(|_| parts.len() <= MAX_BLAMED) {
            let relaxed = part.removed_from(&rest);
            if self.cannot_match(Subject { pattern: &relaxed, ..subject }) {
                rest = relaxed;
            } else {
                blamed.push(part.text(subject.pattern));
            }
        }
        match &blamed[..] {
            _ if self.budget.is_spent() => None,
            [] => feeders
                .find(|it| self.cannot_match(*it))
                .map(|it| format!("it needs `{}`, which cannot match", it.pattern.name)),
            [only] => Some(format!("{only} cannot hold")),
            [one, other] => Some(format!("{one} and {other} cannot both hold")),
            [others @ .., last] => Some(format!("{} and {last} cannot all hold", others.join(", "))),
        }
    }
}
