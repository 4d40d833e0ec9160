//! Reads the partitions of a topic from given offsets.
//!
//! It assigns them to itself and joins no group, so there are no rebalances. The group's name only labels the commits.

use std::time::Duration;

use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer as _},
    error::{KafkaError as RawError, RDKafkaErrorCode as Code},
};

use super::{
    KafkaError, Status, Topic,
    client::{ATTEMPT, Callbacks},
};

/// The offset of a partition of which nothing has been read.
pub const BEGINNING: i64 = -1;

/// What one poll of a consumer gives.
pub enum Polled<'a> {
    /// A message.
    Message {
        /// Where it is.
        partition: usize,
        /// Its place there.
        offset: i64,
        /// None for a tombstone.
        value: Option<&'a [u8]>,
        /// The record's own time, in milliseconds since 1970.
        timestamp: Option<i64>,
    },
    /// A partition has no more messages for now, outside an open transaction.
    End {
        /// Which one.
        partition: usize,
        /// Where it would go on.
        offset: i64,
    },
}

/// A consumer of one topic.
pub struct Consumer {
    consumer: BaseConsumer<Callbacks>,
    topic: Topic,
    cluster: String,
    /// How many partitions librdkafka has heard of.
    count: usize,
}

impl Consumer {
    /// Connects to the brokers, and checks that the topic exists. It reads no partition yet.
    pub fn open(topic: &Topic) -> Result<Self, KafkaError> {
        let consumer: BaseConsumer<Callbacks> = topic.client(&[
            ("group.id", &format!("portent-{}", topic.name())),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            // Messages that were deleted before they were read must not be passed over in silence.
            ("auto.offset.reset", "error"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "10"),
            // It bounds the wait for a last commit while the brokers are away.
            ("session.timeout.ms", "10000"),
            ("statistics.interval.ms", "1000"),
        ])?;
        let poll_all = || while consumer.poll(Duration::from_millis(50)).is_some() {};
        let count = topic.partitions(consumer.client(), poll_all)?;
        let cluster = consumer.client().fetch_cluster_id(ATTEMPT).unwrap_or_default();
        Ok(Self { consumer, topic: topic.clone(), cluster, count })
    }

    /// Its topic.
    pub fn topic(&self) -> &Topic {
        &self.topic
    }

    /// The id of the cluster.
    pub(super) fn cluster(&self) -> &str {
        &self.cluster
    }

    /// Whether so many partitions can be read. librdkafka takes one that it has not heard of for an error.
    pub(super) fn knows_partitions(&mut self, count: usize) -> bool {
        if self.count < count {
            self.count =
                self.topic.ask_for_partitions(self.consumer.client(), ATTEMPT).map_or(self.count, |it| it.len());
        }
        self.count >= count
    }

    fn list(&self, offsets: impl IntoIterator<Item = (usize, i64)>) -> Result<TopicPartitionList, RawError> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            let offset = if offset < 0 { Offset::Beginning } else { Offset::Offset(offset) };
            list.add_partition_offset(self.topic.name(), partition as i32, offset)?;
        }
        Ok(list)
    }

    /// Starts to read the partitions from the `first` on, each from an offset.
    pub fn read_from(&self, first: usize, offsets: &[i64]) -> Result<(), KafkaError> {
        let assign = |list| if offsets.is_empty() { Ok(()) } else { self.consumer.incremental_assign(&list) };
        self.list((first..).zip(offsets.iter().copied())).and_then(assign).map_err(|error| self.topic.error(error))
    }

    /// Stops or resumes fetching a partition. It resumes after the last message that was handed over.
    pub(super) fn pause(&self, partition: usize, pauses: bool) -> Result<(), KafkaError> {
        let switch = |list| if pauses { self.consumer.pause(&list) } else { self.consumer.resume(&list) };
        self.list([(partition, BEGINNING)]).and_then(switch).map_err(|error| self.topic.error(error))
    }

    /// Hands the next arrival to `take`, and returns false if nothing came in time. Trouble that librdkafka works around
    /// becomes a note.
    pub fn poll(&self, timeout: Duration, take: impl FnOnce(Polled<'_>)) -> Result<bool, KafkaError> {
        match self.consumer.poll(timeout) {
            None => return Ok(false),
            Some(Ok(message)) => take(Polled::Message {
                partition: message.partition() as usize,
                offset: message.offset(),
                value: message.payload(),
                timestamp: message.timestamp().to_millis(),
            }),
            Some(Err(RawError::PartitionEOF(partition))) => {
                let offset = self.consumer.context().state().end_offset.take();
                let offset =
                    offset.ok_or_else(|| self.topic.error("librdkafka does not say where a partition ends"))?;
                take(Polled::End { partition: partition as usize, offset });
            }
            Some(Err(RawError::MessageConsumption(Code::AutoOffsetReset | Code::OffsetOutOfRange))) => {
                return Err(self.topic.error(
                    "the next message is gone: it was deleted before it was read, or the topic was made anew; \
                     to go on without it, set auto.offset.reset=earliest",
                ));
            }
            Some(Err(RawError::MessageConsumption(code))) if !is_lasting(code) => {}
            Some(Err(error)) => return Err(self.topic.error(error)),
        }
        Ok(true)
    }

    /// Tells the brokers the next offset of each partition. A failure becomes a note, as nothing is read back from there.
    pub fn commit(&self, offsets: &[i64]) -> Result<(), KafkaError> {
        let read = offsets.iter().copied().enumerate().filter(|(_, offset)| *offset >= 0);
        let commit = |list: TopicPartitionList| match list.count() {
            0 => Ok(()),
            _ => self.consumer.commit(&list, CommitMode::Async),
        };
        self.list(read).and_then(commit).map_err(|error| self.topic.error(error))
    }

    /// Whether some broker was connected a moment ago.
    pub(super) fn is_connected(&self) -> bool {
        let state = self.consumer.context().state();
        state.statistics.as_ref().is_none_or(|it| it.brokers.values().any(|broker| broker.state == "UP"))
    }

    /// How it stands with the first partition, given its next offset there.
    pub fn status(&self, next: i64) -> Status {
        let is_connected = self.is_connected();
        let state = self.consumer.context().state();
        let known = state.statistics.as_ref().and_then(|it| it.topics.get(self.topic.name())?.partitions.get(&0));
        let lag = known.and_then(|it| u64::try_from(it.hi_offset - next.max(it.lo_offset).max(0)).ok()).unwrap_or(0);
        Status { lag, is_connected, is_at_end: lag == 0 }
    }

    /// The trouble that librdkafka has met since the last call, and is working around.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.consumer.context().state().notes)
    }
}

/// Whether trying again cannot help, or librdkafka would skip messages to get past it.
fn is_lasting(code: Code) -> bool {
    use Code::*;
    matches!(code, TopicAuthorizationFailed | UnknownTopicOrPartition | UnknownPartition)
        || matches!(code, BadMessage | BadCompression | NotImplemented | MessageSizeTooLarge | LogTruncation)
}
