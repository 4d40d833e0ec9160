//! The sequence database: stretches of history with and without the situation, their values interned.

mod attribute;
mod contents;
mod cut;
mod scales;
mod split;

use std::{num::NonZeroU32, ops::Range};

use cep_core::{Span, Text, Time, Value};

pub use attribute::Attribute;
pub(crate) use attribute::AttributeRole;
pub use cut::Cut;
pub(crate) use cut::{Ending, TraceBounds};
pub(crate) use scales::Scales;
pub(crate) use split::{TraceSubset, split};

use self::contents::Contents;
use crate::Cell;

/// A value or a bin of one attribute. No two attributes share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Symbol(NonZeroU32);

impl Symbol {
    fn at(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Debug)]
struct Trace {
    events: Range<usize>,
    key: usize,
    is_positive: bool,
}

/// An attribute as it was read.
#[derive(Clone, Debug)]
struct Domain {
    name: Text,
    /// As it was asked for. Bins leave queries only constants.
    role: AttributeRole,
    edges: Option<Vec<f64>>,
    /// By event, if its symbols are bins: the numbers themselves, with NaN for a missing one.
    numbers: Option<Vec<f64>>,
    /// Whether its values, if they are all numbers, are to be taken as amounts.
    may_be_numeric: bool,
    contents: Contents,
}

/// What discovery learns from, as a [`Cut`] makes it.
///
/// The positives hold the situation, and the negatives do not.
#[derive(Clone, Debug)]
pub struct Traces {
    domains: Vec<Domain>,
    /// The attribute and the meaning of each symbol.
    symbols: Vec<(usize, Cell)>,
    /// By event and attribute. Events are ordered by key, then by time.
    cells: Vec<Option<Symbol>>,
    times: Vec<Time>,
    rows: Vec<u64>,
    traces: Vec<Trace>,
    keys: Vec<Vec<Value>>,
    scope: TraceBounds,
    bare_labels: usize,
    unkeyed_events: usize,
}

impl Traces {
    /// The number of traces with the situation.
    pub fn positives(&self) -> usize {
        self.traces.iter().filter(|trace| trace.is_positive).count()
    }

    /// The number of traces without it.
    pub fn negatives(&self) -> usize {
        self.traces.len() - self.positives()
    }

    /// The number of labels that gave no trace, because no event came with them.
    pub fn bare_labels(&self) -> usize {
        self.bare_labels
    }

    /// The number of events that are in no trace because a key field is missing.
    pub fn unkeyed_events(&self) -> usize {
        self.unkeyed_events
    }

    /// The attributes that were put in bins, each with the numbers at which a new bin starts.
    pub fn bins(&self) -> impl Iterator<Item = (&str, &[f64])> {
        self.domains.iter().filter_map(|domain| Some((domain.name.as_str(), domain.edges.as_deref()?)))
    }

    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.domains.len()
    }

    pub(crate) fn name(&self, attribute: usize) -> &Text {
        &self.domains[attribute].name
    }

    pub(crate) fn role(&self, attribute: usize) -> AttributeRole {
        let domain = &self.domains[attribute];
        if domain.edges.is_some() { AttributeRole::Constants } else { domain.role }
    }

    pub(crate) fn events(&self, trace: usize) -> Range<usize> {
        self.traces[trace].events.clone()
    }

    #[inline]
    pub(crate) fn symbol(&self, event: usize, attribute: usize) -> Option<Symbol> {
        self.cells[event * self.width() + attribute]
    }

    /// Every symbol in order, with its attribute.
    pub(crate) fn symbols(&self) -> impl ExactSizeIterator<Item = (Symbol, usize)> {
        self.symbols.iter().enumerate().map(|(index, (attribute, _))| (Symbol::at(index), *attribute))
    }

    pub(crate) fn meaning(&self, symbol: Symbol) -> &Cell {
        &self.symbols[symbol.index()].1
    }

    /// What the input had in a cell.
    pub(crate) fn value(&self, event: usize, attribute: usize) -> Value {
        match (&self.domains[attribute].numbers, self.symbol(event, attribute).map(|symbol| self.meaning(symbol))) {
            (Some(numbers), _) => numbers[event].into(),
            (None, Some(Cell::Value(value))) => value.clone(),
            (None, _) => Value::Missing,
        }
    }

    /// The time from first event to last of the trace that lasts longest.
    pub(crate) fn longest(&self) -> Span {
        let duration = |trace: &Trace| self.times[trace.events.end - 1] - self.times[trace.events.start];
        self.traces.iter().map(duration).max().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn times(&self) -> &[Time] {
        &self.times
    }

    pub(crate) fn row(&self, event: usize) -> u64 {
        self.rows[event]
    }

    /// The key's fields and their values.
    pub(crate) fn key(&self, trace: usize) -> Vec<(Text, Value)> {
        self.scope.by.iter().cloned().zip(self.keys[self.traces[trace].key].iter().cloned()).collect()
    }

    pub(crate) fn scope(&self) -> &TraceBounds {
        &self.scope
    }
}
