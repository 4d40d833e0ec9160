//! Gives equal things one number.

use std::hash::Hash;

use foldhash::HashMap;

/// Numbers things in the order in which they are first met.
#[derive(Debug)]
pub(crate) struct Numbering<T> {
    pub items: Vec<T>,
    numbers: HashMap<T, usize>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: HashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    pub fn number(&mut self, item: &T) -> usize {
        self.numbers.get(item).copied().unwrap_or_else(|| {
            self.numbers.insert(item.clone(), self.items.len());
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}
