//! What stands in for Kafka in a build without it.

use std::path::Path;

use anyhow::Result;
use portent::io::{ReadOptions, Reader};

use super::KafkaArgs;
use crate::Usage;

fn missing<T>() -> Result<T> {
    Err(Usage::missing_feature("Kafka", "kafka").into())
}

pub fn require() -> Result<()> {
    missing()
}

impl KafkaArgs {
    pub fn reader(&self, _address: &Path, _: &ReadOptions, _must_end: bool) -> Result<Reader> {
        missing()
    }

    pub fn sink(&self, _address: &Path) -> Result<Sink> {
        missing()
    }
}

pub enum Sink {}

impl Sink {
    pub fn max_bytes(&self) -> usize {
        match *self {}
    }

    pub fn send(&mut self, _lines: &[u8]) -> Result<()> {
        match *self {}
    }

    pub fn confirm(&mut self) -> Result<()> {
        match *self {}
    }
}
