//! Conditions that are not linear: those that bounds decide, those on a position, and the rest.

use cep_core::expr::{Builtin, Comparison, Op};

use super::{
    Formula, Linear, Term,
    formula::Shape,
    plane::Containment,
    term::{Call, Operation},
};

impl Formula {
    /// That a term that is not linear is true, taken as decided if the other outcome's chance is `negligible` or less.
    pub(super) fn test(term: Term, negligible: f64) -> Self {
        if let Some(truth) = term.sure_truth(negligible) {
            return truth.into();
        }
        let Some(containment) = term.containment(negligible) else { return Self::of(Shape::Test(term)) };
        if let Some((coordinate, crossings)) = containment.on_a_line() {
            let band = |&[low, high]: &[f64; 2]| Self::band(coordinate.clone(), low, high, negligible);
            return Self::any(crossings.as_chunks().0.iter().map(band));
        }
        match containment.chance(negligible) {
            Some(mass) if mass.yes <= negligible => Self::False,
            Some(mass) if mass.no <= negligible => Self::True,
            Some(mass) => Self::of(Shape::Region(term, mass)),
            None => Self::of(Shape::Test(term)),
        }
    }
}

impl Term {
    /// Reads `in_polygon(…)` or `distance_km(…) < r`.
    pub(super) fn containment(&self, negligible: f64) -> Option<Containment> {
        let Operation::Call(Call { op, operands }) = self.operation()? else { return None };
        let is_continuous = |it: &Linear| it.form.0.iter().all(|(variable, _)| variable.law.as_rounded().is_none());
        let coordinate = |term| Self::combine([(1.0, term)]).filter(is_continuous);
        match (op, &operands[..]) {
            (Op::Call(function), [x, y, _]) => {
                Containment::in_area([coordinate(x)?, coordinate(y)?], function.area()?, negligible)
            }
            (Op::Compare(Comparison::Less), [distance, Self::Known(radius)]) => {
                let [a, b, c, d] = distance.ends_of_distance()?.each_ref().map(coordinate);
                Containment::within([a?, b?], [c?, d?], radius.as_f64()?)
            }
            _ => None,
        }
    }

    /// The coordinates of the two points, if it is a distance.
    fn ends_of_distance(&self) -> Option<&[Self; 4]> {
        let Operation::Call(Call { op: Op::Call(function), operands }) = self.operation()? else { return None };
        operands.as_array().filter(|_| function.builtin() == Some(Builtin::DistanceKm))
    }

    /// Whether it is a distance that is never missing, and almost never equal to a given number.
    pub(super) fn is_continuous_distance(&self) -> bool {
        let is_continuous = |end: &Self| matches!(end, Self::Linear(linear) if linear.form.tie() == 0.0);
        self.ends_of_distance().is_some_and(|ends| ends.iter().any(is_continuous)) && self.is_of_a_position()
    }

    /// Whether it calls `distance_km` or `in_polygon`, or is computed from such a call.
    pub(super) fn reads_a_position(&self) -> bool {
        let Some(Operation::Call(call)) = self.operation() else { return false };
        self.is_of_a_position() || call.operands.iter().any(Self::reads_a_position)
    }

    /// Whether it is `distance_km` or `in_polygon` of numbers, which is never missing.
    pub(super) fn is_of_a_position(&self) -> bool {
        let Some(Operation::Call(Call { op: Op::Call(function), operands })) = self.operation() else { return false };
        let count = match function.builtin() {
            Some(Builtin::DistanceKm) => 4,
            Some(Builtin::InPolygon) => 2,
            _ => return false,
        };
        let is_number = |term: &Self| term.known().map_or(term.operation().is_none(), |it| it.as_f64().is_some());
        operands.iter().take(count).all(is_number)
    }
}
