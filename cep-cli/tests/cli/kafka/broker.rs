//! A broker on loopback, on which one test has topics of its own.

use std::{
    collections::BTreeMap,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    message::ToBytes,
    mocking::MockCluster,
    producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer},
};
use serde_json::Value;

use super::node::{Node, block_on};

pub const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Broker {
    pub address: String,
    /// Keeps its topics apart from those of other tests.
    prefix: String,
    mock: Option<MockCluster<'static, DefaultProducerContext>>,
}

/// A producer for one topic.
pub struct Writer {
    pub producer: BaseProducer,
    pub topic: String,
}

pub fn shared_node() -> &'static Node {
    static NODE: LazyLock<Node> = LazyLock::new(Node::start);
    &NODE
}

impl Writer {
    /// Sends values, each to its partition, and waits until the broker has them.
    pub fn send<V: AsRef<[u8]>>(&self, values: impl IntoIterator<Item = (usize, V)>) {
        for (partition, value) in values {
            let record = BaseRecord::<(), _>::to(&self.topic).partition(partition as i32).payload(value.as_ref());
            self.producer.send(record).unwrap();
        }
        self.flush();
    }

    pub fn put<K: ToBytes + ?Sized, V: ToBytes + ?Sized>(&self, record: BaseRecord<'_, K, V>) {
        self.producer.send(record).map_err(|(error, _)| error).unwrap();
        self.flush();
    }

    /// The crate's own `flush` takes a tenth of a second at the least.
    fn flush(&self) {
        let started = Instant::now();
        while self.producer.in_flight_count() > 0 {
            assert!(started.elapsed() < TIMEOUT);
            self.producer.poll(Duration::from_millis(1));
        }
    }
}

impl Broker {
    pub fn mock(brokers: i32) -> Self {
        let mock = MockCluster::new(brokers).unwrap();
        Self { address: mock.bootstrap_servers(), prefix: String::new(), mock: Some(mock) }
    }

    /// Apache Kafka, shared with the other tests.
    pub fn apache() -> Self {
        static TAKEN: AtomicUsize = AtomicUsize::new(0);
        Self { prefix: format!("t{}-", TAKEN.fetch_add(1, Ordering::Relaxed)), ..Self::of(shared_node()) }
    }

    /// Apache Kafka, for one test alone.
    pub fn of(node: &Node) -> Self {
        Self { address: node.address.clone(), prefix: String::new(), mock: None }
    }

    /// The handle that makes a mock cluster misbehave.
    pub fn faults(&self) -> &MockCluster<'static, DefaultProducerContext> {
        self.mock.as_ref().unwrap()
    }

    /// The full name of a topic. The other methods take the short one.
    pub fn name(&self, topic: &str) -> String {
        format!("{}{topic}", self.prefix)
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", &self.address).clone()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    /// Returns the topic's address.
    pub fn create(&self, topic: &str, partitions: usize) -> String {
        self.create_with(topic, partitions, &[])
    }

    pub fn create_with(&self, topic: &str, partitions: usize, settings: &[(&str, &str)]) -> String {
        let name = self.name(topic);
        if let Some(mock) = &self.mock {
            mock.create_topic(&name, partitions as i32, 1).unwrap();
        } else {
            let new = NewTopic {
                config: settings.into(),
                ..NewTopic::new(&name, partitions as i32, TopicReplication::Fixed(1))
            };
            block_on(self.admin().create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
            self.until_partitions(&name, partitions);
        }
        format!("kafka://{}/{name}", self.address)
    }

    /// Raises their number to `count`.
    pub fn add_partitions(&self, topic: &str, count: usize) {
        let (name, options) = (self.name(topic), AdminOptions::new());
        block_on(self.admin().create_partitions([&NewPartitions::new(&name, count)], &options))
            .unwrap()
            .remove(0)
            .unwrap();
        self.until_partitions(&name, count);
    }

    pub fn delete(&self, topic: &str) {
        let name = self.name(topic);
        block_on(self.admin().delete_topics(&[&name], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.until_partitions(&name, 0);
    }

    /// The controller answers before the broker has heard of a change.
    fn until_partitions(&self, name: &str, count: usize) {
        let (client, started): (BaseConsumer, _) = (self.config().create().unwrap(), Instant::now());
        while client.fetch_metadata(Some(name), TIMEOUT).unwrap().topics()[0].partitions().len() != count
            || (0..count as i32).any(|partition| client.fetch_watermarks(name, partition, TIMEOUT).is_err())
        {
            assert!(started.elapsed() < TIMEOUT);
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Deletes the messages before an offset, as retention does.
    pub fn expire(&self, topic: &str, partition: i32, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.name(topic), partition, Offset::Offset(offset)).unwrap();
        let left = block_on(self.admin().delete_records(&list, &AdminOptions::new())).unwrap();
        assert_eq!(left.elements()[0].offset(), Offset::Offset(offset));
    }

    pub fn writer(&self, topic: &str, settings: &[(&str, &str)]) -> Writer {
        let mut config = self.config();
        [("max.in.flight", "1"), ("linger.ms", "0")]
            .iter()
            .chain(settings)
            .for_each(|&(key, value)| _ = config.set(key, value));
        Writer { producer: config.create().unwrap(), topic: self.name(topic) }
    }

    /// A writer that has begun a transaction.
    pub fn transaction(&self, topic: &str) -> Writer {
        let writer = self.writer(topic, &[("transactional.id", &self.name(topic))]);
        writer.producer.init_transactions(TIMEOUT).and_then(|()| writer.producer.begin_transaction()).unwrap();
        writer
    }

    /// Sends values, each to its partition.
    pub fn send<V: AsRef<[u8]>>(&self, topic: &str, values: impl IntoIterator<Item = (usize, V)>) {
        self.writer(topic, &[("linger.ms", "5")]).send(values);
    }

    fn consumer(&self, topic: &str) -> (BaseConsumer, TopicPartitionList) {
        let (mut config, topic) = (self.config(), &self.name(topic));
        config.set("group.id", format!("portent-{topic}")).set("enable.auto.commit", "false");
        let consumer: BaseConsumer =
            config.set("enable.partition.eof", "true").set("fetch.wait.max.ms", "20").create().unwrap();
        let mut list = TopicPartitionList::new();
        for partition in consumer.fetch_metadata(Some(topic), TIMEOUT).unwrap().topics()[0].partitions() {
            list.add_partition_offset(topic, partition.id(), Offset::Beginning).unwrap();
        }
        (consumer, list)
    }

    /// The key and the value of every message so far.
    pub fn messages(&self, topic: &str) -> Vec<(Vec<u8>, Vec<u8>)> {
        let (consumer, list) = self.consumer(topic);
        consumer.assign(&list).unwrap();
        let (mut messages, mut is_open) = (Vec::new(), vec![true; list.count()]);
        while is_open.contains(&true) {
            match consumer.poll(TIMEOUT).unwrap() {
                Ok(it) => {
                    messages.push((it.key().unwrap_or_default().to_vec(), it.payload().unwrap_or_default().to_vec()))
                }
                Err(KafkaError::PartitionEOF(partition)) => is_open[partition as usize] = false,
                Err(_) => {}
            }
        }
        messages
    }

    pub fn values(&self, topic: &str) -> Vec<Value> {
        self.messages(topic).iter().map(|(_, value)| serde_json::from_slice(value).unwrap()).collect()
    }

    /// How many messages the commits of Portent's group say have been read.
    pub fn committed(&self, topic: &str) -> i64 {
        let (consumer, list) = self.consumer(topic);
        // A broker that has just started has no coordinator for the group yet.
        let deadline = std::time::Instant::now() + TIMEOUT;
        let offsets = loop {
            match consumer.committed_offsets(list.clone(), TIMEOUT) {
                Err(_) if std::time::Instant::now() < deadline => std::thread::sleep(Duration::from_millis(100)),
                answer => break answer.unwrap(),
            }
        };
        offsets.elements().iter().filter_map(|it| it.offset().to_raw()).filter(|&offset| offset > 0).sum()
    }
}

/// Results with repeats dropped by id, as sorted text without the ids.
pub fn distinct(results: Vec<Value>) -> Vec<String> {
    let by_id =
        results.into_iter().map(|mut result| (result.as_object_mut().unwrap().shift_remove("id").unwrap(), result));
    let by_id: BTreeMap<String, Value> = by_id.map(|(id, result)| (id.to_string(), result)).collect();
    let mut lines: Vec<String> = by_id.values().map(Value::to_string).collect();
    lines.sort_unstable();
    lines
}
