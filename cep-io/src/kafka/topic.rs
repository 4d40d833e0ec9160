//! Where a topic is, and the settings to reach it with.

use std::{collections::BTreeMap, fmt, str::FromStr, time::Duration};

use super::KafkaError;

const SCHEME: &str = "kafka://";
const ENVIRONMENT_PREFIX: &str = "PORTENT_KAFKA_";
const LONGEST_NAME: usize = 249;

/// A Kafka topic, with its brokers and any of [librdkafka's settings]. It displays as its address, and never shows a
/// setting's value.
///
/// ```
/// # use cep_io as portent;
/// use portent::kafka::Topic;
///
/// let topic = "kafka://one:9092,two:9092/logins".parse::<Topic>()?.set("security.protocol", "sasl_ssl").with_environment();
/// assert_eq!(topic.sibling("alerts")?.to_string(), "kafka://one:9092,two:9092/alerts");
/// # Ok::<(), portent::kafka::KafkaError>(())
/// ```
///
/// [librdkafka's settings]: https://github.com/confluentinc/librdkafka/blob/master/CONFIGURATION.md
#[derive(Clone)]
#[must_use]
pub struct Topic {
    pub(super) brokers: String,
    name: String,
    pub(super) settings: BTreeMap<String, ClientSetting>,
    pub(super) timeout: Duration,
    pub(super) idle: Duration,
    pub(super) stops_at_end: bool,
    pub(super) registry: Option<String>,
    pub(super) registry_login: Option<(String, String)>,
}

#[derive(Clone)]
pub(super) struct ClientSetting {
    pub value: String,
    pub is_secret: bool,
}

impl Topic {
    /// The topic of this name on these brokers, which are `HOST:PORT` with commas between.
    ///
    /// # Errors
    ///
    /// If either is malformed, or holds a login.
    pub fn new(brokers: &str, name: &str) -> Result<Self, KafkaError> {
        // These are not quoted, as they may hold a password.
        if [brokers, name].iter().any(|part| part.contains(['@', '?', '='])) {
            let reason =
                format!("a Kafka address holds no login or setting; put secrets in {ENVIRONMENT_PREFIX}* variables");
            return Err(KafkaError::nowhere(reason));
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if brokers
            .split(',')
            .any(|broker| broker.is_empty() || !broker.chars().all(|c| is_plain(c) || ":[]".contains(c)))
        {
            return Err(KafkaError::nowhere("the brokers must be HOST:PORT, with commas between"));
        }
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_plain) {
            let reason =
                format!("{name:?} is no topic; a name has 1 to {LONGEST_NAME} letters, digits, `.`, `_` and `-`");
            return Err(KafkaError::nowhere(reason));
        }
        let (timeout, idle, settings) = (Duration::from_secs(30), Duration::from_secs(1), BTreeMap::new());
        Ok(Self {
            brokers: brokers.into(),
            name: name.into(),
            settings,
            timeout,
            idle,
            stops_at_end: false,
            registry: None,
            registry_login: None,
        })
    }

    /// Another topic on the same brokers, with the same settings.
    ///
    /// # Errors
    ///
    /// If no topic can have that name.
    pub fn sibling(&self, name: &str) -> Result<Self, KafkaError> {
        Ok(Self { name: Self::new(&self.brokers, name)?.name, ..self.clone() })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Passes a setting to librdkafka.
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.settings.insert(key.into(), ClientSetting { value: value.into(), is_secret: is_secret(key) });
        self
    }

    /// Like [`set`](Self::set), for a setting from a command line or a file, where others could read it.
    ///
    /// # Errors
    ///
    /// If it is a secret. The error names the variable that [`with_environment`](Self::with_environment) takes that from.
    #[doc(hidden)]
    pub fn set_unless_secret(self, key: &str, value: &str) -> Result<Self, KafkaError> {
        if !is_secret(key) {
            return Ok(self.set(key, value));
        }
        let variable = format!("{ENVIRONMENT_PREFIX}{}", key.to_uppercase().replace('.', "_"));
        Err(KafkaError::nowhere(format!("`{key}` is a secret; put it in the environment variable {variable}")))
    }

    /// Adds the settings of the environment: `PORTENT_KAFKA_SASL_PASSWORD` is `sasl.password`, and so on.
    /// Two underscores stand for one. `PORTENT_SCHEMA_REGISTRY_USERNAME` and `PORTENT_SCHEMA_REGISTRY_PASSWORD` are the
    /// [registry's login](Self::schema_registry_login).
    pub fn with_environment(mut self) -> Self {
        let login = ["USERNAME", "PASSWORD"].map(|part| std::env::var(format!("PORTENT_SCHEMA_REGISTRY_{part}")));
        if let [Ok(user), password] = login {
            self = self.schema_registry_login(&user, &password.unwrap_or_default());
        }
        std::env::vars_os().fold(self, |topic, (variable, value)| {
            let name = variable.to_str().and_then(|name| name.strip_prefix(ENVIRONMENT_PREFIX));
            let Some(name) = name.filter(|name| !is_service_link(name)) else { return topic };
            topic.set(&name.to_lowercase().replace('_', ".").replace("..", "_"), &value.to_string_lossy())
        })
    }

    /// Reads values in the framing of Confluent's Schema Registry, whose data is Avro or JSON, with the schemas at this URL.
    ///
    /// # Errors
    ///
    /// If it is no HTTP address, holds a login, or needs the feature `kafka-tls`.
    pub fn schema_registry(self, url: &str) -> Result<Self, KafkaError> {
        let is_plain = |rest: &str| !rest.is_empty() && rest.chars().all(|c| c.is_ascii_graphic() && c != ',');
        // It is not quoted, as it may hold a password.
        let mistake = match url.split_once("://").filter(|(_, rest)| is_plain(rest)) {
            _ if url.contains(['@', '?', '#']) => {
                "a schema registry's URL holds no login or query; set PORTENT_SCHEMA_REGISTRY_USERNAME and PORTENT_SCHEMA_REGISTRY_PASSWORD"
            }
            Some(("https", _)) if !cfg!(feature = "kafka-tls") => "HTTPS needs Portent's `kafka-tls` feature",
            Some(("http" | "https", _)) => {
                return Ok(Self { registry: Some(url.trim_end_matches('/').into()), ..self });
            }
            _ => "write a schema registry as one URL, such as http://HOST:8081",
        };
        Err(KafkaError::nowhere(mistake))
    }

    /// Logs in to the [schema registry](Self::schema_registry), by HTTP's basic scheme.
    pub fn schema_registry_login(self, user: &str, password: &str) -> Self {
        Self { registry_login: Some((user.into(), password.into())), ..self }
    }

    /// How long the brokers have to answer when it is opened, and a schema registry at any time. 30 seconds by default.
    pub fn broker_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long an event waits for an older one to reach a partition that has been read to its end. A second by default.
    pub fn partition_idle(self, idle: Duration) -> Self {
        Self { idle, ..self }
    }

    /// Makes the input end once it has read what the topic held when it was opened, instead of waiting for more.
    pub fn stop_at_end(self, stops_at_end: bool) -> Self {
        Self { stops_at_end, ..self }
    }

    pub(super) fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(|setting| setting.value.as_str())
    }
}

/// Whether Kubernetes or Docker set the variable, for a service called `portent-kafka` or `portent-kafka-…`.
/// No setting of librdkafka has these words.
fn is_service_link(name: &str) -> bool {
    name.split('_').any(|word| word == "PORT") || name.ends_with("SERVICE_HOST")
}

fn is_secret(key: &str) -> bool {
    ["password", "passphrase", "secret", "key.pem", "oauthbearer.config", "jaas"].iter().any(|part| key.contains(part))
}

impl FromStr for Topic {
    type Err = KafkaError;

    /// Reads `kafka://BROKERS/TOPIC`.
    fn from_str(address: &str) -> Result<Self, KafkaError> {
        let parts = address.strip_prefix(SCHEME).and_then(|rest| rest.split_once('/'));
        let (brokers, name) = parts.ok_or_else(|| KafkaError::nowhere("write a topic as kafka://HOST:PORT/TOPIC"))?;
        Self::new(brokers, name)
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.brokers, self.name)
    }
}

impl fmt::Debug for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Topic").field("address", &self.to_string()).field("settings", &self.settings.keys()).finish()
    }
}
