//! The constants and variables that can occur in a frequent query at all.

use crate::{
    budget::CellCounts,
    matching::TraceIndex,
    shape::{GridCell, QueryGrid, QueryItem},
    traces::{AttributeRole, Symbol, Traces},
};

/// What queries may be made of.
#[derive(Clone, Default)]
pub(crate) struct Vocabulary {
    /// By attribute: its constants, as ascending indexes into the search's list.
    pub constants: Vec<Vec<u32>>,
    /// By attribute: whether it may hold variables.
    pub variables: Vec<bool>,
}

impl Vocabulary {
    /// Keeps the values that `needed` of the `chosen` traces hold, and the attributes in which as many repeat a value.
    /// The tally counts the cells that each could fill.
    pub fn measure(traces: &Traces, chosen: &[usize], needed: usize) -> (Self, Vec<Symbol>, CellCounts) {
        #[derive(Clone, Copy, Default)]
        struct Seen {
            traces: usize,
            last_trace: Option<usize>,
            cells: u64,
        }
        impl Seen {
            /// Whether this trace has shown it before.
            fn see(&mut self, trace: usize) -> bool {
                let again = self.last_trace.replace(trace) == Some(trace);
                self.traces += usize::from(!again);
                self.cells += 1;
                again
            }
        }

        let mut values = vec![Seen::default(); traces.symbols().len()];
        let mut repeats = vec![Seen::default(); traces.width()];
        for &trace in chosen {
            for event in traces.events(trace) {
                for (attribute, repeats) in repeats.iter_mut().enumerate() {
                    if traces.symbol(event, attribute).is_some_and(|symbol| values[symbol.index()].see(trace)) {
                        repeats.see(trace);
                    }
                }
            }
        }

        let (mut vocabulary, mut constants, mut tally) = (Self::empty(traces.width()), Vec::new(), CellCounts::new());
        for ((symbol, attribute), seen) in traces.symbols().zip(values) {
            if seen.traces >= needed && traces.role(attribute) != AttributeRole::Variables {
                tally.insert((attribute, Some(constants.len() as u32)), seen.cells);
                vocabulary.constants[attribute].push(constants.len() as u32);
                constants.push(symbol);
            }
        }
        for (attribute, seen) in repeats.iter().enumerate() {
            if seen.traces >= needed && traces.role(attribute) != AttributeRole::Constants {
                tally.insert((attribute, None), seen.cells);
                vocabulary.variables[attribute] = true;
            }
        }
        (vocabulary, constants, tally)
    }

    pub(super) fn empty(width: usize) -> Self {
        Self { constants: vec![Vec::new(); width], variables: vec![false; width] }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.constants.iter().all(Vec::is_empty) && !self.variables.contains(&true)
    }

    pub(super) fn allows(&self, attribute: usize, term: GridCell) -> bool {
        match term {
            GridCell::Any => true,
            GridCell::Constant(constant) => self.constants[attribute].binary_search(&constant).is_ok(),
            GridCell::Variable(_) => self.variables[attribute],
        }
    }

    /// The items that tie one cell to a constant, or to the same attribute of one of the `partners`.
    pub(super) fn items(
        &self,
        event: usize,
        attribute: usize,
        partners: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = QueryItem> {
        let constants =
            self.constants[attribute].iter().map(move |&constant| QueryItem::Is { attribute, event, constant });
        let partners = partners.take_while(move |_| self.variables[attribute]);
        constants.chain(partners.map(move |other| QueryItem::Same {
            attribute,
            first: other.min(event),
            second: other.max(event),
        }))
    }

    /// The strictest query that a trace matches, with a blank event wherever it has nothing to offer.
    pub(super) fn read(&self, index: &TraceIndex, constants: &[Symbol], trace: usize) -> QueryGrid {
        let mut shape = QueryGrid::blank(index.trace_len(trace), index.width());
        let mut firsts = foldhash::HashMap::default();
        for event in 0..shape.len() {
            for attribute in 0..shape.width() {
                let Some(symbol) = index.symbol(trace, event, attribute) else { continue };
                let constant = constants.binary_search(&symbol).ok();
                let constant = constant.map(|constant| GridCell::Constant(constant as u32));
                if let Some(term) = constant.filter(|&term| self.allows(attribute, term)) {
                    shape.set(event, attribute, term);
                } else if self.variables[attribute] {
                    let first: usize = *firsts.entry(symbol).or_insert(event);
                    if first != event {
                        shape.set(first, attribute, GridCell::Variable(first as u32));
                        shape.set(event, attribute, GridCell::Variable(first as u32));
                    }
                }
            }
        }
        shape
    }
}
