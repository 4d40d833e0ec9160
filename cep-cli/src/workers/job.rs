//! Runs `run` or `forecast` on workers.

use std::path::Path;

use anyhow::{Result, anyhow};
use cep_io::pieces::{Pieces, Remarks};
use portent::{
    EngineBuilder, Event, Output, Span, Time,
    cluster::{ClusterError, HostError, JobInput, Summary, Workers},
    driver::Source,
};
use serde::{Serialize, de::DeserializeOwned};

use super::WorkerArgs;
use crate::{Usage, input::Input, limits::LimitReached, terminal};

impl WorkerArgs {
    /// Whether this is a process other than 0, which writes nothing.
    pub fn is_helper(&self) -> bool {
        self.process.is_some_and(|process| process > 0)
    }

    /// The workers. The `label` holds the flags that the processes must agree on.
    pub fn plan(&self, label: String) -> Result<Workers> {
        let mut workers = Workers::new(self.workers.unwrap_or(1).into()).label(label);
        if let Some((path, process)) = self.hosts.as_deref().zip(self.process) {
            workers = workers.processes(addresses(path, process)?, process);
        }
        Ok(self.peer_timeout.map(Span::to_duration).into_iter().fold(workers, Workers::peer_timeout))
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

fn addresses(path: &Path, process: usize) -> Result<Vec<String>> {
    let text = cep_io::read_text(path)?;
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let addresses: Vec<String> = lines.filter(|line| !line.is_empty()).map(String::from).collect();
    if process >= addresses.len() {
        let listed = terminal::counted(addresses.len() as u64, "address", "addresses");
        return Err(Usage(format!("{} lists {listed}, and --process counts from 0", path.display())).into());
    }
    Ok(addresses)
}

impl JobInput for Input {
    fn clock(&mut self) -> Option<Time> {
        Source::clock(self)
    }

    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        Source::reject(self, event, reason)
    }

    fn note(&mut self, note: String) {
        terminal::note(note);
    }

    fn pieces(&self) -> Result<Pieces, Option<String>> {
        JobInput::pieces(&self.reader)
    }

    fn report_remarks(&mut self, remarks: Remarks) -> Result<(), HostError> {
        let reported = self.reader.report_remarks(remarks);
        Ok(self.after_reading(reported)?)
    }
}
