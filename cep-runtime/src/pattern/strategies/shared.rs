//! Runs `select any` without holding its combinations: each event that a step accepts is logged once,
//! and the matches are listed when an event can finish some.

use cep_automata::plan::{Horizon, Plan, Start};
use cep_core::{Time, prefetch};
use serde::{Deserialize, Serialize};

use super::{Strategy, opens, paths::Paths, trim_log};
use crate::{
    pattern::{context::Context, report::Reporter},
    state::{
        entry::Entry,
        moves::Moves,
        store::{Collector, Store},
    },
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shared {
    #[serde(skip)]
    paths: Paths,
}

#[inline]
fn trim(log: &mut Vec<Entry>, plan: &Plan, horizon: Horizon) {
    trim_log(log, |entry| opens(plan, entry) & horizon.admits(entry.start()));
}

/// Logs an event, if a later match may depend on it.
#[inline]
pub(super) fn log_event(log: &mut Vec<Entry>, now: &Entry, horizon: Horizon, plan: &Plan) {
    if log.len() == log.capacity() {
        trim(log, plan, horizon);
        log.reserve(log.len());
    }
    if now.mask & if log.is_empty() { plan.bits.opens } else { plan.bits.logged } != 0 {
        log.push(*now);
    }
}

/// Has `offer` list the matches that an event may end, and then logs it.
#[inline]
pub(super) fn finish_with(
    log: &mut Vec<Entry>,
    now: &Entry,
    horizon: Horizon,
    plan: &Plan,
    offer: impl FnOnce(&[Entry]),
) {
    trim(log, plan, horizon);
    log.push(*now);
    offer(log);
    log.pop();
    log_event(log, now, horizon, plan);
}

impl Strategy for Shared {
    type State = Vec<Entry>;

    fn prepare(&mut self, plan: &Plan) {
        self.paths = Paths::new(plan);
    }

    #[inline(always)]
    fn take(&mut self, log: &mut Vec<Entry>, now: &Entry, horizon: Horizon, context: Context<'_>) -> bool {
        let may_finish = now.mask & context.plan.bits.finals != 0;
        if !may_finish {
            log_event(log, now, horizon, context.plan);
        }
        may_finish
    }

    fn report(&mut self, log: &mut Vec<Entry>, now: &Entry, horizon: Horizon, reporter: &mut Reporter<'_, '_>) {
        let plan = reporter.context.plan;
        finish_with(log, now, horizon, plan, |log| self.paths.offer_all(log, horizon, reporter));
    }

    #[inline]
    fn prefetch(log: &Vec<Entry>) {
        prefetch(log.as_ptr_range().end);
    }

    #[inline]
    fn listens(&self, plan: &Plan, log: &Vec<Entry>) -> u64 {
        if log.is_empty() { 0 } else { plan.bits.steps }
    }

    fn starts(&self, plan: &Plan, log: &Vec<Entry>, visit: impl FnMut(Start)) {
        log.iter().filter(|entry| opens(plan, entry)).map(Entry::start).for_each(visit);
    }

    fn retain(&self, plan: &Plan, log: &mut Vec<Entry>, keep: impl Fn(Start) -> bool) {
        trim_log(log, |entry| opens(plan, entry) && keep(entry.start()));
    }

    fn sweep<'a>(&mut self, logs: impl Iterator<Item = &'a mut Vec<Entry>>, events: &mut Collector) -> usize {
        logs.for_each(|log| events.keep_all(log));
        0
    }

    fn renumber(&mut self, log: &mut Vec<Entry>, visit: &mut dyn FnMut(Time, &mut u64)) {
        log.iter_mut().for_each(|entry| visit(entry.time, &mut entry.seq));
    }

    fn append(log: &mut Vec<Entry>, other: Vec<Entry>) {
        log.extend(other);
        log.sort_by_key(|entry| entry.seq);
    }

    fn absorb<'a>(&mut self, _: Self, logs: impl Iterator<Item = &'a mut Vec<Entry>>, events: &Moves) {
        logs.flatten().for_each(|entry| events.apply(&mut entry.event));
    }

    fn is_sound<'a>(&self, _: &Plan, store: &Store, mut logs: impl Iterator<Item = &'a Vec<Entry>>) -> bool {
        logs.all(|log| store.has_all(log))
    }
}
