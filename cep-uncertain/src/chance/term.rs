//! The values of expressions over variables. The constructors compute whatever is known, and keep
//! what is linear linear.

use std::hash::BuildHasher;

use cep_automata::automaton::Aggregate;
use cep_core::{
    Value,
    aggregates::Fraction,
    expr::{Arithmetic, Builtin, Comparison, Expr, Op},
};
use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use super::{
    Formula, Linear,
    formula::{Ids, union},
    mix,
    shared::{self, Shared},
};

/// A value that may depend on variables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Term {
    Known(Value),
    /// A number that is never missing. Its form is not empty.
    Linear(Linear),
    Compound(Shared<Compound>),
}

/// An operation, with what follows from it. Only the operation is saved.
#[derive(Debug, Serialize, Deserialize)]
#[serde(from = "Operation")]
pub(crate) struct Compound {
    pub(super) operation: Operation,
    #[serde(skip_serializing)]
    ids: Ids,
    #[serde(skip_serializing)]
    fingerprint: u64,
    #[serde(skip_serializing)]
    depth: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Operation {
    Call(Call),
    /// Sums up the members whose condition holds.
    Gather(Gather, Vec<(Formula, Term)>),
}

/// Arithmetic, a comparison or a function, and its operands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "(String, Vec<Term>)", into = "(String, Vec<Term>)")]
pub(super) struct Call {
    pub op: Op,
    pub operands: Vec<Term>,
}

/// How members are summed up. All but `Choice` leave missing values out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Gather {
    /// The first member.
    Choice,
    Count,
    CountDistinct,
    Sum,
    Avg,
    Min,
    Max,
    MinText,
    MaxText,
    Stddev,
    Percentile(f64),
}

impl Gather {
    pub(super) fn fold(self, mut values: impl Iterator<Item = Value>) -> Value {
        let aggregate = match self {
            Self::Choice => return values.next().unwrap_or_default(),
            Self::Count => Aggregate::Count,
            Self::CountDistinct => Aggregate::CountDistinct,
            Self::Sum => Aggregate::Sum,
            Self::Avg => Aggregate::Avg,
            Self::Min => Aggregate::Min,
            Self::Max => Aggregate::Max,
            Self::MinText => Aggregate::MinText,
            Self::MaxText => Aggregate::MaxText,
            Self::Stddev => Aggregate::Stddev,
            Self::Percentile(fraction) => Aggregate::Percentile(Fraction::new(fraction).unwrap_or(Fraction::HALF)),
        };
        aggregate.of(values)
    }

    fn fingerprint(self) -> u64 {
        let kind = FixedState::default().hash_one(std::mem::discriminant(&self));
        mix(kind, if let Self::Percentile(fraction) = self { fraction.to_bits() } else { 0 })
    }
}

impl From<Operation> for Compound {
    fn from(operation: Operation) -> Self {
        let (mut ids, mut depth) = (Vec::new(), 0);
        let fingerprint = match &operation {
            Operation::Call(Call { op, operands }) => {
                operands.iter().fold(text_fingerprint(name_of(op)), |print, term| {
                    ids.extend(term.ids());
                    depth = depth.max(term.depth());
                    // A polygon is long, and this fingerprint need not be the same on another machine.
                    let of_text = term.known().and_then(Value::as_str).map(|text| FixedState::default().hash_one(text));
                    mix(print, of_text.unwrap_or_else(|| term.fingerprint()))
                })
            }
            Operation::Gather(gather, members) => members.iter().fold(gather.fingerprint(), |print, (counts, term)| {
                ids.extend(counts.ids().iter().copied().chain(term.ids()));
                depth = depth.max(counts.depth()).max(term.depth());
                mix(mix(print, counts.fingerprint()), term.fingerprint())
            }),
        };
        Self { operation, ids: union([&ids[..]]), fingerprint, depth: depth + 1 }
    }
}

impl From<Linear> for Term {
    fn from(linear: Linear) -> Self {
        if linear.form.0.is_empty() || !linear.constant.is_finite() {
            linear.constant.into()
        } else {
            Self::Linear(linear)
        }
    }
}

impl From<f64> for Term {
    fn from(number: f64) -> Self {
        Self::Known(number.into())
    }
}

impl Term {
    pub const MISSING: Self = Self::Known(Value::Missing);

    /// True if `is_true` holds, false if `is_false` does, and otherwise missing.
    pub fn truth(is_true: Formula, is_false: Formula) -> Self {
        Self::gather(Gather::Choice, vec![(is_true, Self::Known(true.into())), (is_false, Self::Known(false.into()))])
    }

    /// Applies an operator that is not one of logic.
    pub fn apply(op: &Op, operands: &[Self]) -> Self {
        if operands.iter().all(|operand| operand.known().is_some()) {
            return Self::Known(op.apply(operands.len(), |index| operands[index].known().cloned().unwrap_or_default()));
        }
        let each = || operands.iter().map(|operand| (Formula::True, operand.clone()));
        let negated = |term: &Self| Self::arithmetic(term, Arithmetic::Multiply, &Self::Known(Value::Int(-1)));
        match (op, operands) {
            (Op::Negate, [term]) => negated(term),
            (Op::Arithmetic(arithmetic), [left, right]) => Self::arithmetic(left, *arithmetic, right),
            (Op::Call(function), [first, ..]) => match function.builtin() {
                Some(Builtin::Abs) => {
                    Self::gather(Gather::Max, each().chain([(Formula::True, negated(first))]).collect())
                }
                Some(Builtin::Least) => Self::gather(Gather::Min, each().collect()),
                Some(Builtin::Greatest) => Self::gather(Gather::Max, each().collect()),
                Some(Builtin::ToFloat) if matches!(first, Self::Linear(_)) => first.clone(),
                Some(Builtin::Coalesce) => Self::first_present(each()),
                _ => Self::by_class(op, operands),
            },
            _ => Self::by_class(op, operands),
        }
    }

    /// Applies an operator to each value of an operand that has only a few, if the others are known.
    fn by_class(op: &Op, operands: &[Self]) -> Self {
        let mut unknown = operands.iter().enumerate().filter(|(_, operand)| operand.known().is_none());
        if let (Some((index, only)), None) = (unknown.next(), unknown.next())
            && let Some(Operation::Gather(Gather::Choice, members)) = only.operation()
            && members.iter().all(|(_, value)| value.known().is_some())
        {
            let mut operands = operands.to_vec();
            let cases = members.iter().cloned().chain([(Formula::True, Self::MISSING)]).map(|(counts, value)| {
                operands[index] = value;
                (counts, Self::apply(op, &operands))
            });
            return Self::gather(Gather::Choice, cases.collect());
        }
        Self::call(op.clone(), operands.to_vec())
    }

    pub fn arithmetic(left: &Self, arithmetic: Arithmetic, right: &Self) -> Self {
        let number = |term: &Self| term.known().and_then(Value::as_f64);
        let linear = match (left, arithmetic, right) {
            (Self::Known(left), _, Self::Known(right)) => return Self::Known(arithmetic.apply(left, right)),
            _ if left.is_missing() || right.is_missing() => return Self::MISSING,
            (_, Arithmetic::Add, _) => Self::combine([(1.0, left), (1.0, right)]),
            (_, Arithmetic::Subtract, _) => Self::combine([(1.0, left), (-1.0, right)]),
            (_, Arithmetic::Divide, _) if number(right) == Some(0.0) => return Self::MISSING,
            (_, Arithmetic::Divide, _) => number(right).and_then(|divisor| Self::combine([(divisor.recip(), left)])),
            (Self::Known(_), _, term) | (term, _, _) => {
                number(left).or(number(right)).and_then(|factor| Self::combine([(factor, term)]))
            }
        };
        linear.map_or_else(|| Self::call(Op::Arithmetic(arithmetic), vec![left.clone(), right.clone()]), Self::from)
    }

    /// A weighted sum, if every part is a known number or linear.
    #[inline]
    pub(super) fn combine<'a>(parts: impl IntoIterator<Item = (f64, &'a Self)>) -> Option<Linear> {
        let mut sum = Linear::default();
        for (factor, part) in parts {
            match part {
                Self::Known(value) => sum.constant += factor * value.as_f64()?,
                Self::Linear(linear) => sum.add(factor, linear),
                Self::Compound(_) => return None,
            }
        }
        Some(sum)
    }

    /// The first member that is not missing.
    pub fn first_present(members: impl Iterator<Item = (Formula, Self)>) -> Self {
        Self::gather(Gather::Choice, members.map(|(counts, term)| (counts.and(term.is_present()), term)).collect())
    }

    pub fn gather(gather: Gather, mut members: Vec<(Formula, Self)>) -> Self {
        members.retain(|(counts, term)| !counts.is_false() && (gather == Gather::Choice || !term.is_missing()));
        if gather == Gather::Count {
            let counted = members.into_iter().map(|(counts, term)| (counts.and(term.is_present()), 1.0.into()));
            members = counted.collect();
        } else if gather == Gather::Choice
            && let Some(sure) = members.iter().position(|(counts, _)| counts.is_true())
        {
            members.truncate(sure + 1);
            if members.iter().all(|(_, term)| term.fingerprint() == members[sure].1.fingerprint()) {
                return members.swap_remove(sure).1;
            }
        }
        if members.iter().all(|(counts, _)| counts.is_true()) {
            let terms = members.iter().map(|(_, term)| term);
            if terms.clone().all(|term| term.known().is_some()) {
                return Self::Known(gather.fold(terms.filter_map(Self::known).cloned()));
            }
            let share = if gather == Gather::Avg { (members.len() as f64).recip() } else { 1.0 };
            if matches!((gather, members.len()), (Gather::Sum | Gather::Avg, _) | (Gather::Min | Gather::Max, 1))
                && let Some(sum) = Self::combine(terms.map(|term| (share, term)))
            {
                return sum.into();
            }
        }
        Self::Compound(Shared::new(Operation::Gather(gather, members).into()))
    }

    pub(super) fn call(op: Op, operands: Vec<Self>) -> Self {
        Self::Compound(Shared::new(Operation::Call(Call { op, operands }).into()))
    }

    #[inline]
    pub fn known(&self) -> Option<&Value> {
        if let Self::Known(value) = self { Some(value) } else { None }
    }

    pub(super) fn operation(&self) -> Option<&Operation> {
        if let Self::Compound(compound) = self { Some(&compound.operation) } else { None }
    }

    pub(super) fn is_missing(&self) -> bool {
        self.known().is_some_and(Value::is_missing)
    }

    fn may_be_discrete(&self) -> bool {
        if let Self::Linear(linear) = self { linear.form.tie() > 0.0 } else { self.operation().is_some() }
    }

    /// That it is not missing.
    pub fn is_present(&self) -> Formula {
        match self.operation() {
            None => (!self.is_missing()).into(),
            Some(Operation::Gather(Gather::Count | Gather::CountDistinct | Gather::Sum, _)) => Formula::True,
            Some(Operation::Gather(Gather::Choice, members)) => chosen(members, Self::is_present),
            Some(Operation::Gather(Gather::Stddev, members)) => Formula::tally(
                members.iter().map(|(counts, term)| counts.clone().and(term.is_present())),
                2,
                usize::MAX,
            ),
            Some(Operation::Gather(_, members)) => {
                Formula::any(members.iter().map(|(counts, term)| counts.clone().and(term.is_present())))
            }
            // A division by something uncertain is almost never by zero, unless that is a count, an `int` or the like.
            Some(Operation::Call(Call { op: Op::Arithmetic(arithmetic), operands }))
                if *arithmetic != Arithmetic::Divide || !operands[1].may_be_discrete() =>
            {
                Formula::all(operands.iter().map(Self::is_present))
            }
            Some(Operation::Call(_)) if self.is_of_a_position() => Formula::True,
            Some(Operation::Call(_)) => !Formula::test(Self::call(Op::IsMissing, vec![self.clone()]), 0.0),
        }
    }

    /// That it has this truth value, taken as decided if the other outcome's chance is `negligible` or less.
    pub fn is(&self, truth: bool, negligible: f64) -> Formula {
        match self.operation() {
            None => (self.known().and_then(Value::as_bool) == Some(truth)).into(),
            Some(Operation::Gather(Gather::Choice, members)) => chosen(members, |term| term.is(truth, negligible)),
            Some(_) if truth || self.is_of_a_position() => Formula::test(self.clone(), negligible).negated_if(!truth),
            Some(_) => Formula::test(Self::call(Op::Not, vec![self.clone()]), negligible),
        }
    }

    pub(super) fn ids(&self) -> Ids {
        match self {
            Self::Known(_) => Ids::new(),
            Self::Linear(linear) => linear.form.ids().collect(),
            Self::Compound(compound) => compound.ids.clone(),
        }
    }

    pub(super) fn depth(&self) -> u32 {
        if let Self::Compound(compound) = self { compound.depth } else { 0 }
    }

    /// The same for terms that are built alike.
    pub fn fingerprint(&self) -> u64 {
        match self {
            Self::Known(Value::Int(number)) => mix(6, *number as u64),
            Self::Known(Value::Float(number)) => mix(7, number.to_bits()),
            Self::Known(Value::Text(text)) => text_fingerprint(text),
            Self::Known(Value::Bool(truth)) => mix(8, u64::from(*truth)),
            Self::Known(Value::Time(time)) => mix(9, time.as_nanos() as u64),
            Self::Known(Value::Duration(span)) => mix(10, span.as_nanos() as u64),
            Self::Known(_) => 11,
            Self::Linear(linear) => linear.fingerprint(),
            Self::Compound(compound) => compound.fingerprint,
        }
    }
}

/// That the first member whose condition holds passes a test.
pub(super) fn chosen(members: &[(Formula, Term)], test: impl Fn(&Term) -> Formula) -> Formula {
    members.iter().rfold(Formula::False, |later, (counts, term)| counts.clone().choose(test(term), later))
}

fn text_fingerprint(text: &str) -> u64 {
    let (words, rest) = text.as_bytes().as_chunks();
    let rest = rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
    words.iter().map(|word| u64::from_le_bytes(*word)).chain([rest]).fold(12, mix)
}

fn name_of(op: &Op) -> &str {
    match op {
        Op::Arithmetic(arithmetic) => arithmetic.symbol(),
        Op::Compare(comparison) => comparison.symbol(),
        Op::CompareTexts(Comparison::Less) => "text <",
        Op::CompareTexts(Comparison::AtMost) => "text <=",
        Op::CompareTexts(Comparison::Greater) => "text >",
        Op::CompareTexts(_) => "text >=",
        Op::Call(function) => function.name(),
        Op::IsMissing => "is missing",
        _ => "is false",
    }
}

impl From<Call> for (String, Vec<Term>) {
    fn from(call: Call) -> Self {
        (name_of(&call.op).to_owned(), call.operands)
    }
}

impl TryFrom<(String, Vec<Term>)> for Call {
    type Error = String;

    fn try_from((name, operands): (String, Vec<Term>)) -> Result<Self, String> {
        use {Arithmetic::*, Comparison::*};
        let arithmetic = [Add, Subtract, Multiply, Divide].map(Op::Arithmetic);
        let comparisons = [Equal, NotEqual, Less, AtMost, Greater, AtLeast].map(Op::Compare);
        let of_texts = [Less, AtMost, Greater, AtLeast].map(Op::CompareTexts);
        let mut operators = arithmetic.into_iter().chain(comparisons).chain(of_texts).chain([Op::IsMissing, Op::Not]);
        if let Some(op) = operators.find(|op| name_of(op) == name) {
            let arity = if matches!(op, Op::IsMissing | Op::Not) { 1 } else { 2 };
            return (operands.len() == arity).then_some(Self { op, operands }).ok_or(format!("`{name}` takes {arity}"));
        }
        let arguments = operands.iter().map(|operand| Expr::Literal(operand.known().cloned().unwrap_or_default()));
        match shared::functions().call(&name, arguments.collect()) {
            Ok(Expr::Apply(op, _)) => Ok(Self { op, operands }),
            _ => Err(format!("no function `{name}`")),
        }
    }
}
