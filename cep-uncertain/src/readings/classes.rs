//! A field with a probability for each value: `label: text one of ("cat": p_cat, "dog": p_dog)`.

use cep_automata::probabilities;
use cep_core::{
    Text,
    expr::{Arithmetic, Comparison, Expr, Op, Scope},
};

use super::{ascending, number};
use crate::chance::{Formula, Gather, Term, Variable};

#[derive(Clone, Debug)]
pub(crate) struct Classes {
    pub field: Text,
    /// Each value, and its probability.
    pub cases: Vec<(Expr, Expr)>,
}

impl Classes {
    /// A condition that holds for the events whose probabilities need no closer look.
    pub fn is_valid(&self) -> Expr {
        let each = self.cases.iter().map(|(_, probability)| probability.clone());
        let sum = each.clone().fold(number(0.0), |a, b| Expr::Apply(Op::Arithmetic(Arithmetic::Add), [a, b].into()));
        let are_positive = each.map(|it| Expr::compare(it, Comparison::AtLeast, number(0.0)));
        Expr::all(are_positive.chain([ascending(&[number(1.0 - 1e-7), sum, number(1.0 + 1e-7)])]))
    }

    /// The true value in a checked event. One uniform variable picks it, so the values exclude each other.
    pub fn truth(&self, event: &impl Scope, variable: &Variable) -> Option<Term> {
        let probabilities = probabilities::of_classes(&self.cases, event).ok()??;
        let (total, mut sum) = (probabilities.iter().sum::<f64>(), 0.0);
        let possible = self.cases.iter().zip(probabilities).filter(|(_, probability)| *probability > 0.0);
        let members = possible.map(|((class, _), probability)| {
            sum += probability;
            (Formula::below(variable.clone(), sum / total), Term::Known(class.evaluate(event)))
        });
        Some(Term::gather(Gather::Choice, members.collect()))
    }
}
