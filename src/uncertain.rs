//! Probabilities for Portent matches over uncertain events and rules.
//!
//! A match's probability is the chance that the ordinary engine, run on the true events, would report it.
//! The rules say which readings have errors, and the engine does the rest. [`Uncertainty`] holds the
//! settings, and [`Network`] is the Bayesian network of a rule that may itself be wrong.
//!
//! The model is that of CEP2U (Cugola, Della Valle and Margara), whose shortcuts are kept as
//! [`Method::Cep2u`].

pub use cep_uncertain::{Method, Network, NetworkError, Posterior, Uncertainty, UncertaintyError};
