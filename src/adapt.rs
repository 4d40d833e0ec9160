//! Keeps Portent's forecasts good under drift, after Pitsikalis, Alevizos, Giatrakos and Artikis,
//! "Towards Run-Time Adaptation of Complex Event Forecasting".
//!
//! - [`BayesianTuner`] chooses a model's settings, with the optimiser in [`optimise`].
//! - [`Adaptation`] says how an engine keeps its models fresh, and a [`policy`] says when.
//!   Each decision is logged as an [`Entry`].
//! - The work is done by the parts in [`service`], which exchange messages. An engine runs them itself, unless told otherwise.

pub use cep_adapt::{AdaptError, Adaptation, BayesianTuner, Entry, Outcome, measure, optimise, policy, service};
