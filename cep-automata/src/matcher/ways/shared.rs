//! Runs `select any` without holding its combinations: each event that a step accepts is logged once,
//! and the matches are listed when an event can finish some.

use serde::{Deserialize, Serialize};

use super::{Finder, opens, paths::Paths, trim_log};
use crate::matcher::{
    plan::Plan,
    report::Reporter,
    store::{Entry, Horizon, Marks, Start, Store},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shared {
    #[serde(skip)]
    paths: Paths,
}

/// Logs an event, and has `offer` list the matches if it may end any.
#[inline]
pub(super) fn log_event(
    log: &mut Vec<Entry>,
    now: &Entry,
    horizon: Horizon,
    reporter: &mut Reporter<'_, '_>,
    offer: impl FnOnce(&[Entry], &mut Reporter<'_, '_>),
) {
    let plan = reporter.context.plan;
    let may_finish = now.mask & plan.bits.finals != 0;
    if may_finish || log.len() == log.capacity() {
        trim_log(log, |entry| opens(plan, entry) && horizon.admits(entry.start()));
        log.reserve(log.len());
    }
    log.push(*now);
    if may_finish {
        offer(log, reporter);
    }
    let is_useful = if log.len() == 1 { opens(plan, now) } else { now.mask & plan.bits.logged != 0 };
    if is_useful {
        reporter.keeps_event = true;
    } else {
        log.pop();
    }
}

impl Finder for Shared {
    type State = Vec<Entry>;

    fn prepare(&mut self, plan: &Plan) {
        self.paths = Paths::new(plan);
    }

    #[inline]
    fn step(&mut self, log: &mut Vec<Entry>, now: &Entry, horizon: Horizon, reporter: &mut Reporter<'_, '_>) {
        if now.mask & reporter.context.plan.bits.steps != 0 {
            log_event(log, now, horizon, reporter, |log, reporter| self.paths.offer_all(log, horizon, reporter));
        }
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

    fn sweep<'a>(&mut self, logs: impl Iterator<Item = &'a mut Vec<Entry>>, events: &mut Marks) -> usize {
        logs.for_each(|log| events.mark_all(log));
        0
    }

    fn is_sound<'a>(&self, _: &Plan, store: &Store, mut logs: impl Iterator<Item = &'a Vec<Entry>>) -> bool {
        logs.all(|log| store.has_all(log))
    }
}
