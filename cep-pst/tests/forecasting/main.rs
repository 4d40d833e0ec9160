//! Training and forecasting through the public interface.

mod boosting;
mod harness;
mod honesty;
mod running;
mod saving;
mod training;
