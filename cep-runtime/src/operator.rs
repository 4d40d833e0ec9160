//! What a matcher asks of each thing that it runs.

use std::{any::Any, fmt::Debug, ops::Range, sync::Arc};

use cep_automata::{automaton::Pattern, plan::Plan};
use cep_core::{
    Batch, Event, EventRef, Text, Time, Value,
    envelope::{EnvelopeError, Part},
    expr::{Expr, Field},
};

use crate::{Derived, KeyId, MatchError, Outlet, Progress, RestoreError, Statistics};

/// Memory is reported in units of so many bytes, so that most events leave a [`Status`] as it was.
pub(crate) const PAGE: usize = 4096;

/// What the matcher must know of an operator to route events and time to it. It fits in two registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// When its first timer is due, or the end of time.
    pub next_deadline: Time,
    /// The memory that it holds, as [`Status::pages_of`] gives it.
    pub pages: u32,
    /// Whether some key needs to see events of every type.
    pub needs_all_events: bool,
    /// Whether it is at a limit, so that events must be admitted one by one.
    pub is_full: bool,
    /// Whether [`admit`](Operator::admit) has anything to check.
    pub may_refuse: bool,
}

impl Status {
    /// So many bytes in whole pages.
    #[inline]
    pub fn pages_of(bytes: usize) -> u32 {
        (bytes / PAGE).try_into().unwrap_or(u32::MAX)
    }
}

/// An operator's place in its matcher.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wiring {
    /// Whether other operators see its matches.
    pub feeds: bool,
    /// How many operators there are.
    pub operators: usize,
}

/// Says whether to keep a key, given its `by` fields and their values.
pub type KeyFilter<'a> = dyn Fn(&[Field], &[Value]) -> bool + 'a;

/// Ranks a timer, given the place of its share and its number there. Those of one rank go by their numbers.
pub type TimerOrder<'a> = dyn Fn(usize, u64) -> usize + 'a;

/// The old and the new id of each key that an operator took over from another.
pub type MovedKeys = Vec<(KeyId, KeyId)>;

/// Runs one pattern. It owns its keys, timers and state; the matcher calls it once for a stretch of a batch.
pub trait Operator: Any + Debug + Send + Sync {
    /// Gives its name and fingerprint, and says which events it sees and what it expects of them.
    fn pattern(&self) -> &Arc<Pattern>;
    /// With a plan, the matcher leaves out the events that pass none of its predicates.
    fn plan(&self) -> Option<&Arc<Plan>> {
        None
    }
    /// Whether it also sees the types that its pattern does not name.
    fn sees_every_type(&self) -> bool;
    /// Tells it its place, whenever the rules change.
    fn connect(&mut self, wiring: Wiring);
    /// Each call that changes this also returns it.
    fn status(&self) -> Status;
    /// Its figures, but for the count of events.
    fn statistics(&self, clock: Time) -> Statistics;
    /// See [`Matcher::watch`](crate::Matcher::watch). None if it cannot be watched.
    fn watch(&mut self, _features: &[Expr], _version_1: Option<&str>) -> Option<Progress> {
        None
    }

    /// Replaces each feature that it is watched with.
    fn rebind_features(&mut self, _bind: &dyn Fn(&Expr) -> Expr) {}

    /// The fields in which it must not see a list before [`admit_lists`](Self::admit_lists) is called.
    fn single_fields(&self) -> Vec<Text> {
        self.plan().map_or_else(Vec::new, |plan| plan.single_fields())
    }
    /// Gets ready for lists in any field, with no chunk prepared. It may give another that goes on in its place.
    fn admit_lists(&mut self, _clock: Time) -> Option<Box<dyn Operator>> {
        None
    }

    /// Checks an event against the limits, changing nothing that can be seen.
    fn admit(&mut self, event: EventRef<'_>, clock: Time) -> Result<(), MatchError>;
    /// Takes one event of the input. `row` is for one that has none, and no other event is given the same.
    fn push(&mut self, event: EventRef<'_>, row: u64, outlet: &mut Outlet<'_>) -> Status;
    /// The same, given the plan's predicates that the event's type may pass. None if nothing has changed.
    fn push_event(
        &mut self,
        event: &Event,
        _candidates: Option<u64>,
        row: u64,
        outlet: &mut Outlet<'_>,
    ) -> Option<Status> {
        Some(self.push(event.into(), row, outlet))
    }
    /// Takes a match of another operator.
    fn push_match(&mut self, found: &Derived, outlet: &mut Outlet<'_>) -> Status {
        self.push((&found.event).into(), 0, outlet)
    }

    /// Learns that matches of another operator, with the fields of `lost`, may be missing from now up to `until`.
    fn miss(&mut self, _lost: &Event, _until: Time, _outlet: &mut Outlet<'_>) {}

    /// Whether so many events need not be admitted, unless its status comes to say that it is full.
    fn has_room_for(&mut self, events: usize, clock: Time) -> bool;
    /// Works out by column what it can of a chunk of a batch.
    fn prepare(&mut self, batch: &Batch, chunk: Range<usize>, first_row: u64, clock: Time);
    /// Takes prepared events, and says where it stopped: before one that passes a deadline, its own or
    /// the one given, or after one that fills it or leaves something in the outlet.
    fn push_prepared(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        deadline: Time,
        outlet: &mut Outlet<'_>,
    ) -> (usize, Status);
    /// The prepared chunk is over.
    fn unpin(&mut self) {}

    /// How many timers it has set, and the deadline and number of the next. Workers order their results by these.
    fn timer_numbers(&self) -> (u64, Option<(Time, u64)>) {
        (0, None)
    }
    /// Fires the first timer.
    fn fire(&mut self, outlet: &mut Outlet<'_>) -> Status;
    /// Releases the matches that wait only for more input.
    fn finish(&mut self, _clock: Time, _outlet: &mut Outlet<'_>) -> Status {
        self.status()
    }
    /// Frees what has expired, and takes `bytes` as its limit on memory until it is within that.
    fn confine(&mut self, bytes: usize, clock: Time, outlet: &mut Outlet<'_>) -> Status;

    /// Drops whatever an event later than `time` has touched, and gives the latest time in the rest.
    fn forget_after(&mut self, time: Time) -> Time;

    /// Its state.
    fn save(&self, clock: Time) -> Result<Vec<Part>, EnvelopeError>;
    /// One like it that goes on from the state of a pattern with its fingerprint. None if it must start afresh.
    fn restore(&self, parts: &[Part], clock: Time) -> Result<Option<Box<dyn Operator>>, RestoreError>;
    /// The same, from an operator that is running: `newer`, with this one's state.
    fn hand_over(self: Box<Self>, newer: &dyn Operator, clock: Time) -> Option<Box<dyn Operator>> {
        newer.restore(&self.save(clock).ok()?, clock).ok()?
    }
    /// Drops the other keys, and gives their ids. One share of the keys keeps the totals. None if it cannot be divided.
    fn keep_keys(&mut self, _keep: &KeyFilter<'_>, _keeps_totals: bool, _clock: Time) -> Option<Vec<KeyId>> {
        None
    }
    /// As the first share of a pattern's keys, takes over the others. None if it cannot.
    fn absorb(&mut self, _others: Vec<Box<dyn Operator>>, _: &TimerOrder<'_>, _clock: Time) -> Option<Vec<MovedKeys>> {
        None
    }
    /// A copy.
    fn clone_box(&self) -> Box<dyn Operator>;
}

impl Clone for Box<dyn Operator> {
    fn clone(&self) -> Self {
        self.clone_box()
    }
}

/// Refuses events for what they hold, before any operator sees them.
pub trait Validator: Debug + Send + Sync {
    /// Checks one event.
    fn check(&self, event: EventRef<'_>) -> Result<(), MatchError>;
    /// The first event in a range that [`check`](Self::check) refuses, or the range's end.
    fn first_refused(&self, batch: &Batch, range: Range<usize>) -> usize;
}
