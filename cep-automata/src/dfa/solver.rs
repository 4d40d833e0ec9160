//! Decides whether formulas can hold together: a tableau with unit propagation and a work budget.

use cep_core::expr::Expr;

use super::{
    cells::CellSet,
    formula::{Formula, Values, translate},
};

/// How many formulas one question may look at before the answer is "possible".
pub(super) const QUESTION_BUDGET: usize = 20_000;

/// Whether one event can make each condition true (if paired with `true`) or not true (if with `false`).
///
/// It answers `true` when unsure. It understands logic, `is missing` and comparisons with constants;
/// numbers count as reals, and other events' values as unknown.
///
/// ```
/// use cep_automata::dfa::satisfiable;
/// use cep_core::expr::{Comparison, Expr};
///
/// let x = |comparison, n: i64| Expr::compare(Expr::field("x"), comparison, Expr::Literal(n.into()));
/// let (low, high) = (x(Comparison::Less, 5), x(Comparison::Greater, 10));
/// assert!(!satisfiable(&[(&low, true), (&high, true)]));
/// assert!(satisfiable(&[(&low, false), (&high, false)]));
/// ```
pub fn satisfiable(conditions: &[(&Expr, bool)]) -> bool {
    satisfiable_by(Values::Single, conditions)
}

/// The same, for fields that hold such values.
pub fn satisfiable_by(values: Values, conditions: &[(&Expr, bool)]) -> bool {
    let (formulas, terms) = translate(conditions.iter().map(|(condition, _)| *condition), values);
    let signed =
        formulas.into_iter().zip(conditions).map(|(it, (_, is_true))| if *is_true { it } else { it.negated() });
    let all = Formula::All(signed.collect());
    Knowledge::new(terms).and(&all, &mut { QUESTION_BUDGET }).is_some()
}

/// What is known about an event.
#[derive(Clone)]
pub(super) struct Knowledge<'a> {
    /// The cells that each term may still lie in.
    cells: Vec<CellSet>,
    /// Lists of formulas, of each of which one must hold.
    choices: Vec<&'a [Formula]>,
}

impl<'a> Knowledge<'a> {
    pub fn new(terms: usize) -> Self {
        Self { cells: vec![CellSet::ALL; terms], choices: Vec::new() }
    }

    /// This and one more formula, unless they surely contradict each other.
    pub fn and(&self, formula: &'a Formula, budget: &mut usize) -> Option<Self> {
        let mut known = self.clone();
        (known.assume(formula) && known.propagate(budget) && known.has_solution(budget)).then_some(known)
    }

    /// Takes a formula in, without choosing; false on a contradiction.
    fn assume(&mut self, formula: &'a Formula) -> bool {
        match formula {
            Formula::Within(term, cells) => {
                self.cells[*term] = self.cells[*term].intersection(*cells);
                self.cells[*term] != CellSet::NONE
            }
            Formula::All(parts) => parts.iter().all(|part| self.assume(part)),
            Formula::Any(options) => {
                self.choices.push(options);
                !options.is_empty()
            }
        }
    }

    /// Drops the choices that are already met and makes those with one option left; false on a contradiction.
    fn propagate(&mut self, budget: &mut usize) -> bool {
        let mut index = 0;
        while index < self.choices.len() && *budget > 0 {
            let (mut is_met, mut open, mut last_open) = (false, 0, None);
            for option in self.choices[index] {
                match self.verdict(option, budget) {
                    Some(truth) => is_met |= truth,
                    None => (open, last_open) = (open + 1, Some(option)),
                }
            }
            if is_met {
                self.choices.swap_remove(index);
            } else if open > 1 {
                index += 1;
            } else {
                self.choices.swap_remove(index);
                if !last_open.is_some_and(|only| self.assume(only)) {
                    return false;
                }
                index = 0;
            }
        }
        true
    }

    fn has_solution(&self, budget: &mut usize) -> bool {
        let Some((options, others)) = self.choices.split_last().filter(|_| *budget > 0) else { return true };
        options.iter().any(|option| {
            // Copying is work too, and charging for it bounds the depth of the search.
            *budget = budget.saturating_sub(self.cells.len() + others.len());
            let mut known = Self { cells: self.cells.clone(), choices: others.to_vec() };
            known.assume(option) && known.propagate(budget) && known.has_solution(budget)
        })
    }

    /// A formula's truth, if the cells that are left settle it.
    fn verdict(&self, formula: &Formula, budget: &mut usize) -> Option<bool> {
        *budget = budget.saturating_sub(1);
        let (parts, decisive) = match formula {
            Formula::Within(term, cells) => {
                let shared = self.cells[*term].intersection(*cells);
                return if shared == CellSet::NONE {
                    Some(false)
                } else {
                    (shared == self.cells[*term]).then_some(true)
                };
            }
            Formula::All(parts) => (parts, false),
            Formula::Any(parts) => (parts, true),
        };
        let mut verdict = Some(!decisive);
        for part in parts {
            match self.verdict(part, budget) {
                Some(truth) if truth == decisive => return Some(decisive),
                Some(_) => {}
                None => verdict = None,
            }
        }
        verdict
    }
}
