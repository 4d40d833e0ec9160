//! A field with a probability for each value: `label: text one of ("cat": p_cat, "dog": p_dog)`.

use cep_core::{
    Text,
    expr::{Arithmetic, Comparison, Expr, Op, Scope},
};
use smallvec::SmallVec;

use super::{ascending, number, shown};
use crate::{
    chance::{Formula, Gather, Term, Variable},
    sums::sums_to_one,
};

#[derive(Clone, Debug)]
pub(crate) struct Classes {
    pub field: Text,
    /// Each value, and its probability.
    pub cases: Vec<(Expr, Expr)>,
}

impl Classes {
    /// The probabilities, of which a missing one is 0. None if all are missing: the field is then as it was read.
    pub fn probabilities(&self, event: &impl Scope) -> Result<Option<SmallVec<[f64; 8]>>, String> {
        let (mut all, mut is_given) = (SmallVec::new(), false);
        for (class, probability) in &self.cases {
            let given = probability.evaluate(event);
            is_given |= !given.is_missing();
            // As in `1 - a - b`, arithmetic may leave a trace past the ends.
            match if given.is_missing() { Some(0.0) } else { given.as_f64() } {
                Some(number) if (-1e-6..=1.0 + 1e-6).contains(&number) => all.push(number.max(0.0)),
                _ => return Err(format!("the probability of {class} is from 0 to 1, not {}", shown(&given))),
            }
        }
        if is_given && !sums_to_one(&all) {
            let sum = (all.iter().sum::<f64>() * 1e9).round() / 1e9;
            return Err(format!("the probabilities of its values sum to {sum}, not 1"));
        }
        Ok(is_given.then_some(all))
    }

    /// A condition that holds for the events whose probabilities need no closer look.
    pub fn is_valid(&self) -> Expr {
        let each = self.cases.iter().map(|(_, probability)| probability.clone());
        let sum = each.clone().fold(number(0.0), |a, b| Expr::Apply(Op::Arithmetic(Arithmetic::Add), [a, b].into()));
        let are_positive = each.map(|it| Expr::compare(it, Comparison::AtLeast, number(0.0)));
        Expr::all(are_positive.chain([ascending(&[number(1.0 - 1e-7), sum, number(1.0 + 1e-7)])]))
    }

    /// The true value in a checked event. One uniform variable picks it, so the values exclude each other.
    pub fn truth(&self, event: &impl Scope, variable: &Variable) -> Option<Term> {
        let probabilities = self.probabilities(event).ok()??;
        let (total, mut sum) = (probabilities.iter().sum::<f64>(), 0.0);
        let possible = self.cases.iter().zip(probabilities).filter(|(_, probability)| *probability > 0.0);
        let members = possible.map(|((class, _), probability)| {
            sum += probability;
            (Formula::below(variable.clone(), sum / total), Term::Known(class.evaluate(event)))
        });
        Some(Term::gather(Gather::Choice, members.collect()))
    }
}
