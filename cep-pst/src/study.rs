//! A recording made ready for fitting models by either method.

use cep_core::{Span, Text};

use crate::{
    Method, Model, Recording, Sample, Settings, Task, TrainError,
    boosting::{self, CrossValidation},
    eta::Outlook,
    findings::Findings,
    ledger::replay,
    model::{Fitted, ModelParts},
    progress::Report,
    settings::Approach,
    suffix::{Evaluation, SuffixStudy},
    threshold::Threshold,
    training_set::TrainingSet,
};

/// A suffix tree is as good as boosting if its average precision in validation is at most this much lower.
const AS_GOOD: f64 = 0.005;
/// And this much in the last fold, where alone both forecast from the past. Its few matches say less.
const AS_GOOD_OF_LATE: f64 = 0.02;

/// Labelled examples, on which settings are quick to try.
#[derive(Debug)]
pub struct Study {
    set: TrainingSet,
    suffix: SuffixStudy,
    approach: Approach,
    history: Span,
}

/// Whose threshold a model gets, and whose number of trees.
#[derive(Clone, Copy, PartialEq)]
enum Tuning {
    OfSettings,
    OfValidation,
}

impl Study {
    /// Labels a recording, to fit models of a task in some way.
    pub fn new(task: &Task, recording: &Recording, approach: Approach) -> Result<Self, TrainError> {
        let may_boost = approach.method != Method::SuffixTree;
        let set = TrainingSet::new(task, recording, may_boost.then_some(boosting::BINS))?;
        Ok(Self { suffix: SuffixStudy::new(&set), set, approach, history: recording.length() })
    }

    /// The number of leaves beyond which more make no difference. It is 1 if there is no alphabet to learn.
    pub fn max_leaves(&self) -> usize {
        self.suffix.max_leaves(&self.set)
    }

    /// A suffix tree's settings with the threshold that suits them best, and the goal's measure there: unless that is a
    /// requirement, its mean over a few thresholds nearby, which is steadier.
    pub fn sample(&self, settings: &Settings) -> Sample {
        self.suffix.evaluate(&self.set, settings).best
    }

    /// Fits a model with these settings.
    pub fn fit(&self, settings: &Settings, report: Report<'_>) -> Result<Model, TrainError> {
        self.fit_tuned(settings, Tuning::OfSettings, report)
    }

    /// Fits a model with these settings, but with the threshold and the number of trees that suit this data. A threshold
    /// that suited other data can ruin a good model.
    pub fn refit(&self, settings: &Settings, report: Report<'_>) -> Result<Model, TrainError> {
        self.fit_tuned(settings, Tuning::OfValidation, report)
    }

    /// Fits the best model: a suffix tree with the best settings that a search has found, or boosted trees if they do better.
    pub fn fit_best(&self, samples: Vec<Sample>, report: Report<'_>) -> Result<Model, TrainError> {
        let settings = self.suffix.best_of(&self.set, &samples);
        let model = match self.approach.method {
            Method::Auto if !self.set.task.layout().is_hand_picked() => self.better_of_both(&settings, report)?,
            _ => self.refit(&settings, report)?,
        };
        Ok(model.with_samples(samples))
    }

    pub(crate) fn findings(&self, read: &[Text]) -> Findings {
        self.set.findings(read)
    }

    fn better_of_both(&self, settings: &Settings, report: Report<'_>) -> Result<Model, TrainError> {
        let evaluation = self.suffix.evaluate(&self.set, settings);
        let of_tree = self.set.average_precision(|example| evaluation.probability(example));
        if of_tree + AS_GOOD < 1.0 {
            let folds = CrossValidation::new(&self.set, self.approach.seed, Settings::MAX_TREES, report)?;
            let lead_from = |start: u32| {
                let of_tree = |example: usize| {
                    evaluation.probability(example).filter(|_| self.set.examples.all[example].place >= start)
                };
                self.set.average_precision(|example| of_tree(example).map(|_| folds.probability(example)))
                    - self.set.average_precision(of_tree)
            };
            if lead_from(0) > AS_GOOD || lead_from(boosting::start_of_last_fold(&self.set)) > AS_GOOD_OF_LATE {
                return self.boosted(settings, &folds, Tuning::OfValidation, report);
            }
        }
        Ok(self.suffix_tree(settings, &evaluation, Tuning::OfValidation))
    }

    fn fit_tuned(&self, settings: &Settings, tuning: Tuning, report: Report<'_>) -> Result<Model, TrainError> {
        if self.approach.method == Method::SuffixTree || (self.approach.method == Method::Auto && settings.trees == 0) {
            return Ok(self.suffix_tree(settings, &self.suffix.evaluate(&self.set, settings), tuning));
        }
        let given = (tuning == Tuning::OfSettings && settings.trees > 0).then_some(settings.trees);
        let trees = given.map_or(Settings::MAX_TREES, |trees| trees.min(Settings::MAX_TREES));
        self.boosted(settings, &CrossValidation::new(&self.set, self.approach.seed, trees, report)?, tuning, report)
    }

    fn suffix_tree(&self, settings: &Settings, evaluation: &Evaluation, tuning: Tuning) -> Model {
        let (table, settings) = self.suffix.fit(&self.set, settings, evaluation);
        let best = (tuning == Tuning::OfValidation).then_some(evaluation.threshold);
        self.model(Fitted::SuffixTree(table), settings, best, |example| evaluation.probability(example))
    }

    fn boosted(
        &self,
        settings: &Settings,
        folds: &CrossValidation<'_>,
        tuning: Tuning,
        report: Report<'_>,
    ) -> Result<Model, TrainError> {
        let probability = |example| Some(folds.probability(example));
        let best = (tuning == Tuning::OfValidation)
            .then(|| Threshold::best(&self.set.groups(probability), self.set.task.goal(), self.set.run));
        let hazards = folds.fit(&self.set, self.suffix.summary(&self.set), report)?;
        let settings = Settings { trees: hazards.trees(), ..settings.clamped(Settings::MAX_LEAVES) };
        Ok(self.model(Fitted::Boosted(hazards), settings, best, probability))
    }

    /// `probability` is what validation forecast for an example.
    fn model(
        &self,
        fitted: Fitted,
        settings: Settings,
        threshold: Option<Threshold>,
        probability: impl Fn(usize) -> Option<f64>,
    ) -> Model {
        let TrainingSet { task, examples, labels, .. } = &self.set;
        let settings = threshold.map_or(settings, |best| settings.with_threshold(best.probability));
        let outlook = |example| Some(Outlook { probability: probability(example)?, ..Outlook::default() });
        let asked = fitted.predictor().gains();
        let is_asked = |feature: usize| asked.iter().any(|&(other, _)| other == feature);
        Model::new(ModelParts {
            validation: replay(task, examples, settings.threshold, outlook),
            history: self.history,
            labels: labels.iter().filter(|rates| is_asked(rates.feature)).cloned().collect(),
            approach: self.approach,
            falls_short: threshold.is_some_and(|best| best.falls_short),
            ..ModelParts::new(task, settings, fitted)
        })
    }
}
