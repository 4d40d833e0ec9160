//! Compiled expressions.
//!
//! [`Op::apply`] defines what every operator means. [`Expr::evaluate`] runs it on one event, and
//! [`Program`] on whole columns, with typed loops for the common operators.

mod access;
mod derive_need;
mod display;
mod functions;
mod kernels;
mod kinds;
mod lane;
mod need;
mod ops;
mod program;
mod set;
pub(crate) mod table;
mod variables;

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

pub use access::Access;
pub use display::{NOT_FIELDS, continues_word, quoted_if, write_literal, write_name};
pub use functions::{Area, Builtin, CallError, Function, Functions, OnLists, Returns, Signature, distance_km};
pub use kinds::Kinds;
pub use need::{Need, Probe, equality_key, fold_whole};
pub use ops::{Arithmetic, Comparison, Op};
pub use program::{Lanes, OutputId, Program};
pub use variables::{ParameterError, Variables};

use crate::{Event, EventRef, Text, Time, Value};

/// An expression with its names resolved. Equal expressions are equal in structure.
#[derive(Clone, Debug)]
pub enum Expr {
    /// A constant.
    Literal(Value),
    /// A field of the event being tested.
    Field(Field),
    /// The time of the event being tested.
    Time,
    /// Something that the scope knows from other events, such as `a.speed`.
    Slot(Slot),
    /// An operator or a function, and its operands. Clones share those, as a pattern and its plan do.
    Apply(Op, Arc<[Expr]>),
}

/// A field that an expression reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// Its name.
    pub name: Text,
    /// Its place among the fields of its pattern, for scopes that avoid looking names up.
    pub index: usize,
}

/// A value that an expression gets from its [`Scope`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// How it is written.
    pub label: Text,
    /// Its place among the slots of its pattern.
    pub index: usize,
}

/// What an expression can see.
pub trait Scope {
    /// The time of the event being tested.
    fn time(&self) -> Time;

    /// A field of the event being tested.
    fn field(&self, field: &Field) -> Value;

    /// A value known from other events.
    fn slot(&self, _slot: &Slot) -> Value {
        Value::Missing
    }
}

#[doc(hidden)]
impl Scope for EventRef<'_> {
    fn time(&self) -> Time {
        EventRef::time(*self)
    }

    fn field(&self, field: &Field) -> Value {
        self.get(&field.name)
    }
}

#[doc(hidden)]
impl Scope for Event {
    fn time(&self) -> Time {
        self.time
    }

    fn field(&self, field: &Field) -> Value {
        self.get(&field.name).clone()
    }
}

impl Expr {
    /// The condition that always holds.
    pub const TRUE: Self = Self::Literal(Value::Bool(true));

    /// A field, for scopes that find fields by name.
    pub fn field(name: impl Into<Text>) -> Self {
        Self::Field(Field { name: name.into(), index: usize::MAX })
    }

    /// A comparison.
    pub fn compare(left: Self, comparison: Comparison, right: Self) -> Self {
        Self::Apply(Op::Compare(comparison), [left, right].into())
    }

    /// The conjunction of any number of conditions.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        let conditions: Vec<_> = conditions.into_iter().filter(|condition| *condition != Self::TRUE).collect();
        match <[Self; 1]>::try_from(conditions) {
            Ok([only]) => only,
            Err(none) if none.is_empty() => Self::TRUE,
            Err(several) => Self::Apply(Op::And, several.into()),
        }
    }

    /// The conditions that must all hold for this one to hold.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::Apply(Op::And, parts) => parts.iter().flat_map(Self::conjuncts).collect(),
            _ if *self == Self::TRUE => Vec::new(),
            _ => vec![self],
        }
    }

    /// Calls `visit` on this expression and on each inside it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        if let Self::Apply(_, operands) = self {
            operands.iter().for_each(|operand| operand.walk(visit));
        }
    }

    /// Whether `test` holds for this expression or one inside it.
    pub fn contains(&self, test: impl Fn(&Self) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |part| found |= test(part));
        found
    }

    /// Whether it reads nothing but the event being tested.
    pub fn is_local(&self) -> bool {
        !self.contains(|part| matches!(part, Self::Slot(_)))
    }

    /// Whether it can give another value for the same events: it reads a table or a parameter, or a host says so.
    pub fn may_change(&self) -> bool {
        self.contains(|part| matches!(part, Self::Apply(Op::Call(function), _) if function.may_change()))
    }

    /// The same expression, with each part for which `replace` gives something replaced by that, innermost first.
    #[must_use]
    pub fn rewritten(&self, replace: &mut impl FnMut(&Self) -> Option<Self>) -> Self {
        let own = match self {
            Self::Apply(op, operands) => {
                Self::Apply(op.clone(), operands.iter().map(|it| it.rewritten(replace)).collect())
            }
            leaf => leaf.clone(),
        };
        replace(&own).unwrap_or(own)
    }

    /// Its value, if it reads no event and cannot change.
    pub fn constant(&self) -> Option<Value> {
        let reads = self.contains(|part| matches!(part, Self::Field(_) | Self::Time | Self::Slot(_)));
        (!reads && !self.may_change()).then(|| self.evaluate(&Event::default()))
    }

    /// Its value.
    #[inline]
    pub fn evaluate(&self, scope: &impl Scope) -> Value {
        match self {
            Self::Literal(value) => value.clone(),
            Self::Field(field) => scope.field(field),
            Self::Time => Value::Time(scope.time()),
            Self::Slot(slot) => scope.slot(slot),
            Self::Apply(op, operands) => op.apply(operands.len(), |index| operands[index].evaluate(scope)),
        }
    }

    /// Whether it is true, rather than false or missing.
    #[inline]
    pub fn holds(&self, scope: &impl Scope) -> bool {
        self.evaluate(scope).as_bool() == Some(true)
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            // `1` and `1.0` are one key, but give sums of different kinds. `"1"` and `"1.0"` differ under `=`.
            (Self::Literal(a), Self::Literal(b)) => a.kind() == b.kind() && a.as_str() == b.as_str() && a == b,
            (Self::Field(a), Self::Field(b)) => a.name == b.name,
            (Self::Time, Self::Time) => true,
            (Self::Slot(a), Self::Slot(b)) => a == b,
            (Self::Apply(f, a), Self::Apply(g, b)) => f == g && a == b,
            _ => false,
        }
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Literal(value) => value.hash(state),
            Self::Field(field) => field.name.hash(state),
            Self::Time => {}
            Self::Slot(slot) => slot.hash(state),
            Self::Apply(op, operands) => (op, operands).hash(state),
        }
    }
}
