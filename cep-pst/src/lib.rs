//! Forecasts of a pattern's matches.
//!
//! After each event, a [`Forecast`] gives the chance that a match of the event's key follows within a [`Horizon`].
//! It is a look-up in a table that a [`Trainer`] fills:
//!
//! 1. A decision tree sorts each event into a leaf, by its fields and by what came before it. An event's symbol
//!    is its leaf together with its minterm: which of the pattern's conditions it satisfies.
//! 2. A prediction suffix tree learns which symbol follows which. The longest of its contexts that a key's last
//!    symbols spell is that key's context.
//! 3. Each pair of automaton state and context gets the distribution of the wait for a match: by an exact
//!    recursion if the pattern is a finite automaton and the horizon is in events, and otherwise as observed.
//! 4. Probabilities are calibrated, and [`Settings`] chosen, on later data than the rest was fitted to.
//!
//! Start at [`Trainer`], and give its [`Model`] to `EngineBuilder::forecast`.

mod aim;
mod binning;
mod calibration;
mod cells;
mod error;
mod eta;
mod examples;
mod features;
mod fitting;
mod forecast;
mod forecaster;
mod growing;
mod history;
mod ledger;
mod model;
mod progress;
mod recording;
mod score;
mod settings;
mod study;
mod suffix_tree;
mod survey;
mod table;
mod task;
mod trainer;
mod tree;
mod tuner;
mod version_1;
mod waiting;
mod words;

pub use aim::{Goal, Horizon, ParseGoalError, ParseHorizonError};
pub use error::{ModelError, TrainError};
pub use eta::Eta;
pub use forecast::Forecast;
pub use model::Model;
pub use progress::Progress;
pub use score::{Bin, Score};
pub use settings::Settings;
pub use survey::Features;
pub use task::Task;
pub use trainer::Trainer;
pub use tuner::{Sample, Tuner};
pub use words::LearnedCondition;

// The steps of training and forecasting taken apart, for the engine and for adaptation.
#[doc(hidden)]
pub use self::{error::uncertainty_in, forecaster::Forecaster, recording::Recording, study::Study};
