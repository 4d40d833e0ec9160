//! Saves a run as it goes, so that it can be stopped or killed and started again.
//!
//! Result files are synced first, and the checkpoint then replaces the last one in one step. Whatever was written
//! after it is cut off at the next start and found again, so each result is in the file exactly once.

use std::{
    fs, io,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use cep_core::envelope::Format;
use portent::{
    Changes, Engine, EngineBuilder, Error,
    io::{Position, ReadOptions},
};
use serde::{Deserialize, Serialize};
use signal_hook::{consts::TERM_SIGNALS, flag};

use crate::{
    Usage,
    results::{self, Written},
    terminal,
};

const FORMAT: Format = Format::new("checkpoint", 1);
const BATCH_EVENTS: usize = 4096;
const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Stopping and resuming")]
pub struct CheckpointArgs {
    /// Go on from this file if it exists, and save to it. The end of the input is then a pause.
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// Save after this many events [default: every 10 seconds].
    #[arg(long, value_name = "EVENTS", requires = "checkpoint")]
    pub checkpoint_every: Option<NonZeroUsize>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub engine: Vec<u8>,
    pub position: Position,
    pub output: Option<Written>,
    /// The file of expired partial matches, or of decisions.
    pub beside: Option<Written>,
    pub rejects: Option<Written>,
}

impl CheckpointArgs {
    /// What the last run saved. It is empty if there was none.
    pub fn load(&self) -> Result<Checkpoint> {
        let Some(path) = &self.checkpoint else { return Ok(Checkpoint::default()) };
        match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Checkpoint::default()),
            bytes => (|| anyhow::Ok(FORMAT.open(&bytes?)?))().with_context(|| cannot_resume(path)),
        }
    }

    /// Refuses an output that cannot be gone on with.
    pub fn check_output(&self, output: Option<&Path>, format: Option<results::OutputFormat>) -> Result<()> {
        if self.checkpoint.is_some() && output.is_some() && format == Some(results::OutputFormat::Table) {
            return Err(
                Usage("a table cannot be resumed; with --checkpoint, write --output as jsonl or csv".into()).into()
            );
        }
        Ok(())
    }

    /// Reads on from what was saved, in batches that end where a save is due.
    pub fn read_options(&self, saved: &Checkpoint) -> ReadOptions {
        let batch_size = self.checkpoint_every.map_or(BATCH_EVENTS, |every| every.get().min(BATCH_EVENTS));
        ReadOptions::new().batch_size(batch_size).resume(saved.position.clone())
    }

    /// Builds the engine, or restores it and says which patterns start afresh.
    pub fn engine(&self, builder: EngineBuilder, saved: &Checkpoint) -> Result<Engine> {
        let Some(path) = self.checkpoint.as_ref().filter(|_| !saved.engine.is_empty()) else {
            return Ok(builder.build()?);
        };
        let engine = builder.restore(&saved.engine).map_err(|error| match error {
            Error::UnusedState { setting: "adapt", .. } => {
                anyhow!("it was made with --adapt; give that again, or name a new file")
            }
            Error::UnusedState { .. } => anyhow!("it was made by `portent forecast`; use that, or name a new file"),
            other => other.into(),
        });
        let engine = engine.with_context(|| cannot_resume(path))?;
        if let Some(Changes { changed, added, removed, .. }) = engine.restored() {
            changed
                .iter()
                .for_each(|name| terminal::warn(format_args!("pattern {name} has changed, and starts afresh")));
            added.iter().for_each(|name| terminal::note(format_args!("pattern {name} is new, and starts here")));
            removed.iter().for_each(|name| terminal::warn(format_args!("pattern {name} is gone, with its state")));
        }
        Ok(engine)
    }

    /// Starts the schedule of saves. From here on, a signal asks for a stop.
    pub fn keeper(&self, saved: &Checkpoint) -> Result<Option<Keeper>> {
        let Some(path) = self.checkpoint.clone() else { return Ok(None) };
        let stop = stop_on_signal()?;
        let earlier = [&saved.output, &saved.beside, &saved.rejects].map(Clone::clone);
        Ok(Some(Keeper { path, earlier, every: self.checkpoint_every, stop, unsaved: 0, saved_at: Instant::now() }))
    }
}

/// A flag that Ctrl-C and SIGTERM set. A second signal ends the program.
pub fn stop_on_signal() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for &signal in TERM_SIGNALS {
        flag::register_conditional_default(signal, stop.clone())?;
        flag::register(signal, stop.clone())?;
    }
    Ok(stop)
}

fn cannot_resume(path: &Path) -> String {
    format!("cannot resume from {}", path.display())
}

/// Knows when to save.
pub struct Keeper {
    path: PathBuf,
    /// The files of the last run. One that this run does not write must still be known to the next.
    earlier: [Option<Written>; 3],
    every: Option<NonZeroUsize>,
    stop: Arc<AtomicBool>,
    unsaved: usize,
    saved_at: Instant,
}

impl Keeper {
    /// Counts events that were taken, and says whether it is time to save.
    pub fn is_due_after(&mut self, events: usize) -> bool {
        self.unsaved += events;
        let is_stale = || self.unsaved > 0 && self.saved_at.elapsed() >= DEFAULT_INTERVAL;
        self.every.map_or_else(is_stale, |every| self.unsaved >= every.get())
    }

    pub fn should_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn save(&mut self, mut checkpoint: Checkpoint) -> Result<()> {
        let files = [&mut checkpoint.output, &mut checkpoint.beside, &mut checkpoint.rejects];
        for (file, earlier) in files.into_iter().zip(&self.earlier) {
            *file = file.take().or_else(|| earlier.clone());
        }
        portent::io::save(&self.path, FORMAT.seal(&checkpoint)?)?;
        (self.unsaved, self.saved_at) = (0, Instant::now());
        Ok(())
    }
}
