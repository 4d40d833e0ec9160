//! Tests of the public interface.

mod optimiser;
