//! What the names of a rules file stand for: its `let`s, parameters, tables, functions and its types of event.

use std::collections::BTreeSet;

use cep_core::{
    Schema, Text,
    expr::{Functions, Kinds, Variables},
};
use foldhash::{HashMap, HashSet};

use super::list_origin::EmittedList;
use crate::syntax::{self, Source};

/// A type of event; none stands for `event`.
pub(super) type EventType = Option<Text>;

/// What every expression of a file can refer to.
#[derive(Clone, Debug, Default)]
pub(super) struct Definitions {
    pub source: Source,
    pub functions: Functions,
    /// The parameters are among them.
    pub lets: HashMap<Text, LetDefinition>,
    pub variables: Variables,
    pub patterns: HashSet<Text>,
    /// Those of them that are windows with `every`.
    pub fixed_windows: HashSet<Text>,
    /// By pattern and field, what may make a match's field a list.
    pub emitted_lists: HashMap<(Text, Text), EmittedList>,
    /// The fields of the declared types, and of the patterns that are compiled so far.
    pub fields: HashMap<EventType, Vec<(Text, Kinds)>>,
    /// What each of those fields can hold in any type.
    pub kinds: HashMap<Text, Kinds>,
    pub declared_types: BTreeSet<Text>,
    /// The declarations in which some field lists its values.
    pub classified: Vec<super::Declaration>,
    /// Whether `event { … }` and the other declarations cover every event that the file speaks of.
    pub declares_all: bool,
}

/// What a `let` stands for.
#[derive(Clone, Debug)]
pub(super) struct LetDefinition {
    /// None for a parameter, or if it has a mistake that is reported already.
    pub value: Option<syntax::Expr>,
    pub reads_one_event: bool,
}

impl Definitions {
    pub fn add_fields(&mut self, event_type: EventType, fields: Vec<(Text, Kinds)>) {
        for (name, kinds) in &fields {
            self.kinds.entry(name.clone()).and_modify(|known| *known = *known | *kinds).or_insert(*kinds);
        }
        self.fields.entry(event_type).or_default().extend(fields);
    }

    pub fn is_pattern(&self, event_type: &EventType) -> bool {
        event_type.as_ref().is_some_and(|name| self.patterns.contains(name))
    }

    /// All the fields that an event of one of these types can have, if that is known.
    pub fn fields_of(&self, types: &[EventType]) -> Option<Vec<&(Text, Kinds)>> {
        let mut fields = Vec::new();
        for event_type in types {
            match event_type {
                Some(_) => fields.extend(self.fields.get(event_type)?),
                None if self.declares_all => fields.extend(self.fields.values().flatten()),
                None => return None,
            }
        }
        // The order of a hash map must not show in suggestions.
        fields.sort_by_key(|(name, _)| name);
        (!types.is_empty()).then_some(fields)
    }

    /// What a field of an event of one of these types can hold; nothing if there is surely no such field.
    pub fn kinds_of(&self, types: &[EventType], name: &str) -> Kinds {
        if name == Schema::TYPE {
            return Kinds::TEXT;
        } else if self.declares_all && types == [None] {
            return self.kinds.get(name).copied().unwrap_or(Kinds::NONE);
        }
        self.fields_of(types).map_or(Kinds::ANY, |fields| {
            fields.iter().filter(|(field, _)| field == name).fold(Kinds::NONE, |all, (_, kinds)| all | *kinds)
        })
    }
}
