//! Encodes calls and products.
//!
//! Those that are linear in pieces are exact. Any other is an application: a new variable that is the same for the
//! same arguments, of which only a few facts are known until [`pinning`](super::pinning) runs it.

use cep_automata::automaton::Aggregate;
use cep_core::{
    Kind, Value,
    expr::{Access, Arithmetic, Builtin, Comparison, Expr, Function, Op},
};

use super::{Encoder, Purpose, Scope, Term, Unit};
use crate::verify::solver::{Exact, Formula, Linear};

/// A product is compared with the multiples of its factors by at most so many of the patterns' constants.
const MAX_LANDMARKS: usize = 6;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Operation {
    Op(Op),
    Aggregate(Aggregate),
    /// It is linear once its second factor is known.
    Product,
}

#[derive(Clone)]
pub struct Application {
    pub operation: Operation,
    pub arguments: Vec<Term>,
    pub result: Term,
}

impl Encoder<'_> {
    pub(super) fn call(&mut self, function: &Function, operands: &[Expr], kind: Kind, scope: Scope<'_>) -> Term {
        self.is_unsound |= function.is_volatile();
        if function.builtin() == Some(Builtin::If) {
            let holds = self.holds(&operands[0], scope);
            let [then, otherwise] = [1, 2].map(|place| self.term(&operands[place], scope));
            return self.choose(holds, &then, &otherwise);
        }
        let arguments: Vec<_> = operands.iter().map(|operand| self.term(operand, scope)).collect();
        let key = (Operation::Op(Op::Call(function.clone())), arguments);
        if let Some(known) = self.results.get(&key) {
            return known.clone();
        }
        let exact = function.builtin().and_then(|builtin| self.piecewise(builtin, &key.1));
        let result = exact.unwrap_or_else(|| {
            let range = match function.builtin() {
                Some(Builtin::Hour) => Some((Kind::Int, 0, Some(23))),
                Some(Builtin::Weekday) => Some((Kind::Int, 1, Some(7))),
                Some(Builtin::Length) => Some((Kind::Int, 0, None)),
                Some(Builtin::DistanceKm) => Some((Kind::Float, 0, Some(20_016))),
                Some(Builtin::Sqrt | Builtin::Exp) => Some((Kind::Float, 0, None)),
                _ => None,
            };
            let result = self.opaque(key.0.clone(), key.1.clone(), range.map_or(kind, |range| range.0));
            if let (Term::Number { value, .. }, Some((_, low, high))) = (&result, range) {
                self.assert_between(Formula::TRUE, &low.into(), value, &high.map_or(value.clone(), Linear::from));
            }
            result
        });
        self.results.insert(key, result.clone());
        result
    }

    fn piecewise(&mut self, builtin: Builtin, arguments: &[Term]) -> Option<Term> {
        let is_number = |term: &Term| matches!(term, Term::Number { .. } | Term::Missing);
        match (builtin, arguments) {
            (Builtin::Coalesce, _) => Some(arguments.iter().rev().fold(Term::Missing, |rest, argument| {
                let present = self.is_present(argument);
                self.choose(present, argument, &rest)
            })),
            (Builtin::Least | Builtin::Greatest, _) if arguments.iter().all(is_number) => self
                .extreme(arguments, if builtin == Builtin::Least { Comparison::AtMost } else { Comparison::AtLeast }),
            (Builtin::Abs, [Term::Number { present, value, unit }]) => {
                let is_positive = self.solver.at_most(&Linear::ZERO, value);
                Some(Term::Number {
                    present: *present,
                    value: self.choose_number(is_positive, value, &-value),
                    unit: *unit,
                })
            }
            (Builtin::ToFloat, [number @ Term::Number { unit: Unit::Plain, .. }]) => Some(number.clone()),
            (
                Builtin::Floor | Builtin::Ceil | Builtin::Round | Builtin::ToInt,
                [Term::Number { present, value, unit: Unit::Plain }],
            ) => Some(Term::Number { present: *present, value: self.rounded(builtin, value), unit: Unit::Plain }),
            (
                Builtin::Remainder,
                [Term::Number { present, value, unit }, Term::Number { present: Formula::TRUE, value: by, unit: its }],
            ) if unit == its => {
                let divisor = by.as_constant().filter(|divisor| divisor.sign() == Some(1))?;
                self.ignores_rounding |= *unit == Unit::Plain && !self.solver.is_whole(by);
                let times = self.rounded(Builtin::ToInt, &(value * divisor.recip()));
                Some(Term::Number { present: *present, value: value - &(&times * divisor), unit: *unit })
            }
            _ => None,
        }
    }

    fn rounded(&mut self, how: Builtin, value: &Linear) -> Linear {
        let whole = self.solver.number(0.0, true);
        let is_positive = match how {
            Builtin::Floor | Builtin::Ceil => (how == Builtin::Floor).into(),
            _ => self.solver.at_most(&Linear::ZERO, value),
        };
        let half = Linear::from(if how == Builtin::Round { Exact::decimal(0.5) } else { Exact::ZERO });
        for (case, excess) in [(is_positive, value - &whole), (!is_positive, &whole - value)] {
            let excess = &excess + &half;
            let bounds = [self.solver.at_most(&Linear::ZERO, &excess), self.solver.below(&excess, &1.into())];
            bounds.into_iter().for_each(|bound| self.solver.assert_if(&[case], bound));
        }
        whole
    }

    /// The value that compares in this way with all that are present. `None` unless they are numbers of one unit.
    pub(super) fn extreme(&mut self, terms: &[Term], how: Comparison) -> Option<Term> {
        let mut numbers = Vec::new();
        for term in terms.iter().filter(|term| **term != Term::Missing) {
            let Term::Number { present, value, unit } = term else { return None };
            numbers.push((*present, value, *unit));
        }
        let unit = match numbers[..] {
            [] => return Some(Term::Missing),
            [(present, value, unit)] => return Some(Term::Number { present, value: value.clone(), unit }),
            [(.., unit), ..] => Some(unit).filter(|unit| numbers.iter().all(|number| number.2 == *unit))?,
        };
        let is_whole = numbers.iter().all(|number| self.solver.is_whole(number.1));
        let (best, mut attained) = (self.solver.number(0.0, is_whole), Vec::new());
        for &(present, value, _) in &numbers {
            let (beats, ties) = (self.solver.compare(&best, how, value), self.solver.compare(value, how, &best));
            self.solver.assert_if(&[present], beats);
            attained.push(self.solver.all([ties, present]));
        }
        let (present, attained) = (self.solver.any(numbers.iter().map(|number| number.0)), self.solver.any(attained));
        self.solver.assert_if(&[present], attained);
        Some(Term::Number { present, value: best, unit })
    }

    pub(super) fn opaque(&mut self, operation: Operation, arguments: Vec<Term>, kind: Kind) -> Term {
        let key = (operation.clone(), arguments.clone());
        if let Some(known) = self.results.get(&key) {
            return known.clone();
        }
        let result = match kind {
            Kind::List => Term::List(self.applications.len()),
            _ => self.variable(kind, &Value::Bool(false), false),
        };
        // Whether a missing argument makes it missing, and whether nothing else does.
        let (is_strict, is_total) = match &operation {
            Operation::Op(Op::Call(function)) => match (function.builtin(), function.access()) {
                (Some(Builtin::Least | Builtin::Greatest), _) | (None, None) => (false, false),
                (Some(Builtin::Lower | Builtin::Upper | Builtin::Trim | Builtin::Hour | Builtin::Weekday), _) => {
                    (true, true)
                }
                (_, access) => (true, matches!(access, Some(Access::Member(_) | Access::Networks(_)))),
            },
            Operation::Op(_) => (!arguments.iter().any(|it| matches!(it, Term::List(_))), false),
            _ => (false, false),
        };
        let given: Vec<_> = arguments.iter().map(|argument| self.is_present(argument)).collect();
        let (given, present) = (self.solver.all(given), self.is_present(&result));
        self.solver.assert_if(&[present, is_strict.into()], given);
        self.solver.assert_if(&[given, is_total.into()], present);
        self.applications.push(Application { operation, arguments, result: result.clone() });
        self.results.insert(key, result.clone());
        result
    }

    pub(super) fn product(&mut self, left: &Linear, right: &Linear) -> Linear {
        let factors = [left, right].map(|factor| Term::number(factor.clone(), Unit::Plain));
        let swapped = (Operation::Product, vec![factors[1].clone(), factors[0].clone()]);
        if let Some(Term::Number { value, .. }) = self.results.get(&swapped) {
            return value.clone();
        }
        let value = self.solver.number(0.0, false);
        let result = Term::number(value.clone(), Unit::Plain);
        self.results.extend([(swapped, result.clone()), ((Operation::Product, factors.to_vec()), result.clone())]);
        self.applications.push(Application { operation: Operation::Product, arguments: factors.into(), result });
        for landmark in self.landmarks() {
            self.assert_signs(&(left - &landmark.into()), right, &(&value - &(right * landmark)));
            if self.purpose == Purpose::Proof {
                self.assert_signs(&(right - &landmark.into()), left, &(&value - &(left * landmark)));
            }
        }
        value
    }

    /// It is anything if the divisor is zero.
    pub(super) fn quotient(&mut self, dividend: &Linear, divisor: &Linear) -> Linear {
        let arguments = [dividend, divisor].map(|it| Term::number(it.clone(), Unit::Plain));
        let key = (Operation::Op(Op::Arithmetic(Arithmetic::Divide)), arguments.to_vec());
        if let Some(Term::Number { value, .. }) = self.results.get(&key) {
            return value.clone();
        }
        let quotient = self.solver.number(0.0, false);
        let product = self.product(&quotient, divisor);
        let (is_zero, undoes) = (self.solver.equal(divisor, &Linear::ZERO), self.solver.equal(&product, dividend));
        self.solver.assert_if(&[!is_zero], undoes);
        self.results.insert(key, Term::number(quotient.clone(), Unit::Plain));
        quotient
    }

    /// The numbers that a value is most likely to be compared with.
    pub(super) fn landmarks(&self) -> Vec<Exact> {
        let constants = self.vocabulary.constants.iter().filter_map(Exact::of).filter(|it| *it != Exact::ZERO);
        [Exact::ZERO].into_iter().chain(constants.take(MAX_LANDMARKS)).collect()
    }

    /// The rule of signs.
    fn assert_signs(&mut self, left: &Linear, right: &Linear, product: &Linear) {
        let [left, right, product] = [left, right, product]
            .map(|it| [self.solver.below(it, &Linear::ZERO), self.solver.below(&Linear::ZERO, it)]);
        for (one, other) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let sign = usize::from(one == other);
            self.solver.assert_if(&[left[one], right[other]], product[sign]);
            self.solver.assert_if(&[!left[1 - one], !right[1 - other]], !product[1 - sign]);
        }
    }
}
