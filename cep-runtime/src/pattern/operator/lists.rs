//! Moves a pattern's state to a plan that holds for lists too.
//!
//! Steps that exclude each other for single values can both take an event with a list. A strategy that relied on that
//! hands its partial matches to one that does not.

use cep_automata::plan::{Plan, Settings, Way};
use cep_core::Time;

use super::{PatternOperator, Saved, State};
use crate::{
    KeyId, Match, Operator, Outlet, Wiring,
    pattern::{
        buckets::Buckets,
        context::Context,
        strategies::{Count, Recount, Runs, Search, Strategy},
    },
};

impl<S: Strategy> PatternOperator<S> {
    pub(super) fn replanned_for_lists(&mut self, clock: Time) -> Option<Box<dyn Operator>> {
        let (pattern, settings, way) = (&self.plan.pattern, self.plan.settings, self.plan.way);
        let heir = match way {
            _ if settings.has_lists => return None,
            Way::Dfa | Way::Shared => Way::Search,
            Way::Recount => Way::Count,
            _ => Way::Runs,
        };
        let plan_for = |way| Plan::new(pattern, Settings { forced_way: Some(way), has_lists: true, ..settings });
        let plan = Some(plan_for(way)).filter(|plan| plan.way == way).unwrap_or_else(|| plan_for(heir));
        self.sweep(clock);
        let mut heir = (self.wrap)(Box::new(self.state.clone())).moved_to(&plan)?.resume(plan, *self.limits(), clock);
        heir.connect(Wiring { feeds: self.state.ledger.feeds, operators: self.peers });
        if let Some(watch) = &self.watch {
            heir.watch(&watch.features, watch.progress.version_1.as_deref());
        }
        Some(heir)
    }
}

impl Saved {
    fn moved_to(self, plan: &Plan) -> Option<Self> {
        Some(match (self, plan.way) {
            (Self::Runs(mut state), Way::Runs) => {
                state.keys.iter_mut().for_each(|key| state.strategy.tell_apart(&mut key.partials));
                Self::Runs(state)
            }
            (Self::Search(mut state), Way::Search) => {
                state.keys.iter_mut().for_each(|key| key.partials.unfile_by(|entry| entry.seq));
                Self::Search(state)
            }
            (Self::Dfa(state), Way::Search) => {
                Self::Search(state.converted(|_, _: &mut Search, partials, _| Buckets::from(partials.log)))
            }
            (Self::Shared(state), Way::Search) => {
                Self::Search(state.converted(|_, _: &mut Search, log, _| Buckets::from(log)))
            }
            (Self::Merged(state), Way::Runs) => {
                Self::Runs(state.converted(|merged, runs: &mut Runs, groups, (store, history)| {
                    let mut partials = Default::default();
                    merged.list(&groups, |path, at| {
                        runs.adopt(Context { plan, store, history }, &mut partials, path, at)
                    });
                    partials
                }))
            }
            (Self::Recount(state), Way::Count) => Self::Count(tallied(state, plan)),
            (state, way) => Some(state).filter(|state| state.way() == way)?,
        })
    }
}

/// Goes through each key's log again, leaving out the matches that have been counted already.
fn tallied(state: Box<State<Recount>>, plan: &Plan) -> Box<State<Count>> {
    let (matches, logs) = (state.ledger.matches, Vec::from_iter(state.keys.iter().map(|key| key.partials.clone())));
    let mut state = state.converted(|_, _: &mut Count, _, _| Vec::new());
    let mut sink = |_: Match<'_>| {};
    for (id, log) in (0..).map(KeyId).zip(logs) {
        for entry in log.into_iter().map(|logged| logged.entry()) {
            state.with_reporter(plan, id, entry.time, &mut Outlet::new(&mut sink), |count, tallies, reporter| {
                count.report(tallies, &entry, plan.window.horizon(entry.time, entry.seq, 0), reporter);
            });
        }
    }
    state.ledger.matches = matches;
    state
}
