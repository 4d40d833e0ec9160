//! A recording made ready for trying many settings.

use std::sync::OnceLock;

use cep_core::Span;

use crate::{
    Model, Recording, Sample, Score, Settings, Task, TrainError,
    binning::Binned,
    calibration::{ProbabilityGroup, Scaling, best_threshold},
    examples::Examples,
    fitting::{Fit, Prefix},
    growing::{GrowthLimits, grow},
    suffix_tree::MAX_SYMBOLS,
    table::ForecastTable,
};

/// The fewest events to train on.
const LEAST_EVENTS: usize = 30;
/// The fewest matches to train on: some to fit to, and some later ones to check the fit on.
const LEAST_MATCHES: usize = 5;
/// Where the validation slices start, as shares of the events that a match follows. Each ends where the next starts.
const SLICES: [f64; 3] = [0.55, 0.7, 0.85];
/// Settings are judged at thresholds whose odds are these multiples of the best one's, so that no lucky cut decides.
const NEARBY_ODDS: [f64; 5] = [4.0 / 9.0, 2.0 / 3.0, 1.0, 1.5, 2.25];
/// What doubling the leaves must gain, in rough standard errors of a correlation.
const PRICE_OF_DOUBLING: f64 = 0.2;

/// Labelled examples with the trees grown on them, on which settings are quick to try.
///
/// Settings are validated by forward chaining: the later part of the recording is cut into slices, and each
/// is forecast by a model fitted only to what came before it.
#[derive(Debug)]
pub struct Study {
    task: Task,
    examples: Examples,
    binned: Binned,
    limits: GrowthLimits,
    run: f64,
    matches: usize,
    history: Span,
    /// What comes before each slice.
    prefixes: Vec<Prefix>,
    whole: OnceLock<Prefix>,
}

/// How some settings did on data that they were not fitted to.
struct Evaluation {
    /// At the settings' own threshold.
    score: Score,
    best: Sample,
    scaling: Scaling,
}

impl Study {
    /// Labels a recording and grows the trees.
    pub fn new(task: &Task, recording: &Recording) -> Result<Self, TrainError> {
        let (pattern, horizon, events) = (|| task.pattern().to_owned(), task.horizon(), recording.len());
        if !recording.fits(task.layout().width(), task.minterms(), task.states()) {
            return Err(TrainError::ForeignRecording { pattern: pattern() });
        }
        if events < LEAST_EVENTS {
            return Err(TrainError::TooFewEvents { pattern: pattern(), events, needed: LEAST_EVENTS });
        }
        let matches = recording.matches();
        if matches < LEAST_MATCHES {
            return Err(TrainError::TooFewMatches { pattern: pattern(), events, matches, needed: LEAST_MATCHES });
        }
        let examples = Examples::new(recording, horizon);
        let settled = || examples.all.iter().filter(|example| example.is_settled_by(examples.len()));
        let mut hits: Vec<u32> = settled().filter(|example| example.is_hit()).map(|example| example.place).collect();
        if hits.len() < LEAST_MATCHES {
            return Err(TrainError::HorizonTooShort { pattern: pattern(), horizon });
        }
        if settled().count() - hits.len() < LEAST_MATCHES {
            return Err(TrainError::HorizonTooLong { pattern: pattern(), horizon });
        }
        hits.sort_unstable();

        let runs = examples.all.chunk_by(|a, b| a.is_hit() == b.is_hit()).filter(|run| run[0].is_hit()).count();
        let run = (hits.len() as f64 / runs as f64).min(hits.len() as f64 / matches as f64).max(1.0);
        let binned = Binned::new(&examples, recording.rows(), &task.layout().features(), task.states());
        let history = recording.end().zip(recording.start()).map_or(Span::ZERO, |(end, start)| end - start);
        let limits = limits(task, &examples, run);
        let mut study = Self {
            task: task.clone(),
            examples,
            binned,
            limits,
            run,
            matches,
            history,
            prefixes: Vec::new(),
            whole: OnceLock::new(),
        };
        study.prefixes = SLICES.map(|share| study.prefix(hits[(share * hits.len() as f64) as usize])).into();
        Ok(study)
    }

    fn prefix(&self, events: u32) -> Prefix {
        let outcomes: Vec<_> =
            self.examples.all.iter().map(|example| example.is_settled_by(events).then(|| example.is_hit())).collect();
        Prefix { events, grown: grow(&self.binned, &outcomes, self.limits), run: self.run }
    }

    /// The number of leaves beyond which more make no difference. It is 1 if there is no alphabet to learn.
    pub fn max_leaves(&self) -> usize {
        let largest = self.prefixes.iter().map(|prefix| prefix.grown.tree.leaves()).max();
        largest.filter(|_| !self.task.layout().is_hand_picked()).unwrap_or(1)
    }

    fn effective(&self, settings: &Settings) -> Settings {
        let mut settings = settings.clamped(self.max_leaves());
        if self.task.layout().is_hand_picked() {
            settings.leaves = Settings::MAX_LEAVES;
        }
        settings
    }

    /// The same settings with the threshold that suits them best, and the goal's measure there: for MCC
    /// and F1, its mean over a few thresholds nearby, which is steadier.
    pub fn sample(&self, settings: &Settings) -> Sample {
        self.evaluate(settings).best
    }

    /// Scores settings on the validation slices.
    fn evaluate(&self, settings: &Settings) -> Evaluation {
        let (settings, all) = (self.effective(settings), self.examples.len());
        let mut groups: Vec<ProbabilityGroup> = Vec::new();
        for (index, prefix) in self.prefixes.iter().enumerate() {
            let slice = prefix.events..self.prefixes.get(index + 1).map_or(all, |next| next.events);
            let fit = Fit::new(&self.task, &self.examples, prefix, &settings);
            let outcomes =
                fit.tally(&self.examples, |example| slice.contains(&example.place) && example.is_settled_by(all));
            let forecasts = outcomes.into_iter().zip(fit.probabilities).filter(|(group, _)| group.count > 0.0);
            groups.extend(forecasts.map(|(group, probability)| ProbabilityGroup { probability, ..group }));
        }
        let scaling = Scaling::fit(&groups, 2.0 * self.run);
        groups.iter_mut().for_each(|group| group.probability = scaling.apply(group.probability));

        let score_at = |threshold: f64| {
            let mut score = Score::default();
            for group in &groups {
                score.add(group.probability, group.probability >= threshold, group.count as u64, group.hits as u64);
            }
            score
        };
        let (goal, threshold) = (self.task.goal(), best_threshold(&groups, self.task.goal()));
        let nearby: &[f64] = if goal.is_requirement() { &[1.0] } else { &NEARBY_ODDS };
        let values = nearby.iter().map(|factor| {
            let shifted = factor * threshold / (1.0 + (factor - 1.0) * threshold);
            score_at(shifted).value(goal).unwrap_or(0.0)
        });
        let best =
            Sample { settings: settings.with_threshold(threshold), value: values.sum::<f64>() / nearby.len() as f64 };
        Evaluation { score: score_at(settings.threshold), best, scaling }
    }

    /// Fits a model with these settings to the whole recording, calibrated on the validation slices.
    pub fn fit(&self, settings: &Settings) -> Model {
        let Evaluation { score, scaling, .. } = self.evaluate(settings);
        let (settings, whole) = (self.effective(settings), self.whole.get_or_init(|| self.prefix(self.examples.len())));
        let fit = Fit::new(&self.task, &self.examples, whole, &settings);

        let (_, holders) = whole.grown.tree.pruned(settings.leaves);
        let mut evidence = vec![[0; 2]; fit.tree.leaves()];
        for (example, &leaf) in self.examples.all.iter().zip(&whole.grown.leaves) {
            let [events, hits] = &mut evidence[usize::from(holders[usize::from(leaf)])];
            *events += u64::from(example.is_settled_by(whole.events));
            *hits += u64::from(example.is_hit());
        }
        let settings = Settings { leaves: fit.tree.leaves(), ..settings };
        Model::new(
            self.task.clone(),
            settings,
            ForecastTable::new(&self.task, &self.examples, fit, scaling, evidence),
            score,
            self.history,
        )
    }

    /// Fits a model with these settings and the threshold that suits them. One that suited other data can ruin a good model.
    pub fn refit(&self, settings: &Settings) -> Model {
        self.fit(&self.sample(settings).settings)
    }

    /// Fits a model with the best settings that a search has found.
    pub fn fit_best(&self, samples: Vec<Sample>) -> Model {
        // The fewer the matches, the likelier it is that a larger tree won by luck.
        let highest = samples.iter().map(|sample| sample.value).fold(0.0, f64::max).min(0.99);
        let price = PRICE_OF_DOUBLING * (1.0 - highest * highest) / (self.matches as f64).sqrt();
        let cost = |sample: &Sample| price * (self.effective(&sample.settings).leaves as f64).log2() - sample.value;
        let best = samples.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).map(|sample| sample.settings);
        self.refit(&best.unwrap_or_default()).with_samples(samples)
    }
}

fn limits(task: &Task, examples: &Examples, run: f64) -> GrowthLimits {
    let mut is_seen = vec![false; task.minterms()];
    examples.all.iter().for_each(|example| is_seen[example.minterm as usize] = true);
    let room = MAX_SYMBOLS / is_seen.into_iter().filter(|&is_seen| is_seen).count();
    if task.layout().is_hand_picked() {
        return GrowthLimits { leaves: Settings::MAX_LEAVES, least_examples: 1.0, least_gain: -1.0 };
    }
    // A leaf must be able to hold the lead-up to more than one match.
    GrowthLimits {
        leaves: room.clamp(16, Settings::MAX_LEAVES),
        least_examples: (2.0 * run).max(10.0),
        least_gain: 0.1 * run,
    }
}
