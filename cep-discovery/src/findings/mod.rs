//! What a search returns: ranked queries and why it stopped if it stopped early, or an explanation.

mod assess;
mod coverage;
mod explanation;
mod export;
mod incomplete;
mod layout;
mod query;
mod rule_text;

use cep_core::{Span, Text, Time, Value};

pub(crate) use assess::Assessor;
pub use coverage::Coverage;
pub use explanation::{DiscoveredRule, ExampleTrace, Explanation, Split};
pub use incomplete::{Culprit, Incomplete};
pub(crate) use layout::Layout;
pub use query::Query;
pub(crate) use rule_text::RuleText;

use crate::{Algorithm, Cell, contingency::SIGNIFICANT};

/// The answer to [`Discovery::run`](crate::Discovery::run): the strictest frequent queries, the most precise first, then
/// by support, then the most detailed.
#[derive(Clone, Debug)]
pub struct Findings {
    pub(crate) ranked: Vec<Finding>,
    pub(crate) incomplete: Option<Incomplete>,
    pub(crate) algorithm: Algorithm,
    pub(crate) reason: Option<String>,
    pub(crate) needed: usize,
    pub(crate) tested: u64,
    /// How many things a cell could say.
    pub(crate) choices: usize,
}

impl Findings {
    /// The one that ranks first, if anything was found.
    pub fn best(&self) -> Option<&Finding> {
        self.ranked.first()
    }

    /// Each, from the best down.
    pub fn iter(&self) -> std::slice::Iter<'_, Finding> {
        self.ranked.iter()
    }

    /// All, from the best down.
    pub fn as_slice(&self) -> &[Finding] {
        &self.ranked
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.ranked.len()
    }

    /// Whether nothing was found.
    pub fn is_empty(&self) -> bool {
        self.ranked.is_empty()
    }

    /// Whether some query tells the positives from the negatives better than the best of so many would by chance.
    /// There is no answer without negatives.
    pub fn beats_chance(&self) -> Option<bool> {
        let beats_chance = |finding: &Finding| match finding.held_out.filter(|held_out| held_out.negatives > 0) {
            Some(held_out) => held_out.evidence() > SIGNIFICANT + (self.len() as f64).ln(),
            // The search fitted each cell to these very traces.
            None => {
                let cells = finding.query.cells.iter().filter(|cell| **cell != Cell::Any).count();
                finding.coverage.evidence() > SIGNIFICANT + cells as f64 * (self.choices as f64).ln()
            }
        };
        (self.best()?.coverage.negatives > 0).then(|| self.iter().any(beats_chance))
    }

    /// Why there may be more. The queries that are here are frequent and strictest all the same.
    pub fn incomplete(&self) -> Option<&Incomplete> {
        self.incomplete.as_ref()
    }

    /// The algorithm that ran.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// Why [`Algorithm::Auto`] chose it.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// The number of positive traces that a query had to match.
    pub fn min_support(&self) -> usize {
        self.needed
    }

    /// The number of candidates that were matched against the traces.
    pub fn tested(&self) -> u64 {
        self.tested
    }
}

impl<'a> IntoIterator for &'a Findings {
    type Item = &'a Finding;
    type IntoIter = std::slice::Iter<'a, Finding>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for Findings {
    type Item = Finding;
    type IntoIter = std::vec::IntoIter<Finding>;

    fn into_iter(self) -> Self::IntoIter {
        self.ranked.into_iter()
    }
}

/// A query and the evidence for it.
#[derive(Clone, Debug)]
pub struct Finding {
    query: Query,
    coverage: Coverage,
    held_out: Option<Coverage>,
    tightest_window: Span,
    example: Example,
}

impl Finding {
    /// The query.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// How it does on the traces that it was learned from.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    /// How it does on the held-out traces, if there are any.
    pub fn held_out(&self) -> Option<Coverage> {
        self.held_out
    }

    /// Whether its held-out recall or precision is worse than chance explains: whether the figure from training
    /// lies above the held-out figure's one-sided 95% Wilson bound.
    pub fn overfits(&self) -> Option<bool> {
        Some(self.held_out?.falls_short_of(self.coverage))
    }

    /// The shortest window in which it still matches every positive trace that it matches now.
    pub fn tightest_window(&self) -> Span {
        self.tightest_window
    }

    /// One match in a positive trace.
    pub fn example(&self) -> &Example {
        &self.example
    }
}

/// Where a query matched.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Example {
    key: Vec<(Text, Value)>,
    rows: Vec<u64>,
    times: Vec<Time>,
}

impl Example {
    /// The key fields of the trace.
    pub fn key(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.key.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// The input row of each event taken, counted from 1.
    pub fn rows(&self) -> &[u64] {
        &self.rows
    }

    /// The time of each event taken.
    pub fn times(&self) -> &[Time] {
        &self.times
    }
}
