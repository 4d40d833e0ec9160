//! A trained model, and its file.

use std::{fmt, sync::Arc};

use cep_core::{Span, Text, Time, envelope::Format};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{
    LearnedCondition, ModelError, Recording, Sample, Score, Settings, Task, examples::Examples, suffix_tree::ROOT,
    table::ForecastTable, words,
};

const FORMAT: Format = Format::new("model", 1);

/// What a [`Trainer`](crate::Trainer) has learned about one pattern. It is immutable, and clones are cheap.
#[derive(Clone)]
pub struct Model(Arc<ModelParts>);

#[derive(Clone, Serialize, Deserialize)]
struct ModelParts {
    task: Task,
    settings: Settings,
    table: ForecastTable,
    validation: Score,
    history: Span,
    samples: Vec<Sample>,
}

impl Model {
    pub(crate) fn new(task: Task, settings: Settings, table: ForecastTable, validation: Score, history: Span) -> Self {
        Self(Arc::new(ModelParts { task, settings, table, validation, history, samples: Vec::new() }))
    }

    /// A model that knows nothing, with which a forecaster can make the first recording.
    pub(crate) fn blank(task: &Task) -> Self {
        Self::new(task.clone(), Settings::default(), ForecastTable::blank(task), Score::default(), Span::ZERO)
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

    /// How those settings did on later training data than they were fitted to. It does not cover `eta`.
    pub fn validation(&self) -> &Score {
        &self.0.validation
    }

    /// The length of time that it was fitted to.
    pub fn history(&self) -> Span {
        self.0.history
    }

    /// The leaves of its alphabet, those that best announce matches first.
    pub fn conditions(&self) -> Vec<LearnedCondition> {
        words::conditions(self.task(), self.table())
    }

    /// The fields of the input that its alphabet asks about, beyond what the pattern reads.
    pub fn fields(&self) -> Vec<&str> {
        let features = self.task().layout().features();
        let sources = self.table().tree.splits().iter().filter_map(|split| features[split.feature as usize].source());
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
        self.table().is_exact
    }

    /// The number of contexts in its suffix tree.
    pub fn contexts(&self) -> usize {
        self.table().contexts.len()
    }

    /// Scores the forecasts that it makes on a recording from a time on. Earlier events only set the contexts up.
    /// A recording of another task has nothing to score.
    #[doc(hidden)]
    pub fn score(&self, recording: &Recording, from: Time) -> Score {
        let (task, table, mut score) = (self.task(), self.table(), Score::default());
        let width = task.layout().width();
        if !recording.fits(width, task.minterms(), task.states()) {
            score.add_unscored(recording.len());
            return score;
        }
        let examples = Examples::new(recording, task.horizon());
        for life in &examples.lives {
            let mut context = ROOT;
            for example in &examples.all[life.range.clone()] {
                context = table.step(context, example.minterm, &recording.rows()[example.place as usize * width..]);
                let outlook = table.outlook(example.progress, context);
                if example.time < from {
                    continue;
                }
                if example.is_settled_by(examples.len()) {
                    let is_positive = outlook.probability >= self.settings().threshold;
                    score.add(outlook.probability, is_positive, 1, example.is_hit().into());
                    example.wait.inspect(|&wait| score.add_wait(&outlook.eta, wait));
                } else {
                    score.add_unscored(1);
                }
            }
        }
        score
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
        if models.is_empty() { Err(FORMAT.damaged("it is empty").into()) } else { Ok(FORMAT.seal(models)?) }
    }

    /// Reads every model of a file; there is at least one.
    ///
    /// # Errors
    ///
    /// If the bytes are something else, are damaged, or come from a later release.
    pub fn all_from_bytes(bytes: &[u8]) -> Result<Vec<Self>, ModelError> {
        let models: Vec<Self> = FORMAT.open(bytes)?;
        if models.is_empty() { Err(FORMAT.damaged("it is empty").into()) } else { Ok(models) }
    }

    #[inline]
    pub(crate) fn table(&self) -> &ForecastTable {
        &self.0.table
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
        let fits = parts.table.fits(&parts.task);
        if fits { Ok(Self(Arc::new(parts))) } else { Err(D::Error::custom("its table does not fit its pattern")) }
    }
}
