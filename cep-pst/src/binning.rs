//! Feature rows reduced to a byte a feature, so that a tree grows from histograms.

use cep_core::Span;

use crate::{
    examples::{Examples, LabelledEvent},
    features::{Feature, MISSING},
};

/// The number of values that a byte has. Bin 0 holds missing values.
pub(crate) const BINS: usize = 256;
/// About how many events, and how many more that a match follows, are looked at to place the bins.
const SAMPLE: usize = 4096;
const DAY: i64 = 86_400;

/// The features worth asking about, for each example.
#[derive(Debug)]
pub(crate) struct Binned {
    pub columns: Vec<BinnedFeature>,
    /// By example and column.
    bins: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct BinnedFeature {
    /// Its place in a raw row.
    pub feature: usize,
    /// The least value of bin 2, of bin 3 and so on. A category has none: its bin is one more than its code.
    pub edges: Option<Vec<f32>>,
}

impl Binned {
    pub fn new(examples: &Examples, rows: &[f32], features: &[Feature<'_>], states: usize) -> Self {
        let value = |example: &LabelledEvent, feature: usize| rows[example.place as usize * features.len() + feature];
        // Half of the bins go where the matches are, however rare those are.
        let hits: Vec<_> = examples.all.iter().filter(|example| example.is_hit()).collect();
        let mut sample: Vec<_> = examples.all.iter().step_by(examples.all.len() / SAMPLE + 1).collect();
        sample.sort_by_key(|example| example.place);
        let (in_order, span) = (sample.len(), sample.last().map_or(Span::ZERO, |last| last.time - sample[0].time));
        sample.extend((0..in_order).filter_map(|index| hits.get(index * hits.len() / in_order)));

        let mut columns = Vec::new();
        for (feature, &meaning) in features.iter().enumerate() {
            let values: Vec<f32> = sample.iter().map(|example| value(example, feature)).collect();
            let first = examples.all.first().map(|example| value(example, feature));
            if examples.all.iter().all(|example| Some(value(example, feature)) == first)
                || !has_come_round(meaning, span)
            {
                continue;
            }
            if meaning.is_categorical(states) {
                columns.push(BinnedFeature { feature, edges: None });
            } else if !only_counts_time(&values[..in_order]) {
                columns.push(BinnedFeature { feature, edges: Some(edges(values)) });
            }
        }

        let mut bins = Vec::with_capacity(examples.all.len() * columns.len());
        for example in &examples.all {
            bins.extend(columns.iter().map(|column| column.bin(value(example, column.feature))));
        }
        Self { columns, bins }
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

/// A time of day or a weekday that was seen only once is just a name for a part of the training data.
fn has_come_round(feature: Feature<'_>, span: Span) -> bool {
    match feature {
        Feature::TimeOfDay => span >= Span::from_secs(2 * DAY),
        Feature::Weekday => span >= Span::from_secs(21 * DAY),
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
fn edges(mut values: Vec<f32>) -> Vec<f32> {
    values.retain(|&value| value != MISSING);
    values.sort_unstable_by(f32::total_cmp);
    let mut marks = values.clone();
    marks.dedup();
    if marks.len() >= BINS {
        marks = (0..BINS - 1).map(|index| values[index * (values.len() - 1) / (BINS - 2)]).collect();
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
        assert_eq!(edges(vec![2.0, 1.0, MISSING, 3.0, 1.0]), [2.0, 3.0]);
    }

    #[test]
    fn a_serial_number_is_told_from_a_cycle() {
        assert!(only_counts_time(&(0..100_u8).map(f32::from).collect::<Vec<_>>()));
        assert!(!only_counts_time(&(0..100_u8).map(|n| f32::from(n % 24)).collect::<Vec<_>>()));
    }
}
