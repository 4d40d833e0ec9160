//! Forecasts of a pattern's matches, by prediction suffix trees or boosted hazards. Hosts use `portent::forecast`.
//!
//! A [`Trainer`] turns history into a [`Recording`]. A [`Study`] of that tries [`Settings`] and fits a [`Model`], with
//! which a [`Forecaster`] answers each event.

mod aim;
mod alerting;
mod binning;
mod boosting;
mod error;
mod eta;
mod examples;
mod features;
mod findings;
mod forecast;
mod forecaster;
mod history;
mod labels;
mod ledger;
mod model;
mod pace;
mod predictor;
mod progress;
mod recent_rows;
mod recording;
mod score;
mod settings;
mod study;
mod suffix;
mod tally;
mod task;
mod threshold;
mod trainer;
mod training_set;
mod transitions;
mod tuner;
pub mod version_1;
mod warm_start;

pub use aim::{Goal, Horizon, ParseGoalError, ParseHorizonError};
pub use alerting::Alerting;
pub use error::{ModelError, TrainError};
pub use eta::{Eta, rough_duration};
pub use features::survey::Features;
pub use findings::LeftOut;
pub use forecast::Forecast;
pub use forecaster::Forecaster;
pub use model::Model;
pub use progress::TrainingProgress;
pub use recording::Recording;
pub use score::Score;
pub use settings::{Approach, Method, ParseMethodError, Sample, Settings};
pub use study::Study;
pub use suffix::LearnedCondition;
pub use tally::Bin;
pub use task::Task;
pub use trainer::Trainer;
pub use tuner::Tuner;
