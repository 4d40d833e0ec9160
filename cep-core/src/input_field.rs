//! What rules ask of an input, for a reader that must turn text into values.

use crate::{Kind, Text};

/// A field that is read from the input, and what it is taken for. `Rules::fields` lists them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputField {
    /// The field's name.
    pub name: Text,
    /// Whether a `by` names it, so that two spellings of one number may be two keys.
    pub is_key: bool,
    /// Whether `=` compares it with a field, so that `9.50` must be a number even among words.
    pub is_joined: bool,
    /// What it holds in each type of event, as far as anything says. A type may have several entries that disagree.
    pub kinds: Vec<FieldKind>,
}

/// What a field holds in the events of one type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldKind {
    /// `None` stands for every event whose type has no entry of its own.
    pub event_type: Option<Text>,
    /// `Float` stands for any number.
    pub kind: Kind,
    /// A declaration converts a cell, so that `007` is 7 in an `int`. A mere use, as in `id > 0`, only checks it.
    pub is_declared: bool,
}

/// A name, and perhaps the kind that the field is declared to have in every event.
impl<T: Into<Text>> From<(T, Option<Kind>)> for InputField {
    fn from((name, kind): (T, Option<Kind>)) -> Self {
        let kinds = kind.map(|kind| FieldKind { event_type: None, kind, is_declared: true });
        Self { name: name.into(), is_key: false, is_joined: false, kinds: kinds.into_iter().collect() }
    }
}
