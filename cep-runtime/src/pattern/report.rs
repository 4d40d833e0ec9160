//! Decides what becomes of finished matches, whichever strategy found them: filters, trailing absences,
//! the `report` policy, `throttle`, `emit` and delivery.

use std::borrow::Cow;

use cep_automata::{
    automaton::{AbsenceSet, Report},
    plan::Start,
};
use cep_core::{Time, Value};
use serde::{Deserialize, Serialize};

use super::{
    blind_spots::{BlindSpots, Loss},
    context::Context,
    timers::{Timer, Timers},
    waiting::{Finished, Pending, Waiting},
};
use crate::{
    KeyId, Limit, Limits, Match,
    matches::{Lent, View},
    sink::Outlet,
    state::{
        entry::{Entry, Taken},
        keys::KeyTable,
    },
};

/// What reporting remembers for one key. Snapshots depend on the order of these fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct KeyReports {
    /// A match must start after this event, so as not to overlap one already reported.
    pub floor: u64,
    pub waiting: Option<Box<Waiting>>,
    /// How many timers refer to this key.
    pub timers: u32,
    /// `throttle` leaves out the matches that finish before this.
    #[serde(skip)]
    pub muted_until: Mute,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mute(pub Time);

impl Default for Mute {
    fn default() -> Self {
        Self(Time::MIN)
    }
}

impl KeyReports {
    pub fn is_muted(&self) -> bool {
        self.muted_until.0 != Time::MIN
    }
}

/// What reporting remembers for one pattern.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub timers: Timers,
    pub matches: u128,
    pub shed: u64,
    #[serde(skip)]
    pub throttled: u64,
    #[serde(skip)]
    pub blind_spots: Option<Box<BlindSpots>>,
    #[serde(skip)]
    pub limits: Limits,
    /// Whether other patterns see its matches.
    #[serde(skip)]
    pub feeds: bool,
    /// How much state has been added since the last sweep.
    #[serde(skip)]
    pub growth: usize,
    /// How much of that would take the memory that is left, and how much memory that is.
    #[serde(skip)]
    pub room: (usize, usize),
    /// A limit that the current event's matches have reached, and the amount.
    #[serde(skip)]
    pub failure: Option<(Limit, usize)>,
    #[serde(skip)]
    fields: Vec<Value>,
}

/// Which matches a strategy should still offer for this event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Demand {
    /// That one failed a filter. Go on.
    Rejected,
    /// Go on.
    Accepted,
    /// Only those with a later start.
    EnoughFromStart,
    /// None.
    Enough,
}

/// A match that waits takes about as much memory as so many events of a partial match, besides its own.
pub(super) const ITEMS_PER_WAITING: usize = 5;

/// Takes one key's matches at one moment.
pub(crate) struct Reporter<'a, 's> {
    pub context: Context<'a>,
    pub key_id: KeyId,
    pub table: &'a KeyTable,
    pub reports: &'a mut KeyReports,
    pub ledger: &'a mut Ledger,
    pub outlet: &'a mut Outlet<'s>,
    pub time: Time,
    /// Partial matches that start after the first of these events and up to the second can no longer be reported.
    pub covered: Option<(u64, u64)>,
    pub rivals: Rivals,
}

/// The matches offered so far of which only one may be reported: the same events, or under `ends` the same end.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rivals {
    /// One is sure to be reported.
    is_settled: bool,
    /// The id and the deadline of the group of pending ones.
    group: Option<(u64, Time)>,
}

impl<'a> Reporter<'a, '_> {
    /// Takes a match that ends at the current event. Matches must come in word order, and the ways
    /// of sharing out the same events in order of preference, with `is_repeat` on all but the first.
    #[inline]
    pub fn offer(&mut self, path: &[Taken], frame: &[Value], position: u32, is_repeat: bool) -> Demand {
        if !self.context.plan.traits.is_direct {
            return self.judge(path, frame, position, is_repeat);
        }
        if !is_repeat {
            self.report(path, frame);
        }
        Demand::Accepted
    }

    fn judge(&mut self, path: &[Taken], frame: &[Value], position: u32, is_repeat: bool) -> Demand {
        let plan = self.context.plan;
        let report = plan.pattern.report;
        if !is_repeat && report != Report::Ends {
            self.rivals = Rivals::default();
        }
        if self.rivals.is_settled {
            return Demand::Accepted;
        }
        if !self.context.filters_pass(path, frame) {
            return Demand::Rejected;
        }
        let exits = &plan.pattern.positions[position as usize].exits;
        if exits.contains(&AbsenceSet::EMPTY) && self.rivals.group.is_none() {
            self.rivals.is_settled = true;
            return self.accept_now(path, frame);
        }
        for &exit in exits {
            let found = self.finish(path, frame);
            self.postpone(found, frame, exit, 1);
        }
        if report != Report::All && plan.traits.has_uniform_exits { Demand::EnoughFromStart } else { Demand::Accepted }
    }

    fn accept_now(&mut self, path: &[Taken], frame: &[Value]) -> Demand {
        let plan = self.context.plan;
        match plan.pattern.report {
            Report::All => {
                self.report(path, frame);
                Demand::Accepted
            }
            Report::Ends => {
                self.report(path, frame);
                Demand::Enough
            }
            Report::Earliest => {
                self.report(path, frame);
                self.reports.floor = path[path.len() - 1].seq;
                self.covered = Some((0, self.reports.floor));
                Demand::Enough
            }
            Report::Longest if plan.absences.trailing.is_empty() => self.extend_chain(path, frame),
            Report::Longest => {
                let found = self.finish(path, frame);
                self.hold(found);
                Demand::EnoughFromStart
            }
        }
    }

    /// With no absence to wait for, a held match can lose only to one that covers it and ends later still.
    /// So the held ones never overlap, and whatever starts inside one is hopeless.
    fn extend_chain(&mut self, path: &[Taken], frame: &[Value]) -> Demand {
        let start = path[0].seq;
        let held = &mut self.reports.waiting.get_or_insert_default().held;
        if held.range(..start).next_back().is_some_and(|(_, earlier)| start <= earlier.end()) {
            return Demand::EnoughFromStart;
        }
        held.split_off(&start);
        let found = self.finish(path, frame);
        self.covered = Some((start, found.end()));
        self.hold(found);
        Demand::Enough
    }

    fn hold(&mut self, mut found: Finished) {
        found.fields.extend(self.context.plan.pattern.throttle.map(|_| Value::Time(self.time)));
        let held = &mut self.reports.waiting.get_or_insert_default().held;
        if held.get(&found.start().seq).is_none_or(|best| found.outranks(best)) {
            held.insert(found.start().seq, found);
        }
    }

    fn finish(&mut self, path: &[Taken], frame: &[Value]) -> Finished {
        let mut fields = Vec::new();
        self.context.emit(path, frame, &mut fields);
        self.ledger.growth += path.len() + ITEMS_PER_WAITING;
        Finished { path: path.to_vec(), fields }
    }

    /// Takes a number of matches from `start` to `now`, of a pattern whose matches all begin and end alike.
    #[inline]
    pub fn offer_count(&mut self, start: Start, now: &Entry, count: u128) {
        if self.withholds(start.time, count) {
            return;
        }
        if self.context.plan.traits.is_direct { self.count(count) } else { self.judge_count(start, now, count) }
    }

    fn judge_count(&mut self, start: Start, now: &Entry, count: u128) {
        let (context, plan) = (self.context, self.context.plan);
        let frame = plan.registers.initial();
        if !context.hold_before(plan.absences.late, start, now.time, frame) {
            return;
        }
        if plan.absences.trailing.is_empty() {
            return self.count(count);
        }
        // Only the start of what waits is ever looked at.
        let first = Taken { time: start.time, seq: start.seq, ..now.taken_by(0, AbsenceSet::EMPTY) };
        let found = Finished { path: vec![first], fields: vec![Value::Missing; plan.emitted_names.len()] };
        (self.rivals, self.ledger.growth) = (Rivals::default(), self.ledger.growth + 1);
        self.postpone(found, frame, plan.absences.trailing, count);
    }

    fn postpone(&mut self, found: Finished, frame: &[Value], exit: AbsenceSet, count: u128) {
        let plan = self.context.plan;
        let window_end = found.start().time + plan.pattern.time_window().unwrap_or_default();
        let until = |absence: usize| {
            plan.pattern.absences[absence].duration.map_or(window_end, |duration| self.time + duration)
        };
        let absences: Vec<_> = exit.iter().map(|absence| (absence, until(absence))).collect();
        // It cannot be decided before a preferred rival is.
        let id = self.ledger.timers.next_id();
        let (group, rivals_deadline) = self.rivals.group.unwrap_or((id, self.time));
        let deadline = absences.iter().map(|(_, until)| *until).fold(rivals_deadline, Time::max);
        self.rivals = Rivals { is_settled: self.rivals.is_settled || exit.is_empty(), group: Some((group, deadline)) };
        let length = found.path.len();
        let pending = Pending { found, frame: frame.to_vec(), absences, group, count };
        let waiting = self.reports.waiting.get_or_insert_default();
        waiting.add(id, pending);
        let count = waiting.pending().len();
        self.set_timer(deadline, Timer::Decide(id));
        // One event can end more combinations than memory holds.
        if count > self.ledger.limits.get(Limit::PartialMatches).saturating_mul(2).saturating_add(1024) {
            self.fail(Limit::PartialMatches, count);
        } else if count.saturating_mul(length) > self.ledger.limits.get(Limit::KeptEvents).saturating_add(1 << 16) {
            self.fail(Limit::KeptEvents, count.saturating_mul(length));
        } else if self.ledger.growth > self.ledger.room.0 {
            self.fail(Limit::Memory, self.ledger.room.1);
        }
    }

    pub fn fail(&mut self, limit: Limit, amount: usize) {
        self.ledger.failure.get_or_insert((limit, amount));
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.ledger.failure.is_some()
    }

    #[inline]
    pub fn set_timer(&mut self, deadline: Time, timer: Timer) {
        self.reports.timers = self.reports.timers.saturating_add(1);
        self.ledger.timers.set(deadline, self.key_id, timer);
    }

    /// A pending match's deadline has passed.
    pub fn decide(&mut self, id: u64) {
        let plan = self.context.plan;
        let decided = self.reports.waiting.as_mut().and_then(|waiting| waiting.decide(id));
        let Some(Pending { found, count, .. }) = decided else { return };
        match plan.pattern.report {
            _ if found.start().seq <= self.reports.floor => {}
            _ if self.withholds(found.start().time, count) => {}
            _ if !plan.way.keeps_events() => self.count(count),
            Report::All | Report::Ends => self.deliver(&found.path, &found.fields),
            Report::Earliest => self.deliver_without_overlap(&found),
            Report::Longest => self.hold(found),
        }
    }

    fn deliver_without_overlap(&mut self, found: &Finished) {
        self.reports.floor = found.end();
        self.deliver(&found.path, &found.fields);
    }

    /// Reports the held matches that nothing can outrank any more. `oldest_start` finds the oldest
    /// partial match that starts after a given event.
    pub fn release(&mut self, oldest_start: impl Fn(u64) -> Option<Start>, pending_blocks: bool) {
        while let Some(waiting) = &mut self.reports.waiting
            && let Some((_, best)) = waiting.held.first_key_value()
        {
            let floor = self.reports.floor;
            if best.start().seq > floor {
                let outranks = |pending: &Pending| pending.found.start().seq > floor && pending.found.outranks(best);
                if let Some(blocker) = oldest_start(floor).filter(|oldest| oldest.seq <= best.start().seq) {
                    let closes = self.context.plan.pattern.time_window().map(|window| blocker.time + window);
                    if let Some(closes) = closes.filter(|&closes| waiting.release_at.replace(closes) != Some(closes)) {
                        self.set_timer(closes, Timer::Release);
                    }
                    return;
                }
                if pending_blocks && waiting.pending().any(outranks) {
                    return;
                }
            }
            if let Some((_, best)) = waiting.held.pop_first().filter(|(_, best)| best.start().seq > floor) {
                self.deliver_without_overlap(&best);
            }
        }
    }

    /// Whether `throttle` leaves out a match that finishes now, so that its fields are not needed.
    #[inline]
    pub fn is_muted(&self) -> bool {
        self.time < self.reports.muted_until.0
    }

    #[inline]
    fn report(&mut self, path: &[Taken], frame: &[Value]) {
        if self.context.plan.emitted_names.is_empty() || self.is_muted() {
            return self.deliver(path, &[]);
        }
        let mut fields = std::mem::take(&mut self.ledger.fields);
        self.context.emit(path, frame, &mut fields);
        self.deliver(path, &fields);
        self.ledger.fields = fields;
    }

    #[inline]
    fn view<'v>(&self, fields: &'v [Value]) -> View<'v>
    where
        'a: 'v,
    {
        let Self { context: Context { plan, store, .. }, key_id, table, time, .. } = *self;
        View {
            pattern: &plan.pattern,
            key_id,
            key: table.values(key_id),
            store,
            names: &plan.emitted_names,
            fields,
            time,
            trigger: self.outlet.row,
            probability: None,
        }
    }

    /// Whether each match would just be counted and handed to the sink, so that a strategy may do that itself.
    #[inline]
    pub fn is_transparent(&self) -> bool {
        self.context.plan.traits.is_transparent && !self.ledger.feeds && self.ledger.blind_spots.is_none()
    }

    /// For a transparent reporter that delivers: what all the matches at this event share.
    pub fn shared_view(&self) -> View<'a> {
        self.view(&[])
    }

    #[inline]
    fn deliver(&mut self, path: &[Taken], fields: &[Value]) {
        if self.context.plan.traits.is_reshaped || self.ledger.blind_spots.is_some() {
            return self.reshape_and_deliver(path, fields);
        }
        self.hand_over(self.view(fields), path);
    }

    #[inline(never)]
    fn reshape_and_deliver(&mut self, path: &[Taken], fields: &[Value]) {
        let windowing = self.context.plan.pattern.windowing.as_ref().filter(|_| self.ledger.blind_spots.is_some());
        let bound = windowing.and_then(|windowing| windowing.start_of(self.time));
        if self.withholds(bound.unwrap_or(path[0].time), 1) {
            return;
        }
        let (fields, finish) = fields.split_at(self.context.plan.emitted_names.len().min(fields.len()));
        if let Some(throttle) = self.context.plan.pattern.throttle {
            let finish = finish.first().and_then(Value::as_time).unwrap_or(self.time);
            if finish < self.reports.muted_until.0 {
                self.ledger.throttled = self.ledger.throttled.saturating_add(1);
                return;
            }
            self.reports.muted_until = Mute(finish + throttle);
        }
        let key = self.key_of(path);
        self.hand_over(View { key: &key, ..self.view(fields) }, path);
    }

    /// Whether so many matches from `start` are left out, since one of another pattern that they depend on may be lost.
    #[inline]
    fn withholds(&mut self, start: Time, matches: u128) -> bool {
        let Some(spots) = &self.ledger.blind_spots else { return false };
        let is_hidden = spots.hide(self.context.plan, self.table.values(self.key_id), start);
        self.ledger.shed =
            self.ledger.shed.saturating_add(if is_hidden { matches.try_into().unwrap_or(u64::MAX) } else { 0 });
        is_hidden
    }

    /// Tells the patterns that are built on this one of a match that cannot be worked out.
    pub fn lack(&mut self) {
        let key = Some(self.table.values(self.key_id));
        self.outlet.derived.push(Loss(self.time).of(&self.context.plan.pattern, key, self.time));
    }

    /// A number in a computed key stays text if the first event gives it so.
    fn key_of(&self, path: &[Taken]) -> Cow<'a, [Value]> {
        let (Context { plan, store, .. }, table) = (self.context, self.table);
        let has_number = || table.values(self.key_id).iter().any(|value| value.as_str().is_none());
        match path.first().filter(|_| !plan.pattern.computed_key.is_empty() && has_number()) {
            Some(first) => table.spelled_as_in(self.key_id, store.get(first.event), &plan.pattern).into(),
            None => table.values(self.key_id).into(),
        }
    }

    #[inline]
    fn hand_over(&mut self, view: View<'_>, path: &[Taken]) {
        let plan = self.context.plan;
        self.count(1);
        if plan.pattern.is_assumption {
            self.outlet.sink.on_broken_assumption(Match::borrowed(&Lent(&view, path)));
        } else if !plan.settings.count_only {
            self.outlet.sink.on_match(Match::borrowed(&Lent(&view, path)));
        }
        if self.ledger.feeds {
            self.feed(&view, path);
        }
    }

    #[cold]
    fn feed(&mut self, view: &View<'_>, path: &[Taken]) {
        self.outlet
            .derived
            .push(Match::borrowed(&Lent(view, path)).to_event_of(&self.context.plan.match_schema).into());
        let queued = self.outlet.derived.len();
        if queued > self.ledger.limits.get(Limit::KeptEvents) {
            self.fail(Limit::KeptEvents, queued);
        } else if queued * (path.len() / 8 + ITEMS_PER_WAITING) > self.ledger.room.0 {
            self.fail(Limit::Memory, self.ledger.room.1);
        }
    }

    #[inline]
    pub fn count(&mut self, matches: u128) {
        self.ledger.matches = self.ledger.matches.saturating_add(matches);
    }

    /// Delivers a partial match that has timed out.
    pub fn expire(&mut self, path: &[Taken], frame: &[Value]) {
        let mut fields = Vec::new();
        self.context.emit(path, frame, &mut fields);
        let key = self.key_of(path);
        let view = View { key: &key, ..self.view(&fields) };
        self.outlet.sink.on_expired(Match::borrowed(&Lent(&view, path)));
    }
}
