//! The file or topic of rows that were set aside.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use portent::{
    driver::{Checkpoint, Monitor},
    io::Reject,
};

use crate::{
    kafka::KafkaArgs,
    results::{OutputFormat, Results},
};

pub struct Rejects {
    pub results: Results,
    pub path: PathBuf,
    pub count: u64,
    monitor: Option<Arc<Monitor>>,
}

impl Rejects {
    pub fn open(
        path: &Path,
        checkpoint: &Checkpoint,
        monitor: Option<Arc<Monitor>>,
        kafka: &KafkaArgs,
    ) -> Result<Self> {
        let mut results = Results::stdout(OutputFormat::for_file(path));
        ["file", "line", "row", "column", "reason", "text"].iter().for_each(|name| results.column(name, &[name]));
        Ok(Self {
            results: results.into_place(path, "rejects", checkpoint, kafka)?,
            path: path.into(),
            count: 0,
            monitor,
        })
    }

    pub fn write(&mut self, reject: &Reject) -> Result<()> {
        self.count += 1;
        self.monitor.iter().for_each(|monitor| monitor.rejects.with_label_values::<&str>(&[]).inc());
        match self.results.max_bytes() {
            Some(max_bytes) => self.results.write(&reject.shortened(max_bytes)),
            None => self.results.write(reject),
        }
    }
}

pub fn lock(rejects: &Mutex<Rejects>) -> MutexGuard<'_, Rejects> {
    rejects.lock().unwrap_or_else(PoisonError::into_inner)
}
