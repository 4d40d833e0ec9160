//! The engine's forecasters, one for each pattern that has a model.

#[cfg(not(feature = "forecast"))]
mod off;
#[cfg(feature = "forecast")]
mod on;

#[cfg(not(feature = "forecast"))]
pub(super) use off::{Forecasting, Settings};
#[cfg(feature = "forecast")]
pub(super) use on::{Forecasting, Settings};
