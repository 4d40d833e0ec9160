//! The words of the language, which the parser and the printer must agree on.

use std::fmt;

pub(super) use cep_core::expr::NOT_FIELDS;
use cep_core::{Kind, aggregates::Fraction};

use super::FieldType;
use crate::automaton::{Aggregate, Report, Selection, Window};

/// The words that start an item of a file.
pub(super) const ITEMS: [&str; 7] = ["pattern", "window", "let", "param", "table", "event", "assume"];

/// The words that start a clause of a pattern.
pub(super) const CLAUSES: [&str; 12] = [
    "match",
    "by",
    "select",
    "within",
    "having",
    "report",
    "throttle",
    "emit",
    "until",
    "idle",
    "confidence",
    "network",
];

/// Those of a window.
pub(super) const WINDOW_CLAUSES: [&str; 7] = ["of", "by", "every", "gap", "having", "throttle", "emit"];

/// The words that release 0.1 lacked. Wherever a name can stand, they are names.
pub(super) const YOUNG: [&str; 11] =
    ["window", "param", "table", "test", "throttle", "of", "every", "gap", "from", "like", "ilike"];

/// The same for those that are written as calls: a host's function of such a name is still called.
pub(super) const YOUNG_CALLS: [&str; 5] = ["trailing", "stddev", "median", "percentile", "collect"];

/// The words that can follow a step or an operand within its clause.
pub(super) const JOINERS: [&str; 7] = ["then", "or", "and", "for", "in", "is", "not"];

/// A type with one of these names needs back-quotes.
pub(crate) const NOT_TYPES: [&str; 7] = ["event", "no", "all", "any", "next", "strict", "complement"];

pub(super) const SELECTIONS: [(&str, Selection); 3] =
    [("strict", Selection::Strict), ("next", Selection::Next), ("any", Selection::Any)];

pub(super) const REPORTS: [(&str, Report); 4] =
    [("all", Report::All), ("ends", Report::Ends), ("earliest", Report::Earliest), ("longest", Report::Longest)];

pub(crate) const AGGREGATES: [(&str, Aggregate); 10] = [
    ("count", Aggregate::Count),
    ("sum", Aggregate::Sum),
    ("avg", Aggregate::Avg),
    ("min", Aggregate::Min),
    ("max", Aggregate::Max),
    ("first", Aggregate::First),
    ("last", Aggregate::Last),
    ("stddev", Aggregate::Stddev),
    ("median", Aggregate::Percentile(Fraction::HALF)),
    ("collect", Aggregate::Collect),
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

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(span) => span.fmt(f),
            Self::Events(count) => write!(f, "{count} events"),
        }
    }
}

impl super::Reach {
    /// `recent` or `trailing`
    pub fn word(self) -> &'static str {
        if self.is_trailing { "trailing" } else { "recent" }
    }
}

/// An aggregate of something, as it is written.
pub(crate) fn aggregated(aggregate: Aggregate, argument: impl fmt::Display) -> String {
    match aggregate {
        Aggregate::Latest => argument.to_string(),
        Aggregate::CountDistinct => format!("count(distinct {argument})"),
        Aggregate::CollectDistinct => format!("collect(distinct {argument})"),
        Aggregate::MinText => format!("min({argument})"),
        Aggregate::MaxText => format!("max({argument})"),
        Aggregate::Percentile(fraction) if fraction != Fraction::HALF => {
            format!("percentile({argument}, {})", fraction.get())
        }
        _ => format!("{}({argument})", word(&AGGREGATES, &aggregate)),
    }
}
