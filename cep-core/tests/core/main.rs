//! Tests of events, time, expressions and the envelope.

mod batches;
mod conversion;
mod envelope;
mod expressions;
mod time;
