//! The search for good settings.

use crate::{Sample, Settings, Study, TrainError};

/// A way to search for settings, for [`Trainer::tuner`](crate::Trainer::tuner). The `adapt` feature has `BayesianTuner`.
///
/// Only Portent implements it.
pub trait Tuner: Send + Sync {
    /// Tries settings with [`Study::sample`], and returns all that it tried. It tells `report` what share is done.
    #[doc(hidden)]
    fn search(
        &self,
        study: &Study,
        report: &mut dyn FnMut(f64) -> Result<(), TrainError>,
    ) -> Result<Vec<Sample>, TrainError>;
}

/// Tries a few values of one setting at a time, keeping the best so far of the others: about twenty evaluations.
pub(crate) struct CoordinateSearch;

impl Tuner for CoordinateSearch {
    fn search(
        &self,
        study: &Study,
        report: &mut dyn FnMut(f64) -> Result<(), TrainError>,
    ) -> Result<Vec<Sample>, TrainError> {
        let mut sizes = [1, 2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256].to_vec();
        sizes.iter_mut().for_each(|size| *size = study.max_leaves().min(*size));
        sizes.dedup();
        let axes: [&dyn Fn(Settings) -> Vec<Settings>; 4] = [
            &|best| sizes.iter().map(|&leaves| best.with_leaves(leaves)).collect(),
            &|best| (2..=Settings::MAX_ORDER).map(|order| best.with_order(order)).collect(),
            &|best| [0.0001, 0.01].map(|share| best.with_min_frequency(share)).into(),
            &|best| vec![best.with_smoothing(0.001)],
        ];
        let mut best = Sample { settings: Settings::default(), value: f64::NEG_INFINITY };
        let (mut samples, all) = (Vec::new(), axes.iter().map(|axis| axis(best.settings).len()).sum::<usize>());
        for axis in axes {
            for candidate in axis(best.settings) {
                let sample = study.sample(&candidate);
                if sample.value > best.value {
                    best = sample;
                }
                samples.push(sample);
                report(samples.len() as f64 / all as f64)?;
            }
        }
        Ok(samples)
    }
}
