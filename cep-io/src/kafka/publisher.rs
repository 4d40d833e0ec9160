//! Writes to a topic, and knows when the brokers have it all.

use std::{fmt, time::Duration};

use rdkafka::{
    error::{KafkaError as RawError, RDKafkaErrorCode as Code},
    producer::{BaseProducer, BaseRecord, Producer},
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{KafkaError, Topic, client::Callbacks};

const MOMENT: Duration = Duration::from_millis(5);

/// Writes messages to a topic, in the background. Those that have not been [confirmed](Self::confirm) may be lost.
///
/// ```no_run
/// # use cep_io as portent;
/// use portent::kafka::Publisher;
///
/// let mut alerts = Publisher::open(&"kafka://localhost:9092/alerts".parse()?)?;
/// alerts.send(Some(b"ada"), br#"{"attempts": 3}"#)?;
/// alerts.confirm()?;
/// # Ok::<(), portent::kafka::KafkaError>(())
/// ```
pub struct Publisher {
    producer: BaseProducer<Callbacks>,
    topic: Topic,
    partition: Option<i32>,
}

impl Publisher {
    /// Connects to the brokers, and checks that the topic exists.
    ///
    /// # Errors
    ///
    /// If it does not, a setting is refused, or the brokers cannot be reached.
    pub fn open(topic: &Topic) -> Result<Self, KafkaError> {
        // Either keeps the order through retries, but idempotence needs `acks=all`.
        let is_idempotent = !["acks", "request.required.acks"].iter().any(|key| topic.setting(key) == Some("1"));
        let in_order = if is_idempotent { ("enable.idempotence", "true") } else { ("max.in.flight", "1") };
        // The partitioner is that of the Java client.
        let producer: BaseProducer<Callbacks> = topic.client(&[in_order, ("partitioner", "murmur2_random")])?;
        topic.partitions(producer.client(), || producer.poll(10 * MOMENT))?;
        Ok(Self { producer, topic: topic.clone(), partition: None })
    }

    /// Sends every message to this partition, whatever its key.
    #[must_use]
    pub fn partition(self, partition: u16) -> Self {
        Self { partition: Some(partition.into()), ..self }
    }

    /// Queues a message, and waits if the queue is full. Those with the same key keep their order.
    ///
    /// # Errors
    ///
    /// If it is too large, or an earlier message has been given up on.
    pub fn send(&mut self, key: Option<&[u8]>, value: &[u8]) -> Result<(), KafkaError> {
        loop {
            let record =
                BaseRecord { key, partition: self.partition, ..BaseRecord::to(self.topic.name()).payload(value) };
            match self.producer.send(record).map_err(|(error, _)| error) {
                Ok(()) => return self.poll(),
                Err(RawError::MessageProduction(Code::QueueFull)) => self.producer.poll(MOMENT),
                Err(RawError::MessageProduction(Code::MessageSizeTooLarge)) => {
                    let reason = format!("a message of {} bytes is more than `message.max.bytes` allows", value.len());
                    return Err(self.topic.error(reason));
                }
                Err(error) => return self.poll().and(Err(self.topic.error(error))),
            }
            self.poll()?;
        }
    }

    /// Queues a value as JSON. If that has a `key`, as matches and forecasts do, it is the message's key too.
    ///
    /// # Errors
    ///
    /// As [`send`](Self::send), and if the value has no JSON form.
    pub fn publish(&mut self, value: &impl Serialize) -> Result<(), KafkaError> {
        self.publish_json(&serde_json::to_vec(value).map_err(|error| self.topic.error(error))?)
    }

    /// The same for what is JSON already.
    ///
    /// # Errors
    ///
    /// As [`send`](Self::send).
    pub fn publish_json(&mut self, json: &[u8]) -> Result<(), KafkaError> {
        #[derive(Deserialize)]
        struct Keyed<'a> {
            #[serde(borrow)]
            key: &'a RawValue,
        }

        self.send(serde_json::from_slice::<Keyed<'_>>(json).ok().map(|keyed| keyed.key.get().as_bytes()), json)
    }

    /// The largest message that it takes, with its key and framing.
    pub fn max_message_bytes(&self) -> usize {
        self.topic.setting("message.max.bytes").and_then(|bytes| bytes.parse().ok()).unwrap_or(1_000_000)
    }

    /// Handles the brokers' replies, and never waits.
    ///
    /// # Errors
    ///
    /// If a message has been given up on. From then on, every call fails.
    pub fn poll(&mut self) -> Result<(), KafkaError> {
        self.producer.poll(Duration::ZERO);
        let undelivered = self.producer.context().state().undelivered.clone();
        undelivered.map_or(Ok(()), |cause| Err(self.topic.error(format_args!("a message was not delivered: {cause}"))))
    }

    /// Waits until the brokers have acknowledged every message. They have `message.timeout.ms`, or five minutes, for that.
    ///
    /// # Errors
    ///
    /// As [`poll`](Self::poll).
    pub fn confirm(&mut self) -> Result<(), KafkaError> {
        while self.producer.flush(MOMENT).is_err() {
            self.poll()?;
        }
        self.poll()
    }

    /// The trouble that librdkafka has met since the last call, and is working around.
    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.producer.context().state().notes)
    }
}

impl fmt::Debug for Publisher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Publisher").field(&self.topic).finish()
    }
}
