//! Checks the kinds of one event's fields for all patterns at once, by column number.

use cep_automata::automaton::Expectation;
use cep_core::{EventRef, Kind, Schema, Value};

use super::expectations::admits_every;

const REMEMBERED_SCHEMAS: usize = 16;

const KINDS: [Kind; 6] = [Kind::Bool, Kind::Int, Kind::Float, Kind::Text, Kind::Time, Kind::Duration];

/// For each schema seen of late, the columns of which something is expected, and a bit for each kind that always fits.
#[derive(Clone, Debug, Default)]
pub(super) struct Screen(Vec<(Schema, Vec<(usize, u8)>)>);

impl Screen {
    /// True only if the event meets the expectations that were bound to its schema.
    #[inline(always)]
    pub fn passes(&self, event: EventRef<'_>) -> bool {
        let Some((_, columns)) = self.0.iter().find(|(schema, _)| schema.is_clone_of(event.schema())) else {
            return false;
        };
        for &(column, kinds) in columns {
            let (value, fits) = (event.lend(column), |kind| kinds >> kind as u8 & 1 == 1);
            // The first test only spares the commonest kind a jump through a table.
            if !(matches!(*value, Value::Int(_)) && fits(Kind::Int) || value.kind().is_none_or(fits)) {
                return false;
            }
        }
        true
    }

    /// Binds expectations to a schema, unless that is done, and the columns in which a list must be noticed.
    /// They must be the same each time.
    pub fn bind<'a>(
        &mut self,
        schema: &Schema,
        expectations: impl Iterator<Item = &'a Expectation>,
        singles: impl Iterator<Item = usize>,
    ) {
        if let Some((known, _)) = self.0.iter_mut().find(|(known, _)| known == schema) {
            return *known = schema.clone();
        }
        let mut columns: std::collections::BTreeMap<_, _> =
            singles.map(|column| (column, !(1 << Kind::List as u8))).collect();
        for expectation in expectations {
            let Some(column) = schema.index_of(&expectation.field.name) else { continue };
            let kinds = KINDS.into_iter().filter(|&kind| admits_every(expectation, kind));
            *columns.entry(column).or_insert(u8::MAX) &= kinds.fold(0, |bits, kind| bits | 1 << kind as u8);
        }
        self.0.truncate(REMEMBERED_SCHEMAS - 1);
        self.0.insert(0, (schema.clone(), columns.into_iter().collect()));
    }
}
