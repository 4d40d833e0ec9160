//! What an event or a timer does to one key.

use cep_automata::{
    automaton::Report,
    plan::{EVERY, Horizon, Plan, Start, Way},
};
use cep_core::{EventRef, Span, Time, prefetch_whole};

use super::{Key, PatternOperator, State};
use crate::{
    KeyId, Observation,
    pattern::{
        buckets::JoinValue,
        context::Context,
        report::{Reporter, Rivals},
        strategies::{Strategy, Which},
        timers::Timer,
    },
    sink::Outlet,
    state::entry::{Entry, EventId},
};

/// Nothing is admitted by this horizon.
const END_OF_KEY: Horizon = Horizon(Start { time: Time::MAX, seq: u64::MAX });

/// An event that matters to its key.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub event: EventRef<'a>,
    pub time: Time,
    pub row: u64,
    /// Its id in the store, unless nothing can ask for its fields.
    pub stored: EventId,
    pub id: KeyId,
    pub mask: u64,
    /// Its place in the prepared chunk, if it is in one.
    pub offset: Option<usize>,
}

/// The start of a key's oldest partial match that a horizon admits.
pub(super) fn oldest_start<S: Strategy>(
    strategy: &S,
    plan: &Plan,
    partials: &S::State,
    horizon: Horizon,
) -> Option<Start> {
    let mut oldest: Option<Start> = None;
    strategy.starts(plan, partials, |start| {
        if horizon.admits(start) && oldest.is_none_or(|oldest| start < oldest) {
            oldest = Some(start);
        }
    });
    oldest
}

impl<P> Key<P> {
    /// The starts from which a match could take the key's next event, if that came at `time`.
    #[inline]
    pub(super) fn horizon(&self, plan: &Plan, time: Time) -> Horizon {
        plan.window.horizon(time, self.seen + 1, self.reports.floor)
    }

    #[inline]
    pub(super) fn is_waiting(&self) -> bool {
        self.reports.waiting.as_ref().is_some_and(|waiting| !waiting.is_empty())
    }
}

/// The time from which a key's history may still be asked about.
pub(super) fn history_needed_since<S: Strategy>(
    strategy: &S,
    plan: &Plan,
    partials: &S::State,
    horizon: Horizon,
    now: Time,
) -> Time {
    if plan.traits.remembers_only_by_count {
        return Time::MAX;
    }
    let oldest = plan.traits.revisits_history.then(|| oldest_start(strategy, plan, partials, horizon)).flatten();
    oldest.map_or(now, |start| start.time) - plan.look_back
}

impl<S: Strategy> State<S> {
    /// Works on one key's partial matches with a reporter.
    #[inline(always)]
    pub(super) fn with_reporter<R>(
        &mut self,
        plan: &Plan,
        id: KeyId,
        time: Time,
        outlet: &mut Outlet<'_>,
        work: impl FnOnce(&mut S, &mut S::State, &mut Reporter<'_, '_>) -> R,
    ) -> R {
        let Key { partials, reports, history, .. } = &mut self.keys[id.index()];
        let mut reporter = Reporter {
            context: Context { plan, store: &self.store, history },
            key_id: id,
            table: &self.table,
            reports,
            ledger: &mut self.ledger,
            outlet,
            time,
            covered: None,
            rivals: Rivals::default(),
        };
        work(&mut self.strategy, partials, &mut reporter)
    }
}

impl<S: Strategy> PatternOperator<S> {
    /// Works on one key with a reporter, and then acts on a limit that the work has reached.
    #[inline(always)]
    fn with_key<R>(
        &mut self,
        id: KeyId,
        time: Time,
        outlet: &mut Outlet<'_>,
        work: impl FnOnce(&mut S, &mut S::State, &mut Reporter<'_, '_>) -> R,
    ) -> R {
        let result = self.state.with_reporter(&self.plan, id, time, outlet, work);
        if let Some((limit, amount)) = self.state.ledger.failure {
            self.fail(id, limit, amount, time, outlet);
        }
        result
    }

    #[inline(always)]
    pub(super) fn step(&mut self, arrival: Arrival<'_>, outlet: &mut Outlet<'_>) {
        let Arrival { time, stored, id, mask, row, .. } = arrival;
        // Another pattern's match has no row, and follows from the same event as that pattern's results.
        outlet.row = outlet.row.max(row);
        let (plan, state) = (&*self.plan, &mut self.state);
        let key = &mut state.keys[id.index()];
        let horizon = key.horizon(plan, time);
        (key.seen, key.last_time) = (key.seen + 1, time);
        let now = Entry { time, seq: key.seen, mask, event: stored };
        if mask & plan.bits.remembered != 0 {
            let needed_since = || history_needed_since(&state.strategy, plan, &key.partials, horizon, time);
            key.history.push(now, &plan.counted, needed_since);
        }
        let context = Context { plan, store: &state.store, history: &key.history };
        if mask & plan.bits.trailing != 0
            && let Some(waiting) = &mut key.reports.waiting
        {
            waiting.drop_broken(context, &now);
        }
        state.ledger.growth += 1;
        let (mut covered, mut matched) = (None, false);
        if !self.suspended.contains_key(&id) && state.strategy.take(&mut key.partials, &now, horizon, context) {
            (covered, matched) = self.report(id, &now, outlet);
        }
        let mut ends_key = false;
        if self.plan.traits.has_follow_up {
            let matches_before = self.state.ledger.matches;
            ends_key = self.follow_up(id, &now, covered, outlet);
            matched |= self.state.ledger.matches != matches_before;
        }
        if self.watch.is_some() {
            self.observe(&arrival, &now, matched, outlet);
        }
        if ends_key {
            self.end_key(id, time, outlet);
        }
        self.update_listens(id);
    }

    /// Has the strategy report on the event that it has just taken. Says what that covered, and whether anything matched.
    #[inline(never)]
    pub(super) fn report(&mut self, id: KeyId, now: &Entry, outlet: &mut Outlet<'_>) -> (Option<(u64, u64)>, bool) {
        self.with_key(id, now.time, outlet, |strategy, partials, reporter| {
            let (horizon, before) = (
                reporter.context.plan.window.horizon(now.time, now.seq, reporter.reports.floor),
                reporter.ledger.matches,
            );
            strategy.report(partials, now, horizon, reporter);
            (reporter.covered, reporter.ledger.matches != before)
        })
    }

    /// Applies the clauses that most patterns lack, and says whether `until` ends the key.
    #[inline(never)]
    fn follow_up(&mut self, id: KeyId, now: &Entry, covered: Option<(u64, u64)>, outlet: &mut Outlet<'_>) -> bool {
        let horizon = self.state.keys[id.index()].horizon(&self.plan, now.time);
        let (first_breaks, ends_key) = self.with_key(id, now.time, outlet, |strategy, partials, reporter| {
            let (context, plan) = (reporter.context, reporter.context.plan);
            if let Some((after, up_to)) = covered {
                strategy.retain(plan, partials, |start| start.seq <= after || start.seq > up_to);
            }
            if plan.settings.expired && plan.window.counts_events() {
                strategy.expire(partials, Which::All, horizon, reporter);
            }
            let unbroken =
                plan.absences.unlimited.iter().filter(|&absence| context.history.first_break(absence).is_none());
            let first_breaks: Vec<_> =
                unbroken.filter(|&absence| context.passes(&plan.checks.absences[absence], now, &[])).collect();
            (first_breaks, plan.checks.until.as_ref().is_some_and(|until| context.passes(until, now, &[])))
        });
        self.release(id, now.time, now.time, outlet);

        let (plan, key) = (&*self.plan, &mut self.state.keys[id.index()]);
        first_breaks.into_iter().for_each(|absence| key.history.record_first_break(absence, now.seq));
        if let Some(idle) = plan.pattern.idle
            && !std::mem::replace(&mut key.has_idle_timer, true)
        {
            self.with_key(id, now.time, outlet, |_, _, reporter| reporter.set_timer(now.time + idle, Timer::Idle));
        }
        ends_key
    }

    /// Reports, at `time`, the longest matches that no event from `next_time` on can outrank.
    fn release(&mut self, id: KeyId, time: Time, next_time: Time, outlet: &mut Outlet<'_>) {
        if self.plan.pattern.report == Report::Longest {
            let next_seq = self.state.keys[id.index()].seen + 1;
            self.with_key(id, time, outlet, |strategy, partials, reporter| {
                let plan = reporter.context.plan;
                reporter.release(
                    |floor| oldest_start(strategy, plan, partials, plan.window.horizon(next_time, next_seq, floor)),
                    true,
                );
            });
        }
    }

    #[inline]
    fn observe(&mut self, arrival: &Arrival<'_>, now: &Entry, matched: bool, outlet: &mut Outlet<'_>) {
        let (Some(watch), plan) = (&self.watch, &*self.plan) else { return };
        let Arrival { event, time, row, id: key_id, .. } = *arrival;
        let key = &mut self.state.keys[key_id.index()];
        let mut tracked = key.tracked.take().unwrap_or_default();
        let inexact = || (key.horizon(plan, time), key.is_waiting());
        let standing = watch
            .stand(plan, &mut tracked, now, inexact, |visit| self.state.strategy.positions(plan, &key.partials, visit));
        key.tracked = Some(tracked);
        let own_numbers: Vec<f64>;
        let (numbers, stride) = if let Some(offset) = arrival.offset {
            (self.chunk.numbers.get(offset..).unwrap_or_default(), self.chunk.masks.len())
        } else {
            own_numbers = watch.features.iter().map(|feature| feature.evaluate(&event).to_number()).collect();
            (&own_numbers[..], 1)
        };
        let key = &*self.state.table.values_in(key_id, event, &plan.pattern);
        outlet.sink.on_observation(&Observation {
            watch,
            key_id,
            key,
            event,
            row,
            time,
            standing,
            matched,
            numbers,
            stride,
        });
    }

    /// Drops a key's partial matches and history. Its pending matches are still decided.
    pub(super) fn end_key(&mut self, id: KeyId, time: Time, outlet: &mut Outlet<'_>) {
        let key = &mut self.state.keys[id.index()];
        key.partials = Default::default();
        key.history = Default::default();
        let was_tracked = key.tracked.take().is_some();
        self.release(id, time, time, outlet);
        if was_tracked {
            outlet.sink.on_key_end(&self.plan.pattern.name, id, time);
        }
    }

    #[inline]
    pub(super) fn update_listens(&mut self, id: KeyId) {
        let (plan, key) = (&*self.plan, &self.state.keys[id.index()]);
        let own = self.state.strategy.listens(plan, &key.partials);
        let mut listens = self.waking() | own | (EVERY * u64::from(plan.traits.may_need_all_events & (own != 0)));
        if plan.traits.has_follow_up {
            let may_end = key.has_idle_timer || plan.checks.until.is_some() && !key.history.is_empty();
            listens |= (EVERY * u64::from(may_end)) | (plan.bits.trailing * u64::from(key.is_waiting()));
        }
        self.set_listens(id, listens);
    }

    #[inline]
    pub(super) fn set_listens(&mut self, id: KeyId, listens: u64) {
        let before = std::mem::replace(&mut self.listens[id.index()], listens);
        self.keys_needing_all =
            self.keys_needing_all + usize::from(listens & EVERY != 0) - usize::from(before & EVERY != 0);
    }

    /// Has the windows that close next do so in the order of their last events.
    fn order_closings(&mut self) {
        let State { keys, ledger, .. } = &mut self.state;
        let deadline = Some(ledger.timers.next_deadline());
        if std::mem::replace(&mut self.ordered_deadline, deadline) != deadline {
            ledger.timers.order_first_by(|id, deadline| S::closing_rank(&keys[id.index()].partials, deadline));
        }
    }

    pub(super) fn fire_timer(&mut self, outlet: &mut Outlet<'_>) {
        if self.plan.way == Way::Window {
            self.order_closings();
            let upcoming = |others| Some(&self.state.keys[self.state.ledger.timers.upcoming(others)?.index()]);
            upcoming(8).into_iter().for_each(prefetch_whole);
            upcoming(4).into_iter().for_each(|key| S::prefetch(&key.partials));
        }
        let Some((deadline, id, timer)) = self.state.ledger.timers.pop() else { return };
        let just_after = deadline + Span::from_nanos(1);
        let key = &mut self.state.keys[id.index()];
        key.reports.timers = key.reports.timers.saturating_sub(1);
        let horizon = key.horizon(&self.plan, just_after);
        let idle_until = key.last_time + self.plan.pattern.idle.unwrap_or_default();
        let is_idle = matches!(timer, Timer::Idle) && idle_until <= deadline;
        key.has_idle_timer &= !is_idle;
        if matches!(timer, Timer::Resume) {
            self.resume_key(id, deadline);
        }
        self.with_key(id, deadline, outlet, |strategy, partials, reporter| match &timer {
            Timer::Decide(pending) => reporter.decide(*pending),
            Timer::Close => strategy.close(partials, reporter),
            Timer::Idle if !is_idle => reporter.set_timer(idle_until, Timer::Idle),
            _ if !reporter.context.plan.settings.expired => {}
            Timer::Idle => strategy.expire(partials, Which::All, END_OF_KEY, reporter),
            Timer::Expire(value) => strategy.expire(partials, Which::FiledUnder(value.as_ref()), horizon, reporter),
            Timer::Release | Timer::Resume => {}
        });
        if is_idle {
            self.end_key(id, deadline, outlet);
        } else {
            self.release(id, deadline, just_after, outlet);
        }
        self.update_listens(id);
    }

    pub(super) fn release_all(&mut self, clock: Time, outlet: &mut Outlet<'_>) {
        // Ids depend on how the input was cut into batches, so they must not decide the order.
        let first_held = |(id, key): (u32, &Key<S::State>)| {
            let (_, best) = key.reports.waiting.as_ref()?.held.first_key_value()?;
            let values: Vec<_> = self.state.table.values(KeyId(id)).iter().cloned().map(JoinValue).collect();
            Some((best.start().time, values, KeyId(id)))
        };
        let mut holding: Vec<_> = (0..).zip(&self.state.keys).filter_map(first_held).collect();
        holding.sort();
        for (.., id) in holding {
            self.with_key(id, clock, outlet, |_, _, reporter| reporter.release(|_| None, false));
        }
    }
}
