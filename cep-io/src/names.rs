//! Finds columns by name, forgiving case and spacing.

use cep_core::Text;

use crate::{ErrorKind, ReadError};

/// The folded names that make a column the event's type, best first.
const TYPE_NAMES: [&str; 4] = ["type", "eventtype", "activity", "concept:name"];
/// The most names that a message lists.
const LISTED: usize = 20;

/// The name without its case and spacing.
pub fn fold(name: &str) -> String {
    name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-')).flat_map(char::to_lowercase).collect()
}

/// The column with this very name, or else the only one that differs just in case or spacing.
pub fn find(names: &[Text], wanted: &str) -> Option<usize> {
    names.iter().position(|name| name == wanted).or_else(|| {
        let wanted = fold(wanted);
        let mut alike = (0..names.len()).filter(|&index| fold(&names[index]) == wanted);
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// Like [`find`], for a column that a flag names.
pub fn require(names: &[Text], wanted: &str, flag: &str) -> Result<usize, ReadError> {
    find(names, wanted).ok_or_else(|| {
        let listed: Vec<String> = names.iter().take(LISTED).map(|name| format!("`{name}`")).collect();
        let more = if names.len() > LISTED { ", …" } else { "" };
        let reason = format!("there is no column `{wanted}` for {flag}; the columns are {}{more}", listed.join(", "));
        ReadError::new(ErrorKind::Options, reason)
    })
}

/// The column that holds the event's type.
pub fn find_type(names: &[Text], chosen: Option<&str>) -> Option<usize> {
    chosen.map_or_else(|| TYPE_NAMES.iter().find_map(|name| find(names, name)), |name| find(names, name))
}

/// Which fields of a format without a header are worth parsing.
#[derive(Clone, Debug, Default)]
pub struct WantedFields {
    pub all: bool,
    /// Folded.
    named: Vec<String>,
    /// Those with a dot, as they were given.
    nested: Vec<String>,
}

impl WantedFields {
    pub fn new<'a>(all: bool, named: impl IntoIterator<Item = &'a str>) -> Self {
        Self { all, ..Self::only(named.into_iter().chain(TYPE_NAMES.iter().copied())) }
    }

    pub fn only<'a>(named: impl IntoIterator<Item = &'a str>) -> Self {
        let mut nested: Vec<String> = named.into_iter().map(String::from).collect();
        let named = nested.iter().map(|name| fold(name)).collect();
        nested.retain(|name| name.contains('.'));
        Self { all: false, named, nested }
    }

    pub fn admits(&self, name: &str) -> bool {
        self.all || self.named.contains(&fold(name))
    }

    /// The names that are asked for inside a list, other than by an item's index.
    pub fn inside(&self, list: &str) -> impl Iterator<Item = &str> {
        let (list, depth) = (fold(list) + ".", list.matches('.').count() + 1);
        let rests = self.nested.iter().filter(move |name| fold(name).starts_with(&list));
        let rests = rests.filter_map(move |name| name.splitn(depth + 1, '.').last());
        rests.filter(|rest| rest.split('.').next().is_some_and(|first| first.parse::<usize>().is_err()))
    }

    /// Whether a field inside this one is asked for by name.
    pub fn reaches_into(&self, name: &str) -> bool {
        let prefix = fold(name) + ".";
        self.named.iter().any(|named| named.starts_with(&prefix))
    }
}

/// How surely a column's name says that it holds the event's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeName {
    No,
    /// `created_at`, `Complete Timestamp`, but also `response_time`.
    Hint,
    /// `date`, `time_ms`, `properties.time`.
    Likely,
    /// `time`, `timestamp`.
    Sure,
}

impl TimeName {
    pub fn of(name: &str) -> Self {
        // MongoDB wraps a time as `.$date.$numberLong`.
        let name = name.split(".$").next().unwrap_or(name);
        let last = name.rsplit('.').next().unwrap_or(name);
        let word: String = last.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
        let is_sure = |word: &str| {
            ["time", "timestamp", "ts", "datetime", "eventtime", "eventtimestamp", "timetimestamp"].contains(&word)
        };
        let units = ["s", "sec", "seconds", "ms", "us", "ns", "utc"];
        let has_unit = units.iter().filter_map(|unit| word.strip_suffix(unit)).any(is_sure);
        let is_usual = name == "t" || ["date", "epoch", "unixtime", "unixtimestamp"].contains(&word.as_str());
        if is_sure(&word) && last == name {
            Self::Sure
        } else if is_sure(&word) || has_unit || is_usual {
            Self::Likely
        } else if ["time", "date", "epoch"].iter().any(|part| word.contains(part))
            || ["_at", "At", "_ts"].iter().any(|ending| last.ends_with(ending))
        {
            Self::Hint
        } else {
            Self::No
        }
    }
}
