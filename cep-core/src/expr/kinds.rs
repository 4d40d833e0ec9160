//! The static type of an expression: the kinds of value that it might have.

use std::{
    fmt,
    ops::{BitAnd, BitOr},
};

use crate::{Kind, Value};

/// A set of kinds, in which `int` and `float` are one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u8);

const SINGLES: [(Kinds, Kind, &str); 5] = [
    (Kinds::BOOL, Kind::Bool, "a truth value"),
    (Kinds::NUMBER, Kind::Float, "a number"),
    (Kinds::TEXT, Kind::Text, "text"),
    (Kinds::TIME, Kind::Time, "a time"),
    (Kinds::DURATION, Kind::Duration, "a duration"),
];

#[allow(missing_docs, reason = "each constant is the set of that name")]
impl Kinds {
    pub const NONE: Self = Self(0);
    pub const BOOL: Self = Self(1);
    pub const NUMBER: Self = Self(2);
    pub const TEXT: Self = Self(4);
    pub const TIME: Self = Self(8);
    pub const DURATION: Self = Self(16);
    /// What can be added up and scaled.
    pub const AMOUNT: Self = Self(Self::NUMBER.0 | Self::DURATION.0);
    pub const ANY: Self = Self(31);
}

impl Kinds {
    /// The set of one kind.
    pub fn of(kind: Kind) -> Self {
        let kind = if kind.is_number() { Kind::Float } else { kind };
        SINGLES.iter().find(|(_, known, _)| *known == kind).map_or(Self::ANY, |(kinds, ..)| *kinds)
    }

    /// Text that spells a time is that time too. A number past 63 bits is held as text.
    pub fn of_value(value: &Value) -> Self {
        if value.is_wide_number() {
            return Self::NUMBER | Self::TEXT;
        }
        value.kind().map_or(Self::ANY, Self::of) | value.as_time().map_or(Self::NONE, |_| Self::TIME)
    }

    /// Whether they have a kind in common.
    pub fn overlaps(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    /// The one kind that an input field of this type must have. Inputs hold no durations unless a use says so.
    pub fn expected(self) -> Option<Kind> {
        let kinds = if self == Self::AMOUNT { Self::NUMBER } else { self };
        SINGLES.iter().find(|(single, ..)| *single == kinds).map(|(_, kind, _)| *kind)
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::ANY {
            return f.write_str("a value");
        }
        let names = SINGLES.iter().filter(|(single, ..)| self.overlaps(*single)).map(|(.., name)| *name);
        f.write_str(&names.collect::<Vec<_>>().join(" or "))
    }
}
