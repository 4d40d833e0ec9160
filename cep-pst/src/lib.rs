//! Forecasts of a pattern's matches, by prediction suffix trees. Hosts use `portent::forecast`, whose page has the method.
//!
//! A [`Trainer`] turns history into a [`Recording`]. A [`Study`] of that tries [`Settings`] and fits a [`Model`], with
//! which a [`Forecaster`] answers each event.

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
pub use forecaster::Forecaster;
pub use model::Model;
pub use progress::TrainingProgress;
pub use recording::Recording;
pub use score::{Bin, Score};
pub use settings::{Sample, Settings};
pub use study::Study;
pub use survey::Features;
pub use task::Task;
pub use trainer::Trainer;
pub use tuner::Tuner;
pub use words::LearnedCondition;
