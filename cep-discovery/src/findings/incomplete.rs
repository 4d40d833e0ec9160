//! Explains a search that hit a limit.

use std::fmt;

use cep_core::Text;

use crate::{Cell, DiscoveryLimit, Traces, budget::CellCounts, traces::Symbol};

const MOST_CULPRITS: usize = 4;

/// Why a search ended early, and what made it large.
#[derive(Clone, Debug, PartialEq)]
pub struct Incomplete {
    limit: DiscoveryLimit,
    culprits: Vec<Culprit>,
}

/// A value, or the variables of an attribute, that fills many cells of the frequent queries.
#[derive(Clone, Debug, PartialEq)]
pub struct Culprit {
    attribute: Text,
    value: Option<Cell>,
    share: f64,
}

impl Incomplete {
    pub(crate) fn new(limit: DiscoveryLimit, tally: &CellCounts, traces: &Traces, constants: &[Symbol]) -> Self {
        let total: u64 = tally.values().sum();
        let mut ranked: Vec<_> = tally.iter().collect();
        ranked.sort_by_key(|&(_, cells)| std::cmp::Reverse(cells));
        let culprits = ranked.into_iter().take(MOST_CULPRITS).map(|(&(attribute, constant), &cells)| Culprit {
            attribute: traces.name(attribute).clone(),
            value: constant.map(|constant| traces.meaning(constants[constant as usize]).clone()),
            share: cells as f64 / total as f64,
        });
        Self { limit, culprits: culprits.collect() }
    }

    /// The limit that was hit.
    pub fn limit(&self) -> DiscoveryLimit {
        self.limit
    }

    /// What to leave out, or to narrow to constants or to variables, the worst first.
    pub fn culprits(&self) -> &[Culprit] {
        &self.culprits
    }
}

impl Culprit {
    /// The attribute.
    pub fn attribute(&self) -> &str {
        &self.attribute
    }

    /// The value or the bin; none stands for the attribute's variables.
    pub fn value(&self) -> Option<&Cell> {
        self.value.as_ref()
    }

    /// Its share of the filled cells.
    pub fn share(&self) -> f64 {
        self.share
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(cell) => cell.describe(f, &self.attribute)?,
            None => write!(f, "variables in {}", self.attribute.escape_debug())?,
        }
        write!(f, " ({:.0}%)", 100.0 * self.share)
    }
}

impl fmt::Display for Incomplete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.limit)?;
        for (index, culprit) in self.culprits.iter().enumerate() {
            write!(f, "{}{culprit}", if index == 0 { "; the search is mostly about " } else { ", " })?;
        }
        Ok(())
    }
}
