//! Files the events of a history by the values that one condition joins on, and keeps aggregates over them.
//!
//! Events are known by their positions in the history. An index is filled as it is asked, and is never saved.

use std::{
    hash::{BuildHasher, Hash, Hasher},
    ops::Range,
};

use cep_automata::automaton::Aggregate;
use cep_core::{Kind, Value, aggregates::Accumulator, expr::Expr};
use foldhash::HashMap;

#[derive(Default)]
pub struct Index {
    /// How many events have been seen.
    len: usize,
    /// By the hash of their values, positions in order. A bucket may hold more than what equals a probe.
    buckets: HashMap<u64, Vec<usize>>,
    /// The kinds of the values filed.
    kinds: Kinds,
    /// By the values asked for, as literals, which keep kind and spelling: `12` equals `"12.0"`, while `"12"` does not.
    windows: HashMap<Vec<Expr>, Window>,
}

/// For each equality, a bit that says whether it has met text, and one for times; and whether any has met a list.
#[derive(Clone, Copy, Default)]
struct Kinds {
    texts: u64,
    times: u64,
    has_lists: bool,
}

/// An aggregate over a range of a bucket.
struct Window {
    range: Range<usize>,
    accumulator: Box<dyn Accumulator>,
}

/// The events of a range that may have some values.
pub struct Candidates<'a> {
    values: &'a [Value],
    bucket: &'a [usize],
    range: Range<usize>,
    windows: &'a mut HashMap<Vec<Expr>, Window>,
}

impl Index {
    /// The same for values that are equal under `=`, and none if one is missing, which equals nothing.
    fn hash(&self, values: impl Iterator<Item = Value>, kinds: &mut Kinds) -> Option<u64> {
        let mut hasher = self.buckets.hasher().build_hasher();
        for (equality, value) in (0..).zip(values) {
            let kind = value.kind()?;
            kinds.texts |= u64::from(kind == Kind::Text).rotate_left(equality);
            kinds.times |= u64::from(kind == Kind::Time).rotate_left(equality);
            kinds.has_lists |= kind == Kind::List;
            value.equal_number().unwrap_or(value).hash(&mut hasher);
        }
        Some(hasher.finish())
    }

    /// Files the events before `end`. `values` gives none for one that can never pass the condition.
    pub fn extend<I: Iterator<Item = Value>>(&mut self, end: usize, values: impl Fn(usize) -> Option<I>) {
        let mut kinds = self.kinds;
        for position in self.len..end {
            if let Some(hash) = values(position).and_then(|values| self.hash(values, &mut kinds)) {
                self.buckets.entry(hash).or_default().push(position);
            }
        }
        (self.len, self.kinds) = (self.len.max(end), kinds);
    }

    /// None if it cannot tell: a time also equals each text that spells it, and a list each of its items, which are filed elsewhere.
    pub fn find<'a>(&'a mut self, values: &'a [Value], positions: &Range<usize>) -> Option<Candidates<'a>> {
        let mut kinds = Kinds::default();
        let hash = self.hash(values.iter().cloned(), &mut kinds);
        let bucket = hash.and_then(|hash| self.buckets.get(&hash)).map_or(&[][..], Vec::as_slice);
        let [start, end] = [positions.start, positions.end].map(|bound| bucket.partition_point(|&at| at < bound));
        let is_complete = kinds.texts & self.kinds.times | kinds.times & self.kinds.texts == 0
            && !kinds.has_lists
            && !self.kinds.has_lists;
        is_complete.then_some(Candidates { values, bucket, range: start..end, windows: &mut self.windows })
    }
}

impl Candidates<'_> {
    pub fn positions(&self) -> &[usize] {
        &self.bucket[self.range.clone()]
    }

    /// Leaves only the last so many.
    pub fn keep_last(&mut self, count: usize) {
        self.range.start = self.range.start.max(self.range.end.saturating_sub(count));
    }

    /// Aggregates their readings, at a cost that follows how far the range has moved since these values were last asked for.
    /// An index serves one aggregate, and `read` may depend on nothing but the position and the values.
    pub fn aggregate(&mut self, aggregate: Aggregate, read: impl Fn(usize) -> Value) -> Option<Value> {
        let Range { start, end } = self.range;
        let empty = || Window { range: start..start, accumulator: aggregate.accumulator() };
        let key = self.values.iter().cloned().map(Expr::Literal).collect();
        let window = self.windows.entry(key).or_insert_with(empty);
        // Starting afresh is cheaper then. Ranges that do not meet always come here.
        if window.range.start.abs_diff(start) + window.range.end.abs_diff(end) > end - start {
            *window = empty();
        }
        let old = std::mem::replace(&mut window.range, start..end);
        for at in (old.start..start).chain(end..old.end) {
            window.accumulator.evict_all(at as u64, read(self.bucket[at]).items());
        }
        for at in (start..old.start).chain(old.end..end) {
            window.accumulator.add_all(at as u64, read(self.bucket[at]).items());
        }
        window.accumulator.result()
    }
}
