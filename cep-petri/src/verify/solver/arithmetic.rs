//! Solves linear inequalities with `microlp`.
//!
//! That library computes in floats, so it only proposes. A solution counts once the engine has replayed it, and a
//! refutation once it has been checked here in exact fractions.

use std::collections::{BTreeMap, BTreeSet};

use microlp::{ComparisonOp, OptimizationDirection, Problem, Solution, SolveOptions, Variable};

use super::linear::{Exact, Linear, NumberVar};

/// The library cannot tell a smaller margin from none.
const LEAST_MARGIN: f64 = 1e-7;
/// How far the library's answers may be off.
const TOLERANCE: f64 = 1e-10;
const FREE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
const NOT_NEGATIVE: (f64, f64) = (0.0, f64::INFINITY);

/// Says that an expression is at most zero, or below zero.
pub struct Inequality {
    exact: Linear,
    is_strict: bool,
    terms: Vec<(NumberVar, f64)>,
    constant: f64,
}

/// An expression that a solution should keep near zero, so that it reads well.
#[derive(Clone)]
pub struct Preference {
    pub zero: Linear,
    pub weight: f64,
}

pub enum Failure {
    /// The inequalities at these places contradict each other.
    Refuted(Vec<usize>),
    Undecided,
}

impl Inequality {
    pub fn new(exact: Linear, is_strict: bool) -> Self {
        // In floats, ten tenths do not cancel a one, and the library would find room between them.
        let is_moderate = |it: &Linear| it.terms.iter().all(|term| term.1.to_f64().abs() <= 1e6);
        let exact = exact.with_whole_factors().filter(is_moderate).unwrap_or(exact);
        let terms = exact.terms.iter().map(|&(var, factor)| (var, factor.to_f64())).collect();
        Self { terms, constant: exact.constant.to_f64(), exact, is_strict }
    }

    pub fn holds(&self, numbers: &[f64]) -> bool {
        let (mut value, mut size) = (self.constant, self.constant.abs());
        for &(var, factor) in &self.terms {
            value += factor * numbers[var.0];
            size += (factor * numbers[var.0]).abs();
        }
        let noise = 10.0 * TOLERANCE + size * 1e-15;
        if self.is_strict { value < -noise } else { value <= noise }
    }

    pub fn vars(&self) -> impl Iterator<Item = NumberVar> {
        self.terms.iter().map(|term| term.0)
    }
}

/// Changes `numbers` so that all the inequalities hold, and adds the size of that job to `work`.
pub fn solve(
    all: &[&Inequality],
    preferences: &[Preference],
    numbers: &mut [f64],
    work: &mut u64,
) -> Result<(), Failure> {
    let (places, uses) = entangled(all, numbers);
    if places.is_empty() {
        return Ok(());
    }
    *work += 50 + (places.len() * (20 + uses.len())) as u64 / 4;
    let rows: Vec<&Inequality> = places.iter().map(|&place| all[place]).collect();
    let refuted = |support: &[usize]| {
        let is_proved = refutes(support.iter().map(|&row| rows[row]));
        is_proved.then(|| Failure::Refuted(support.iter().map(|&row| places[row]).collect()))
    };
    if !solve_with_margin(&rows, 1.0, preferences, numbers) {
        let negative = tightest_sum(&rows, |_| true).filter(|(slack, _)| *slack < 0.0);
        negative.and_then(|(_, support)| refuted(&support)).map_or(Ok(()), Err)?;
        let (margin, support) = tightest_sum(&rows, |row| row.is_strict).ok_or(Failure::Undecided)?;
        refuted(&support).map_or(Ok(()), Err)?;
        let round_margin = 10_f64.powf((margin * 1.001).log10().floor());
        if margin < LEAST_MARGIN || !solve_with_margin(&rows, round_margin, preferences, numbers) {
            return Err(Failure::Undecided);
        }
    }
    for (var, uses) in uses {
        let found = numbers[var.0];
        let mut rounder = [1.0, 1e1, 1e2, 1e3, 1e6, 1e9]
            .into_iter()
            .flat_map(|scale| [f64::round, f64::ceil, f64::floor].map(|round| round(found * scale) / scale + 0.0));
        let fits = |number: &f64| {
            numbers[var.0] = *number;
            uses.iter().all(|&place| all[place].holds(numbers))
        };
        numbers[var.0] = rounder.find(fits).unwrap_or(found);
    }
    Ok(())
}

/// The first inequality that fails with all that share variables with it, and so on for the others that fail; and for
/// each of their variables, where it is used.
fn entangled(all: &[&Inequality], numbers: &[f64]) -> (Vec<usize>, BTreeMap<NumberVar, Vec<usize>>) {
    let mut stack: Vec<usize> = (0..all.len()).filter(|&place| !all[place].holds(numbers)).collect();
    let mut uses = vec![Vec::new(); if stack.is_empty() { 0 } else { numbers.len() }];
    for (place, row) in all.iter().enumerate().filter(|_| !stack.is_empty()) {
        row.vars().for_each(|var| uses[var.0].push(place));
    }
    let (mut places, mut reached) = (BTreeSet::new(), BTreeMap::new());
    while let Some(place) = stack.pop() {
        for var in places.insert(place).then(|| all[place].vars()).into_iter().flatten() {
            reached.entry(var).or_insert_with(|| {
                stack.extend(&uses[var.0]);
                std::mem::take(&mut uses[var.0])
            });
        }
    }
    (places.into_iter().collect(), reached)
}

fn optimum(problem: &Problem) -> Option<Solution> {
    let mut options = SolveOptions::default();
    options.tolerances.feasibility = TOLERANCE;
    problem.solve_with(options).ok()?.into_solution().ok()
}

/// Looks for the solution that is most as preferred, among those in which each strict inequality has this to spare.
fn solve_with_margin(rows: &[&Inequality], margin: f64, preferences: &[Preference], numbers: &mut [f64]) -> bool {
    let mut problem = Problem::new(OptimizationDirection::Minimize);
    let mut columns: BTreeMap<NumberVar, Variable> = BTreeMap::new();
    for row in rows {
        let mut column = |var| *columns.entry(var).or_insert_with(|| problem.add_var(0.0, FREE));
        let terms: Vec<_> = row.terms.iter().map(|&(var, factor)| (column(var), factor)).collect();
        problem.add_constraint(terms, ComparisonOp::Le, -row.constant - if row.is_strict { margin } else { 0.0 });
    }
    for Preference { zero, weight } in preferences {
        let (mut terms, mut rest) = (Vec::new(), zero.constant.to_f64());
        for (var, factor) in &zero.terms {
            match columns.get(var) {
                Some(&column) => terms.push((column, factor.to_f64())),
                None => rest += factor.to_f64() * numbers[var.0],
            }
        }
        if !terms.is_empty() && rest.is_finite() {
            terms.extend([1.0, -1.0].map(|side| (problem.add_var(*weight, NOT_NEGATIVE), side)));
            problem.add_constraint(terms, ComparisonOp::Eq, -rest);
        }
    }
    let Some(solution) = optimum(&problem) else { return false };
    for (var, column) in columns {
        let (found, neat) = (solution.var_value(column), (solution.var_value(column) * 1e7).round() / 1e7);
        numbers[var.0] = if (found - neat).abs() < 10.0 * TOLERANCE { neat } else { found };
    }
    true
}

/// Among the sums of multiples of the rows in which all variables cancel, and the multipliers of the counted rows add
/// up to one: the least slack, and the rows of that sum. By Farkas' lemma, every contradiction is such a sum.
fn tightest_sum(rows: &[&Inequality], is_counted: impl Fn(&Inequality) -> bool) -> Option<(f64, Vec<usize>)> {
    let mut problem = Problem::new(OptimizationDirection::Minimize);
    let multipliers: Vec<_> = rows.iter().map(|row| problem.add_var(-row.constant, NOT_NEGATIVE)).collect();
    let (mut sums, mut counted) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (row, &multiplier) in rows.iter().zip(&multipliers) {
        row.terms.iter().for_each(|&(var, factor)| sums.entry(var).or_default().push((multiplier, factor)));
        counted.extend(is_counted(row).then_some((multiplier, 1.0)));
    }
    sums.into_values().for_each(|sum| _ = problem.add_constraint(sum, ComparisonOp::Eq, 0.0));
    problem.add_constraint(counted, ComparisonOp::Eq, 1.0);
    let solution = optimum(&problem)?;
    let support = (0..rows.len()).filter(|&row| solution.var_value(multipliers[row]) > TOLERANCE);
    Some((solution.objective(), support.collect()))
}

/// Whether Gaussian elimination, in exact fractions, finds multipliers that sum these rows to a falsehood.
fn refutes<'a>(rows: impl Iterator<Item = &'a Inequality>) -> bool {
    let rows: Vec<_> = rows.collect();
    // Each sum so far, with its multipliers as an expression over the places of the rows.
    let mut pivots: Vec<(Linear, Linear)> = Vec::new();
    for (place, row) in rows.iter().enumerate() {
        let (mut sum, mut multipliers) = (row.exact.clone(), Linear::from(NumberVar(place)));
        for (pivot, its_multipliers) in &pivots {
            let (var, factor) = pivot.terms[0];
            let times = -(sum.factor_of(var) * factor.recip());
            if times != Exact::ZERO {
                (sum, multipliers) = (&sum + &(pivot * times), &multipliers + &(its_multipliers * times));
            }
        }
        if sum.is_lost() {
            return false;
        }
        let Some(constant) = sum.as_constant() else {
            pivots.push((sum, multipliers));
            continue;
        };
        let is_strict = multipliers.terms.iter().any(|(place, _)| rows[place.0].is_strict);
        if multipliers.terms.iter().all(|(_, times)| times.sign() == Some(1))
            && (constant.sign() == Some(1) || is_strict && constant == Exact::ZERO)
        {
            return true;
        }
    }
    false
}

#[test]
fn a_gap_too_narrow_for_the_library_is_not_taken_for_a_contradiction() {
    let between = |low: f64, high: f64| {
        let x = Linear::from(NumberVar(0));
        let sides = [&Linear::from(Exact::decimal(low)) - &x, &x - &Exact::decimal(high).into()];
        let (rows, mut numbers) = (sides.map(|side| Inequality::new(side, true)), [0.0]);
        solve(&[&rows[0], &rows[1]], &[], &mut numbers, &mut 0).map(|()| numbers[0])
    };
    assert!(between(1.0, 1.5).is_ok_and(|x| 1.0 < x && x < 1.5));
    assert!(matches!(between(1.0, 1.0), Err(Failure::Refuted(_))));
    assert!(matches!(between(1.0, 1.000_000_000_001), Err(Failure::Undecided)));
}
