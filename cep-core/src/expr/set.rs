//! Tests of one subject against many constants, as in `x in (…)`, which read it once and look it up.
//!
//! A list compiles to `x = a or x = b or …`, which is what fingerprints and proofs see. Only what runs gets the set.

use foldhash::{HashMap, HashSet};

use super::{
    Builtin, Comparison, Expr, Function, Op,
    functions::{Arguments, ScalarFunction},
    lane::{Lane, Operand},
};
use crate::{Text, Time, Value};

/// Fewer constants are as quick to compare with a field one by one.
const MIN_CONSTANTS: usize = 8;

/// The constants of `x = a or x = b or …`, filed under each kind of value that can equal them.
///
/// One set would not do, since `=` is not transitive: 9.5 equals both `"9.5"` and `"9.50"`, which differ.
struct ValueSet {
    texts: HashSet<Text>,
    numbers: HashSet<Value>,
    /// The numbers and the times that the texts spell.
    numerals: HashSet<Value>,
    times: HashSet<Time>,
}

impl ValueSet {
    fn new(constants: &[Value]) -> Self {
        Self {
            texts: texts(constants).collect(),
            numbers: constants.iter().filter(|it| it.as_str().is_none()).cloned().collect(),
            numerals: constants.iter().filter_map(Value::equal_number).collect(),
            times: constants.iter().filter_map(Value::as_time).collect(),
        }
    }

    /// Whether a value equals some member; none if it is missing.
    fn accepts(&self, value: &Value) -> Option<bool> {
        value.kind()?;
        Some(match value {
            Value::Text(text) => {
                self.texts.contains(text) || value.equal_number().is_some_and(|it| self.numbers.contains(&it))
            }
            Value::Time(time) => self.times.contains(time),
            Value::List(list) => list.iter().any(|item| self.accepts(item) == Some(true)),
            other => self.numbers.contains(other) || self.numerals.contains(other),
        })
    }
}

impl ScalarFunction for ValueSet {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        self.accepts(&arguments.get(0)).map(Value::Bool)
    }

    fn call_on_columns<'a>(&self, argument: &dyn Fn(usize) -> Operand<'a>, len: usize, out: &mut Lane) -> bool {
        out.set_tested(argument(0), len, |value| self.accepts(value));
        true
    }
}

fn texts(constants: &[Value]) -> impl Iterator<Item = Text> {
    constants.iter().filter_map(|it| if let Value::Text(text) = it { Some(text.clone()) } else { None })
}

/// A test without its constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ListTest<'a> {
    subject: &'a Expr,
    /// None for `=`.
    function: Option<&'a Function>,
    /// Whether it stands in `coalesce(…, false)`.
    is_two_valued: bool,
}

impl<'a> ListTest<'a> {
    fn read(condition: &'a Expr) -> Option<(Self, Value)> {
        let Expr::Apply(op, operands) = condition else { return None };
        let [subject, other] = &operands[..] else { return None };
        let constant = other.fixed_value()?;
        let function = match (op, &constant) {
            (Op::Call(function), Value::Bool(false)) if function.builtin() == Some(Builtin::Coalesce) => {
                return Self::read(subject).map(|(test, constant)| (Self { is_two_valued: true, ..test }, constant));
            }
            (Op::Compare(Comparison::Equal), _) if constant.as_str().is_some() || constant.as_f64().is_some() => None,
            (Op::Call(function), Value::Text(_)) if function.body().any_of().is_some() => Some(function),
            _ => return None,
        };
        Some((Self { subject, function, is_two_valued: false }, constant))
    }

    fn pays_for(self, constants: usize) -> bool {
        let is_cheap = self.function.is_none() && matches!(self.subject, Expr::Field(_));
        constants >= if is_cheap { MIN_CONSTANTS } else { 2 }
    }

    fn with_any_of(self, constants: &[Value]) -> Expr {
        let function = Function::of_set(match self.function.and_then(|function| function.body().any_of()) {
            Some(any_of) => any_of(texts(constants).collect()),
            None => Box::new(ValueSet::new(constants)),
        });
        let call = Expr::Apply(Op::Call(function), [self.subject.clone()].into());
        if self.is_two_valued { Expr::Apply(Op::IsTrue, [call].into()) } else { call }
    }
}

/// The options of an `or`, with those that differ only in a constant as one; none if there are too few such.
pub(super) fn gather(options: &[Expr]) -> Option<Vec<Expr>> {
    let mut lists: HashMap<ListTest<'_>, Vec<Value>> = HashMap::default();
    options
        .iter()
        .filter_map(ListTest::read)
        .for_each(|(test, constant)| lists.entry(test).or_default().push(constant));
    lists.retain(|test, constants| test.pays_for(constants.len()));
    if lists.is_empty() {
        return None;
    }
    let gathered = options.iter().filter_map(|option| {
        let listed = ListTest::read(option).and_then(|(test, _)| Some((test, std::mem::take(lists.get_mut(&test)?))));
        let Some((test, constants)) = listed else { return Some(option.clone()) };
        (!constants.is_empty()).then(|| test.with_any_of(&constants))
    });
    Some(gathered.collect())
}

impl Expr {
    /// The same expression for evaluating only, with sets in the place of lists of constants.
    #[must_use]
    pub fn with_sets(&self) -> Self {
        let Self::Apply(op, operands) = self else { return self.clone() };
        match (*op == Op::Or).then(|| gather(operands)).flatten().as_deref() {
            Some([only]) => only.with_sets(),
            gathered => Self::Apply(op.clone(), gathered.unwrap_or(operands).iter().map(Self::with_sets).collect()),
        }
    }
}
