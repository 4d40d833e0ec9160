//! Which of several doubtful events a waiting step takes, when all are compared with one earlier reading.
//!
//! Given that reading's true value, the pivot, the events are independent. So the chance that the step takes
//! one is an integral over the pivot of: it accepts this one, and none before. The integrand is smooth and dies
//! away on both sides, where the trapezoidal rule converges exponentially, and its evenly spaced
//! points let each event's factor be multiplied in once.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::chance::{Chance, Formula, Law, Linear, Solver, Variable, normal_between};

/// An integrand that needs more points than this is all but a step, and is left to the solver.
const MAX_POINTS: f64 = 2000.0;
/// The factors of any number of events are together no sharper than this many of the sharpest.
const MAX_SHARPENING: f64 = 120.0;
/// How many events that cannot be reported may go by before the chance of waiting is brought up to date.
const MAX_UNSOLVED: usize = 4;

/// How exact to be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Accuracy {
    /// A chance that is taken as none.
    pub negligible: f64,
    /// How many standard deviations out a normal density is that small.
    pub reach: f64,
    pub solver: Solver,
}

/// An event that is accepted if something of its own is `given`, and `low < pivot + deviation * noise < high`.
/// The pivot and the noise are standard normal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Offer {
    pub given: Chance,
    pub low: f64,
    pub high: f64,
    pub deviation: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rivals {
    /// No less than the chance that the step is still waiting; that very chance if every offer is `solved`.
    pub waits: f64,
    solved: usize,
    offers: Vec<Offer>,
    /// The sum and the greatest of `1 / deviation²`.
    sharpness: (f64, f64),
    /// At each point, the pivot's weight times the chance that none of the first `applied` offers is accepted.
    grid: Vec<f64>,
    applied: usize,
}

impl Rivals {
    pub const NONE: Self =
        Self { waits: 1.0, solved: 0, offers: Vec::new(), sharpness: (0.0, 0.0), grid: Vec::new(), applied: 0 };

    pub fn len(&self) -> usize {
        self.offers.len()
    }

    /// The chance that the step takes an event that has nothing in common with the others.
    pub(super) fn offer_independent(&mut self, accepts: Chance) -> Chance {
        let taken = exactly(self.waits * accepts.yes);
        self.waits *= accepts.no;
        taken
    }

    /// The chance that the step takes this event, or perhaps 0 if that is under `wanted`.
    pub(super) fn offer(&mut self, offer: Offer, wanted: f64, accuracy: &Accuracy) -> Chance {
        let precision = (1.0 + offer.deviation.powi(2)).sqrt().recip();
        let alone = offer.given.and(normal_between(offer.low * precision, offer.high * precision));
        let unsolved = self.offers.len().saturating_sub(self.solved);
        if alone.yes <= accuracy.negligible {
            return Chance::IMPOSSIBLE;
        } else if alone.no <= accuracy.negligible && unsolved == 0 {
            return exactly(std::mem::take(&mut self.waits));
        }
        self.offers.push(offer);
        let sharpness = offer.deviation.powi(-2);
        self.sharpness = (self.sharpness.0 + sharpness, self.sharpness.1.max(sharpness));
        let [taken, waits] = match self.offers.len() {
            1 => [alone.yes, alone.no].map(exactly),
            _ if alone.yes < wanted && unsolved < MAX_UNSOLVED => return Chance::IMPOSSIBLE,
            _ => self.integrate(accuracy.reach).unwrap_or_else(|| self.solve(&accuracy.solver)),
        };
        // An estimate only bounds the chance of waiting, so no later result may be taken from it.
        (self.waits, self.solved) = (waits.upper(), self.offers.len() - usize::from(waits.variance > 0.0));
        taken
    }

    /// The chances that the last offer is taken, and that none is.
    fn integrate(&mut self, reach: f64) -> Option<[Chance; 2]> {
        // The rule's error is that of the integrand's spectrum at 2π over the spacing.
        let sharpness = self.sharpness.0.min(MAX_SHARPENING * self.sharpness.1);
        let points = 1.0 + 2.0 * reach * reach * (1.0 + sharpness).sqrt() / TAU;
        if points > MAX_POINTS {
            return None;
        }
        if points > self.grid.len() as f64 {
            let spare = if self.grid.is_empty() { 1.0 } else { 1.5 };
            (self.grid, self.applied) = (normal_weights((spare * points).ceil() as usize, reach), 0);
        }
        let spacing = 2.0 * reach / (self.grid.len() as f64 - 1.0);
        let mut taken = 0.0;
        for offer in self.offers.iter().skip(self.applied) {
            let precision = offer.deviation.recip();
            taken = 0.0;
            for (index, weight) in (0_u32..).zip(&mut self.grid) {
                let pivot = f64::from(index) * spacing - reach;
                let inside = normal_between((offer.low - pivot) * precision, (offer.high - pivot) * precision);
                let accepts = offer.given.and(inside);
                taken += *weight * accepts.yes;
                *weight *= accepts.no;
            }
        }
        self.applied = self.offers.len();
        Some([taken, self.grid.iter().sum()].map(exactly))
    }

    /// The same for any offers, slowly.
    #[cold]
    fn solve(&self, solver: &Solver) -> [Chance; 2] {
        let normal = |id| Linear::new(0.0, Variable::new(id, Law::Normal), 1.0);
        let accepts = |(index, offer): (u64, &Offer)| {
            let mut sum = normal(0);
            sum.add(offer.deviation, &normal(2 * index));
            Formula::band(sum, offer.low, offer.high, 0.0).and(Formula::coin(2 * index + 1, offer.given.yes))
        };
        let mut accepted: Vec<_> = (1..).zip(&self.offers).map(accepts).collect();
        let (last, none_before) = (accepted.pop().unwrap_or_default(), !Formula::any(accepted));
        [last.clone(), !last].map(|last| solver.chance(&none_before.clone().and(last)))
    }
}

#[inline]
fn exactly(probability: f64) -> Chance {
    Chance::new(probability, 1.0 - probability)
}

/// The weights of evenly spaced values of a standard normal variable, from `-reach` to `reach`.
fn normal_weights(count: usize, reach: f64) -> Vec<f64> {
    let spacing = 2.0 * reach / (count as f64 - 1.0);
    // Neighbours are in a ratio that itself changes by a constant ratio, which saves an `exp` for each.
    let mut weight = spacing * (-0.5 * reach * reach).exp() / TAU.sqrt();
    let (mut ratio, change) = ((spacing * (reach - 0.5 * spacing)).exp(), (-spacing * spacing).exp());
    let next = |_| {
        let current = weight;
        (weight, ratio) = (weight * ratio, ratio * change);
        current
    };
    (0..count).map(next).collect()
}
