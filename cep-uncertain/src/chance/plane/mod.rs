//! The chance that an uncertain position lies in a circle or a polygon.
//!
//! At one latitude a region is a few intervals of longitude, whose chance has a closed form. That leaves one
//! integral, over latitude, which is cut wherever the boundary has a corner or sweeps quickly past the position.
//! Normal errors mostly allow a quicker way.

mod disc;
mod outline;
mod shadows;

use std::f64::consts::PI;

use cep_core::expr::Area;
use smallvec::SmallVec;

use self::disc::Disc;
pub(super) use self::{disc::KM_PER_DEGREE, outline::Outline};
use super::{Bounds, Chance, Law, Linear, Variable, law::FAR_SCORE, normal::LAST_SCORE, quadrature::integrate};

/// The axes, as indices.
const LON: usize = 0;
const LAT: usize = 1;

/// Past this many even strips, the adaptive rule is the quicker.
const MAX_STRIPS: f64 = 200.0;

/// Where a line enters and leaves a region, in order.
type Crossings = SmallVec<[f64; 8]>;

enum Region {
    Disc(Disc),
    Outline(Outline),
}

/// That a position lies in a region.
pub(super) struct Containment {
    position: [Linear; 2],
    region: Region,
}

/// A coordinate, as `centre + scale * variable`.
struct Coordinate<'a> {
    centre: f64,
    scale: f64,
    law: &'a Law,
}

impl<'a> Coordinate<'a> {
    fn of(linear: &'a Linear) -> Option<Self> {
        let (scale, law) = match &linear.form.0[..] {
            [(variable, weight)] => (*weight, &variable.law),
            [(variable, _), ..] if linear.form.is_normal() => (linear.form.moments()?.1, &variable.law),
            _ => return None,
        };
        Some(Self { centre: linear.constant, scale, law })
    }

    #[inline]
    fn below(&self, x: f64) -> Chance {
        self.law.tails((x - self.centre) / self.scale).negated_if(self.scale < 0.0)
    }

    #[inline]
    fn density(&self, x: f64) -> f64 {
        self.law.density((x - self.centre) / self.scale) / self.scale.abs()
    }

    fn landmarks(&self) -> impl Iterator<Item = f64> {
        self.law.landmarks().iter().map(|mark| self.centre + self.scale * mark)
    }

    /// The chance of lying between a crossing that enters and the next.
    #[inline]
    fn inside(&self, crossings: &[f64]) -> Chance {
        let (mut sums, mut before) = ([0.0; 2], Chance::IMPOSSIBLE);
        for (index, below) in crossings.iter().map(|&x| self.below(x)).chain([Chance::CERTAIN]).enumerate() {
            sums[index % 2] += Chance::between(before, below).yes;
            before = below;
        }
        Chance::new(sums[1], sums[0])
    }
}

impl Region {
    /// Its crossings with the line on which one axis has a value.
    #[inline]
    fn crossings(&self, axis: usize, value: f64) -> Crossings {
        match self {
            Self::Disc(disc) => disc.chord(axis, value).into_iter().flatten().collect(),
            Self::Outline(outline) => outline.crossings(axis, value),
        }
    }

    /// The values on an axis at which its crossings start, end or bend.
    fn corners(&self, axis: usize) -> Vec<f64> {
        match self {
            Self::Disc(disc) => vec![disc.extent(axis).low, disc.extent(axis).high],
            Self::Outline(outline) => outline.corners(axis).collect(),
        }
    }
}

impl Containment {
    /// What has only a `negligible` chance of mattering may be left out.
    pub fn in_area(position: [Linear; 2], area: &Area, negligible: f64) -> Option<Self> {
        Some(Self { region: Region::Outline(Outline::within(area, &position, score(negligible))?), position })
    }

    /// That two points are less than a distance apart.
    pub fn within(from: [Linear; 2], to: [Linear; 2], km: f64) -> Option<Self> {
        Disc::between(from, to, km).map(|(position, disc)| Self { position, region: Region::Disc(disc) })
    }

    /// If one coordinate is known: the other, and where it enters and leaves the region.
    pub fn on_a_line(&self) -> Option<(&Linear, Crossings)> {
        let axis = self.position.iter().position(|coordinate| coordinate.form.0.is_empty())?;
        Some((&self.position[1 - axis], self.region.crossings(axis, self.position[axis].constant)))
    }

    /// The values of a variable at which the chance, given that variable, may bend or change fast.
    pub fn bends(&self, id: u64) -> Vec<f64> {
        let Some(axis) = self.position.iter().position(|coordinate| coordinate.form.ids().eq([id])) else {
            return Vec::new();
        };
        let (own, other) = (&self.position[axis], Coordinate::of(&self.position[1 - axis]));
        self.cuts(axis, other.as_ref()).into_iter().map(|cut| (cut - own.constant) / own.form.weight_of(id)).collect()
    }

    fn cuts(&self, axis: usize, other: Option<&Coordinate<'_>>) -> Vec<f64> {
        let mut cuts = self.region.corners(axis);
        cuts.extend(other.iter().flat_map(|it| it.landmarks()).flat_map(|mark| self.region.crossings(1 - axis, mark)));
        cuts
    }

    /// To within a `negligible` chance or a millionth of the result. None unless each coordinate has a density of its own.
    pub fn chance(&self, negligible: f64) -> Option<Chance> {
        if self.position[LON].form.ids().any(|id| self.position[LAT].form.weight_of(id) != 0.0) {
            return None;
        }
        let (lon, lat) = (Coordinate::of(&self.position[LON])?, Coordinate::of(&self.position[LAT])?);
        let extent = match &self.region {
            Region::Disc(disc) => disc.extent(LAT),
            Region::Outline(outline) => outline.extent(LAT),
        };
        let score = score(negligible);
        let plausible = self.position[LAT].bounds(score);
        let (low, high) = (extent.low.max(plausible.low), extent.high.min(plausible.high));
        if low >= high {
            return Some(Chance::IMPOSSIBLE);
        }
        let axes = [&lon, &lat];
        let quickly = match &self.region {
            _ if score != FAR_SCORE || !axes.iter().all(|it| matches!(it.law, Law::Normal)) => None,
            Region::Disc(disc) => around(disc, axes, (low, high)),
            Region::Outline(outline) => {
                shadows::chance(&outline.mapped(|axis, x| (x - axes[axis].centre) / axes[axis].scale.abs()))
            }
        };
        if quickly.is_some() {
            return quickly;
        }
        let mut cuts = self.cuts(LAT, Some(&lon));
        cuts.extend(lat.landmarks());
        cuts.retain(|cut| low < *cut && *cut < high);
        cuts.extend([low, high]);
        cuts.sort_by(f64::total_cmp);
        let outside = Chance::between(lat.below(low), lat.below(high)).no;

        // A chord grows as a square root from each end of a disc, but smoothly in the angle around it.
        let (is_round, centre, radius) = (matches!(self.region, Region::Disc(_)), extent.centre(), extent.reach());
        if is_round {
            cuts.iter_mut().for_each(|cut| *cut = ((*cut - centre) / radius).clamp(-1.0, 1.0).asin());
        }
        let integrand = |t: f64| {
            let (y, stretch) = if is_round { (centre + radius * t.sin(), radius * t.cos()) } else { (t, 1.0) };
            let (chance, density) = (lon.inside(&self.region.crossings(LAT, y)), stretch * lat.density(y));
            density.is_finite().then_some([density * chance.yes, density * chance.no])
        };
        let [yes, no] = integrate(&cuts, [1e6 * negligible, 1e6 * negligible + outside], |_, _| None, integrand)?;
        // The lesser is the more exact.
        Some(if yes < 0.5 { Chance::new(yes, 1.0 - yes) } else { Chance::new(1.0 - no - outside, no + outside) })
    }
}

/// The chance of a disc under normal errors, to about 1e-13, from its latitudes between `low` and `high`. The integrand
/// is smooth and periodic in the angle around the disc, so the midpoint rule converges exponentially.
fn around(disc: &Disc, [lon, lat]: [&Coordinate<'_>; 2], (low, high): (f64, f64)) -> Option<Chance> {
    let extent = disc.extent(LAT);
    // The radius in standard deviations, on the axis where it is more.
    let size = f64::max(disc.extent(LON).reach() / lon.scale.abs(), extent.reach() / lat.scale.abs());
    let step = PI / (PI * (size + 3.5) / 0.75).ceil();
    let place = |y: f64| ((extent.centre() - y) / extent.reach()).clamp(-1.0, 1.0).acos() / step;
    let (first, count) = (place(low).floor(), place(high).ceil() - place(low).floor());
    let strip = |index: u32| {
        let (sine, cosine) = ((first + f64::from(index) + 0.5) * step).sin_cos();
        let y = extent.centre() - extent.reach() * cosine;
        let inside =
            disc.chord(LAT, y).map_or(0.0, |[west, east]| Chance::between(lon.below(west), lon.below(east)).yes);
        step * extent.reach() * sine * lat.density(y) * inside
    };
    let yes = (count < MAX_STRIPS).then(|| (0..count as u32).map(strip).sum::<f64>().min(1.0))?;
    Some(Chance::new(yes, 1.0 - yes))
}

/// The normal score past which errors are left out.
fn score(negligible: f64) -> f64 {
    if negligible >= 1e-11 { FAR_SCORE } else { LAST_SCORE }
}

/// The range that holds nearly all of a coordinate, even if its tails are heavy.
fn bulk(coordinate: &Linear) -> Bounds {
    let own = |(variable, weight): &(Variable, f64)| weight.abs() * variable.law.spread();
    Bounds::around(coordinate.constant, coordinate.form.0.iter().map(own).sum())
}
