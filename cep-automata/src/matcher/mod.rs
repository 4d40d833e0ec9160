//! Runs patterns over a stream.
