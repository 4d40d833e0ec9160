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
    client::Callbacks,
    cursor::{Disposition, OffsetCursor},
};

/// The offset of a partition of which nothing has been read.
pub const BEGINNING: i64 = -1;

/// How long a question may take whose answer can wait.
const MOMENT: Duration = Duration::from_millis(500);

/// What one poll of a consumer gives.
pub enum Polled<'a> {
    /// A message.
    Message {
        /// Where it is.
        partition: usize,
        /// Its place there.
        offset: i64,
        /// Empty if it has none.
        value: &'a [u8],
    },
    /// This partition has no more messages for now.
    End(usize),
}

/// A consumer of one topic.
pub struct Consumer {
    consumer: BaseConsumer<Callbacks>,
    topic: Topic,
    /// For each partition that is read.
    cursors: Vec<OffsetCursor>,
}

impl Consumer {
    /// Connects to the brokers, and says how many partitions there are. It reads none of them yet.
    pub fn open(topic: &Topic) -> Result<(Self, usize), KafkaError> {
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
        let partitions = topic.partitions(consumer.client(), poll_all)?;
        Ok((Self { consumer, topic: topic.clone(), cursors: Vec::new() }, partitions))
    }

    /// Its topic.
    pub fn topic(&self) -> &Topic {
        &self.topic
    }

    /// How many partitions there are now, if the brokers answer at once.
    pub(super) fn count_partitions(&self) -> Option<usize> {
        self.topic.ask_for_partitions(self.consumer.client(), MOMENT).ok()
    }

    /// Where to start a partition that has no saved offset.
    pub(super) fn first_offset(&self, partition: usize) -> Result<i64, KafkaError> {
        if !matches!(self.topic.setting("auto.offset.reset"), Some("latest" | "largest" | "end")) {
            return Ok(BEGINNING);
        }
        let ends = self.consumer.fetch_watermarks(self.topic.name(), partition as i32, self.topic.timeout);
        ends.map(|(_, end)| end).map_err(|error| self.topic.error(error))
    }

    fn list(&self, offsets: impl IntoIterator<Item = (usize, i64)>) -> Result<TopicPartitionList, RawError> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            let offset = if offset < 0 { Offset::Beginning } else { Offset::Offset(offset) };
            list.add_partition_offset(self.topic.name(), partition as i32, offset)?;
        }
        Ok(list)
    }

    /// Starts to read the partitions after those that it reads already, each from an offset.
    pub fn read_from(&mut self, offsets: &[i64]) -> Result<(), KafkaError> {
        let list = self.list((self.cursors.len()..).zip(offsets.iter().copied()));
        self.cursors.extend(offsets.iter().copied().map(OffsetCursor::at));
        list.and_then(|list| self.consumer.incremental_assign(&list)).map_err(|error| self.topic.error(error))
    }

    /// Stops or resumes fetching a partition. It resumes after the last message that was handed over.
    pub(super) fn pause(&mut self, partition: usize, pauses: bool) -> Result<(), KafkaError> {
        let cursor = &mut self.cursors[partition];
        if pauses {
            cursor.rest()
        } else {
            *cursor = OffsetCursor::at(cursor.next)
        }
        let switch = |list| if pauses { self.consumer.pause(&list) } else { self.consumer.resume(&list) };
        self.list([(partition, BEGINNING)]).and_then(switch).map_err(|error| self.topic.error(error))
    }

    fn step_back(&mut self, partition: usize, first: i64) -> Result<(), RawError> {
        let from = Offset::Offset(self.cursors[partition].step_back(first));
        self.consumer.seek(self.topic.name(), partition as i32, from, self.topic.timeout)
    }

    /// Looks further back in each partition that has more messages, and sends none although its broker answers.
    fn mend_stalls(&mut self) -> Result<(), RawError> {
        for partition in 0..self.cursors.len() {
            if self.cursors[partition].is_stalled()
                && self.lag(partition, self.cursors[partition].next) > 0
                && let Ok((first, _)) = self.consumer.fetch_watermarks(self.topic.name(), partition as i32, MOMENT)
            {
                self.step_back(partition, first)?;
            }
        }
        Ok(())
    }

    /// Hands the next arrival to `take`, and returns false if nothing came in time. Trouble that librdkafka works around
    /// becomes a note.
    pub fn poll(&mut self, timeout: Duration, take: impl FnOnce(Polled<'_>)) -> Result<bool, KafkaError> {
        let mut gap = None;
        let has_news = self.receive(timeout, take, &mut gap)?;
        let mended = match gap {
            Some(partition) => {
                (self.consumer.fetch_watermarks(self.topic.name(), partition as i32, self.topic.timeout))
                    .and_then(|(first, _)| self.step_back(partition, first))
            }
            None if has_news => Ok(()),
            None => self.mend_stalls(),
        };
        mended.map(|()| has_news).map_err(|error| self.topic.error(error))
    }

    fn receive(
        &mut self,
        timeout: Duration,
        take: impl FnOnce(Polled<'_>),
        gap: &mut Option<usize>,
    ) -> Result<bool, KafkaError> {
        match self.consumer.poll(timeout) {
            None => return Ok(false),
            Some(Ok(message)) => {
                let (partition, offset) = (message.partition() as usize, message.offset());
                match self.cursors[partition].judge(offset) {
                    Disposition::Take => {
                        take(Polled::Message { partition, offset, value: message.payload().unwrap_or_default() })
                    }
                    Disposition::Skip => {}
                    Disposition::StepBack => *gap = Some(partition),
                }
            }
            Some(Err(RawError::PartitionEOF(partition))) => {
                self.cursors[partition as usize].rest();
                take(Polled::End(partition as usize));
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

    /// How many messages a partition had from an offset on, when it was last fetched.
    fn lag(&self, partition: usize, next: i64) -> u64 {
        let state = self.consumer.context().state();
        let topic = state.statistics.as_ref().and_then(|statistics| statistics.topics.get(self.topic.name()));
        let known = topic.and_then(|topic| topic.partitions.get(&(partition as i32)));
        known.and_then(|known| u64::try_from(known.hi_offset - next.max(known.lo_offset).max(0)).ok()).unwrap_or(0)
    }

    /// How it stands, given the next offset of each partition.
    pub fn status(&self, offsets: &[i64]) -> Status {
        let lag = offsets.iter().enumerate().map(|(partition, &next)| self.lag(partition, next)).sum();
        let state = self.consumer.context().state();
        let is_connected =
            state.statistics.as_ref().is_none_or(|it| it.brokers.values().any(|broker| broker.state == "UP"));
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
