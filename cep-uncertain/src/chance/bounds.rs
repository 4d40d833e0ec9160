//! Interval arithmetic, which decides cheaply what is all but certain.

use cep_core::{
    Value,
    expr::{Arithmetic, Builtin, Comparison, Op, distance_km},
};
use smallvec::SmallVec;

use super::{
    Gather, Law, Linear, Term, normal_quantile,
    plane::{KM_PER_DEGREE, Outline},
    term::{Call, Operation},
};

/// The range of a number that is not missing. False is 0 and true is 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub fn around(centre: f64, reach: f64) -> Self {
        Self::new(centre - reach, centre + reach)
    }

    /// None unless the value is a number.
    pub fn of_value(value: &Value) -> Option<Self> {
        match *value {
            Value::Float(number) => Some(number),
            Value::Int(number) => cep_core::exact_float(number),
            _ => None,
        }
        .map(|number| Self::new(number, number))
    }

    fn of_truth(truth: Option<bool>) -> Self {
        truth.map_or(Self::new(0.0, 1.0), |truth| Self::around(truth.into(), 0.0))
    }

    /// The truth value of a condition, if it can have only one.
    pub fn truth(self) -> Option<bool> {
        (self.low == self.high).then_some(self.low == 1.0)
    }

    pub fn centre(self) -> f64 {
        self.low.midpoint(self.high)
    }

    pub fn reach(self) -> f64 {
        (self.high - self.low) / 2.0
    }

    /// Whether it has a point in common with the stretch between two numbers.
    #[inline]
    pub fn meets(self, a: f64, b: f64) -> bool {
        (self.low <= a || self.low <= b) && (a <= self.high || b <= self.high)
    }

    /// Its image under a function that only rises, or only falls.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let (a, b) = (function(self.low), function(self.high));
        if a <= b { Self::new(a, b) } else { Self::new(b, a) }
    }

    /// The same for a function of two arguments that does so in each.
    fn combine(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        self.map(|x| function(x, other.low)).hull(self.map(|x| function(x, other.high)))
    }

    fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    fn abs(self) -> Self {
        Self::new(self.low.max(-self.high).max(0.0), self.high.max(-self.low))
    }

    /// The bounds of an operator's result, from those of its operands. None if it may be missing, or they are unknown.
    pub fn apply(op: &Op, count: usize, operand: impl Fn(usize) -> Option<Self>) -> Option<Self> {
        let first = operand(0)?;
        let fold = |function: fn(f64, f64) -> f64| {
            (1..count).try_fold(first, |all, index| Some(all.combine(operand(index)?, function)))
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
                Builtin::Coalesce => first,
                Builtin::Sqrt | Builtin::Floor | Builtin::Round => {
                    let fixed = |index| operand(index).filter(|it| it.low == it.high).map(|it| it.low);
                    let others = (1..count).map(fixed).collect::<Option<SmallVec<[f64; 1]>>>()?;
                    let argument = |x, index: usize| Value::from(if index == 0 { x } else { others[index - 1] });
                    first.map(|x| op.apply(count, |index| argument(x, index)).as_f64().unwrap_or(f64::NAN))
                }
                Builtin::DistanceKm => distance([first, operand(1)?], [operand(2)?, operand(3)?]),
                Builtin::InPolygon => {
                    let (area, window) = (function.area()?, [first, operand(1)?]);
                    let is_clear = Outline::misses(area, window);
                    Self::of_truth(is_clear.then(|| area.contains(window[0].centre(), window[1].centre())))
                }
                _ => return None,
            },
            _ => return None,
        };
        result.finite()
    }

    pub fn finite(self) -> Option<Self> {
        (self.high - self.low).is_finite().then_some(self)
    }

    fn compare(self, comparison: Comparison, other: Self) -> Option<bool> {
        let orders = [self.low.partial_cmp(&other.high)?, self.high.partial_cmp(&other.low)?];
        let [least, most] = orders.map(|order| comparison.accepts(order));
        (least == most && (orders[0] == orders[1] || !comparison.is_equality())).then_some(least)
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

impl Linear {
    /// Its range while each variable, or the sum of the normal ones, has a normal score of at most this size.
    pub(super) fn bounds(&self, score: f64) -> Bounds {
        let (mut sum, mut variance) = (Bounds::around(self.constant, 0.0), 0.0);
        for (variable, weight) in &self.form.0 {
            if matches!(variable.law, Law::Normal) {
                variance += weight * weight;
            } else {
                let own = variable.law.range(score).map(|x| weight * x);
                sum = Bounds::new(sum.low + own.low, sum.high + own.high);
            }
        }
        let reach = score * variance.sqrt();
        Bounds::new(sum.low - reach, sum.high + reach)
    }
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
