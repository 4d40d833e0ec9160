//! Tries the settings of a suffix tree, by forward chaining: the later part of the recording is cut into slices, and each
//! is forecast by a model fitted only to what came before it.

use std::sync::OnceLock;

use super::{
    ForecastTable, Summary,
    calibration::Scaling,
    contexts::MAX_SYMBOLS,
    fitting::{Fit, Prefix},
    growing::{GrowthLimits, grow},
};
use crate::{
    Sample, Settings,
    tally::Confusion,
    threshold::{ProbabilityGroup, Threshold},
    training_set::TrainingSet,
};

/// Where the validation slices start, as shares of the events that a match follows. Each ends where the next starts.
const SLICES: [f64; 3] = [0.55, 0.7, 0.85];
/// Settings are judged at thresholds whose odds are these multiples of the best one's, so that no lucky cut decides.
const NEARBY_ODDS: [f64; 5] = [4.0 / 9.0, 2.0 / 3.0, 1.0, 1.5, 2.25];
/// What doubling the leaves must gain, in rough standard errors of a correlation.
const PRICE_OF_DOUBLING: f64 = 0.2;
/// The scaling is drawn towards doing nothing by so many independent forecasts.
const DOUBT_OF_SCALING: f64 = 2.0;
/// The log-likelihood that a split must gain, for each independent example.
const LEAST_GAIN: f64 = 0.1;
/// The leaves of a tree that only describes the training data.
const SUMMARY_LEAVES: usize = 12;

/// The trees of the alphabet, which are grown when they are first needed.
#[derive(Debug)]
pub(crate) struct SuffixStudy {
    limits: GrowthLimits,
    /// What comes before each slice.
    prefixes: OnceLock<[Prefix; SLICES.len()]>,
    whole: OnceLock<Prefix>,
}

/// How some settings did on data that they were not fitted to.
pub(crate) struct Evaluation {
    pub best: Sample,
    pub threshold: Threshold,
    scaling: Scaling,
    /// For each example in a slice.
    probabilities: Vec<Option<f64>>,
}

impl Evaluation {
    pub fn probability(&self, example: usize) -> Option<f64> {
        self.probabilities[example].map(|raw| self.scaling.apply(raw))
    }
}

impl SuffixStudy {
    pub fn new(set: &TrainingSet) -> Self {
        let mut is_seen = vec![false; set.task.minterms()];
        set.examples.all.iter().for_each(|example| is_seen[example.minterm as usize] = true);
        let room = MAX_SYMBOLS / is_seen.into_iter().filter(|&is_seen| is_seen).count();
        let limits = if set.task.layout().is_hand_picked() {
            GrowthLimits { leaves: Settings::MAX_LEAVES, least_examples: 1.0, least_gain: -1.0 }
        } else {
            // A leaf must be able to hold the lead-up to more than one match.
            let (leaves, least_examples) = (room.clamp(16, Settings::MAX_LEAVES), (2.0 * set.run).max(10.0));
            GrowthLimits { leaves, least_examples, least_gain: LEAST_GAIN * set.run }
        };
        Self { limits, prefixes: OnceLock::new(), whole: OnceLock::new() }
    }

    fn prefix(&self, set: &TrainingSet, events: u32) -> Prefix {
        let outcomes = set.examples.outcomes(events);
        Prefix { events, grown: grow(&set.fine, &outcomes, self.limits), outcomes, run: set.run }
    }

    fn prefixes(&self, set: &TrainingSet) -> &[Prefix] {
        self.prefixes.get_or_init(|| {
            let mut hits: Vec<u32> = set.examples.all.iter().filter(|it| it.is_hit()).map(|it| it.place).collect();
            hits.sort_unstable();
            SLICES.map(|share| self.prefix(set, hits[(share * hits.len() as f64) as usize]))
        })
    }

    pub fn max_leaves(&self, set: &TrainingSet) -> usize {
        let largest = self.prefixes(set).iter().map(|prefix| prefix.grown.tree.leaves()).max();
        largest.filter(|_| !set.task.layout().is_hand_picked()).unwrap_or(1)
    }

    fn effective(&self, set: &TrainingSet, settings: &Settings) -> Settings {
        let mut settings = Settings { trees: 0, ..settings.clamped(self.max_leaves(set)) };
        if set.task.layout().is_hand_picked() {
            settings.leaves = Settings::MAX_LEAVES;
        }
        settings
    }

    /// Scores settings on the validation slices.
    pub fn evaluate(&self, set: &TrainingSet, settings: &Settings) -> Evaluation {
        let (TrainingSet { task, examples, outcomes, .. }, prefixes) = (set, self.prefixes(set));
        let settings = self.effective(set, settings);
        let (mut groups, mut probabilities) = (Vec::new(), vec![None; examples.all.len()]);
        for (index, prefix) in prefixes.iter().enumerate() {
            let slice = prefix.events..prefixes.get(index + 1).map_or(examples.len(), |next| next.events);
            let fit = Fit::new(task, examples, prefix, &settings);
            let is_in_slice = |&example: &usize| slice.contains(&examples.all[example].place);
            let in_slice: Vec<usize> = (0..examples.all.len()).filter(is_in_slice).collect();
            for &example in &in_slice {
                probabilities[example] = Some(fit.probabilities[fit.cell_of[example] as usize]);
            }
            let tallies = fit.tally(outcomes, in_slice).into_iter().zip(fit.probabilities);
            let forecasts = tallies.filter(|(group, _)| group.count > 0.0);
            groups.extend(forecasts.map(|(group, probability)| ProbabilityGroup { probability, ..group }));
        }
        let scaling = Scaling::fit(&groups, DOUBT_OF_SCALING * set.run);
        groups.iter_mut().for_each(|group| group.probability = scaling.apply(group.probability));

        let threshold = Threshold::best(&groups, task.goal(), set.run);
        let nearby: &[f64] = if task.goal().is_requirement() { &[1.0] } else { &NEARBY_ODDS };
        let values = nearby.iter().map(|factor| {
            let shifted = factor * threshold.probability / (1.0 + (factor - 1.0) * threshold.probability);
            confusion(&groups, shifted).value(task.goal()).unwrap_or(0.0)
        });
        // Settings that meet a requirement with its margin beat all that do not.
        let value = values.sum::<f64>() / nearby.len() as f64 - f64::from(threshold.falls_short);
        let best = Sample { settings: settings.with_threshold(threshold.probability), value };
        Evaluation { best, threshold, scaling, probabilities }
    }

    /// The best settings that a search has found.
    pub fn best_of(&self, set: &TrainingSet, samples: &[Sample]) -> Settings {
        // The fewer the matches, the likelier it is that a larger tree won by luck.
        let highest = samples.iter().map(|sample| sample.value).fold(0.0, f64::max).min(0.99);
        let price = PRICE_OF_DOUBLING * (1.0 - highest * highest) / (set.matches as f64).sqrt();
        let cost =
            |sample: &Sample| price * (self.effective(set, &sample.settings).leaves as f64).log2() - sample.value;
        samples.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).map(|sample| sample.settings).unwrap_or_default()
    }

    /// Fits these settings to the whole recording, scaled as their evaluation found, and says what became of them.
    pub fn fit(&self, set: &TrainingSet, settings: &Settings, evaluation: &Evaluation) -> (ForecastTable, Settings) {
        let settings = self.effective(set, settings);
        let whole = self.whole.get_or_init(|| self.prefix(set, set.examples.len()));
        let fit = Fit::new(&set.task, &set.examples, whole, &settings);
        let Summary { tree, evidence } = whole.grown.summary(&set.outcomes, settings.leaves);
        let table = ForecastTable::new(&set.task, &set.examples, fit, evaluation.scaling, evidence);
        (table, Settings { leaves: tree.leaves(), ..settings })
    }

    /// A small tree that describes the whole recording.
    pub fn summary(&self, set: &TrainingSet) -> Summary {
        let limits = GrowthLimits { leaves: SUMMARY_LEAVES, ..self.limits };
        grow(&set.fine, &set.outcomes, limits).summary(&set.outcomes, SUMMARY_LEAVES)
    }
}

fn confusion(groups: &[ProbabilityGroup], threshold: f64) -> Confusion {
    let mut sides = [ProbabilityGroup::default(); 2];
    groups.iter().for_each(|&group| sides[usize::from(group.probability >= threshold)] += group);
    let [low, high] = sides;
    Confusion { tp: high.hits, fp: high.count - high.hits, tn: low.count - low.hits, fn_: low.hits }
}
