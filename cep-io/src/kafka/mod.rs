//! Kafka topics as input and output, through librdkafka.
//!
//! A [`Topic`] names one. [`ReadOptions::open_topic`](crate::ReadOptions::open_topic) reads its JSON values as events, and
//! a [`Publisher`] writes to it.

mod client;
#[doc(hidden)]
pub mod consumer;
mod cursor;
mod decode;
pub(crate) mod merge;
mod publisher;
mod status;
mod topic;

/// A broker for the manual's example.
#[doc(hidden)]
pub use rdkafka::mocking::MockCluster;

pub use self::{client::KafkaError, publisher::Publisher, status::Status, topic::Topic};
