//! The running state of one model's forecasts.

use std::{borrow::Cow, collections::BTreeSet};

use cep_automata::Rules;
use cep_core::Time;
use cep_runtime::{KeyId, Match, Matcher, Observation};
use serde::{Deserialize, Serialize};

use crate::{
    Alerting, Forecast, Model, ModelError, Recording, Score,
    alerting::{AlertState, Cooling},
    features::{Memory, reading::SourceReader, source::hash_of},
    ledger::{Book, ForecastLedger},
    predictor::Input,
    recent_rows::RecentRows,
    recording::Happening,
    suffix::ContextId,
    version_1::added,
    warm_start::WarmStart,
};

/// Turns what a [`Matcher`] observes of one pattern into forecasts, and scores them as outcomes become known.
///
/// The `portent` crate's engine drives one for each model that it is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forecaster {
    model: Model,
    keys: Vec<KeyState>,
    /// What was settled before the current period, and in it.
    earlier: Score,
    period: Book,
    recording: Option<Recording>,
    /// The hashes of the keys that have had their warm start. One that ends and comes again starts afresh.
    #[serde(deserialize_with = "added")]
    warmed: BTreeSet<u64>,
    #[serde(deserialize_with = "added")]
    cooling: Cooling,
    #[serde(skip)]
    setup: Setup,
}

/// What is given or rebuilt at each start.
#[derive(Clone, Debug, Default)]
struct Setup {
    /// Counts swaps. A key whose own differs has a context of an earlier model.
    generation: u64,
    alerting: Alerting,
    reader: SourceReader,
    /// Whether the pattern is forecast at other horizons too.
    names_horizon: bool,
    /// The latest event's, with rates in the place of labels.
    row: Vec<f32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct KeyState {
    /// The generation of the model that the context belongs to. It is not saved, since it can be rebuilt.
    #[serde(skip)]
    context: Option<(u64, ContextId)>,
    rows: RecentRows,
    alerts: AlertState,
    memory: Memory,
    ledger: ForecastLedger,
}

impl KeyState {
    #[inline]
    fn is_live(&self) -> bool {
        !self.rows.is_empty()
    }
}

impl Forecaster {
    /// A forecaster that has seen nothing.
    pub fn new(model: Model) -> Self {
        Self {
            model,
            keys: Vec::new(),
            earlier: Score::default(),
            period: Book::default(),
            recording: None,
            warmed: BTreeSet::new(),
            cooling: Cooling::default(),
            setup: Setup::default(),
        }
    }

    /// Has a matcher of these rules report what the forecasters of one pattern need. Its sink must pass that on to
    /// [`observe`](Self::observe), [`on_match`](Self::on_match) and [`on_key_end`](Self::on_key_end) of each.
    pub fn watch(of_pattern: &mut [Self], rules: &Rules, matcher: &mut Matcher) -> Result<(), ModelError> {
        let (mut features, names_horizon) = (Vec::new(), of_pattern.len() > 1);
        for Self { model, setup, .. } in &mut *of_pattern {
            let task = model.task();
            task.check(rules)?;
            // Features may use a `let` that the pattern does not, so they are read under the model's own rules.
            let own_rules = cep_automata::Compiler::new().functions(rules.functions().clone()).parse(task.source())?;
            setup.reader = SourceReader::new(task.layout(), &own_rules, &mut features)?;
            (setup.names_horizon, setup.row) = (names_horizon, vec![0.0; task.layout().width()]);
        }
        let features = Vec::from_iter(features.iter().map(|feature| rules.variables().bind(feature)));
        let Some(task) = of_pattern.first().map(|first| first.model.task()) else { return Ok(()) };
        let other_rules = || ModelError::OtherRules { pattern: task.pattern().to_owned() };
        // A model of release 0.1 may have learned a smaller alphabet than today's.
        for version_1 in [None, Some(task.definition().fingerprint.as_str())] {
            let progress = matcher.watch_as(task.pattern(), &features, version_1).ok_or_else(other_rules)?;
            if of_pattern.iter().all(|forecaster| forecaster.model.task().is_of(&progress)) {
                return Ok(());
            }
        }
        let because = "with this model, which was trained on another automaton of it, \
                       under another `max_dfa_states` or by another release; train it again";
        Err(ModelError::unsupported(task.pattern(), because))
    }

    /// Says how probabilities become alerts from now on.
    pub fn set_alerting(&mut self, alerting: Alerting) {
        self.setup.alerting = alerting;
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
        self.setup.generation += 1;
        Ok(std::mem::replace(&mut self.model, model))
    }

    /// The forecast for an event.
    #[inline]
    pub fn observe<'a>(&'a mut self, seen: &Observation<'a>) -> Forecast<'a> {
        let (id, time, state, minterm) = (seen.key_id().index(), seen.time(), seen.progress(), seen.minterm() as u32);
        if !self.keys.get(id).is_some_and(KeyState::is_live) {
            self.start_key(id, seen);
        }
        if seen.matched() {
            self.note_match(id, time);
        }
        let Setup { generation, alerting, ref mut reader, names_horizon, row: ref mut spare, .. } = self.setup;
        let (task, predictor, key) = (self.model.task(), self.model.predictor(), &mut self.keys[id]);
        let mut context = match key.context {
            Some((its_generation, context)) if its_generation == generation => context,
            _ => key.rows.context(&self.model, spare.len()),
        };

        let mut row = key.rows.next(minterm, spare.len());
        task.layout().extract(reader.read(seen, &mut key.memory), task.pace().unit, &mut key.memory, row);
        if let Some(recording) = &mut self.recording {
            recording.push_event(time, id as u32, minterm, state, row);
        }
        if self.model.reads_labels() {
            spare.copy_from_slice(row);
            self.model.read_labels(spare);
            row = spare;
        }
        let outlook = predictor.predict(&mut context, Input { minterm, state, row });
        key.context = Some((generation, context));

        let is_positive = outlook.probability >= alerting.threshold.unwrap_or(self.model.settings().threshold);
        let marks = key.alerts.next(is_positive, time, alerting.cool_down);
        key.ledger.open(time, outlook, is_positive, marks, task, &mut self.period);
        Forecast {
            model: Cow::Borrowed(&self.model),
            key: Cow::Borrowed(seen.key()),
            features: Cow::Borrowed(row),
            row: seen.row(),
            time,
            outlook,
            state,
            context,
            is_positive,
            is_alert: marks.is_alert,
            names_horizon,
        }
    }

    #[inline(never)]
    fn start_key(&mut self, id: usize, seen: &Observation<'_>) {
        self.keys.resize_with(self.keys.len().max(id + 1), KeyState::default);
        let hash = hash_of(seen.key());
        self.keys[id].alerts = self.cooling.start_key(hash);
        match self.model.warm_start().memory(self.model.task(), hash, seen.time()) {
            Some(memory) if self.warmed.insert(hash) => self.keys[id].memory.clone_from(memory),
            _ => self.keys[id].memory.restart(hash),
        }
    }

    /// Takes note of a match of the pattern, which a deadline may have brought between events.
    pub fn on_match(&mut self, found: &Match<'_>) {
        let id = found.key_id().index();
        if self.keys.get(id).is_some_and(KeyState::is_live) {
            self.note_match(id, found.time());
        }
    }

    fn note_match(&mut self, id: usize, time: Time) {
        let (task, key) = (self.model.task(), &mut self.keys[id]);
        key.ledger.hit(time, task, &mut self.period);
        key.memory.note_match(time, task.pace().unit);
        if let Some(recording) = &mut self.recording {
            recording.push(time, id as u32, Happening::Match);
        }
    }

    /// Settles the open forecasts of a key that has ended, and forgets it.
    pub fn on_key_end(&mut self, id: KeyId, time: Time) {
        let Some(key) = self.keys.get_mut(id.index()) else { return };
        key.ledger.end(&mut self.period);
        self.cooling.end_key(
            key.memory.key_hash(),
            std::mem::take(&mut key.alerts),
            time,
            self.setup.alerting.cool_down,
        );
        key.memory.restart(0);
        key.rows.clear();
        key.context = None;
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
        self.period.score.merge(&other.period.score);
        self.warmed.append(&mut other.warmed);
        self.cooling.absorb(&other.cooling);
        for (old, new) in moved {
            self.keys.resize_with(self.keys.len().max(new.index() + 1), KeyState::default);
            let key = other.keys.get_mut(old.index()).map(std::mem::take).unwrap_or_default();
            self.keys[new.index()] = KeyState { context: None, ..key };
        }
    }

    /// The score of all forecasts so far. `now` must be no later than the matcher's clock.
    pub fn score(&self, now: Time) -> Score {
        let mut book = Book { score: self.earlier.clone(), outcomes: None };
        book.score.merge(&self.period.score);
        self.keys.iter().for_each(|key| key.ledger.clone().abandon(now, self.model.task(), &mut book));
        book.score
    }

    /// The score of the forecasts that were settled since the last call. `now` must be no later than the matcher's clock.
    pub fn take_period(&mut self, now: Time) -> Score {
        self.pass_time(now);
        self.earlier.merge(&self.period.score);
        std::mem::take(&mut self.period.score)
    }

    fn pass_time(&mut self, now: Time) {
        self.keys.iter_mut().for_each(|key| key.ledger.pass_time(now, self.model.task(), &mut self.period));
    }

    /// Leaves every forecast so far out of the score, as at the end of a warm-up. A key's next positive forecast is an alert.
    pub fn restart_score(&mut self) {
        for key in self.keys.iter_mut().filter(|key| key.is_live()) {
            key.ledger.forget();
            key.alerts = AlertState::default();
        }
        (self.earlier, self.period.score, self.cooling) = Default::default();
        self.period.outcomes.iter_mut().for_each(Vec::clear);
    }

    /// Starts to keep the outcome of each forecast.
    pub fn keep_outcomes(&mut self) {
        self.period.outcomes.get_or_insert_default();
    }

    /// Whether a match followed each forecast, if that is known at `now`, which must be no later than the matcher's clock.
    pub fn outcomes(&mut self, now: Time) -> &[Option<bool>] {
        self.pass_time(now);
        self.period.outcomes.as_deref().unwrap_or_default()
    }

    /// What the keys remember, for a model that is trained up to this time.
    pub(crate) fn into_warm_start(self, end: Time) -> WarmStart {
        WarmStart::new(self.model.task(), end, self.keys.into_iter().map(|key| key.memory))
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
