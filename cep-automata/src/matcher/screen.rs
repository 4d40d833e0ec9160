//! Checks the kinds of one event's fields for all the patterns that see it, by column number.

use cep_core::{EventRef, Kind, Schema};

use crate::automaton::Expectation;

const REMEMBERED_SCHEMAS: usize = 16;

const KINDS: [Kind; 6] = [Kind::Bool, Kind::Int, Kind::Float, Kind::Text, Kind::Time, Kind::Duration];

/// For each schema seen of late, the columns of which something is expected, and a bit for each kind that always fits.
#[derive(Clone, Debug, Default)]
pub(super) struct Screen(Vec<(Schema, Vec<(usize, u8)>)>);

impl Screen {
    /// True only if the event meets these expectations, which must be the same each time.
    #[inline(always)]
    pub fn passes<'a, I>(&mut self, event: EventRef<'_>, expectations: impl FnOnce() -> I) -> bool
    where
        I: Iterator<Item = &'a Expectation>,
    {
        let columns = match self.0.iter().find(|(schema, _)| schema.is_clone_of(event.schema())) {
            Some((_, columns)) => &columns[..],
            None => self.bind(event.schema(), expectations()),
        };
        let fits =
            |&(column, kinds): &(usize, u8)| event.lend(column).kind().is_none_or(|kind| kinds >> kind as u8 & 1 == 1);
        columns.iter().all(fits)
    }

    #[cold]
    fn bind<'a>(&mut self, schema: &Schema, expectations: impl Iterator<Item = &'a Expectation>) -> &[(usize, u8)] {
        if let Some(index) = self.0.iter().position(|(known, _)| known == schema) {
            self.0[index].0 = schema.clone();
            return &self.0[index].1;
        }
        let mut columns = std::collections::BTreeMap::new();
        for expectation in expectations {
            let Some(column) = schema.index_of(&expectation.field.name) else { continue };
            let kinds = KINDS.into_iter().filter(|&kind| expectation.admits_every(kind));
            *columns.entry(column).or_insert(u8::MAX) &= kinds.fold(0, |bits, kind| bits | 1 << kind as u8);
        }
        self.0.truncate(REMEMBERED_SCHEMAS - 1);
        self.0.insert(0, (schema.clone(), columns.into_iter().collect()));
        &self.0[0].1
    }
}
