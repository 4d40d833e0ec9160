//! Remembers the sequences of field names that a host's values have had, and where each field is written.

use crate::{Schema, Text};

/// Past so many sequences, or so many fields in them, all are forgotten.
const MOST_SHAPES: usize = 256;
const MOST_FIELDS: usize = 1 << 16;

/// The place of the time, which is no field.
pub(super) const TIME: u32 = u32::MAX;

/// A field's dotted name, in two parts that are joined only if it is new.
#[derive(Clone, Copy)]
pub(super) struct DottedName<'a> {
    pub prefix: &'a str,
    pub last: &'static str,
}

/// A field, after one sequence of others.
#[derive(Clone, Debug, Default)]
struct ShapeNode {
    name: Text,
    place: Option<u32>,
    /// How many fields lead up to and include it.
    fields: u32,
    parent: usize,
    children: Vec<usize>,
}

/// What followed a node the last time.
#[derive(Clone, Debug, Default)]
struct Guess {
    /// The address and length of the field's name. A struct passes the same literals each time.
    literal: (usize, usize),
    node: u32,
    place: u32,
    /// That of the events which end at the node.
    schema: Option<Schema>,
}

/// A trie of field names, and the position in it of the value being read.
#[derive(Clone, Debug)]
pub(super) struct Shapes {
    pub time_name: Text,
    nodes: Vec<ShapeNode>,
    guesses: Vec<Guess>,
    branches: usize,
    at: usize,
}

#[inline(always)]
fn literal(name: &'static str) -> (usize, usize) {
    (name.as_ptr().addr(), name.len())
}

impl Shapes {
    pub fn new(time_name: Text) -> Self {
        Self { time_name, nodes: vec![ShapeNode::default()], guesses: vec![Guess::default()], branches: 0, at: 0 }
    }

    /// Begins a value.
    #[inline(always)]
    pub fn start(&mut self) {
        self.at = 0;
        if self.branches > MOST_SHAPES {
            self.forget();
        }
    }

    #[cold]
    fn forget(&mut self) {
        *self = Self::new(self.time_name.clone());
    }

    pub fn forget_places(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.place = None);
        self.guesses.iter_mut().for_each(|guess| guess.literal = (0, 0));
    }

    /// Goes on to a field and gives its place, if it is the one that came here the last time.
    #[inline(always)]
    pub fn guess(&mut self, name: DottedName<'_>) -> Option<u32> {
        let guess =
            self.guesses.get(self.at).filter(|guess| guess.literal == literal(name.last) && name.prefix.is_empty())?;
        self.at = guess.node as usize;
        Some(guess.place)
    }

    /// Goes on to any field, and gives its place. `bind` chooses that the first time, from its name and its index.
    pub fn step(&mut self, DottedName { prefix, last }: DottedName<'_>, bind: impl FnOnce(&Text, u32) -> u32) -> u32 {
        let is_named = |&&child: &&usize| self.nodes[child].name.strip_prefix(prefix) == Some(last);
        let known = self.nodes[self.at].children.iter().find(is_named).copied();
        let child = known.unwrap_or_else(|| self.add([prefix, last].concat().into()));
        let ShapeNode { name, place, fields, .. } = &mut self.nodes[child];
        let place = *place.get_or_insert_with(|| if *name == self.time_name { TIME } else { bind(name, *fields - 1) });
        if prefix.is_empty() {
            let guess = &mut self.guesses[self.at];
            (guess.literal, guess.node, guess.place) = (literal(last), child as u32, place);
        }
        self.at = child;
        place
    }

    #[cold]
    fn add(&mut self, name: Text) -> usize {
        let child = self.nodes.len();
        let siblings = &mut self.nodes[self.at].children;
        self.branches += usize::from(!siblings.is_empty() || child > MOST_FIELDS);
        siblings.push(child);
        let fields = self.nodes[self.at].fields + u32::from(name != self.time_name);
        self.nodes.push(ShapeNode { name, fields, parent: self.at, ..ShapeNode::default() });
        self.guesses.push(Guess::default());
        child
    }

    /// Makes a schema that of the fields so far.
    #[inline(always)]
    pub fn update(&mut self, schema: &mut Schema) {
        if !self.guesses[self.at].schema.as_ref().is_some_and(|own| own.is_clone_of(schema)) {
            *schema = self.schema();
        }
    }

    fn schema(&mut self) -> Schema {
        let path = std::iter::successors(Some(self.at), |&at| Some(self.nodes[at].parent)).take_while(|&at| at != 0);
        let names = path.map(|at| &self.nodes[at].name).filter(|&name| *name != self.time_name);
        self.guesses[self.at].schema.get_or_insert_with(|| Schema::new(Vec::from_iter(names).into_iter().rev())).clone()
    }
}
