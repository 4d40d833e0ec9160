//! The search for the strictest frequent queries, on interned traces.

mod choice;
mod composed;
mod judge;
mod maximal;
mod refine;
mod vocabulary;

use cep_core::Span;
use rayon::ThreadPool;

pub(crate) use choice::choose;
pub(crate) use vocabulary::Vocabulary;

use crate::{
    Algorithm,
    budget::{Budget, Searched},
    matching::TraceIndex,
    traces::Symbol,
};

/// One instance of the discovery problem.
pub(crate) struct Problem<'a> {
    pub index: &'a TraceIndex<'a>,
    pub constants: &'a [Symbol],
    pub vocabulary: &'a Vocabulary,
    /// How many traces a frequent query matches at least.
    pub needed: usize,
    /// No frequent query is longer.
    pub max_length: usize,
    pub window: Option<Span>,
    pub budget: &'a Budget,
}

impl Problem<'_> {
    /// Hands every strictest query to the budget, each as soon as it is certain.
    pub fn solve(&self, algorithm: Algorithm, threads: Option<&ThreadPool>) -> Searched {
        match algorithm {
            Algorithm::Auto | Algorithm::ByLength => maximal::by_length(self, threads),
            Algorithm::ByTrace => maximal::by_trace(self, threads),
            Algorithm::Composed(design) => composed::search(self, design),
        }
    }

    /// How many traces a frequent query may miss.
    fn slack(&self) -> usize {
        self.index.len() - self.needed
    }

    /// The fewest and shortest traces of which every frequent query must match one.
    fn anchors(&self) -> Vec<usize> {
        let mut traces: Vec<usize> = (0..self.index.len()).collect();
        traces.sort_by_key(|&trace| self.index.trace_len(trace));
        traces.truncate(self.slack() + 1);
        traces
    }
}
