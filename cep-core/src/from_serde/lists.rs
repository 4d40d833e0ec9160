//! Makes lists of a host's sequences: one of the items, and one for each field that those have.

use std::{collections::BTreeMap, sync::Arc};

use crate::{Text, Value};

/// The fields that are worth making a list for, in order; none stands for all.
#[derive(Clone, Debug, Default)]
pub(super) struct Wanted(Option<Arc<[Text]>>);

impl Wanted {
    pub const ALL: Self = Self(None);

    pub fn only(fields: impl IntoIterator<Item = Text>) -> Self {
        let mut fields = Vec::from_iter(fields);
        fields.sort_unstable();
        Self(Some(fields.into()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.as_ref().is_none_or(|names| names.binary_search_by(|known| known.as_str().cmp(name)).is_ok())
    }

    /// What takes the items of a sequence, unless nothing is wanted of it. A list that is asked for is there even if it is empty.
    pub fn items_of(&self, sequence: &str) -> Option<Box<Items>> {
        let own = [Text::from(sequence)];
        let names = self.0.as_deref().unwrap_or(&own);
        let alike = names[names.partition_point(|name| name.as_str() < sequence)..].iter();
        let is_place = |rest: &str| rest.split('.').next().is_some_and(|first| first.parse::<usize>().is_ok());
        let inside = alike
            .map_while(|name| Some((name, name.strip_prefix(sequence)?)))
            .filter(|(_, rest)| rest.is_empty() || rest.strip_prefix('.').is_some_and(|rest| !is_place(rest)));
        let lists: BTreeMap<_, _> = inside.map(|(name, _)| (name.clone(), Vec::new())).collect();
        (!lists.is_empty()).then(|| Box::new(Items { lists, wanted: self.clone() }))
    }
}

/// The values inside one sequence, by name.
pub(super) struct Items {
    pub lists: BTreeMap<Text, Vec<Value>>,
    pub wanted: Wanted,
}

impl Items {
    pub fn into_lists(self) -> impl Iterator<Item = (Text, Value)> {
        self.lists.into_iter().map(|(name, items)| (name, items.into()))
    }
}
