//! A broker of one test's own, on loopback.

use std::{
    collections::BTreeMap,
    net::TcpStream,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    mocking::MockCluster,
    producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer},
};
use serde_json::Value;

use crate::running::free_address;

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Broker {
    pub address: String,
    mock: Option<MockCluster<'static, DefaultProducerContext>>,
    tansu: Option<Child>,
}

fn tansu(args: &[&str]) -> Command {
    let mut command = Command::new(std::env::var("PORTENT_TANSU").expect("PORTENT_TANSU names the tansu binary"));
    // It takes settings from the environment, and they could send it elsewhere.
    command.args(args).env_clear().stdout(Stdio::null());
    command
}

impl Broker {
    pub fn mock(brokers: i32) -> Self {
        let mock = MockCluster::new(brokers).unwrap();
        Self { address: mock.bootstrap_servers(), mock: Some(mock), tansu: None }
    }

    pub fn tansu() -> Self {
        let address = free_address();
        let url = format!("tcp://{address}");
        let mut child = tansu(&["broker", "--listener-url", &url, "--advertised-listener-url", &url]).spawn().unwrap();
        while TcpStream::connect(&address).is_err() {
            assert!(child.try_wait().unwrap().is_none(), "tansu has ended");
            thread::sleep(Duration::from_millis(20));
        }
        Self { address, mock: None, tansu: Some(child) }
    }

    /// The handle that makes a mock cluster misbehave.
    pub fn faults(&self) -> &MockCluster<'static, DefaultProducerContext> {
        self.mock.as_ref().unwrap()
    }

    /// Returns the topic's address.
    pub fn create(&self, topic: &str, partitions: usize) -> String {
        if let Some(mock) = &self.mock {
            mock.create_topic(topic, partitions as i32, 1).unwrap();
        } else {
            let (url, partitions) = (format!("tcp://{}", self.address), partitions.to_string());
            assert!(
                tansu(&["topic", "create", "--broker", &url, "--partitions", &partitions, topic])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        format!("kafka://{}/{topic}", self.address)
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", &self.address).clone()
    }

    /// Sends values, each to its partition.
    pub fn send<V: AsRef<[u8]>>(&self, topic: &str, values: impl IntoIterator<Item = (usize, V)>) {
        let producer: BaseProducer = self.config().set("max.in.flight", "1").create().unwrap();
        for (partition, value) in values {
            producer.send(BaseRecord::<(), _>::to(topic).partition(partition as i32).payload(value.as_ref())).unwrap();
        }
        producer.flush(TIMEOUT).unwrap();
    }

    fn consumer(&self, topic: &str) -> (BaseConsumer, TopicPartitionList) {
        let mut config = self.config();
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
        let offsets = consumer.committed_offsets(list, TIMEOUT).unwrap();
        offsets.elements().iter().filter_map(|it| it.offset().to_raw()).filter(|&offset| offset > 0).sum()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Some(tansu) = &mut self.tansu {
            _ = tansu.kill();
            _ = tansu.wait();
        }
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
