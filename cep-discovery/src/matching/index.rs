//! For each trace, the positions of each value.

use std::ops::Range;

use cep_core::{Span, Time};

use super::positions::Stored;
use crate::{
    budget::{Budget, Lease, Searched},
    traces::{Symbol, Traces},
};

/// Some of the traces, ready for matching. They are numbered from 0 in the order given.
pub(crate) struct TraceIndex<'a> {
    traces: &'a Traces,
    entries: Vec<IndexEntry>,
    /// By event and attribute: the positions that hold the same value, if a later one does.
    same: Vec<Stored>,
    /// By trace: for each attribute the positions whose value comes again, then the positions of each constant.
    filters: Vec<Stored>,
    filters_per_trace: usize,
    arena: Vec<u64>,
    _memory: Lease<'a>,
}

struct IndexEntry {
    events: Range<usize>,
    same: Range<usize>,
}

/// Groups a column's positions by value in linear time.
struct Classes {
    /// By symbol; all `None` between calls.
    class_of: Vec<Option<u32>>,
    /// Those past the last call's classes are kept for their memory.
    members: Vec<Vec<usize>>,
    symbols: Vec<Symbol>,
}

impl Classes {
    fn new(symbols: usize) -> Self {
        Self { class_of: vec![None; symbols], members: Vec::new(), symbols: Vec::new() }
    }

    fn group(&mut self, column: impl Iterator<Item = Option<Symbol>>, mut visit: impl FnMut(Symbol, &[usize])) {
        for (position, symbol) in column.enumerate().filter_map(|(position, symbol)| Some((position, symbol?))) {
            let class = *self.class_of[symbol.index()].get_or_insert_with(|| {
                self.symbols.push(symbol);
                self.symbols.len() as u32 - 1
            });
            if self.members.len() == class as usize {
                self.members.push(Vec::new());
            }
            self.members[class as usize].push(position);
        }
        for (symbol, members) in self.symbols.drain(..).zip(&mut self.members) {
            self.class_of[symbol.index()] = None;
            visit(symbol, members);
            members.clear();
        }
    }
}

/// One trace of a [`TraceIndex`].
#[derive(Clone, Copy)]
pub(super) struct TraceView<'a> {
    times: &'a [Time],
    same: &'a [Stored],
    filters: &'a [Stored],
    arena: &'a [u64],
    width: usize,
}

impl<'a> TraceIndex<'a> {
    /// Indexes the `chosen` traces. The `constants` are the values that queries may name.
    pub fn new(traces: &'a Traces, chosen: &[usize], constants: &[Symbol], budget: &'a Budget) -> Searched<Self> {
        let width = traces.width();
        let filters_per_trace = width + constants.len();
        let cells = chosen.iter().map(|&trace| traces.events(trace).len() * width).sum::<usize>();
        let filter_count = chosen.len().saturating_mul(filters_per_trace);
        let mut memory = Lease::new(budget);
        memory.grow(filter_count.saturating_add(cells).saturating_mul(size_of::<Stored>()))?;

        let (mut same, mut filters) = (vec![Stored::default(); cells], vec![Stored::default(); filter_count]);
        let (mut entries, mut arena) = (Vec::<IndexEntry>::new(), Vec::new());
        let mut classes = Classes::new(traces.symbols().len());
        let mut constant_of = vec![None; traces.symbols().len()];
        constants.iter().zip(0_u32..).for_each(|(symbol, constant)| constant_of[symbol.index()] = Some(constant));
        let mut recurring = Vec::new();
        for (&trace, filters) in chosen.iter().zip(filters.chunks_mut(filters_per_trace)) {
            let (events, arena_before) = (traces.events(trace), arena.len());
            let start = entries.last().map_or(0, |entry| entry.same.end);
            for attribute in 0..width {
                recurring.clear();
                classes.group(events.clone().map(|event| traces.symbol(event, attribute)), |symbol, positions| {
                    let (constant, recurs) = (constant_of[symbol.index()], positions.len() > 1);
                    if constant.is_none() && !recurs {
                        return;
                    }
                    let stored = Stored::new(positions, events.len(), &mut arena);
                    if let Some(constant) = constant {
                        filters[width + constant as usize] = stored;
                    }
                    if let [earlier @ .., _] = positions {
                        recurring.extend_from_slice(earlier);
                        earlier.iter().for_each(|position| same[start + position * width + attribute] = stored);
                    }
                });
                filters[attribute] = Stored::new(&recurring, events.len(), &mut arena);
            }
            memory.grow(size_of_val(&arena[arena_before..]))?;
            entries.push(IndexEntry { same: start..start + events.len() * width, events });
        }
        Ok(Self { traces, entries, same, filters, filters_per_trace, arena, _memory: memory })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn width(&self) -> usize {
        self.traces.width()
    }

    pub fn trace_len(&self, trace: usize) -> usize {
        self.entries[trace].events.len()
    }

    #[inline]
    pub fn symbol(&self, trace: usize, position: usize, attribute: usize) -> Option<Symbol> {
        self.traces.symbol(self.entries[trace].events.start + position, attribute)
    }

    /// Visits every position that holds the same value as this one, if a later one does.
    #[inline]
    pub fn for_each_same(&self, trace: usize, position: usize, attribute: usize, visit: impl FnMut(usize)) {
        let trace = self.trace(trace);
        trace.same(position, attribute).for_each(trace.len(), trace.arena, visit);
    }

    pub fn times(&self, trace: usize) -> &[Time] {
        &self.traces.times()[self.entries[trace].events.clone()]
    }

    #[inline]
    pub(super) fn trace(&self, trace: usize) -> TraceView<'_> {
        TraceView {
            times: self.times(trace),
            same: &self.same[self.entries[trace].same.clone()],
            filters: &self.filters[trace * self.filters_per_trace..][..self.filters_per_trace],
            arena: &self.arena,
            width: self.width(),
        }
    }
}

impl TraceView<'_> {
    #[inline]
    pub fn len(&self) -> usize {
        self.times.len()
    }

    #[inline]
    pub fn same(&self, position: usize, attribute: usize) -> Stored {
        self.same[position * self.width + attribute]
    }

    #[inline]
    pub fn filter(&self, filter: usize) -> Stored {
        self.filters[filter]
    }

    #[inline]
    pub fn arena(&self) -> &[u64] {
        self.arena
    }

    /// The first position that lies more than `window` after `start`, which is known not to come before `from`.
    #[inline]
    pub fn reach(&self, start: usize, from: usize, window: Span) -> usize {
        from + self.times[from..].iter().take_while(|&&time| time - self.times[start] <= window).count()
    }
}
