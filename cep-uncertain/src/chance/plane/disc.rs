//! The points within a great-circle distance of a centre.

use super::{LAT, LON, bulk};
use crate::chance::{Bounds, Linear};

pub(in crate::chance) const KM_PER_DEGREE: f64 = 6371.0088 * std::f64::consts::PI / 180.0;
/// How far a coordinate may stray, in degrees, before it might reach a disc the other way round the globe.
const MAX_STRAY: f64 = 10.0;
/// How much the scale of longitude may change across a disc whose centre is uncertain too. The chance is then
/// off by at most a tenth of this.
const MAX_DISTORTION: f64 = 1e-3;

/// It holds no pole.
pub(super) struct Disc {
    /// In degrees.
    centre: [f64; 2],
    /// In radians.
    radius: f64,
    /// The sine and the cosine of the centre's latitude.
    latitude: (f64, f64),
}

impl Disc {
    /// A position and a disc that it lies in when two points are less than a distance apart.
    pub fn between(from: [Linear; 2], to: [Linear; 2], km: f64) -> Option<([Linear; 2], Self)> {
        let is_known = |point: &[Linear; 2]| point.iter().all(|coordinate| coordinate.form.0.is_empty());
        let (mut position, other) = if is_known(&from) { (to, from) } else { (from, to) };
        let (degrees, mut centre) = ((km / KM_PER_DEGREE).max(0.0), other.each_ref().map(|it| bulk(it).centre()));
        if !is_known(&other) {
            // Nearby, moving one point is the same as moving the other the opposite way.
            let size = (degrees + bulk(&other[LAT]).reach()).to_radians();
            if size * centre[LAT].to_radians().tan().abs() > MAX_DISTORTION {
                return None;
            }
            for axis in [LON, LAT] {
                position[axis].add(-1.0, &Linear { constant: 0.0, form: other[axis].form.clone() });
            }
        }
        let [lon, lat] = position.each_ref().map(bulk);
        centre[LON] += 360.0 * ((lon.centre() - centre[LON]) / 360.0).round();
        let is_plain = centre[LAT].abs() + degrees < 90.0
            && lat.centre().abs() + 3.0 * lat.reach() < 90.0
            && lon.reach().max(lat.reach()) < MAX_STRAY;
        let latitude = centre[LAT].to_radians().sin_cos();
        is_plain.then(|| (position, Self { centre, radius: degrees.to_radians(), latitude }))
    }

    pub fn extent(&self, axis: usize) -> Bounds {
        let reach = if axis == LAT { self.radius } else { (self.radius.sin() / self.latitude.1).asin() };
        Bounds::around(self.centre[axis], reach.to_degrees())
    }

    /// Where it starts and ends along a parallel or a meridian.
    #[inline]
    pub fn chord(&self, axis: usize, value: f64) -> Option<[f64; 2]> {
        let (offset, (sine, cosine)) = ((value - self.centre[axis]).to_radians(), self.latitude);
        // `sin² a - sin² b`, which does not cancel in this form.
        let room = |a: f64, b: f64| (b.abs() < a).then(|| (a - b).sin() * (a + b).sin());
        let (middle, half) = if axis == LAT {
            let haversine = room(self.radius / 2.0, offset / 2.0)? / (value.to_radians().cos() * cosine);
            (self.centre[LON], 2.0 * haversine.sqrt().asin())
        } else {
            // The meridian's nearest point to the centre, and how far that is.
            let (nearest, across) = (sine.atan2(cosine * offset.cos()), (cosine * offset.sin()).asin());
            let room = room(self.radius, across).filter(|_| offset.cos() > 0.0)?;
            (nearest.to_degrees(), (room.sqrt() / across.cos()).asin())
        };
        Some([middle - half.to_degrees(), middle + half.to_degrees()])
    }
}
