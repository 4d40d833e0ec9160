//! Integration over one variable, by adaptive Gauss-Kronrod.

use super::{
    Chance,
    law::{FAR_SCORE, Law},
    normal::{normal_density, normal_tails},
};

/// The nodes of the 15-point Kronrod rule, with its weights and those of the 7-point Gauss rule inside it.
const NODES: [(f64, f64, f64); 8] = [
    (0.0, 0.209_482_141_084_727_83, 0.417_959_183_673_469_4),
    (0.207_784_955_007_898_47, 0.204_432_940_075_298_89, 0.0),
    (0.405_845_151_377_397_2, 0.190_350_578_064_785_42, 0.381_830_050_505_118_9),
    (0.586_087_235_467_691_1, 0.169_004_726_639_267_9, 0.0),
    (0.741_531_185_599_394_5, 0.140_653_259_715_525_92, 0.279_705_391_489_276_64),
    (0.864_864_423_359_769_1, 0.104_790_010_322_250_19, 0.0),
    (0.949_107_912_342_758_5, 0.063_092_092_629_978_56, 0.129_484_966_168_869_7),
    (0.991_455_371_120_812_6, 0.022_935_322_010_529_224, 0.0),
];
/// How closely the two rules must agree. The finer one, which is the answer, is far closer than that.
const TOLERANCE: f64 = 1e-6;
const MAX_PANELS: usize = 200;

/// The integral of a function that is known to be smooth enough for the rule alone.
#[inline]
pub(super) fn kronrod(low: f64, high: f64, function: impl Fn(f64) -> f64) -> f64 {
    let (middle, radius) = (low.midpoint(high), (high - low) / 2.0);
    let pair = |&(node, weight, _): &(f64, f64, f64)| {
        weight * (function(middle - node * radius) + function(middle + node * radius))
    };
    radius * (NODES[0].1 * function(middle) + NODES[1..].iter().map(pair).sum::<f64>())
}

struct Panel {
    low: f64,
    high: f64,
    value: [f64; 2],
    error: [f64; 2],
}

impl Panel {
    fn new(low: f64, high: f64, integrand: &mut impl FnMut(f64) -> Option<[f64; 2]>) -> Option<Self> {
        let (middle, radius) = (low.midpoint(high), (high - low) / 2.0);
        let (mut value, mut error) = ([0.0; 2], [0.0; 2]);
        for (node, fine, coarse) in NODES {
            for side in if node == 0.0 { &[1.0][..] } else { &[-1.0, 1.0] } {
                for (index, height) in integrand(middle + side * node * radius)?.into_iter().enumerate() {
                    value[index] += radius * fine * height;
                    error[index] += radius * (fine - coarse) * height;
                }
            }
        }
        Some(Self { low, high, value, error: error.map(f64::abs) })
    }
}

/// Integrates two functions that are not negative, each to a small relative error, from the first of
/// `cuts` to the last. The error is relative to the result plus `floor`. `ceiling` may bound the integral over a stretch, which is then skipped unless it matters.
pub(super) fn integrate(
    cuts: &[f64],
    floor: [f64; 2],
    ceiling: impl Fn(f64, f64) -> Option<f64>,
    mut integrand: impl FnMut(f64) -> Option<[f64; 2]>,
) -> Option<[f64; 2]> {
    let mut panels = Vec::with_capacity(cuts.len() + 4);
    for &[low, high] in cuts.array_windows().filter(|[low, high]| low < high) {
        panels.push(match ceiling(low, high) {
            Some(most) => Panel { low, high, value: [0.0; 2], error: [1e3 * most; 2] },
            None => Panel::new(low, high, &mut integrand)?,
        });
    }
    while panels.len() < cuts.len() + MAX_PANELS {
        let total = [0, 1].map(|index| panels.iter().map(|panel| panel.value[index]).sum::<f64>());
        let scale = [0, 1].map(|index| (total[index] + floor[index] + 1e-300).recip());
        let share = |panel: &Panel| f64::max(panel.error[0] * scale[0], panel.error[1] * scale[1]);
        if panels.iter().map(share).sum::<f64>() <= TOLERANCE {
            return Some(total);
        }
        let worst = (0..panels.len()).max_by(|&a, &b| share(&panels[a]).total_cmp(&share(&panels[b])))?;
        let Panel { low, high, .. } = panels.swap_remove(worst);
        panels.push(Panel::new(low, low.midpoint(high), &mut integrand)?);
        panels.push(Panel::new(low.midpoint(high), high, &mut integrand)?);
    }
    None
}

/// The mean, over a variable's values from `low` to `high`, of a chance that depends on it. Outside of
/// those the chance is 0. `cuts` are values where it may bend or change fast.
pub(super) fn expectation(
    law: &Law,
    (low, high): (f64, f64),
    mut cuts: Vec<f64>,
    mut chance_at: impl FnMut(f64) -> Option<Chance>,
) -> Option<Chance> {
    if let Some(rounded) = law.as_rounded() {
        return rounded.expectation((low, high), chance_at);
    }
    let outside = Chance::between(law.tails(low), law.tails(high)).no;
    let is_uniform = matches!(law, Law::Uniform);
    let (low, high) = if is_uniform { (low.max(0.0), high.min(1.0)) } else { (law.score(low), law.score(high)) };
    if !is_uniform {
        cuts.iter_mut().for_each(|cut| *cut = law.score(*cut));
        cuts.extend(Law::Normal.landmarks());
    }
    cuts.retain(|cut| low < *cut && *cut < high);
    cuts.extend([low, high.max(low)]);
    cuts.sort_by(f64::total_cmp);
    let far_tail = |low: f64, high: f64| {
        let nearest = f64::max(low, -high);
        (!is_uniform && nearest >= FAR_SCORE).then(|| normal_tails(nearest).no)
    };
    let [yes, no] = integrate(&cuts, [0.0; 2], far_tail, |point| {
        let (value, density) = if is_uniform { (point, 1.0) } else { (law.at_score(point), normal_density(point)) };
        chance_at(value).map(|chance| [density * chance.yes, density * chance.no])
    })?;
    Some(Chance::new(yes, no + outside))
}
