//! Cells as a format hands them over, one at a time or by column.

use std::borrow::Cow;

use cep_core::Value;

use super::tidy;
use crate::json_tokens::{parts, unquoted};

/// What the format itself says about a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CellForm {
    /// Nothing, as in CSV.
    #[default]
    Bare,
    /// It is text.
    Text,
    /// It is a number or a truth value.
    Literal,
    /// It is an array in JSON.
    List,
}

/// What a cell holds.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    Written(&'a [u8], CellForm),
    /// A value of a typed column, other than text.
    Typed(&'a Value),
}

impl<'a> Content<'a> {
    #[inline]
    pub fn of(value: &'a Value) -> Self {
        match value {
            Value::Missing => Self::Written(&[], CellForm::Bare),
            Value::Text(text) => Self::Written(text.as_bytes(), CellForm::Text),
            _ => Self::Typed(value),
        }
    }

    pub fn is_list(self) -> bool {
        matches!(self, Self::Written(_, CellForm::List) | Self::Typed(Value::List(_)))
    }

    /// Visits the items of a list, and of the lists in it. An object is its text, and so is a string that is not valid.
    pub fn for_each_item(self, visit: &mut dyn FnMut(Content<'_>)) {
        match self {
            Self::Typed(list) => list.items().iter().for_each(|item| visit(Content::of(item))),
            Self::Written(array, _) => parts(array).for_each(|item| match item {
                b"null" => {}
                [b'[', ..] => Content::Written(item, CellForm::List).for_each_item(visit),
                [b'"', ..] if let Some(text) = unquoted(item) => visit(Content::Written(&text, CellForm::Text)),
                [b'"' | b'{', ..] => visit(Content::Written(item, CellForm::Text)),
                _ => visit(Content::Written(item, CellForm::Literal)),
            }),
        }
    }

    /// Its text, without padding.
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Written(bytes, _) => tidy(bytes),
            Self::Typed(value) => value.to_string().into(),
        }
    }
}

/// A cell of a block.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    pub bytes: &'a [u8],
    /// The eight bytes from its start, little-endian. Those past its end mean nothing.
    pub word: u64,
}

impl<'a> Padded<'a> {
    /// An empty cell is a missing one in any form.
    #[inline(always)]
    pub fn content(self, form: CellForm) -> Content<'a> {
        Content::Written(self.bytes, if self.bytes.is_empty() { CellForm::Bare } else { form })
    }
}

/// Every so many cells of a block.
pub struct StridedCells<'a> {
    pub bytes: &'a [u8],
    pub starts: &'a [u32],
    pub step: usize,
    pub needs_trimming: bool,
    pub form: CellForm,
}

impl<'a> Iterator for StridedCells<'a> {
    type Item = Padded<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Padded<'a>> {
        let &[start, next] = self.starts.first_chunk()?;
        self.starts = self.starts.get(self.step..).unwrap_or_default();
        let (mut start, mut bytes) = (start as usize, &self.bytes[start as usize..next as usize - 1]);
        if self.needs_trimming {
            bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
            if let [b'"', inner @ .., b'"'] = bytes {
                (start, bytes) = (start + 1, inner);
            }
        }
        Some(Padded { bytes, word: u64::from_le_bytes(*self.bytes.get(start..)?.first_chunk()?) })
    }
}
