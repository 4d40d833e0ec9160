//! Tunes a forecaster's settings by Bayesian optimisation (offCEF).

use cep_pst::{Sample, Settings, Study, TrainError, Tuner};
use rayon::prelude::*;

use crate::optimise::{Bayesian, Dimension, Optimiser, Scale, Trial};

/// Settings are proposed this many at a time, whatever the number of threads, so that results do not depend on it.
const BATCH: usize = 2;
/// The search has converged when this many evaluations gain no more than this.
const CONVERGENCE: (usize, f64) = (10, 0.001);
/// The paper's range for both `pMin` and `gamma`.
const SMALL_SHARE: Dimension = Dimension::unchecked(0.0001, 0.01, Scale::Logarithmic);

/// Searches a suffix tree's order, least frequency, smoothing and size of alphabet with a Gaussian process. Each of its
/// samples gets the best threshold exactly, by one sweep over the sample's forecasts.
///
/// ```
/// use portent::{Rules, adapt::BayesianTuner, forecast::{Horizon, Trainer}};
///
/// # let times = (0..2000).map(portent::Time::from_secs).collect();
/// # let history = portent::Batch::new(times).with_column("load", (0..2000).map(|i| i % 20).collect::<Vec<i64>>())?;
/// let rules = Rules::parse("pattern Peak { match event(load > 17){2} select strict }")?;
/// let trainer = Trainer::new(&rules, Horizon::events(3)).tuner(BayesianTuner::new().max_evaluations(12));
/// let model = trainer.fit_batches(&[history])?;
/// assert_eq!(model.samples().len(), 12);
/// assert!(model.validation().mcc() > Some(0.9));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct BayesianTuner {
    budget: usize,
    pub(crate) seed: u64,
    threads: usize,
}

impl Default for BayesianTuner {
    fn default() -> Self {
        Self { budget: 24, seed: 0, threads: 1 }
    }
}

impl BayesianTuner {
    /// A tuner that makes at most 24 evaluations, on the caller's thread.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most evaluations to make, which is at least one.
    pub fn max_evaluations(self, evaluations: usize) -> Self {
        Self { budget: evaluations.max(1), ..self }
    }

    /// Seeds the random choices.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most threads to evaluate on; one, the caller's, by default. The result is the same. Settings are tried two at a
    /// time, so more than two threads gain nothing.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Starts a search at `first`, knowing some samples from older data.
    pub(crate) fn begin(&self, max_leaves: usize, first: &Settings, earlier: &[Sample]) -> SettingsSearch {
        let order = Dimension::unchecked(1.0, Settings::MAX_ORDER as f64, Scale::Integer);
        let leaves =
            Dimension::unchecked(max_leaves.clamp(1, 2) as f64, max_leaves.max(1) as f64, Scale::LogarithmicInteger);
        let optimiser = Bayesian::new([order, SMALL_SHARE, SMALL_SHARE, leaves])
            .max_evaluations(self.budget)
            .converge(CONVERGENCE.0, CONVERGENCE.1)
            .seed(self.seed)
            .guess(&point(first))
            .remember(earlier.iter().map(trial));
        SettingsSearch { optimiser, samples: Vec::new() }
    }

    /// Scores each of the settings at its best threshold.
    pub(crate) fn evaluate(&self, study: &Study, batch: &[Settings]) -> Vec<Sample> {
        let evaluate = |settings: &Settings| study.sample(settings);
        if self.threads > 1 { batch.par_iter().map(evaluate).collect() } else { batch.iter().map(evaluate).collect() }
    }
}

impl Tuner for BayesianTuner {
    fn search(
        &self,
        study: &Study,
        report: &mut dyn FnMut(f64) -> Result<(), TrainError>,
    ) -> Result<Vec<Sample>, TrainError> {
        let mut search = self.begin(study.max_leaves(), &Settings::default(), &[]);
        while let Some(batch) = search.ask() {
            search.tell(&self.evaluate(study, &batch));
            report(search.samples.len() as f64 / self.budget as f64)?;
        }
        Ok(search.samples)
    }
}

/// A search under way, in terms of settings.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct SettingsSearch {
    optimiser: Bayesian,
    pub(crate) samples: Vec<Sample>,
}

impl SettingsSearch {
    /// The next settings to evaluate, unless the search is over.
    pub(crate) fn ask(&mut self) -> Option<Vec<Settings>> {
        let settings = |point: Vec<f64>| match point[..] {
            [order, min_frequency, smoothing, leaves] => Some(
                (Settings::default().with_order(order as usize).with_leaves(leaves as usize))
                    .with_min_frequency(min_frequency)
                    .with_smoothing(smoothing),
            ),
            _ => None,
        };
        let batch: Vec<Settings> = self.optimiser.ask(BATCH).into_iter().filter_map(settings).collect();
        (!batch.is_empty()).then_some(batch)
    }

    pub(crate) fn tell(&mut self, samples: &[Sample]) {
        samples.iter().for_each(|sample| self.optimiser.tell(trial(sample)));
        self.samples.extend_from_slice(samples);
    }
}

fn point(settings: &Settings) -> Vec<f64> {
    vec![settings.order() as f64, settings.min_frequency(), settings.smoothing(), settings.leaves() as f64]
}

fn trial(sample: &Sample) -> Trial {
    Trial::new(point(sample.settings()), sample.value())
}
