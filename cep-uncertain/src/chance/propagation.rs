//! Interval arithmetic, which decides cheaply what is all but certain.

use cep_core::{
    Value,
    expr::{Arithmetic, Builtin, Op, distance_km},
};
use smallvec::SmallVec;

use super::{
    Bounds, Gather, Term, normal_quantile,
    plane::{KM_PER_DEGREE, Outline},
    term::{Call, Operation},
};

impl Bounds {
    /// The bounds of an operator's result, from those of its operands. None if it may be missing, or they are unknown.
    pub fn apply(op: &Op, count: usize, operand: impl Fn(usize) -> Option<Self>) -> Option<Self> {
        let first = operand(0)?;
        let fold = |function: fn(f64, f64) -> f64| {
            (1..count).try_fold(first, |all, index| Some(all.combine(operand(index)?, function)))
        };
        // For a function that only rises or only falls in its first argument, if the others are known.
        let monotone = |first: Self| {
            let fixed = |index| operand(index).filter(|it| it.low == it.high).map(|it| it.low);
            let others = (1..count).map(fixed).collect::<Option<SmallVec<[f64; 1]>>>()?;
            let argument = |x, index: usize| Value::from(if index == 0 { x } else { others[index - 1] });
            Some(first.map(|x| op.apply(count, |index| argument(x, index)).as_f64().unwrap_or(f64::NAN)))
        };
        let result = match op {
            Op::Negate => first.map(|x| -x),
            Op::Not => first.map(|x| 1.0 - x),
            Op::IsMissing => Self::of_truth(Some(false)),
            Op::Compare(comparison) => Self::of_truth(first.compare(*comparison, operand(1)?)),
            Op::Arithmetic(Arithmetic::Divide) if operand(1)?.meets(0.0, 0.0) => return None,
            Op::Arithmetic(arithmetic) => first.combine(operand(1)?, |a, b| arithmetic.on_floats(a, b)),
            Op::Call(function) => match function.builtin()? {
                Builtin::Abs => first.abs(),
                Builtin::Least => fold(f64::min)?,
                Builtin::Greatest => fold(f64::max)?,
                Builtin::Coalesce | Builtin::ToFloat => first,
                Builtin::Sqrt | Builtin::Ln | Builtin::Exp => monotone(first)?,
                Builtin::Floor | Builtin::Ceil | Builtin::Round | Builtin::ToInt => monotone(first)?,
                Builtin::Pow if !first.meets(0.0, 0.0) => monotone(first)?,
                Builtin::Pow if operand(1)?.low % 2.0 == 0.0 => monotone(first.abs())?,
                Builtin::DistanceKm => distance([first, operand(1)?], [operand(2)?, operand(3)?]),
                Builtin::InPolygon => Self::of_truth(Outline::holds(function.area()?, [first, operand(1)?])),
                _ => return None,
            },
            _ => return None,
        };
        result.finite()
    }
}

/// By the triangle inequality, from the distance between the centres of two boxes.
fn distance(from: [Bounds; 2], to: [Bounds; 2]) -> Bounds {
    let radius = |[lon, lat]: [Bounds; 2]| {
        // No less than the cosine of any of its latitudes.
        let square = lat.abs().low.to_radians().powi(2);
        let cosine = if lat.abs().high > 90.0 { 1.0 } else { 1.0 - square / 2.0 + square * square / 24.0 };
        ((lon.reach() * cosine).powi(2) + lat.reach().powi(2)).sqrt()
    };
    let between = distance_km(from[0].centre(), from[1].centre(), to[0].centre(), to[1].centre());
    let bounds = Bounds::around(between, KM_PER_DEGREE * (radius(from) + radius(to)));
    Bounds::new(bounds.low.max(0.0), bounds.high)
}

impl Term {
    /// The truth value that it has but for a `negligible` chance, if its bounds show one.
    pub(super) fn sure_truth(&self, negligible: f64) -> Option<bool> {
        let score = (negligible > 0.0).then(|| -normal_quantile(negligible / (4 * self.ids().len()) as f64))?;
        self.bounds(score)?.truth()
    }

    pub(super) fn bounds(&self, score: f64) -> Option<Bounds> {
        let (gather, members) = match self {
            Self::Known(value) => return Bounds::of_value(value),
            Self::Linear(linear) => return linear.bounds(score).finite(),
            Self::Compound(compound) => match &compound.operation {
                Operation::Call(Call { op, operands }) => {
                    return Bounds::apply(op, operands.len(), |index| operands[index].bounds(score));
                }
                Operation::Gather(gather, members) => (gather, members),
            },
        };
        let mut each = members.iter().map(|(counts, term)| Some((counts.is_true(), term.bounds(score)?)));
        let function: fn(f64, f64) -> f64 = match gather {
            Gather::Count | Gather::Sum => {
                return each.try_fold(Bounds::new(0.0, 0.0), |sum, member| {
                    let (is_sure, own) = member?;
                    Some(sum.combine(if is_sure { own } else { own.hull(Bounds::new(0.0, 0.0)) }, |a, b| a + b))
                });
            }
            Gather::Min => f64::min,
            Gather::Max => f64::max,
            _ => return None,
        };
        let mut each = each.map(|member| member.filter(|(is_sure, _)| *is_sure).map(|(_, own)| own));
        let first = each.next()??;
        each.try_fold(first, |all, own| Some(all.combine(own?, function)))
    }
}
