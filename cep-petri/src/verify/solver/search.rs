//! Searches for a model: DPLL with backjumping, which makes a choice only where the values so far break an `or`.

use std::cell::Cell;

use super::{
    Formula, Linear, Model, Node, NumberVar, Solver,
    arithmetic::{self, Failure},
    linear::Exact,
    texts::{TextClaim, TextFailure},
};

/// The search recurses once for each choice.
const MAX_DEPTH: usize = 1000;
/// Whole numbers that have no bounds could be split for ever.
const MAX_SPLITS: usize = 64;

/// The choices that something follows from, a bit for each depth. The last bit stands for all that are deeper.
type Causes = u128;

/// How much more work may be done, in units of about one inequality looked at. It stands in for a clock.
pub struct Budget(Cell<u64>);

impl Budget {
    pub fn new(work: u64) -> Self {
        Self(Cell::new(work))
    }

    pub fn spend(&self, work: u64) {
        self.0.set(self.0.get().saturating_sub(work));
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }

    /// Runs a part of the job on at most so much of what is left.
    pub fn lend<T>(&self, most: u64, part: impl FnOnce(&Self) -> T) -> T {
        let most = most.min(self.0.get());
        let lent = Self::new(most);
        let result = part(&lent);
        self.spend(most - lent.0.get());
        result
    }
}

pub enum Outcome {
    /// As far as floats can tell.
    Solved(Model),
    Refuted,
    Undecided,
}

impl Outcome {
    pub fn model(self) -> Option<Model> {
        if let Self::Solved(model) = self { Some(model) } else { None }
    }

    pub fn is_refuted(&self) -> bool {
        matches!(self, Self::Refuted)
    }
}

struct Search<'a> {
    solver: &'a mut Solver,
    budget: &'a Budget,
    model: Model,
    /// For each node that is settled, its truth and why.
    settled: Vec<Option<(bool, Causes)>>,
    /// What has been settled, in order.
    trail: Vec<Formula>,
    /// False once a branch has been left without a proof.
    is_exhaustive: bool,
    splits: usize,
}

impl Solver {
    /// Whether the facts and these formulas can all hold. The search begins at the values of `start`.
    pub fn solve(&mut self, goals: &[Formula], start: Option<&Model>, budget: &Budget) -> Outcome {
        let goals = [&self.facts, goals].concat();
        let mut model = start.cloned().unwrap_or_default();
        model.numbers.extend(self.numbers[model.numbers.len()..].iter().map(|number| number.0));
        model.texts.extend(self.texts.preferred().skip(model.texts.len()));
        let settled = vec![None; self.nodes.len()];
        let mut search =
            Search { solver: self, budget, model, settled, trail: Vec::new(), is_exhaustive: true, splits: 0 };
        match goals.into_iter().try_for_each(|goal| search.assume(goal, 0)).and_then(|()| search.run(0)) {
            Ok(()) => Outcome::Solved(search.model),
            Err(_) if search.is_exhaustive => Outcome::Refuted,
            Err(_) => Outcome::Undecided,
        }
    }
}

impl Search<'_> {
    fn truth(&self, formula: Formula) -> Option<(bool, Causes)> {
        self.settled[formula.node()].map(|(truth, causes)| (truth == formula.is_positive(), causes))
    }

    fn causes(&self, formula: Formula) -> Causes {
        self.settled[formula.node()].map_or(0, |(_, causes)| causes)
    }

    fn assume(&mut self, formula: Formula, causes: Causes) -> Result<(), Causes> {
        let mut stack = vec![formula];
        while let Some(formula) = stack.pop() {
            match self.truth(formula) {
                Some((true, _)) => continue,
                Some((false, others)) => return Err(causes | others),
                None => self.settled[formula.node()] = Some((formula.is_positive(), causes)),
            }
            self.trail.push(formula);
            if let (Node::All(parts), true) = (&self.solver.nodes[formula.node()], formula.is_positive()) {
                stack.extend(parts.iter().rev());
            }
        }
        Ok(())
    }

    /// If a formula is an `or`, the negations of its options.
    fn choice(&self, formula: Formula) -> Option<&[Formula]> {
        match &self.solver.nodes[formula.node()] {
            Node::All(parts) if !formula.is_positive() => Some(parts),
            _ => None,
        }
    }

    /// Takes each option that is the only one left.
    fn propagate(&mut self) -> Result<(), Causes> {
        loop {
            let before = self.trail.len();
            self.budget.spend(1 + before as u64 / 16);
            for index in 0..before {
                let Some(parts) = self.choice(self.trail[index]) else { continue };
                let mut open = parts.iter().filter(|&&part| !matches!(self.truth(part), Some((true, _))));
                let (first, None) = (open.next().copied(), open.next()) else { continue };
                let closed = parts.iter().filter(|&&part| Some(part) != first);
                let causes = closed.fold(self.causes(self.trail[index]), |causes, &part| causes | self.causes(part));
                self.assume(!first.ok_or(causes)?, causes)?;
            }
            if self.trail.len() == before {
                return Ok(());
            }
        }
    }

    fn give_up(&mut self, causes: Causes) -> Causes {
        self.is_exhaustive = false;
        causes
    }

    /// Finds values for which every settled atom is as settled.
    fn find_values(&mut self) -> Result<(), Causes> {
        let (mut bounds, mut rows, mut sources, mut claims) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for &formula in &self.trail {
            let (holds, causes) = (formula.is_positive(), self.causes(formula));
            let claim = match self.solver.nodes[formula.node()] {
                Node::Bound(ref sides) => {
                    rows.push(&sides[usize::from(holds)]);
                    bounds.push(causes);
                    continue;
                }
                Node::Same(one, other) => TextClaim::Same(one, other, holds),
                Node::Passes(text, test) => TextClaim::Passes(text, test, holds),
                Node::Flag(_) | Node::All(_) => continue,
            };
            claims.push(claim);
            sources.push(causes);
        }
        let all_of = |causes: &[Causes]| causes.iter().fold(0, |all, causes| all | causes);
        let some_of = |causes: &[Causes], places: Vec<usize>| places.iter().fold(0, |all, &place| all | causes[place]);
        let mut work = self.trail.len() as u64 / 4;
        let texts = self.solver.texts.solve(&claims, &mut self.model.texts, &mut work);
        let numbers = match texts {
            Ok(()) => arithmetic::solve(&rows, &self.solver.preferences, &mut self.model.numbers, &mut work),
            Err(_) => Ok(()),
        };
        self.budget.spend(work);
        match (texts, numbers) {
            (Err(TextFailure { claims, is_proof: true }), _) => Err(some_of(&sources, claims)),
            (Err(TextFailure { claims, is_proof: false }), _) => Err(self.give_up(some_of(&sources, claims))),
            (_, Err(Failure::Refuted(places))) => Err(some_of(&bounds, places)),
            (_, Err(Failure::Undecided)) => Err(self.give_up(all_of(&bounds))),
            (Ok(()), Ok(())) => Ok(()),
        }
    }

    /// Works out the truth of each node from the values.
    fn evaluate(&mut self) {
        let Model { numbers, texts, truths } = &mut self.model;
        truths.clear();
        for (node, settled) in self.solver.nodes.iter().zip(&self.settled) {
            truths.push(match (node, settled) {
                (Node::All(parts), _) => parts.iter().all(|part| truths[part.node()] == part.is_positive()),
                (_, Some((truth, _))) => *truth,
                (Node::Flag(preferred), _) => *preferred,
                (Node::Bound(sides), _) => sides[1].holds(numbers),
                (Node::Same(one, other), _) => texts[one.0] == texts[other.0],
                (Node::Passes(text, test), _) => self.solver.texts.passes(&texts[text.0], *test),
            });
        }
        self.budget.spend(truths.len() as u64 / 4);
    }

    /// An option of an `or` that the values break, or else a bound that cuts off a fraction in a whole number.
    fn next_choice(&mut self) -> Result<Option<Formula>, Causes> {
        let mut broken = self.trail.iter().filter(|&&it| !self.model.holds(it)).filter_map(|&it| self.choice(it));
        let option = broken.find_map(|parts| {
            let is_taken = parts.iter().any(|&part| matches!(self.truth(part), Some((false, _))));
            parts.iter().find(|&&part| !is_taken && self.truth(part).is_none())
        });
        if let Some(&part) = option {
            return Ok(Some(!part));
        }
        let numbers = self.model.numbers.iter().zip(&self.solver.numbers);
        let mut fractions =
            numbers.enumerate().filter(|(_, (value, var))| var.1 && (*value - value.round()).abs() > 1e-6);
        let Some((var, (value, _))) = fractions.next() else { return Ok(None) };
        let floor = Linear::from(Exact::decimal(value.floor()));
        let cut = self.solver.at_most(&NumberVar(var).into(), &floor);
        self.settled.resize(self.solver.nodes.len(), None);
        self.splits += 1;
        if self.splits > MAX_SPLITS + self.solver.numbers.len() || self.truth(cut).is_some() {
            return Err(self.give_up(Causes::MAX));
        }
        Ok(Some(cut))
    }

    fn run(&mut self, depth: usize) -> Result<(), Causes> {
        loop {
            self.propagate()?;
            if self.budget.is_spent() || depth > MAX_DEPTH {
                return Err(self.give_up(0));
            }
            self.find_values()?;
            self.evaluate();
            let Some(option) = self.next_choice()? else { return Ok(()) };
            let (before, last) = (self.trail.len(), Causes::BITS as usize - 1);
            let own = 1 << depth.min(last);
            let Err(causes) = self.assume(option, own).and_then(|()| self.run(depth + 1)) else { return Ok(()) };
            self.trail.drain(before..).for_each(|formula| self.settled[formula.node()] = None);
            if causes & own == 0 {
                return Err(causes);
            }
            self.assume(!option, if depth > last { causes } else { causes & !own })?;
        }
    }
}
