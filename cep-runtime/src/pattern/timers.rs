//! The moments at which time alone changes a key.

use std::collections::BTreeMap;

use cep_core::Time;
use serde::{Deserialize, Serialize};

use super::buckets::JoinValue;
use crate::KeyId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Timer {
    /// The trailing absences of the pending match with this id have held.
    Decide(u64),
    /// The window of some partial matches filed under this value has closed.
    Expire(Option<JoinValue>),
    /// The window of a partial match that held a longest match back has closed.
    Release,
    /// The key may have been idle for too long.
    Idle,
    /// What the key forgot when it was set aside no longer matters.
    Resume,
    /// A window of the key may be over.
    Close,
}

/// Timers fire once time has moved past their deadline, in the order in which they were set if deadlines are equal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Timers {
    timers: BTreeMap<(Time, u64), (KeyId, Timer)>,
    count: u64,
}

impl Timers {
    /// A number that no timer has had.
    pub fn next_id(&self) -> u64 {
        self.count
    }

    pub fn set(&mut self, deadline: Time, key: KeyId, timer: Timer) {
        self.timers.insert((deadline, self.count), (key, timer));
        self.count = self.count.wrapping_add(1);
    }

    /// The first deadline, or the end of time.
    #[inline]
    pub fn next_deadline(&self) -> Time {
        if self.timers.is_empty() {
            return Time::MAX;
        }
        self.timers.first_key_value().map_or(Time::MAX, |((deadline, _), _)| *deadline)
    }

    /// The deadline and the number of the timer that fires next.
    pub fn first(&self) -> Option<(Time, u64)> {
        self.timers.first_key_value().map(|(first, _)| *first)
    }

    /// Rearranges the timers that have the first deadline.
    pub fn order_first_by<K: Ord>(&mut self, rank: impl Fn(KeyId, Time) -> K) {
        let deadline = self.next_deadline();
        let mut places: Vec<_> = self.timers.range_mut(..=(deadline, u64::MAX)).map(|(_, timer)| timer).collect();
        if places.len() > 1 {
            let mut timers: Vec<_> = places.iter().map(|timer| (**timer).clone()).collect();
            timers.sort_by_cached_key(|(key, _)| rank(*key, deadline));
            places.iter_mut().zip(timers).for_each(|(place, timer)| **place = timer);
        }
    }

    pub fn pop(&mut self) -> Option<(Time, KeyId, Timer)> {
        self.timers.pop_first().map(|((deadline, _), (key, timer))| (deadline, key, timer))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Time, KeyId, &Timer)> {
        self.timers.iter().map(|((deadline, _), (key, timer))| (*deadline, *key, timer))
    }

    pub fn timers_mut(&mut self) -> impl Iterator<Item = &mut (KeyId, Timer)> {
        self.timers.values_mut()
    }

    /// Takes out each timer with its deadline and number.
    pub fn drain(&mut self) -> impl Iterator<Item = ((Time, u64), (KeyId, Timer))> + use<> {
        std::mem::take(self).timers.into_iter()
    }

    /// About how much memory they take. The nodes of a tree are half full.
    pub fn bytes(&self) -> usize {
        2 * self.timers.len() * size_of::<((Time, u64), (KeyId, Timer))>()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(KeyId, &Timer) -> bool) {
        self.timers.retain(|_, (key, timer)| keep(*key, timer));
    }

    pub fn retain_keys(&mut self, keep: impl Fn(KeyId) -> bool) {
        self.retain(|key, _| keep(key));
    }
}
