//! What both methods learn from: labelled examples and their binned features.

use crate::{
    Recording, Task, TrainError,
    binning::{BINS, Binned, FeatureTable},
    examples::{Examples, Outcome},
    features::{Feature, FeatureOrigin},
    findings::{Findings, LeftOut},
    labels::LabelRates,
    tally::{Confusion, average_precision},
    threshold::ProbabilityGroup,
};

/// The fewest events to train on.
const LEAST_EVENTS: usize = 30;
/// The fewest matches to train on: some to fit to, and some later ones to check the fit on.
const LEAST_MATCHES: usize = 5;
/// A column gives the answer away if one question about it reaches this MCC.
const GIVEAWAY_MCC: f64 = 0.9;

#[derive(Debug)]
pub(crate) struct TrainingSet {
    pub task: Task,
    pub examples: Examples,
    /// What is known of each example at the end.
    pub outcomes: Vec<Outcome>,
    /// For one tree, which needs its thresholds exact.
    pub fine: Binned,
    /// For boosting, unless that is ruled out.
    pub coarse: Option<Binned>,
    pub labels: Vec<LabelRates>,
    /// How many forecasts one match makes right, on average. So many examples are worth about one independent one.
    pub run: f64,
    pub matches: usize,
}

impl TrainingSet {
    pub fn new(task: &Task, recording: &Recording, coarse_bins: Option<usize>) -> Result<Self, TrainError> {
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
        let examples = Examples::new(recording, task);
        let outcomes = examples.outcomes(examples.len());
        let hits = examples.all.iter().filter(|example| example.is_hit()).count();
        if hits < LEAST_MATCHES {
            return Err(TrainError::HorizonTooShort { pattern: pattern(), horizon });
        }
        // The last few forecasts are always open, so open ones stand in for settled misses only if they are many.
        let misses = examples.all.iter().filter(|example| example.settled().is_some()).count() - hits;
        let with_open = outcomes.iter().map(|outcome| f64::from(outcome.weight)).sum::<f64>() - hits as f64;
        if misses < LEAST_MATCHES && with_open < (hits as f64 / 4.0).max(LEAST_MATCHES as f64) {
            return Err(TrainError::HorizonTooLong { pattern: pattern(), horizon });
        }

        let runs = examples.all.chunk_by(|a, b| a.is_hit() == b.is_hit()).filter(|run| run[0].is_hit()).count();
        let run = (hits as f64 / runs as f64).min(hits as f64 / matches as f64).max(1.0);
        let (table, labels) = FeatureTable::new(task, &examples, recording.rows());
        // A suffix tree knows the pattern's conditions and its state by itself, so an alphabet that was picked gets neither.
        let is_own = |feature: Feature<'_>| task.layout().has_circumstances || feature.source().is_some();
        let fine = Binned::new(&table, BINS, is_own);
        let coarse = coarse_bins.map(|bins| Binned::new(&table, bins, |_| true));
        Ok(Self { task: task.clone(), examples, outcomes, fine, coarse, labels, run, matches })
    }

    /// A group for each example that has a forecast.
    pub fn groups(&self, probability: impl Fn(usize) -> Option<f64>) -> Vec<ProbabilityGroup> {
        let group = |(index, outcome): (usize, &Outcome)| {
            let [count, hits] = outcome.counts();
            Some(ProbabilityGroup { probability: probability(index)?, count, hits })
        };
        self.outcomes.iter().enumerate().filter_map(group).collect()
    }

    /// The average precision of the examples that have a forecast.
    pub fn average_precision(&self, probability: impl Fn(usize) -> Option<f64>) -> f64 {
        let mut groups = self.groups(probability);
        groups.sort_unstable_by(|a, b| b.probability.total_cmp(&a.probability));
        let ties = groups.chunk_by(|a, b| a.probability == b.probability);
        let sums = ties.map(|tied| tied.iter().fold([0.0; 2], |[count, hits], it| [count + it.count, hits + it.hits]));
        average_precision(sums).unwrap_or(0.0)
    }

    /// The fields whose values are of no use, and those that are too good to be true. The pattern reads those in `read`,
    /// so they are certainly known in time.
    pub fn findings(&self, read: &[cep_core::Text]) -> Findings {
        let mut findings = Findings::default();
        for (feature, meaning) in self.task.layout().features().into_iter().enumerate() {
            let Some(source) = meaning.source() else { continue };
            let FeatureOrigin::Field(name) = &source.origin else { continue };
            if let Some(&(_, reason)) = self.fine.left_out.iter().find(|&&(other, _)| other == feature) {
                let is_news = matches!(meaning, Feature::Value(_)) && !self.task.definition().key.contains(name);
                findings.left_out.extend(is_news.then(|| LeftOut::new(name, reason)));
            } else if !read.contains(name)
                && let Some(column) = self.fine.columns.iter().position(|column| column.feature == feature)
                && self.best_mcc_of(column) >= GIVEAWAY_MCC
            {
                findings.giveaways.push(name.to_string());
            }
        }
        findings.giveaways.sort_unstable();
        findings.giveaways.dedup();
        findings
    }

    /// The best that one range of a number, or one set of categories, does alone.
    fn best_mcc_of(&self, column: usize) -> f64 {
        let mut bins = [ProbabilityGroup::default(); BINS];
        for (index, group) in self.groups(|_| Some(0.0)).into_iter().enumerate() {
            bins[usize::from(self.fine.row(index)[column])] += group;
        }
        let mut bins: Vec<_> = bins.into_iter().filter(|bin| bin.count > 0.0).collect();
        if self.fine.columns[column].edges.is_none() {
            bins.sort_by(|a, b| (a.hits / a.count).total_cmp(&(b.hits / b.count)));
        }
        let (count, hits) = bins.iter().fold((0.0, 0.0), |(count, hits), bin| (count + bin.count, hits + bin.hits));
        let mut best = 0.0_f64;
        for first in 0..bins.len() {
            let mut inside = ProbabilityGroup::default();
            for &bin in &bins[first..] {
                inside += bin;
                let (tp, fp) = (inside.hits, inside.count - inside.hits);
                best =
                    best.max(Confusion { tp, fp, tn: count - hits - fp, fn_: hits - tp }.mcc().map_or(0.0, f64::abs));
            }
        }
        best
    }
}
