//! The stretches into which a window cuts one key's events.

use std::collections::VecDeque;

use cep_core::{
    Time,
    aggregates::{Aggregate, Summary, Total},
};
use serde::{Deserialize, Serialize};

use crate::{pattern::cache::Cache, state::entry::Taken};

/// What every event touches comes last, which is next to what the key itself counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[repr(C)]
pub(super) struct Pane {
    pub first: Taken,
    /// One for each slot that is summed up.
    pub summaries: Box<[Summary]>,
    /// It takes the events that count as before this.
    pub until: Time,
    /// The place of `last` among the events of all keys.
    pub arrival: u64,
    pub last: Taken,
}

impl Pane {
    /// Adds it to the totals of a window, or with a `sign` of -1 takes it out.
    pub fn merge_into(&self, totals: &mut [Total], sign: i64) {
        totals.iter_mut().zip(&self.summaries).for_each(|(total, summary)| total.merge(self.first.seq, summary, sign));
    }
}

/// Panes in order. The newest is held in place, so that windows that do not overlap need no list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub(super) struct Panes {
    older: VecDeque<Pane>,
    /// The summaries of the last pane to go, emptied for the next.
    #[serde(skip)]
    pub spare: Cache<Box<[Summary]>>,
    pub newest: Option<Pane>,
}

impl Panes {
    #[inline]
    pub fn get(&self, index: usize) -> Option<&Pane> {
        self.older.get(index).or(self.newest.as_ref().filter(|_| index == self.older.len()))
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &Pane> {
        self.older.iter().chain(&self.newest)
    }

    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Pane> {
        self.older.iter_mut().chain(&mut self.newest)
    }

    /// How many end by this time.
    #[inline]
    pub fn ending_by(&self, time: Time) -> usize {
        match &self.newest {
            Some(newest) if newest.until <= time => self.older.len() + 1,
            _ => self.older.partition_point(|pane| pane.until <= time),
        }
    }

    /// Begins one, whose first event has yet to be summed up.
    #[inline]
    pub fn open(&mut self, first: Taken, until: Time, aggregates: impl Iterator<Item = Aggregate>) -> &mut Pane {
        let summaries = self.spare.0.take().unwrap_or_else(|| aggregates.map(Summary::new).collect());
        if let Some(pane) = self.newest.take() {
            self.older.push_back(pane);
        }
        self.newest.insert(Pane { first, summaries, until, arrival: 0, last: first })
    }

    /// Drops those that end by this time, after showing each to `visit`.
    #[inline]
    pub fn drop_until(&mut self, time: Time, mut visit: impl FnMut(&Pane)) {
        let is_over = |pane: &mut Pane| pane.until <= time;
        while let Some(mut pane) = self.older.pop_front_if(is_over).or_else(|| self.newest.take_if(is_over)) {
            visit(&pane);
            pane.summaries.iter_mut().for_each(Summary::clear);
            self.spare.0 = Some(pane.summaries);
        }
    }
}
