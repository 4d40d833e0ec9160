//! The five services.

use std::fmt;

use serde::Deserialize;

/// One of the five services.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Recognises and forecasts, reports on each period, and swaps in new models.
    Engine,
    /// Keeps the window of recent data.
    Collector,
    /// Decides from the scores when to retrain or optimise.
    Detector,
    /// Leads each retraining and optimisation.
    Controller,
    /// Trains, judges and publishes models.
    Factory,
}

impl Role {
    /// Every service.
    pub const ALL: &[Self] = &[Self::Engine, Self::Collector, Self::Detector, Self::Controller, Self::Factory];

    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Engine => "engine",
            Self::Collector => "collector",
            Self::Detector => "detector",
            Self::Controller => "controller",
            Self::Factory => "factory",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
