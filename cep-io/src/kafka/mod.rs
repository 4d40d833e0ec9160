//! Kafka topics as input and output, through librdkafka. Hosts use `portent::kafka`.

mod avro;
mod client;
pub mod consumer;
mod decode;
mod error;
pub(crate) mod merge;
mod publisher;
mod registry;
mod start;
mod status;
mod topic;
mod watermarks;

/// A broker for the manual's example.
pub use rdkafka::mocking::MockCluster;

pub use self::{error::KafkaError, publisher::Publisher, status::Status, topic::Topic};
