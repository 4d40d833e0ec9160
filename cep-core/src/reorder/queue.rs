//! A stable priority queue of references to events, in which those that arrive in order cost no sorting.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use crate::Time;

/// A reference to an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Held {
    pub time: Time,
    pub source: u32,
    pub index: u32,
}

/// A straggler came after some newer event, and so after every punctual one of its own time. It also leaves before
/// that newer one, so there are stragglers only while there are punctual events.
#[derive(Clone, Debug, Default)]
pub(super) struct Queue {
    punctual: VecDeque<Held>,
    /// By time, and then by order of arrival.
    stragglers: BinaryHeap<Reverse<(Time, u64, Held)>>,
    arrivals: u64,
}

impl Queue {
    #[inline]
    pub fn push(&mut self, held: Held) {
        if self.newest().is_none_or(|newest| newest <= held.time) {
            self.punctual.push_back(held);
        } else {
            self.arrivals += 1;
            self.stragglers.push(Reverse((held.time, self.arrivals, held)));
        }
    }

    /// Pushes events that are in order among themselves.
    pub fn extend(&mut self, sorted: &[Held]) {
        let newest = self.newest().unwrap_or(Time::MIN);
        let (stragglers, punctual) = sorted.split_at(sorted.partition_point(|held| held.time < newest));
        stragglers.iter().for_each(|&held| self.push(held));
        self.punctual.extend(punctual);
    }

    /// The oldest, unless that is after `time`.
    #[inline(always)]
    pub fn pop_until(&mut self, time: Time) -> Option<Held> {
        let first = self.punctual.front()?.time;
        match self.stragglers.peek() {
            Some(&Reverse((straggler, ..))) if straggler < first && straggler <= time => {
                self.stragglers.pop().map(|Reverse((.., held))| held)
            }
            _ if first <= time => self.punctual.pop_front(),
            _ => None,
        }
    }

    /// Moves all that are not after `time` to a list, in order.
    pub fn drain_until(&mut self, time: Time, events: &mut Vec<Held>) {
        while self.stragglers.peek().is_some_and(|&Reverse((straggler, ..))| straggler <= time) {
            events.extend(self.pop_until(time));
        }
        events.extend(self.punctual.drain(..self.punctual.partition_point(|held| held.time <= time)));
    }

    #[inline]
    pub fn oldest(&self) -> Option<Time> {
        let first = self.punctual.front()?.time;
        Some(self.stragglers.peek().map_or(first, |&Reverse((straggler, ..))| straggler.min(first)))
    }

    /// Some of the first that came in order.
    #[inline]
    pub fn first_punctual(&self) -> &[Held] {
        self.punctual.as_slices().0
    }

    #[inline]
    pub fn newest(&self) -> Option<Time> {
        self.punctual.back().map(|held| held.time)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.punctual.len() + self.stragglers.len()
    }
}

/// Adds events to a sorted list, stably. It is quick if most come in order: only the stragglers are sorted, and then
/// merged in from the back.
pub(super) fn extend_sorted(sorted: &mut Vec<Held>, events: impl ExactSizeIterator<Item = Held>) {
    let (mut newest, mut unmoved) = (sorted.last().map_or(Time::MIN, |held| held.time), sorted.len());
    let (mut stragglers, mut late) = (vec![Held::default(); events.len()], 0);
    sorted.resize(unmoved + events.len(), Held::default());
    // Each goes to both lists and stays in one, since a branch here would often be mispredicted.
    for held in events {
        (sorted[unmoved], stragglers[late]) = (held, held);
        (unmoved, late) = (unmoved + usize::from(held.time >= newest), late + usize::from(held.time < newest));
        newest = newest.max(held.time);
    }
    stragglers.truncate(late);
    stragglers.sort_by_key(|held| held.time);
    for (before, straggler) in stragglers.into_iter().enumerate().rev() {
        let window = &mut sorted[..=unmoved + before];
        while unmoved > 0 && window[unmoved - 1].time > straggler.time {
            window[unmoved + before] = window[unmoved - 1];
            unmoved -= 1;
        }
        window[unmoved + before] = straggler;
    }
}
