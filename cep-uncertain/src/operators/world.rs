//! What the operators of one set of rules share, and what each needs to report a match.

use std::sync::{Arc, Mutex, PoisonError};

use cep_core::{
    EventRef,
    envelope::{EnvelopeError, Format, Part},
    expr::Functions,
};
use cep_runtime::Options;

use crate::{
    Method, Uncertainty,
    bayes::Reliability,
    chance::{Chance, Solver, shared::Shared},
    confidence::reaches,
    readings::{Ids, Readings, Seen, owned},
};

/// Holds the count of matches, and the next id of a variable.
pub(crate) const WEIGHTS: Format = Format::new("weights", 1);

/// The unknown truth behind a stream. One event has the same variables in every pattern, so that a pattern built on
/// others knows which readings their matches share.
#[derive(Debug)]
pub(crate) struct World {
    pub readings: Readings,
    pub ids: Ids,
    pub method: Method,
    pub solver: Solver,
    pub functions: Functions,
    /// The newest event that was given variables, and its row.
    newest: Mutex<Option<(u64, Shared<Seen>)>>,
}

impl World {
    pub fn new(readings: Readings, settings: &Uncertainty, functions: &Functions) -> Self {
        let (method, solver, functions) = (settings.method, settings.solver, functions.clone());
        Self { readings, ids: Ids::default(), method, solver, functions, newest: Mutex::default() }
    }

    /// An event of the input, with its variables.
    pub fn see(&self, event: EventRef<'_>, row: u64) -> Shared<Seen> {
        let mut newest = self.newest.lock().unwrap_or_else(PoisonError::into_inner);
        newest.take_if(|(seen, _)| *seen != row);
        let see = || Shared::new(self.readings.see(owned(event, row), &self.ids, self.method == Method::Exact));
        newest.get_or_insert_with(|| (row, see())).1.clone()
    }
}

/// What one pattern weighs its candidates with.
#[derive(Clone, Debug)]
pub(crate) struct Weights {
    pub world: Arc<World>,
    pub reliability: Reliability,
    pub counter: Counter,
}

/// Decides which candidates are matches, and counts them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counter {
    confidence: f64,
    /// False if matches are only counted.
    pub delivers: bool,
    pub matches: u128,
}

impl Weights {
    pub fn new(world: &Arc<World>, reliability: Reliability, confidence: f64, options: &Options) -> Self {
        let counter = Counter { confidence, delivers: !options.is_count_only(), matches: 0 };
        Self { world: Arc::clone(world), reliability, counter }
    }

    pub fn save(&self) -> Result<Part, EnvelopeError> {
        WEIGHTS.to_part(&(self.counter.matches, self.world.ids.peek()))
    }

    /// These, going on from saved ones. New variables then differ from all that the saved state has.
    pub fn restore(&self, parts: &[Part]) -> Option<Self> {
        let (matches, next_id): (u128, u64) = WEIGHTS.among(parts).ok()??;
        self.world.ids.skip_to(next_id);
        Some(Self { counter: Counter { matches, ..self.counter }, ..self.clone() })
    }
}

impl Counter {
    /// A candidate's chance, given that of its events and of its rule, if that is enough.
    #[inline]
    pub fn accept(&mut self, of_events: Chance, of_rule: f64) -> Option<Chance> {
        let chance = of_events.and(Chance::new(of_rule, 1.0 - of_rule));
        reaches(chance.yes, self.confidence).then(|| {
            self.matches = self.matches.saturating_add(1);
            chance
        })
    }
}
