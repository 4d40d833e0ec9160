//! The words of the language, which the parser and the printer must agree on.

use std::fmt;

use cep_core::Kind;
pub(super) use cep_core::expr::NOT_FIELDS;

use super::FieldType;
use crate::automaton::{Aggregate, Report, Selection};

/// The words that start an item of a file.
pub(super) const ITEMS: [&str; 4] = ["pattern", "let", "event", "assume"];

/// The words that start a clause.
pub(super) const CLAUSES: [&str; 11] =
    ["match", "by", "select", "within", "having", "report", "emit", "until", "idle", "confidence", "network"];

/// The words that can follow a step or an operand within its clause.
pub(super) const JOINERS: [&str; 7] = ["then", "or", "and", "for", "in", "is", "not"];

/// A type with one of these names needs back-quotes.
pub(crate) const NOT_TYPES: [&str; 7] = ["event", "no", "all", "any", "next", "strict", "complement"];

pub(super) const SELECTIONS: [(&str, Selection); 3] =
    [("strict", Selection::Strict), ("next", Selection::Next), ("any", Selection::Any)];

pub(super) const REPORTS: [(&str, Report); 4] =
    [("all", Report::All), ("ends", Report::Ends), ("earliest", Report::Earliest), ("longest", Report::Longest)];

pub(crate) const AGGREGATES: [(&str, Aggregate); 7] = [
    ("count", Aggregate::Count),
    ("sum", Aggregate::Sum),
    ("avg", Aggregate::Avg),
    ("min", Aggregate::Min),
    ("max", Aggregate::Max),
    ("first", Aggregate::First),
    ("last", Aggregate::Last),
];

pub(super) const FIELD_TYPES: [(&str, FieldType); 7] = [
    ("int", FieldType::Plain(Kind::Int)),
    ("float", FieldType::Plain(Kind::Float)),
    ("text", FieldType::Plain(Kind::Text)),
    ("bool", FieldType::Plain(Kind::Bool)),
    ("time", FieldType::Plain(Kind::Time)),
    ("duration", FieldType::Plain(Kind::Duration)),
    ("probability", FieldType::Probability),
];

/// What a word means, by one of the tables above.
pub(super) fn meaning<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == word).map(|(_, meaning)| *meaning)
}

/// The word for a meaning, by one of the tables above.
pub(crate) fn word<T: PartialEq>(table: &[(&'static str, T)], meaning: &T) -> &'static str {
    table.iter().find(|(_, known)| known == meaning).map_or("", |(word, _)| word)
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(word(&SELECTIONS, self))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(word(&REPORTS, self))
    }
}
