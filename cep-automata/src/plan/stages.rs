//! Recognises a plain sequence under `select next`, such as `a: A then no D then C(value > a.value)`.

use std::cmp::Ordering::{Equal, Greater, Less};

use cep_core::expr::{Comparison, Expr};

use super::{Analysis, Check, Residual, registers::Registers};
use crate::automaton::{Aggregate, Link, Over, Pattern, Place, Selection};

/// A run holds its events in place, so only short sequences qualify.
pub const MAX_STAGES: usize = 6;

/// A step of the sequence, and the way into it.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub position: u32,
    pub step: u32,
    /// The step's predicate.
    pub bit: u64,
    /// The predicates of the absences before it.
    pub breaks: u64,
    pub comparison: Option<StageComparison>,
}

/// `field` of the event being tested, against `other_field` of the event that an earlier stage took.
#[derive(Clone, Copy, Debug)]
pub struct StageComparison {
    pub field: usize,
    pub comparison: Comparison,
    pub is_of_texts: bool,
    /// The outcomes that it accepts: one bit each for less, equal and greater.
    pub accepted: u8,
    pub other_stage: usize,
    pub other_field: usize,
}

#[inline(always)]
fn outcomes([less, equal, greater]: [bool; 3]) -> u8 {
    u8::from(less) | u8::from(equal) << 1 | u8::from(greater) << 2
}

impl StageComparison {
    /// Its result on two numbers, unless one is NaN. `partial_cmp` would branch on their order.
    #[inline(always)]
    pub fn of_numbers(&self, own: f64, other: f64) -> Option<bool> {
        let outcome = outcomes([own < other, own == other, own > other]);
        (outcome != 0).then_some(outcome & self.accepted != 0)
    }
}

pub(super) fn of(
    pattern: &Pattern,
    steps: &[Check],
    absences: &[Check],
    registers: &Registers,
    analysis: &Analysis<'_>,
) -> Option<Vec<Stage>> {
    if analysis.placed(Place::Leading) != analysis.early_leading || !analysis.absences_are_local {
        return None;
    }
    let (mut stages, mut links): (Vec<Stage>, &[Link]) = (Vec::new(), &pattern.starts);
    while let [link] = links {
        let (position, is_first) = (&pattern.positions[link.to], stages.is_empty());
        if stages.len() == MAX_STAGES
            || !is_first && link.selection != Selection::Next
            || position.exits.is_empty() == position.links.is_empty()
        {
            return None;
        }
        let check = &steps[position.step];
        let comparison = match check.rest[..] {
            _ if is_first => None,
            [] => None,
            [
                Residual::FieldVersusRegister(field, comparison, register)
                | Residual::TextVersusRegister(field, comparison, register),
            ] => {
                let source = registers.source(register);
                let (Expr::Field(other), Aggregate::Latest) = (&source.argument, source.aggregate) else { return None };
                let is_read = |stage: &Stage| !matches!(source.over, Over::Named(name) if pattern.steps[stage.step as usize].name != Some(name));
                Some(StageComparison {
                    field,
                    comparison,
                    is_of_texts: matches!(check.rest[0], Residual::TextVersusRegister(..)),
                    accepted: outcomes([Less, Equal, Greater].map(|order| comparison.accepts(order))),
                    other_stage: stages.iter().rposition(is_read)?,
                    other_field: other.index,
                })
            }
            _ => return None,
        };
        let breaks = link.absences.iter().fold(0, |bits, absence| bits | absences[absence].bit);
        stages.push(Stage { position: link.to as u32, step: position.step as u32, bit: check.bit, breaks, comparison });
        links = &position.links;
    }
    (links.is_empty() && stages.len() > 1).then_some(stages)
}
