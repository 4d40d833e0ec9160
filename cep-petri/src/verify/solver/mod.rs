//! Decides formulas over numbers and texts.
//!
//! A [`Solver`] holds formulas as a graph in which equal ones are one. [`search`] makes the choices that their `or`s
//! leave, and asks [`arithmetic`] and [`texts`] for values. It says `Refuted` only with a proof.

mod arithmetic;
mod languages;
mod linear;
mod search;
mod texts;

use std::ops::Not;

use arithmetic::{Inequality, Preference};
use cep_core::{
    Text,
    expr::{Comparison, Expr},
};
use foldhash::{HashMap, HashSet};
pub use languages::{PROBE, edges, is_total};
pub use linear::{Exact, Linear, NumberVar};
pub use search::{Budget, Outcome};
use texts::TextTheory;
pub use texts::TextVar;

/// A formula of a [`Solver`]: a node of its graph, or the negation of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Formula(u32);

impl Formula {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    fn node(self) -> usize {
        self.0 as usize / 2
    }

    fn is_positive(self) -> bool {
        self.0.is_multiple_of(2)
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

impl From<bool> for Formula {
    fn from(holds: bool) -> Self {
        if holds { Self::TRUE } else { Self::FALSE }
    }
}

enum Node {
    /// True or false as needed, and otherwise as given here.
    Flag(bool),
    /// What must hold if it is false, and if it is true.
    Bound(Box<[Inequality; 2]>),
    Same(TextVar, TextVar),
    /// The text passes the test with this number.
    Passes(TextVar, usize),
    All(Vec<Formula>),
}

/// What makes two nodes one.
#[derive(PartialEq, Eq, Hash)]
enum NodeKey {
    AtMostZero(Linear),
    Same(TextVar, TextVar),
    Passes(TextVar, usize),
    All(Vec<Formula>),
}

/// A value for each variable, and a truth for each node.
#[derive(Clone, Default)]
pub struct Model {
    numbers: Vec<f64>,
    texts: Vec<Text>,
    truths: Vec<bool>,
}

impl Model {
    pub fn holds(&self, formula: Formula) -> bool {
        self.truths[formula.node()] == formula.is_positive()
    }

    pub fn number(&self, linear: &Linear) -> f64 {
        linear.value(&self.numbers)
    }

    pub fn text(&self, var: TextVar) -> &Text {
        &self.texts[var.0]
    }
}

pub struct Solver {
    /// The parts of each come before it.
    nodes: Vec<Node>,
    known: HashMap<NodeKey, Formula>,
    /// What holds in every question.
    facts: Vec<Formula>,
    /// For each variable, its value to begin with and whether it is whole.
    numbers: Vec<(f64, bool)>,
    preferences: Vec<Preference>,
    texts: TextTheory,
}

impl Solver {
    pub fn new() -> Self {
        let (known, facts, numbers, preferences, texts) = Default::default();
        Self { nodes: vec![Node::All(Vec::new())], known, facts, numbers, preferences, texts }
    }

    /// How many nodes it has.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    fn add(&mut self, node: Node) -> Formula {
        self.nodes.push(node);
        Formula(2 * (self.nodes.len() as u32 - 1))
    }

    fn shared(&mut self, key: NodeKey, node: impl FnOnce(&Self) -> Node) -> Formula {
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        let formula = self.add(node(self));
        self.known.insert(key, formula);
        formula
    }

    pub fn flag(&mut self, preferred: bool) -> Formula {
        self.add(Node::Flag(preferred))
    }

    pub fn number(&mut self, start: f64, is_whole: bool) -> Linear {
        self.numbers.push((start, is_whole));
        NumberVar(self.numbers.len() - 1).into()
    }

    /// Asks that two expressions be near each other, as far as the formulas allow.
    pub fn prefer(&mut self, one: &Linear, other: &Linear, weight: f64) {
        self.preferences.push(Preference { zero: one - other, weight });
    }

    pub fn text(&mut self, preferred: Text) -> TextVar {
        self.texts.variable(preferred)
    }

    pub fn fixed_text(&mut self, text: &Text) -> TextVar {
        self.texts.constant(text)
    }

    /// The text of a variable that [`fixed_text`](Self::fixed_text) made.
    pub fn fixed(&self, var: TextVar) -> Option<&Text> {
        self.texts.fixed(var)
    }

    pub fn assert(&mut self, fact: Formula) {
        self.facts.extend((fact != Formula::TRUE).then_some(fact));
    }

    /// Asserts that the conclusion holds if all the premises do. The search would sooner make it hold than break one.
    pub fn assert_if(&mut self, premises: &[Formula], conclusion: Formula) {
        let fact = self.any([conclusion].into_iter().chain(premises.iter().map(|&premise| !premise)));
        self.assert(fact);
    }

    /// The search tries to break the parts in this order.
    pub fn all(&mut self, parts: impl IntoIterator<Item = Formula>) -> Formula {
        let mut seen = HashSet::default();
        let parts: Vec<_> = parts.into_iter().filter(|&part| part != Formula::TRUE && seen.insert(part)).collect();
        match parts[..] {
            _ if parts.iter().any(|&part| part == Formula::FALSE || seen.contains(&!part)) => Formula::FALSE,
            [] => Formula::TRUE,
            [only] => only,
            _ => self.shared(NodeKey::All(parts.clone()), |_| Node::All(parts)),
        }
    }

    /// The search tries the options in this order.
    pub fn any(&mut self, options: impl IntoIterator<Item = Formula>) -> Formula {
        !self.all(options.into_iter().map(Not::not))
    }

    pub fn is_whole(&self, linear: &Linear) -> bool {
        let is_integer = |factor: Exact| factor.0.is_some_and(|it| it.is_integer());
        is_integer(linear.constant) && linear.terms.iter().all(|&(var, it)| self.numbers[var.0].1 && is_integer(it))
    }

    pub fn at_most(&mut self, low: &Linear, high: &Linear) -> Formula {
        let difference = low - high;
        if difference.is_lost() {
            return self.flag(true);
        }
        if let Some(constant) = difference.as_constant() {
            return (constant.sign() != Some(1)).into();
        }
        self.shared(NodeKey::AtMostZero(difference.clone()), |solver| {
            let is_whole = difference.terms.iter().all(|(var, _)| solver.numbers[var.0].1);
            let side = |linear: Linear, is_strict| match is_whole.then(|| linear.tightened(is_strict)).flatten() {
                Some(tightened) => Inequality::new(tightened, false),
                None => Inequality::new(linear, is_strict),
            };
            Node::Bound(Box::new([side(-&difference, true), side(difference, false)]))
        })
    }

    pub fn below(&mut self, low: &Linear, high: &Linear) -> Formula {
        !self.at_most(high, low)
    }

    pub fn equal(&mut self, one: &Linear, other: &Linear) -> Formula {
        let sides = [self.at_most(one, other), self.at_most(other, one)];
        self.all(sides)
    }

    pub fn compare(&mut self, left: &Linear, comparison: Comparison, right: &Linear) -> Formula {
        match comparison {
            Comparison::Equal => self.equal(left, right),
            Comparison::NotEqual => !self.equal(left, right),
            Comparison::Less => self.below(left, right),
            Comparison::AtMost => self.at_most(left, right),
            Comparison::Greater => self.below(right, left),
            Comparison::AtLeast => self.at_most(right, left),
        }
    }

    pub fn same(&mut self, one: TextVar, other: TextVar) -> Formula {
        if one == other || self.fixed(one).is_some() && self.fixed(other).is_some() {
            return (one == other).into();
        }
        let (one, other) = (one.min(other), one.max(other));
        self.shared(NodeKey::Same(one, other), |_| Node::Same(one, other))
    }

    /// That a text passes a test, which is a condition on the field [`PROBE`].
    pub fn passes(&mut self, text: TextVar, test: &Expr) -> Formula {
        let test = self.texts.test(test);
        self.shared(NodeKey::Passes(text, test), |_| Node::Passes(text, test))
    }
}
