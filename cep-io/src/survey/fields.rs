//! Decides which columns become which fields, and what their cells are taken for.

use cep_core::{Kind, Schema, Text};

use super::{Plan, evidence::Evidence, timing};
use crate::{
    ReadError,
    cells::{DecimalMark, Field, Notation, Reading, TimeReader},
    error::quoted,
    names,
};

/// A field of the events, and the column that it is read from.
#[derive(Clone, Debug)]
pub struct Bound {
    pub name: Text,
    pub column: usize,
    pub field: Field,
    /// Types of event that hold words in a column of numbers, as a door's state does among temperatures.
    pub wordy_types: Vec<Text>,
}

/// The name, the column and the demanded kind of each field that the options ask for and these columns give.
pub fn wanted(plan: &Plan, names: &[Text]) -> Vec<(Text, usize, Option<Kind>)> {
    let options = &plan.options;
    let type_column = names::find_type(names, options.type_column.as_deref());
    let column_of = |name: &Text| if name == Schema::TYPE { type_column } else { names::find(names, name) };
    let mut wanted: Vec<_> =
        options.fields.iter().filter_map(|(name, kind)| Some((name.clone(), column_of(name)?, *kind))).collect();
    if options.all_fields {
        let named: Vec<(Text, usize)> = wanted.iter().map(|(name, column, _)| (name.clone(), *column)).collect();
        for (column, name) in names.iter().enumerate() {
            let is_type = Some(column) == type_column;
            let name = if is_type { Schema::TYPE.into() } else { name.clone() };
            let is_taken = named.iter().any(|named| named.0 == name || named.1 == column && !is_type);
            if !is_taken && !plan.is_only_time(column) && (is_type || name != Schema::TYPE) {
                wanted.push((name, column, None));
            }
        }
        wanted.sort_by_key(|(_, column, _)| *column);
    }
    wanted
}

pub fn bind(
    plan: &Plan,
    (name, column, demanded): (Text, usize, Option<Kind>),
    source: &str,
    notes: &mut Vec<String>,
) -> Result<Bound, ReadError> {
    if name != source && name != Schema::TYPE {
        notes.push(format!("`{name}` is read from the column `{source}`"));
    }
    let unseen = Evidence::default();
    let evidence = plan.columns.get(column).unwrap_or(&unseen);
    let times = || {
        let notation = match &plan.time {
            Some((columns, reader)) if columns.main == column => Ok(reader.notation.clone()),
            // Dates that cannot settle their own order share that of the event's time.
            Some((_, reader)) if evidence.order().is_none() && !matches!(reader.notation, Notation::Count { .. }) => {
                Ok(reader.notation.clone())
            }
            _ => timing::inferred(source, evidence),
        };
        notation.map(|notation| Reading::Times(TimeReader::new(notation, plan.zone.clone())))
    };
    let numbers = if evidence.floats > 0 && evidence.typed == 0 { Reading::Floats } else { Reading::Ints };
    let reading = match demanded {
        Some(Kind::Int) => Reading::Ints,
        Some(Kind::Float) => numbers,
        Some(Kind::Bool) => Reading::Bools,
        Some(Kind::Time) => times()?,
        Some(Kind::Duration) => Reading::Durations,
        Some(_) => Reading::Text,
        None if name == Schema::TYPE => Reading::Text,
        None if evidence.filled > 0 && evidence.distinct_dates == evidence.filled => times().unwrap_or(Reading::Text),
        None if evidence.typed > 0 || plan.format.delimiter().is_none() => Reading::Mixed,
        None => by_contents(source, evidence, numbers, notes),
    };
    let mark = plan.options.decimal_mark.or(evidence.mark()).or(plan.mark);
    let comma_groups = plan.format.delimiter().is_none_or(|delimiter| delimiter == b',');
    if matches!(reading, Reading::Ints | Reading::Floats)
        && plan.options.decimal_mark.is_none()
        && evidence.mark().is_none()
    {
        note_guess(source, evidence, mark, comma_groups, notes);
    }
    let wordy = evidence.by_type.iter().filter(|(_, (numbers, words))| *numbers == 0 && *words > 1);
    let is_numeric = demanded.is_some_and(Kind::is_number) && evidence.numbers > 0;
    let wordy_types = wordy.filter(|_| is_numeric).map(|(event_type, _)| event_type.clone()).collect();
    let field = Field { reading, demanded, mark, comma_groups, missing: plan.missing.clone(), stray: false };
    Ok(Bound { name, column, field, wordy_types })
}

fn by_contents(source: &str, evidence: &Evidence, numbers: Reading, notes: &mut Vec<String>) -> Reading {
    let Evidence { filled, not_available, ids, bools, .. } = *evidence;
    let is_measured = evidence.floats > 0 || evidence.numbers * 10 >= filled * 9;
    match &evidence.first_word {
        _ if filled + not_available == 0 => Reading::Unseen,
        _ if ids > 0 || filled == 0 => Reading::Text,
        None => numbers,
        _ if bools == filled => Reading::Bools,
        _ if evidence.numbers > 0 && evidence.is_split_by_type() && evidence.by_type.len() < filled => Reading::Mixed,
        _ if is_measured && evidence.is_mostly(evidence.numbers) => numbers,
        Some(word) if evidence.is_mostly(evidence.numbers) => {
            notes.push(format!("`{source}` is read as text, because line {} has {}", word.line, quoted(&word.text)));
            Reading::Text
        }
        _ => Reading::Text,
    }
}

/// Says how `1,234` or `1.234` is read, where the column does not tell and the reading may surprise.
fn note_guess(
    source: &str,
    evidence: &Evidence,
    mark: Option<DecimalMark>,
    comma_groups: bool,
    notes: &mut Vec<String>,
) {
    let Some(number) = &evidence.ambiguous_number else { return };
    let (what, flag) = match (number.text.contains(','), mark, comma_groups) {
        (true, Some(DecimalMark::Point), _) | (true, None, true) => ("thousands", "comma"),
        (false, Some(DecimalMark::Comma), _) => ("thousands", "point"),
        (false, None, false) => ("decimals", "comma"),
        _ => return,
    };
    notes.push(format!(
        "{} in `{source}` is read as having {what}; if it has not, use --decimal {flag}",
        quoted(&number.text)
    ));
}
