//! Reads the cells of one column as values. What a cell is worth never depends on the cells before it, unless it is a
//! local time.

use std::mem::discriminant;

use cep_core::{Column, ColumnView, FieldKind, Kind, Span, Text, Value, exact_float};

use super::{
    CellForm, Content, DecimalMark, Number, StridedCells, TimeReader, WrittenNumber, is_not_available,
    short_texts::ShortTexts, truth,
};
use crate::error::quoted;

/// What a column's cells are taken for.
#[derive(Clone, Debug)]
pub enum CellReading {
    Text,
    Ints,
    /// Whole numbers become floats too where nothing is lost, which keeps the column of one type.
    Floats,
    Bools,
    Times(Box<TimeReader>),
    Durations,
    /// Each cell is what it plainly looks like.
    Mixed,
}

/// The spellings of a missing value that the user or the format names.
#[derive(Clone, Debug, Default)]
pub struct Missing {
    texts: Vec<String>,
    /// So that `-200` also stands for `-200,0`.
    numbers: Vec<f64>,
}

impl Missing {
    pub fn new(texts: Vec<String>) -> Self {
        let numbers = texts.iter().filter_map(|text| Number::plain(text.as_bytes())).map(Number::as_f64).collect();
        Self { texts, numbers }
    }

    /// Database dumps write `\N`, which is never a name.
    #[inline]
    pub fn spells(&self, text: &str) -> bool {
        text == "\\N" || self.texts.iter().any(|missing| missing == text)
    }
}

/// Why a cell is not a value like the others of its column.
pub enum Odd {
    /// Its row is bad, for this reason.
    Refused(String),
    /// It is kept as text, since nothing says what the field must hold.
    Stray(Text),
    /// It is kept as text for its leading zero, though the rules use it as a number.
    Padded(Text),
}

#[derive(Clone, Debug)]
pub struct FieldReader {
    pub reading: CellReading,
    /// What the rules say that it holds.
    pub demand: Option<FieldKind>,
    /// Whether it is an undeclared key, whose values are told apart by their spelling.
    pub is_spelled: bool,
    /// Whether it is joined and may hold anything. Texts are equal only if spelled alike, so decimals become numbers.
    pub is_joined: bool,
    /// If it is unknown, a number that proves either mark is read by that, and one that depends on it is refused.
    pub mark: Option<DecimalMark>,
    /// The file's separator, which says what `1,234` and `1.234` are while the mark is unknown.
    pub separator: u8,
    pub missing: Missing,
    /// Whether the bytes went through a decoder, which leaves U+FFFD for those that it cannot read.
    pub is_transcoded: bool,
    /// Whether it is the event's type, for which a list stays text.
    pub is_type: bool,
}

impl FieldReader {
    /// Appends the cell's value, or appends nothing and says why not.
    pub fn push(&mut self, cell: Content<'_>, column: &mut Column) -> Result<(), Odd> {
        if cell.is_list() { self.push_list(cell, column) } else { self.read(cell).map(|value| column.push(value)) }
    }

    fn read(&mut self, cell: Content<'_>) -> Result<Value, Odd> {
        let CellReading::Times(times) = &mut self.reading else { return self.value(cell) };
        let text = cell.text();
        if text.is_empty() || is_not_available(&text) || self.missing.spells(&text) {
            return Ok(Value::Missing);
        }
        times.read(cell, None).map(Value::from).map_err(|reason| match self.demand {
            Some(_) => Odd::Refused(reason),
            None => Odd::Stray(text.as_ref().into()),
        })
    }

    fn push_list(&mut self, list: Content<'_>, column: &mut Column) -> Result<(), Odd> {
        if self.is_type {
            column.push_text(&list.text());
            return Ok(());
        }
        let (mut items, mut refusal) = (Vec::new(), None);
        list.for_each_item(&mut |item| match self.read(item) {
            Ok(value) => items.push(value),
            Err(Odd::Stray(text) | Odd::Padded(text)) => items.push(text.into()),
            Err(refused) => _ = refusal.get_or_insert(refused),
        });
        refusal.map_or(Ok(()), Err).map(|()| column.push(items))
    }

    /// Whether the other field would give the same for each cell that is plain to this one.
    pub fn can_stand_for(&self, other: &Self, form: CellForm) -> bool {
        let reads_alike = discriminant(&self.reading) == discriminant(&other.reading)
            || matches!(
                (&self.reading, &other.reading, form),
                (CellReading::Ints, CellReading::Mixed, CellForm::Literal)
            );
        let strictness = |field: &Self| [field.is_spelled, field.is_joined];
        let is_numeric = matches!(self.reading, CellReading::Ints | CellReading::Floats);
        reads_alike
            && if is_numeric {
                !self.takes_fractions() || other.takes_fractions()
            } else {
                strictness(self).into_iter().zip(strictness(other)).all(|(own, other)| own >= other)
            }
    }

    fn is_whole(&self) -> bool {
        self.demand.as_ref().is_some_and(|demand| demand.kind == Kind::Int)
    }

    #[inline]
    fn takes_fractions(&self) -> bool {
        !self.is_spelled && !self.is_whole()
    }

    /// Appends cells. One that is not plain goes to `other` with its row, which says whether to go on.
    pub fn push_all(
        &self,
        cells: StridedCells<'_>,
        column: &mut Column,
        other: impl Fn(usize, Content<'_>, &mut Column) -> bool,
    ) {
        let (before, form) = (column.len(), cells.form);
        let push =
            |cell, column: &mut Column| self.push_plain(cell, column) || other(column.len() - before, cell, column);
        match (&self.reading, form) {
            (CellReading::Text, _) | (CellReading::Mixed, CellForm::Text) => {
                let mut seen = ShortTexts::default();
                for cell in cells {
                    match seen.earlier(cell, || column.len()) {
                        Some(index) => column.repeat(index),
                        None if self.push_plain(cell.content(form), column) => {}
                        // Another type of event may read the same bytes in another way.
                        None if other(column.len() - before, cell.content(form), column) => seen.forget(cell),
                        None => return,
                    }
                }
            }
            (CellReading::Ints | CellReading::Mixed, _) if self.missing.numbers.is_empty() => {
                for cell in cells {
                    match Number::short_count(cell) {
                        Some(count) => column.push_int(count),
                        None if push(cell.content(form), column) => {}
                        None => return,
                    }
                }
            }
            _ => _ = cells.take_while(|cell| push(cell.content(form), column)).count(),
        }
    }

    /// Whether every value of a typed column stays as it is.
    pub fn keeps_all(&self, source: &Column) -> bool {
        match source.view() {
            ColumnView::Ints(_) => self.missing.numbers.is_empty() && self.keeps(&Value::Int(0)),
            ColumnView::Floats(_) => self.missing.numbers.is_empty() && self.keeps(&Value::Float(0.5)),
            ColumnView::Texts { texts, .. } => texts.iter().all(|text| self.keeps_text(text)),
            _ => source.iter().all(|value| self.keeps(&value)),
        }
    }

    /// Appends a cell unless it is odd, or a time that has to be worked out.
    #[inline]
    pub fn push_usual(&self, cell: Content<'_>, column: &mut Column) -> bool {
        self.push_plain(cell, column) || !cell.is_list() && self.value(cell).map(|value| column.push(value)).is_ok()
    }

    /// The fast path. Returns whether it took the cell.
    #[inline(always)]
    pub fn push_plain(&self, cell: Content<'_>, column: &mut Column) -> bool {
        let (bytes, form) = match cell {
            Content::Written(bytes, form) => (bytes, form),
            Content::Typed(value) => return self.keeps(value).then(|| column.push(value.clone())).is_some(),
        };
        match (&self.reading, form) {
            (_, CellForm::Bare) if bytes.is_empty() => column.push_missing(),
            (_, CellForm::List) => return false,
            (CellReading::Text, _) | (CellReading::Mixed, CellForm::Text) => {
                let is_tidy = bytes.first().zip(bytes.last()).is_some_and(|(first, last)| *first.min(last) > b' ');
                match str::from_utf8(bytes) {
                    Ok(text) if is_tidy && self.keeps_text(text) => column.push_text(text),
                    _ => return false,
                }
            }
            (CellReading::Ints | CellReading::Floats | CellReading::Mixed, _) => {
                let mark = self.mark.filter(|_| form == CellForm::Bare);
                match (Number::plain_under(bytes, mark.unwrap_or(DecimalMark::Point)), &self.reading) {
                    (Some(number), _) if self.missing.numbers.contains(&number.as_f64()) => column.push_missing(),
                    (Some(Number::Int(n)), CellReading::Floats) if let Some(x) = exact_float(n) => column.push_float(x),
                    (Some(Number::Int(n)), _) => column.push_int(n),
                    (Some(Number::Float(x)), _)
                        if self.takes_fractions() && (mark.is_some() || self.separator != b';') =>
                    {
                        column.push_float(x);
                    }
                    (None, CellReading::Ints | CellReading::Floats)
                        if str::from_utf8(bytes).is_ok_and(is_not_available) =>
                    {
                        column.push_missing();
                    }
                    _ => return false,
                }
            }
            _ => return false,
        }
        true
    }

    #[inline]
    fn keeps_text(&self, text: &str) -> bool {
        matches!(self.reading, CellReading::Text | CellReading::Mixed)
            && text.is_ascii()
            && !self.missing.spells(text)
            && !(self.is_spelled && text.ends_with(".0"))
            && !self.is_joined_decimal(text)
            && self.as_id(text).is_none()
    }

    /// A key or a joined value that is a truth value or a date must be that among words too.
    #[inline]
    fn as_id(&self, text: &str) -> Option<Value> {
        match text.as_bytes() {
            _ if !self.is_spelled && !self.is_joined => None,
            [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, ..] => Value::from(text).as_time().map(Value::from),
            _ => truth(text).map(Value::from),
        }
    }

    #[inline]
    fn is_joined_decimal(&self, text: &str) -> bool {
        self.is_joined && matches!(Number::plain(text.as_bytes()), Some(Number::Float(_)))
    }

    /// Whether a typed value stays as it is.
    fn keeps(&self, value: &Value) -> bool {
        match (value, &self.reading) {
            (Value::Missing, _) => true,
            (Value::Text(text), _) => self.keeps_text(text),
            (Value::List(items), _) => !self.is_type && items.iter().all(|item| self.keeps(item)),
            (Value::Float(_), _) if self.is_whole() => false,
            (Value::Int(_) | Value::Float(_), CellReading::Ints | CellReading::Floats | CellReading::Mixed) => {
                !self.missing.numbers.contains(&value.to_number())
            }
            // A model learns from a duration as from a number. A rule that needs a number refuses it later.
            (Value::Duration(_), CellReading::Ints | CellReading::Floats) => {
                self.demand.as_ref().is_some_and(|demand| !demand.is_declared)
            }
            (Value::Time(_), CellReading::Times(times)) => !times.is_local,
            (Value::Bool(_), CellReading::Bools)
            | (Value::Duration(_), CellReading::Durations)
            | (_, CellReading::Mixed) => true,
            _ => false,
        }
    }

    #[inline(never)]
    fn value(&self, cell: Content<'_>) -> Result<Value, Odd> {
        let (text, form) = match cell {
            Content::Typed(value) if self.keeps(value) => return Ok(value.clone()),
            Content::Typed(_) => (cell.text(), CellForm::Literal),
            Content::Written(bytes, form) => {
                super::check_encoding(bytes, self.is_transcoded).map_err(Odd::Refused)?;
                // A string of JSON is kept as it is, even an empty one.
                (if form == CellForm::Text { super::decode(bytes) } else { cell.text() }, form)
            }
        };
        let trimmed = text.trim();
        let value = match self.reading {
            _ if text.is_empty() && form != CellForm::Text || self.missing.spells(&text) => Some(Value::Missing),
            CellReading::Text => Some(self.as_text(&text)),
            CellReading::Mixed => Some(self.as_it_looks(&text, form)),
            _ if trimmed.is_empty() || is_not_available(trimmed) => Some(Value::Missing),
            CellReading::Ints | CellReading::Floats => self.number(trimmed, form)?,
            CellReading::Bools if self.demand.is_some() => truth(trimmed).or_else(|| answer(trimmed)).map(Value::from),
            CellReading::Bools => truth(trimmed).map(Value::from),
            CellReading::Durations => {
                trimmed.parse().ok().or_else(|| format!("{trimmed}s").parse::<Span>().ok()).map(Value::from)
            }
            CellReading::Times(_) => None,
        };
        value.ok_or_else(|| match &self.demand {
            Some(demand) => Odd::Refused(refusal(&text, demand.kind)),
            None => Odd::Stray(text.as_ref().into()),
        })
    }

    fn as_text(&self, text: &str) -> Value {
        if self.is_joined_decimal(text)
            && let Ok(Some(number)) = self.number(text, CellForm::Literal)
        {
            return number;
        }
        self.as_id(text).unwrap_or_else(|| if self.is_spelled { without_final_zero(text) } else { text }.into())
    }

    fn as_it_looks(&self, text: &str, form: CellForm) -> Value {
        let is_measure =
            form == CellForm::Literal || text.contains(['.', ',']) || Number::plain(text.as_bytes()).is_some();
        match form {
            CellForm::Text => self.as_text(text),
            CellForm::Literal if is_not_available(text) => Value::Missing,
            _ if is_measure && let Ok(Some(number)) = self.number(text, form) => number,
            _ => truth(text).map_or_else(|| self.as_text(text), Value::from),
        }
    }

    fn number(&self, text: &str, form: CellForm) -> Result<Option<Value>, Odd> {
        let Some(written) = WrittenNumber::parse(text) else { return Ok(None) };
        let is_hexadecimal = form != CellForm::Literal && written.has_bare_exponent;
        if self.demand.is_none() && (written.is_id || is_hexadecimal) {
            return Ok(self.is_spelled.then(|| text.into()));
        }
        let mark = if form == CellForm::Literal { Some(DecimalMark::Point) } else { self.mark.or(written.proves()) };
        let is_unclear = if text.contains(',') { self.separator != b',' } else { self.separator == b';' };
        let advice = "use --decimal point or --decimal comma";
        if mark.is_none() && written.is_ambiguous() && is_unclear {
            return Err(Odd::Refused(format!("{} may have decimals or thousands; {advice}", quoted(text))));
        }
        let mark = mark.unwrap_or(DecimalMark::Point);
        let Some(number) = written.under(mark) else {
            let reason = format!("{} is not written with the decimal mark of the other numbers", quoted(text));
            return if self.demand.is_some() { Err(Odd::Refused(reason)) } else { Ok(None) };
        };
        let (value, spelling) = (Value::from(number), mark.standard_spelling(text));
        let declared = self.demand.as_ref().filter(|demand| demand.is_declared).map(|demand| demand.kind);
        let digits = without_final_zero(&spelling);
        let is_long = digits.parse::<i64>().is_err() && is_digits(digits);
        Ok(match declared {
            _ if self.missing.numbers.contains(&number.as_f64()) => Some(Value::Missing),
            None | Some(Kind::Int) if is_long => Some(digits.into()),
            Some(Kind::Int) => digits.parse().ok().or(value.as_i64()).map(Value::Int),
            None if matches!(spelling.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..]) => {
                return Err(Odd::Padded(spelling.into()));
            }
            None if self.is_spelled && value.to_string() != digits => Some(digits.into()),
            _ if let (Number::Int(n), CellReading::Floats) = (number, &self.reading) => {
                Some(exact_float(n).map_or(value, Value::from))
            }
            _ => Some(value),
        })
    }
}

fn is_digits(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    !unsigned.is_empty() && unsigned.bytes().all(|byte| byte.is_ascii_digit())
}

/// Data frames write whole numbers as `12.0` once one of them is missing.
fn without_final_zero(text: &str) -> &str {
    text.strip_suffix(".0").filter(|digits| is_digits(digits)).unwrap_or(text)
}

fn refusal(text: &str, kind: Kind) -> String {
    let what = match kind {
        Kind::Int => "a whole number",
        Kind::Bool => "true or false",
        Kind::Duration => "a duration such as 90s",
        _ => "a number; if it stands for no value, name it with --missing",
    };
    format!("{} is not {what}", quoted(text))
}

/// The other ways to write a truth value, which count only where the rules need one.
fn answer(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "1.0" | "t" | "y" | "yes" => Some(true),
        "0" | "0.0" | "f" | "n" | "no" => Some(false),
        _ => None,
    }
}

impl DecimalMark {
    /// A number's text with a decimal point, and nothing between its thousands.
    fn standard_spelling(self, text: &str) -> String {
        let (point, thousands) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let kept = text.chars().filter(|&c| c != thousands && !super::number::SPACERS.contains(&c));
        kept.map(|c| {
            if c == point {
                '.'
            } else if c == '−' {
                '-'
            } else {
                c
            }
        })
        .collect()
    }
}
