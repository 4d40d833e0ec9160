//! Each value as one number, so that any two can be compared as the engine would compare them.

use cep_core::Value;
use foldhash::HashMap;

use super::{AttributeRole, Symbol, Traces, contents::exact_number};
use crate::Cell;

/// What rules may say of an attribute.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    /// Whether its values stand for themselves. Otherwise they are codes, which such attributes share.
    pub is_numeric: bool,
    pub has_thresholds: bool,
    /// Whether events may be compared by `=`.
    pub has_equality: bool,
    /// Whether events may be compared by `<`.
    pub has_order: bool,
}

pub(crate) struct Scales<'a> {
    pub traces: &'a Traces,
    /// By attribute.
    pub scales: Vec<Scale>,
    /// By symbol.
    values: Vec<f64>,
}

impl<'a> Scales<'a> {
    pub fn new(traces: &'a Traces) -> Self {
        let number = |cell: &Cell| if let Cell::Value(value) = cell { exact_number(value) } else { None };
        let mut is_numeric: Vec<bool> = traces.domains.iter().map(|domain| domain.may_be_numeric).collect();
        for (attribute, cell) in &traces.symbols {
            is_numeric[*attribute] &= traces.domains[*attribute].numbers.is_some() || number(cell).is_some();
        }
        let mut codes: HashMap<&Value, usize> = HashMap::default();
        let values = traces.symbols.iter().enumerate().map(|(symbol, (attribute, cell))| match cell {
            Cell::Value(value) if !is_numeric[*attribute] => *codes.entry(value).or_insert(symbol) as f64,
            _ => number(cell).unwrap_or(f64::NAN),
        });
        let values = values.collect();
        let scales = traces.domains.iter().zip(is_numeric).map(|(domain, is_numeric)| {
            let is_related = domain.role != AttributeRole::Constants && (is_numeric || domain.edges.is_none());
            Scale {
                is_numeric,
                has_thresholds: is_numeric && domain.role != AttributeRole::Variables,
                has_equality: is_related && !domain.contents.has_padding,
                has_order: is_related && is_numeric,
            }
        });
        Self { traces, scales: scales.collect(), values }
    }

    /// NaN if it is missing.
    #[inline]
    pub fn value(&self, event: usize, attribute: usize) -> f64 {
        match &self.traces.domains[attribute].numbers {
            Some(numbers) => numbers[event],
            None => self.traces.symbol(event, attribute).map_or(f64::NAN, |symbol| self.values[symbol.index()]),
        }
    }

    /// Whether a rule may say that an event has this value.
    pub fn may_name(&self, symbol: Symbol) -> bool {
        let (attribute, cell) = &self.traces.symbols[symbol.index()];
        let domain = &self.traces.domains[*attribute];
        let is_allowed = match cell {
            Cell::Value(value) => domain.contents.may_name(value),
            // Thresholds stand in for the bins that nobody asked for.
            _ => !self.scales[*attribute].is_numeric,
        };
        is_allowed && domain.role != AttributeRole::Variables
    }
}
