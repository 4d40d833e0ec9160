//! From rules and past events to a model.

use std::{fmt, ops::ControlFlow, sync::Arc};

use cep_automata::{Rules, automaton::Pattern};
use cep_core::{Batch, EventConverter, Listener, Text, TimeUnit};
use cep_runtime::{Limits, Matcher, Options};
use serde::Serialize;

use crate::{
    Approach, Features, Goal, Horizon, LeftOut, Method, Model, Recording, Settings, Study, Task, TrainError,
    TrainingProgress, Tuner,
    features::survey::FieldSurvey,
    history::{Surveyor, TrainingHistory},
    pace::PaceSurvey,
    progress::{FITTING, SEARCHING, SURVEYING, tell},
    tuner::CoordinateSearch,
    warm_start::WarmStart,
};

/// Learns and tunes the [`Model`] of a pattern.
///
/// ```
/// # mod portent { pub use cep_automata::Rules; pub use cep_pst as forecast; }
/// use portent::{Rules, forecast::{Horizon, Trainer}};
///
/// #[derive(serde::Serialize)]
/// struct Gauge { time: u32, level: u32 }
/// let gauge = |time| Gauge { time, level: time % 20 };
///
/// let rules = Rules::parse("pattern Full { match event(level < 19) then event(level >= 19)  select strict }")?;
/// let model = Trainer::new(&rules, Horizon::events(3)).fit((0..2000).map(gauge))?;
/// assert_eq!(model.validation().mcc(), Some(1.0));
///
/// // A model of later events, which can take the first one's place in a running engine.
/// let successor = Trainer::for_task(&rules, model.task()).fit((2000..4000).map(gauge))?;
/// assert_eq!(successor.task(), model.task());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Trainer {
    rules: Rules,
    horizon: Horizon,
    pattern: Option<String>,
    features: Features,
    ignored: Vec<Text>,
    goal: Goal,
    approach: Approach,
    /// That of the model to be succeeded.
    task: Option<Task>,
    limits: Limits,
    converter: EventConverter,
    choice: Choice,
    listener: Listener<TrainingProgress>,
}

/// What matching the history has given.
struct Recorded {
    task: Task,
    recording: Recording,
    warm_start: WarmStart,
    left_out: Vec<LeftOut>,
}

/// Where a model's settings come from.
#[derive(Clone)]
enum Choice {
    Searched(Arc<dyn Tuner>),
    Given(Settings),
}

impl Trainer {
    /// A trainer for the only pattern of some rules. Uncertain ones are taken [as read](Rules::as_read).
    pub fn new(rules: &Rules, horizon: Horizon) -> Self {
        Self {
            rules: rules.as_read(),
            horizon,
            pattern: None,
            features: Features::default(),
            ignored: Vec::new(),
            goal: Goal::default(),
            approach: Approach { method: Method::Auto, seed: 0 },
            task: None,
            limits: Limits::default(),
            converter: EventConverter::new(),
            choice: Choice::Searched(Arc::new(CoordinateSearch)),
            listener: Listener::default(),
        }
    }

    /// A trainer of successors: models that `Engine::swap_model` takes in the place of one that has this task.
    /// The task fixes the pattern, the horizon, the goal and the features to choose from.
    pub fn for_task(rules: &Rules, task: &Task) -> Self {
        let trainer = Self::new(rules, task.horizon()).pattern(task.pattern()).goal(task.goal());
        Self { task: Some(task.clone()), ..trainer }
    }

    /// Names the pattern, where the rules have several.
    pub fn pattern(self, name: &str) -> Self {
        Self { pattern: Some(name.to_owned()), ..self }
    }

    /// Chooses the method, which validation otherwise does.
    pub fn method(self, method: Method) -> Self {
        Self { approach: Approach { method, ..self.approach }, ..self }
    }

    /// Seeds the random choices of boosting.
    pub fn seed(self, seed: u64) -> Self {
        Self { approach: Approach { seed, ..self.approach }, ..self }
    }

    /// Says what to learn from.
    pub fn features(self, features: Features) -> Self {
        Self { features, ..self }
    }

    /// Keeps fields from the model, such as those that will not be known in time.
    pub fn ignore(mut self, fields: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.ignored.extend(fields.into_iter().map(Into::into));
        self
    }

    /// Says what to tune for.
    pub fn goal(self, goal: Goal) -> Self {
        Self { goal, ..self }
    }

    /// Sets the limits under which the history is matched.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The field that holds the time of a value given to [`fit`](Self::fit). It is `time` by default.
    pub fn time_field(self, name: impl Into<Text>) -> Self {
        Self { converter: self.converter.time_field(name), ..self }
    }

    /// The unit of that field, if it is a number. By default it is seconds, unless the number looks like a finer epoch time.
    pub fn time_unit(self, unit: TimeUnit) -> Self {
        Self { converter: self.converter.time_unit(unit), ..self }
    }

    /// Replaces the search for a suffix tree's settings, which otherwise tries about twenty, changing one at a time.
    pub fn tuner(self, tuner: impl Tuner + 'static) -> Self {
        Self { choice: Choice::Searched(Arc::new(tuner)), ..self }
    }

    /// Fits these settings, their threshold too, instead of searching for the best.
    pub fn settings(self, settings: Settings) -> Self {
        Self { choice: Choice::Given(settings), ..self }
    }

    /// Calls `report` as the events are read and after each few settings or trees. It cancels by breaking.
    pub fn on_progress(self, report: impl FnMut(TrainingProgress) -> ControlFlow<()> + Send + 'static) -> Self {
        Self { listener: Listener::new(report), ..self }
    }

    /// Trains on a host's own events, in any order.
    ///
    /// # Errors
    ///
    /// As [`fit_batches`](Self::fit_batches), and if a value is not an event.
    pub fn fit(&self, history: impl IntoIterator<Item = impl Serialize>) -> Result<Model, TrainError> {
        let mut batch = self.converter.clone().batch(history)?;
        if !batch.times().is_sorted() {
            let mut order: Vec<usize> = (0..batch.len()).collect();
            order.sort_by_key(|&index| batch.times()[index]);
            let rows = order.iter().map(|&index| index as u64 + 1).collect();
            batch = batch.select(order).with_rows(rows).expect("there is a row for each event");
        }
        self.fit_batches(&[batch])
    }

    /// Trains on events that are in time order.
    ///
    /// # Errors
    ///
    /// If the events or their matches are too few to learn from, the settings do not suit the rules or the events, an event
    /// is refused, or the training is cancelled.
    pub fn fit_batches(&self, history: &[Batch]) -> Result<Model, TrainError> {
        let Recorded { task, recording, warm_start, left_out } = self.replay(history)?;
        let study = Study::new(&task, &recording, self.approach).or_else(|error| {
            let history = self.history(history);
            // A field that the events lack is then the likeliest cause.
            if matches!(error, TrainError::TooFewEvents { .. } | TrainError::TooFewMatches { .. }) && history.len() > 0
            {
                self.rules.subset(&[task.pattern()]).check_fields(&history.fields())?;
            }
            Err(error)
        })?;
        drop(recording);
        tell(&self.listener, &SEARCHING, 0.0)?;
        let report = &mut |done| tell(&self.listener, &FITTING, done);
        let model = match &self.choice {
            Choice::Searched(_) if self.approach.method == Method::Boosted => study.fit_best(Vec::new(), report)?,
            Choice::Searched(tuner) => {
                study.fit_best(tuner.search(&study, &mut |done| tell(&self.listener, &SEARCHING, done))?, report)?
            }
            Choice::Given(settings) => study.fit(settings, report)?,
        };
        let mut findings = study.findings(&self.chosen_pattern()?.fields);
        findings.left_out.splice(..0, left_out);
        tell(&self.listener, &(1.0..1.0), 1.0)?;
        Ok(model.with_context(findings, warm_start))
    }

    /// Chooses the features and matches the events, which is all that a [`Study`] needs.
    #[doc(hidden)]
    pub fn record(&self, history: &[Batch]) -> Result<(Task, Recording), TrainError> {
        self.replay(history).map(|recorded| (recorded.task, recorded.recording))
    }

    fn replay(&self, history: &[Batch]) -> Result<Recorded, TrainError> {
        let (pattern, history) = (self.chosen_pattern()?, self.history(history));
        let rules = self.rules.subset(&[&pattern.name]);
        if self.horizon.is_empty() {
            return Err(TrainError::EmptyHorizon);
        }
        if !self.goal.is_valid() {
            return Err(TrainError::Goal);
        }
        let matcher = Matcher::new(&rules, Options::default().limits(self.limits));
        let (task, left_out) = match &self.task {
            Some(task) => (self.inherit(task, &history)?, Vec::new()),
            None => self.survey(pattern, matcher.clone(), &history)?,
        };
        let (recording, warm_start) = history.record(&task, &rules, matcher)?;
        Ok(Recorded { task, recording, warm_start, left_out })
    }

    fn history<'a>(&'a self, batches: &'a [Batch]) -> TrainingHistory<'a> {
        TrainingHistory { batches, listener: &self.listener }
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

    /// A new task, whose features suit these events, and the fields that give none.
    fn survey(
        &self,
        pattern: &Pattern,
        mut matcher: Matcher,
        history: &TrainingHistory<'_>,
    ) -> Result<(Task, Vec<LeftOut>), TrainError> {
        let fields = FieldSurvey::new(&self.rules, pattern, &self.features)?;
        let mut surveyor = Surveyor { fields, pace: PaceSurvey::new(self.horizon) };
        let automaton = matcher.watch(&pattern.name, &[]).expect("the matcher was made from the pattern's rules");
        history.replay(&mut matcher, &mut surveyor, SURVEYING)?;
        let (layout, left_out) = surveyor.fields.layout(&automaton, &history.fields(), &self.ignored)?;
        let pace = surveyor.pace.finish(pattern.idle.is_some(), matcher.clock());
        Ok((Task::new(&self.rules, pattern, &automaton, (self.horizon, self.goal), layout, pace), left_out))
    }

    /// An earlier model's task, unless the other settings or the events are at odds with it.
    fn inherit(&self, task: &Task, history: &TrainingHistory<'_>) -> Result<Task, TrainError> {
        let is_kept = (self.pattern.as_deref(), self.goal) == (Some(task.pattern()), task.goal())
            && self.features == Features::default()
            && self.ignored.is_empty();
        if !is_kept {
            return Err(TrainError::OtherTask { pattern: task.pattern().to_owned() });
        }
        let present = history.fields();
        match task.fields().into_iter().find(|field| history.len() > 0 && !present.contains(&field.name)) {
            Some(field) => Err(TrainError::NoField {
                name: field.name.to_string(),
                purpose: "for the task's features".to_owned(),
                known: present.iter().map(ToString::to_string).collect(),
            }),
            None => Ok(task.clone()),
        }
    }
}

impl fmt::Debug for Trainer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Trainer").field("rules", &self.rules).field("pattern", &self.pattern))
            .field("horizon", &self.horizon)
            .field("goal", &self.goal)
            .finish_non_exhaustive()
    }
}
