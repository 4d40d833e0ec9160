//! Typed loops for the common operators. Whatever has no loop here goes through [`Op::apply`].

use std::{mem, ops::Range};

use super::{Arithmetic, Comparison, Op};
use crate::{Batch, Column, ColumnView, Text, Time, Value};

// In this order `and` is the minimum, `or` the maximum, and `not` the distance from true.
const FALSE: u8 = 0;
const UNKNOWN: u8 = 1;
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

    fn set_truths(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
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

    fn set_values(&mut self, values: impl Iterator<Item = Value>) {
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

    fn is_float(self) -> bool {
        matches!(self, Self::Floats(_) | Self::Constant(Value::Float(_)))
    }

    fn is_number(self) -> bool {
        self.is_float() || matches!(self, Self::Ints(_) | Self::Constant(Value::Int(_)))
    }
}

fn truth(value: Option<bool>) -> u8 {
    value.map_or(UNKNOWN, |truth| TRUE * u8::from(truth))
}

/// Applies `op` to `len` events, leaving the result in `lane`.
pub(super) fn apply<'a>(op: &Op, count: usize, operand: &impl Fn(usize) -> Operand<'a>, len: usize, lane: &mut Lane) {
    let at = |offset| op.apply(count, |index| operand(index).value(offset));
    if (0..count).all(|index| matches!(operand(index), Operand::Constant(_))) {
        *lane = Lane::Constant(at(0));
        return;
    }
    match op {
        Op::And => lane.set_truths(|truths| fold_truths(truths, len, TRUE, (0..count).map(operand), u8::min)),
        Op::Or => lane.set_truths(|truths| fold_truths(truths, len, FALSE, (0..count).map(operand), u8::max)),
        Op::Not => lane.set_truths(|truths| fold_truths(truths, len, TRUE, [operand(0)], |all, x| all - x)),
        Op::IsTrue => lane.set_truths(|truths| fold_truths(truths, len, TRUE, [operand(0)], |all, x| all & x)),
        Op::IsMissing => lane.set_truths(|truths| truths.extend((0..len).map(|offset| truth(at(offset).as_bool())))),
        Op::Compare(comparison) => lane.set_truths(|truths| compare(*comparison, operand(0), operand(1), len, truths)),
        Op::Arithmetic(arithmetic) if gives_floats(*arithmetic, operand(0), operand(1)) => {
            let (left, right) = (operand(0), operand(1));
            lane.set_floats((0..len).map(|offset| arithmetic.on_floats(left.number(offset), right.number(offset))));
        }
        Op::Call(function) if function.body().call_on_columns(operand, len, lane) => {}
        _ => lane.set_values((0..len).map(at)),
    }
}

fn gives_floats(arithmetic: Arithmetic, left: Operand<'_>, right: Operand<'_>) -> bool {
    left.is_number() && right.is_number() && (arithmetic == Arithmetic::Divide || left.is_float() || right.is_float())
}

fn fold_truths<'a>(
    truths: &mut Vec<u8>,
    len: usize,
    start: u8,
    operands: impl IntoIterator<Item = Operand<'a>>,
    combine: impl Fn(u8, u8) -> u8,
) {
    truths.resize(len, start);
    for operand in operands {
        if let Operand::Truths(others) = operand {
            truths.iter_mut().zip(others).for_each(|(own, &other)| *own = combine(*own, other));
        } else if let Operand::Constant(constant) = operand {
            let other = truth(constant.as_bool());
            truths.iter_mut().for_each(|own| *own = combine(*own, other));
        } else {
            for (offset, own) in truths.iter_mut().enumerate() {
                *own = combine(*own, truth(operand.value(offset).as_bool()));
            }
        }
    }
}

fn compare(comparison: Comparison, left: Operand<'_>, right: Operand<'_>, len: usize, truths: &mut Vec<u8>) {
    match (left, right) {
        (Operand::Constant(_), _) => compare(comparison.flipped(), right, left, len, truths),
        (Operand::Ints(values), Operand::Constant(Value::Int(bound))) => {
            compare_with(comparison, values, *bound, truths)
        }
        (Operand::Floats(values), Operand::Constant(Value::Float(bound))) if !bound.is_nan() => {
            compare_with(comparison, values, *bound, truths);
        }
        (Operand::Floats(values), Operand::Constant(Value::Int(bound))) if crate::exact_float(*bound).is_some() => {
            compare_with(comparison, values, *bound as f64, truths);
        }
        (Operand::Texts(codes, texts), Operand::Constant(Value::Text(wanted)))
            if comparison == Comparison::Equal && texts.len() <= len =>
        {
            let wanted = texts.iter().position(|text| text == wanted).unwrap_or(texts.len()) as u32;
            // Written without a branch, so that it vectorises.
            truths.resize(codes.len(), FALSE);
            for (truth, &code) in truths.iter_mut().zip(codes) {
                *truth = (TRUE * u8::from(code == wanted)) | (UNKNOWN * u8::from(code == u32::MAX));
            }
        }
        _ => truths.extend((0..len).map(|offset| truth(comparison.apply(&left.value(offset), &right.value(offset))))),
    }
}

/// One loop per comparison, so that each vectorises.
fn compare_with<T: PartialOrd + Copy>(comparison: Comparison, values: &[T], bound: T, truths: &mut Vec<u8>) {
    fn fill<T: PartialOrd + Copy>(values: &[T], truths: &mut Vec<u8>, test: impl Fn(T) -> bool) {
        let is_nan = |value: T| value.partial_cmp(&value).is_none();
        truths.extend(values.iter().map(|&value| if is_nan(value) { UNKNOWN } else { TRUE * u8::from(test(value)) }));
    }
    match comparison {
        Comparison::Equal => fill(values, truths, |value| value == bound),
        Comparison::NotEqual => fill(values, truths, |value| value != bound),
        Comparison::Less => fill(values, truths, |value| value < bound),
        Comparison::AtMost => fill(values, truths, |value| value <= bound),
        Comparison::Greater => fill(values, truths, |value| value > bound),
        Comparison::AtLeast => fill(values, truths, |value| value >= bound),
    }
}
