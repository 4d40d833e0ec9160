//! Runs one pattern symbolically: its keys, timers and limits.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use cep_core::{Event, EventRef, Time, Value};
use cep_runtime::{Derived, Limit, Limits, Loss, MatchError};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{
    LineagePlan, Output,
    advance::Transition,
    key::{Alternative, Candidate, Key},
    losses::Losses,
    plan::SCREENED_CHECKS,
    scope::Scope,
};
use crate::{
    chance::{Formula, shared::Shared},
    confidence::MAX_READINGS,
    readings::Seen,
};

/// How deep a lineage may nest, which bounds the stack.
const MAX_DEPTH: u32 = 600;
/// In the place of a finish's serial number, in a timer that only clears out what is too old.
pub(super) const CLEARING: u64 = u64::MAX;

#[derive(Clone, Debug)]
pub(crate) struct Symbolic {
    pub plan: Arc<LineagePlan>,
    pub state: State,
    pub losses: Losses,
    limits: Limits,
    pub(super) slots: HashMap<Vec<Value>, usize>,
    totals: Load,
    scratch: (Vec<Value>, Vec<Formula>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub(super) keys: Vec<Key>,
    pub(super) free: Vec<usize>,
    /// Each fires once time has passed it: a time, the serial number of a finish, and a key.
    pub(super) timers: BTreeSet<(Time, u64, usize)>,
    pub(super) places: u64,
    pub(super) serial: u64,
    pub shed: u64,
}

/// How much is held.
#[derive(Clone, Copy, Debug, Default)]
struct Load {
    alternatives: usize,
    pending: usize,
    events: usize,
}

impl Load {
    fn of(key: &Key) -> Self {
        let events = key.history.len()
            + key.outcomes.len()
            + key.candidates().map(|candidate| candidate.path.len()).sum::<usize>();
        Self { alternatives: key.alternatives.len(), pending: key.pending.len(), events }
    }

    fn change(&mut self, before: Self, after: Self) {
        self.alternatives = self.alternatives + after.alternatives - before.alternatives;
        self.pending = self.pending + after.pending - before.pending;
        self.events = self.events + after.events - before.events;
    }
}

impl Symbolic {
    pub fn new(plan: Arc<LineagePlan>, limits: Limits, state: State) -> Self {
        let mut totals = Load::default();
        state.keys.iter().for_each(|key| totals.change(Load::default(), Load::of(key)));
        let live = state.keys.iter().enumerate().filter(|(_, key)| !key.is_empty());
        let slots = live.map(|(slot, key)| (key.values.clone(), slot)).collect();
        Self { plan, state, losses: Losses::default(), limits, slots, totals, scratch: Default::default() }
    }

    /// This runner with a saved state, unless that cannot be one of its own.
    pub fn with_state(&self, state: State) -> Option<Self> {
        let State { keys, free, timers, .. } = &state;
        // Its worlds mean something only to the solver that sampled them, whatever the settings are now.
        let sampler = keys.iter().flat_map(Key::worlds).map(|worlds| worlds.solver).next();
        let plan = LineagePlan { sampler: self.plan.sampler.map(|own| sampler.unwrap_or(own)), ..(*self.plan).clone() };
        let fits = keys.iter().all(|key| key.fits(&plan))
            && free.iter().all(|&slot| keys.get(slot).is_some_and(Key::is_empty))
            && timers.iter().all(|&(_, _, slot)| slot < keys.len());
        let live = keys.iter().filter(|key| !key.is_empty()).count();
        fits.then(|| Self::new(Arc::new(plan), self.limits, state)).filter(|it| it.slots.len() == live)
    }

    /// Its live keys, partial matches and pending matches.
    pub fn sizes(&self) -> [usize; 3] {
        [self.slots.len(), self.totals.alternatives, self.totals.pending]
    }

    /// No less than what the sampled worlds of its partial matches take.
    pub fn bytes_of_worlds(&self) -> usize {
        let each = self.plan.sampler.map_or(0, |sampler| 2 * sampler.bytes_of_worlds());
        each.saturating_mul(self.totals.alternatives + self.totals.pending)
    }

    /// Whether an event of the input belongs to a key that holds anything.
    pub fn holds_key_of(&mut self, event: EventRef<'_>) -> bool {
        let values = &mut self.scratch.0;
        values.clear();
        values.extend(self.plan.pattern.key_of(event));
        self.slots.contains_key(values)
    }

    /// How many partial matches it holds, and events for those.
    pub fn held(&self) -> usize {
        self.totals.alternatives + self.totals.pending + self.totals.events
    }

    /// Sheds the keys whose partial matches are the oldest.
    pub fn shed_a_tenth(&mut self) {
        let start = |slot: usize| self.state.keys[slot].candidates().map(Candidate::start).min();
        let mut oldest: Vec<_> = self.slots.values().map(|&slot| (start(slot), slot)).collect();
        oldest.sort_unstable();
        oldest.truncate(oldest.len().div_ceil(10));
        oldest.into_iter().for_each(|(_, slot)| self.shed(slot));
    }

    /// Drops all that a key holds.
    fn shed(&mut self, slot: usize) {
        let Load { alternatives, pending, .. } = Load::of(&self.state.keys[slot]);
        self.state.shed += (alternatives + pending) as u64;
        self.update(slot, Time::MIN, |key, _| {
            *key = Key { values: std::mem::take(&mut key.values), clearing: key.clearing, ..Key::default() }
        });
    }

    /// Learns that matches like `lost` may be missing up to `until`. Gives what the patterns built on this one must know.
    pub fn miss(&mut self, lost: &Event, until: Time) -> Option<Derived> {
        if self.losses.note(&self.plan.pattern, lost, until) && self.totals.alternatives + self.totals.pending > 0 {
            let mut slots: Vec<_> = match Loss::key_in(&self.plan.pattern, lost) {
                Some(key) => self.slots.get(&key).copied().into_iter().collect(),
                None => self.slots.values().copied().collect(),
            };
            slots.sort_unstable();
            for slot in slots {
                let key = &self.state.keys[slot];
                self.state.shed += (key.alternatives.len() + key.pending.len()) as u64;
                self.update(slot, lost.time(), |key, _| (key.alternatives, key.pending) = Default::default());
            }
        }
        self.plan.thresholds.feeds.then(|| self.losses.passed_on(&self.plan.pattern, lost, until))
    }

    /// The error for a limit that it has passed.
    pub fn excess(&self) -> Option<MatchError> {
        let Load { alternatives, pending, events } = self.totals;
        let amounts = [
            (Limit::PartialMatches, alternatives + pending),
            (Limit::Keys, self.slots.len()),
            (Limit::KeptEvents, events),
        ];
        let (limit, amount) = amounts.into_iter().find(|&(limit, amount)| amount > self.limits.get(limit))?;
        Some(self.limits.error(limit, &self.plan.pattern.name, amount))
    }

    /// Takes an event, with its marks from the plan's screen if it is one of the input.
    pub fn push(&mut self, seen: &Shared<Seen>, marks: Option<u64>, output: &mut Output<'_>) -> Result<(), MatchError> {
        let (mut values, mut passes) = std::mem::take(&mut self.scratch);
        values.clear();
        let (plan, place, history) = (&*self.plan, self.state.places + 1, &VecDeque::new());
        let scope = Scope { plan, ids: output.ids, history, path: &[], tested: seen, place };
        for (index, field) in plan.pattern.key.iter().enumerate() {
            let value =
                plan.pattern.computed_key.get(index).map_or_else(|| seen.field(&field.name), |it| scope.term(it));
            let Some(value) = value.known().cloned() else {
                let cause =
                    format!("is split by `{}`, whose value is uncertain; split it by an exact field", field.name);
                return Err(MatchError::intractable(&self.plan.pattern.name, cause));
            };
            values.push(value);
        }
        if !seen.occurs.is_false() && !values.iter().any(Value::is_missing) {
            self.state.places = place;
            passes.clear();
            passes.extend((0..plan.checks.len()).map(|check| {
                match marks.filter(|_| check < SCREENED_CHECKS).map(|marks| marks >> (2 * check) & 0b11) {
                    Some(0b00) => Formula::False,
                    Some(0b11) => seen.occurs.clone(),
                    _ => scope.passes_locally(check),
                }
            }));
            if self.losses.hide(&plan.pattern, &values, seen.event.time()) {
                // The key has no partial match, so only a start could take the event.
                let mut starts = plan.pattern.starts.iter().map(|link| plan.pattern.positions[link.to].step);
                self.state.shed += u64::from(starts.any(|step| !passes[step].is_false()));
                passes[..plan.pattern.steps.len()].fill(Formula::False);
            }
            let slot = self.slots.get(&values).copied();
            if slot.is_some() || !passes.iter().all(Formula::is_false) {
                let slot = slot.unwrap_or_else(|| self.vacant_slot(&values));
                self.advance(slot, seen, &passes, output);
                // Such a key could only get slower, so it is dropped whether or not that is an error.
                if let Some(cause) = overgrowth(&self.state.keys[slot], &self.plan) {
                    self.shed(slot);
                    if !self.limits.sheds_oldest() {
                        return Err(MatchError::intractable(&self.plan.pattern.name, cause));
                    }
                }
            }
        }
        self.scratch = (values, passes);
        Ok(())
    }

    pub(super) fn vacant_slot(&mut self, values: &[Value]) -> usize {
        let slot = self.state.free.pop().unwrap_or_else(|| {
            self.state.keys.push(Key::default());
            self.state.keys.len() - 1
        });
        values.clone_into(&mut self.state.keys[slot].values);
        slot
    }

    fn advance(&mut self, slot: usize, seen: &Shared<Seen>, passes: &[Formula], output: &mut Output<'_>) {
        let (time, place, mut serial, mut timers) =
            (seen.event.time(), self.state.places, self.state.serial, Vec::new());
        self.update(slot, time, |key, plan| {
            let transition =
                Transition { plan, ids: output.ids, seen, place, passes, types_matter: output.reliability.varies() };
            let mut finishes = transition.advance(key, &mut serial);
            finishes.sort_by(|a, b| a.endings[0].0.precedence(&b.endings[0].0));
            for mut finish in finishes {
                let Some(deadline) = finish.deadline else {
                    output.report(
                        plan,
                        key,
                        finish.endings.into_iter().map(|(candidate, _)| candidate).collect(),
                        time,
                    );
                    continue;
                };
                serial += 1;
                finish.serial = serial;
                timers.push((deadline, serial, slot));
                key.pending.push(finish);
            }
            transition.conclude(key);
        });
        self.state.serial = serial;
        self.state.timers.extend(timers);
    }

    /// Changes a key, and then brings the totals, its timer and the index of keys up to date.
    pub(super) fn update(&mut self, slot: usize, now: Time, change: impl FnOnce(&mut Key, &LineagePlan)) {
        let State { keys, timers, free, .. } = &mut self.state;
        let key = &mut keys[slot];
        let (before, was_live) = (Load::of(key), !key.is_empty());
        change(key, &self.plan);
        key.forget(now, &self.plan);
        self.totals.change(before, Load::of(key));
        // A timer that fires too early does no harm, so one is only ever moved forward.
        let clearing =
            if key.is_empty() { None } else { key.next_clearing(&self.plan).into_iter().chain(key.clearing).min() };
        if clearing != key.clearing {
            key.clearing.inspect(|&old| _ = timers.remove(&(old, CLEARING, slot)));
            timers.extend(clearing.map(|time| (time, CLEARING, slot)));
            key.clearing = clearing;
        }
        if key.is_empty() {
            key.latest.clear();
            key.culled = None;
            free.push(slot);
            was_live.then(|| self.slots.remove(&key.values));
        } else if !was_live {
            self.slots.insert(key.values.clone(), slot);
        }
    }

    pub fn next_timer(&self) -> Option<Time> {
        self.state.timers.first().map(|&(time, ..)| time)
    }

    /// Fires the earliest timer.
    pub fn fire(&mut self, output: &mut Output<'_>) {
        let Some((time, serial, slot)) = self.state.timers.pop_first() else { return };
        if self.state.keys[slot].is_empty() {
            return;
        }
        let now = if serial == CLEARING { time + cep_core::Span::from_nanos(1) } else { time };
        self.update(slot, now, |key, plan| {
            if serial == CLEARING {
                clear(key, plan, time, output);
            } else if let Some(index) = key.pending.iter().position(|finish| finish.serial == serial) {
                let endings = key.pending.remove(index).endings;
                output.report(plan, key, endings.into_iter().map(|(candidate, _)| candidate).collect(), time);
            }
        });
    }
}

/// Drops what is over once time has passed `time`.
fn clear(key: &mut Key, plan: &LineagePlan, time: Time, output: &mut Output<'_>) {
    key.clearing = None;
    let mut expire = |key: &mut Key, is_over: &dyn Fn(&Alternative) -> bool| {
        let expired: Vec<_> =
            key.alternatives.extract_if(.., |way| is_over(way)).filter(|_| plan.lists_expired).collect();
        for same in expired.chunk_by(|a, b| a.events == b.events) {
            output.expire(plan, key, same.iter().map(|way| way.candidate.clone()).collect(), time);
        }
    };
    if let Some(window) = plan.pattern.time_window() {
        expire(key, &|way| way.candidate.start() + window <= time);
    }
    if plan.pattern.idle.zip(key.latest.last()).is_some_and(|(idle, (latest, _))| *latest + idle <= time) {
        expire(key, &|_| true);
        key.end(&Formula::True);
        key.latest.clear();
    }
}

fn overgrowth(key: &Key, plan: &LineagePlan) -> Option<String> {
    let (count, limit) = (key.alternatives.len(), plan.max_alternatives);
    if count > limit {
        return Some(format!(
            "had to drop {count} possible partial matches in one key, and the limit is {limit}; \
             narrow it with `within` or `select strict`, raise its `confidence`, or raise max_alternatives"
        ));
    }
    let tangled = key
        .lineages()
        .map(|lineage| &lineage.formula)
        .find(|formula| formula.depth() > MAX_DEPTH || formula.ids().len() > MAX_READINGS)?;
    Some(format!(
        "had to drop a key with a partial match that depends on {} doubtful readings, nested {} deep, and the limits are \
         {MAX_READINGS} and {MAX_DEPTH}; narrow it with `within`",
        tangled.ids().len(),
        tangled.depth(),
    ))
}
