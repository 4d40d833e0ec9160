//! The earlier events of a key that look-backs and absences may ask about.

mod index;

use std::{
    fmt,
    ops::Range,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use cep_automata::plan::Start;
use cep_core::Time;
use serde::{Deserialize, Serialize};

use self::index::Index;
use crate::state::entry::Entry;

pub(super) use self::index::Candidates;

/// Boxed, since most patterns have no use for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History(Option<Box<Remembered>>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Remembered {
    entries: Vec<Entry>,
    /// Each unlimited leading absence that has been broken, and the first event that broke it.
    first_breaks: Vec<(usize, u64)>,
    #[serde(skip)]
    indexes: Indexes,
}

/// A cache, with an index for each of the plan's lookups. It is dropped whenever the entries move, which happens only
/// after about as many events as it takes to fill it again. Conditions share the history, hence the locks.
#[derive(Default)]
struct Indexes(OnceLock<Box<[Mutex<Index>]>>);

impl Clone for Indexes {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for Indexes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Indexes").finish_non_exhaustive()
    }
}

impl Remembered {
    fn trim(&mut self, since: Time, counted: &[(u64, usize)]) {
        let (before, entries) = (self.entries.len(), &mut self.entries);
        let old = if since == Time::MAX { before } else { entries.partition_point(|entry| entry.time < since) };
        if counted.is_empty() {
            entries.drain(..old);
        } else {
            let first_kept = |&(bit, count): &(u64, usize)| {
                let kept = entries[..old].iter().rev().filter(|entry| entry.mask & bit != 0).take(count);
                Some((bit, kept.last()?.seq))
            };
            let kept: Vec<_> = counted.iter().filter_map(first_kept).collect();
            let is_kept = |entry: &Entry| kept.iter().any(|&(bit, first)| entry.mask & bit != 0 && entry.seq >= first);
            entries.extract_if(..old, |entry| !is_kept(entry)).for_each(drop);
        }
        if entries.len() < before {
            self.indexes = Indexes::default();
        }
    }
}

impl History {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn entries(&self) -> &[Entry] {
        self.0.as_ref().map_or(&[], |remembered| &remembered.entries)
    }

    pub fn entries_mut(&mut self) -> &mut [Entry] {
        self.0.as_mut().map_or(&mut [], |remembered| &mut remembered.entries)
    }

    /// The positions of the entries before the event numbered `seq` that are no older than `since`.
    pub fn before(&self, seq: u64, since: Time) -> Range<usize> {
        let earlier = self.earlier(seq);
        earlier.partition_point(|entry| entry.time < since)..earlier.len()
    }

    /// The positions of the entries strictly between two events.
    pub fn between(&self, after: u64, before: u64) -> Range<usize> {
        let earlier = self.earlier(before);
        earlier.partition_point(|entry| entry.seq <= after)..earlier.len()
    }

    fn earlier(&self, seq: u64) -> &[Entry] {
        match self.entries() {
            all @ [.., last] if last.seq <= seq => &all[..all.len() - usize::from(last.seq == seq)],
            all => &all[..all.partition_point(|entry| entry.seq < seq)],
        }
    }

    /// The index for one of so many lookups.
    pub fn index(&self, lookup: usize, lookups: usize) -> Option<MutexGuard<'_, Index>> {
        let indexes = self.0.as_ref()?.indexes.0.get_or_init(|| (0..lookups).map(|_| Mutex::default()).collect());
        Some(indexes[lookup].lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Adds an entry. When room runs out it [trims](Self::trim) the others, so that is amortised.
    #[inline(never)]
    pub fn push(&mut self, entry: Entry, counted: &[(u64, usize)], needed_since: impl FnOnce() -> Time) {
        let remembered = self.0.get_or_insert_default();
        if remembered.entries.len() == remembered.entries.capacity() {
            remembered.trim(needed_since(), counted);
            remembered.entries.reserve(remembered.entries.len() + 1);
        }
        remembered.entries.push(entry);
    }

    /// Drops the entries older than `since`, but for the last so many of them that pass each `counted` predicate.
    pub fn trim(&mut self, since: Time, counted: &[(u64, usize)]) {
        self.0.take_if(|remembered| {
            remembered.trim(since, counted);
            remembered.entries.is_empty() && remembered.first_breaks.is_empty()
        });
    }

    /// Adds the history of another key, whose events have other positions.
    pub fn append(&mut self, other: Self) {
        let Some(other) = other.0 else { return };
        let own = self.0.get_or_insert_default();
        own.entries.extend(other.entries);
        own.entries.sort_by_key(|entry| entry.seq);
        own.first_breaks.extend(other.first_breaks);
        own.indexes = Indexes::default();
    }

    pub fn retain(&mut self, keep: impl Fn(Start) -> bool) {
        let Some(remembered) = &mut self.0 else { return };
        remembered.entries.retain(|entry| keep(entry.start()));
        remembered.indexes = Indexes::default();
        if remembered.entries.is_empty() && remembered.first_breaks.is_empty() {
            self.0 = None;
        }
    }

    /// Whether anything would be left after trimming.
    pub fn outlasts(&self, since: Time) -> bool {
        self.0.as_ref().is_some_and(|all| {
            !all.first_breaks.is_empty() || all.entries.last().is_some_and(|last| last.time >= since)
        })
    }

    pub fn first_break(&self, absence: usize) -> Option<u64> {
        self.0.as_ref()?.first_breaks.iter().find(|(broken, _)| *broken == absence).map(|(_, seq)| *seq)
    }

    pub fn record_first_break(&mut self, absence: usize, seq: u64) {
        self.0.get_or_insert_default().first_breaks.push((absence, seq));
    }
}
