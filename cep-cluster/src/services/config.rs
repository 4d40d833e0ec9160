//! The one TOML file that all the services read.

use std::{
    collections::BTreeMap,
    fmt::Display,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use cep_adapt::{Adaptation, BayesianTuner, policy, service::Channel};
use cep_core::{Span, TimeUnit};
use cep_io::{ReadOptions, kafka::Topic};
use cep_pst::Model;
use cep_runtime::Limits;
use serde::{Deserialize, Deserializer, de::Error as _};

use super::{Role, ServeError};

/// The engine's port for metrics. The other services have those after it.
const FIRST_PORT: u16 = 9464;
const DEFAULT_CHECKPOINT: Duration = Duration::from_secs(10);

/// The settings of all five services. The manual's page on deployment lists the keys.
#[derive(Clone, Debug)]
pub struct Config(Setup);

/// What a [`Config`] says, checked.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The first model of each pattern.
    pub models: Vec<Model>,
    /// The file of those, or with no models, of rules that are only matched.
    pub source: PathBuf,
    /// Values for parameters, as a person writes them.
    pub parameters: Vec<(String, String)>,
    /// Files for tables.
    pub tables: Vec<(String, PathBuf)>,
    /// The folder of the services' checkpoints.
    state: PathBuf,
    /// The events.
    pub input: Topic,
    /// How they are read.
    pub read_options: ReadOptions,
    /// How long they are held back, if that is set.
    pub max_delay: Option<Span>,
    /// How far one may be ahead of the others, if that is set.
    pub max_jump: Option<Span>,
    /// The bounds on each pattern's state.
    pub limits: Limits,
    /// Where matches go.
    pub matches: Topic,
    /// Where forecasts go.
    pub forecasts: Topic,
    /// Where bad messages go.
    pub rejects: Topic,
    /// Whether only the forecasts with which a key turns positive are published.
    pub only_alerts: bool,
    /// In the place of the models' own.
    pub threshold: Option<f64>,
    /// The least time between two alerts of a key.
    pub cool_down: Span,
    /// How often the engine saves.
    pub checkpoint_every: Duration,
    /// How the models are kept fresh.
    pub adaptation: Adaptation,
    prefix: String,
    metrics: BTreeMap<Role, SocketAddr>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    brokers: String,
    prefix: Option<String>,
    model: Option<PathBuf>,
    rules: Option<PathBuf>,
    state: PathBuf,
    checkpoint_every: Option<Span>,
    input: Input,
    #[serde(default)]
    parameters: toml::Table,
    #[serde(default)]
    tables: BTreeMap<String, PathBuf>,
    #[serde(default)]
    output: Output,
    #[serde(default)]
    adaptation: Adapt,
    #[serde(default)]
    limits: Bounds,
    #[serde(default)]
    kafka: toml::Table,
    #[serde(default)]
    metrics: BTreeMap<Role, SocketAddr>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    topic: String,
    time: Option<String>,
    time_unit: Option<Parsed<TimeUnit>>,
    time_format: Option<String>,
    time_zone: Option<String>,
    r#type: Option<String>,
    #[serde(default)]
    missing: Vec<String>,
    max_delay: Option<Span>,
    max_jump: Option<Span>,
    partition_idle: Option<Span>,
    schema_registry: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Output {
    matches: Option<String>,
    forecasts: Option<String>,
    rejects: Option<String>,
    alerts: bool,
    threshold: Option<f64>,
    cool_down: Option<Span>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Adapt {
    period: Option<Span>,
    window: Option<Span>,
    policy: Option<String>,
    seed: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Bounds {
    /// In bytes.
    max_memory: Option<usize>,
    max_partial_matches: Option<usize>,
    max_keys: Option<usize>,
    max_kept_events: Option<usize>,
    max_search_steps: Option<usize>,
    max_held_events: Option<usize>,
    shed_oldest: bool,
}

/// A value that is written as on the command line.
#[derive(Clone, Copy)]
struct Parsed<T>(T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}

impl Config {
    /// Reads a file, and the model that it names. Paths in it are relative to its folder, and Kafka's settings in the
    /// environment are added to its own.
    ///
    /// # Errors
    ///
    /// If either file cannot be read, or a key is unknown, missing or out of range.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ServeError> {
        let path = path.as_ref();
        let text = cep_io::read_text(path).map_err(|error| ServeError::Config(error.to_string()))?;
        // The parser's own message quotes the line, which may hold a secret.
        let file: File = toml::from_str(&text).map_err(|error| {
            let start = error
                .span()
                .map(|span| span.start)
                .filter(|&start| start > 0 || !error.message().starts_with("missing"));
            let line =
                start.map(|start| format!(", line {}", text.bytes().take(start).filter(|&it| it == b'\n').count() + 1));
            ServeError::Config(format!("{}{}: {}", path.display(), line.unwrap_or_default(), error.message()))
        })?;
        let setup = file.check(path.parent().unwrap_or(Path::new("")));
        setup.map(Self).map_err(|error| ServeError::Config(format!("{}: {error}", path.display())))
    }

    #[doc(hidden)]
    pub fn setup(&self) -> &Setup {
        &self.0
    }
}

type Mistake = Box<dyn std::error::Error>;

fn duration(key: &str, span: Option<Span>) -> Result<Option<Duration>, Mistake> {
    if span.is_some_and(|span| span < Span::ZERO) {
        return Err(format!("`{key}` cannot be negative").into());
    }
    Ok(span.map(Span::to_duration))
}

/// Dotted keys without quotes are nested tables in TOML.
fn with_settings(topic: Topic, prefix: &str, table: &toml::Table) -> Result<Topic, Mistake> {
    table.iter().try_fold(topic, |topic, (key, value)| {
        let key = format!("{prefix}{key}");
        match value {
            toml::Value::Table(nested) => with_settings(topic, &format!("{key}."), nested),
            _ => Ok(topic.set_unless_secret(&key, &written("Kafka setting", &key, value)?)?),
        }
    })
}

/// A value as on the command line.
fn written(noun: &str, key: &str, value: &toml::Value) -> Result<String, Mistake> {
    match value {
        toml::Value::String(text) => Ok(text.clone()),
        toml::Value::Integer(number) => Ok(number.to_string()),
        toml::Value::Float(number) => Ok(number.to_string()),
        toml::Value::Boolean(truth) => Ok(truth.to_string()),
        _ => Err(format!("the {noun} `{key}` must be text, a number, true or false").into()),
    }
}

impl Input {
    fn read_options(&self) -> ReadOptions {
        let options = self.time.as_deref().into_iter().fold(ReadOptions::new(), ReadOptions::time_column);
        let options = self.time_unit.into_iter().fold(options, |options, unit| options.time_unit(unit.0));
        let options = self.time_format.as_deref().into_iter().fold(options, ReadOptions::time_format);
        let options = self.time_zone.as_deref().into_iter().fold(options, ReadOptions::time_zone);
        let options = self.r#type.as_deref().into_iter().fold(options, ReadOptions::type_column);
        let options = self.max_jump.into_iter().fold(options, ReadOptions::max_jump);
        self.missing.iter().map(String::as_str).fold(options, ReadOptions::missing)
    }
}

impl Bounds {
    fn limits(&self) -> Limits {
        let limits = Limits::default().shed_oldest(self.shed_oldest);
        let limits = self.max_memory.into_iter().fold(limits, Limits::max_memory);
        let limits = self.max_partial_matches.into_iter().fold(limits, Limits::max_partial_matches);
        let limits = self.max_keys.into_iter().fold(limits, Limits::max_keys);
        let limits = self.max_kept_events.into_iter().fold(limits, Limits::max_kept_events);
        let limits = self.max_held_events.into_iter().fold(limits, Limits::max_held_events);
        self.max_search_steps.into_iter().fold(limits, Limits::max_search_steps)
    }
}

impl Adapt {
    fn adaptation(&self) -> Result<Adaptation, Mistake> {
        let adaptation = Adaptation::new().tuner(BayesianTuner::new().seed(self.seed).threads(2)).remote();
        let adaptation = self.period.into_iter().fold(adaptation, Adaptation::period);
        let adaptation = self.window.into_iter().fold(adaptation, Adaptation::window);
        let Some(name) = &self.policy else { return Ok(adaptation) };
        let unknown = || format!("there is no policy {name:?}; choose from {}", policy::NAMES.join(", "));
        Ok(adaptation.policy(policy::named(name).ok_or_else(unknown)?))
    }
}

impl File {
    fn check(self, folder: &Path) -> Result<Setup, Mistake> {
        let input = with_settings(Topic::new(&self.brokers, &self.input.topic)?, "", &self.kafka)?.with_environment();
        let input =
            duration("partition_idle", self.input.partition_idle)?.into_iter().fold(input, Topic::partition_idle);
        let input = self.input.schema_registry.as_deref().into_iter().try_fold(input, Topic::schema_registry)?;
        let prefix = self.prefix.unwrap_or_else(|| "portent".into());
        let output =
            |name: Option<String>, default| input.sibling(&name.unwrap_or_else(|| format!("{prefix}.{default}")));
        let max_delay = duration("max_delay", self.input.max_delay)?.map(Span::from);

        let (models, source) = match (self.model.map(|model| folder.join(model)), self.rules) {
            (Some(path), None) => {
                let read = || -> Result<_, Mistake> { Ok(Model::all_from_bytes(&std::fs::read(&path)?)?) };
                (read().map_err(|error| format!("cannot read the model {}: {error}", path.display()))?, path)
            }
            (None, Some(rules)) => (Vec::new(), folder.join(rules)),
            _ => return Err("give either `model`, which carries its rules, or `rules`".into()),
        };
        if self.output.threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            return Err("`threshold` must be a probability from 0 to 1".into());
        }
        let adaptation = self.adaptation.adaptation()?;
        models.iter().try_for_each(|model| adaptation.check(model))?;

        let parameter = |(name, value): (&String, _)| Ok((name.clone(), written("parameter", name, value)?));
        let setup = Setup {
            models,
            state: folder.join(self.state),
            read_options: self.input.read_options().max_delay(max_delay.unwrap_or_default()),
            max_delay,
            max_jump: self.input.max_jump,
            source,
            parameters: self.parameters.iter().map(parameter).collect::<Result<_, Mistake>>()?,
            tables: self.tables.into_iter().map(|(name, file)| (name, folder.join(file))).collect(),
            limits: self.limits.limits(),
            matches: output(self.output.matches, "matches")?,
            forecasts: output(self.output.forecasts, "forecasts")?,
            rejects: output(self.output.rejects, "rejects")?,
            only_alerts: self.output.alerts,
            threshold: self.output.threshold,
            cool_down: duration("cool_down", self.output.cool_down)?.unwrap_or_default().into(),
            checkpoint_every: duration("checkpoint_every", self.checkpoint_every)?.unwrap_or(DEFAULT_CHECKPOINT),
            adaptation,
            input,
            prefix,
            metrics: self.metrics,
        };
        let mut taken = Channel::ALL.iter().map(|&channel| setup.topic(channel)).collect::<Result<Vec<_>, _>>()?;
        for topic in [&setup.input, &setup.matches, &setup.forecasts, &setup.rejects] {
            if taken.iter().any(|other| other.name() == topic.name()) {
                return Err(format!("the topic {} has two uses; give each its own", topic.name()).into());
            }
            taken.push(topic.clone());
        }
        Ok(setup)
    }
}

impl Setup {
    /// The topic that carries a channel's messages between the services.
    pub(super) fn topic(&self, channel: Channel) -> Result<Topic, ServeError> {
        // A service that was away for longer than messages are kept goes on with those that are left.
        Ok(self.input.sibling(&format!("{}.{}", self.prefix, channel.name()))?.set("auto.offset.reset", "earliest"))
    }

    /// The file of a service's checkpoint. Its folder is made if need be.
    pub fn state_of(&self, role: Role) -> Result<PathBuf, ServeError> {
        let unusable = |error| ServeError::State(format!("cannot keep state in {}: {error}", self.state.display()));
        std::fs::create_dir_all(&self.state).map(|()| self.state.join(format!("{role}.state"))).map_err(unusable)
    }

    /// Where a service shows its metrics.
    pub fn metrics_address(&self, role: Role) -> SocketAddr {
        self.metrics.get(&role).copied().unwrap_or_else(|| (Ipv4Addr::LOCALHOST, FIRST_PORT + role as u16).into())
    }
}
