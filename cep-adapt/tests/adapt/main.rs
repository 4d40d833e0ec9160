//! Tests of the public interface.

mod drift;
mod engine;
mod formats;
mod optimiser;
mod policies;
mod services;
