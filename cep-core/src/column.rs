//! The values of one field over a batch, stored by type.

mod interleave;

use serde::{Deserialize, Serialize, Serializer};

pub(crate) use self::interleave::Picks;
use crate::{Text, TextMap, Value};

/// The values of one field over a batch.
///
/// A column takes the type of its first value. Values of another type may follow and are kept
/// exactly, but conditions on such a column run more slowly.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Vec<Value>")]
pub struct Column(Storage);

#[derive(Clone, Debug)]
enum Storage {
    Missing(usize),
    /// `present` is empty while no value is missing.
    Ints {
        values: Vec<i64>,
        present: Vec<bool>,
    },
    Floats(Vec<f64>),
    Texts(Dictionary),
    Mixed(Vec<Value>),
}

impl Default for Storage {
    fn default() -> Self {
        Self::Missing(0)
    }
}

#[derive(Clone, Debug, Default)]
struct Dictionary {
    codes: Vec<u32>,
    texts: Vec<Text>,
    code_of: TextMap<u32>,
}

impl Dictionary {
    /// The code of a text, of which `own` gives a copy if it is new.
    #[inline(always)]
    fn code(&mut self, text: &str, own: impl FnOnce() -> Text) -> u32 {
        self.code_of.get(text).copied().unwrap_or_else(|| self.add(own()))
    }

    #[inline(never)]
    fn add(&mut self, text: Text) -> u32 {
        let code = self.texts.len() as u32;
        self.code_of.insert(&text, code);
        self.texts.push(text);
        code
    }

    #[inline(always)]
    fn push(&mut self, text: &str) {
        let code = self.code(text, || text.into());
        self.codes.push(code);
    }

    #[inline]
    fn get(&self, index: usize) -> Option<&Text> {
        self.texts.get(self.codes[index] as usize)
    }
}

/// A column's values as typed slices, for loops that must be fast.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ColumnView<'a> {
    /// Whole numbers, none missing.
    Ints(&'a [i64]),
    /// Real numbers; NaN is missing.
    Floats(&'a [f64]),
    /// Text, each distinct one stored once.
    Texts {
        /// Indices into `texts`. `u32::MAX` stands for a missing value.
        codes: &'a [u32],
        /// The distinct texts.
        texts: &'a [Text],
    },
    /// Anything else: use [`Column::get`].
    Other,
}

impl Column {
    /// An empty column.
    pub fn new() -> Self {
        Self::default()
    }

    /// A column of `len` missing values.
    pub fn missing(len: usize) -> Self {
        Self(Storage::Missing(len))
    }

    /// The number of values.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Storage::Missing(len) => *len,
            Storage::Ints { values, .. } => values.len(),
            Storage::Floats(values) => values.len(),
            Storage::Texts(dictionary) => dictionary.codes.len(),
            Storage::Mixed(values) => values.len(),
        }
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Appends a value of any kind.
    #[inline]
    pub fn push(&mut self, value: impl Into<Value>) {
        match value.into() {
            Value::Missing => self.push_missing(),
            Value::Int(n) => self.push_int(n),
            Value::Float(x) => self.push_float(x),
            Value::Text(text) => self.push_text(&text),
            other => self.push_retyped(other),
        }
    }

    /// Appends a whole number.
    #[inline(always)]
    pub fn push_int(&mut self, number: i64) {
        let Storage::Ints { values, present } = &mut self.0 else {
            return self.push_retyped(Value::Int(number));
        };
        values.push(number);
        if !present.is_empty() {
            present.push(true);
        }
    }

    /// Appends a real number; NaN is missing.
    #[inline]
    pub fn push_float(&mut self, number: f64) {
        match &mut self.0 {
            Storage::Floats(values) => values.push(number),
            _ if number.is_nan() => self.push_missing(),
            _ => self.push_retyped(Value::Float(number)),
        }
    }

    /// Appends text.
    #[inline(always)]
    pub fn push_text(&mut self, text: &str) {
        match &mut self.0 {
            Storage::Texts(dictionary) => dictionary.push(text),
            _ => self.push_retyped(text.into()),
        }
    }

    /// Appends a missing value.
    pub fn push_missing(&mut self) {
        match &mut self.0 {
            Storage::Missing(len) => *len += 1,
            Storage::Ints { values, present } => {
                present.resize(values.len(), true);
                present.push(false);
                values.push(0);
            }
            Storage::Floats(values) => values.push(f64::NAN),
            Storage::Texts(dictionary) => dictionary.codes.push(u32::MAX),
            Storage::Mixed(values) => values.push(Value::Missing),
        }
    }

    /// Appends the value at an index again, which for text is much quicker than looking it up.
    ///
    /// # Panics
    ///
    /// May panic if the index is past the end.
    #[inline(always)]
    #[doc(hidden)]
    pub fn repeat(&mut self, index: usize) {
        match &mut self.0 {
            Storage::Texts(dictionary) => dictionary.codes.push(dictionary.codes[index]),
            _ => self.repeat_value(index),
        }
    }

    #[inline(never)]
    fn repeat_value(&mut self, index: usize) {
        self.push(self.get(index));
    }

    /// Makes room for more values of the kind that it holds.
    pub(crate) fn reserve(&mut self, more: usize) {
        match &mut self.0 {
            Storage::Missing(_) => {}
            Storage::Ints { values, .. } => values.reserve(more),
            Storage::Floats(values) => values.reserve(more),
            Storage::Texts(dictionary) => dictionary.codes.reserve(more),
            Storage::Mixed(values) => values.reserve(more),
        }
    }

    /// Keeps only the first `len` values.
    #[doc(hidden)]
    pub fn truncate(&mut self, len: usize) {
        match &mut self.0 {
            Storage::Missing(own) => *own = len.min(*own),
            Storage::Ints { values, present } => {
                values.truncate(len);
                present.truncate(len);
            }
            Storage::Floats(values) => values.truncate(len),
            Storage::Texts(dictionary) => dictionary.codes.truncate(len),
            Storage::Mixed(values) => values.truncate(len),
        }
    }

    /// Appends a value that the typed storage, if any, cannot hold.
    #[inline(never)]
    fn push_retyped(&mut self, value: Value) {
        if let Storage::Mixed(values) = &mut self.0 {
            return values.push(value);
        }
        let len = self.len();
        let untyped = len == 0 || matches!(self.0, Storage::Missing(_));
        self.0 = match value {
            Value::Int(_) if untyped => Storage::Ints { values: vec![0; len], present: vec![false; len] },
            Value::Float(_) if untyped => Storage::Floats(vec![f64::NAN; len]),
            Value::Text(_) if untyped => {
                Storage::Texts(Dictionary { codes: vec![u32::MAX; len], ..Dictionary::default() })
            }
            _ => Storage::Mixed(self.iter().collect()),
        };
        self.push(value);
    }

    /// Removes every value and keeps the memory.
    pub fn clear(&mut self) {
        match &mut self.0 {
            Storage::Missing(len) => *len = 0,
            Storage::Ints { values, present } => {
                values.clear();
                present.clear();
            }
            Storage::Floats(values) => values.clear(),
            Storage::Texts(dictionary) => {
                dictionary.codes.clear();
                dictionary.texts.clear();
                dictionary.code_of.clear();
            }
            // One odd value should not slow every later batch.
            Storage::Mixed(_) => self.0 = Storage::default(),
        }
    }

    /// The value at an index.
    ///
    /// # Panics
    ///
    /// May panic if the index is past the end.
    #[inline]
    pub fn get(&self, index: usize) -> Value {
        match &self.0 {
            Storage::Missing(_) => Value::Missing,
            Storage::Ints { present, .. } if present.get(index) == Some(&false) => Value::Missing,
            Storage::Ints { values, .. } => Value::Int(values[index]),
            Storage::Floats(values) => values[index].into(),
            Storage::Texts(dictionary) => dictionary.get(index).cloned().into(),
            Storage::Mixed(values) => values[index].clone(),
        }
    }

    /// Like [`get`](Self::get), but quicker when `target` already holds a value of this kind.
    #[inline]
    pub(crate) fn copy_to(&self, index: usize, target: &mut Value) {
        match (&self.0, target) {
            (Storage::Ints { values, present }, Value::Int(n)) if present.is_empty() => *n = values[index],
            (Storage::Floats(values), Value::Float(x)) if !values[index].is_nan() => *x = values[index],
            (_, target) => *target = self.get(index),
        }
    }

    /// The text at an index, if the value there is text.
    #[inline]
    pub(crate) fn text(&self, index: usize) -> Option<&str> {
        match &self.0 {
            Storage::Texts(dictionary) => dictionary.get(index).map(Text::as_str),
            Storage::Mixed(values) => values[index].as_str(),
            _ => None,
        }
    }

    /// Every value, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Its values, if it keeps them as they are, as it does times.
    #[doc(hidden)]
    pub fn as_values(&self) -> Option<&[Value]> {
        if let Storage::Mixed(values) = &self.0 { Some(values) } else { None }
    }

    #[cfg(feature = "arrow")]
    pub(crate) fn of_times(times: impl Iterator<Item = crate::Time>) -> Self {
        Self(Storage::Mixed(times.map(Value::Time).collect()))
    }

    /// The values as typed slices.
    #[inline]
    #[doc(hidden)]
    pub fn view(&self) -> ColumnView<'_> {
        match &self.0 {
            Storage::Ints { values, present } if present.is_empty() => ColumnView::Ints(values),
            Storage::Floats(values) => ColumnView::Floats(values),
            Storage::Texts(Dictionary { codes, texts, .. }) => ColumnView::Texts { codes, texts },
            _ => ColumnView::Other,
        }
    }
}

impl From<Vec<i64>> for Column {
    fn from(values: Vec<i64>) -> Self {
        Self(Storage::Ints { values, present: Vec::new() })
    }
}

impl From<Vec<f64>> for Column {
    fn from(values: Vec<f64>) -> Self {
        Self(Storage::Floats(values))
    }
}

macro_rules! column_from {
    ($($source:ty),*) => {$(
        impl From<Vec<$source>> for Column {
            fn from(values: Vec<$source>) -> Self {
                values.into_iter().collect()
            }
        }
    )*};
}

column_from!(Value, bool, &str, String);

impl<V: Into<Value>> FromIterator<V> for Column {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        let mut column = Self::new();
        values.into_iter().for_each(|value| column.push(value));
        column
    }
}

impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
