//! Feature rows reduced to a byte a feature, so that a tree grows from histograms.

use crate::{
    Task,
    examples::Examples,
    features::{Feature, MISSING},
    labels::LabelRates,
};

/// The number of values that a byte has. Bin 0 holds missing values.
pub(crate) const BINS: usize = 256;
/// About how many events, and how many more that a match follows, are looked at to place the bins.
const SAMPLE: usize = 4096;

/// Every feature of every example, with rates in the place of labels.
pub(crate) struct FeatureTable<'a> {
    task: &'a Task,
    examples: &'a Examples,
    /// By place in the stream, and feature.
    rows: &'a [f32],
    /// For each feature that is a label, each example's rate.
    rates: Vec<Option<Vec<f32>>>,
}

/// The features worth asking about, for each example.
#[derive(Debug)]
pub(crate) struct Binned {
    pub columns: Vec<BinnedFeature>,
    /// The others, each with why.
    pub left_out: Vec<(usize, &'static str)>,
    /// By example and column.
    bins: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct BinnedFeature {
    /// Its place in a raw row.
    pub feature: usize,
    /// The least value of bin 2, of bin 3 and so on. A category has none: its bin is one more than its code.
    pub edges: Option<Vec<f32>>,
    /// Whether it is one of the many that tell how a key has been moving.
    pub is_dynamic: bool,
}

impl<'a> FeatureTable<'a> {
    /// The table, and what a model needs to read the labels of new events.
    pub fn new(task: &'a Task, examples: &'a Examples, rows: &'a [f32]) -> (Self, Vec<LabelRates>) {
        let (features, mut labels) = (task.layout().features(), Vec::new());
        let mut table = Self { task, examples, rows, rates: vec![None; features.len()] };
        for feature in (0..features.len()).filter(|&feature| features[feature].is_label()) {
            let (learned, rates) = LabelRates::learn(feature, examples, |example| table.value(example, feature));
            labels.push(learned);
            table.rates[feature] = Some(rates);
        }
        (table, labels)
    }

    #[inline]
    fn value(&self, example: usize, feature: usize) -> f32 {
        match &self.rates[feature] {
            Some(rates) => rates[example],
            None => self.rows[self.examples.all[example].place as usize * self.rates.len() + feature],
        }
    }
}

impl Binned {
    /// Gives each number that `is_wanted` at most so many bins.
    pub fn new(table: &FeatureTable<'_>, most_bins: usize, is_wanted: impl Fn(Feature<'_>) -> bool) -> Self {
        let all = &table.examples.all;
        // Half of the bins go where the matches are, however rare those are.
        let hits: Vec<usize> = (0..all.len()).filter(|&example| all[example].is_hit()).collect();
        let mut sample: Vec<usize> = (0..all.len()).step_by(all.len() / SAMPLE + 1).collect();
        sample.sort_by_key(|&example| all[example].place);
        // A few early or late events do not make the data longer.
        let [early, late] = [1, 9].map(|tenths| all[sample[sample.len() * tenths / 10]].time);
        let days = (late - early).as_secs_f64() / 0.8 / 86_400.0;
        let in_order = sample.len();
        sample.extend((0..in_order).filter_map(|index| hits.get(index * hits.len() / in_order)));

        let (mut columns, mut left_out) = (Vec::new(), Vec::new());
        let layout = table.task.layout();
        let first_dynamic = layout.width() - layout.dynamics.features(&layout.sources).len();
        for (feature, meaning) in layout.features().into_iter().enumerate() {
            if !is_wanted(meaning) || !has_come_round(meaning, days) {
                continue;
            }
            let is_dynamic = feature >= first_dynamic;
            let values: Vec<f32> = sample.iter().map(|&example| table.value(example, feature)).collect();
            if (1..all.len()).all(|example| table.value(example, feature) == table.value(0, feature)) {
                left_out.push((feature, if meaning.is_label() { "has no value that lasts" } else { "never changes" }));
            } else if meaning.is_categorical(table.task.states()) {
                columns.push(BinnedFeature { feature, edges: None, is_dynamic });
            } else if only_counts_time(&values[..in_order]) {
                left_out.push((feature, "only grows or shrinks with time, so only its changes are used"));
            } else {
                columns.push(BinnedFeature { feature, edges: Some(edges(values, most_bins)), is_dynamic });
            }
        }

        let mut bins = Vec::with_capacity(all.len() * columns.len());
        for example in 0..all.len() {
            bins.extend(columns.iter().map(|column| column.bin(table.value(example, column.feature))));
        }
        Self { columns, left_out, bins }
    }

    #[inline]
    pub fn row(&self, example: usize) -> &[u8] {
        &self.bins[example * self.columns.len()..][..self.columns.len()]
    }
}

impl BinnedFeature {
    /// The least value that falls in a bin.
    pub fn least_value(&self, bin: usize) -> f32 {
        match (&self.edges, bin) {
            (_, 0) => MISSING,
            (None, _) => (bin - 1) as f32,
            (Some(_), 1) => MISSING.next_up(),
            (Some(edges), _) => edges.get(bin - 2).copied().unwrap_or(f32::MAX),
        }
    }

    fn bin(&self, value: f32) -> u8 {
        match &self.edges {
            _ if value == MISSING => 0,
            Some(edges) => edges.partition_point(|&edge| edge <= value) as u8 + 1,
            None => (value as u8).min(61) + 1,
        }
    }
}

/// A time of day, a weekday or a date that was seen only once is just a name for a part of the training data.
fn has_come_round(feature: Feature<'_>, days: f64) -> bool {
    match feature {
        Feature::TimeOfDay => days >= 2.0,
        Feature::Weekday => days >= 21.0,
        Feature::DayOfYear => days >= 730.0,
        _ => true,
    }
}

/// Whether most late values lie beyond all early ones, as with a serial number. What a tree learned of them would never apply again.
fn only_counts_time(in_order: &[f32]) -> bool {
    let known: Vec<f32> = in_order.iter().copied().filter(|&value| value != MISSING).collect();
    let (early, late) = known.split_at(known.len() / 2);
    let (least, greatest) = early.iter().fold((f32::MAX, f32::MIN), |(lo, hi), &value| (lo.min(value), hi.max(value)));
    let beyond = late.iter().filter(|value| !(least..=greatest).contains(*value)).count();
    beyond * 10 > late.len() * 9
}

/// A round number between each quantile and the next.
fn edges(mut values: Vec<f32>, bins: usize) -> Vec<f32> {
    values.retain(|&value| value != MISSING);
    values.sort_unstable_by(f32::total_cmp);
    let mut marks = values.clone();
    marks.dedup();
    if marks.len() >= bins {
        marks = (0..bins - 1).map(|index| values[index * (values.len() - 1) / (bins - 2)]).collect();
        marks.dedup();
    }
    marks.windows(2).map(|pair| roundest(pair[0], pair[1])).collect()
}

/// The number with the fewest digits that is above `low` and at most `high`.
fn roundest(low: f32, high: f32) -> f32 {
    let middle = f64::midpoint(low.into(), high.into());
    let magnitude = f64::from(low.abs().max(high.abs())).log10().ceil() as i32;
    let rounded = (magnitude - 8..=magnitude).rev().flat_map(|exponent| {
        let unit = 10_f64.powi(exponent);
        // Adding zero turns -0 into 0.
        [(middle / unit).round(), (middle / unit).ceil()].map(|count| (count * unit) as f32 + 0.0)
    });
    rounded.into_iter().find(|&edge| low < edge && edge <= high).unwrap_or(high)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_are_round() {
        assert_eq!(roundest(0.7312, 0.8127), 0.8);
        assert_eq!(roundest(-73.9712, -73.9689), -73.97);
        assert_eq!(roundest(-0.3, 0.1).to_string(), "0");
        assert_eq!(edges(vec![2.0, 1.0, MISSING, 3.0, 1.0], BINS), [2.0, 3.0]);
    }

    #[test]
    fn a_serial_number_is_told_from_a_cycle() {
        assert!(only_counts_time(&(0..100_u8).map(f32::from).collect::<Vec<_>>()));
        assert!(!only_counts_time(&(0..100_u8).map(|n| f32::from(n % 24)).collect::<Vec<_>>()));
    }
}
