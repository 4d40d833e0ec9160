//! `distance_km(lon1, lat1, lon2, lat2)`: the great-circle distance.

use super::{Arguments, Definition, Kinds, Returns, ScalarFunction, Signature};
use crate::{
    Value,
    expr::lane::{Lane, Operand},
};

pub const DISTANCE_KM: Definition = Definition {
    name: "distance_km",
    signature: Signature::new(4..=4, &[Kinds::NUMBER], Returns::Always(Kinds::NUMBER)),
    prepare: |_| Ok(Box::new(DistanceKm)),
};

struct DistanceKm;

impl ScalarFunction for DistanceKm {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        Some(distance_km(arguments.float(0)?, arguments.float(1)?, arguments.float(2)?, arguments.float(3)?).into())
    }

    fn call_on_columns<'a>(&self, argument: &dyn Fn(usize) -> Operand<'a>, len: usize, out: &mut Lane) -> bool {
        let [lon1, lat1, lon2, lat2] = [0, 1, 2, 3].map(argument);
        let cosine = |offset| lat2.number(offset).to_radians().cos();
        let fixed = matches!(lat2, Operand::Constant(_)).then(|| cosine(0));
        out.set_floats((0..len).map(|i| {
            let cos_lat2 = fixed.unwrap_or_else(|| cosine(i));
            distance_km_with_cosine(lon1.number(i), lat1.number(i), lon2.number(i), lat2.number(i), cos_lat2)
        }));
        true
    }
}

const EARTH_RADIUS_KM: f64 = 6371.0088;

/// The great-circle distance between two points in degrees, by the haversine formula.
#[inline]
pub fn distance_km(lon1: f64, lat1: f64, lon2: f64, lat2: f64) -> f64 {
    distance_km_with_cosine(lon1, lat1, lon2, lat2, lat2.to_radians().cos())
}

/// The same, for loops in which the second latitude is fixed.
#[inline]
fn distance_km_with_cosine(lon1: f64, lat1: f64, lon2: f64, lat2: f64, cos_lat2: f64) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let chord = haversine(lat2 - lat1) + lat1.to_radians().cos() * cos_lat2 * haversine(lon2 - lon1);
    2.0 * EARTH_RADIUS_KM * chord.clamp(0.0, 1.0).sqrt().asin()
}

#[test]
fn the_pole_is_a_quarter_of_the_way_round() {
    let quarter = super::tests::call("distance_km", &[0.into(), 0.into(), 0.into(), 90.into()]).unwrap();
    assert!((quarter.as_f64().unwrap() - 6371.0088 * std::f64::consts::FRAC_PI_2).abs() < 1e-9);
}
