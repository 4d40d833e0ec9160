//! The `portent` command: a thin shell over the library. The Python package embeds it; hosts use `portent`.

mod adaptation;
mod alerting;
mod commands;
mod drawing;
mod driving;
#[cfg(feature = "embedded")]
pub mod embedded;
mod files;
mod input;
mod kafka;
mod limits;
mod markup;
mod replay;
mod report;
mod results;
mod rules;
mod scores;
mod terminal;
mod uncertainty;
mod watcher;
mod workers;

use std::{ffi::OsString, io};

use clap::Parser;

pub use self::watcher::{Remark, Watcher};

/// Recognise, forecast, discover and verify patterns in streams of events.
#[derive(Parser)]
#[command(name = "portent", version, max_term_width = 110)]
#[command(after_help = "Example:\n  portent demo\n  portent run rules.cep events.csv")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// How a command ended, if not with an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Exit status 0.
    Done,
    /// Exit status 1, after the error has been logged.
    Failed,
    /// Exit status 3: a test has failed, `verify` has a finding, or a limit left an answer incomplete.
    Finding,
}

/// Flags that do not go together, in a way that clap cannot see. Ends the program with status 2.
#[derive(Debug)]
pub struct Usage(pub String);

impl Usage {
    /// Says how to get what this build lacks.
    pub fn missing_feature(what: &str, feature: &str) -> Self {
        Self(format!("this build has no {what}; install it again with `--features {feature}`"))
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// Runs a command line, whose first word is the program's name, and gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    terminal::heed_no_color();
    match Cli::parse_from(arguments).command.run() {
        Ok(Status::Done) => 0,
        Ok(Status::Failed) => 1,
        Ok(Status::Finding) => 3,
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            if error.is::<Usage>() { 2 } else { 1 }
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref()).any(|io: &io::Error| io.kind() == io::ErrorKind::BrokenPipe)
}
