//! Tests of the public interface.

mod drift;
mod engine;
mod optimiser;
mod policies;
mod services;
