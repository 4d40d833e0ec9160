//! The field names that many events share.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::Text;

/// The names of an event's fields, in order. The field called `type` is the event's type;
/// the time is not a field.
///
/// Clones share their names. Events made from one schema are matched fastest, since
/// patterns look their fields up once per schema.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Text>", into = "Vec<Text>")]
pub struct Schema(Arc<Names>);

#[derive(Debug, Default)]
struct Names {
    names: Vec<Text>,
    type_index: Option<usize>,
}

impl Schema {
    /// The name of the field that holds an event's type.
    pub const TYPE: &'static str = "type";

    /// A schema with these field names.
    pub fn new(names: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        let names: Vec<Text> = names.into_iter().map(Into::into).collect();
        let type_index = names.iter().position(|name| name == Self::TYPE);
        Self(Arc::new(Names { names, type_index }))
    }

    /// The field names.
    #[inline]
    pub fn names(&self) -> &[Text] {
        &self.0.names
    }

    /// The position of a field.
    #[inline]
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.names().iter().position(|field| field == name)
    }

    /// The position of the `type` field.
    #[inline]
    #[doc(hidden)]
    pub fn type_index(&self) -> Option<usize> {
        self.0.type_index
    }

    /// Whether one is a clone of the other, which is quicker to tell than `==`.
    #[inline]
    #[doc(hidden)]
    pub fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// This schema with one more field at the end.
    pub(crate) fn with(&self, name: Text) -> Self {
        Self::new(self.names().iter().cloned().chain([name]))
    }
}

impl PartialEq for Schema {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.is_clone_of(other) || self.names() == other.names()
    }
}

impl Eq for Schema {}

impl Hash for Schema {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names().hash(state);
    }
}

impl From<Vec<Text>> for Schema {
    fn from(names: Vec<Text>) -> Self {
        Self::new(names)
    }
}

impl From<Schema> for Vec<Text> {
    fn from(schema: Schema) -> Self {
        schema.names().to_vec()
    }
}
