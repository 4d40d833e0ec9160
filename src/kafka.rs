//! Kafka topics as input and output, through librdkafka.
//!
//! A [`Topic`] names one. [`ReadOptions::open_topic`](crate::io::ReadOptions::open_topic) reads its values as events, and
//! a [`Publisher`] writes to it.

/// A broker for the manual's example.
#[doc(hidden)]
pub use cep_io::kafka::MockCluster;
pub use cep_io::kafka::{KafkaError, Publisher, Status, Topic};
