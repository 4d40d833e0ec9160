//! How a field is read: its role, its bins, and the interning of its values.

use cep_core::{Column, ColumnView, Text, Value};
use foldhash::{HashMap, HashSet};

use super::{
    Domain, Symbol,
    contents::{Contents, exact_number, has_lists},
};
use crate::{Cell, DiscoveryError};

/// A field of reals with more distinct values than this is a measurement rather than a code.
const MOST_CODES: usize = 16;
const DEFAULT_BINS: usize = 4;

/// What queries may say about an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AttributeRole {
    /// That it has a given value, as suits a status.
    Constants,
    /// That two events agree on it, as suits an id.
    Variables,
    /// Either.
    Both,
}

/// A field that rules and queries may speak of. A bare name converts into one.
///
/// They may compare it with values and between events, but a field with bins only with values. Unless told otherwise,
/// rules learn thresholds on a field of numbers, and queries get four bins for one with more than 16 distinct reals.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Attribute {
    name: Text,
    role: AttributeRole,
    binning: Binning,
}

#[derive(Clone, Debug, PartialEq)]
enum Binning {
    Auto,
    Exact,
    Quantiles(usize),
    Edges(Vec<f64>),
}

impl Attribute {
    /// The field of this name.
    pub fn new(name: impl Into<Text>) -> Self {
        Self { name: name.into(), role: AttributeRole::Both, binning: Binning::Auto }
    }

    /// Lets it be compared only with values, as suits a status.
    pub fn constants_only(self) -> Self {
        Self { role: AttributeRole::Constants, ..self }
    }

    /// Lets it be compared only between events, as suits an id.
    pub fn variables_only(self) -> Self {
        Self { role: AttributeRole::Variables, ..self }
    }

    /// Puts its numbers in up to `count` bins that are about equally full.
    pub fn bins(self, count: usize) -> Self {
        Self { binning: Binning::Quantiles(count), ..self }
    }

    /// Puts its numbers in bins, a new one starting at each of the ascending `edges`.
    pub fn edges(self, edges: impl IntoIterator<Item = f64>) -> Self {
        Self { binning: Binning::Edges(edges.into_iter().collect()), ..self }
    }

    /// Takes its values as codes, with no bins, thresholds or order, even if they are many different reals.
    pub fn exact(self) -> Self {
        Self { binning: Binning::Exact, ..self }
    }

    /// The field's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn error(&self, problem: &'static str) -> DiscoveryError {
        DiscoveryError::Attribute { name: self.name.clone(), problem }
    }

    /// Interns the values of `events`, numbering its symbols from `first_symbol`.
    pub(super) fn read(
        &self,
        column: &Column,
        events: &[usize],
        rows: &[u64],
        first_symbol: usize,
    ) -> Result<InternedAttribute, DiscoveryError> {
        let values = || events.iter().map(|&event| column.get(event));
        let symbol = |index: usize| Symbol::at(first_symbol + index);
        if has_lists(column) {
            return Err(self.error("holds lists, which discovery cannot compare; leave it out"));
        }
        let contents = Contents::of(&self.name, column);
        let may_be_numeric = self.binning == Binning::Auto && !contents.is_text;
        let domain =
            Domain { name: self.name.clone(), role: self.role, edges: None, numbers: None, may_be_numeric, contents };
        let Some(edges) = self.find_edges(values)? else {
            let (meanings, cells) = intern(column, events, symbol);
            let meanings = meanings.into_iter().map(|value| Cell::Value(contents.spell(value))).collect();
            // A few numerals such as `"1.10"` are codes.
            let domain = Domain { may_be_numeric: may_be_numeric && !contents.has_padding, ..domain };
            return Ok(InternedAttribute { domain, meanings, cells });
        };

        let bin = |(value, &row): (Value, &u64)| match value.kind() {
            None => Ok(None),
            Some(_) if value.number().is_some() => {
                let is_reached = |&edge: &f64| value.compare(&Value::Float(edge)).is_some_and(|order| order.is_ge());
                Ok(Some(symbol(edges.partition_point(is_reached))))
            }
            Some(_) => Err(DiscoveryError::NotANumber { name: self.name.clone(), row, value }),
        };
        let cells = values().zip(rows).map(bin).collect::<Result<_, _>>()?;
        let range = |bin: usize| Cell::Range {
            from: bin.checked_sub(1).map(|below| edges[below]),
            below: edges.get(bin).copied(),
        };
        let meanings = (0..=edges.len()).map(range).collect();
        let is_exact = |value: Value| value.is_missing() || exact_number(&value).is_some();
        let domain = Domain {
            edges: Some(edges),
            numbers: Some(values().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect()),
            may_be_numeric: may_be_numeric && values().all(is_exact),
            ..domain
        };
        Ok(InternedAttribute { domain, meanings, cells })
    }

    /// Where its bins start, if it has bins.
    fn find_edges<I: Iterator<Item = Value>>(
        &self,
        values: impl Fn() -> I,
    ) -> Result<Option<Vec<f64>>, DiscoveryError> {
        let wants_variables = self.role == AttributeRole::Variables;
        let count = match &self.binning {
            Binning::Auto if !wants_variables && is_measurement(values()) => DEFAULT_BINS,
            Binning::Auto | Binning::Exact => return Ok(None),
            _ if wants_variables => return Err(self.error("has bins, so it can take constants only")),
            Binning::Quantiles(0 | 1) => return Err(self.error("needs at least 2 bins")),
            Binning::Quantiles(count) => *count,
            Binning::Edges(edges) => {
                if edges.is_empty() || !edges.iter().all(|edge| edge.is_finite()) || !edges.is_sorted_by(|a, b| a < b) {
                    return Err(self.error("needs edges that are finite and ascending"));
                }
                return Ok(Some(edges.clone()));
            }
        };
        let mut numbers: Vec<f64> = values().filter_map(|value| value.as_f64()).filter(|x| x.is_finite()).collect();
        numbers.sort_unstable_by(f64::total_cmp);
        let count = count.min(numbers.len());
        // An edge at the least number would leave the first bin empty, so it moves up to the next.
        let above_least = numbers.partition_point(|&number| number <= numbers[0]);
        let ranks = (1..count).map(|bin| (bin * numbers.len() / count).max(above_least));
        let mut edges: Vec<f64> = ranks.filter_map(|rank| numbers.get(rank).copied()).collect();
        edges.dedup();
        Ok(Some(edges))
    }
}

/// The distinct values of `events`, and the symbol of each event.
fn intern(column: &Column, events: &[usize], symbol: impl Fn(usize) -> Symbol) -> (Vec<Value>, Vec<Option<Symbol>>) {
    if let ColumnView::Texts { codes, texts } = column.view() {
        let codes = events.iter().map(|&event| codes[event] as usize);
        let cells = codes.map(|code| (code < texts.len()).then(|| symbol(code))).collect();
        return (texts.iter().map(|text| text.clone().into()).collect(), cells);
    }
    let (mut known, mut meanings) = (HashMap::default(), Vec::new());
    let mut intern = |value: Value| {
        *known.entry(value).or_insert_with_key(|value| {
            meanings.push(value.clone());
            symbol(meanings.len() - 1)
        })
    };
    let values = events.iter().map(|&event| column.get(event));
    let cells = values.map(|value| (!value.is_missing()).then(|| intern(value))).collect();
    (meanings, cells)
}

fn is_measurement(values: impl Iterator<Item = Value>) -> bool {
    let mut reals = HashSet::default();
    for value in values {
        match value.equal_number().unwrap_or(value) {
            Value::Missing | Value::Int(_) => {}
            Value::Float(real) if reals.len() <= MOST_CODES => drop(reals.insert(real.to_bits())),
            Value::Float(_) => {}
            _ => return false,
        }
    }
    reals.len() > MOST_CODES
}

/// One attribute, interned.
pub(super) struct InternedAttribute {
    pub domain: Domain,
    /// By symbol.
    pub meanings: Vec<Cell>,
    /// By event.
    pub cells: Vec<Option<Symbol>>,
}

impl From<&str> for Attribute {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for Attribute {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl From<&String> for Attribute {
    fn from(name: &String) -> Self {
        Self::new(name.as_str())
    }
}
