//! What the operators mean: SQL's three-valued logic, with missing as the third value.

use std::cmp::Ordering;

use super::{CallError, Expr, Function, Functions, Kinds};
use crate::{Span, Value, value::compare_mixed};

/// An operator or a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `not x`
    Not,
    /// `-x`
    Negate,
    /// `x is missing`
    IsMissing,
    /// True if `x` is true, and otherwise false. It has no syntax: `complement` needs it.
    IsTrue,
    /// `x and y and …`
    And,
    /// `x or y or …`
    Or,
    /// `x < y` and the like.
    Compare(Comparison),
    /// The same on what is known to be text, in which `"9"` comes after `"10"`.
    CompareTexts(Comparison),
    /// `x + y` and the like.
    Arithmetic(Arithmetic),
    /// `f(x, …)`
    Call(Function),
}

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    AtMost,
    /// `>`
    Greater,
    /// `>=`
    AtLeast,
}

/// An arithmetic operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
}

impl Op {
    /// Applies the operator to `count` operands, asking only for those that it needs.
    #[inline]
    pub fn apply(&self, count: usize, operand: impl Fn(usize) -> Value) -> Value {
        match self {
            Self::Not => operand(0).as_bool().map(|truth| !truth).into(),
            Self::Negate => Arithmetic::Multiply.apply(&operand(0), &Value::Int(-1)),
            Self::IsMissing => operand(0).is_missing().into(),
            Self::IsTrue => (operand(0).as_bool() == Some(true)).into(),
            Self::And | Self::Or => {
                let decisive = matches!(self, Self::Or);
                let mut result = Some(!decisive);
                for index in 0..count {
                    match operand(index).as_bool() {
                        Some(truth) if truth == decisive => return decisive.into(),
                        Some(_) => {}
                        None => result = None,
                    }
                }
                result.into()
            }
            Self::Compare(comparison) => comparison.apply(&operand(0), &operand(1)).into(),
            Self::CompareTexts(comparison) => comparison.apply_to_texts(&operand(0), &operand(1)).into(),
            Self::Arithmetic(arithmetic) => arithmetic.apply(&operand(0), &operand(1)),
            Self::Call(function) => function.apply(count, &operand),
        }
    }
}

impl Functions {
    /// Compiles a call.
    #[doc(hidden)]
    pub fn call(&self, name: &str, arguments: Vec<Expr>) -> Result<Expr, CallError> {
        Ok(Expr::Apply(Op::Call(self.resolve(name, &arguments)?), arguments.into()))
    }
}

impl Comparison {
    /// How it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
        }
    }

    /// The comparison that says the same with its sides swapped.
    #[must_use]
    pub fn flipped(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            symmetric => symmetric,
        }
    }

    /// The comparison that is true where this one is false.
    pub(super) fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::AtLeast,
            Self::AtMost => Self::Greater,
            Self::Greater => Self::AtMost,
            Self::AtLeast => Self::Less,
        }
    }

    /// Whether sides in this order satisfy it.
    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
        // One bit each for less, equal and greater, so that there is no branch to mispredict.
        let accepted: u8 = match self {
            Self::Equal => 0b010,
            Self::NotEqual => 0b101,
            Self::Less => 0b001,
            Self::AtMost => 0b011,
            Self::Greater => 0b100,
            Self::AtLeast => 0b110,
        };
        accepted >> (order as i8 + 1) & 1 == 1
    }

    /// Whether it is `=` or `!=`.
    #[inline]
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }

    /// Its result on two values that are present but of unlike kinds: they differ, and have no order.
    pub fn of_unlike_kinds(self) -> Option<bool> {
        self.is_equality().then_some(self == Self::NotEqual)
    }

    /// Compares two values; none if either is missing.
    #[inline]
    pub fn apply(self, left: &Value, right: &Value) -> Option<bool> {
        match (left, right) {
            (Value::Int(a), Value::Int(b)) => Some(self.accepts(a.cmp(b))),
            (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).map(|order| self.accepts(order)),
            (Value::Float(a), Value::Int(b)) => compare_mixed(*b, *a).map(|order| self.accepts(order.reverse())),
            _ => self.apply_to_other_kinds(left, right),
        }
    }

    fn apply_to_other_kinds(self, left: &Value, right: &Value) -> Option<bool> {
        let order = match (left, right) {
            (Value::Text(a), Value::Text(b)) if self.is_equality() => return Some((a == b) == (self == Self::Equal)),
            (Value::List(_), _) | (_, Value::List(_)) => return self.apply_to_items(left, right, Self::apply),
            // `"007"` is ordered as 7, but as an id it is another.
            (text @ Value::Text(_), number @ (Value::Int(_) | Value::Float(_)))
            | (number @ (Value::Int(_) | Value::Float(_)), text @ Value::Text(_))
                if self.is_equality() =>
            {
                text.equal_number().and_then(|spelled| spelled.compare(number))
            }
            _ => left.compare(right),
        };
        match order {
            Some(order) => Some(self.accepts(order)),
            None if left.is_missing() || right.is_missing() => None,
            None => self.of_unlike_kinds(),
        }
    }

    /// Whether it holds for some pair of items, except that `!=` is the `not` of `=`.
    #[inline(never)]
    fn apply_to_items(
        self,
        left: &Value,
        right: &Value,
        apply: fn(Self, &Value, &Value) -> Option<bool>,
    ) -> Option<bool> {
        let is_negated = self == Self::NotEqual;
        let asked = if is_negated { Self::Equal } else { self };
        left.any_pair(right, |left, right| apply(asked, left, right)).map(|holds| holds != is_negated)
    }

    /// Like [`apply`](Self::apply), but orders two texts by their characters even if they spell numbers.
    pub fn apply_to_texts(self, left: &Value, right: &Value) -> Option<bool> {
        match (left, right) {
            (Value::Text(a), Value::Text(b)) => Some(self.accepts(a.cmp(b))),
            (Value::List(_), _) | (_, Value::List(_)) => self.apply_to_items(left, right, Self::apply_to_texts),
            _ => self.apply(left, right),
        }
    }
}

impl Arithmetic {
    /// How it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
        }
    }

    /// Computes on real numbers, with NaN for missing.
    #[inline]
    pub fn on_floats(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide if right == 0.0 => f64::NAN,
            Self::Divide => left / right,
        }
    }

    /// Computes on whole numbers, if the result is one that fits.
    #[inline]
    fn on_ints(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => None,
        }
    }

    /// Computes on any two values. Whole numbers that overflow become real ones.
    #[inline]
    pub fn apply(self, left: &Value, right: &Value) -> Value {
        if let (Value::Int(a), Value::Int(b)) = (left, right)
            && let Some(exact) = self.on_ints(*a, *b)
        {
            return Value::Int(exact);
        }
        match (left, right) {
            (Value::Float(a), Value::Float(b)) => self.on_floats(*a, *b).into(),
            (Value::Float(a), Value::Int(b)) => self.on_floats(*a, *b as f64).into(),
            (Value::Int(a), Value::Float(b)) => self.on_floats(*a as f64, *b).into(),
            (Value::Int(a), Value::Int(b)) => self.on_floats(*a as f64, *b as f64).into(),
            _ => self.on_other_kinds(left, right),
        }
    }

    #[inline(never)]
    fn on_other_kinds(self, left: &Value, right: &Value) -> Value {
        match (left.number(), right.number()) {
            (Some(a), Some(b)) => self.apply(&a, &b),
            _ => self.on_times(left, right).unwrap_or_default(),
        }
    }

    fn on_times(self, left: &Value, right: &Value) -> Option<Value> {
        use Value::Duration;
        let nanos = |span: &Span| Value::Int(span.as_nanos());
        Some(match (self, left, right) {
            (Self::Add, Duration(a), Duration(b)) => Duration(*a + *b),
            (Self::Subtract, Duration(a), Duration(b)) => Duration(*a - *b),
            (Self::Divide, Duration(a), Duration(b)) => self.apply(&nanos(a), &nanos(b)),
            (Self::Multiply | Self::Divide, Duration(span), factor) | (Self::Multiply, factor, Duration(span)) => {
                factor.as_f64()?;
                let scaled = self.apply(&nanos(span), factor);
                Duration(Span::from_nanos(scaled.as_i64().or(scaled.as_f64().map(|x| x.round() as i64))?))
            }
            (Self::Add, time, Duration(span)) | (Self::Add, Duration(span), time) => (time.as_time()? + *span).into(),
            (Self::Subtract, time, Duration(span)) => (time.as_time()? - *span).into(),
            (Self::Subtract, later, earlier) => Duration(later.as_time()? - earlier.as_time()?),
            _ => return None,
        })
    }
}

impl Kinds {
    /// The kinds that the left side, the right side and the result of an operation can have.
    pub fn of_arithmetic(left: Self, arithmetic: Arithmetic, right: Self) -> [Self; 3] {
        let (n, t, d) = (Self::NUMBER, Self::TIME, Self::DURATION);
        let signatures = match arithmetic {
            Arithmetic::Add => &[[n, n, n], [d, d, d], [t, d, t], [d, t, t]][..],
            Arithmetic::Subtract => &[[n, n, n], [d, d, d], [t, d, t], [t, t, d]],
            Arithmetic::Multiply => &[[n, n, n], [d, n, d], [n, d, d]],
            Arithmetic::Divide => &[[n, n, n], [d, n, d], [d, d, n]],
        };
        (signatures.iter().filter(|[l, r, _]| left.overlaps(*l) && right.overlaps(*r)))
            .fold([Self::NONE; 3], |all, one| std::array::from_fn(|side| all[side] | one[side]))
    }
}
