//! The strategies of finding matches. Each keeps a key's partial matches in its own form, and offers
//! finished ones to the [`Reporter`]; keys, timers, filters, `report` and `emit` are not their business.

mod bounds;
mod chain;
mod count;
mod dfa;
mod merged;
mod panes;
mod paths;
mod recount;
mod runs;
mod search;
mod shared;
mod sliding;
mod thresholds;
mod trails;
mod windows;
use std::fmt::Debug;

use cep_automata::{
    automaton::{Aggregate, Report, SlotSource},
    plan::{Horizon, Plan, Start},
};
use cep_core::{Number, Time, Value, expr::Expr, prefetch};
use serde::{Serialize, de::DeserializeOwned};

use super::{buckets::JoinValue, context::Context, report::Reporter};
use crate::state::{
    entry::Entry,
    moves::Moves,
    store::{Collector, Store},
};

pub(super) use self::{
    chain::Chain, count::Count, dfa::Gated, merged::Merged, recount::Recount, runs::Runs, search::Search,
    shared::Shared, sliding::Sliding, windows::Windows,
};

/// So few partial matches are quicker to scan than to file.
const FEW_RUNS: usize = 8;
/// The standard lists make room for so many items at once.
const LEAST_CAPACITY: usize = 4;

pub(crate) trait Strategy:
    Clone + Debug + Default + Send + Sync + Serialize + DeserializeOwned + 'static
{
    /// One key's partial matches.
    type State: Clone + Debug + Default + Send + Sync + Serialize + DeserializeOwned;

    /// Whether it only aggregates, and so listens to the same events whatever a key holds. Chunks then come to
    /// [`take_numbers`](Self::take_numbers).
    const AGGREGATES: bool = false;

    /// Works out whatever is not saved in a snapshot.
    fn prepare(&mut self, _plan: &Plan) {}

    /// The same for one key, afterwards.
    fn prepare_key(&self, _plan: &Plan, _state: &mut Self::State) {}

    /// Takes a key's next event, and says whether to call [`report`](Self::report), which is much slower to set up.
    /// Partial matches from before `horizon` are over. The pattern operator counts one item of growth for the event.
    fn take(&mut self, state: &mut Self::State, now: &Entry, horizon: Horizon, context: Context<'_>) -> bool;

    /// What one that only aggregates reads of each event.
    fn arguments(&self) -> impl Iterator<Item = &Expr> {
        std::iter::empty()
    }

    /// The same as [`take`](Self::take), given each of the event's arguments if it is known to be a number.
    fn take_numbers<'a>(
        &mut self,
        _: &mut Self::State,
        _now: Entry,
        _: &[Option<Number>],
        _: impl Fn() -> Context<'a>,
    ) -> bool {
        false
    }

    /// How many matches the event has finished, if [`report`](Self::report) would do nothing but count them.
    #[inline]
    fn counted(&self) -> Option<u128> {
        None
    }

    /// The memory that a key takes for its first partial match, however small that is.
    fn first_bytes(_plan: &Plan) -> usize {
        LEAST_CAPACITY * size_of::<Entry>()
    }

    /// Starts loading the part of a key's state that its next event will touch.
    #[inline]
    fn prefetch(_state: &Self::State) {}

    /// The same for what that part points to, once it has been loaded.
    #[inline]
    fn prefetch_further(_state: &Self::State) {}

    /// Offers the matches that the event has finished, and does whatever else it left to do.
    fn report(&mut self, state: &mut Self::State, now: &Entry, horizon: Horizon, reporter: &mut Reporter<'_, '_>);

    /// The predicates of the events that can change the partial matches: none if there are none.
    fn listens(&self, plan: &Plan, state: &Self::State) -> u64;

    /// Visits the start of each partial match, or of each group that is kept as one.
    fn starts(&self, plan: &Plan, state: &Self::State, visit: impl FnMut(Start));

    /// Drops partial matches by their start. A strategy that shares events among starts may only drop from the front.
    fn retain(&self, plan: &Plan, state: &mut Self::State, keep: impl Fn(Start) -> bool);

    /// Drops all of them, at a limit.
    fn lose(&self, _plan: &Plan, state: &mut Self::State) {
        *state = Self::State::default();
    }

    /// Drops what it remembers for look-backs and none reaches from `clock` on.
    fn forget(&self, _state: &mut Self::State, _clock: Time) {}

    /// How much that would leave.
    fn remembered(&self, _state: &Self::State, _clock: Time) -> usize {
        0
    }

    /// How many values [`lose`](Self::lose) would drop, apart from those of events.
    fn readings(&self, _state: &Self::State) -> usize {
        0
    }

    /// The bytes of text and lists in the values that it holds apart from events.
    fn heap_bytes(&self, _state: &Self::State) -> usize {
        0
    }

    /// The [`Timer::Close`](super::timers::Timer::Close) that it set for a key has fired.
    fn close(&mut self, _state: &mut Self::State, _reporter: &mut Reporter<'_, '_>) {}

    /// Orders the keys whose such timers have one deadline.
    fn closing_rank(_state: &Self::State, _deadline: Time) -> i128 {
        0
    }

    /// Shows the collector every reference to an event, frees its own unused memory, and says how many items it still holds.
    fn sweep<'a>(&mut self, states: impl Iterator<Item = &'a mut Self::State>, events: &mut Collector) -> usize;

    /// Reports and drops the partial matches from before `horizon`, among those in `which`.
    fn expire(
        &mut self,
        _state: &mut Self::State,
        _which: Which<'_>,
        _horizon: Horizon,
        _reporter: &mut Reporter<'_, '_>,
    ) {
    }

    /// Visits the position and start of each partial match, and says whether this strategy knows them.
    fn positions(&self, _plan: &Plan, _state: &Self::State, _visit: impl FnMut(u32, Start)) -> bool {
        false
    }

    /// Shows the time of each event that a key refers to, with its position, which may be raised in step with the others.
    /// Only state of format version 1 needs this and [`append`](Self::append), so later strategies do without.
    fn renumber(&mut self, _state: &mut Self::State, _visit: &mut dyn FnMut(Time, &mut u64)) {}

    /// Adds the partial matches of another key, whose events have other positions.
    fn append(state: &mut Self::State, other: Self::State) {
        *state = other;
    }

    /// Takes over what the keys of another hold in common, and has their `states` refer to that and to the moved `events`.
    /// Both have just been swept.
    fn absorb<'a>(&mut self, other: Self, states: impl Iterator<Item = &'a mut Self::State>, events: &Moves);

    /// Whether what a snapshot held has the shape that the rest relies on.
    fn is_sound<'a>(&self, plan: &Plan, store: &Store, states: impl Iterator<Item = &'a Self::State>) -> bool;
}

/// Some of a key's partial matches.
#[derive(Clone, Copy)]
pub(crate) enum Which<'a> {
    All,
    FiledUnder(Option<&'a JoinValue>),
}

/// Whether a slot counts events, and reads nothing of them.
fn counts_events(slot: &SlotSource) -> bool {
    slot.aggregate == Aggregate::Count && slot.argument == Expr::TRUE
}

/// What a slot reads of each event. Any value will do for a count, and a number is the quickest.
fn argument_of(slot: &SlotSource) -> Expr {
    if counts_events(slot) { Expr::Literal(1.into()) } else { slot.argument.clone() }
}

/// Starts loading a short list of aggregates. A loop over all its cache lines would cost more than it saves.
#[inline(always)]
fn prefetch_ends<T>(aggregates: &[T]) {
    let all = aggregates.as_ptr_range();
    prefetch(all.start);
    prefetch(all.start.wrapping_byte_add(63));
    prefetch(all.end.wrapping_byte_sub(16));
}

/// What some values take besides themselves.
fn heap_bytes<'a>(values: impl Iterator<Item = &'a Value>) -> usize {
    values.map(|value| value.footprint() - size_of::<Value>()).sum()
}

/// Drops the events of a log that come before the first one from which a match may start.
fn trim_log<E>(log: &mut Vec<E>, may_start: impl Fn(&E) -> bool) {
    match log.iter().position(may_start) {
        Some(0) => {}
        Some(first) => drop(log.drain(..first)),
        None => log.clear(),
    }
}

/// Whether a partial match may start at an event, going by its predicates alone.
#[inline]
fn opens(plan: &Plan, entry: &Entry) -> bool {
    entry.mask & plan.bits.opens != 0
}

/// Whether, of partial matches with the same future, all but the earliest may be dropped.
fn earlier_starts_dominate(plan: &Plan) -> bool {
    matches!(plan.pattern.report, Report::Ends | Report::Earliest)
        && plan.pattern.window.is_none()
        && plan.absences.late.0 | plan.absences.trailing.0 == 0
        && !plan.settings.expired
        && !plan.registers.has_hidden_state()
}
