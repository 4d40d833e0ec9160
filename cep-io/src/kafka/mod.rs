//! Kafka topics as input and output, through librdkafka. Hosts use `portent::kafka`.

mod client;
pub mod consumer;
mod cursor;
mod decode;
mod error;
pub(crate) mod merge;
mod publisher;
mod status;
mod topic;

/// A broker for the manual's example.
pub use rdkafka::mocking::MockCluster;

pub use self::{error::KafkaError, publisher::Publisher, status::Status, topic::Topic};
