//! The moments at which time alone changes a key.

use std::collections::{BTreeMap, VecDeque};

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

/// A timer's deadline and number.
type Due = (Time, u64);

/// Timers fire once time has moved past their deadline, in the order in which they were set if deadlines are equal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "SavedTimers", into = "SavedTimers")]
pub(crate) struct Timers {
    /// Most are set in the order in which they fire, and need no tree.
    queue: VecDeque<(Due, (KeyId, Timer))>,
    others: BTreeMap<Due, (KeyId, Timer)>,
    count: u64,
}

#[derive(Serialize, Deserialize)]
struct SavedTimers {
    timers: BTreeMap<Due, (KeyId, Timer)>,
    count: u64,
}

impl From<SavedTimers> for Timers {
    fn from(SavedTimers { timers, count }: SavedTimers) -> Self {
        Self { queue: VecDeque::new(), others: timers, count }
    }
}

impl From<Timers> for SavedTimers {
    fn from(mut timers: Timers) -> Self {
        Self { count: timers.count, timers: timers.drain().collect() }
    }
}

impl Timers {
    /// A number that no timer has had.
    pub fn next_id(&self) -> u64 {
        self.count
    }

    #[inline]
    pub fn set(&mut self, deadline: Time, key: KeyId, timer: Timer) {
        let due = (deadline, self.count);
        if self.queue.back().is_none_or(|(last, _)| *last < due) {
            self.queue.push_back((due, (key, timer)));
        } else {
            self.others.insert(due, (key, timer));
        }
        self.count = self.count.wrapping_add(1);
    }

    /// The first deadline, or the end of time.
    #[inline]
    pub fn next_deadline(&self) -> Time {
        self.first().map_or(Time::MAX, |(deadline, _)| deadline)
    }

    /// The deadline and the number of the timer that fires next.
    #[inline]
    pub fn first(&self) -> Option<Due> {
        let queued = self.queue.front().map(|(due, _)| *due);
        if self.others.is_empty() { queued } else { self.others.keys().next().copied().into_iter().chain(queued).min() }
    }

    /// The key of a timer that is likely to fire after so many others.
    #[inline]
    pub fn upcoming(&self, others: usize) -> Option<KeyId> {
        self.queue.get(others).map(|(_, (key, _))| *key)
    }

    /// Rearranges the timers that have the first deadline.
    pub fn order_first_by<K: Ord>(&mut self, rank: impl Fn(KeyId, Time) -> K) {
        let deadline = self.next_deadline();
        let queued = self.queue.iter_mut().take_while(|(due, _)| due.0 == deadline).map(|(due, timer)| (&*due, timer));
        let mut places: Vec<_> = queued.chain(self.others.range_mut(..=(deadline, u64::MAX))).collect();
        if places.len() > 1 {
            places.sort_by_key(|(due, _)| due.1);
            let mut timers: Vec<_> = places.iter().map(|(_, timer)| (**timer).clone()).collect();
            timers.sort_by_cached_key(|(key, _)| rank(*key, deadline));
            places.into_iter().zip(timers).for_each(|((_, place), timer)| *place = timer);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(Time, KeyId, Timer)> {
        let first = self.first()?;
        let timer = self.queue.pop_front_if(|(due, _)| *due == first).or_else(|| self.others.pop_first());
        timer.map(|((deadline, _), (key, timer))| (deadline, key, timer))
    }

    /// Each with its deadline, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (Time, KeyId, &Timer)> {
        let all = self.queue.iter().map(|(due, timer)| (due, timer)).chain(&self.others);
        all.map(|((deadline, _), (key, timer))| (*deadline, *key, timer))
    }

    pub fn timers_mut(&mut self) -> impl Iterator<Item = &mut (KeyId, Timer)> {
        self.queue.iter_mut().map(|(_, timer)| timer).chain(self.others.values_mut())
    }

    /// Takes out each timer with its deadline and number, in no order.
    pub fn drain(&mut self) -> impl Iterator<Item = (Due, (KeyId, Timer))> + use<> {
        let Self { queue, others, .. } = std::mem::take(self);
        queue.into_iter().chain(others)
    }

    /// About how much memory they take. The queue and the nodes of the tree may be half full.
    pub fn bytes(&self) -> usize {
        2 * (self.queue.len() + self.others.len()) * size_of::<(Due, (KeyId, Timer))>()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(KeyId, &Timer) -> bool) {
        self.queue.retain(|(_, (key, timer))| keep(*key, timer));
        self.others.retain(|_, (key, timer)| keep(*key, timer));
    }

    pub fn retain_keys(&mut self, keep: impl Fn(KeyId) -> bool) {
        self.retain(|key, _| keep(key));
    }
}
