//! Notices the first list in a field that some plan takes to hold single values, and has its pattern planned again.

use std::ops::Range;

use cep_core::{Batch, EventRef, Schema, Text, Time, Value};
use foldhash::HashMap;

use super::{Matcher, Node, screen::Screen};

/// By field, the nodes that must be told before they see a list in it.
#[derive(Clone, Debug, Default)]
pub(super) struct Singles(HashMap<Text, Vec<usize>>);

impl Singles {
    pub fn new(nodes: &[Node]) -> Self {
        let mut all = Self::default();
        for (index, node) in nodes.iter().enumerate() {
            node.operator.single_fields().into_iter().for_each(|field| all.0.entry(field).or_default().push(index));
        }
        all
    }

    pub fn columns(&self, schema: &Schema) -> impl Iterator<Item = usize> {
        (0..).zip(schema.names()).filter(|(_, name)| self.0.contains_key(*name)).map(|(column, _)| column)
    }

    /// The first event in a range that has a list in one of them, or the range's end.
    pub fn first_list(&self, batch: &Batch, range: Range<usize>) -> usize {
        let mixed = self.columns(batch.schema()).filter_map(|column| batch.columns()[column].as_values());
        let first = mixed.filter_map(|values| values[range.clone()].iter().position(Value::is_list)).min();
        first.map_or(range.end, |offset| range.start + offset)
    }
}

impl Node {
    pub(super) fn admit_lists(&mut self, clock: Time) {
        self.operator.unpin();
        self.is_prepared = false;
        if let Some(operator) = self.operator.admit_lists(clock) {
            self.operator = operator;
        }
    }
}

impl Matcher {
    /// Gets ready for the lists of an event.
    pub(super) fn notice_lists(&mut self, event: EventRef<'_>) {
        for (_, name) in (0..).zip(event.schema().names()).filter(|(column, _)| event.lend(*column).is_list()) {
            for node in self.singles.0.remove(name).into_iter().flatten() {
                self.nodes[node].admit_lists(self.clock);
                self.note(node, self.nodes[node].operator.status());
                self.routes.screen = Screen::default();
            }
        }
    }
}
