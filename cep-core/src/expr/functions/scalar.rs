//! What a function has to supply: a [`Definition`] for the compiler, and a [`ScalarFunction`] to run.

use std::ops::RangeInclusive;

use crate::{
    Text, Value,
    expr::{
        Expr, Kinds, Need, Probe,
        lane::{Lane, Operand},
    },
};

/// What a function computes, once its fixed arguments are parsed. A plain `fn(Arguments) -> Option<Value>` is one.
///
/// Only [`call`](Self::call) says what it means. The other methods make it faster, and their defaults are always right.
pub trait ScalarFunction: Send + Sync {
    /// Its result on one event; none for missing.
    fn call(&self, arguments: Arguments<'_>) -> Option<Value>;

    /// Leaves its results on `len` events in `out`. False if it has no loop for such arguments, and must be called on each event.
    fn call_on_columns<'a>(&self, _argument: &dyn Fn(usize) -> Operand<'a>, _len: usize, _out: &mut Lane) -> bool {
        false
    }

    /// For the rule index: what its first argument must be for the call to have this truth value, given the other arguments.
    fn need(&self, _others: &[Expr], _truth: bool) -> Option<Need<Probe>> {
        None
    }

    /// For uncertain positions: the area that it tests.
    fn area(&self) -> Option<&super::Area> {
        None
    }

    /// For the rule index: whether its result is always one of its arguments, in the same or another case.
    fn returns_an_argument(&self) -> bool {
        false
    }

    /// How to make one function of `x` that does the work of `f(x, "a") or f(x, "b") or …`.
    fn any_of(&self) -> Option<fn(Vec<Text>) -> BoxedFunction> {
        None
    }
}

pub type BoxedFunction = Box<dyn ScalarFunction>;

impl<F: Fn(Arguments<'_>) -> Option<Value> + Send + Sync> ScalarFunction for F {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        self(arguments)
    }
}

/// A test of a call's first argument, which holds for a list if it does for some item.
pub trait Test: Send + Sync {
    /// None for missing.
    fn accepts(&self, value: &Value) -> Option<bool>;

    /// What a value needs in order to pass.
    fn need(&self) -> Need<Probe>;
}

pub struct Testing<T>(pub T);

impl<T: Test> ScalarFunction for Testing<T> {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        arguments.get(0).any_item(|item| self.0.accepts(item)).map(Value::Bool)
    }

    fn call_on_columns<'a>(&self, argument: &dyn Fn(usize) -> Operand<'a>, len: usize, out: &mut Lane) -> bool {
        out.set_tested(argument(0), len, |value| value.any_item(|item| self.0.accepts(item)));
        true
    }

    fn need(&self, _: &[Expr], truth: bool) -> Option<Need<Probe>> {
        Some(if truth { self.0.need() } else { Need::Atom(Probe::Present) })
    }
}

/// The arguments of a call. Each is evaluated when it is asked for.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub count: usize,
    pub evaluate: &'a dyn Fn(usize) -> Value,
}

impl Arguments<'_> {
    pub fn get(self, index: usize) -> Value {
        (self.evaluate)(index)
    }

    pub fn float(self, index: usize) -> Option<f64> {
        self.get(index).as_f64()
    }

    /// An argument, as a number if it is text that spells one.
    pub fn numeric(self, index: usize) -> Value {
        let value = self.get(index);
        if value.as_str().is_some() { value.number().unwrap_or(value) } else { value }
    }

    pub fn all(self) -> impl Iterator<Item = Value> {
        (0..self.count).map(self.evaluate)
    }

    /// An argument as a position or a count, rounded toward zero.
    pub fn whole(self, index: usize) -> Option<i64> {
        let value = self.get(index);
        value.as_i64().or_else(|| Some(value.as_f64()? as i64))
    }

    /// Those that are not missing.
    pub fn present(self) -> impl Iterator<Item = Value> {
        self.all().filter(|value| !value.is_missing())
    }
}

/// A built-in function, as the compiler sees it.
pub struct Definition {
    pub name: &'static str,
    pub signature: Signature,
    /// Makes what runs. Calls with equal fixed arguments share the result.
    pub prepare: fn(FixedArguments<'_>) -> Result<BoxedFunction, CallError>,
}

/// What a function takes and gives.
#[derive(Clone, Debug)]
pub struct Signature {
    /// How many arguments it takes.
    pub arity: RangeInclusive<usize>,
    /// The kinds of its parameters, the last of which repeats.
    pub parameters: &'static [Kinds],
    /// The kinds of its result.
    pub result: Returns,
    /// What it makes of a list.
    pub on_lists: OnLists,
    /// The place from which arguments must be fixed text, and what messages call them.
    fixed: (usize, &'static str),
}

/// What a function makes of a list among its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnLists {
    /// It is a value of the wrong kind.
    Refuses,
    /// It gives one value, as for any other.
    Takes,
    /// It gives the list of its results on the items.
    Maps,
}

/// The kinds of a function's result.
#[derive(Clone, Copy, Debug)]
pub enum Returns {
    /// These, whatever the arguments.
    Always(Kinds),
    /// That of the arguments, which must all be of one kind.
    Common,
    /// Worked out from those of the arguments.
    Derived(fn(&[Kinds]) -> Kinds),
}

impl Signature {
    pub(in crate::expr) const fn new(
        arity: RangeInclusive<usize>,
        parameters: &'static [Kinds],
        result: Returns,
    ) -> Self {
        Self { arity, parameters, result, on_lists: OnLists::Refuses, fixed: (usize::MAX, "") }
    }

    pub(in crate::expr) const fn on_lists(self, on_lists: OnLists) -> Self {
        Self { on_lists, ..self }
    }

    /// Requires the arguments from `first` on to be fixed text, each of them a `what`.
    pub(super) const fn fixed_from(self, first: usize, what: &'static str) -> Self {
        Self { fixed: (first, what), ..self }
    }

    /// Checks the number of arguments, and gives those that must be fixed.
    pub(super) fn check(&self, arguments: &[Expr]) -> Result<Vec<Text>, CallError> {
        let (given, (first, what)) = (arguments.len(), self.fixed);
        if !self.arity.contains(&given) {
            return Err(CallError::Arity(match (*self.arity.start(), *self.arity.end()) {
                (1, 1) => format!("1 argument, not {given}"),
                (min, usize::MAX) => format!("{min} or more arguments, not {given}"),
                (min, max) if min == max => format!("{min} arguments, not {given}"),
                (min, max) => format!("{min} or {max} arguments, not {given}"),
            }));
        }
        let fixed = arguments.iter().enumerate().skip(first).map(|(index, argument)| match argument {
            Expr::Literal(Value::Text(text)) => Ok(text.clone()),
            _ => Err(CallError::Argument { index, message: format!("the {what} must be fixed text in double quotes") }),
        });
        fixed.collect()
    }
}

/// The arguments of a call that its signature requires to be fixed text.
#[derive(Clone, Copy)]
pub struct FixedArguments<'a> {
    pub texts: &'a [Text],
    pub signature: &'a Signature,
}

impl FixedArguments<'_> {
    /// Parses the nth of them. An error points at that argument.
    pub fn parse<T>(self, nth: usize, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, CallError> {
        let (first, what) = self.signature.fixed;
        parse(&self.texts[nth])
            .map_err(|cause| CallError::Argument { index: first + nth, message: format!("not a {what}: {cause}") })
    }
}

/// Why a call cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// No function has that name.
    #[error("no such function")]
    Unknown,
    /// Too many arguments, or too few.
    #[error("takes {0}")]
    Arity(String),
    /// An argument that must be fixed text is not, or does not parse.
    #[error("{message}")]
    Argument {
        /// Which argument, from 0.
        index: usize,
        /// What is wrong with it.
        message: String,
    },
}
