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
    /// End after what the topic held at the start, instead of waiting for more.
    #[arg(long, help_heading = "Kafka")]
    stop_at_end: bool,
    /// How long an event waits for an older one to reach a partition with nothing new [default: 1s].
    #[arg(long, value_name = "D", help_heading = "Kafka", value_parser = crate::input::delay)]
    partition_idle: Option<Span>,
    /// Read Avro or JSON in the framing of the Schema Registry at this address.
    #[arg(long, value_name = "URL", help_heading = "Kafka")]
    schema_registry: Option<String>,
    /// How long the brokers have to answer at the start, and the registry at any time [default: 30s].
    #[arg(long, value_name = "D", help_heading = "Kafka", value_parser = crate::input::delay)]
    broker_timeout: Option<Span>,
}

impl KafkaArgs {
    /// Refuses flags that would have no effect.
    pub fn check(&self, reads_topic: bool, writes_topic: bool) -> anyhow::Result<()> {
        let for_any = !self.settings.is_empty() || self.broker_timeout.is_some();
        let for_input = self.stop_at_end || self.partition_idle.is_some() || self.schema_registry.is_some();
        if for_any || for_input || reads_topic || writes_topic {
            require()?;
        }
        let mistake = match reads_topic {
            false if for_input => {
                "--stop-at-end, --partition-idle and --schema-registry are for an INPUT of kafka://BROKERS/TOPIC"
            }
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
