//! The search for good settings.

use serde::{Deserialize, Serialize};

use crate::{Settings, Study};

/// Settings, and how they did in validation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// What was tried.
    pub settings: Settings,
    /// The goal's measure; more is better.
    pub value: f64,
}

impl Sample {
    /// A sample.
    pub fn new(settings: Settings, value: f64) -> Self {
        Self { settings, value }
    }
}

/// A way to search for settings.
pub trait Tuner: Send + Sync {
    /// Tries settings with [`Study::evaluate`], and returns all that it tried.
    fn search(&self, study: &Study) -> Vec<Sample>;
}

/// Tries a few values of one setting at a time, keeping the best so far of the others: about twenty evaluations.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CoordinateSearch;

impl Tuner for CoordinateSearch {
    fn search(&self, study: &Study) -> Vec<Sample> {
        let sizes = [1, 2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256].map(|size| size.min(study.max_leaves()));
        let axes: [&dyn Fn(Settings) -> Vec<Settings>; 4] = [
            &|best| sizes.map(|leaves| Settings { leaves, ..best }).into(),
            &|best| (2..=Settings::MAX_ORDER).map(|order| Settings { order, ..best }).collect(),
            &|best| [0.0001, 0.01].map(|p_min| Settings { p_min, ..best }).into(),
            &|best| vec![Settings { gamma: 0.001, ..best }],
        ];
        let mut samples: Vec<Sample> = Vec::new();
        let mut best = Sample::new(Settings::default(), f64::NEG_INFINITY);
        for axis in axes {
            let mut candidates = axis(best.settings);
            candidates.dedup();
            for candidate in candidates {
                let sample = study.evaluate(&candidate).best();
                if sample.value > best.value {
                    best = sample;
                }
                samples.push(sample);
            }
        }
        samples
    }
}
