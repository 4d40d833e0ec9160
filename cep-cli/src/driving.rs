//! The flags and signals of the commands that may run for months, and the driver that those describe.

use std::{
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
    time::SystemTime,
};

use anyhow::{Context, Result};
use portent::{
    Changes, Engine, EngineBuilder, Rules, Time,
    driver::{Checkpoint, Driver, DriverError, Ending, HostError, Monitor, Sink},
    io::ReadOptions,
};
use signal_hook::{consts::TERM_SIGNALS, flag};

use crate::{
    Usage,
    input::{Input, InputArgs},
    limits::LimitReached,
    results::OutputFormat,
    terminal,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Running for long")]
pub struct DrivingArgs {
    /// Go on from this file if it exists, and save to it. The end of the input is then a pause.
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// Save after this many events [default: every 10 seconds].
    #[arg(long, value_name = "EVENTS", requires = "checkpoint")]
    checkpoint_every: Option<NonZeroUsize>,
    /// Rescue a checkpoint whose clock a wrong time has taken past this time, or `now`.
    #[arg(long, value_name = "TIME", requires = "checkpoint", value_parser = time)]
    forget_after: Option<Time>,
    /// Wait at the end of each file for more, also when it is rotated.
    #[arg(long)]
    pub follow: bool,
    /// Show /metrics and /health there. A port alone is on loopback.
    #[arg(long, value_name = "[HOST:]PORT", value_parser = address)]
    metrics: Option<SocketAddr>,
}

fn time(text: &str) -> Result<Time> {
    Ok(if text == "now" { SystemTime::now().into() } else { text.parse()? })
}

fn address(text: &str) -> Result<SocketAddr> {
    match text.trim_start_matches(':').parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.to_socket_addrs().ok().and_then(|mut all| all.next()).context("expected PORT or HOST:PORT"),
    }
}

/// What a command holds while it opens its input and its outputs.
pub struct Run {
    pub checkpoint: Checkpoint,
    pub stop: Arc<AtomicBool>,
    pub reload: Arc<AtomicBool>,
    pub monitor: Option<Arc<Monitor>>,
    follows: bool,
}

impl DrivingArgs {
    /// Refuses an output that cannot be gone on with.
    pub fn check_output(&self, output: Option<&Path>, format: Option<OutputFormat>) -> Result<()> {
        if self.checkpoint.is_some() && output.is_some() && format == Some(OutputFormat::Table) {
            return Err(
                Usage("a table cannot be resumed; with --checkpoint, write --output as jsonl or csv".into()).into()
            );
        }
        Ok(())
    }

    /// Whether the input may never end.
    pub fn is_live(&self, input: &InputArgs) -> bool {
        self.follow || matches!(&input.inputs[..], [only] if !only.is_file() && !only.is_dir())
    }

    /// Takes the checkpoint and the address. From here on a signal asks for a stop, if anything could be lost.
    pub fn start(&self, input: &InputArgs) -> Result<Run> {
        let checkpoint = self.checkpoint.as_ref().map(Checkpoint::open).transpose()?.unwrap_or_default();
        let checkpoint = self.checkpoint_every.into_iter().fold(checkpoint, Checkpoint::every_events);
        let checkpoint = self.forget_after.into_iter().fold(checkpoint, Checkpoint::forget_after);
        let monitor = self.metrics.map(|address| Monitor::bind(address, &["engine"])).transpose()?.map(Arc::new);
        monitor
            .iter()
            .for_each(|it| terminal::note(format_args!("showing metrics at http://{}/metrics", it.address())));
        self.with_signals(checkpoint, monitor, input)
    }

    /// For a process other than 0, which has neither. It outlasts a first signal, so that process 0 can save its state.
    #[cfg(feature = "cluster")]
    pub fn start_helper(&self, input: &InputArgs) -> Result<Run> {
        let checkpoint = self.checkpoint_every.into_iter().fold(Checkpoint::default(), Checkpoint::every_events);
        self.with_signals(checkpoint, None, input)
    }

    fn with_signals(&self, checkpoint: Checkpoint, monitor: Option<Arc<Monitor>>, input: &InputArgs) -> Result<Run> {
        let is_live = self.is_live(input);
        let stop = if is_live || self.checkpoint.is_some() { stop_on_signal()? } else { Arc::default() };
        let reload = if is_live { reload_on_signal()? } else { Arc::default() };
        Ok(Run { checkpoint, stop, reload, monitor, follows: self.follow })
    }
}

impl Run {
    /// Builds the engine, or restores it and says which patterns start afresh.
    pub fn engine(&self, builder: EngineBuilder) -> Result<Engine> {
        let engine = self.checkpoint.engine(builder)?;
        tell_of_changes(&engine);
        Ok(engine)
    }

    pub fn read_options(&self) -> ReadOptions {
        self.checkpoint.read_options(ReadOptions::new()).follow(self.follows).stop_on(&self.stop)
    }

    /// Runs to the end of the input or a stop. `load` is called on SIGHUP.
    pub fn drive<'a>(
        self,
        driver: Driver<'a>,
        input: &mut Input,
        sink: &mut impl Sink,
        load: impl FnMut(&mut Engine) -> Result<Option<Rules>> + 'a,
    ) -> Result<Driver<'a>> {
        let (is_kept, mut driver) = (self.checkpoint.is_kept(), self.equip(driver, load));
        if driver.run(input, sink).map_err(failure)? == Ending::Stopped && is_kept {
            terminal::note(STOPPED);
        }
        Ok(driver)
    }

    /// Gives a driver the checkpoint, the signals and the monitor.
    pub fn equip<'a>(
        self,
        driver: Driver<'a>,
        mut load: impl FnMut(&mut Engine) -> Result<Option<Rules>> + 'a,
    ) -> Driver<'a> {
        let load = move |engine: &mut Engine| load(engine).map_err(|error| HostError::from(format!("{error:#}")));
        let driver = driver.checkpoint(self.checkpoint).stop_on(&self.stop).reload_on(&self.reload, load);
        self.monitor.iter().fold(driver, Driver::monitor)
    }
}

/// Says which patterns of a restored engine start afresh.
pub fn tell_of_changes(engine: &Engine) {
    if let Some(Changes { changed, added, removed, .. }) = engine.restored() {
        changed.iter().for_each(|name| terminal::warn(format_args!("pattern {name} has changed, and starts afresh")));
        added.iter().for_each(|name| terminal::note(format_args!("pattern {name} is new, and starts here")));
        removed.iter().for_each(|name| terminal::warn(format_args!("pattern {name} is gone, with its state")));
    }
}

pub const STOPPED: &str = "stopped and saved; the same command goes on from here";

/// A driver's error, as the one that it wraps.
pub fn failure(error: DriverError) -> anyhow::Error {
    match error {
        DriverError::Source(error) | DriverError::Sink(error) => anyhow::Error::from_boxed(error),
        DriverError::Limit(message) => LimitReached(message).into(),
        other => other.into(),
    }
}

/// A flag that Ctrl-C and SIGTERM set. A second signal ends the program.
pub fn stop_on_signal() -> Result<Arc<AtomicBool>> {
    let (stop, has_had_one): (Arc<AtomicBool>, Arc<AtomicBool>) = Default::default();
    for &signal in TERM_SIGNALS {
        // The stop comes first, or a signal between these lines would do nothing.
        flag::register(signal, stop.clone())?;
        flag::register_conditional_default(signal, has_had_one.clone())?;
        flag::register(signal, has_had_one.clone())?;
    }
    Ok(stop)
}

/// A flag that SIGHUP sets.
pub fn reload_on_signal() -> Result<Arc<AtomicBool>> {
    let reload = Arc::new(AtomicBool::new(false));
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGHUP, reload.clone())?;
    Ok(reload)
}
