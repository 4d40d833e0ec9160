//! What the typed loops read and write: one value for each event of a range.

use std::{mem, ops::Range};

use crate::{Batch, Column, ColumnView, Text, Time, Value};

// In this order `and` is the minimum, `or` the maximum, and `not` the distance from true.
pub(super) const FALSE: u8 = 0;
pub(super) const UNKNOWN: u8 = 1;
pub(super) const TRUE: u8 = 2;

/// The result of one node over the range being run.
#[derive(Clone, Debug)]
pub enum Lane {
    Constant(Value),
    Column(usize),
    Times,
    Truths(Vec<u8>),
    Floats(Vec<f64>),
    Values(Vec<Value>),
}

impl Default for Lane {
    fn default() -> Self {
        Self::Constant(Value::Missing)
    }
}

/// A lane cut to the range being run.
#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Constant(&'a Value),
    Truths(&'a [u8]),
    Ints(&'a [i64]),
    Floats(&'a [f64]),
    Texts(&'a [u32], &'a [Text]),
    Times(&'a [Time]),
    Values(&'a [Value]),
    Column(&'a Column, usize),
}

impl Lane {
    #[inline]
    pub(super) fn operand<'a>(&'a self, batch: &'a Batch, range: Range<usize>) -> Operand<'a> {
        match self {
            Self::Constant(value) => Operand::Constant(value),
            Self::Times => Operand::Times(&batch.times()[range]),
            Self::Truths(truths) => Operand::Truths(truths),
            Self::Floats(values) => Operand::Floats(values),
            Self::Values(values) => Operand::Values(values),
            Self::Column(index) => match batch.columns()[*index].view() {
                ColumnView::Ints(values) => Operand::Ints(&values[range]),
                ColumnView::Floats(values) => Operand::Floats(&values[range]),
                ColumnView::Texts { codes, texts } => Operand::Texts(&codes[range], texts),
                ColumnView::Other => Operand::Column(&batch.columns()[*index], range.start),
            },
        }
    }

    pub(super) fn set_truths(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
        let mut truths = if let Self::Truths(old) = mem::take(self) { old } else { Vec::new() };
        truths.clear();
        fill(&mut truths);
        *self = Self::Truths(truths);
    }

    /// Holds a test's result on each value of `subject`. Where texts repeat, each is tested once.
    pub(super) fn set_tested(&mut self, subject: Operand<'_>, len: usize, test: impl Fn(&Value) -> Option<bool>) {
        self.set_truths(|truths| match subject {
            Operand::Texts(codes, texts) if texts.len() <= len => {
                let of_code: Vec<_> = texts.iter().map(|text| truth(test(&text.clone().into()))).collect();
                truths.extend(codes.iter().map(|&code| of_code.get(code as usize).copied().unwrap_or(UNKNOWN)));
            }
            _ => truths.extend((0..len).map(|offset| truth(test(&subject.value(offset))))),
        });
    }

    pub(super) fn set_floats(&mut self, values: impl Iterator<Item = f64>) {
        let mut floats = if let Self::Floats(old) = mem::take(self) { old } else { Vec::new() };
        floats.clear();
        floats.extend(values);
        *self = Self::Floats(floats);
    }

    pub(super) fn set_values(&mut self, values: impl Iterator<Item = Value>) {
        let mut all = if let Self::Values(old) = mem::take(self) { old } else { Vec::new() };
        all.clear();
        all.extend(values);
        *self = Self::Values(all);
    }
}

impl Operand<'_> {
    #[inline]
    pub(super) fn value(self, offset: usize) -> Value {
        match self {
            Self::Constant(value) => value.clone(),
            Self::Truths(truths) if truths[offset] == UNKNOWN => Value::Missing,
            Self::Truths(truths) => Value::Bool(truths[offset] == TRUE),
            Self::Ints(values) => Value::Int(values[offset]),
            Self::Floats(values) => values[offset].into(),
            Self::Texts(codes, texts) => texts.get(codes[offset] as usize).cloned().into(),
            Self::Times(times) => Value::Time(times[offset]),
            Self::Values(values) => values[offset].clone(),
            Self::Column(column, start) => column.get(start + offset),
        }
    }

    #[inline]
    pub(super) fn number(self, offset: usize) -> f64 {
        match self {
            Self::Floats(values) => values[offset],
            Self::Ints(values) => values[offset] as f64,
            Self::Constant(value) => value.as_f64().unwrap_or(f64::NAN),
            other => other.value(offset).as_f64().unwrap_or(f64::NAN),
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::Floats(_) | Self::Constant(Value::Float(_)))
    }

    pub(super) fn is_number(self) -> bool {
        self.is_float() || matches!(self, Self::Ints(_) | Self::Constant(Value::Int(_)))
    }
}

pub(super) fn truth(value: Option<bool>) -> u8 {
    value.map_or(UNKNOWN, |truth| TRUE * u8::from(truth))
}
