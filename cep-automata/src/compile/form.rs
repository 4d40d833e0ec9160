//! A pattern's shape once its steps are numbered and each link's selection is known.

use crate::automaton::{Link, Position, Selection, StepId};

/// A regular expression over steps.
#[derive(Debug)]
pub(super) enum Form {
    Step(StepId),
    /// Takes no event, and leaves a mark on whatever passes over it.
    Absence(usize),
    Sequence(Selection, Vec<Form>),
    Choice(Vec<Form>),
    All(Selection, Vec<Form>),
    Repeat {
        selection: Selection,
        body: Box<Form>,
        min: u32,
        max: Option<u32>,
    },
    /// A finished automaton, which is what a complement becomes.
    Graph(Graph),
}

/// A position automaton without its guards.
#[derive(Debug)]
pub(super) struct Graph {
    pub positions: Vec<Position>,
    pub starts: Vec<Link>,
    pub accepts_empty: bool,
}

impl Form {
    /// Stands in for a part that has a mistake.
    pub const BROKEN: Self = Self::Choice(Vec::new());

    /// How many positions it unrolls to. Parts without any count as one where they multiply the work.
    pub fn size(&self) -> u64 {
        let sum = |parts: &[Self], least| parts.iter().fold(0, |sum, part| part.size().max(least).saturating_add(sum));
        match self {
            Self::Step(_) => 1,
            Self::Absence(_) => 0,
            Self::Sequence(_, parts) | Self::Choice(parts) => sum(parts, 0),
            Self::All(_, parts) => sum(parts, 1).saturating_mul(2_u64.saturating_pow(parts.len().min(65) as u32 - 1)),
            Self::Repeat { body, min, max, .. } => body.size().max(1).saturating_mul(rounds(*min, *max).into()),
            Self::Graph(graph) => graph.positions.len() as u64,
        }
    }
}

/// How many copies of its body a repetition needs. Without a maximum, the last one loops.
pub(super) fn rounds(min: u32, max: Option<u32>) -> u32 {
    max.unwrap_or(min).max(1)
}
