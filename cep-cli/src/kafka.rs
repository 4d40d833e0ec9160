//! The flags for Kafka, and topics in the place of files.

#[cfg(not(feature = "kafka"))]
mod off;
#[cfg(feature = "kafka")]
mod on;

use std::path::Path;

#[cfg(not(feature = "kafka"))]
pub use off::*;
#[cfg(feature = "kafka")]
pub use on::*;
use portent::Span;

#[derive(Clone, clap::Args)]
#[cfg_attr(not(feature = "kafka"), allow(dead_code, reason = "they are there to say how to get the feature"))]
pub struct KafkaArgs {
    /// A librdkafka setting. Secrets go in the environment, as in PORTENT_KAFKA_SASL_PASSWORD.
    #[arg(long = "kafka", value_name = "KEY=VALUE", help_heading = "Kafka")]
    settings: Vec<String>,
    /// End once the topic has been read to its end, instead of waiting for more.
    #[arg(long, help_heading = "Kafka")]
    stop_at_end: bool,
    /// How long a partition with nothing new holds back the others [default: 1s].
    #[arg(long, value_name = "D", help_heading = "Kafka", value_parser = crate::input::delay)]
    partition_idle: Option<Span>,
    /// How long the brokers have to answer at the start [default: 30s].
    #[arg(long, value_name = "D", help_heading = "Kafka", value_parser = crate::input::delay)]
    broker_timeout: Option<Span>,
}

impl KafkaArgs {
    /// Refuses flags that would have no effect.
    pub fn check(&self, reads_topic: bool, writes_topic: bool) -> anyhow::Result<()> {
        let for_any = !self.settings.is_empty() || self.broker_timeout.is_some();
        let for_input = self.stop_at_end || self.partition_idle.is_some();
        if for_any || for_input || reads_topic || writes_topic {
            require()?;
        }
        let mistake = match reads_topic {
            false if for_input => "--stop-at-end and --partition-idle are for an INPUT of kafka://BROKERS/TOPIC",
            false if for_any && !writes_topic => {
                "--kafka and --broker-timeout need a kafka://BROKERS/TOPIC to read or write"
            }
            _ => return Ok(()),
        };
        Err(crate::Usage(mistake.into()).into())
    }
}

/// Whether what stands for a file is a topic's address.
pub fn is_topic(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"kafka://")
}
