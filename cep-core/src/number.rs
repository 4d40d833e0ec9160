//! The readings that are quick to take.

use crate::Value;

/// A value that is an `int` or a `float`. Unlike a [`Value`] it fits two registers, and needs no dropping.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// A whole number.
    Int(i64),
    /// Never NaN.
    Float(f64),
}

impl Number {
    /// None for any other value, even text that spells a number.
    #[inline(always)]
    pub fn of(value: &Value) -> Option<Self> {
        match *value {
            Value::Int(number) => Some(Self::Int(number)),
            Value::Float(number) if !number.is_nan() => Some(Self::Float(number)),
            _ => None,
        }
    }

    /// Overwrites a value. A whole one would be put together in memory first, and the copy would wait for that.
    #[inline(always)]
    pub fn write_to(self, target: &mut Value) {
        match (self, target) {
            (Self::Int(new), Value::Int(old)) => *old = new,
            (Self::Float(new), Value::Float(old)) => *old = new,
            (_, target) => *target = self.into(),
        }
    }
}

impl From<Number> for Value {
    #[inline(always)]
    fn from(number: Number) -> Self {
        match number {
            Number::Int(number) => Self::Int(number),
            Number::Float(number) => Self::Float(number),
        }
    }
}
