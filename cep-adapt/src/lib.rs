//! Keeps Portent's forecasts good under drift. Hosts use `portent::adapt`.
//!
//! The engine has an [`Adapter`] for each model, which exchanges messages with the parts in [`service`] as an
//! [`Adaptation`] says. A [`policy`] decides when to retrain, and [`BayesianTuner`] chooses settings by [`optimise`].

mod adaptation;
mod adapter;
mod log;
mod measure;
pub mod optimise;
pub mod policy;
pub mod service;
mod tuner;

pub use adaptation::{AdaptError, Adaptation};
pub use adapter::Adapter;
pub use log::{Entry, Outcome};
pub use measure::measure;
pub use tuner::BayesianTuner;
