//! The engine's forecasters, one for each pattern that has a model.

#[cfg(not(feature = "forecast"))]
mod off;
#[cfg(feature = "forecast")]
mod on;

#[cfg(feature = "forecast")]
pub(crate) use cep_pst::{Forecast, ModelError as Failure};
#[cfg(not(feature = "forecast"))]
pub(super) use off::{Forecasting, Settings};
#[cfg(feature = "forecast")]
pub(super) use on::{Forecasting, Settings};

#[cfg(feature = "forecast")]
pub(crate) fn into_owned(forecast: Forecast<'_>) -> Forecast<'static> {
    forecast.into_owned()
}
