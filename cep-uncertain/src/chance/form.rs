//! Linear forms of independent variables, and their distributions in closed form.

use std::f64::consts::{PI, TAU};

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::{
    Bounds, Chance,
    law::Law,
    mix,
    normal::{normal_density, normal_tails},
};

/// One source of randomness. Variables with different ids are independent, and later readings have greater ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub id: u64,
    pub law: Law,
    /// Seeds its values in sampled worlds. Unlike its id, this is the same on any worker. If 0, the id serves.
    #[serde(deserialize_with = "super::shared::since_version_2")]
    pub seed: u64,
}

impl Variable {
    pub fn new(id: u64, law: Law) -> Self {
        Self { id, law, seed: 0 }
    }

    pub(super) fn stream(&self) -> u64 {
        if self.seed == 0 { self.id } else { self.seed }
    }
}

/// A weighted sum of variables, in order of id, with no weight of zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<(Variable, f64)>")]
pub(crate) struct Form(pub SmallVec<[(Variable, f64); 2]>);

impl TryFrom<Vec<(Variable, f64)>> for Form {
    type Error = &'static str;

    fn try_from(parts: Vec<(Variable, f64)>) -> Result<Self, Self::Error> {
        let is_ordered = parts.is_sorted_by(|(a, _), (b, _)| a.id < b.id);
        is_ordered.then(|| Self(parts.into())).ok_or("variables are out of order")
    }
}

/// A number plus a form.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Linear {
    pub constant: f64,
    pub form: Form,
}

/// Weights that differ by less than this share differ by rounding alone.
const ROUNDING: f64 = 1e-13;

impl Linear {
    pub fn new(constant: f64, variable: Variable, weight: f64) -> Self {
        Self { constant, form: Form(smallvec![(variable, weight)]) }
    }

    /// `self + factor * other`
    pub fn add(&mut self, factor: f64, other: &Self) {
        self.constant += factor * other.constant;
        for (variable, weight) in &other.form.0 {
            let (parts, added) = (&mut self.form.0, factor * weight);
            match parts.binary_search_by_key(&variable.id, |(own, _)| own.id) {
                Ok(index) if (parts[index].1 + added).abs() <= ROUNDING * added.abs() => drop(parts.remove(index)),
                Ok(index) => parts[index].1 += added,
                Err(index) if added != 0.0 => parts.insert(index, (variable.clone(), added)),
                Err(_) => {}
            }
        }
    }

    /// This, with a value in the place of a variable.
    pub fn pinned(&self, id: u64, value: f64) -> Self {
        Self { constant: self.constant + value * self.form.weight_of(id), form: self.form.without(id) }
    }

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

    pub(super) fn fingerprint(&self) -> u64 {
        mix(self.form.fingerprint(), self.constant.to_bits())
    }
}

impl Form {
    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|(variable, _)| variable.id)
    }

    pub fn weight_of(&self, id: u64) -> f64 {
        self.0.iter().find(|(variable, _)| variable.id == id).map_or(0.0, |(_, weight)| *weight)
    }

    pub fn without(&self, id: u64) -> Self {
        Self(self.0.iter().filter(|(variable, _)| variable.id != id).cloned().collect())
    }

    pub fn is_same(&self, other: &Self) -> bool {
        let same = |((a, x), (b, y)): (&(Variable, f64), &(Variable, f64))| {
            a.id == b.id && (x - y).abs() <= ROUNDING * x.abs()
        };
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(same)
    }

    pub fn is_normal(&self) -> bool {
        self.0.iter().all(|(variable, _)| matches!(variable.law, Law::Normal))
    }

    pub(super) fn fingerprint(&self) -> u64 {
        self.0.iter().fold(1, |print, (variable, weight)| mix(mix(print, variable.id), weight.to_bits()))
    }

    /// The mean and the standard deviation, if both exist.
    pub fn moments(&self) -> Option<(f64, f64)> {
        let (mean, variance) = self.0.iter().try_fold((0.0, 0.0), |(mean, variance), (variable, weight)| {
            let own = variable.law.moments()?;
            Some((mean + weight * own.0, variance + weight * weight * own.1))
        })?;
        Some((mean, f64::sqrt(variance)))
    }

    /// The chance of lying between two points, if there is a closed form.
    #[inline]
    pub fn mass(&self, low: f64, high: f64) -> Option<Chance> {
        let below_low = if low == f64::NEG_INFINITY { Chance::IMPOSSIBLE } else { self.tails(low)? };
        let below_high = if high == f64::INFINITY { Chance::CERTAIN } else { self.tails(high)? };
        Some(Chance::between(below_low, below_high))
    }

    /// The chance of being below `x`, if there is a closed form: for one variable of any law,
    /// for any sum of normal and uniform ones, and for most sums of rounded ones.
    pub fn tails(&self, x: f64) -> Option<Chance> {
        if let [(variable, weight)] = &self.0[..] {
            return Some(variable.law.tails(x / weight).negated_if(*weight < 0.0));
        }
        let (mut variance, mut centre, mut widths) = (0.0, 0.0, SmallVec::<[f64; 8]>::new());
        for (variable, weight) in &self.0 {
            match variable.law {
                Law::Normal => variance += weight * weight,
                Law::Uniform => {
                    centre += weight / 2.0;
                    widths.push(weight.abs());
                }
                Law::Other(_) => return None,
                Law::Rounded(_) => return self.discrete_tails(x),
            }
        }
        if widths.is_empty() {
            return Some(normal_tails(x / variance.sqrt()));
        }
        widths.sort_by(f64::total_cmp);
        // The sum is symmetric, so only its lower tail is ever computed.
        let (distance, deviation) = ((x - centre).abs(), variance.sqrt());
        let tail =
            inclusion_exclusion(&widths, deviation, distance).or_else(|| fourier(&widths, deviation, distance))?;
        Some(Chance::new(tail, 1.0 - tail).negated_if(x > centre))
    }
}

/// The chance that a centred sum of uniform variables and a normal one is below `-distance`, by the
/// Irwin-Hall formula. None if it has too many terms, or they cancel too much.
fn inclusion_exclusion(widths: &[f64], deviation: f64, distance: f64) -> Option<f64> {
    let unit = widths[widths.len() - 1];
    // The corners of the box that matter, each with its signed multiplicity.
    let mut corners: SmallVec<[(f64, f64); 8]> = smallvec![(widths.iter().sum::<f64>() / 2.0 - distance, 1.0)];
    for equal in widths.chunk_by(|a, b| b - a <= ROUNDING * b) {
        for index in 0..corners.len() {
            let (mut point, mut count) = corners[index];
            for taken in 0..equal.len() {
                point -= equal[0];
                count *= -((equal.len() - taken) as f64) / (taken + 1) as f64;
                if point > -40.0 * deviation {
                    corners.push((point, count));
                }
            }
        }
        if corners.len() > 4096 {
            return None;
        }
    }
    let volume: f64 = widths.iter().map(|width| width / unit).product();
    let terms =
        corners.iter().map(|(point, count)| count * repeated_integral(widths.len(), point / unit, deviation / unit));
    let (sum, magnitude) = terms.fold((0.0, 0.0), |(sum, magnitude), term| (sum + term, magnitude + term.abs()));
    (magnitude <= 1e6 * sum && (sum / volume).is_finite()).then_some(sum / volume)
}

/// `E[max(x - N, 0)^order] / order!` for a centred normal `N`: its distribution function, integrated `order` times.
fn repeated_integral(order: usize, x: f64, deviation: f64) -> f64 {
    if deviation == 0.0 {
        return (1..=order).map(|k| x.max(0.0) / k as f64).product();
    }
    let z = x / deviation;
    let mut value = normal_tails(z).yes;
    if z > -2.0 {
        let mut before = normal_density(z) / deviation;
        for k in 1..=order {
            (before, value) = (value, (x * value + deviation * deviation * before) / k as f64);
        }
    } else {
        // In the tail that recurrence cancels, so its ratios are found backwards, as a continued fraction.
        let mut ratio = 0.0;
        for k in (1..=order + 20 + (400.0 / (z * z)) as usize).rev() {
            ratio = 1.0 / ((k + 1) as f64 * ratio - z);
            value *= if k <= order { deviation * ratio } else { 1.0 };
        }
    }
    value
}

/// The same chance by the Fourier series of the density, which converges fast when there are many
/// variables. Its error is absolute, so it gives none in a far tail.
fn fourier(widths: &[f64], deviation: f64, distance: f64) -> Option<f64> {
    let period = (widths.iter().sum::<f64>() + 20.0 * deviation).max(2.0 * distance);
    let mut tail = 0.5 - distance / period;
    for n in (1..2000).map(f64::from) {
        let frequency = TAU * n / period;
        let damping = (-0.5 * (deviation * frequency).powi(2)).exp();
        let halves = widths.iter().map(|width| width * frequency / 2.0);
        if damping * halves.clone().map(|half| half.max(1.0).recip()).product::<f64>() < 1e-16 {
            return (tail > 1e-9).then_some(tail);
        }
        tail -=
            damping * halves.map(|half| half.sin() / half).product::<f64>() * (frequency * distance).sin() / (PI * n);
    }
    None
}
