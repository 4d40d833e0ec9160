//! The running state of one pattern's forecasts.

use std::borrow::Cow;

use cep_automata::Rules;
use cep_core::Time;
use cep_runtime::{KeyId, Match, Matcher, Observation};
use serde::{Deserialize, Serialize};

use crate::{
    Forecast, Model, ModelError, Recording, Score, Settings,
    features::{MISSING, Memory},
    ledger::{ForecastLedger, OpenForecast},
    recording::Happening,
    suffix_tree::{ContextId, ROOT},
    table::ForecastTable,
};

const KEPT: usize = Settings::MAX_ORDER;

/// Turns what a [`Matcher`] observes of one pattern into forecasts, and scores them as outcomes become known.
///
/// The `portent` crate's engine drives one for each model that it is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forecaster {
    model: Model,
    /// Counts swaps. A key whose own differs has a context of an earlier model.
    #[serde(skip)]
    generation: u64,
    keys: Vec<KeyState>,
    /// What was settled before the current period, and in it.
    earlier: Score,
    period: Score,
    recording: Option<Recording>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct KeyState {
    /// The generation of the model that the context belongs to. It is not saved, since it can be rebuilt.
    #[serde(skip)]
    context: Option<(u64, ContextId)>,
    /// A ring of the last events' feature rows, of which `held` are filled and the next goes to `cursor`.
    rows: Vec<f32>,
    minterms: [u32; KEPT],
    held: u8,
    cursor: u8,
    was_positive: bool,
    memory: Memory,
    ledger: ForecastLedger,
}

impl KeyState {
    /// Reads the key's last rows under a model that has not seen them.
    #[cold]
    fn rebuild_context(&mut self, table: &ForecastTable) -> ContextId {
        self.rows.resize(KEPT * table.width, MISSING);
        (self.held, self.cursor) = (self.held.min(KEPT as u8), self.cursor % KEPT as u8);
        let slots = (1..=usize::from(self.held)).rev().map(|back| (usize::from(self.cursor) + KEPT - back) % KEPT);
        slots.fold(ROOT, |context, slot| table.step(context, self.minterms[slot], &self.rows[slot * table.width..]))
    }
}

impl Forecaster {
    /// A forecaster that has seen nothing.
    pub fn new(model: Model) -> Self {
        Self {
            model,
            generation: 0,
            keys: Vec::new(),
            earlier: Score::default(),
            period: Score::default(),
            recording: None,
        }
    }

    /// Has a matcher of these rules report what this forecaster needs. Its sink must pass that on to
    /// [`observe`](Self::observe), [`on_match`](Self::on_match) and [`on_key_end`](Self::on_key_end).
    pub fn watch(&self, rules: &Rules, matcher: &mut Matcher) -> Result<(), ModelError> {
        let task = self.model.task();
        let other_rules = || ModelError::OtherRules { pattern: task.pattern().to_owned() };
        task.check(rules)?;
        // Features may use a `let` that the pattern does not, so they are read under the model's own rules.
        let own = cep_automata::Compiler::new().functions(rules.functions().clone()).parse(task.source())?;
        let features = task.layout().expressions(&own)?;
        // A model of release 0.1 may have learned a smaller alphabet than today's.
        for version_1 in [None, Some(task.definition().fingerprint.as_str())] {
            let progress = matcher.watch_as(task.pattern(), &features, version_1).ok_or_else(other_rules)?;
            if (progress.layout(), progress.states(), progress.minterms(), progress.dfa().is_some())
                == (task.definition().numbering, task.states(), task.minterms(), task.transitions().is_some())
            {
                return Ok(());
            }
        }
        let because = "with this model, which was trained on another automaton of it, \
                       under another `max_dfa_states` or by another release; train it again";
        Err(ModelError::unsupported(task.pattern(), because))
    }

    /// The model in use.
    #[inline]
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Puts in another model of the same [`Task`](crate::Task), and returns the old one.
    ///
    /// It takes the same time however many keys there are. Open forecasts stay, and are scored as they were
    /// issued; each key's context is rebuilt at its next event.
    pub fn swap(&mut self, model: Model) -> Result<Model, ModelError> {
        if model.task() != self.model.task() {
            return Err(ModelError::OtherTask { pattern: model.task().pattern().to_owned() });
        }
        self.generation += 1;
        Ok(std::mem::replace(&mut self.model, model))
    }

    /// The forecast for an event.
    #[inline]
    pub fn observe<'a>(&'a mut self, seen: &Observation<'a>) -> Forecast<'a> {
        let (id, time, state, minterm) = (seen.key_id().index(), seen.time(), seen.progress(), seen.minterm() as u32);
        if id >= self.keys.len() {
            self.keys.resize_with(id + 1, KeyState::default);
        }
        if seen.matched() {
            self.note_match(id, time);
        }
        let (task, table, key) = (self.model.task(), self.model.table(), &mut self.keys[id]);
        let before = match key.context {
            Some((generation, context)) if generation == self.generation => context,
            _ => key.rebuild_context(table),
        };

        let slot = usize::from(key.cursor);
        let row = &mut key.rows[slot * table.width..][..table.width];
        task.layout().extract(seen, &mut key.memory, row);
        key.minterms[slot] = minterm;
        key.cursor = if slot + 1 == KEPT { 0 } else { key.cursor + 1 };
        key.held = (key.held + 1).min(KEPT as u8);
        if let Some(recording) = &mut self.recording {
            recording.push_event(time, id as u32, minterm, state, row);
        }

        let context = table.step(before, minterm, row);
        key.context = Some((self.generation, context));
        let outlook = *table.outlook(state, context);
        let is_positive = outlook.probability >= self.model.settings().threshold;
        key.ledger.open(OpenForecast { time, outlook, is_positive }, task.horizon(), &mut self.period);
        Forecast {
            model: Cow::Borrowed(&self.model),
            key: Cow::Borrowed(seen.key()),
            row: seen.row(),
            time,
            probability: outlook.probability,
            state,
            context,
            is_positive,
            was_positive: std::mem::replace(&mut key.was_positive, is_positive),
        }
    }

    /// Takes note of a match of the pattern, which a deadline may have brought between events.
    pub fn on_match(&mut self, found: &Match<'_>) {
        let id = found.key_id().index();
        if self.keys.get(id).is_some_and(|key| key.held > 0) {
            self.note_match(id, found.time());
        }
    }

    fn note_match(&mut self, id: usize, time: Time) {
        let key = &mut self.keys[id];
        key.ledger.hit(time, self.model.task().horizon(), &mut self.period);
        key.memory.note_match(time);
        if let Some(recording) = &mut self.recording {
            recording.push(time, id as u32, Happening::Match);
        }
    }

    /// Settles the open forecasts of a key that has ended, and forgets it.
    pub fn on_key_end(&mut self, id: KeyId, time: Time) {
        let Some(key) = self.keys.get_mut(id.index()) else { return };
        key.ledger.miss(&mut self.period);
        key.memory.clear();
        (key.context, key.held, key.was_positive) = (None, 0, false);
        if let Some(recording) = &mut self.recording {
            recording.push(time, id.index() as u32, Happening::KeyEnd);
        }
    }

    /// Forgets keys that another share of the pattern goes on with. One share keeps the score so far.
    pub fn drop_keys(&mut self, ids: &[KeyId], keeps_score: bool) {
        ids.iter().for_each(|id| _ = self.keys.get_mut(id.index()).map(std::mem::take));
        if !keeps_score {
            (self.earlier, self.period) = Default::default();
        }
    }

    /// Takes over the score and the keys of another share of the pattern, given the old and the new id of each.
    pub fn absorb(&mut self, other: &mut Self, moved: &[(KeyId, KeyId)]) {
        self.earlier.merge(&other.earlier);
        self.period.merge(&other.period);
        for (old, new) in moved {
            self.keys.resize_with(self.keys.len().max(new.index() + 1), KeyState::default);
            let key = other.keys.get_mut(old.index()).map(std::mem::take).unwrap_or_default();
            self.keys[new.index()] = KeyState { context: None, ..key };
        }
    }

    /// The score of all forecasts so far. `now` must be no later than the matcher's clock.
    pub fn score(&self, now: Time) -> Score {
        let mut score = self.earlier.clone();
        score.merge(&self.period);
        for key in &self.keys {
            let mut ledger = key.ledger.clone();
            ledger.pass_time(now, self.model.task().horizon(), &mut score);
            score.add_unscored(ledger.len());
        }
        score
    }

    /// The score of the forecasts that were settled since the last call. `now` must be no later than the matcher's clock.
    pub fn take_period(&mut self, now: Time) -> Score {
        let horizon = self.model.task().horizon();
        self.keys.iter_mut().for_each(|key| key.ledger.pass_time(now, horizon, &mut self.period));
        self.earlier.merge(&self.period);
        std::mem::take(&mut self.period)
    }

    /// Leaves every forecast so far out of the score, as at the end of a warm-up. A key's next positive forecast is an alert.
    pub fn restart_score(&mut self) {
        for key in &mut self.keys {
            key.ledger.forget();
            key.was_positive = false;
        }
        (self.earlier, self.period) = Default::default();
    }

    /// Starts to keep a [`Recording`], unless it does already.
    pub fn start_recording(&mut self) {
        self.recording.get_or_insert_default();
    }

    /// Whether it keeps a recording.
    pub fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    /// Stops keeping a recording, and drops what was not taken.
    pub fn stop_recording(&mut self) {
        self.recording = None;
    }

    /// What was recorded since the last call. `now` must be no later than the matcher's clock.
    pub fn take_recording(&mut self, now: Time) -> Recording {
        let mut recording = self.recording.as_mut().map(std::mem::take).unwrap_or_default();
        recording.know_until(now);
        recording
    }
}
