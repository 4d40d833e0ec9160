//! The earlier events of a key that look-backs and absences may ask about.

use cep_core::Time;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, Start};

/// Boxed, since most patterns have no use for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History(Option<Box<Remembered>>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Remembered {
    entries: Vec<Entry>,
    /// Each unlimited leading absence that has been broken, and the first event that broke it.
    first_breaks: Vec<(usize, u64)>,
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

    /// The entries before the event numbered `seq` that are no older than `since`.
    pub fn before(&self, seq: u64, since: Time) -> &[Entry] {
        let earlier = &self.entries()[..self.entries().partition_point(|entry| entry.seq < seq)];
        &earlier[earlier.partition_point(|entry| entry.time < since)..]
    }

    /// The entries strictly between two events.
    pub fn between(&self, after: u64, before: u64) -> &[Entry] {
        let earlier = self.before(before, Time::MIN);
        &earlier[earlier.partition_point(|entry| entry.seq <= after)..]
    }

    /// Adds an entry. When room runs out it drops those older than `needed_since`, so trimming is amortised.
    pub fn push(&mut self, entry: Entry, needed_since: impl FnOnce() -> Time) {
        let entries = &mut self.0.get_or_insert_default().entries;
        if entries.len() == entries.capacity() {
            let since = needed_since();
            entries.drain(..entries.partition_point(|entry| entry.time < since));
            entries.reserve(entries.len() + 1);
        }
        entries.push(entry);
    }

    /// Adds the history of another key, whose events have other positions.
    pub fn append(&mut self, other: Self) {
        let Some(other) = other.0 else { return };
        let own = self.0.get_or_insert_default();
        own.entries.extend(other.entries);
        own.entries.sort_by_key(|entry| entry.seq);
        own.first_breaks.extend(other.first_breaks);
    }

    pub fn retain(&mut self, keep: impl Fn(Start) -> bool) {
        let Some(remembered) = &mut self.0 else { return };
        remembered.entries.retain(|entry| keep(entry.start()));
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
