//! Looks a pattern's fields up once for each schema, rather than for each event.

use cep_core::{Schema, Text};
use foldhash::HashMap;

/// Where each field of a pattern sits in each schema seen.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bindings {
    columns: Vec<Vec<usize>>,
    known: HashMap<Schema, u32>,
    /// The schemas seen last, which are compared by address.
    recent: Vec<(Schema, u32)>,
}

impl Bindings {
    /// How many schemas it knows.
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    #[inline]
    pub fn bind(&mut self, schema: &Schema, fields: &[Text]) -> u32 {
        self.recent(schema).unwrap_or_else(|| self.bind_new(schema, fields))
    }

    /// The binding of a schema, if it is at hand.
    #[inline(always)]
    pub fn recent(&self, schema: &Schema) -> Option<u32> {
        self.recent.iter().find(|(recent, _)| recent.is_clone_of(schema)).map(|(_, binding)| *binding)
    }

    #[cold]
    fn bind_new(&mut self, schema: &Schema, fields: &[Text]) -> u32 {
        let binding = *self.known.entry(schema.clone()).or_insert_with(|| {
            self.columns.push(fields.iter().map(|field| schema.index_of(field).unwrap_or(usize::MAX)).collect());
            self.columns.len() as u32 - 1
        });
        self.recent.truncate(15);
        self.recent.insert(0, (schema.clone(), binding));
        binding
    }

    /// For each field its position in the schema, or one past any end.
    #[inline]
    pub fn columns(&self, binding: u32) -> &[usize] {
        &self.columns[binding as usize]
    }
}
