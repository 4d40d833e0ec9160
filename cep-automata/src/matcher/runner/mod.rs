//! Runs one pattern: its keys, its timers and its memory, around one way of finding matches.

mod feed;
mod limits;
mod saved;
mod set_aside;
mod single;
mod step;
mod sweep;
mod version_1;

use std::{fmt::Debug, ops::Range, sync::Arc};

use cep_core::{
    Batch, Event, EventRef, Time,
    expr::{Expr, Lanes, OutputId, Program},
};

pub(super) use self::saved::Saved;
use self::saved::{Key, State};
use super::{
    KeyId, MatchError, Statistics,
    plan::Plan,
    sink::Outlet,
    timers::Timers,
    watch::{Progress, Watch},
    ways::Finder,
};

/// What the matcher must know of a pattern to route events and time to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Status {
    pub next_deadline: Time,
    /// Whether some key needs to see events of every type.
    pub is_attending: bool,
    /// Whether it is at a limit, so that events must be admitted one by one.
    pub is_full: bool,
    /// Whether [`admit`](Operator::admit) has anything to check.
    pub may_refuse: bool,
}

/// A [`Runner`] of any way.
pub(super) trait Operator: Debug + Send + Sync {
    fn plan(&self) -> &Arc<Plan>;
    fn status(&self) -> Status;
    fn statistics(&self, clock: Time) -> Statistics;
    /// Goes on under a plan of the same way, for a pattern with the same fingerprint.
    fn replan(&mut self, plan: Plan, clock: Time);
    fn set_feeds(&mut self, feeds: bool);
    fn watch(&mut self, features: &[Expr], version_1: Option<&str>) -> Progress;
    fn is_watched(&self) -> bool;

    /// Checks an event against the limits, changing nothing that can be seen.
    fn admit(&mut self, event: EventRef<'_>, clock: Time) -> Result<(), MatchError>;
    /// Takes one event. `row` is for one that has none.
    fn push(&mut self, event: EventRef<'_>, row: u64, outlet: &mut Outlet<'_>) -> Status;
    /// The same, given the tests that its type may pass if those are known. Gives no status if nothing has changed.
    fn push_event(
        &mut self,
        event: &Event,
        candidates: Option<u64>,
        row: u64,
        outlet: &mut Outlet<'_>,
    ) -> Option<Status>;

    /// Whether so many more keys cannot reach the limit.
    fn has_room_for(&mut self, keys: usize, clock: Time) -> bool;
    /// Tests a chunk of a batch and finds its keys, which then keep their ids until `unpin`.
    fn prepare(&mut self, batch: &Batch, chunk: Range<usize>, first_row: u64, clock: Time);
    /// Takes prepared events, and says where it stopped: before one that passes a
    /// deadline, its own or the one given, or after one that needs the matcher's attention.
    fn push_prepared(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        deadline: Time,
        outlet: &mut Outlet<'_>,
    ) -> (usize, Status);
    fn unpin(&mut self);

    fn timers(&self) -> &Timers;
    /// Rings the first alarm.
    fn ring(&mut self, outlet: &mut Outlet<'_>) -> Status;
    /// Releases the matches that `report longest` holds back.
    fn finish(&mut self, clock: Time, outlet: &mut Outlet<'_>) -> Status;

    fn save(&self, clock: Time) -> Saved;
    fn clone_box(&self) -> Box<dyn Operator>;
}

impl Clone for Box<dyn Operator> {
    fn clone(&self) -> Self {
        self.clone_box()
    }
}

#[derive(Clone, Debug)]
struct Runner<F: Finder> {
    plan: Arc<Plan>,
    state: State<F>,
    wrap: fn(Box<State<F>>) -> Saved,
    /// By key id, the tests of the events that matter to the key. It is all that most events touch.
    listens: Vec<u64>,
    /// How many keys listen to every event.
    attending: usize,
    watch: Option<Watch>,
    program: Program,
    test_outputs: Vec<OutputId>,
    chunk: Chunk,
    load: sweep::Load,
}

/// The part of a batch that has been prepared.
#[derive(Clone, Debug, Default)]
struct Chunk {
    is_pinned: bool,
    start: usize,
    first_row: u64,
    /// The masks of eight tests at a time.
    bytes: Vec<u8>,
    lanes: Lanes,
    masks: Vec<u64>,
    ids: Vec<KeyId>,
    /// By key id, scratch space for finding the events that matter.
    stamps: Vec<u8>,
    /// The watched features, one after the other.
    numbers: Vec<f64>,
}

impl<F: Finder> Runner<F> {
    fn resume(plan: Plan, mut state: State<F>, wrap: fn(Box<State<F>>) -> Saved, clock: Time) -> Box<dyn Operator> {
        state.finder.prepare(&plan);
        state.keys.iter_mut().for_each(|key| state.finder.prepare_key(&plan, &mut key.partials));
        state.store.rebind(&plan.pattern.fields);
        state.table.retain(|_| true);
        let mut runner = Self {
            plan: Arc::new(plan),
            listens: vec![0; state.keys.len()],
            state,
            wrap,
            attending: 0,
            watch: None,
            program: Program::default(),
            test_outputs: Vec::new(),
            chunk: Chunk::default(),
            load: sweep::Load::default(),
        };
        runner.sweep(clock);
        Box::new(runner)
    }

    /// The tests are compiled again when a chunk needs them, which for most of a rulebook is never.
    fn reset_program(&mut self) {
        (self.program, self.test_outputs) = (Program::default(), Vec::new());
    }
}

impl<F: Finder> Operator for Runner<F> {
    fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    #[inline]
    fn status(&self) -> Status {
        Status {
            next_deadline: self.state.ledger.timers.next_deadline(),
            is_attending: self.attending > 0,
            is_full: self.load.is_full,
            may_refuse: self.may_refuse(),
        }
    }

    fn statistics(&self, clock: Time) -> Statistics {
        let census = self.census(clock);
        Statistics {
            live_keys: census.keys,
            partial_matches: census.partials,
            pending: self.waiting_matches(),
            matches: self.state.ledger.matches,
            shed: self.state.ledger.shed,
            way: Some(self.plan.way),
            ..Statistics::new(self.plan.pattern.name.clone())
        }
    }

    fn replan(&mut self, plan: Plan, clock: Time) {
        self.sweep(clock);
        self.state.finder.prepare(&plan);
        self.state.store.rebind(&plan.pattern.fields);
        self.plan = Arc::new(plan);
        self.reset_program();
        self.watch = self.watch.take().map(|watch| {
            Watch::new(&self.plan, &watch.features, watch.progress.version_1.as_deref(), &mut self.program)
        });
    }

    fn set_feeds(&mut self, feeds: bool) {
        self.state.ledger.feeds = feeds;
    }

    fn watch(&mut self, features: &[Expr], version_1: Option<&str>) -> Progress {
        self.reset_program();
        let was_watched = self.is_watched();
        let progress =
            self.watch.insert(Watch::new(&self.plan, features, version_1, &mut self.program)).progress.clone();
        if !was_watched {
            (1..self.listens.len()).for_each(|id| self.update_listens(KeyId(id as u32)));
        }
        progress
    }

    fn is_watched(&self) -> bool {
        self.watch.is_some()
    }

    fn admit(&mut self, event: EventRef<'_>, clock: Time) -> Result<(), MatchError> {
        self.check_limits(event, clock)
    }

    fn push(&mut self, event: EventRef<'_>, row: u64, outlet: &mut Outlet<'_>) -> Status {
        self.push_one(event, row, outlet);
        self.status()
    }

    fn push_event(
        &mut self,
        event: &Event,
        candidates: Option<u64>,
        row: u64,
        outlet: &mut Outlet<'_>,
    ) -> Option<Status> {
        self.push_bound(event, candidates, row, outlet).then(|| self.status())
    }

    fn has_room_for(&mut self, keys: usize, clock: Time) -> bool {
        self.free_keys_if_due(clock);
        self.state.table.len() + keys < self.plan.options.limits.get(super::Limit::Keys)
    }

    fn prepare(&mut self, batch: &Batch, chunk: Range<usize>, first_row: u64, clock: Time) {
        self.release_batches_if_due(clock);
        if self.test_outputs.is_empty() {
            self.test_outputs = self.plan.tests.conditions().iter().map(|test| self.program.add(test)).collect();
        }
        self.prepare_chunk(batch, chunk, first_row);
    }

    fn push_prepared(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        deadline: Time,
        outlet: &mut Outlet<'_>,
    ) -> (usize, Status) {
        (self.push_chunk(batch, range, deadline, outlet), self.status())
    }

    fn unpin(&mut self) {
        self.chunk.is_pinned = false;
    }

    fn timers(&self) -> &Timers {
        &self.state.ledger.timers
    }

    fn ring(&mut self, outlet: &mut Outlet<'_>) -> Status {
        self.ring_alarm(outlet);
        self.status()
    }

    fn finish(&mut self, clock: Time, outlet: &mut Outlet<'_>) -> Status {
        self.release_all(clock, outlet);
        self.status()
    }

    fn save(&self, clock: Time) -> Saved {
        let mut copy = self.clone();
        copy.free_keys(clock);
        copy.state.store.wipe_free();
        (self.wrap)(Box::new(copy.state))
    }

    fn clone_box(&self) -> Box<dyn Operator> {
        Box::new(self.clone())
    }
}
