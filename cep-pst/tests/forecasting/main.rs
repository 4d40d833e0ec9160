//! Training and forecasting through the public interface.

mod harness;
mod running;
mod saving;
mod training;
