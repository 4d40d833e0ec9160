//! Turns three-valued conditions into two-valued formulas about which cells their terms lie in.

use cep_core::{
    Schema, Value,
    expr::{Comparison, Expr, Op},
};
use foldhash::HashMap;

use super::cells::{self, CellSet, Cells};

/// What a field is taken to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// One value, where no text is a number, as in release 0.1.
    Plain,
    /// One value.
    Single,
    /// One value or a list, of which one item may be below 5 while another is above 10.
    Lists,
}

/// A statement about one event, in negation normal form.
#[derive(Clone, Debug)]
pub(super) enum Formula {
    /// The term with this number lies in one of these cells.
    Within(usize, CellSet),
    All(Vec<Formula>),
    Any(Vec<Formula>),
}

impl Formula {
    fn constant(truth: bool) -> Self {
        if truth { Self::All(Vec::new()) } else { Self::Any(Vec::new()) }
    }

    /// Joins formulas. Neighbours about one term become one, so that `x in (…)` needs no search.
    fn join(needs_all: bool, parts: impl Iterator<Item = Self>) -> Self {
        let mut joined: Vec<Self> = Vec::new();
        for part in parts {
            match (joined.last_mut(), part) {
                (Some(Self::Within(term, cells)), Self::Within(same, more)) if *term == same => {
                    *cells = if needs_all { cells.intersection(more) } else { cells.union(more) };
                }
                (_, part) => joined.push(part),
            }
        }
        match <[Self; 1]>::try_from(joined) {
            Ok([only]) => only,
            Err(several) if needs_all => Self::All(several),
            Err(several) => Self::Any(several),
        }
    }

    pub fn negated(&self) -> Self {
        match self {
            Self::Within(term, cells) => Self::Within(*term, cells.complement()),
            Self::All(parts) => Self::Any(parts.iter().map(Self::negated).collect()),
            Self::Any(parts) => Self::All(parts.iter().map(Self::negated).collect()),
        }
    }
}

/// For each condition, the formula that says that it is true; and the number of terms.
pub(super) fn translate<'a>(
    conditions: impl Iterator<Item = &'a Expr> + Clone,
    values: Values,
) -> (Vec<Formula>, usize) {
    let mut terms = Terms(HashMap::default(), values);
    for condition in conditions.clone() {
        condition.walk(&mut |part| {
            if let Some((term, comparison, constant)) = comparison_with_constant(part, values) {
                terms.entry(term).1.add(comparison, &constant);
            }
        });
    }
    if values == Values::Plain {
        terms.0.values_mut().for_each(|(_, cells)| cells.rule_out_numerals());
    }
    (conditions.map(|condition| terms.formula(condition, true)).collect(), terms.0.len())
}

/// The expressions that are not looked into. They are taken to be independent, which can only allow more.
struct Terms<'a>(HashMap<&'a Expr, (usize, Cells)>, Values);

impl<'a> Terms<'a> {
    fn entry(&mut self, term: &'a Expr) -> &mut (usize, Cells) {
        let number = self.0.len();
        self.0.entry(term).or_insert_with(|| (number, Cells::default()))
    }

    /// The formula that says that a condition has this truth value, rather than the other or none.
    fn formula(&mut self, condition: &'a Expr, truth: bool) -> Formula {
        let two_valued = |is_true: Formula| if truth { is_true } else { is_true.negated() };
        match condition {
            Expr::Apply(Op::Not, operands) => return self.formula(&operands[0], !truth),
            Expr::Apply(Op::IsTrue, operands) => return two_valued(self.formula(&operands[0], true)),
            Expr::Apply(op @ (Op::And | Op::Or), parts) => {
                return Formula::join((*op == Op::And) == truth, parts.iter().map(|part| self.formula(part, truth)));
            }
            _ => {}
        }
        if let Some(value) = condition.constant() {
            return Formula::constant(value.as_bool() == Some(truth));
        }
        if let Expr::Apply(Op::IsMissing, operands) = condition {
            return two_valued(Formula::Within(self.entry(&operands[0]).0, CellSet::of([cells::MISSING])));
        }
        if let Some((term, comparison, constant)) = comparison_with_constant(condition, self.1) {
            let (number, cells) = self.entry(term);
            if constant.is_missing() {
                return Formula::constant(false);
            } else if let Some(cells) = cells.satisfying(comparison, &constant, truth) {
                return Formula::Within(*number, cells);
            }
        }
        Formula::Within(self.entry(condition).0, CellSet::of([if truth { cells::TRUE } else { cells::FALSE }]))
    }
}

/// Reads an expression as `term comparison constant`, whichever side the constant is on, unless the term may be a list.
fn comparison_with_constant(expr: &Expr, values: Values) -> Option<(&Expr, Comparison, Value)> {
    let Expr::Apply(Op::Compare(comparison), sides) = expr else { return None };
    let is_type = |side: &Expr| matches!(side, Expr::Field(field) if field.name == Schema::TYPE);
    if values == Values::Lists && !sides.iter().any(is_type) {
        return None;
    }
    match sides[1].constant() {
        Some(constant) => Some((&sides[0], *comparison, constant)),
        None => Some((&sides[1], comparison.flipped(), sides[0].constant()?)),
    }
}
