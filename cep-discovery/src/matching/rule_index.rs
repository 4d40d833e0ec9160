//! The index that rules are matched on.

use super::TraceIndex;
use crate::{
    budget::{Budget, Lease, Searched},
    rule::{Condition, Relation},
    traces::{Scales, Symbol},
};

/// A [`TraceIndex`] with the values that thresholds and relations read.
pub(crate) struct RuleIndex<'a> {
    pub positions: TraceIndex<'a>,
    pub(super) constants: Vec<Symbol>,
    /// By trace, attribute and position.
    values: Vec<f64>,
    starts: Vec<usize>,
    _memory: Lease<'a>,
}

impl<'a> RuleIndex<'a> {
    /// Indexes the `chosen` traces, for rules that name only the ascending `constants`.
    pub fn new(scales: &Scales<'a>, chosen: &[usize], constants: Vec<Symbol>, budget: &'a Budget) -> Searched<Self> {
        let traces = scales.traces;
        let positions = TraceIndex::new(traces, chosen, &constants, budget)?;
        let cells = chosen.iter().map(|&trace| traces.events(trace).len() * traces.width()).sum::<usize>();
        let mut memory = Lease::new(budget);
        memory.grow(cells * size_of::<f64>())?;
        let (mut values, mut starts) = (Vec::with_capacity(cells), Vec::new());
        for &trace in chosen {
            starts.push(values.len());
            for attribute in 0..traces.width() {
                values.extend(traces.events(trace).map(|event| scales.value(event, attribute)));
            }
        }
        Ok(Self { positions, constants, values, starts, _memory: memory })
    }

    /// One attribute of a trace's events.
    #[inline]
    pub fn column(&self, trace: usize, attribute: usize) -> &[f64] {
        let len = self.positions.trace_len(trace);
        &self.values[self.starts[trace] + attribute * len..][..len]
    }

    /// Whether a condition holds at a position, with the steps that it reads at their `places`.
    #[inline]
    pub fn holds(&self, condition: Condition, trace: usize, position: usize, places: &[Place]) -> bool {
        match condition {
            Condition::Is { attribute, symbol } => self.positions.symbol(trace, position, attribute) == Some(symbol),
            Condition::IsNot { attribute, symbol } => {
                self.positions.symbol(trace, position, attribute).is_some_and(|own| own != symbol)
            }
            Condition::Threshold { attribute, order, level } => {
                order.holds(self.column(trace, attribute)[position], level.get())
            }
            Condition::Related { relation: Relation { attribute, order, other }, step } => {
                order.holds(self.column(trace, attribute)[position], self.column(trace, other)[places[step].last])
            }
        }
    }
}

/// The positions of the first and the last event that a step took.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub first: usize,
    pub last: usize,
}
