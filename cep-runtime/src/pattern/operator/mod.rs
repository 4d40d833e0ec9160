//! Runs one pattern: its keys, its timers and its memory, around one strategy for finding matches.

mod aggregating;
mod division;
mod feed;
mod limits;
mod lists;
mod saved;
mod set_aside;
mod single;
mod step;
mod sweep;
#[cfg(test)]
mod tests;
pub(crate) mod version_1;

use std::{ops::Range, sync::Arc};

use cep_automata::{
    automaton::Pattern,
    plan::{Plan, Settings},
};
use cep_core::{
    Batch, Event, EventRef, Number, Time,
    envelope::{EnvelopeError, Part},
    expr::{Expr, Lanes, OutputId, Program},
    prefetch_whole,
};
use foldhash::HashMap;

pub(crate) use self::saved::Saved;
use self::saved::{Additions, Key, State};
use super::{strategies::Strategy, timers::Timer};
use crate::{
    KeyFilter, KeyId, Limit, Limits, MatchError, MovedKeys, Operator, Options, Outlet, RestoreError, Statistics,
    Status, TimerOrder, Wiring,
    watch::{Progress, Watch},
};

/// The operator for a pattern over exact events. With `needs_matches` it finds each match even where the options only count.
pub fn exact_operator(pattern: &Arc<Pattern>, options: &Options, needs_matches: bool) -> Box<dyn Operator> {
    let plan = Plan::new(pattern, options.for_plan(needs_matches || pattern.is_assumption));
    Saved::empty(&plan).resume(plan, options.limits, Time::MIN)
}

#[derive(Clone, Debug)]
struct PatternOperator<S: Strategy> {
    plan: Arc<Plan>,
    state: State<S>,
    wrap: fn(Box<State<S>>) -> Saved,
    /// By key id, the predicates of the events that matter to the key. It is all that most events touch.
    listens: Vec<u64>,
    /// How many keys listen to every event.
    keys_needing_all: usize,
    watch: Option<Watch>,
    program: Program,
    predicate_outputs: Vec<OutputId>,
    /// Those of the parts of a computed key.
    key_outputs: Vec<OutputId>,
    /// And those of the strategy's arguments.
    argument_outputs: Vec<OutputId>,
    chunk: Chunk,
    load: sweep::Load,
    /// The limit on its memory just now, which is less than the whole while it is confined.
    allowance: usize,
    /// How many operators the matcher has.
    peers: usize,
    /// The keys that lost their history at a limit, each with the deadline of its last [`Timer::Resume`].
    suspended: HashMap<KeyId, Time>,
    /// The deadline whose windows have been put in order.
    ordered_deadline: Option<Time>,
}

/// The part of a batch that has been prepared.
#[derive(Clone, Debug, Default)]
struct Chunk {
    is_pinned: bool,
    start: usize,
    first_row: u64,
    /// The masks of eight predicates at a time.
    bytes: Vec<u8>,
    lanes: Lanes,
    masks: Vec<u64>,
    ids: Vec<KeyId>,
    /// By key id, scratch space for finding the events that matter.
    is_marked: Vec<u8>,
    /// The watched features, one after the other.
    numbers: Vec<f64>,
    /// The strategy's arguments, event by event.
    arguments: Vec<Option<Number>>,
}

impl<S: Strategy> PatternOperator<S> {
    fn resume(
        plan: Plan,
        limits: Limits,
        mut state: State<S>,
        wrap: fn(Box<State<S>>) -> Saved,
        clock: Time,
    ) -> Box<dyn Operator> {
        state.strategy.prepare(&plan);
        state.keys.iter_mut().for_each(|key| state.strategy.prepare_key(&plan, &mut key.partials));
        state.store.rebind(&plan.pattern.fields);
        state.table.retain(|_| true);
        state.ledger.limits = limits;
        let resuming = state.ledger.timers.iter().filter(|(.., timer)| matches!(timer, Timer::Resume));
        let mut resuming: Vec<_> = resuming.map(|(deadline, id, _)| (id, deadline)).collect();
        resuming.sort_unstable();
        let mut operator = Self {
            suspended: resuming.into_iter().collect(),
            allowance: limits.get(Limit::Memory),
            peers: 1,
            plan: Arc::new(plan),
            listens: vec![0; state.keys.len()],
            state,
            wrap,
            keys_needing_all: 0,
            watch: None,
            program: Program::default(),
            predicate_outputs: Vec::new(),
            key_outputs: Vec::new(),
            argument_outputs: Vec::new(),
            ordered_deadline: None,
            chunk: Chunk::default(),
            load: sweep::Load::default(),
        };
        operator.sweep(clock);
        Box::new(operator)
    }

    #[inline]
    fn limits(&self) -> &Limits {
        &self.state.ledger.limits
    }

    /// The predicates are compiled again when a chunk needs them, which for most of a rulebook is never.
    fn reset_program(&mut self) {
        (self.program, self.predicate_outputs) = (Program::default(), Vec::new());
    }
}

impl<S: Strategy> Operator for PatternOperator<S> {
    fn pattern(&self) -> &Arc<Pattern> {
        &self.plan.pattern
    }

    fn plan(&self) -> Option<&Arc<Plan>> {
        Some(&self.plan)
    }

    fn sees_every_type(&self) -> bool {
        self.watch.is_some()
    }

    fn connect(&mut self, wiring: Wiring) {
        self.state.ledger.feeds = wiring.feeds;
        self.peers = wiring.operators;
        self.load.growth_allowed = self.load.growth_allowed.min(self.paid_growth());
    }

    #[inline]
    fn status(&self) -> Status {
        Status {
            next_deadline: self.state.ledger.timers.next_deadline(),
            pages: Status::pages_of(self.bytes()),
            needs_all_events: self.keys_needing_all > 0,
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
            throttled: self.state.ledger.throttled,
            shed: self.state.ledger.shed,
            way: Some(self.plan.way),
            ..Statistics::new(self.plan.pattern.name.clone())
        }
    }

    fn watch(&mut self, features: &[Expr], version_1: Option<&str>) -> Option<Progress> {
        self.reset_program();
        let was_watched = self.watch.is_some();
        let progress =
            self.watch.insert(Watch::new(&self.plan, features, version_1, &mut self.program)).progress.clone();
        if !was_watched {
            (1..self.listens.len()).for_each(|id| self.update_listens(KeyId(id as u32)));
        }
        Some(progress)
    }

    fn rebind_features(&mut self, bind: &dyn Fn(&Expr) -> Expr) {
        if let Some(watch) = self.watch.as_ref().filter(|watch| watch.features.iter().any(Expr::may_change)) {
            let (features, version_1) =
                (Vec::from_iter(watch.features.iter().map(bind)), watch.progress.version_1.clone());
            self.watch(&features, version_1.as_deref());
        }
    }

    fn admit_lists(&mut self, clock: Time) -> Option<Box<dyn Operator>> {
        self.replanned_for_lists(clock)
    }

    fn admit(&mut self, event: EventRef<'_>, clock: Time) -> Result<(), MatchError> {
        self.check_limits(event, clock)
    }

    fn push(&mut self, event: EventRef<'_>, row: u64, outlet: &mut Outlet<'_>) -> Status {
        // A pattern that gets few of a batch's events has left the cache since its last.
        prefetch_whole(self);
        prefetch_whole(&*self.plan);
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

    fn miss(&mut self, lost: &Event, until: Time, outlet: &mut Outlet<'_>) {
        self.note_loss(lost, until, outlet);
    }

    fn has_room_for(&mut self, keys: usize, clock: Time) -> bool {
        self.free_keys_if_due(clock);
        self.state.table.len() + keys < self.limits().get(Limit::Keys)
    }

    fn prepare(&mut self, batch: &Batch, chunk: Range<usize>, first_row: u64, clock: Time) {
        self.release_batches_if_due(clock);
        if self.predicate_outputs.is_empty() {
            self.predicate_outputs =
                self.plan.predicates.conditions().iter().map(|predicate| self.program.add(predicate)).collect();
            self.key_outputs = self.plan.pattern.computed_key.iter().map(|part| self.program.add(part)).collect();
            self.compile_arguments();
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

    fn timer_numbers(&self) -> (u64, Option<(Time, u64)>) {
        (self.state.ledger.timers.next_id(), self.state.ledger.timers.first())
    }

    fn fire(&mut self, outlet: &mut Outlet<'_>) -> Status {
        self.fire_timer(outlet);
        self.status()
    }

    fn finish(&mut self, clock: Time, outlet: &mut Outlet<'_>) -> Status {
        self.release_all(clock, outlet);
        self.status()
    }

    fn confine(&mut self, bytes: usize, clock: Time, outlet: &mut Outlet<'_>) -> Status {
        self.allowance = bytes;
        if self.chunk.is_pinned {
            self.sweep(clock)
        } else {
            self.free_keys(clock)
        }
        self.state.store.wipe_free();
        self.relieve(clock, outlet);
        self.status()
    }

    fn forget_after(&mut self, time: Time) -> Time {
        let is_later: Vec<_> = self.state.keys.iter().map(|key| key.last_time > time).collect();
        self.state.ledger.timers.retain_keys(|id| !is_later[id.index()]);
        self.suspended.retain(|id, _| !is_later[id.index()]);
        self.state.keys.iter_mut().filter(|key| key.last_time > time).for_each(|key| *key = Key::default());
        self.free_keys(Time::MIN);
        let live = (0..).map(KeyId).zip(&self.state.keys).filter(|&(id, _)| self.state.table.contains(id));
        live.map(|(_, key)| key.last_time).max().unwrap_or(Time::MIN)
    }

    fn save(&self, clock: Time) -> Result<Vec<Part>, EnvelopeError> {
        let mut copy = self.clone();
        copy.free_keys(clock);
        copy.state.store.wipe_free();
        let additions = Additions::of(&copy.state, &self.plan).to_part()?;
        Ok([(self.wrap)(Box::new(copy.state)).to_part(&self.plan)?].into_iter().chain(additions).collect())
    }

    fn restore(&self, parts: &[Part], clock: Time) -> Result<Option<Box<dyn Operator>>, RestoreError> {
        let restored = match version_1::open(parts, &self.plan) {
            Some(migrated) => migrated?,
            None => Saved::open(parts, &self.plan)?,
        };
        Ok(restored.map(|(state, plan)| state.resume(plan, *self.limits(), clock)))
    }

    /// Declarations and the host's functions may be new, so even a pattern that stays gets a new plan.
    fn hand_over(mut self: Box<Self>, newer: &dyn Operator, clock: Time) -> Option<Box<dyn Operator>> {
        let mut plan = Arc::clone(newer.plan()?);
        let has_lists = self.plan.settings.has_lists;
        if plan.way != self.plan.way || plan.settings.has_lists != has_lists {
            plan = Plan::new(&plan.pattern, Settings { forced_way: Some(self.plan.way), has_lists, ..plan.settings })
                .into();
        }
        if plan.way != self.plan.way {
            return None;
        }
        self.sweep(clock);
        self.state.strategy.prepare(&plan);
        self.state.store.rebind(&plan.pattern.fields);
        self.plan = plan;
        self.reset_program();
        self.watch = self.watch.take().map(|watch| {
            Watch::new(&self.plan, &watch.features, watch.progress.version_1.as_deref(), &mut self.program)
        });
        Some(self)
    }

    fn keep_keys(&mut self, keep: &KeyFilter<'_>, keeps_totals: bool, clock: Time) -> Option<Vec<KeyId>> {
        Some(self.drop_other_keys(keep, keeps_totals, clock))
    }

    fn absorb(
        &mut self,
        others: Vec<Box<dyn Operator>>,
        order: &TimerOrder<'_>,
        clock: Time,
    ) -> Option<Vec<MovedKeys>> {
        self.absorb_shares(others, order, clock)
    }

    fn clone_box(&self) -> Box<dyn Operator> {
        Box::new(self.clone())
    }
}
