//! A condition together with its chance, kept up to date as cheaply as can be.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::LineagePlan;
use crate::chance::{Chance, Formula, Solver, Summary, Term, Worlds, shared::since_version_2};

/// Where lineages may be sampled, a tangled one with fewer variables is not solved just to see if it can be dropped.
const FEW_VARIABLES: usize = 8;

/// The condition under which a partial match exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lineage {
    pub formula: Formula,
    /// The chance of the conditions that were dropped from the formula, as nothing else can depend on them.
    settled: Chance,
    /// The chance of the formula and the worlds; if `stale` is not 0, only an upper bound.
    chance: Chance,
    /// How many changes were made since it was last solved.
    stale: usize,
    /// If it has been sampled, the worlds that meet the conditions which came before those of the formula.
    #[serde(deserialize_with = "since_version_2")]
    pub worlds: Option<Arc<Worlds>>,
}

impl Lineage {
    pub const CERTAIN: Self =
        Self { formula: Formula::True, settled: Chance::CERTAIN, chance: Chance::CERTAIN, stale: 0, worlds: None };
    pub const IMPOSSIBLE: Self =
        Self { formula: Formula::False, settled: Chance::CERTAIN, chance: Chance::IMPOSSIBLE, stale: 0, worlds: None };

    /// Solves the formula now if that is cheap, and otherwise leaves it until it is needed.
    pub fn of(formula: Formula) -> Self {
        match formula.plain_chance() {
            Some(chance) => Self { formula, chance, ..Self::CERTAIN },
            None => Self { formula, stale: 1, ..Self::CERTAIN },
        }
    }

    /// Whether it asks nothing more than what is settled.
    pub fn is_true(&self) -> bool {
        self.formula.is_true() && self.worlds.is_none()
    }

    /// Whether it ties readings together.
    pub fn is_tangled(&self) -> bool {
        self.worlds.is_some() || !self.formula.is_simple()
    }

    pub fn and(&mut self, other: &Self) {
        if other.is_true() {
            return;
        }
        // Two estimates may rest on the same samples.
        let are_sampled = self.chance.variance > 0.0 && other.chance.variance > 0.0;
        let has_worlds = self.worlds.is_some() || other.worlds.is_some();
        let is_independent = !are_sampled && !has_worlds && self.formula.is_independent_of(&other.formula);
        self.chance = if is_independent {
            self.chance.and(other.chance)
        } else {
            at_most(self.chance.upper().min(other.chance.upper()))
        };
        self.stale += other.stale + usize::from(!is_independent);
        self.formula = std::mem::take(&mut self.formula).and(other.formula.clone());
        match (&mut self.worlds, &other.worlds) {
            (Some(own), Some(others)) => Arc::make_mut(own).intersect(others),
            (own @ None, others) => own.clone_from(others),
            _ => {}
        }
    }

    /// Adds a condition whose variables nothing else will ever use.
    pub fn settle(&mut self, condition: &Formula, plan: &LineagePlan) {
        // Each estimate changes what is settled, which thus names a new stream, and the same one on any worker.
        let solver = plan.solver.stream(self.settled.yes.to_bits()).stream(self.settled.variance.to_bits());
        self.settled = self.settled.and(solver.chance(condition));
    }

    /// Takes in a lineage that has nothing settled.
    pub fn or(&mut self, mut other: Self) {
        self.chance = at_most(self.chance.upper() + other.chance.upper());
        self.stale = self.stale.max(other.stale) + 1;
        match self.sampler().or(other.sampler()) {
            _ if self.is_true() || other.is_true() => *self = Self::CERTAIN,
            Some(sampler) => Arc::make_mut(self.sample(sampler)).unite(other.sample(sampler)),
            None => self.formula = std::mem::take(&mut self.formula).or(other.formula),
        }
    }

    /// That any of one or more holds. Only one that stands alone can have anything settled.
    pub fn either<'a>(mut lineages: impl ExactSizeIterator<Item = &'a Self> + Clone) -> Self {
        if lineages.len() == 1 {
            return lineages.next().cloned().unwrap_or(Self::IMPOSSIBLE);
        }
        let unsampled = lineages.clone().filter(|one| one.worlds.is_none());
        let (formula, chance) =
            (Formula::any(unsampled.clone().map(|one| one.formula.clone())), at_most(unsampled.map(Self::bound).sum()));
        let mut all = Self { formula, chance, stale: 1, ..Self::CERTAIN };
        lineages.filter(|one| one.worlds.is_some()).for_each(|one| all.or(one.clone()));
        all
    }

    /// No less than its chance, and above 0 unless it is impossible, however long it has been fading.
    pub fn bound(&self) -> f64 {
        if self.formula.is_false() { 0.0 } else { f64::MIN_POSITIVE.max(self.settled.upper() * self.chance.upper()) }
    }

    fn sampler(&self) -> Option<Solver> {
        self.worlds.as_ref().map(|worlds| worlds.solver)
    }

    /// Replaces its formula by the worlds in which that holds.
    pub fn sample(&mut self, sampler: Solver) -> &mut Arc<Worlds> {
        let formula = std::mem::take(&mut self.formula);
        match &mut self.worlds {
            Some(_) if formula.is_true() => {}
            Some(worlds) => Arc::make_mut(worlds).keep(&formula),
            None => self.stale += 1,
        }
        self.worlds.get_or_insert_with(|| Arc::new(Worlds::of(&formula, sampler)))
    }

    pub fn solve(&mut self, plan: &LineagePlan) -> Chance {
        if self.stale > 0 {
            self.chance = match plan.sampler.filter(|_| self.worlds.is_some() || !self.formula.is_simple()) {
                None => plan.solver.chance(&self.formula),
                Some(_) if let Some(exact) = self.worlds.is_none().then(|| self.formula.quick_chance()).flatten() => {
                    exact
                }
                Some(sampler) => self.sample(sampler).chance(),
            };
            self.stale = 0;
            if self.chance.no <= plan.shortfall && self.chance.variance == 0.0 {
                (self.formula, self.chance) = (Formula::True, Chance::CERTAIN);
            }
        }
        self.settled.and(self.chance)
    }

    /// Solves it each time that it has about doubled, so that tight bounds cost little in all.
    pub fn tighten(&mut self, plan: &LineagePlan) {
        if let Some(sampler) = self.sampler().filter(|_| !self.formula.is_false()) {
            self.sample(sampler);
            return;
        }
        let size = self.formula.ids().len();
        let can_wait = plan.sampler.is_some() && !self.formula.is_simple() && size < FEW_VARIABLES;
        if self.stale > 0 && 2 * self.stale >= size && !can_wait && self.bound() >= plan.floor {
            self.solve(plan);
        }
    }

    /// Whether it was sampled, and found in no world.
    pub fn has_died_out(&self) -> bool {
        self.worlds.as_ref().is_some_and(|worlds| worlds.is_empty())
    }

    /// The distribution of a term where it holds.
    pub fn summarise(&self, term: &Term, plan: &LineagePlan) -> Summary {
        match self.sampler() {
            Some(sampler) => Summary::in_worlds(term, self.clone().sample(sampler)),
            None => plan.solver.summarise(term, &self.formula),
        }
    }
}

fn at_most(bound: f64) -> Chance {
    Chance::new(bound.min(1.0), 1.0 - bound.min(1.0))
}
