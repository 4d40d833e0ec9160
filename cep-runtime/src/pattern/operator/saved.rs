//! The part of a pattern operator that a snapshot holds.

use cep_automata::plan::{Plan, Settings, Way};
use cep_core::{
    Time,
    envelope::{EnvelopeError, Format, Part},
};
use serde::{Deserialize, Serialize};

use super::PatternOperator;
use crate::{
    Limits, Operator, RestoreError,
    pattern::{
        blind_spots::BlindSpots,
        history::History,
        report::{KeyReports, Ledger},
        strategies::{Chain, Count, Gated, Merged, Recount, Runs, Search, Shared, Sliding, Strategy, Windows},
    },
    state::{keys::KeyTable, store::Store},
    watch::Tracked,
};

/// One key's state, with what every event touches first. Snapshots depend on the order of these fields too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub(super) struct Key<P> {
    pub partials: P,
    /// How many of its events have mattered. That is all of them for as long as it has strict links or a count window open.
    pub seen: u64,
    pub last_time: Time,
    pub reports: KeyReports,
    pub history: History,
    pub tracked: Option<Box<Tracked>>,
    pub has_idle_timer: bool,
}

/// All that a snapshot holds of one pattern.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct State<S: Strategy> {
    pub strategy: S,
    pub table: KeyTable,
    /// By key id.
    pub(super) keys: Vec<Key<S::State>>,
    pub store: Store,
    pub(super) ledger: Ledger,
}

/// Snapshots depend on the order of these variants. A strategy whose state changes gets a new one, and the old one migrates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Saved {
    Dfa(Box<State<Gated>>),
    Shared(Box<State<Shared>>),
    Search(Box<State<Search>>),
    Runs(Box<State<Runs>>),
    Count(Box<State<Count>>),
    Chain(Box<State<Chain>>),
    Recount(Box<State<Recount>>),
    Merged(Box<State<Merged>>),
    Window(Box<State<Windows>>),
    Sliding(Box<State<Sliding>>),
}

const FORMAT: Format = Format::new("pattern", 2);
const ADDITIONS: Format = Format::new("addition", 1);

/// What few patterns have. It is a part of its own, so that the others need no place for it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Additions {
    has_met_lists: bool,
    throttled: u64,
    /// By key id.
    muted_until: Vec<(usize, Time)>,
    blind_spots: Option<Box<BlindSpots>>,
}

impl Additions {
    pub fn of<S: Strategy>(state: &State<S>, plan: &Plan) -> Self {
        let muted = state.keys.iter().enumerate().filter(|(_, key)| key.reports.is_muted());
        Self {
            has_met_lists: plan.settings.has_lists,
            throttled: state.ledger.throttled,
            blind_spots: state.ledger.blind_spots.clone(),
            muted_until: muted.map(|(id, key)| (id, key.reports.muted_until.0)).collect(),
        }
    }

    pub fn to_part(&self) -> Result<Option<Part>, EnvelopeError> {
        (*self != Self::default()).then(|| ADDITIONS.to_part(self)).transpose()
    }

    /// None if they do not fit.
    fn add_to<S: Strategy>(&self, state: &mut State<S>) -> Option<()> {
        state.ledger.throttled = self.throttled;
        state.ledger.blind_spots.clone_from(&self.blind_spots);
        for &(id, until) in &self.muted_until {
            state.keys.get_mut(id)?.reports.muted_until.0 = until;
        }
        Some(())
    }
}

/// Evaluates an expression on the state, whichever its strategy.
macro_rules! with_state {
    ($saved:expr, $state:ident => $body:expr) => {
        match $saved {
            Saved::Dfa($state) => $body,
            Saved::Shared($state) => $body,
            Saved::Search($state) => $body,
            Saved::Runs($state) => $body,
            Saved::Count($state) => $body,
            Saved::Chain($state) => $body,
            Saved::Recount($state) => $body,
            Saved::Merged($state) => $body,
            Saved::Window($state) => $body,
            Saved::Sliding($state) => $body,
        }
    };
}
pub(super) use with_state;
/// The plan under which state goes on, which is of the strategy that saved it. None if that cannot run the pattern now,
/// as when another pattern has come to need the matches that this one only counted.
pub(super) fn plan_for(
    state: &Saved,
    listed_expired: bool,
    has_lists: bool,
    today: &Plan,
) -> Result<Option<Plan>, RestoreError> {
    let (pattern, settings) = (&today.pattern, today.settings);
    let plan = Plan::new(pattern, Settings { forced_way: Some(state.way()), has_lists, ..settings });
    let is_same_way = plan.way == state.way();
    let lacks_events = !state.way().keeps_events() && !settings.count_only;
    let lacks_timers = settings.expired && !listed_expired;
    if lacks_events || lacks_timers && (!is_same_way || pattern.time_window().is_some()) {
        return Err(RestoreError::OtherSettings(pattern.name.clone()));
    }
    Ok(is_same_way.then_some(plan))
}

impl Saved {
    pub(super) fn to_part(&self, plan: &Plan) -> Result<Part, EnvelopeError> {
        FORMAT.to_part(&(plan.layout().checksum(), plan.settings.expired, self))
    }

    /// Sound state, with its plan.
    pub(super) fn open(parts: &[Part], today: &Plan) -> Result<Option<(Self, Plan)>, RestoreError> {
        let damaged = || RestoreError::Damaged(today.pattern.name.clone());
        let (layout, listed_expired, mut state): (u32, bool, Self) =
            FORMAT.among(parts).ok().flatten().ok_or_else(damaged)?;
        let additions: Additions = ADDITIONS.among(parts).map_err(|_| damaged())?.unwrap_or_default();
        with_state!(&mut state, state => additions.add_to(state)).ok_or_else(damaged)?;
        let Some(plan) = plan_for(&state, listed_expired, additions.has_met_lists, today)? else { return Ok(None) };
        (layout == plan.layout().checksum() && state.is_sound(&plan)).then_some(Some((state, plan))).ok_or_else(damaged)
    }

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
            Self::Window(_) => Way::Window,
            Self::Sliding(_) => Way::Sliding,
        }
    }

    /// The state of a pattern that has seen nothing.
    pub fn empty(plan: &Plan) -> Self {
        fn empty<S: Strategy>(plan: &Plan) -> Box<State<S>> {
            let (table, keys) = (KeyTable::new(plan.pattern.key.len()), vec![Key::default()]);
            Box::new(State { strategy: S::default(), table, keys, store: Store::default(), ledger: Ledger::default() })
        }
        match plan.way {
            Way::Dfa => Self::Dfa(empty(plan)),
            Way::Shared => Self::Shared(empty(plan)),
            Way::Search => Self::Search(empty(plan)),
            Way::Count => Self::Count(empty(plan)),
            Way::Chain => Self::Chain(empty(plan)),
            Way::Recount => Self::Recount(empty(plan)),
            Way::Merged => Self::Merged(empty(plan)),
            Way::Window => Self::Window(empty(plan)),
            Way::Sliding => Self::Sliding(empty(plan)),
            _ => Self::Runs(empty(plan)),
        }
    }

    /// Whether it has the shape that a pattern operator relies on. It comes from a file, so nothing is taken on trust.
    pub fn is_sound(&self, plan: &Plan) -> bool {
        self.way() == plan.way && with_state!(self, state => state.is_sound(plan))
    }

    /// Starts running from sound state.
    pub fn resume(self, plan: Plan, limits: Limits, clock: Time) -> Box<dyn Operator> {
        match self {
            Self::Dfa(state) => PatternOperator::resume(plan, limits, *state, Self::Dfa, clock),
            Self::Shared(state) => PatternOperator::resume(plan, limits, *state, Self::Shared, clock),
            Self::Search(state) => PatternOperator::resume(plan, limits, *state, Self::Search, clock),
            Self::Runs(state) => PatternOperator::resume(plan, limits, *state, Self::Runs, clock),
            Self::Count(state) => PatternOperator::resume(plan, limits, *state, Self::Count, clock),
            Self::Chain(state) => PatternOperator::resume(plan, limits, *state, Self::Chain, clock),
            Self::Recount(state) => PatternOperator::resume(plan, limits, *state, Self::Recount, clock),
            Self::Merged(state) => PatternOperator::resume(plan, limits, *state, Self::Merged, clock),
            Self::Window(state) => PatternOperator::resume(plan, limits, *state, Self::Window, clock),
            Self::Sliding(state) => PatternOperator::resume(plan, limits, *state, Self::Sliding, clock),
        }
    }
}

impl<S: Strategy> State<S> {
    /// The same state under another strategy, given what becomes of one key's partial matches.
    pub(super) fn converted<T: Strategy>(
        self,
        mut convert: impl FnMut(&S, &mut T, S::State, (&Store, &History)) -> T::State,
    ) -> Box<State<T>> {
        let (Self { strategy: old, table, keys, store, ledger }, mut strategy) = (self, T::default());
        let convert = |Key { partials, seen, last_time, reports, history, tracked, has_idle_timer }| {
            let partials = convert(&old, &mut strategy, partials, (&store, &history));
            Key { partials, seen, last_time, reports, history, tracked, has_idle_timer }
        };
        let keys = keys.into_iter().map(convert).collect();
        Box::new(State { strategy, table, keys, store, ledger })
    }

    fn is_sound(&self, plan: &Plan) -> bool {
        let key_is_sound = |key: &Key<S::State>| {
            key.seen < u64::MAX / 2
                && key.reports.floor <= key.seen
                && self.store.has_all(key.history.entries())
                && key.reports.waiting.as_ref().is_none_or(|waiting| waiting.is_sound(plan, &self.store))
        };
        self.table.is_sound(plan.pattern.key.len())
            && self.keys.len() == self.table.id_limit()
            && self.keys.iter().all(key_is_sound)
            && self.ledger.timers.iter().all(|(_, id, _)| self.table.contains(id))
            && self.strategy.is_sound(plan, &self.store, self.keys.iter().map(|key| &key.partials))
    }
}
