//! The file or topic of rows that were set aside.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use portent::io::Reject;

use crate::{
    kafka::KafkaArgs,
    results::{OutputFormat, Results, Written},
};

pub struct Rejects {
    pub results: Results,
    pub path: PathBuf,
    pub count: u64,
}

impl Rejects {
    pub fn open(path: &Path, written: Option<&Written>, kafka: &KafkaArgs) -> Result<Self> {
        let mut results = Results::stdout(OutputFormat::for_file(path));
        ["file", "line", "row", "column", "reason", "text"].iter().for_each(|name| results.column(name, &[name]));
        Ok(Self { results: results.into_place(path, written, kafka)?, path: path.into(), count: 0 })
    }

    pub fn write(&mut self, reject: &Reject) -> Result<()> {
        self.count += 1;
        match self.results.max_bytes() {
            Some(max_bytes) => self.results.write(&reject.shortened(max_bytes)),
            None => self.results.write(reject),
        }
    }
}

pub fn lock(rejects: &Mutex<Rejects>) -> MutexGuard<'_, Rejects> {
    rejects.lock().unwrap_or_else(PoisonError::into_inner)
}
