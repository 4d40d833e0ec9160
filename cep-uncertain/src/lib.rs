//! Probabilities for Portent matches over uncertain events and rules.
//!
//! A match's probability is the chance that the ordinary engine, run on the true events, would report it.
//! The rules say which readings have errors, and the engine does the rest. [`Uncertainty`] holds the
//! settings, and [`Network`] is the Bayesian network of a rule that may itself be wrong.
//!
//! The model is that of CEP2U (Cugola, Della Valle and Margara), whose shortcuts are kept as
//! [`Method::Cep2u`]. Hosts depend on the `portent` crate, and use `portent::uncertain`.

mod bayes;
mod chance;
mod confidence;
mod direct;
mod doubt;
mod error;
mod operators;
mod planner;
mod readings;
mod refusals;
mod settings;
mod symbolic;
mod validator;
pub mod version_1;
mod widen;

pub use bayes::{Network, Posterior};
pub use error::{NetworkError, UncertaintyError};
pub use planner::operators;
pub use settings::{Method, Uncertainty};
