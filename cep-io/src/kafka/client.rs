//! What consumers and producers share: their settings, and what librdkafka tells them on the side.

use std::{
    collections::HashMap,
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, ClientContext, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::Client,
    config::{FromClientConfigAndContext, RDKafkaLogLevel},
    consumer::ConsumerContext,
    error::{KafkaError as RawError, KafkaResult, RDKafkaErrorCode as Code},
    producer::{BaseProducer, DeliveryResult, Producer, ProducerContext},
};
use serde::Deserialize;

use super::{KafkaError, Topic};

/// The same trouble is mentioned at most this often.
const REPEAT_AFTER: Duration = Duration::from_secs(60);
/// How long a broker that makes topics on demand may take to do so.
const CREATION: Duration = Duration::from_secs(1);
/// How long the brokers have for one answer, before they are asked again.
pub(super) const ATTEMPT: Duration = Duration::from_secs(2);

/// A setting that the guarantees rest on, with the values that keep them and the reason.
type RequiredSetting = (&'static str, &'static [&'static str], &'static str);

const COMMITS: &str = "offsets are committed only with a checkpoint";
const ACKS: &str = "a checkpoint waits for the output to be acknowledged";
const DEMANDS: [RequiredSetting; 6] = [
    ("enable.auto.commit", &["false"], COMMITS),
    ("auto.commit.enable", &["false"], COMMITS),
    ("enable.partition.eof", &["true"], "that is how the markers of transactions are passed over"),
    ("acks", &["all", "-1", "1"], ACKS),
    ("request.required.acks", &["all", "-1", "1"], ACKS),
    ("transactional.id", &[], "delivery is at least once, without transactions"),
];

impl Topic {
    pub(super) fn error(&self, reason: impl fmt::Display) -> KafkaError {
        KafkaError { topic: self.to_string(), ..KafkaError::nowhere(self.redact(reason)) }
    }

    fn redact(&self, text: impl fmt::Display) -> String {
        let secrets = self.settings.values().filter(|setting| setting.is_secret).map(|setting| &setting.value);
        let secrets = secrets.chain(self.registry_login.iter().map(|(_, password)| password));
        secrets.filter(|it| !it.is_empty()).fold(text.to_string(), |text, secret| text.replace(secret, "[redacted]"))
    }

    /// A client with these defaults under the user's settings.
    pub(super) fn client<C: FromClientConfigAndContext<Callbacks>>(
        &self,
        defaults: &[(&str, &str)],
    ) -> Result<C, KafkaError> {
        for (key, allowed, why) in DEMANDS {
            if self.setting(key).is_some_and(|value| !allowed.contains(&value)) {
                return Err(self.error(format_args!("`{key}` cannot be set like that: {why}")));
            }
        }
        let mut config = ClientConfig::new();
        let common = [
            ("bootstrap.servers", self.brokers.as_str()),
            ("client.id", "portent"),
            ("reconnect.backoff.max.ms", "2000"),
        ];
        let own = self.settings.iter().map(|(key, setting)| (key.as_str(), setting.value.as_str()));
        common
            .into_iter()
            .chain(defaults.iter().copied())
            .chain(own)
            .for_each(|(key, value)| _ = config.set(key, value));
        config.set_log_level(if self.setting("debug").is_some() {
            RDKafkaLogLevel::Debug
        } else {
            RDKafkaLogLevel::Error
        });
        config.create_with_context(Callbacks { topic: self.clone(), state: Mutex::default() }).map_err(|error| {
            match error {
                // This error would display the value.
                RawError::ClientConfig(_, why, key, _) => {
                    self.error(format_args!("the setting `{key}` is refused: {why}{}", advice(&why)))
                }
                other => self.error(format_args!("{other}{}", advice(&other.to_string()))),
            }
        })
    }

    /// How many partitions it has. It waits for the brokers, and calls `poll` to learn why they do not answer.
    pub(super) fn partitions(&self, client: &Client<Callbacks>, poll: impl Fn()) -> Result<usize, KafkaError> {
        let (started, mut first_missed) = (Instant::now(), None);
        loop {
            let cause = match self.ask_for_partitions(client, ATTEMPT.min(self.timeout)) {
                Ok(leaders) => return Ok(leaders.len()),
                Err(Code::UnknownTopicOrPartition)
                    if first_missed.get_or_insert_with(Instant::now).elapsed() > CREATION =>
                {
                    return Err(KafkaError {
                        is_missing_topic: true,
                        ..self.error("there is no such topic; create it first")
                    });
                }
                Err(code @ (Code::TopicAuthorizationFailed | Code::InvalidTopic)) => return Err(self.error(code)),
                Err(code) => code,
            };
            poll();
            let state = client.context().state();
            if started.elapsed() >= self.timeout || state.is_unwelcome {
                let cause = state.last_error.clone().unwrap_or_else(|| cause.to_string());
                let log = state.notes.iter().filter(|_| self.setting("debug").is_some());
                let log: String = log.flat_map(|line| ["\n", line]).collect();
                return Err(self.error(format_args!("cannot reach the brokers: {cause}{log}")));
            }
        }
    }

    /// The broker that leads each partition.
    pub(super) fn ask_for_partitions(&self, client: &Client<Callbacks>, timeout: Duration) -> Result<Vec<i32>, Code> {
        let metadata = client.fetch_metadata(Some(self.name()), timeout);
        let metadata = metadata.map_err(|error| error.rdkafka_error_code().unwrap_or(Code::Unknown))?;
        match metadata.topics().first().map(|topic| (topic.error(), topic.partitions())) {
            Some((Some(error), _)) => Err(error.into()),
            None | Some((_, [])) => Err(Code::UnknownTopicOrPartition),
            Some((None, partitions)) => Ok(partitions.iter().map(|partition| partition.leader()).collect()),
        }
    }

    /// Creates it, with one partition and the brokers' default replication, unless it exists.
    ///
    /// # Errors
    ///
    /// If the brokers cannot be reached, or refuse.
    pub fn create_if_missing(&self) -> Result<(), KafkaError> {
        let producer: BaseProducer<Callbacks> = self.client(&[])?;
        if self.ask_for_partitions(producer.client(), ATTEMPT.min(self.timeout)) != Err(Code::UnknownTopicOrPartition) {
            match self.partitions(producer.client(), || producer.poll(Duration::from_millis(50))) {
                Err(error) if error.is_missing_topic => {}
                other => return other.map(drop),
            }
        }
        let admin: AdminClient<Callbacks> = self.client(&[])?;
        let options = AdminOptions::new().request_timeout(Some(self.timeout));
        let wanted = [NewTopic::new(self.name(), 1, TopicReplication::Fixed(-1))];
        let created = admin.create_topics(&wanted, &options);
        let refuse = |cause: &dyn fmt::Display| {
            self.error(format_args!("there is no such topic, and it cannot be created: {cause}"))
        };
        match futures_executor::block_on(created).map_err(|error| refuse(&error))?.pop() {
            Some(Err((_, code))) if code != Code::TopicAlreadyExists => Err(refuse(&code)),
            _ => Ok(()),
        }
    }
}

/// The way out, if there is one, of what librdkafka says against the settings.
fn advice(complaint: &str) -> &'static str {
    let names = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
    if names(&["OIDC", "libcurl", "GSSAPI", "sasl.kerberos"]) {
        "; Portent has neither OIDC nor Kerberos, so log in with the sasl.mechanism PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, or with a certificate"
    } else if !cfg!(feature = "kafka-tls") && names(&["OpenSSL", "SCRAM"]) {
        "; TLS and SCRAM need Portent's `kafka-tls` feature"
    } else if names(&["`enable.idempotence` is true"]) {
        "; it is on to keep results in order through retries"
    } else {
        ""
    }
}

/// Takes librdkafka's callbacks, which come while a client is polled.
pub(super) struct Callbacks {
    topic: Topic,
    state: Mutex<CallbackState>,
}

#[derive(Default)]
pub(super) struct CallbackState {
    pub notes: Vec<String>,
    noted_at: HashMap<String, Instant>,
    last_error: Option<String>,
    /// Whether the brokers have turned the login down.
    is_unwelcome: bool,
    /// Why the first message that was given up on was.
    pub undelivered: Option<String>,
    /// The offset at which the last partition to end did.
    pub end_offset: Option<i64>,
    pub statistics: Option<ClientStatistics>,
}

/// The little that is needed of librdkafka's statistics.
#[derive(Deserialize)]
pub(super) struct ClientStatistics {
    pub brokers: HashMap<String, BrokerStatistics>,
    pub topics: HashMap<String, TopicStatistics>,
}

#[derive(Deserialize)]
pub(super) struct BrokerStatistics {
    pub state: String,
}

#[derive(Deserialize)]
pub(super) struct TopicStatistics {
    pub partitions: HashMap<i32, PartitionStatistics>,
}

#[derive(Deserialize)]
pub(super) struct PartitionStatistics {
    pub lo_offset: i64,
    pub hi_offset: i64,
}

impl Callbacks {
    pub fn state(&self) -> MutexGuard<'_, CallbackState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, kind: String, text: impl fmt::Display) {
        let mut state = self.state();
        if state.noted_at.get(&kind).is_none_or(|noted| noted.elapsed() >= REPEAT_AFTER) {
            state.noted_at.insert(kind, Instant::now());
            state.notes.push(self.topic.error(text).to_string());
        }
    }
}

impl ClientContext for Callbacks {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        // What goes wrong also comes to `error`.
        if self.topic.setting("debug").is_some() {
            self.state().notes.push(self.topic.redact(format_args!("{facility} {message}")));
        }
    }

    fn stats_raw(&self, statistics: &[u8]) {
        self.state().statistics = serde_json::from_slice(statistics).ok();
    }

    fn error(&self, error: RawError, reason: &str) {
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        if code == Code::PartitionEOF {
            // The rdkafka crate passes the offset on only in this text.
            let offset = reason.split_once(" at offset ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
            self.state().end_offset = offset;
        } else if code != Code::AllBrokersDown {
            // That one says less than the error that came before it.
            self.state().last_error = Some(reason.into());
            self.state().is_unwelcome |= matches!(code, Code::Authentication | Code::SSL);
            self.note(code.to_string(), reason);
        }
    }
}

impl ConsumerContext for Callbacks {
    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        if let Err(error) = result {
            self.note(
                "commit".into(),
                format_args!("the offsets are in the checkpoint, but not with the brokers: {error}"),
            );
        }
    }
}

impl ProducerContext for Callbacks {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.state().undelivered.get_or_insert_with(|| error.to_string());
        }
    }
}
