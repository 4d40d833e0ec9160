//! Reads the cells of one column as values.

use cep_core::{Column, Kind, Span, Value, exact_float};

use super::{DecimalMark, Number, TimeReader, Written, is_not_available, short_texts::ShortTexts, text_of, truth};
use crate::{
    error::quoted,
    formats::{Cells, Form},
};

/// What a column's cells are taken for.
#[derive(Clone, Debug)]
pub enum Reading {
    Text,
    Ints,
    /// Whole numbers become floats too where nothing is lost, which keeps the column of one type.
    Floats,
    Bools,
    Times(TimeReader),
    Durations,
    /// Each cell is what it plainly looks like.
    Mixed,
    /// The first value will tell.
    Unseen,
}

/// The user's own spellings of a missing value.
#[derive(Clone, Debug, Default)]
pub struct Missing {
    texts: Vec<String>,
    /// So that `-200` also stands for `-200,0`.
    numbers: Vec<f64>,
}

impl Missing {
    pub fn new(texts: &[String]) -> Self {
        let numbers = texts.iter().filter_map(|text| Number::plain(text.as_bytes())).map(Number::as_f64).collect();
        Self { texts: texts.to_vec(), numbers }
    }

    pub fn spells(&self, text: &str) -> bool {
        self.texts.iter().any(|missing| missing == text)
    }
}

#[derive(Clone, Debug)]
pub struct Field {
    pub reading: Reading,
    /// The kind that the rules need. Without one, a cell that does not fit the reading is kept as text.
    pub demanded: Option<Kind>,
    pub mark: Option<DecimalMark>,
    /// Whether `1,234` is over a thousand while the mark is unknown.
    pub comma_groups: bool,
    pub missing: Missing,
    /// A cell that was kept as text among values of another kind.
    pub stray: bool,
}

impl Field {
    /// Appends the cell's value, or appends nothing and says why not.
    #[inline]
    pub fn push(&mut self, bytes: &[u8], form: Form, column: &mut Column) -> Result<(), String> {
        if self.push_plain(bytes, form, column) {
            Ok(())
        } else {
            self.value(bytes, form).map(|value| column.push(value))
        }
    }

    /// Appends cells as far as they are plain, and says how many were.
    pub fn push_all_plain(&self, cells: Cells<'_>, column: &mut Column) -> usize {
        let before = column.len();
        match self.reading {
            Reading::Text => self.push_texts(cells, column),
            Reading::Ints if self.missing.texts.is_empty() => self.push_counts(cells, column),
            _ => _ = cells.take_while(|cell| self.push_plain(cell.bytes, Form::Bare, column)).count(),
        }
        column.len() - before
    }

    #[inline(never)]
    fn push_counts(&self, cells: Cells<'_>, column: &mut Column) {
        for cell in cells {
            match Number::short_count(cell) {
                Some(count) => column.push_int(count),
                None if self.push_plain(cell.bytes, Form::Bare, column) => {}
                None => return,
            }
        }
    }

    #[inline(never)]
    fn push_texts(&self, cells: Cells<'_>, column: &mut Column) {
        let mut seen = ShortTexts::default();
        for cell in cells {
            match seen.earlier(cell, || column.len()) {
                Some(index) => column.repeat(index),
                None => self.push_text(cell.bytes, Form::Bare, column),
            }
        }
    }

    /// The fast path, for a cell that is no fault and tells nothing new about its column. Returns whether it was one.
    fn push_plain(&self, bytes: &[u8], form: Form, column: &mut Column) -> bool {
        let mark = self.mark.filter(|_| form == Form::Bare).unwrap_or(DecimalMark::Point);
        match self.reading {
            Reading::Text => self.push_text(bytes, form, column),
            _ if form == Form::Text => return false,
            _ if bytes.is_empty() => column.push_missing(),
            Reading::Ints | Reading::Floats => match (Number::plain_under(bytes, mark), &self.reading) {
                (Some(number), _) if self.missing.numbers.contains(&number.as_f64()) => column.push_missing(),
                (Some(Number::Int(n)), Reading::Ints) => column.push_int(n),
                (Some(Number::Int(n)), _) => return exact_float(n).map(|x| column.push_float(x)).is_some(),
                (Some(Number::Float(x)), Reading::Floats) => column.push_float(x),
                (None, _) if str::from_utf8(bytes).is_ok_and(is_not_available) => column.push_missing(),
                _ => return false,
            },
            _ => return false,
        }
        true
    }

    fn push_text(&self, bytes: &[u8], form: Form, column: &mut Column) {
        let is_tidy = bytes.first().zip(bytes.last()).is_some_and(|(first, last)| *first.min(last) > b' ');
        let text =
            if is_tidy && bytes.is_ascii() { str::from_utf8(bytes).ok().map(Into::into) } else { text_of(bytes, form) };
        match text.filter(|text| !self.missing.spells(text)) {
            Some(text) => column.push_text(&text),
            None => column.push_missing(),
        }
    }

    fn value(&mut self, bytes: &[u8], form: Form) -> Result<Value, String> {
        let Some(text) = text_of(bytes, form).filter(|text| !self.missing.spells(text)) else {
            return Ok(Value::Missing);
        };
        if matches!(self.reading, Reading::Unseen) && form == Form::Bare && !is_not_available(&text) {
            self.reading = if Written::parse(&text).is_some() { Reading::Ints } else { Reading::Mixed };
        }
        let trimmed = text.trim();
        let value = match &mut self.reading {
            Reading::Text => return Ok(text.as_ref().into()),
            Reading::Mixed | Reading::Unseen => return Ok(self.as_it_looks(&text, form)),
            _ if trimmed.is_empty() || is_not_available(trimmed) => Some(Value::Missing),
            Reading::Ints | Reading::Floats => self.number(trimmed, form)?,
            Reading::Bools if self.demanded.is_some() => truth(trimmed).or_else(|| answer(trimmed)).map(Value::from),
            Reading::Bools => truth(trimmed).map(Value::from),
            Reading::Durations => {
                trimmed.parse().ok().or_else(|| format!("{trimmed}s").parse::<Span>().ok()).map(Value::from)
            }
            Reading::Times(times) if self.demanded.is_some() => Some(times.read(bytes, None)?.into()),
            Reading::Times(times) => times.read(bytes, None).ok().map(Value::from),
        };
        match (value, self.demanded) {
            (Some(value), _) => Ok(value),
            (None, Some(kind)) => Err(self.refusal(&text, kind)),
            (None, None) => {
                self.stray = true;
                Ok(text.as_ref().into())
            }
        }
    }

    fn as_it_looks(&self, text: &str, form: Form) -> Value {
        let number = match form {
            Form::Text => return text.into(),
            Form::Literal if is_not_available(text) => return Value::Missing,
            Form::Bare if self.mark == Some(DecimalMark::Comma) => Number::plain(text.replace(',', ".").as_bytes()),
            _ => Number::plain(text.as_bytes()),
        };
        let is_measure = form == Form::Literal || text.contains('.');
        let number = number
            .or_else(|| Written::parse(text).filter(|written| is_measure && !written.is_id)?.under(DecimalMark::Point));
        match number {
            Some(number) if self.missing.numbers.contains(&number.as_f64()) => Value::Missing,
            Some(number) => number.into(),
            None => truth(text).map_or_else(|| text.into(), Value::from),
        }
    }

    fn number(&mut self, text: &str, form: Form) -> Result<Option<Value>, String> {
        let Some(written) = Written::parse(text).filter(|written| !written.is_id || self.demanded.is_some()) else {
            return Ok(None);
        };
        self.mark = self.mark.or(written.proves());
        let mark = if form == Form::Literal { Some(DecimalMark::Point) } else { self.mark };
        if mark.is_none() && written.is_ambiguous() && text.contains(',') && !self.comma_groups {
            return Err(format!(
                "the comma in {} may mark decimals or thousands; use --decimal point or --decimal comma",
                quoted(text)
            ));
        }
        Ok(written.under(mark.unwrap_or(DecimalMark::Point)).and_then(|number| match (number, self.demanded) {
            _ if self.missing.numbers.contains(&number.as_f64()) => Some(Value::Missing),
            (_, Some(Kind::Int)) => Value::from(number).as_i64().map(Value::from),
            (Number::Int(n), _) if matches!(self.reading, Reading::Floats) => {
                Some(exact_float(n).map_or(n.into(), Value::from))
            }
            (Number::Int(n), _) => Some(n.into()),
            (Number::Float(x), _) => {
                self.reading = Reading::Floats;
                Some(x.into())
            }
        }))
    }

    fn refusal(&self, text: &str, kind: Kind) -> String {
        let is_other_mark = Written::parse(text).and_then(Written::proves).is_some_and(|mark| Some(mark) != self.mark);
        let (what, advice) = match kind {
            Kind::Int | Kind::Float if is_other_mark => ("written with the decimal mark of the other numbers", ""),
            Kind::Int => ("a whole number", ""),
            Kind::Bool => ("true or false", ""),
            Kind::Duration => ("a duration such as 90s", ""),
            _ => ("a number", "; if it stands for no value, name it with --missing"),
        };
        format!("{} is not {what}{advice}", quoted(text))
    }
}

/// The other ways to write a truth value, which count only where the rules need one.
fn answer(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "1.0" | "t" | "y" | "yes" => Some(true),
        "0" | "0.0" | "f" | "n" | "no" => Some(false),
        _ => None,
    }
}
