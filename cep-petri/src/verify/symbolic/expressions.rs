//! Encodes operators: three-valued logic, comparisons and linear arithmetic.

use cep_automata::automaton::Aggregate;
use cep_core::{
    Kind,
    expr::{Arithmetic, Comparison, Expr, Op, Returns},
};

use super::{Encoder, Purpose, Scope, Term, Unit, functions::Operation};
use crate::verify::solver::{self, Exact, Formula, Linear, PROBE};

impl Encoder<'_> {
    pub fn condition(&mut self, expr: &Expr, scope: Scope<'_>) -> Term {
        let term = self.term_of(expr, Kind::Bool, scope);
        self.is_unsound |= !matches!(term, Term::Truth { .. } | Term::Missing);
        term
    }

    pub fn term(&mut self, expr: &Expr, scope: Scope<'_>) -> Term {
        self.term_of(expr, Kind::Float, scope)
    }

    /// A host's function may give anything, and is taken to give what is `expected`.
    fn term_of(&mut self, expr: &Expr, expected: Kind, scope: Scope<'_>) -> Term {
        let (op, operands) = match expr {
            Expr::Literal(value) => return self.literal(value),
            Expr::Field(field) => return self.field(scope.event, &field.name),
            Expr::Time => return Term::number(self.time(scope.event), Unit::Time),
            Expr::Slot(slot) => return self.slot(&scope.pattern.slots[slot.index], scope),
            Expr::Apply(op, operands) => (op, operands),
        };
        if let Some(value) = expr.constant() {
            return self.literal(&value);
        }
        if let Some(test) = self.test_of_text(expr, scope) {
            return test;
        }
        match op {
            Op::Not => {
                let operand = self.condition(&operands[0], scope);
                Term::Truth { yes: operand.is_false(), no: operand.is_true() }
            }
            Op::IsTrue => {
                let holds = self.holds(&operands[0], scope);
                self.truth(Formula::TRUE, holds)
            }
            Op::IsMissing => {
                let operand = self.term(&operands[0], scope);
                let present = self.is_present(&operand);
                self.truth(Formula::TRUE, !present)
            }
            Op::And | Op::Or => {
                let parts: Vec<_> = operands.iter().map(|operand| self.condition(operand, scope)).collect();
                let (yes, no) = (parts.iter().map(Term::is_true), parts.iter().map(Term::is_false));
                match op {
                    Op::And => Term::Truth { yes: self.solver.all(yes), no: self.solver.any(no) },
                    _ => Term::Truth { yes: self.solver.any(yes), no: self.solver.all(no) },
                }
            }
            Op::Compare(how) | Op::CompareTexts(how) => {
                let [left, right] = [0, 1].map(|side| {
                    let expected = self.vocabulary.kind(scope.pattern, &operands[1 - side]).unwrap_or(Kind::Float);
                    self.term_of(&operands[side], expected, scope)
                });
                let is_computed = expr.contains(|part| match part {
                    Expr::Slot(slot) => {
                        matches!(scope.pattern.slots[slot.index].aggregate, Aggregate::Sum | Aggregate::Avg)
                    }
                    _ => matches!(part, Expr::Apply(Op::Arithmetic(_), _)),
                });
                let rounded = self.compare_rounded(&left, *how, &right, is_computed);
                rounded.or_else(|| self.compare_alike(&left, *how, &right)).unwrap_or_else(|| {
                    let is_known = matches!((&left, &right), (Term::Text { .. }, Term::Text { .. }))
                        || [&left, &right].iter().any(|side| matches!(side, Term::List(_)));
                    self.is_unsound |= !is_known;
                    self.opaque(Operation::Op(op.clone()), vec![left, right], Kind::Bool)
                })
            }
            Op::Negate => {
                let operand = self.term(&operands[0], scope);
                self.arithmetic(&operand, Arithmetic::Multiply, &Term::number((-Exact::ONE).into(), Unit::Plain))
            }
            Op::Arithmetic(how) => {
                let [left, right] = [0, 1].map(|side| self.term(&operands[side], scope));
                self.arithmetic(&left, *how, &right)
            }
            Op::Call(function) => {
                let kind = self.vocabulary.kind(scope.pattern, expr).unwrap_or(expected);
                self.call(function, operands, kind, scope)
            }
        }
    }

    /// A condition that reads nothing but one text is left to the theory of texts, which can run it.
    fn test_of_text(&mut self, expr: &Expr, scope: Scope<'_>) -> Option<Term> {
        let is_call = |part: &Expr| matches!(part, Expr::Apply(Op::Call(_), _));
        let is_test = match expr {
            Expr::Apply(Op::Call(function), _) => {
                matches!(function.signature().result, Returns::Always(kinds) if kinds.expected() == Some(Kind::Bool))
            }
            Expr::Apply(Op::Compare(how) | Op::CompareTexts(how), _) => !how.is_equality() || expr.contains(is_call),
            _ => false,
        };
        let is_leaf = |part: &Expr| matches!(part, Expr::Field(_) | Expr::Slot(_) | Expr::Time);
        let mut leaves = Vec::new();
        is_test.then(|| expr.walk(&mut |part| leaves.extend(is_leaf(part).then_some(part))))?;
        let leaf = leaves.first().filter(|first| leaves.iter().all(|leaf| leaf == *first) && !expr.may_change())?;
        let Term::Text { present, value } = self.term(leaf, scope) else { return None };
        let mut test = expr.rewritten(&mut |part| is_leaf(part).then(|| Expr::field(PROBE)));
        let if_missing = test.evaluate(&cep_core::Event::default()).as_bool();
        let is_negated = matches!(test, Expr::Apply(Op::Compare(Comparison::NotEqual), _));
        if let (Expr::Apply(op, _), true) = (&mut test, is_negated) {
            *op = Op::Compare(Comparison::Equal);
        }
        let passes = self.solver.passes(value, &test);
        let mut fails = !passes;
        if !solver::is_total(&test) {
            let is_false = self.solver.passes(value, &Expr::Apply(Op::Not, [test].into()));
            fails = self.solver.all([!passes, is_false]);
        }
        let [yes, no] = [true, false].map(|outcome| {
            let given = self.solver.all([if outcome != is_negated { passes } else { fails }, present]);
            self.solver.any([given, if if_missing == Some(outcome) { !present } else { Formula::FALSE }])
        });
        Some(Term::Truth { yes, no })
    }

    /// Notes a comparison that rounding can sway. It gives one that may go either way on a tie, if that is the purpose.
    fn compare_rounded(&mut self, left: &Term, how: Comparison, right: &Term, is_computed: bool) -> Option<Term> {
        let (Term::Number { present, value, unit: Unit::Plain }, Term::Number { present: other, value: bound, .. }) =
            (left, right)
        else {
            return None;
        };
        let is_rounded = is_computed && !(self.solver.is_whole(value) && self.solver.is_whole(bound));
        self.ignores_rounding |= is_rounded;
        (is_rounded && self.purpose == Purpose::RoundingError).then(|| {
            let (exactly, ties) = (self.solver.compare(value, how, bound), self.solver.equal(value, bound));
            let (holds, present) = (self.solver.flag(true), self.solver.all([*present, *other]));
            self.solver.assert_if(&[holds, !ties], exactly);
            self.solver.assert_if(&[!holds, !ties], !exactly);
            self.truth(present, holds)
        })
    }

    /// `None` for values of different kinds, and for the order of texts.
    pub fn compare_alike(&mut self, left: &Term, how: Comparison, right: &Term) -> Option<Term> {
        let (left, right) = (self.as_time_beside(left, right), self.as_time_beside(right, left));
        let holds = match (&left, &right) {
            (Term::Missing, _) | (_, Term::Missing) => return Some(Term::Missing),
            (Term::Number { value, unit, .. }, Term::Number { value: other, unit: its, .. }) if unit == its => {
                self.solver.compare(value, how, other)
            }
            (Term::Text { value, .. }, Term::Text { value: other, .. }) if how.is_equality() => {
                let same = self.solver.same(*value, *other);
                if how == Comparison::Equal { same } else { !same }
            }
            (&Term::Truth { yes, no }, &Term::Truth { yes: other_yes, no: other_no }) => {
                let cases = [(yes, other_yes, 0), (no, other_no, 0), (no, other_yes, -1), (yes, other_no, 1)];
                let accepted = cases.into_iter().filter(|case| how.accepts(case.2.cmp(&0)));
                let cases: Vec<_> = accepted.map(|(one, other, _)| self.solver.all([one, other])).collect();
                self.solver.any(cases)
            }
            _ => return None,
        };
        let present = [self.is_present(&left), self.is_present(&right)];
        let present = self.solver.all(present);
        Some(self.truth(present, holds))
    }

    /// Fixed text is a time beside a time.
    fn as_time_beside(&mut self, term: &Term, other: &Term) -> Term {
        let time = match (term, other) {
            (&Term::Text { present: Formula::TRUE, value }, Term::Number { unit: Unit::Time | Unit::Duration, .. }) => {
                self.solver.fixed(value).and_then(|text| text.parse::<cep_core::Time>().ok())
            }
            _ => None,
        };
        time.map_or_else(|| term.clone(), |time| self.literal(&time.into()))
    }

    pub fn arithmetic(&mut self, left: &Term, how: Arithmetic, right: &Term) -> Term {
        use {Arithmetic::*, Unit::*};
        let sides = [self.as_time_beside(left, right), self.as_time_beside(right, left)];
        let [Term::Number { present, value: a, unit }, Term::Number { present: other, value: b, unit: its }] = &sides
        else {
            self.is_unsound |= !sides.contains(&Term::Missing);
            return Term::Missing;
        };
        let unit = match (how, *unit, *its) {
            (_, Plain, Plain) | (Divide, Duration, Duration) => Plain,
            (Add | Subtract, Duration, Duration) | (Subtract, Time, Time) => Duration,
            (Multiply | Divide, Duration, Plain) | (Multiply, Plain, Duration) => {
                self.ignores_rounding |= how == Divide || a.as_constant().is_none() != b.as_constant().is_some();
                Duration
            }
            (Add | Subtract, Time, Duration) | (Add, Duration, Time) => Time,
            _ => {
                self.is_unsound = true;
                return Term::Missing;
            }
        };
        let is_defined = if how == Divide { !self.solver.equal(b, &Linear::ZERO) } else { Formula::TRUE };
        let value = match (how, a.as_constant(), b.as_constant()) {
            _ if is_defined == Formula::FALSE => return Term::Missing,
            (Add, ..) => a + b,
            (Subtract, ..) => a - b,
            (Multiply, Some(factor), _) => b * factor,
            (Multiply, _, Some(factor)) => a * factor,
            (Divide, _, Some(divisor)) => a * divisor.recip(),
            (Multiply, ..) => self.product(a, b),
            (Divide, ..) => self.quotient(a, b),
        };
        Term::Number { present: self.solver.all([*present, *other, is_defined]), value, unit }
    }

    /// One value if a formula holds, and otherwise another.
    pub fn choose(&mut self, holds: Formula, then: &Term, otherwise: &Term) -> Term {
        if holds == Formula::TRUE || then == otherwise {
            return then.clone();
        } else if holds == Formula::FALSE {
            return otherwise.clone();
        }
        let [one, other] = [self.is_present(then), self.is_present(otherwise)];
        let mut either = |one, other| {
            let cases = [self.solver.all([holds, one]), self.solver.all([!holds, other])];
            if one == other { one } else { self.solver.any(cases) }
        };
        let present = either(one, other);
        match (then, otherwise) {
            (Term::Truth { .. } | Term::Missing, Term::Truth { .. } | Term::Missing) => Term::Truth {
                yes: either(then.is_true(), otherwise.is_true()),
                no: either(then.is_false(), otherwise.is_false()),
            },
            (Term::Number { value, unit, .. }, Term::Missing) | (Term::Missing, Term::Number { value, unit, .. }) => {
                Term::Number { present, value: value.clone(), unit: *unit }
            }
            (&Term::Text { value, .. }, Term::Missing) | (Term::Missing, &Term::Text { value, .. }) => {
                Term::Text { present, value }
            }
            (Term::Number { value: a, unit, .. }, Term::Number { value: b, unit: its, .. }) if unit == its => {
                Term::Number { present, value: self.choose_number(holds, a, b), unit: *unit }
            }
            (&Term::Text { value: a, .. }, &Term::Text { value: b, .. }) => {
                let value = self.solver.text("".into());
                for (case, chosen) in [(holds, a), (!holds, b)] {
                    let same = self.solver.same(value, chosen);
                    self.solver.assert_if(&[case], same);
                }
                Term::Text { present, value }
            }
            _ => {
                self.is_unsound = true;
                then.clone()
            }
        }
    }

    pub fn choose_number(&mut self, holds: Formula, then: &Linear, otherwise: &Linear) -> Linear {
        if holds == Formula::TRUE || holds == Formula::FALSE {
            return if holds == Formula::TRUE { then } else { otherwise }.clone();
        }
        let is_whole = self.solver.is_whole(then) && self.solver.is_whole(otherwise);
        let value = self.solver.number(then.as_constant().map_or(0.0, Exact::to_f64), is_whole);
        let [is_then, is_otherwise] = [then, otherwise].map(|chosen| self.solver.equal(&value, chosen));
        // In this order, the search first tries to have the formula hold.
        let cases = [self.solver.any([is_then, !holds]), self.solver.any([holds, is_otherwise])];
        cases.into_iter().for_each(|case| self.solver.assert(case));
        if let Some(sign) = (then - otherwise).as_constant().and_then(Exact::sign) {
            let (low, high) = if sign < 0 { (then, otherwise) } else { (otherwise, then) };
            self.assert_between(Formula::TRUE, low, &value, high);
        }
        value
    }

    pub fn assert_between(&mut self, premise: Formula, low: &Linear, value: &Linear, high: &Linear) {
        let bounds = [self.solver.at_most(low, value), self.solver.at_most(value, high)];
        bounds.into_iter().for_each(|bound| self.solver.assert_if(&[premise], bound));
    }
}
