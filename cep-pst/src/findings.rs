//! What training has to tell about the columns of its input.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A column that a model could not learn from. It displays as ``"`id` seldom has the same value twice"``.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    column: String,
    reason: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Findings {
    pub left_out: Vec<LeftOut>,
    /// The columns of which each alone all but tells the outcome.
    pub giveaways: Vec<String>,
}

impl LeftOut {
    pub(crate) fn new(column: &str, reason: &str) -> Self {
        Self { column: column.to_owned(), reason: reason.to_owned() }
    }

    /// The column's name.
    pub fn column(&self) -> &str {
        &self.column
    }

    /// Why, as the rest of a sentence about the column.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.column, self.reason)
    }
}
