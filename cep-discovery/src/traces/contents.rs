//! What a column holds, as far as that limits what a pattern may say of it.
//!
//! The engine refuses a word where a pattern compares with a number, and `=` is not transitive among the spellings of
//! a number: `12` equals both `"12.0"` and `"12.00"`, which differ.

use cep_core::{Column, ColumnView, Kind, Schema, Value, exact_float, expr::Kinds};

#[derive(Clone, Copy, Debug)]
pub(super) struct Contents {
    /// Whether it holds a numeral with trailing zeros, such as `"12.0"`.
    pub has_padding: bool,
    /// Whether patterns must take it as text, even where it holds numbers.
    pub is_text: bool,
    /// Of its values, if it is not simply all text or all numbers.
    mixed: Option<Kinds>,
}

impl Contents {
    pub fn of(name: &str, column: &Column) -> Self {
        let is_padded = |value: &Value| value.equal_number().is_some_and(|it| it.spelling() != value.spelling());
        let values = column.as_values();
        let mixed = || values.into_iter().flatten();
        let has_padding = match column.view() {
            ColumnView::Texts { texts, .. } => texts.iter().any(|it| it.contains('.') && is_padded(&it.clone().into())),
            _ => mixed().any(is_padded),
        };
        Self {
            has_padding,
            is_text: name == Schema::TYPE || mixed().any(|value| value.as_str().is_some() && value.number().is_none()),
            mixed: mixed().filter_map(Value::kind).map(Kinds::of).reduce(|all, kind| all | kind),
        }
    }

    /// The value as a pattern should write it.
    pub fn spell(self, value: Value) -> Value {
        value
            .as_i64()
            .filter(|_| self.is_text && value.as_str().is_none())
            .map_or(value, |whole| whole.to_string().into())
    }

    /// Whether comparing with this value accepts just the events that have it, and refuses none.
    pub fn may_name(self, value: &Value) -> bool {
        let (Some(kinds), Some(kind)) = (self.mixed, value.kind()) else { return true };
        let is_admitted = kinds == Kinds::of(kind) && !self.is_text
            || kinds | Kinds::NUMBER == Kinds::NUMBER | Kinds::TEXT && (kind == Kind::Text || !self.is_text);
        is_admitted && !(self.has_padding && value.number().is_some())
    }
}

/// A list equals each of its items, so it has no place in a grid of single values.
pub(super) fn has_lists(column: &Column) -> bool {
    column.as_values().is_some_and(|values| values.iter().any(|value| value.kind() == Some(Kind::List)))
}

/// The value as a real, if that is exact.
pub(super) fn exact_number(value: &Value) -> Option<f64> {
    match value.equal_number().as_ref().unwrap_or(value) {
        Value::Int(whole) => exact_float(*whole),
        Value::Float(real) => Some(*real),
        _ => None,
    }
}
