//! The standard normal distribution, on which most of the time is spent.

use std::{
    f64::consts::{FRAC_1_SQRT_2, SQRT_2, TAU},
    sync::LazyLock,
};

use super::Chance;

/// Beyond this many standard deviations, a normal tail is too small for an `f64`.
pub(super) const LAST_SCORE: f64 = 38.5;
/// Beyond this many, a tail is lost in rounding beside 1.
const ROUNDED_AWAY: f64 = 8.5;
/// How many series the table has for each standard deviation, and in all.
const DENSITY: f64 = 32.0;
const SERIES: usize = 512;

/// The Taylor series of the upper tail around evenly spaced points, which are several times faster than `erfc`.
static TABLE: LazyLock<[[f64; 8]; SERIES]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let z = index as f64 / DENSITY;
        // The derivatives are the density times Hermite polynomials.
        let (mut series, mut hermite, mut factor) = ([exact_tail(z); 8], (0.0, 1.0), normal_density(z));
        for (order, coefficient) in (0..).map(f64::from).zip(&mut series[1..]) {
            factor /= -(order + 1.0) * DENSITY;
            *coefficient = factor * hermite.1;
            hermite = (hermite.1, z * hermite.1 - order * hermite.0);
        }
        series
    })
});

fn exact_tail(z: f64) -> f64 {
    0.5 * libm::erfc(z * FRAC_1_SQRT_2)
}

/// The chance that a standard normal variable is below `z`.
#[inline]
pub(crate) fn normal_tails(z: f64) -> Chance {
    let place = z.abs() * DENSITY;
    let tail = if place < (SERIES - 1) as f64 {
        let index = (place + 0.5) as i32;
        let (c, x) = (&TABLE[index as usize % SERIES], place - f64::from(index));
        let square = x * x;
        let (low, high) = (c[0] + c[1] * x + (c[2] + c[3] * x) * square, c[4] + c[5] * x + (c[6] + c[7] * x) * square);
        low + high * (square * square)
    } else if z.abs() > LAST_SCORE {
        0.0
    } else {
        exact_tail(z.abs())
    };
    Chance::new(tail, 1.0 - tail).negated_if(z > 0.0)
}

/// The chance that it lies between two points. A chance of lying outside that is lost beside 1 is given as 0.
#[inline]
pub(crate) fn normal_between(low: f64, high: f64) -> Chance {
    let is_lost = |end: f64, other_end: f64| end > ROUNDED_AWAY && (other_end < 0.0 || end.is_infinite());
    match (is_lost(-low, -high), is_lost(high, low)) {
        (true, true) => Chance::CERTAIN,
        (true, false) => normal_tails(high),
        (false, true) => normal_tails(-low),
        (false, false) => Chance::between(normal_tails(low), normal_tails(high)),
    }
}

pub(super) fn normal_density(z: f64) -> f64 {
    (-0.5 * z * z).exp() / TAU.sqrt()
}

/// The point that a standard normal variable is below with this probability.
pub(crate) fn normal_quantile(probability: f64) -> f64 {
    (-SQRT_2 * statrs::function::erf::erfc_inv(2.0 * probability)).clamp(-LAST_SCORE, LAST_SCORE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_agrees_with_erfc() {
        for z in (0..20_000).map(|step| f64::from(step) / 1000.0) {
            let tolerance = if z < 4.0 { 2e-14 } else { 1e-9 };
            assert!((normal_tails(z).no / exact_tail(z) - 1.0).abs() < tolerance, "at {z}");
        }
        assert_eq!(normal_tails(0.0), Chance::new(0.5, 0.5));
    }
}
