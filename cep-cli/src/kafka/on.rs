//! Opens topics as the flags say.

use std::path::Path;

use anyhow::Result;
use portent::{
    Span,
    io::{ReadOptions, Reader},
    kafka::{KafkaError, Publisher, Topic},
};

use super::KafkaArgs;
use crate::{Usage, terminal};

pub fn require() -> Result<()> {
    Ok(())
}

impl KafkaArgs {
    fn topic(&self, address: &Path) -> Result<Topic, Usage> {
        let usage = |error: KafkaError| Usage(error.to_string());
        let mut topic: Topic = address.to_string_lossy().parse().map_err(usage)?;
        for setting in &self.settings {
            let (key, value) = setting.split_once('=').ok_or_else(|| Usage("write --kafka as KEY=VALUE".into()))?;
            topic = topic.set_unless_secret(key, value).map_err(usage)?;
        }
        let topic =
            self.schema_registry.as_deref().into_iter().try_fold(topic, Topic::schema_registry).map_err(usage)?;
        let topic = self.partition_idle.map(Span::to_duration).into_iter().fold(topic, Topic::partition_idle);
        Ok(self.broker_timeout.map(Span::to_duration).into_iter().fold(topic, Topic::broker_timeout).with_environment())
    }

    /// A command that needs all of its input first `must_end`.
    pub fn reader(&self, address: &Path, options: &ReadOptions, must_end: bool) -> Result<Reader> {
        Ok(options.open_topic(&self.topic(address)?.stop_at_end(self.stop_at_end || must_end))?)
    }

    pub fn sink(&self, address: &Path) -> Result<Sink> {
        Ok(Sink(Publisher::open(&self.topic(address)?)?))
    }
}

/// A topic that takes results.
pub struct Sink(Publisher);

impl Sink {
    pub fn max_bytes(&self) -> usize {
        self.0.max_message_bytes()
    }

    /// Publishes each line of JSON.
    pub fn send(&mut self, lines: &[u8]) -> Result<()> {
        let mut lines = lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let sent = lines.try_for_each(|line| self.0.publish_json(line)).and_then(|()| self.0.poll());
        self.0.take_notes().into_iter().for_each(terminal::note);
        Ok(sent?)
    }

    /// Waits until the brokers have it all.
    pub fn confirm(&mut self) -> Result<()> {
        let confirmed = self.0.confirm();
        self.0.take_notes().into_iter().for_each(terminal::note);
        Ok(confirmed?)
    }
}
