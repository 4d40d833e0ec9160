//! Runs `run` or `forecast` on workers.

use std::path::Path;

use anyhow::{Result, anyhow};
use cep_io::pieces::{Pieces, Remarks};
use portent::{
    EngineBuilder, Output, Rules, Span,
    cluster::{ClusterError, HostError, JobInput, Summary, Workers},
    driver::{Driver, Sink},
    io::ReadOptions,
};
use serde::{Serialize, de::DeserializeOwned};

use super::WorkerArgs;
use crate::{
    Status, Usage,
    driving::{DrivingArgs, Run, STOPPED},
    input::{Input, InputArgs},
    limits::LimitReached,
    terminal,
};

/// What every process of a job has alike.
pub struct Job<'a, R> {
    pub workers: Workers,
    pub builder: &'a EngineBuilder,
    /// Makes of an output what goes to process 0.
    pub render: R,
}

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
}

impl<T: Serialize + DeserializeOwned, R: Fn(Output<'_>) -> Option<T> + Send + Sync + 'static> Job<'_, R> {
    /// Runs it as process 0. `write` gets what the workers have rendered, and `load` is called on SIGHUP.
    pub fn lead<K: Sink>(
        self,
        (run, driver): (Run, Driver<'_>),
        input: &mut Input,
        sink: &mut K,
        mut write: impl FnMut(&mut K, T) -> Result<()>,
        load: impl Fn() -> Result<Rules>,
    ) -> Result<Summary> {
        let (is_kept, driver) = (run.checkpoint.is_kept(), run.equip(driver, |_| load().map(Some)));
        let write = |sink: &mut K, sent| Ok(write(sink, sent)?);
        let summary = driver.run_on((self.workers, self.builder), input, sink, self.render, write).map_err(failure)?;
        if summary.is_stopped() && is_kept {
            terminal::note(STOPPED);
        }
        Ok(summary)
    }

    /// Runs it as any other process, which reads a share of the files if it has a copy.
    pub fn help(
        self,
        driving: &DrivingArgs,
        input: &InputArgs,
        options: impl Fn(&Run) -> ReadOptions,
    ) -> Result<Status> {
        let (is_kept, run) = (driving.checkpoint.is_some(), driving.start_helper(input)?);
        let mut copy = if driving.follow { None } else { input.open_copy(options(&run).may_grow(is_kept))? };
        let workers = if is_kept { self.workers.resume(None) } else { self.workers };
        workers.run(self.builder, &mut copy, self.render, |_| Ok(())).map_err(failure)?;
        terminal::summary("done; process 0 has the results");
        Ok(Status::Done)
    }
}

fn failure(error: ClusterError) -> anyhow::Error {
    match error {
        ClusterError::Host(error) => anyhow::Error::from_boxed(error),
        ClusterError::Limit(message) => anyhow!(LimitReached(message)),
        other => other.into(),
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
