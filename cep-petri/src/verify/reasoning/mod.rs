//! Answers questions with the solver, where a net would have to leave conditions open or has no subnet.
//!
//! [`outlines`] cover all of a pattern's matches with a few shapes, and refute each. [`inclusion`] proves that one
//! pattern reports all that another does. [`drafts`] fill the outlines in, and [`witnesses`] solves those for streams.

mod drafts;
mod inclusion;
mod outlines;
mod parts;
mod simulation;
mod witnesses;

use std::{cell::Cell, sync::Arc};

use cep_automata::{
    Rules,
    automaton::{Pattern, Place, Selection, Window},
};
use cep_core::expr::Expr;
pub use inclusion::have_same_tables;
pub use parts::Part;
pub use witnesses::{Rival, Search};

use super::{
    solver::{Budget, Formula},
    stages::view::looks_back,
    symbolic::{Encoder, Purpose, Vocabulary},
};

/// A pattern, and the rules that hold those that it is built on.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub rules: &'a Rules,
    pub pattern: &'a Pattern,
}

impl<'a> Subject<'a> {
    fn feeder(self, name: &str) -> Option<Self> {
        let is_named = self.pattern.inputs.iter().any(|input| input == name);
        self.rules.pattern(name).filter(|_| is_named).map(|pattern| Self { pattern, ..self })
    }

    /// The patterns that it is built on, in running order.
    pub fn feeders(self) -> Vec<Arc<Pattern>> {
        if self.pattern.inputs.is_empty() { Vec::new() } else { self.rules.patterns_beneath(&self.pattern.inputs) }
    }
}

/// Whether a pattern's matches may be decided only after their last events.
pub fn waits(pattern: &Pattern) -> bool {
    pattern.windowing.is_some() || pattern.absences.iter().any(|absence| absence.place == Place::Trailing)
}

/// Reasons about one or two patterns.
pub struct Reasoner<'a> {
    vocabulary: Vocabulary,
    assumptions: &'a [Arc<Pattern>],
    /// The assumptions that some of a stream's events are enough to break.
    forbidden: Vec<Pattern>,
    budget: Budget,
    ignores_rounding: Cell<bool>,
}

impl<'a> Reasoner<'a> {
    /// It gives up after so much `work`, as a [`Budget`] counts it.
    pub fn new(subjects: &[Subject<'_>], assumptions: &'a [Arc<Pattern>], work: u64) -> Self {
        let feeders: Vec<_> = subjects.iter().flat_map(|subject| subject.feeders()).collect();
        let others = feeders.iter().chain(assumptions).map(Arc::as_ref);
        let patterns: Vec<&Pattern> = subjects.iter().map(|subject| subject.pattern).chain(others).collect();
        let forbidden =
            assumptions.iter().filter(|_| feeders.is_empty()).filter_map(|it| under_select_any(it)).collect();
        let vocabulary = Vocabulary::new(subjects[0].rules, &patterns);
        Self { vocabulary, assumptions, forbidden, budget: Budget::new(work), ignores_rounding: Cell::new(false) }
    }

    /// Whether a proof so far has taken for exact what the engine computes in floats.
    pub fn ignores_rounding(&self) -> bool {
        self.ignores_rounding.get()
    }

    fn encoder(&self) -> Encoder<'_> {
        let mut encoder = Encoder::new(&self.vocabulary, Purpose::Proof, 0);
        encoder.forbidden = &self.forbidden;
        encoder
    }

    fn refutes(&self, encoder: &mut Encoder<'_>, goals: &[Formula]) -> bool {
        self.budget.spend(4 * encoder.solver.size() as u64);
        let is_refuted = !encoder.is_unsound && encoder.solver.solve(goals, None, &self.budget).is_refuted();
        self.ignores_rounding.update(|so_far| so_far || is_refuted && encoder.ignores_rounding);
        is_refuted
    }
}

/// An assumption under `select any`, if it is then broken by just the same streams.
fn under_select_any(assumption: &Pattern) -> Option<Pattern> {
    let is_plain = assumption.inputs.is_empty()
        && assumption.absences.is_empty()
        && !looks_back(assumption)
        && (assumption.links().next().is_none()
            || assumption.until.is_none()
                && assumption.idle.is_none()
                && !matches!(assumption.window, Some(Window::Events(_))));
    // A plain sequence matches in some way only if it does when each step takes the first event that it can.
    let is_sequence = assumption.positions.iter().all(|position| position.links.len() <= 1)
        && assumption.having.is_none()
        && assumption.expressions().all(Expr::is_local);
    let least = if is_sequence { Selection::Next } else { Selection::Any };
    let mut loosened =
        (is_plain && assumption.links().all(|link| link.selection >= least)).then(|| assumption.clone())?;
    loosened.positions.iter_mut().flat_map(|it| &mut it.links).for_each(|link| link.selection = Selection::Any);
    Some(loosened)
}
