//! Formulas and terms laid out flat, to be evaluated at many points.

use cep_core::{Value, expr::Op};
use foldhash::HashMap;

use super::{
    Formula, Gather, Linear, Term, Variable,
    form::Form,
    formula::{Node, Shape},
    term::{Call, Operation},
};

/// A step's place on the tape, and whether to negate it.
pub(super) type Condition = (usize, bool);

enum Step {
    Known(Value),
    Linear(f64, Vec<(usize, f64)>),
    Band(Vec<(usize, f64)>, f64, f64),
    Tally(Vec<Condition>, usize, usize),
    Call(Op, Vec<usize>),
    Gather(Gather, Vec<(Condition, usize)>),
}

#[derive(Default)]
pub(super) struct Tape {
    /// In the order of a point's coordinates.
    pub variables: Vec<Variable>,
    steps: Vec<Step>,
    results: Vec<Value>,
    places: HashMap<u64, usize>,
    coordinates: HashMap<u64, usize>,
}

impl Tape {
    pub fn add_formula(&mut self, formula: &Formula) -> Condition {
        let Some(node) = formula.node() else { return (self.push(Step::Known(formula.is_true().into())), false) };
        (self.add_node(node), formula.is_negated())
    }

    pub fn add_node(&mut self, node: &Node) -> usize {
        let place = self.places.get(&node.fingerprint).copied().unwrap_or_else(|| {
            let mut each = |members: &[Formula]| members.iter().map(|member| self.add_formula(member)).collect();
            let step = match &node.shape {
                Shape::All(members) => Step::Tally(each(members), members.len(), members.len()),
                Shape::Tally { members, least, most } => Step::Tally(each(members), *least, *most),
                Shape::Band(band) => Step::Band(self.weights(&band.form), band.low, band.high),
                Shape::Test(term) | Shape::Region(term, _) => return self.add_term(term),
            };
            self.push(step)
        });
        self.places.insert(node.fingerprint, place);
        place
    }

    pub fn add_term(&mut self, term: &Term) -> usize {
        if let Some(&place) = self.places.get(&term.fingerprint()) {
            return place;
        }
        let step = match term {
            Term::Known(value) => Step::Known(value.clone()),
            Term::Linear(Linear { constant, form }) => Step::Linear(*constant, self.weights(form)),
            Term::Compound(compound) => match &compound.operation {
                Operation::Call(Call { op, operands }) => {
                    Step::Call(op.clone(), operands.iter().map(|operand| self.add_term(operand)).collect())
                }
                Operation::Gather(gather, members) => {
                    let members = members.iter().map(|(counts, term)| (self.add_formula(counts), self.add_term(term)));
                    Step::Gather(*gather, members.collect())
                }
            },
        };
        let place = self.push(step);
        self.places.insert(term.fingerprint(), place);
        place
    }

    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.results.push(Value::Missing);
        self.steps.len() - 1
    }

    fn weights(&mut self, form: &Form) -> Vec<(usize, f64)> {
        let weights = form.0.iter().map(|(variable, weight)| {
            let coordinate = self.coordinates.entry(variable.id).or_insert_with(|| {
                self.variables.push(variable.clone());
                self.variables.len() - 1
            });
            (*coordinate, *weight)
        });
        weights.collect()
    }

    /// Evaluates everything at a point.
    pub fn run(&mut self, point: &[f64]) {
        let sum = |weights: &[(usize, f64)]| weights.iter().map(|&(index, weight)| weight * point[index]).sum::<f64>();
        for place in 0..self.steps.len() {
            self.results[place] = match &self.steps[place] {
                Step::Known(value) => value.clone(),
                Step::Linear(constant, weights) => (constant + sum(weights)).into(),
                Step::Band(weights, low, high) => (*low..*high).contains(&sum(weights)).into(),
                Step::Tally(members, least, most) => {
                    (*least..=*most).contains(&members.iter().filter(|&&member| self.holds(member)).count()).into()
                }
                Step::Call(op, operands) => op.apply(operands.len(), |index| self.results[operands[index]].clone()),
                Step::Gather(gather, members) => {
                    let counted = members.iter().filter(|(counts, _)| self.holds(*counts));
                    gather.fold(counted.map(|&(_, place)| self.results[place].clone()))
                }
            };
        }
    }

    #[inline]
    pub fn holds(&self, (place, is_negated): Condition) -> bool {
        matches!(self.results[place], Value::Bool(true)) != is_negated
    }

    pub fn value(&self, place: usize) -> &Value {
        &self.results[place]
    }

    /// For each band and comparison, how far it is from turning: its sign changes where it does.
    pub fn margins(&self, point: &[f64]) -> Vec<f64> {
        let mut margins = Vec::new();
        for step in &self.steps {
            match step {
                Step::Band(weights, low, high) => {
                    let sum: f64 = weights.iter().map(|&(index, weight)| weight * point[index]).sum();
                    margins.extend([sum - low, sum - high]);
                }
                Step::Call(Op::Compare(_), sides) => {
                    let number = |side: usize| self.results[sides[side]].as_f64().unwrap_or(f64::NAN);
                    margins.push(number(0) - number(1));
                }
                _ => {}
            }
        }
        margins
    }

    /// Whether nothing can turn except where a margin crosses zero, and margins have no plateaus.
    pub fn is_smooth(&self) -> bool {
        use cep_core::expr::Builtin::{DistanceKm, Exp, Ln, Pow, Sqrt};
        self.steps.iter().all(|step| match step {
            Step::Call(Op::Call(function), _) => matches!(function.builtin(), Some(Sqrt | Ln | Exp | Pow | DistanceKm)),
            Step::Known(value) => !matches!(value, Value::Time(_) | Value::Duration(_)),
            _ => true,
        })
    }
}
