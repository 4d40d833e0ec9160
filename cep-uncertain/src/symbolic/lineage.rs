//! A condition together with its chance, kept up to date as cheaply as can be.

use serde::{Deserialize, Serialize};

use super::LineagePlan;
use crate::chance::{Chance, Formula};

/// The condition under which a partial match exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lineage {
    pub formula: Formula,
    /// The chance of the conditions that were dropped from the formula, as nothing else can depend on them.
    settled: Chance,
    /// The chance of the formula; if `stale` is not 0, only an upper bound.
    chance: Chance,
    /// How many changes were made since it was last solved.
    stale: usize,
}

impl Lineage {
    pub const CERTAIN: Self =
        Self { formula: Formula::True, settled: Chance::CERTAIN, chance: Chance::CERTAIN, stale: 0 };
    pub const IMPOSSIBLE: Self = Self { formula: Formula::False, chance: Chance::IMPOSSIBLE, ..Self::CERTAIN };

    /// Solves the formula now if that is cheap, and otherwise leaves it until it is needed.
    pub fn of(formula: Formula) -> Self {
        match formula.plain_chance() {
            Some(chance) => Self { formula, chance, ..Self::CERTAIN },
            None => Self { formula, stale: 1, ..Self::CERTAIN },
        }
    }

    pub fn and(&mut self, other: &Self) {
        if other.formula.is_true() {
            return;
        }
        // Two estimates may rest on the same samples.
        let are_sampled = self.chance.variance > 0.0 && other.chance.variance > 0.0;
        let is_independent = !are_sampled && self.formula.is_independent_of(&other.formula);
        self.chance = if is_independent {
            self.chance.and(other.chance)
        } else {
            at_most(self.chance.upper().min(other.chance.upper()))
        };
        self.stale += other.stale + usize::from(!is_independent);
        self.formula = std::mem::take(&mut self.formula).and(other.formula.clone());
    }

    /// Adds a condition whose variables nothing else will ever use.
    pub fn settle(&mut self, condition: &Formula, plan: &LineagePlan) {
        // Each estimate changes what is settled, which thus names a new stream, and the same one on any worker.
        let solver = plan.solver.stream(self.settled.yes.to_bits()).stream(self.settled.variance.to_bits());
        self.settled = self.settled.and(solver.chance(condition));
    }

    pub fn or(&mut self, other: &Self) {
        self.chance = at_most(self.chance.upper() + other.chance.upper());
        self.stale = self.stale.max(other.stale) + 1;
        self.formula = std::mem::take(&mut self.formula).or(other.formula.clone());
    }

    /// That any of one or more holds. Only one that stands alone can have anything settled.
    pub fn either<'a>(mut lineages: impl ExactSizeIterator<Item = &'a Self> + Clone) -> Self {
        if lineages.len() == 1 {
            return lineages.next().cloned().unwrap_or(Self::IMPOSSIBLE);
        }
        let chance = at_most(lineages.clone().map(Self::bound).sum());
        Self { formula: Formula::any(lineages.map(|one| one.formula.clone())), chance, stale: 1, ..Self::CERTAIN }
    }

    /// No less than its chance.
    pub fn bound(&self) -> f64 {
        if self.formula.is_false() { 0.0 } else { self.settled.upper() * self.chance.upper() }
    }

    pub fn solve(&mut self, plan: &LineagePlan) -> Chance {
        if self.stale > 0 {
            (self.chance, self.stale) = (plan.solver.chance(&self.formula), 0);
            if self.chance.no <= plan.shortfall && self.chance.variance == 0.0 {
                (self.formula, self.chance) = (Formula::True, Chance::CERTAIN);
            }
        }
        self.settled.and(self.chance)
    }

    /// Solves it each time that it has about doubled, so that tight bounds cost little in all.
    pub fn tighten(&mut self, plan: &LineagePlan) {
        if self.stale > 0 && 2 * self.stale >= self.formula.ids().len() && self.bound() >= plan.floor {
            self.solve(plan);
        }
    }
}

fn at_most(bound: f64) -> Chance {
    Chance::new(bound.min(1.0), 1.0 - bound.min(1.0))
}
