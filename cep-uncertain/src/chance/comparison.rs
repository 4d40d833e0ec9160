//! Turns a comparison of terms into bands on linear forms wherever that can be done, since those have
//! closed forms: `max(a, b) < c` becomes `a < c and b < c`.

use cep_core::{
    Value,
    expr::{
        Arithmetic::{Add, Divide, Multiply, Subtract},
        Builtin,
        Comparison::{self, AtLeast, AtMost, Equal, Greater, Less, NotEqual},
        Op,
    },
};

use super::{
    Formula, Gather, Term,
    term::{Call, Operation, chosen},
};

/// A sum is spelled out case by case when at most this many of its members are in doubt.
const MAX_DOUBTFUL: usize = 3;

/// The comparison that is true exactly when this one is false.
pub(crate) fn opposite(comparison: Comparison) -> Comparison {
    match comparison {
        Equal => NotEqual,
        NotEqual => Equal,
        Less => AtLeast,
        AtLeast => Less,
        Greater => AtMost,
        AtMost => Greater,
    }
}

/// That a comparison is true. A band whose other outcome has a `negligible` chance is taken as decided.
pub(crate) fn compare(left: &Term, comparison: Comparison, right: &Term, negligible: f64) -> Formula {
    if let (Term::Known(left), Term::Known(right)) = (left, right) {
        return (comparison.apply(left, right) == Some(true)).into();
    }
    if let Some(difference) = Term::combine([(1.0, left), (-1.0, right)]) {
        let tie = difference.form.tie();
        let bound = if tie > 0.0 && matches!(comparison, Less | AtLeast) { -tie } else { tie };
        return match comparison {
            _ if difference.form.0.is_empty() => {
                difference.constant.partial_cmp(&0.0).is_some_and(|order| comparison.accepts(order)).into()
            }
            Equal | NotEqual => Formula::band(difference, -tie, tie, negligible).negated_if(comparison == NotEqual),
            Less | AtMost => Formula::band(difference, f64::NEG_INFINITY, bound, negligible),
            Greater | AtLeast => Formula::band(difference, bound, f64::INFINITY, negligible),
        };
    }
    if left.is_missing() || right.is_missing() {
        return Formula::False;
    }
    if left.operation().is_none() && right.operation().is_none() {
        return (comparison.of_unlike_kinds() == Some(true)).into();
    }
    unfold(left, comparison, right, negligible)
        .or_else(|| unfold(right, comparison.flipped(), left, negligible))
        .unwrap_or_else(|| {
            Formula::test(Term::call(Op::Compare(comparison), vec![left.clone(), right.clone()]), negligible)
        })
}

/// Takes the left side apart, if it can be.
fn unfold(left: &Term, comparison: Comparison, right: &Term, negligible: f64) -> Option<Formula> {
    let against = |term: &Term, comparison| compare(term, comparison, right, negligible);
    let number = right.known().and_then(Value::as_f64);
    Some(match left.operation()? {
        Operation::Gather(Gather::Choice, members) => chosen(members, |term| against(term, comparison)),
        Operation::Gather(gather @ (Gather::Min | Gather::Max), members) => {
            let some = |comparison| {
                Formula::any(members.iter().map(|(counts, term)| counts.clone().and(against(term, comparison))))
            };
            match (gather, comparison) {
                (_, Equal) => against(left, AtLeast).and(against(left, AtMost)),
                (_, NotEqual) => against(left, Less).or(against(left, Greater)),
                (Gather::Max, Greater | AtLeast) | (Gather::Min, Less | AtMost) => some(comparison),
                _ => Formula::all([left.is_present(), right.is_present(), !some(opposite(comparison))]),
            }
        }
        Operation::Gather(Gather::Count, members) => {
            let (bound, each) = (number?, members.iter().map(|(counts, _)| counts.clone()));
            let strictly = matches!(comparison, Greater | AtMost);
            let least = if strictly { bound.floor() + 1.0 } else { bound.ceil() } as usize;
            match comparison {
                Equal | NotEqual if bound < 0.0 => (comparison == NotEqual).into(),
                Equal | NotEqual => Formula::tally(each, least, bound as usize).negated_if(comparison == NotEqual),
                _ => Formula::tally(each, least, usize::MAX).negated_if(matches!(comparison, Less | AtMost)),
            }
        }
        Operation::Gather(gather, members) => {
            let index = few_in_doubt(members)?;
            let case = |counts: bool| {
                let mut members = members.clone();
                members[index].0 = counts.into();
                against(&Term::gather(*gather, members), comparison)
            };
            members[index].0.clone().choose(case(true), case(false))
        }
        Operation::Call(Call { op: Op::Arithmetic(arithmetic), operands }) => {
            let side = operands.iter().position(has_cases)?;
            let (inner, other) = (&operands[side], &operands[1 - side]);
            let factor = || other.known()?.as_f64().filter(|factor| *factor != 0.0);
            let (bound, flips) = match (arithmetic, side) {
                (Add, _) => (Term::arithmetic(right, Subtract, other), false),
                (Subtract, 0) => (Term::arithmetic(right, Add, other), false),
                (Subtract, _) => (Term::arithmetic(other, Subtract, right), true),
                (Multiply, _) => (Term::arithmetic(right, Divide, other), factor()? < 0.0),
                (Divide, 0) => (Term::arithmetic(right, Multiply, other), factor()? < 0.0),
                (Divide, _) => return None,
            };
            // A count compares only with a known number, and a known value only in the arithmetic as written.
            if takes_few_values(inner) {
                return by_value(inner, |value| {
                    let mut operands = operands.clone();
                    operands[side] = value.clone();
                    against(&Term::arithmetic(&operands[0], *arithmetic, &operands[1]), comparison)
                });
            }
            unfold(inner, if flips { comparison.flipped() } else { comparison }, &bound, negligible)?
        }
        // With every comparison of a distance in one form, `not near` is known to be the opposite of `near`.
        Operation::Call(_) if left.is_continuous_distance() && !comparison.is_equality() => {
            let is_within = Term::call(Op::Compare(Less), vec![left.clone(), number?.into()]);
            Formula::test(is_within, negligible).negated_if(matches!(comparison, Greater | AtLeast))
        }
        Operation::Call(Call { op: Op::Call(function), operands }) => {
            let shift = match (function.builtin()?, operands.len()) {
                (Builtin::Floor, _) => 0.0,
                (Builtin::Round, 1) => -0.5,
                (Builtin::Ceil, _) => -1.0,
                _ => return None,
            };
            let bound = number?;
            // A half is rounded away from zero.
            let from_edge = |whole: f64| if shift == -1.0 || shift != 0.0 && whole <= 0.0 { Greater } else { AtLeast };
            let reaches = |whole: f64| compare(&operands[0], from_edge(whole), &(whole + shift).into(), negligible);
            let stays_under = |whole: f64| !reaches(whole);
            let (from, past) = (bound.ceil(), bound.floor() + 1.0);
            match comparison {
                _ if operands[0].operation().is_some() => return None,
                AtLeast => reaches(from),
                Greater => reaches(past),
                Less => stays_under(from),
                AtMost => stays_under(past),
                Equal => reaches(from).and(stays_under(past)),
                NotEqual => stays_under(from).or(reaches(past)),
            }
        }
        Operation::Call(_) => return None,
    })
}

/// The last member that may or may not count, if there are only a few such.
fn few_in_doubt(members: &[(Formula, Term)]) -> Option<usize> {
    let mut doubtful = (0..members.len()).filter(|&index| !members[index].0.is_true());
    (doubtful.clone().count() <= MAX_DOUBTFUL).then(|| doubtful.next_back())?
}

/// Whether a term is one thing in some cases and another in others, or is otherwise worth taking out of arithmetic.
fn has_cases(term: &Term) -> bool {
    match term.operation() {
        Some(Operation::Gather(Gather::Choice | Gather::Min | Gather::Max | Gather::Count, _)) => true,
        Some(Operation::Gather(_, members)) => few_in_doubt(members).is_some(),
        Some(Operation::Call(Call { op: Op::Arithmetic(_), operands })) => operands.iter().any(has_cases),
        _ => term.is_continuous_distance(),
    }
}

fn takes_few_values(term: &Term) -> bool {
    matches!(term.operation(), Some(Operation::Gather(Gather::Choice | Gather::Count, _)))
}

/// That a count or a choice has a value that passes a test.
fn by_value(term: &Term, test: impl Fn(&Term) -> Formula) -> Option<Formula> {
    let Operation::Gather(gather, members) = term.operation()? else { return None };
    if *gather == Gather::Choice {
        return Some(chosen(members, test));
    }
    let exactly = |count| Formula::tally(members.iter().map(|(counts, _)| counts.clone()), count, count);
    Some(Formula::any(
        (0..=members.len()).map(|count| test(&Term::Known(Value::Int(count as i64))).and(exactly(count))),
    ))
}
