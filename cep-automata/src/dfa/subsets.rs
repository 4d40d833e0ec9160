//! The subset construction, over points that say all that a partial match's future depends on.

use cep_core::expr::Expr;

use super::{DfaError, FindMinterms, Minterms, SizeError};
use crate::{
    automaton::{Link, Pattern, Place, PositionId, Selection},
    numbering::Numbering,
};

/// The most minterms of a [`super::Dfa`].
const MAX_MINTERMS: usize = 1024;
/// How many points may be moved for each state that is allowed, and at the least.
const WORK_PER_STATE: usize = 256;
const LEAST_WORK: usize = 1 << 20;

/// A partial match that can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Point {
    pub position: PositionId,
    /// The strictest of its links that is still open. A `next` link cannot close before a strict one.
    open_from: Selection,
    /// The inner absences that an event has broken since it took its last.
    broken: u64,
}

/// A state of the DFA.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct State {
    /// In ascending order.
    pub points: Vec<Point>,
    pub is_accepting: bool,
}

/// A pattern, with its conditions as bits of a minterm's mask.
pub(super) struct Subsets<'a> {
    pattern: &'a Pattern,
    pub minterms: Minterms,
    step_bits: Vec<u64>,
    /// Zero for those that are not inner ones.
    absence_bits: Vec<u64>,
    until_bit: u64,
    /// Whether a match ends all partial matches, as under `report earliest`.
    pub clears_on_match: bool,
}

impl<'a> Subsets<'a> {
    pub fn new(pattern: &'a Pattern, find: FindMinterms<'_>) -> Result<Self, DfaError> {
        let mut conditions = Numbering::default();
        let mut bit = |condition: Expr| {
            if !condition.is_local() {
                return Err(DfaError::ReadsOtherEvents { condition: condition.to_string() });
            }
            // With more conditions than bits, `Minterms::new` fails below.
            Ok(1 << (conditions.number(&condition) % 64))
        };
        let step_bits = pattern.steps.iter().map(|step| bit(step.guard.to_expr())).collect::<Result<_, _>>()?;
        let absence_bits = (pattern.absences.iter())
            .map(|absence| if absence.place == Place::Inner { bit(absence.guard.to_expr()) } else { Ok(0) })
            .collect::<Result<_, _>>()?;
        let until_bit = pattern.until.clone().map_or(Ok(0), bit)?;
        let minterms = find(&conditions.items, MAX_MINTERMS)?;
        Ok(Self { pattern, minterms, step_bits, absence_bits, until_bit, clears_on_match: false })
    }

    /// The states that can be reached, and their successors: a row for each, with a column for each minterm.
    pub fn explore(&self, max_states: usize) -> Result<(Vec<State>, Vec<u32>), SizeError> {
        let max_work = max_states.saturating_mul(WORK_PER_STATE).max(LEAST_WORK);
        let mut states = Numbering::default();
        let mut successor = State::default();
        states.number(&successor);
        let (mut table, mut work, mut from) = (Vec::new(), 0, 0);
        while let Some(state) = states.items.get(from).cloned() {
            let links = state.points.iter().map(|point| self.pattern.positions[point.position].links.len());
            work += self.minterms.len() * (self.pattern.starts.len() + links.sum::<usize>());
            if work > max_work {
                return Err(SizeError::Work { limit: max_work });
            }
            for minterm in 0..self.minterms.len() {
                self.step(&state, self.minterms.mask(minterm), &mut successor);
                let to = u32::try_from(states.number(&successor)).ok().filter(|_| states.items.len() <= max_states);
                table.push(to.ok_or(SizeError::States { limit: max_states })?);
            }
            from += 1;
        }
        Ok((states.items, table))
    }

    /// Works out the state after an event whose true conditions are `mask`.
    fn step(&self, from: &State, mask: u64, to: &mut State) {
        let accepts = |link: &&Link| self.step_bits[self.pattern.positions[link.to].step] & mask != 0;
        let breaks: u64 = self.absence_bits.iter().enumerate().map(|(i, bit)| u64::from(bit & mask != 0) << i).sum();
        to.points.clear();
        to.is_accepting = false;
        self.pattern.starts.iter().filter(accepts).for_each(|link| self.enter(link.to, to));
        for &point in &from.points {
            let mut open_from = point.open_from.max(Selection::Next);
            for link in self.open_links(point).filter(accepts) {
                // An absence is only a filter: the link takes the event even if no match can come of it.
                open_from = Selection::Any;
                if link.absences.0 & point.broken == 0 {
                    self.enter(link.to, to);
                }
            }
            to.points.extend(self.canonical(Point { open_from, broken: point.broken | breaks, ..point }));
        }
        if mask & self.until_bit != 0 || (to.is_accepting && self.clears_on_match) {
            to.points.clear();
        }
        to.points.sort_unstable();
        to.points.dedup();
    }

    fn enter(&self, position: PositionId, state: &mut State) {
        state.is_accepting |= !self.pattern.positions[position].exits.is_empty();
        state.points.extend(self.canonical(Point { position, open_from: Selection::Strict, broken: 0 }));
    }

    fn open_links(&self, point: Point) -> impl Iterator<Item = &'a Link> + use<'a> {
        self.pattern.positions[point.position].links.iter().filter(move |link| link.selection >= point.open_from)
    }

    /// A point without what no open link depends on; none if it cannot go on.
    fn canonical(&self, point: Point) -> Option<Point> {
        let (mut open_from, mut watched, mut is_live) = (Selection::Any, 0, false);
        for link in self.open_links(point) {
            open_from = open_from.min(link.selection);
            watched |= link.absences.0;
            is_live |= link.absences.0 & point.broken == 0;
        }
        is_live.then_some(Point { open_from, broken: point.broken & watched, ..point })
    }
}
