//! A trained model, and its file.

use std::{fmt, sync::Arc};

use cep_core::{Span, Text, Time};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{
    Approach, LearnedCondition, LeftOut, Method, ModelError, Recording, Sample, Score, Settings, Task,
    boosting::BoostedHazards,
    examples::Examples,
    findings::Findings,
    labels::LabelRates,
    ledger::replay,
    predictor::{Input, Predictor, by_feature},
    suffix::{self, ForecastTable, ROOT},
    version_1::{SavedKind, added, widened},
    warm_start::WarmStart,
};

const FORMAT: SavedKind = SavedKind("model");

/// What a [`Trainer`](crate::Trainer) has learned about one pattern. It is immutable, and clones are cheap.
#[derive(Clone)]
pub struct Model(Arc<ModelParts>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ModelParts {
    pub task: Task,
    pub settings: Settings,
    #[serde(deserialize_with = "either_method")]
    pub fitted: Fitted,
    pub validation: Score,
    pub history: Span,
    pub samples: Vec<Sample>,
    /// For each label that it asks about.
    #[serde(deserialize_with = "added")]
    pub labels: Vec<LabelRates>,
    #[serde(deserialize_with = "added")]
    pub approach: Approach,
    #[serde(deserialize_with = "added")]
    pub falls_short: bool,
    #[serde(deserialize_with = "added")]
    pub findings: Findings,
    #[serde(deserialize_with = "added")]
    pub warm_start: WarmStart,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Fitted {
    SuffixTree(ForecastTable),
    Boosted(BoostedHazards),
}

fn either_method<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Fitted, D::Error> {
    widened(deserializer, Fitted::SuffixTree)
}

impl Fitted {
    #[inline]
    pub fn predictor(&self) -> &dyn Predictor {
        match self {
            Self::SuffixTree(table) => table,
            Self::Boosted(hazards) => hazards,
        }
    }
}

impl ModelParts {
    pub fn new(task: &Task, settings: Settings, fitted: Fitted) -> Self {
        Self {
            task: task.clone(),
            settings,
            fitted,
            validation: Score::default(),
            history: Span::ZERO,
            samples: Vec::new(),
            labels: Vec::new(),
            approach: Approach::default(),
            falls_short: false,
            findings: Findings::default(),
            warm_start: WarmStart::default(),
        }
    }
}

impl Model {
    pub(crate) fn new(parts: ModelParts) -> Self {
        Self(Arc::new(parts))
    }

    /// A model that knows nothing, with which a forecaster can make the first recording.
    pub(crate) fn blank(task: &Task) -> Self {
        Self::new(ModelParts::new(task, Settings::default(), Fitted::SuffixTree(ForecastTable::blank(task))))
    }

    /// The same model, with what only its trainer knows of the events.
    pub(crate) fn with_context(mut self, findings: Findings, warm_start: WarmStart) -> Self {
        let parts = Arc::make_mut(&mut self.0);
        (parts.findings, parts.warm_start) = (findings, warm_start);
        self
    }

    /// What it forecasts.
    #[inline]
    pub fn task(&self) -> &Task {
        &self.0.task
    }

    /// The settings that it was fitted with.
    #[inline]
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The method that it forecasts by, which is never [`Method::Auto`].
    pub fn method(&self) -> Method {
        match self.0.fitted {
            Fitted::SuffixTree(_) => Method::SuffixTree,
            Fitted::Boosted(_) => Method::Boosted,
        }
    }

    /// What it was asked to be trained by.
    #[doc(hidden)]
    pub fn approach(&self) -> Approach {
        self.0.approach
    }

    /// Whether validation could not assure the precision or the recall that its goal requires. It then comes as near as it can.
    pub fn falls_short(&self) -> bool {
        self.0.falls_short
    }

    /// The columns whose values it could not learn from.
    pub fn left_out(&self) -> &[LeftOut] {
        &self.0.findings.left_out
    }

    /// The columns of which each alone all but told the outcome in training, as one does that is filled in afterwards.
    pub fn giveaways(&self) -> &[String] {
        &self.0.findings.giveaways
    }

    /// The features that it asks about, in words, each with its share of what they all gained in training. The greatest is first.
    pub fn importance(&self) -> Vec<(String, f64)> {
        let (gains, features) = (by_feature(self.predictor().gains()), self.task().layout().features());
        let all = gains.iter().map(|&(_, gain)| gain).sum::<f64>().max(f64::MIN_POSITIVE);
        gains.into_iter().map(|(feature, gain)| (features[feature].name(self.task().pace().unit), gain / all)).collect()
    }

    /// How those settings did on training data that they were not fitted to. It does not cover `eta`.
    pub fn validation(&self) -> &Score {
        &self.0.validation
    }

    /// The length of time that it was fitted to.
    pub fn history(&self) -> Span {
        self.0.history
    }

    /// The leaves of one tree, those that best announce matches first. They are a suffix tree's alphabet; for boosted trees
    /// they only describe the training data.
    pub fn conditions(&self) -> Vec<LearnedCondition> {
        suffix::conditions(self.task(), self.predictor().leaves())
    }

    /// The fields of the input that it asks about, beyond what the pattern reads.
    pub fn fields(&self) -> Vec<&str> {
        let features = self.task().layout().features();
        let sources = self.predictor().gains().into_iter().filter_map(|(feature, _)| features[feature].source());
        let mut fields: Vec<&str> = sources.flat_map(|source| &source.inputs).map(Text::as_str).collect();
        fields.sort_unstable();
        fields.dedup();
        fields
    }

    /// What the tuner tried, which can seed another search.
    pub fn samples(&self) -> &[Sample] {
        &self.0.samples
    }

    /// The same model, carrying these samples.
    #[doc(hidden)]
    #[must_use]
    pub fn with_samples(mut self, samples: Vec<Sample>) -> Self {
        Arc::make_mut(&mut self.0).samples = samples;
        self
    }

    /// Whether its waiting times come from the exact recursion, rather than from observed waits.
    pub fn is_exact(&self) -> bool {
        matches!(&self.0.fitted, Fitted::SuffixTree(table) if table.is_exact)
    }

    /// The number of contexts in its suffix tree, if it has one.
    pub fn contexts(&self) -> usize {
        if let Fitted::SuffixTree(table) = &self.0.fitted { table.contexts.len() } else { 0 }
    }

    /// Scores the forecasts that it makes on a recording from a time on. Earlier events only set the contexts up.
    /// A recording of another task has nothing to score.
    #[doc(hidden)]
    pub fn score(&self, recording: &Recording, from: Time) -> Score {
        let (task, mut score) = (self.task(), Score::default());
        let width = task.layout().width();
        if !recording.fits(width, task.minterms(), task.states()) {
            score.add_unscored(recording.len());
            return score;
        }
        let (examples, mut outlooks, mut row) = (Examples::new(recording, task), Vec::new(), vec![0.0; width]);
        for life in &examples.lives {
            let mut context = ROOT;
            outlooks.extend(examples.all[life.range.clone()].iter().map(|example| {
                row.copy_from_slice(&recording.rows()[example.place as usize * width..][..width]);
                self.read_labels(&mut row);
                let input = Input { minterm: example.minterm, state: example.progress, row: &row };
                Some(self.predictor().predict(&mut context, input)).filter(|_| example.time >= from)
            }));
        }
        replay(task, &examples, self.settings().threshold, |example| outlooks[example])
    }

    /// The contents of a model file.
    ///
    /// # Errors
    ///
    /// If it cannot be encoded.
    pub fn to_bytes(&self) -> Result<Vec<u8>, ModelError> {
        Self::all_to_bytes(std::slice::from_ref(self))
    }

    /// Reads a file that holds one model.
    ///
    /// # Errors
    ///
    /// As [`all_from_bytes`](Self::all_from_bytes), and if it holds several.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        let only = <[Self; 1]>::try_from(Self::all_from_bytes(bytes)?);
        only.map(|[model]| model).map_err(|all| ModelError::Several { count: all.len() })
    }

    /// The contents of a file that holds the models of several patterns.
    ///
    /// # Errors
    ///
    /// If there are none, as such a file could not be read.
    pub fn all_to_bytes(models: &[Self]) -> Result<Vec<u8>, ModelError> {
        if models.is_empty() { Err(FORMAT.format().damaged("it is empty").into()) } else { Ok(FORMAT.seal(models)?) }
    }

    /// Reads every model of a file; there is at least one.
    ///
    /// # Errors
    ///
    /// If the bytes are something else, are damaged, or come from a later release.
    pub fn all_from_bytes(bytes: &[u8]) -> Result<Vec<Self>, ModelError> {
        let models: Vec<Self> = FORMAT.open(bytes)?;
        if models.is_empty() { Err(FORMAT.format().damaged("it is empty").into()) } else { Ok(models) }
    }

    #[inline]
    pub(crate) fn predictor(&self) -> &dyn Predictor {
        self.0.fitted.predictor()
    }

    #[inline]
    pub(crate) fn reads_labels(&self) -> bool {
        !self.0.labels.is_empty()
    }

    /// Puts rates in the place of the labels that it asks about.
    #[inline]
    pub(crate) fn read_labels(&self, row: &mut [f32]) {
        self.0.labels.iter().for_each(|rates| rates.apply(row));
    }

    pub(crate) fn warm_start(&self) -> &WarmStart {
        &self.0.warm_start
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("task", self.task()).field("settings", self.settings()).finish_non_exhaustive()
    }
}

// These two put a model inside snapshots and messages. Only its file has a version, so hosts use that.
#[doc(hidden)]
impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

#[doc(hidden)]
impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parts = ModelParts::deserialize(deserializer)?;
        let width = parts.task.layout().width();
        let fits = parts.fitted.predictor().fits(&parts.task) && parts.labels.iter().all(|rates| rates.feature < width);
        if fits { Ok(Self(Arc::new(parts))) } else { Err(D::Error::custom("what it learned does not fit its pattern")) }
    }
}
