//! Drives the matcher, weighing its matches where the rules are uncertain.

#[cfg(not(feature = "uncertain"))]
mod off;
#[cfg(feature = "uncertain")]
mod on;

#[cfg(feature = "uncertain")]
pub(crate) use cep_uncertain::UncertaintyError as Failure;
#[cfg(not(feature = "uncertain"))]
pub(super) use off::{Settings, Weighing};
#[cfg(feature = "uncertain")]
pub(super) use {cep_uncertain::Uncertainty as Settings, on::Weighing};
