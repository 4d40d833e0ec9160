//! From rules and past events to a model.

use std::sync::Arc;

use cep_automata::{
    Rules,
    automaton::Pattern,
    matcher::{KeyId, Limits, Match, Matcher, Observation, Options, Progress, Sink},
};
use cep_core::{Batch, EventConverter, Text, Time};
use serde::Serialize;

use crate::{
    CoordinateSearch, Features, Forecaster, Goal, Horizon, Model, Recording, Study, Task, TrainError, Tuner,
    features::Layout,
    survey::Survey,
    task::{Definition, fingerprint},
    waiting::Transitions,
};

/// Learns and tunes the [`Model`] of a pattern.
///
/// ```
/// use cep_automata::Rules;
/// use cep_pst::{Horizon, Trainer};
///
/// #[derive(serde::Serialize)]
/// struct Gauge { time: u32, level: u32 }
///
/// let rules = Rules::parse("pattern Full { match event(level < 19) then event(level >= 19)  select strict }")?;
/// let history: Vec<_> = (0..2000).map(|time| Gauge { time, level: time % 20 }).collect();
/// let model = Trainer::new(&rules, Horizon::events(3)).fit(&history)?;
/// assert_eq!(model.validation().mcc(), Some(1.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Trainer {
    rules: Rules,
    horizon: Horizon,
    pattern: Option<String>,
    features: Features,
    ignored: Vec<Text>,
    goal: Goal,
    limits: Limits,
    converter: EventConverter,
    tuner: Arc<dyn Tuner>,
}

impl Trainer {
    /// A trainer for the only pattern of some rules.
    pub fn new(rules: &Rules, horizon: Horizon) -> Self {
        Self {
            rules: rules.clone(),
            horizon,
            pattern: None,
            features: Features::default(),
            ignored: Vec::new(),
            goal: Goal::default(),
            limits: Limits::default(),
            converter: EventConverter::new(),
            tuner: Arc::new(CoordinateSearch),
        }
    }

    /// Names the pattern, where the rules have several.
    #[must_use]
    pub fn pattern(self, name: &str) -> Self {
        Self { pattern: Some(name.to_owned()), ..self }
    }

    /// Says what the alphabet is made from.
    #[must_use]
    pub fn features(self, features: Features) -> Self {
        Self { features, ..self }
    }

    /// Keeps fields from the alphabet, such as those that will not be known in time.
    #[must_use]
    pub fn ignore(mut self, fields: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.ignored.extend(fields.into_iter().map(Into::into));
        self
    }

    /// Says what to tune for.
    #[must_use]
    pub fn goal(self, goal: Goal) -> Self {
        Self { goal, ..self }
    }

    /// Sets the limits under which the history is matched.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Says how [`fit`](Self::fit) finds the time in a host's own events.
    #[must_use]
    pub fn converter(self, converter: EventConverter) -> Self {
        Self { converter, ..self }
    }

    /// Replaces the search for settings, which is otherwise [`CoordinateSearch`].
    #[must_use]
    pub fn tuner(self, tuner: impl Tuner + 'static) -> Self {
        Self { tuner: Arc::new(tuner), ..self }
    }

    /// Trains on a host's own events, in any order.
    pub fn fit(&self, history: impl IntoIterator<Item = impl Serialize>) -> Result<Model, TrainError> {
        let (mut converter, mut batch) = (self.converter.clone(), Batch::default());
        for (index, event) in history.into_iter().enumerate() {
            batch.push(converter.convert(&event).map_err(|cause| TrainError::Event { index, cause })?);
        }
        if !batch.times().is_sorted() {
            let mut order: Vec<usize> = (0..batch.len()).collect();
            order.sort_by_key(|&index| batch.times()[index]);
            let rows = order.iter().map(|&index| index as u64 + 1).collect();
            batch = batch.select(order).with_rows(rows).expect("there is a row for each event");
        }
        self.fit_batches(&[batch])
    }

    /// Trains on events that are in time order.
    pub fn fit_batches(&self, history: &[Batch]) -> Result<Model, TrainError> {
        let (task, recording) = self.record(history)?;
        match Study::new(&task, &recording) {
            Ok(study) => Ok(study.tune(&*self.tuner)),
            // A field that the events lack is then the likeliest cause.
            Err(error @ (TrainError::TooFewEvents { .. } | TrainError::TooFewMatches { .. })) => {
                if history.iter().any(|batch| !batch.is_empty()) {
                    self.rules.subset(&[task.pattern()]).check_fields(&fields_of(history))?;
                }
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    /// Chooses the features and matches the events, which is all that a [`Study`] needs.
    pub fn record(&self, history: &[Batch]) -> Result<(Task, Recording), TrainError> {
        let pattern = self.chosen_pattern()?;
        let rules = self.rules.subset(&[&pattern.name]);
        if rules.is_uncertain() {
            return Err(TrainError::Uncertain { pattern: pattern.name.to_string() });
        }
        if self.horizon.is_empty() {
            return Err(TrainError::EmptyHorizon);
        }
        if !self.goal.is_valid() {
            return Err(TrainError::Goal);
        }
        let matcher = Matcher::new(&rules, Options::default().limits(self.limits));

        let mut survey = Survey::new(&self.rules, pattern, &self.features)?;
        let (progress, _) = replay(matcher.clone(), pattern, &[], history, &mut survey)?;
        let layout = survey.layout(&fields_of(history), &self.ignored)?;
        let expressions = layout.expressions(&self.rules)?;
        let task = self.task(pattern, &progress, layout);

        // Training sees the stream through the very code that will forecast it.
        let mut recorder = Recorder(Forecaster::new(Model::blank(&task)));
        recorder.0.start_recording();
        let (_, end) = replay(matcher, pattern, &expressions, history, &mut recorder)?;
        Ok((task, recorder.0.take_recording(end)))
    }

    fn chosen_pattern(&self) -> Result<&Pattern, TrainError> {
        let patterns = self.rules.patterns();
        let chosen = match &self.pattern {
            Some(name) => self.rules.pattern(name),
            None => patterns.first().filter(|_| patterns.len() == 1),
        };
        let known = || patterns.iter().map(|pattern| pattern.name.to_string()).collect();
        chosen
            .map(|pattern| &**pattern)
            .ok_or_else(|| TrainError::WhichPattern { asked: self.pattern.clone(), known: known() })
    }

    fn task(&self, pattern: &Pattern, progress: &Progress, layout: Layout) -> Task {
        let (states, minterms) = (0..progress.states() as u32, 0..progress.minterms());
        let transitions = progress.dfa().map(|dfa| Transitions {
            next: states
                .clone()
                .flat_map(|state| minterms.clone().map(move |minterm| dfa.next(state, minterm)))
                .collect(),
            is_accepting: states.clone().map(|state| dfa.is_accepting(state)).collect(),
        });
        let describe = |minterm| progress.alphabet().map_or("any event".to_owned(), |all| all.describe(minterm));
        Task::new(Definition {
            rules: self.rules.source().to_owned(),
            pattern: pattern.name.to_string(),
            fingerprint: fingerprint(&self.rules, &pattern.name),
            key: pattern.key.iter().map(|field| field.name.clone()).collect(),
            horizon: self.horizon,
            goal: self.goal,
            layout,
            states: states.map(|state| progress.describe(state)).collect(),
            minterms: minterms.map(describe).collect(),
            transitions,
        })
    }
}

impl std::fmt::Debug for Trainer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Trainer").field("rules", &self.rules).field("horizon", &self.horizon).finish_non_exhaustive()
    }
}

/// Runs the history past a sink that watches the pattern, and says at what time it ended.
fn replay(
    mut matcher: Matcher,
    pattern: &Pattern,
    features: &[cep_core::expr::Expr],
    history: &[Batch],
    sink: &mut dyn Sink,
) -> Result<(Progress, Time), TrainError> {
    let progress = matcher.watch(&pattern.name, features).expect("the matcher was made from the pattern's rules");
    let mut earlier = 0;
    for batch in history {
        matcher.push_batch(batch, 0..batch.len(), sink).map_err(|refusal| TrainError::Refused {
            row: batch.row(refusal.index).unwrap_or((earlier + refusal.index + 1) as u64),
            cause: Box::new(refusal.error),
        })?;
        earlier += batch.len();
    }
    Ok((progress, matcher.clock()))
}

fn fields_of(history: &[Batch]) -> Vec<Text> {
    let mut fields: Vec<Text> = history.iter().flat_map(|batch| batch.schema().names()).cloned().collect();
    fields.sort_unstable();
    fields.dedup();
    fields
}

struct Recorder(Forecaster);

impl Sink for Recorder {
    fn on_match(&mut self, found: Match<'_>) {
        if found.pattern() == self.0.model().task().pattern() {
            self.0.on_match(&found);
        }
    }

    fn on_observation(&mut self, observation: &Observation<'_>) {
        self.0.observe(observation);
    }

    fn on_key_end(&mut self, _pattern: &str, key: KeyId, time: Time) {
        self.0.on_key_end(key, time);
    }
}
