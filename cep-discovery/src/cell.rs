//! One cell of a query, in the terms of the data.

use std::fmt;

use cep_core::Value;

/// What a query asks of one attribute of one event. A missing value satisfies only [`Cell::Any`].
///
/// It displays as `_`, `=value`, `[from, below)` or `$x0`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cell {
    /// Nothing.
    Any,
    /// This value.
    Value(Value),
    /// A number in this bin.
    Range {
        /// The least number in it, if there is a bin below.
        from: Option<f64>,
        /// The least number above it, if there is a bin above.
        below: Option<f64>,
    },
    /// The same value as in the other cells with this number. Variables are numbered by first appearance.
    Variable(usize),
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("_"),
            Self::Value(value) => write!(f, "={value}"),
            Self::Range { from, below } => {
                write!(f, "[{}, {})", from.unwrap_or(f64::NEG_INFINITY), below.unwrap_or(f64::INFINITY))
            }
            Self::Variable(number) => write!(f, "$x{number}"),
        }
    }
}
