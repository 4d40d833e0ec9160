//! The quick way into a window that only counts and sums one column of whole numbers.
//!
//! While a key's newest pane stays open, its events of a batch go into a small record in a dense table. The record is
//! added to the pane before anything else looks at that.

use cep_automata::automaton::{Aggregate, SlotSource};
use cep_core::{Time, expr::Expr};

use crate::{KeyId, state::entry::EventId};

/// The events of one key that its pane has yet to be told of.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(crate) struct Tally {
    pub sum: i128,
    pub count: u64,
    /// It takes the events before this.
    until: Time,
    /// Of the last event: its time, its place among those of all keys, and its id.
    pub last: (Time, u64, EventId),
    is_listed: bool,
}

const CLOSED: Tally = Tally { sum: 0, count: 0, until: Time::MIN, last: (Time::MIN, 0, 0), is_listed: false };

/// Some events of a prepared chunk.
pub(crate) struct Stretch<'a> {
    pub ids: &'a [KeyId],
    pub masks: &'a [u64],
    pub times: &'a [Time],
    /// Empty if the events are only counted.
    pub values: &'a [i64],
    pub first: EventId,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tallies {
    /// By key id.
    all: Vec<Tally>,
    open: Vec<KeyId>,
}

impl Tallies {
    /// The field that tallies would sum for these slots, if they can stand for them.
    pub fn field_for(slots: &[SlotSource]) -> Option<Option<usize>> {
        slots.iter().try_fold(None, |known, slot| match (slot.aggregate, &slot.argument) {
            (Aggregate::Count, argument) if *argument == Expr::TRUE => Some(known),
            (Aggregate::Count | Aggregate::Sum | Aggregate::Avg, Expr::Field(field)) => {
                known.is_none_or(|known| known == field.index).then_some(Some(field.index))
            }
            _ => None,
        })
    }

    /// Takes the events that pass the predicate `bit`, up to one whose tally is closed. Says how many it went past.
    #[inline(never)]
    pub fn add(
        &mut self,
        Stretch { ids, masks, times, values, first }: Stretch<'_>,
        bit: u64,
        arrivals: &mut u64,
    ) -> usize {
        let (mut passed, before) = (0, *arrivals);
        for ((id, mask), &time) in ids.iter().zip(masks).zip(times) {
            if mask & bit != 0 {
                let Some(tally) = self.all.get_mut(id.index()).filter(|tally| time < tally.until) else { break };
                tally.sum += i128::from(values.get(passed).copied().unwrap_or(0));
                tally.count += 1;
                tally.last = (time, before.wrapping_add(passed as u64 + 1), first + passed as EventId);
            }
            passed += 1;
        }
        *arrivals = before.wrapping_add(passed as u64);
        passed
    }

    pub fn open(&mut self, id: KeyId, until: Time) {
        self.all.resize(self.all.len().max(id.index() + 1), CLOSED);
        self.open.extend((!self.all[id.index()].is_listed).then_some(id));
        self.all[id.index()] = Tally { until, is_listed: true, ..CLOSED };
    }

    /// Closes a key's tally, and gives it if it holds anything.
    pub fn close(&mut self, id: KeyId) -> Option<Tally> {
        let tally = self.all.get_mut(id.index())?;
        Some(std::mem::replace(tally, Tally { is_listed: tally.is_listed, ..CLOSED })).filter(|tally| tally.count > 0)
    }

    /// Some key that may have an open tally, which is then no longer listed.
    #[inline]
    pub fn next_open(&mut self) -> Option<KeyId> {
        self.open.pop().inspect(|id| self.all[id.index()].is_listed = false)
    }
}
