//! Derives the [`Need`] of a condition.
//!
//! A function joins the index through `ScalarFunction::need`. Without that it needs nothing, which is slow but right.

use super::{Comparison, Expr, Need, Op, Probe, equality_key, fold_whole};
use crate::{Event, Text, Value};

impl Expr {
    /// What the fields of an event must hold if this condition has this truth value on it, rather than the other or none.
    pub fn need(&self, truth: bool) -> Need<(Text, Probe)> {
        let (op, operands) = match self {
            Self::Literal(value) if value.as_bool() != Some(truth) => return Need::Any(Vec::new()),
            Self::Field(field) => return Need::Atom((field.name.clone(), probe(Comparison::Equal, &truth.into()))),
            Self::Apply(op, operands) => (op, &operands[..]),
            _ => return Need::NOTHING,
        };
        let parts = operands.iter().map(|operand| operand.need(truth));
        let present = || Need::Atom(Probe::Present);
        let (subject, need) = match (op, operands) {
            (Op::Not, [operand]) => return operand.need(!truth),
            (Op::IsTrue, [operand]) if truth => return operand.need(true),
            (Op::And | Op::Or, _) => return Need::join((*op == Op::And) == truth, parts),
            (Op::IsMissing, [subject]) if !truth => (subject, present()),
            (Op::Compare(comparison), [subject, other] | [other, subject])
                if let Some(constant) = other.fixed_value() =>
            {
                let comparison = if std::ptr::eq(subject, &operands[0]) { *comparison } else { comparison.flipped() };
                (subject, Need::Atom(probe(if truth { comparison } else { comparison.negated() }, &constant)))
            }
            // No comparison has a truth value if a side is missing.
            (Op::Compare(_) | Op::CompareTexts(_), [subject, other] | [other, subject]) if other.may_change() => {
                (subject, present())
            }
            (Op::Call(function), _) if function.body().returns_an_argument() => return Need::any(parts),
            (Op::Call(function), [subject, others @ ..]) if let Some(need) = function.body().need(others, truth) => {
                (subject, need)
            }
            _ => return Need::NOTHING,
        };
        let (mut fields, mut has_default) = (Vec::new(), false);
        if !subject.find_sources(&mut fields, &mut has_default) {
            return Need::NOTHING;
        }
        // As in `coalesce(name, "") = ""`, which a missing field meets.
        if has_default && (!self.is_local() || self.may_have_without_fields(truth)) {
            return Need::NOTHING;
        }
        Need::any(fields.into_iter().map(|field| need.map(&mut |probe| (field.clone(), probe.clone()))))
    }

    /// Whether a test of a subject may have a truth value when that subject's fields are missing.
    fn may_have_without_fields(&self, truth: bool) -> bool {
        let Self::Apply(op, operands) = self else { return true };
        let reads_more = matches!(op, Op::Call(_)) && operands[1..].iter().any(|it| it.fixed_value().is_none());
        reads_more || self.may_change() || self.evaluate(&Event::default()).as_bool() == Some(truth)
    }

    /// The value of a literal, which may have a sign.
    pub(super) fn fixed_value(&self) -> Option<Value> {
        match self {
            Self::Literal(value) => Some(value.clone()),
            Self::Apply(Op::Negate, _) => self.constant(),
            _ => None,
        }
    }

    /// Lists the fields of which it is one, but for its case, unless it is a default. False if it may be anything else.
    fn find_sources<'a>(&'a self, fields: &mut Vec<&'a Text>, has_default: &mut bool) -> bool {
        match self {
            Self::Field(field) => fields.push(&field.name),
            Self::Literal(_) => *has_default = true,
            Self::Apply(Op::Call(function), operands) if function.body().returns_an_argument() => {
                return operands.iter().all(|operand| operand.find_sources(fields, has_default));
            }
            _ => return false,
        }
        true
    }
}

/// What a value needs in order to compare so with a constant.
fn probe(comparison: Comparison, constant: &Value) -> Probe {
    use Comparison::{AtLeast, AtMost, Equal, Greater, Less};
    let bound = constant.as_f64().filter(|_| constant.as_str().is_none()).map(f64::to_bits);
    match (comparison, constant, bound) {
        // A time equals every text that spells it.
        (Equal, ..) if constant.as_time().is_some() => Probe::Present,
        (Equal, ..) if let Some(key) = equality_key(constant) => Probe::Number(key),
        (Equal, Value::Text(text), _) => {
            let mut folded = Vec::with_capacity(text.len() + 2);
            fold_whole(text, &mut folded);
            Probe::Text(folded.into())
        }
        // Rounding to a real number may make unequal numbers equal, so the bounds are never strict.
        (Greater | AtLeast, _, Some(bound)) => Probe::AtLeast(bound),
        (Less | AtMost, _, Some(bound)) => Probe::AtMost(bound),
        _ => Probe::Present,
    }
}
