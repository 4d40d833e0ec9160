//! Keeps the engine's forecasters good under drift.

#[cfg(not(feature = "adapt"))]
mod off;
#[cfg(feature = "adapt")]
mod on;

#[cfg(not(feature = "adapt"))]
pub(super) use off::{Adapting, Settings};
#[cfg(feature = "adapt")]
pub(super) use on::{Adapting, Settings};
