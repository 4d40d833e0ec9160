//! Asks the brokers where the partitions of a topic end, on a thread and a connection of its own.
//!
//! The consumer cannot tell: it hears of an end only after an empty fetch, and takes an open transaction for one.

use std::{
    ffi::CString,
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rdkafka::{
    Offset, TopicPartitionList, bindings as c,
    consumer::{BaseConsumer, Consumer as _},
    error::{KafkaError as RawError, KafkaResult, RDKafkaErrorCode as Code},
};

use super::{
    KafkaError, Topic,
    client::{ATTEMPT, Callbacks},
};

/// How a topic stood at some moment between two others.
pub struct Watermarks {
    pub asked: Instant,
    pub answered: Instant,
    /// Zero before Kafka 2.8.
    pub topic_id: [i64; 2],
    /// The first offset of each partition, if that was asked for.
    pub low: Vec<i64>,
    /// The offset after the last message of each, committed or not. No partition was added meanwhile.
    pub high: Vec<i64>,
}

/// Or what is being waited for.
pub type WatermarkAnswer = Result<Watermarks, String>;

pub struct Watcher {
    running: Option<(Sender<bool>, JoinHandle<()>)>,
    answers: Receiver<WatermarkAnswer>,
    is_asking: bool,
    /// When the last question was put.
    pub asked: Instant,
}

impl Watcher {
    pub fn start(topic: &Topic) -> Result<Self, KafkaError> {
        let topic = topic.clone().set("isolation.level", "read_uncommitted");
        let mut client = WatermarkClient { consumer: topic.client(&[])?, topic: topic.clone(), leaders: Vec::new() };
        let ((questions, asked), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        let work = move || asked.into_iter().for_each(|with_low| _ = answer.send(client.answer(with_low)));
        let thread = thread::Builder::new().name("watermarks".into()).spawn(work).map_err(|it| topic.error(it))?;
        Ok(Self { running: Some((questions, thread)), answers, is_asking: false, asked: Instant::now() })
    }

    /// Does nothing while an answer is due.
    pub fn ask(&mut self, with_low: bool) {
        if let Some((questions, _)) = self.running.as_ref().filter(|_| !self.is_asking) {
            (self.is_asking, self.asked) = (questions.send(with_low).is_ok(), Instant::now());
        }
    }

    pub fn is_asking(&self) -> bool {
        self.is_asking
    }

    pub fn answer(&mut self, patience: Duration) -> Option<WatermarkAnswer> {
        self.answers.recv_timeout(patience).ok().inspect(|_| self.is_asking = false)
    }
}

impl Drop for Watcher {
    /// librdkafka's threads must not run into the end of the process, where OpenSSL is torn down.
    fn drop(&mut self) {
        if let Some((questions, thread)) = self.running.take() {
            drop(questions);
            _ = thread.join();
        }
    }
}

struct WatermarkClient {
    consumer: BaseConsumer<Callbacks>,
    topic: Topic,
    /// The broker of each partition. They are asked for again after any trouble.
    leaders: Vec<i32>,
}

impl WatermarkClient {
    fn answer(&mut self, with_low: bool) -> WatermarkAnswer {
        // The consumer meets the same trouble, and tells of it.
        while self.consumer.poll(Duration::ZERO).is_some() {}
        self.consumer.context().state().notes.clear();
        self.watermarks(with_low).map_err(|error| {
            let count = std::mem::take(&mut self.leaders).len();
            let is_silent = |&index: &usize| self.offsets(index..index + 1, Offset::End).is_err();
            match (0..count).find(is_silent) {
                Some(partition) => format!("partition {partition}, whose broker does not answer"),
                None => format!("the brokers: {error}"),
            }
        })
    }

    fn watermarks(&mut self, with_low: bool) -> KafkaResult<Watermarks> {
        loop {
            if self.leaders.is_empty() {
                let leaders = self.topic.ask_for_partitions(self.consumer.client(), ATTEMPT);
                self.leaders = leaders.map_err(RawError::MetadataFetch)?;
            }
            let (asked, known) = (Instant::now(), self.leaders.len());
            let low = if with_low { self.offsets(0..known, Offset::Beginning)? } else { Vec::new() };
            let high = self.offsets(0..known, Offset::End)?;
            let (topic_id, count) = self.describe().map_err(RawError::MetadataFetch)?;
            if count == known {
                return Ok(Watermarks { asked, answered: Instant::now(), topic_id, low, high });
            }
            self.leaders.clear();
        }
    }

    /// In Kafka's protocol, the two ends of a partition are asked for as two special times.
    fn offsets(&self, partitions: std::ops::Range<usize>, end: Offset) -> KafkaResult<Vec<i64>> {
        let mut list = TopicPartitionList::new();
        partitions.into_iter().try_for_each(|index| list.add_partition_offset(self.topic.name(), index as i32, end))?;
        let list = self.consumer.offsets_for_times(list, ATTEMPT)?;
        let offsets = list.elements().into_iter().map(|it| match (it.error()?, it.offset()) {
            ((), Offset::Offset(offset)) => Ok(offset),
            _ => Err(RawError::OffsetFetch(Code::LeaderNotAvailable)),
        });
        offsets.collect()
    }

    /// The topic's id and its number of partitions.
    #[allow(unsafe_code, reason = "the rdkafka crate does not wrap the one call that gives a topic's id")]
    fn describe(&self) -> Result<([i64; 2], usize), Code> {
        let name = CString::new(self.topic.name()).map_err(|_| Code::InvalidTopic)?;
        let (client, millis) = (self.consumer.client().native_ptr(), ATTEMPT.as_millis() as i32);
        // SAFETY: `client` and `name` outlive the calls, and librdkafka copies the request's arguments. Whatever is made
        // here is destroyed once, after its last use. The event owns all that is read from it, and is checked first.
        unsafe {
            let queue = c::rd_kafka_queue_new(client);
            let topics = c::rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1);
            let options = c::rd_kafka_AdminOptions_new(client, c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
            c::rd_kafka_AdminOptions_set_request_timeout(options, millis, [0; 128].as_mut_ptr(), 128);
            // Left to itself it would wait for a controller, which not every cluster names.
            c::rd_kafka_AdminOptions_set_broker(options, self.leaders[0], [0; 128].as_mut_ptr(), 128);
            c::rd_kafka_DescribeTopics(client, topics, options, queue);
            // There is always an event, if only for the timeout.
            let event = c::rd_kafka_queue_poll(queue, -1);
            let read = || {
                match c::rd_kafka_event_error(event).into() {
                    Code::NoError => {}
                    code => return Err(code),
                }
                let (result, mut count) = (c::rd_kafka_event_DescribeTopics_result(event), 0);
                let found = result.as_ref().map(|result| c::rd_kafka_DescribeTopics_result_topics(result, &mut count));
                let topic = *found.filter(|_| count == 1).ok_or(Code::UnknownTopicOrPartition)?;
                if let Some(error) = c::rd_kafka_TopicDescription_error(topic).as_ref() {
                    return Err(c::rd_kafka_error_code(error).into());
                }
                c::rd_kafka_TopicDescription_partitions(topic, &mut count);
                let id = c::rd_kafka_TopicDescription_topic_id(topic);
                Ok(([c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id)], count))
            };
            let described = if event.is_null() { Err(Code::Unknown) } else { read() };
            c::rd_kafka_event_destroy(event);
            c::rd_kafka_AdminOptions_destroy(options);
            c::rd_kafka_TopicCollection_destroy(topics);
            c::rd_kafka_queue_destroy(queue);
            described
        }
    }
}
