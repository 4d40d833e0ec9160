//! Runs `run` or `forecast` on workers.

use std::path::Path;

use anyhow::{Result, anyhow};
use portent::{
    Batch, EngineBuilder, Event, Output, Time,
    cluster::{ClusterError, HostError, Source, Summary, Workers},
    io::pieces::{Pieces, Remarks},
};
use serde::{Serialize, de::DeserializeOwned};

use super::WorkerArgs;
use crate::{
    Usage,
    input::{Input, duration},
    session::LimitReached,
    terminal,
};

impl WorkerArgs {
    /// Whether this is a process other than 0, which writes nothing.
    pub fn is_helper(&self) -> bool {
        self.process.is_some_and(|process| process > 0)
    }

    /// The workers. The `label` holds the flags that the processes must agree on.
    pub fn plan(&self, label: String) -> Result<Workers> {
        let mut workers = Workers::new(self.workers.unwrap_or(1).into()).label(label);
        if let Some((path, process)) = self.hosts.as_deref().zip(self.process) {
            workers = workers.hosts(hosts(path, process)?, process);
        }
        Ok(self.peer_timeout.map(duration).into_iter().fold(workers, Workers::timeout))
    }

    /// Runs the job. `take` gets what `render` has made of the outputs. A helper has no summary.
    pub fn run<T: Serialize + DeserializeOwned>(
        &self,
        (workers, builder): (Workers, &EngineBuilder),
        input: &mut Option<Input>,
        render: impl Fn(Output<'_>) -> Option<T> + Send + Sync + 'static,
        mut take: impl FnMut(Vec<T>) -> Result<()>,
    ) -> Result<Option<Summary>> {
        let summary = workers.run(builder, input, render, |lines| Ok(take(lines)?)).map_err(|error| match error {
            ClusterError::Host(error) => anyhow::Error::from_boxed(error),
            ClusterError::Limit(message) => anyhow!(LimitReached(message)),
            other => other.into(),
        })?;
        if self.is_helper() {
            terminal::summary("done; process 0 has the results");
        }
        Ok((!self.is_helper()).then_some(summary))
    }
}

fn hosts(path: &Path, process: usize) -> Result<Vec<String>> {
    let text = portent::io::read_text(path)?;
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let hosts: Vec<String> = lines.filter(|line| !line.is_empty()).map(String::from).collect();
    if process >= hosts.len() {
        let listed = terminal::counted(hosts.len() as u64, "host", "hosts");
        return Err(Usage(format!("{} lists {listed}, and --process counts from 0", path.display())).into());
    }
    Ok(hosts)
}

impl Source for Input {
    fn next_events(&mut self) -> Result<Option<Batch>, HostError> {
        Ok(self.next_batch()?)
    }

    fn clock(&mut self) -> Option<Time> {
        Input::clock(self)
    }

    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        Ok(Input::reject(self, event, reason)?)
    }

    fn note(&mut self, note: String) {
        terminal::note(note);
    }

    fn pieces(&self) -> Result<Pieces, Option<String>> {
        Source::pieces(&self.reader)
    }

    fn hear(&mut self, remarks: Remarks) -> Result<(), HostError> {
        let heard = self.reader.hear(remarks);
        Ok(self.after_reading(heard)?)
    }
}
