//! Tests of one subject against many constants, as in `x in (…)`, which read it once and look it up.
//!
//! A list compiles to `x = a or x = b or …`, which is what fingerprints and proofs see. Only what runs gets the set.

use foldhash::{HashMap, HashSet};

use super::{Builtin, Comparison, Expr, Function, Op};
use crate::{Text, Time, Value};

/// Fewer constants are as quick to compare with a field one by one.
const MIN_CONSTANTS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Relation {
    Equals,
    StartsWith,
    Contains,
}

pub(super) enum Set {
    /// Filed under each kind of value that can equal them. That is no equivalence: 9.5 equals both `"9.5"` and
    /// `"9.50"`, which differ.
    Values {
        texts: HashSet<Text>,
        numbers: HashSet<Value>,
        /// The numbers and the times that the texts spell.
        numerals: HashSet<Value>,
        times: HashSet<Time>,
    },
    Prefixes(Vec<Text>),
    Substrings(Vec<Text>),
}

impl Set {
    fn new(relation: Relation, constants: &[Value]) -> Self {
        let texts =
            constants.iter().filter_map(|it| if let Value::Text(text) = it { Some(text.clone()) } else { None });
        match relation {
            Relation::Equals => Self::Values {
                texts: texts.collect(),
                numbers: constants.iter().filter(|it| it.as_str().is_none()).cloned().collect(),
                numerals: constants.iter().filter_map(Value::equal_number).collect(),
                times: constants.iter().filter_map(Value::as_time).collect(),
            },
            Relation::StartsWith => Self::Prefixes(texts.collect()),
            Relation::Contains => Self::Substrings(texts.collect()),
        }
    }

    /// Whether a value passes the test with some member; none where the test is missing.
    pub fn accepts(&self, value: &Value) -> Option<bool> {
        value.kind()?;
        match self {
            Self::Values { texts, numbers, numerals, times } => Some(match value {
                Value::Text(text) => {
                    texts.contains(text) || value.equal_number().is_some_and(|it| numbers.contains(&it))
                }
                Value::Time(time) => times.contains(time),
                other => numbers.contains(other) || numerals.contains(other),
            }),
            Self::Prefixes(all) => value.spelling().map(|text| all.iter().any(|it| text.starts_with(it.as_str()))),
            Self::Substrings(all) => value.spelling().map(|text| all.iter().any(|it| text.contains(it.as_str()))),
        }
    }
}

/// A test without its constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Test<'a> {
    subject: &'a Expr,
    relation: Relation,
    /// Whether it stands in `coalesce(…, false)`.
    is_two_valued: bool,
}

impl<'a> Test<'a> {
    fn read(condition: &'a Expr) -> Option<(Self, Value)> {
        let Expr::Apply(op, operands) = condition else { return None };
        let [subject, other] = &operands[..] else { return None };
        let (builtin, constant) =
            (if let Op::Call(function) = op { function.builtin() } else { None }, other.fixed_value()?);
        let relation = match (op, builtin, &constant) {
            (_, Some(Builtin::Coalesce), Value::Bool(false)) => {
                return Self::read(subject).map(|(test, constant)| (Self { is_two_valued: true, ..test }, constant));
            }
            (Op::Compare(Comparison::Equal), ..) if constant.as_str().is_some() || constant.as_f64().is_some() => {
                Relation::Equals
            }
            (_, Some(Builtin::StartsWith), Value::Text(_)) => Relation::StartsWith,
            (_, Some(Builtin::Contains), Value::Text(_)) => Relation::Contains,
            _ => return None,
        };
        Some((Self { subject, relation, is_two_valued: false }, constant))
    }

    fn pays_for(self, constants: usize) -> bool {
        let is_cheap = self.relation == Relation::Equals && matches!(self.subject, Expr::Field(_));
        constants >= if is_cheap { MIN_CONSTANTS } else { 2 }
    }

    fn with_any_of(self, constants: &[Value]) -> Expr {
        let function = Function::of_set(Set::new(self.relation, constants));
        let call = Expr::Apply(Op::Call(function), vec![self.subject.clone()]);
        if self.is_two_valued { Expr::Apply(Op::IsTrue, vec![call]) } else { call }
    }
}

/// The options of an `or`, with those that differ only in a constant as one; none if there are too few such.
pub(super) fn gather(options: &[Expr]) -> Option<Vec<Expr>> {
    let mut lists: HashMap<Test<'_>, Vec<Value>> = HashMap::default();
    options.iter().filter_map(Test::read).for_each(|(test, constant)| lists.entry(test).or_default().push(constant));
    lists.retain(|test, constants| test.pays_for(constants.len()));
    if lists.is_empty() {
        return None;
    }
    let gathered = options.iter().filter_map(|option| {
        let listed = Test::read(option).and_then(|(test, _)| Some((test, std::mem::take(lists.get_mut(&test)?))));
        let Some((test, constants)) = listed else { return Some(option.clone()) };
        (!constants.is_empty()).then(|| test.with_any_of(&constants))
    });
    Some(gathered.collect())
}

impl Expr {
    /// The same expression for evaluating only, with sets in the place of lists of constants.
    #[must_use]
    #[doc(hidden)]
    pub fn with_sets(&self) -> Self {
        let Self::Apply(op, operands) = self else { return self.clone() };
        match (*op == Op::Or).then(|| gather(operands)).flatten().as_deref() {
            Some([only]) => only.with_sets(),
            gathered => Self::Apply(op.clone(), gathered.unwrap_or(operands).iter().map(Self::with_sets).collect()),
        }
    }
}
