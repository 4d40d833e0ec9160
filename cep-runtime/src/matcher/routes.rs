//! Says which patterns an event of each type can affect, so that the others cost it nothing.

use std::collections::BTreeSet;

use cep_core::{EventRef, Schema, Text, TextMap};

use super::{Node, index::Needs, screen::Screen};

/// Schemas that are checked against the unseen fields only once.
const REMEMBERED_SCHEMAS: usize = 16;

/// The patterns, by their place in the matcher, that see the events of one type.
#[derive(Clone, Debug, Default)]
pub(super) struct Route {
    name: Text,
    pub nodes: Vec<usize>,
    /// Whether the index says which of some of them an event concerns.
    pub is_indexed: bool,
    /// The others.
    pub unindexed: Vec<usize>,
    /// Those, and the ones that the current event has woken.
    pub targets: Vec<usize>,
    /// For each of those, the predicates that the type may pass. Empty if it is indexed, and for the first route, which has many types.
    pub candidates: Vec<u64>,
    /// Whether the type is the name of a pattern.
    pub is_pattern: bool,
    pub is_seen: bool,
    /// The `by` fields, of the patterns that name the type, that none of its events has had.
    unseen_keys: Vec<Text>,
    /// Whether an event has lacked one of those.
    lacks_keys: bool,
}

impl Route {
    pub fn set_woken(&mut self, woken: &[usize]) {
        self.targets.clone_from(&self.unindexed);
        self.targets.extend(woken.iter().filter(|node| self.nodes.binary_search(node).is_ok()));
        self.targets.sort();
        self.targets.dedup();
    }

    /// Whether [`note_keys`](Self::note_keys) has anything left to learn.
    #[inline]
    pub fn awaits_keys(&self) -> bool {
        !self.unseen_keys.is_empty()
    }

    #[cold]
    pub fn note_keys(&mut self, event: EventRef<'_>) {
        self.unseen_keys.retain(|name| event.get(name).is_missing());
        self.lacks_keys = self.awaits_keys();
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Routes {
    /// The first is for the types that no pattern names.
    pub all: Vec<Route>,
    of_type: TextMap<usize>,
    /// A bit for the length of each pattern's name, which rules most types out without a look-up.
    reserved_lengths: u64,
    pub screen: Screen,
    unseen_fields: BTreeSet<Text>,
    seen_schemas: Vec<Schema>,
}

/// What the rules name and the input has not held so far.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Unseen {
    /// Event types.
    pub types: Vec<Text>,
    /// Fields.
    pub fields: Vec<Text>,
    /// Each type that a step names, with a `by` field of its pattern that all its events lack, so that they belong to no key.
    /// It goes by the events since the engine was built or restored, or its rules were set.
    pub keys: Vec<(Text, Text)>,
}

#[inline]
fn length_bit(name: &str) -> u64 {
    1 << (name.len() % 64)
}

impl Routes {
    pub fn new(nodes: &[Node], fields: impl Iterator<Item = Text>) -> Self {
        let mut routes = Self { all: vec![Route::default()], unseen_fields: fields.collect(), ..Self::default() };
        for node in nodes.iter().filter(|node| !node.pattern().is_assumption) {
            routes.entry(&node.pattern().name).is_pattern = true;
            routes.reserved_lengths |= length_bit(&node.pattern().name);
        }
        for name in nodes.iter().flat_map(|node| node.pattern().guards()).filter_map(|guard| guard.event_type.as_ref())
        {
            routes.entry(name);
        }
        let of_input: Vec<_> = (0..routes.all.len()).filter(|&route| !routes.all[route].is_pattern).collect();
        for (index, node) in nodes.iter().enumerate() {
            let pattern = node.pattern();
            let names: BTreeSet<_> = pattern
                .guards()
                .map(|guard| guard.event_type.as_ref())
                .chain(pattern.inputs.iter().map(Some))
                .collect();
            let sees_all = pattern.sees_input && (names.contains(&None) || node.operator.sees_every_type());
            if sees_all {
                of_input.iter().for_each(|&route| routes.all[route].nodes.push(index));
            }
            for name in names.into_iter().flatten() {
                let route = routes.entry(name);
                if route.nodes.last() != Some(&index) {
                    route.nodes.push(index);
                }
                for field in pattern.key.iter().filter(|field| pattern.computed(&field.name).is_none()) {
                    if !route.is_pattern && !route.unseen_keys.contains(&field.name) {
                        route.unseen_keys.push(field.name.clone());
                    }
                }
            }
        }
        for route in &mut routes.all[1..] {
            let name = Some(route.name.as_str());
            let of =
                |&node: &usize| nodes[node].operator.plan().map_or(0, |plan| plan.predicates.by_row.candidates(name));
            route.candidates = route.nodes.iter().map(of).collect();
        }
        routes
    }

    /// Leaves to the index the nodes that it can serve, where at least `least` of them see one type. Gives their needs.
    pub fn hand_over(&mut self, nodes: &mut [Node], least: usize) -> Vec<(usize, Needs)> {
        let has_enough = nodes.len() >= least;
        let needs: Vec<_> = nodes.iter().map(|node| has_enough.then(|| Needs::of(node)).flatten()).collect();
        nodes.iter_mut().for_each(|node| node.is_indexed = false);
        for route in self.all.iter().filter(|route| !route.is_pattern) {
            let served = route.nodes.iter().filter(|&&node| needs[node].is_some());
            if served.clone().count() >= least {
                served.for_each(|&node| nodes[node].is_indexed = true);
            }
        }
        for route in self.all.iter_mut().filter(|route| !route.is_pattern) {
            route.unindexed = route.nodes.iter().copied().filter(|&node| !nodes[node].is_indexed).collect();
            route.is_indexed = route.unindexed.len() < route.nodes.len();
            route.targets.clone_from(&route.unindexed);
            if route.is_indexed {
                route.candidates = Vec::new();
            }
        }
        let indexed = (0..).zip(needs).filter(|(node, _)| nodes[*node].is_indexed);
        indexed.filter_map(|(node, needs)| Some((node, needs?))).collect()
    }

    fn entry(&mut self, name: &Text) -> &mut Route {
        let index = self.of_type.get(name).copied().unwrap_or_else(|| {
            self.of_type.insert(name, self.all.len());
            self.all.push(Route { name: name.clone(), ..Route::default() });
            self.all.len() - 1
        });
        &mut self.all[index]
    }

    #[inline(always)]
    pub fn find(&self, event_type: Option<&str>) -> usize {
        event_type.and_then(|name| self.of_type.get(name)).copied().unwrap_or(0)
    }

    /// Whether a type is the name of a pattern.
    #[inline(always)]
    pub fn is_reserved(&self, event_type: Option<&str>) -> bool {
        event_type.is_some_and(|name| self.reserved_lengths & length_bit(name) != 0)
            && self.all[self.find(event_type)].is_pattern
    }

    /// Whether some pattern sees the matches of this one.
    pub fn is_fed_by(&self, pattern: &str) -> bool {
        let route = &self.all[self.find(Some(pattern))];
        route.is_pattern && !route.nodes.is_empty()
    }

    #[inline(always)]
    pub fn note_fields(&mut self, schema: &Schema) {
        if !self.unseen_fields.is_empty() {
            self.note_unseen_fields(schema);
        }
    }

    fn note_unseen_fields(&mut self, schema: &Schema) {
        if !self.seen_schemas.iter().any(|seen| seen.is_clone_of(schema)) {
            schema.names().iter().for_each(|name| _ = self.unseen_fields.remove(name));
            self.seen_schemas.truncate(REMEMBERED_SCHEMAS);
            self.seen_schemas.insert(0, schema.clone());
        }
    }

    /// The types and fields that are named, and either `seen` or not.
    pub fn names(&self, seen: bool, fields: impl Iterator<Item = Text>) -> Unseen {
        let types = self.all.iter().skip(1).filter(|route| !route.is_pattern && route.is_seen == seen);
        let mut types: Vec<_> = types.map(|route| route.name.clone()).collect();
        types.sort();
        let lacking = self.all.iter().filter(|route| !seen && route.lacks_keys);
        let keys = lacking.flat_map(|route| route.unseen_keys.iter().map(|key| (route.name.clone(), key.clone())));
        let mut keys: Vec<_> = keys.collect();
        keys.sort();
        Unseen { types, fields: fields.filter(|field| self.unseen_fields.contains(field) != seen).collect(), keys }
    }

    pub fn mark_seen(&mut self, seen: &Unseen) {
        for name in &seen.types {
            let route = self.find(Some(name));
            self.all[route].is_seen = true;
        }
        seen.fields.iter().for_each(|field| _ = self.unseen_fields.remove(field));
    }
}
