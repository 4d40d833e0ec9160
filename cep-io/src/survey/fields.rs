//! Decides which columns become which fields, and what their cells are taken for.

use cep_core::{FieldKind, InputField, Kind, Schema, Text};
use foldhash::HashMap;

use super::{
    ReadPlan,
    evidence::{Evidence, QuotedCell},
    notation,
};
use crate::{
    ReadError,
    cells::{CellForm, CellReading, DecimalMark, FieldReader, Notation, WrittenNumber},
    error::quoted,
    names,
};

/// A field of the events, and the column that it is read from.
#[derive(Clone, Debug)]
pub struct BoundField {
    pub name: Text,
    pub column: usize,
    /// The ways to read it. The first is for the types of event that `by_type` lacks.
    pub fields: Vec<FieldReader>,
    by_type: HashMap<Text, usize>,
}

impl BoundField {
    /// The index of the field for a type of event, which is asked for only if it matters.
    #[inline]
    pub fn field_for<T: AsRef<str>>(&self, event_type: impl FnOnce() -> T) -> usize {
        if self.by_type.is_empty() { 0 } else { self.by_type.get(event_type().as_ref()).copied().unwrap_or(0) }
    }

    /// A field that can take the plain cells of every type.
    pub fn for_any_type(&self, form: CellForm) -> Option<&FieldReader> {
        self.fields.iter().find(|field| self.fields.iter().all(|other| field.can_stand_for(other, form)))
    }
}

/// Each field that the options ask for and these columns give, and its column.
pub fn wanted(plan: &ReadPlan, names: &[Text]) -> Vec<(InputField, usize)> {
    let options = &plan.options;
    let type_column = plan.type_column(names);
    let column_of = |name: &Text| if name == Schema::TYPE { type_column } else { names::find(names, name) };
    let mut wanted: Vec<_> =
        options.fields.iter().filter_map(|field| Some((field.clone(), column_of(&field.name)?))).collect();
    if options.all_fields {
        let named: Vec<(Text, usize)> = wanted.iter().map(|(field, column)| (field.name.clone(), *column)).collect();
        for (column, name) in names.iter().enumerate() {
            let is_type = Some(column) == type_column;
            let name = if is_type { Schema::TYPE.into() } else { name.clone() };
            let is_taken = named.iter().any(|named| named.0 == name || named.1 == column && !is_type);
            if !is_taken && !plan.is_only_time(column) && (is_type || name != Schema::TYPE) {
                wanted.push(((name, None).into(), column));
            }
        }
        wanted.sort_by_key(|(_, column)| *column);
    }
    wanted
}

/// What the rules say of one type: its declaration, or else what the uses agree on. Text serves any use.
fn demand(kinds: &[&FieldKind]) -> Option<FieldKind> {
    let any = |kind| FieldKind { event_type: None, kind, is_declared: false };
    if let Some(declared) = kinds.iter().rfind(|entry| entry.is_declared) {
        return Some(FieldKind { is_declared: true, ..any(declared.kind) });
    }
    let mut uses = kinds.iter().map(|entry| if entry.kind.is_number() { Kind::Float } else { entry.kind });
    let first = uses.clone().find(|&kind| kind == Kind::Text).or(uses.clone().next())?;
    (first == Kind::Text || uses.all(|kind| kind == first)).then(|| any(first))
}

pub fn bind(
    plan: &ReadPlan,
    (input, column): (InputField, usize),
    source: &str,
    notes: &mut Vec<String>,
) -> Result<BoundField, ReadError> {
    if input.name != source && input.name != Schema::TYPE {
        notes.push(format!("`{}` is read from the column `{source}`", input.name));
    }
    let unseen = Evidence::default();
    let evidence = plan.columns.get(column).map_or(&unseen, Evidence::of_values);
    let mut kinds = HashMap::<Option<Text>, Vec<&FieldKind>>::default();
    input.kinds.iter().for_each(|entry| kinds.entry(entry.event_type.clone()).or_default().push(entry));
    let usual = kinds.remove(&None).and_then(|kinds| demand(&kinds));
    // A step without a type does not make bad rows of a type that holds words, as a door does among thermometers.
    if usual.as_ref().is_some_and(|demand| demand.kind.is_number()) && evidence.numbers > 0 {
        let wordy = evidence.by_type.iter().filter(|(_, (numbers, words))| *numbers == 0 && *words > 1);
        wordy.for_each(|(event_type, _)| _ = kinds.entry(Some(event_type.clone())).or_default());
    }
    let (mut demands, mut by_type) = (vec![usual], HashMap::default());
    for (event_type, demand) in kinds.into_iter().map(|(event_type, kinds)| (event_type, demand(&kinds))) {
        let index = demands.iter().position(|known| *known == demand).unwrap_or(demands.len());
        demands.extend((index == demands.len()).then_some(demand));
        by_type.extend(event_type.map(|event_type| (event_type, index)).filter(|_| index > 0));
    }

    let separator = plan.format.dialect().map_or(b',', |dialect| dialect.delimiter);
    let shown = plan.options.decimal_mark.or(evidence.mark());
    let mark = shown.or(plan.mark).or(evidence
        .ambiguous_number
        .as_ref()
        .and_then(|number| (separator == b',' || !number.text.contains(',')).then_some(DecimalMark::Point)));
    let is_transcoded = plan.options.decoder()?.is_some();
    let mut fields = Vec::new();
    for demand in demands {
        let kind = demand.as_ref().map(|demand| demand.kind).or((input.name == Schema::TYPE).then_some(Kind::Text));
        let reading = reading(plan, (column, source), evidence, kind)?;
        let is_joined = input.is_joined && kind.is_none();
        let is_spelled =
            input.is_key && demand.as_ref().is_none_or(|used| !used.is_declared && used.kind != Kind::Text);
        fields.push(FieldReader {
            reading,
            demand,
            is_spelled,
            is_joined,
            mark,
            separator,
            missing: plan.missing.clone(),
            is_transcoded,
            is_type: input.name == Schema::TYPE,
        });
    }
    if shown.is_none() && fields.iter().any(|field| matches!(field.reading, CellReading::Ints | CellReading::Floats)) {
        notes.extend(note_guess(source, evidence, mark, separator));
    }
    let has_unit = |cell: &&QuotedCell| {
        let number = cell.text.trim_matches(['$', '€', '£', '¥', '₹', '%', ' ']);
        number != cell.text && WrittenNumber::parse(number).is_some()
    };
    if let Some(cell) = evidence.examples.iter().find(has_unit).filter(|_| input.kinds.is_empty() && !input.is_key) {
        notes.push(format!("{} in `{source}` is text, and is not ordered or added as a number", quoted(&cell.text)));
    }
    Ok(BoundField { name: input.name, column, fields, by_type })
}

fn reading(
    plan: &ReadPlan,
    (column, source): (usize, &str),
    evidence: &Evidence,
    kind: Option<Kind>,
) -> Result<CellReading, ReadError> {
    let times = || {
        let notation = match &plan.time {
            Some((columns, reader)) if columns.main == column => reader.notation.clone(),
            // Dates that cannot settle their own order share that of the event's time.
            Some((_, reader)) if evidence.order().is_none() && !matches!(reader.notation, Notation::Count { .. }) => {
                reader.notation.clone()
            }
            Some(_) => notation::inferred(source, evidence)?,
            None => notation::of_untimed(source, evidence)?,
        };
        Ok::<_, ReadError>(CellReading::Times(Box::new(plan.time_reader(notation, source))))
    };
    let numbers = if evidence.floats > 0 { CellReading::Floats } else { CellReading::Ints };
    let Evidence { filled, not_available, ids, bools, .. } = *evidence;
    let is_measured = evidence.floats > 0 || evidence.numbers * 10 >= filled * 9;
    Ok(match kind {
        Some(Kind::Int) => CellReading::Ints,
        Some(Kind::Float) => numbers,
        Some(Kind::Bool) => CellReading::Bools,
        Some(Kind::Time) => times()?,
        Some(Kind::Duration) => CellReading::Durations,
        Some(_) => CellReading::Text,
        None if plan.is_local(source) || filled > 0 && evidence.distinct_dates == filled => {
            times().unwrap_or(CellReading::Text)
        }
        None if plan.format.dialect().is_none() || filled + not_available == 0 => CellReading::Mixed,
        None if ids > 0 && evidence.floats == 0 || filled == 0 => CellReading::Text,
        None if evidence.numbers == filled => numbers,
        None if bools == filled => CellReading::Bools,
        None if evidence.numbers > 0 && evidence.is_split_by_type() && evidence.by_type.len() < filled => {
            CellReading::Mixed
        }
        None if is_measured && evidence.is_mostly(evidence.numbers) => numbers,
        None => CellReading::Text,
    })
}

/// Says how `1,234` or `1.234` is read, where the column does not tell and the reading may surprise.
fn note_guess(source: &str, evidence: &Evidence, mark: Option<DecimalMark>, separator: u8) -> Option<String> {
    let text = &evidence.ambiguous_number.as_ref()?.text;
    let (what, flag) = match (text.contains(','), mark?) {
        (true, DecimalMark::Point) => ("thousands", "comma"),
        (false, DecimalMark::Comma) => ("thousands", "point"),
        (false, DecimalMark::Point) if separator != b',' => ("decimals", "comma"),
        _ => return None,
    };
    Some(format!("{} in `{source}` is read as having {what}; if it has not, use --decimal {flag}", quoted(text)))
}
