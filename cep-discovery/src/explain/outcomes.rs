//! Finds the events with which traces end well.
//!
//! If jobs either `fail` or `finish`, then "no `finish`" tells the failures perfectly and explains nothing.

use cep_core::{Text, expr::Expr};

use crate::{
    Traces,
    traces::{Symbol, TraceSubset},
};

/// Outcomes end at least this share of the negatives, and at most the rest of their occurrences lie elsewhere.
const NEARLY_ALL: f64 = 0.9;

/// The commonest of the values that do nothing but end the negatives, if the label reads such an attribute.
pub(super) fn other_outcome(traces: &Traces, training: &TraceSubset) -> Option<(usize, Symbol)> {
    let label = traces.scope().left_out.as_ref()?;
    let is_read = |name: &Text| label.contains(|part| matches!(part, Expr::Field(field) if field.name == *name));
    (0..traces.width()).filter(|&attribute| is_read(traces.name(attribute))).find_map(|attribute| {
        let count = |events: &mut dyn Iterator<Item = usize>| {
            let mut counts = vec![0_usize; traces.symbols().len()];
            events.filter_map(|event| traces.symbol(event, attribute)).for_each(|symbol| counts[symbol.index()] += 1);
            counts
        };
        let anywhere = count(&mut training.iter().flat_map(|trace| traces.events(trace)));
        let last = count(&mut training.negatives.iter().map(|&trace| traces.events(trace).end - 1));
        let counted = traces.symbols().zip(last.into_iter().zip(anywhere));
        let outcomes = counted.filter(|&(_, (last, anywhere))| last > 1 && last as f64 >= NEARLY_ALL * anywhere as f64);
        let outcomes: Vec<(usize, Symbol)> = outcomes.map(|((symbol, _), (last, _))| (last, symbol)).collect();
        let ended: usize = outcomes.iter().map(|(count, _)| count).sum();
        let commonest = outcomes.into_iter().max().map(|(_, symbol)| (attribute, symbol));
        commonest.filter(|_| ended as f64 >= NEARLY_ALL * training.negatives.len() as f64)
    })
}
