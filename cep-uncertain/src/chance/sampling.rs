//! Seeded Monte Carlo, the last resort.
//!
//! A variable that the condition confines to an interval is drawn from that interval alone, so a rare
//! condition is still sampled well.

use cep_core::Value;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{Chance, Formula, Solver, Term, mix, normal_quantile, tape::Tape};

impl Solver {
    /// Estimates the chance of a condition, and shows `visit` the value of `term` in each sample where it holds.
    pub(super) fn sample(&self, condition: &Formula, term: &Term, mut visit: impl FnMut(&Value)) -> Chance {
        let mut tape = Tape::default();
        let (holds, value) = (tape.add_formula(condition), tape.add_term(term));
        let intervals: Vec<_> = condition.conjuncts().iter().filter_map(Formula::interval).collect();
        // The seed depends on the numbers in the condition but not on its ids, which differ between workers.
        let mut seed =
            intervals.iter().fold(self.seed, |seed, (_, low, high)| mix(mix(seed, low.to_bits()), high.to_bits()));
        let mut point = vec![0.5; tape.variables.len()];
        tape.run(&point);
        seed = tape
            .margins(&point)
            .iter()
            .filter(|margin| margin.is_finite())
            .fold(seed, |seed, x| mix(seed, x.to_bits()));

        let mut weight = Chance::CERTAIN;
        let confine = tape.variables.iter().map(|variable| {
            let (_, low, high) = intervals.iter().find(|(form, ..)| form.ids().eq([variable.id]))?;
            let (below_low, below_high) = (variable.law.tails(*low), variable.law.tails(*high));
            let mass = Chance::between(below_low, below_high);
            (mass.yes < 0.5).then(|| {
                weight = weight.and(mass);
                (below_low, below_high, mass.yes)
            })
        });
        let confined: Vec<_> = confine.collect();

        let (mut random, mut hits) = (Xoshiro256PlusPlus::seed_from_u64(seed), 0_u32);
        for _ in 0..self.samples {
            for ((coordinate, variable), interval) in point.iter_mut().zip(&tape.variables).zip(&confined) {
                *coordinate = match interval {
                    None => variable.law.draw(&mut random),
                    Some((below_low, below_high, mass)) => {
                        let inside = mass * random.sample::<f64, _>(rand::distr::Open01);
                        let is_low = below_low.yes < 0.5;
                        let z = if is_low {
                            normal_quantile(below_low.yes + inside)
                        } else {
                            -normal_quantile(below_high.no + inside)
                        };
                        variable.law.at_score(z)
                    }
                };
            }
            tape.run(&point);
            if tape.holds(holds) {
                hits += 1;
                visit(tape.value(value));
            }
        }
        weight.and(Chance::of_hits(hits.into(), self.samples.into()))
    }
}
