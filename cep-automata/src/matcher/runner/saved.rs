//! The part of a runner that a snapshot holds.

use cep_core::Time;
use serde::{Deserialize, Serialize};

use super::{Operator, Runner};
use crate::matcher::{
    Way,
    history::History,
    keys::KeyTable,
    plan::Plan,
    report::{KeyReports, Ledger},
    store::Store,
    watch::Tracked,
    ways::{Chain, Count, Finder, Gated, Merged, Recount, Runs, Search, Shared},
};

/// One key's state, with what every event touches first. Snapshots depend on the order of these fields too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub(super) struct Key<S> {
    pub partials: S,
    /// How many of its events have mattered. That is all of them for as long as it has strict links or a count window open.
    pub seen: u64,
    pub last_time: Time,
    pub reports: KeyReports,
    pub history: History,
    pub tracked: Option<Box<Tracked>>,
    pub has_idle_alarm: bool,
}

/// All that a snapshot holds of one pattern.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub(in crate::matcher) struct State<F: Finder> {
    pub finder: F,
    pub table: KeyTable,
    /// By key id.
    pub(super) keys: Vec<Key<F::State>>,
    pub store: Store,
    pub ledger: Ledger,
}

/// Snapshots depend on the order of these variants. A way whose state changes gets a new one, and the old one migrates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::matcher) enum Saved {
    Dfa(Box<State<Gated>>),
    Shared(Box<State<Shared>>),
    Search(Box<State<Search>>),
    Runs(Box<State<Runs>>),
    Count(Box<State<Count>>),
    Chain(Box<State<Chain>>),
    Recount(Box<State<Recount>>),
    Merged(Box<State<Merged>>),
}

impl Saved {
    pub fn way(&self) -> Way {
        match self {
            Self::Dfa(_) => Way::Dfa,
            Self::Shared(_) => Way::Shared,
            Self::Search(_) => Way::Search,
            Self::Runs(_) => Way::Runs,
            Self::Count(_) => Way::Count,
            Self::Chain(_) => Way::Chain,
            Self::Recount(_) => Way::Recount,
            Self::Merged(_) => Way::Merged,
        }
    }

    /// The state of a pattern that has seen nothing.
    pub fn empty(plan: &Plan) -> Self {
        fn empty<F: Finder>(plan: &Plan) -> Box<State<F>> {
            let (table, keys) = (KeyTable::new(plan.pattern.key.len()), vec![Key::default()]);
            Box::new(State { finder: F::default(), table, keys, store: Store::default(), ledger: Ledger::default() })
        }
        match plan.way {
            Way::Dfa => Self::Dfa(empty(plan)),
            Way::Shared => Self::Shared(empty(plan)),
            Way::Search => Self::Search(empty(plan)),
            Way::Runs => Self::Runs(empty(plan)),
            Way::Count => Self::Count(empty(plan)),
            Way::Chain => Self::Chain(empty(plan)),
            Way::Recount => Self::Recount(empty(plan)),
            Way::Merged => Self::Merged(empty(plan)),
        }
    }

    /// Whether it has the shape that a runner relies on. It comes from a file, so nothing is taken on trust.
    pub fn is_sound(&self, plan: &Plan) -> bool {
        self.way() == plan.way
            && match self {
                Self::Dfa(state) => state.is_sound(plan),
                Self::Shared(state) => state.is_sound(plan),
                Self::Search(state) => state.is_sound(plan),
                Self::Runs(state) => state.is_sound(plan),
                Self::Count(state) => state.is_sound(plan),
                Self::Chain(state) => state.is_sound(plan),
                Self::Recount(state) => state.is_sound(plan),
                Self::Merged(state) => state.is_sound(plan),
            }
    }

    /// Starts running from sound state.
    pub fn resume(self, plan: Plan, clock: Time) -> Box<dyn Operator> {
        match self {
            Self::Dfa(state) => Runner::resume(plan, *state, Self::Dfa, clock),
            Self::Shared(state) => Runner::resume(plan, *state, Self::Shared, clock),
            Self::Search(state) => Runner::resume(plan, *state, Self::Search, clock),
            Self::Runs(state) => Runner::resume(plan, *state, Self::Runs, clock),
            Self::Count(state) => Runner::resume(plan, *state, Self::Count, clock),
            Self::Chain(state) => Runner::resume(plan, *state, Self::Chain, clock),
            Self::Recount(state) => Runner::resume(plan, *state, Self::Recount, clock),
            Self::Merged(state) => Runner::resume(plan, *state, Self::Merged, clock),
        }
    }
}

impl<F: Finder> State<F> {
    fn is_sound(&self, plan: &Plan) -> bool {
        let key_is_sound = |key: &Key<F::State>| {
            key.seen < u64::MAX / 2
                && key.reports.floor <= key.seen
                && self.store.has_all(key.history.entries())
                && key.reports.waiting.as_ref().is_none_or(|waiting| waiting.is_sound(plan, &self.store))
        };
        self.table.is_sound(plan.pattern.key.len())
            && self.keys.len() == self.table.id_limit()
            && self.keys.iter().all(key_is_sound)
            && self.ledger.timers.keys().all(|id| self.table.contains(id))
            && self.finder.is_sound(plan, &self.store, self.keys.iter().map(|key| &key.partials))
    }
}
