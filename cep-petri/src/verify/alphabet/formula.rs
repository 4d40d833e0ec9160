//! Conditions as formulas over the ranges that their constants cut.
//!
//! The DFA's minterms come from formulas much like these, which cannot serve here: they only say that a class may
//! have events, where a witness needs one, and they fix `a.speed` for an event, where it differs from run to run.

use cep_core::{
    Event, Value,
    expr::{Expr, Field, Op},
};

/// Whether a condition holds, as far as the abstraction can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Truth {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

/// Something read from one event and compared with constants: a field, or a term such as `abs(x - y)`.
pub struct ComparedTerm {
    pub term: Expr,
    pub constants: Vec<Value>,
    /// The tests made on it, with the term replaced by the field [`PROBE`].
    tests: Vec<Expr>,
}

const PROBE: &str = "x";

impl ComparedTerm {
    pub fn field(&self) -> Option<&Field> {
        if let Expr::Field(field) = &self.term { Some(field) } else { None }
    }

    /// What each test gives on a value. Values with the same outcomes lie in one range.
    pub fn outcomes(&self, value: &Value) -> Vec<Option<bool>> {
        let probe = Event::default().with(PROBE, value.clone());
        self.tests.iter().map(|test| test.evaluate(&probe).as_bool()).collect()
    }
}

/// In negation normal form, so that false and missing need not be told apart once a test is decided.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ConditionFormula {
    Known(Truth),
    /// Whether a test gives `outcome` is `holds`.
    Test {
        dimension: usize,
        test: usize,
        outcome: bool,
        holds: bool,
    },
    All(Vec<ConditionFormula>),
    Any(Vec<ConditionFormula>),
}

impl ConditionFormula {
    fn join(all: bool, parts: impl Iterator<Item = Self>) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            match part {
                Self::Known(truth) if truth == (!all).into() => return part,
                Self::Known(truth) if truth == all.into() => {}
                _ if kept.contains(&part) => {}
                _ => kept.push(part),
            }
        }
        match kept.len() {
            0 => Self::Known(all.into()),
            1 => kept.remove(0),
            _ if all => Self::All(kept),
            _ => Self::Any(kept),
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Known(Truth::Maybe) => self,
            Self::Known(truth) => Self::Known((truth == Truth::No).into()),
            Self::Test { dimension, test, outcome, holds } => Self::Test { dimension, test, outcome, holds: !holds },
            Self::All(parts) => Self::Any(parts.into_iter().map(Self::negated).collect()),
            Self::Any(parts) => Self::All(parts.into_iter().map(Self::negated).collect()),
        }
    }

    /// What is left once a dimension's tests have these outcomes.
    pub fn given(&self, decided: usize, outcomes: &[Option<bool>]) -> Self {
        match self {
            &Self::Test { dimension, test, outcome, holds } if dimension == decided => {
                Self::Known(((outcomes[test] == Some(outcome)) == holds).into())
            }
            Self::All(parts) => Self::join(true, parts.iter().map(|part| part.given(decided, outcomes))),
            Self::Any(parts) => Self::join(false, parts.iter().map(|part| part.given(decided, outcomes))),
            _ => self.clone(),
        }
    }

    pub fn reads(&self, wanted: usize) -> bool {
        match self {
            Self::Known(_) => false,
            Self::Test { dimension, .. } => *dimension == wanted,
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|part| part.reads(wanted)),
        }
    }

    pub fn truth(&self) -> Truth {
        if let Self::Known(truth) = self { *truth } else { Truth::Maybe }
    }
}

/// Turns conditions into formulas, gathering their dimensions.
#[derive(Default)]
pub struct Translator {
    pub dimensions: Vec<ComparedTerm>,
    /// The parts of conditions that are not modelled exactly.
    pub approximated: Vec<Expr>,
}

impl Translator {
    pub fn dimension(&mut self, term: &Expr) -> usize {
        self.dimensions.iter().position(|dimension| dimension.term == *term).unwrap_or_else(|| {
            self.dimensions.push(ComparedTerm { term: term.clone(), constants: Vec::new(), tests: Vec::new() });
            self.dimensions.len() - 1
        })
    }

    /// The formula for "`condition` evaluates to `outcome`".
    pub fn formula(&mut self, condition: &Expr, outcome: bool) -> ConditionFormula {
        match condition {
            Expr::Apply(Op::Not, operands) => self.formula(&operands[0], !outcome),
            Expr::Apply(Op::IsTrue, operands) if outcome => self.formula(&operands[0], true),
            Expr::Apply(Op::IsTrue, operands) => self.formula(&operands[0], true).negated(),
            Expr::Apply(op @ (Op::And | Op::Or), operands) => {
                let parts: Vec<_> = operands.iter().map(|operand| self.formula(operand, outcome)).collect();
                ConditionFormula::join((*op == Op::And) == outcome, parts.into_iter())
            }
            _ => self.atom(condition, outcome),
        }
    }

    fn atom(&mut self, atom: &Expr, outcome: bool) -> ConditionFormula {
        if let Some(value) = atom.constant() {
            return ConditionFormula::Known((value.as_bool() == Some(outcome)).into());
        }
        let probe = Expr::field(PROBE);
        let (term, test, cut) = match atom {
            Expr::Apply(Op::IsMissing, operands) => (&operands[0], Expr::Apply(Op::IsMissing, [probe].into()), None),
            Expr::Apply(Op::Compare(how), sides) => match (sides[0].constant(), sides[1].constant()) {
                (_, Some(cut)) => (&sides[0], Expr::compare(probe, *how, Expr::Literal(cut.clone())), Some(cut)),
                (Some(cut), _) => (&sides[1], Expr::compare(Expr::Literal(cut.clone()), *how, probe), Some(cut)),
                _ => (atom, probe, Some(true.into())),
            },
            _ => (atom, probe, Some(true.into())),
        };
        if !matches!(term, Expr::Field(_)) && !self.approximated.contains(atom) {
            self.approximated.push(atom.clone());
        }
        if !atom.is_local() {
            return ConditionFormula::Known(Truth::Maybe);
        }
        let dimension = self.dimension(term);
        let ComparedTerm { constants, tests, .. } = &mut self.dimensions[dimension];
        constants.extend(cut.filter(|cut| !constants.contains(cut)));
        let known = tests.iter().position(|known| *known == test);
        let test = known.unwrap_or_else(|| {
            tests.push(test);
            tests.len() - 1
        });
        ConditionFormula::Test { dimension, test, outcome, holds: true }
    }
}
