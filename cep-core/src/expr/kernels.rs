//! Typed loops for the common operators. Whatever has no loop here goes through [`Op::apply`].

use super::{
    Arithmetic, Comparison, Op,
    lane::{FALSE, Lane, Operand, TRUE, UNKNOWN, truth},
};
use crate::Value;

/// Applies `op` to `len` events, leaving the result in `lane`.
pub(super) fn apply<'a>(op: &Op, count: usize, operand: &impl Fn(usize) -> Operand<'a>, len: usize, lane: &mut Lane) {
    let at = |offset| op.apply(count, |index| operand(index).value(offset));
    let is_pure = !matches!(op, Op::Call(function) if function.is_volatile());
    if is_pure && (0..count).all(|index| matches!(operand(index), Operand::Constant(_))) {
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
