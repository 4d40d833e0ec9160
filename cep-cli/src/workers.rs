//! The flags that spread a job over threads and processes.

#[cfg(feature = "cluster")]
pub mod job;

use std::path::PathBuf;

use anyhow::Result;
use portent::Span;

use crate::Usage;

#[derive(clap::Args)]
#[command(next_help_heading = "Workers")]
#[cfg_attr(not(feature = "cluster"), allow(dead_code, reason = "they are there to say how to get the feature"))]
pub struct WorkerArgs {
    /// Share the keys, and the reading of files, among this many threads in each process.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: Option<u16>,
    /// Be one of several processes, whose HOST:PORT addresses are the lines of this file. For a trusted network.
    #[arg(long, value_name = "FILE", requires = "process")]
    pub hosts: Option<PathBuf>,
    /// This process's line in that file, from 0. Process 0 writes all the results.
    #[arg(long, value_name = "I", requires = "hosts")]
    process: Option<usize>,
    /// How long another process may take to start, or stay silent [default: 60s].
    #[arg(long, value_name = "D", requires = "hosts", value_parser = crate::input::delay)]
    peer_timeout: Option<Span>,
}

impl WorkerArgs {
    /// Whether the job is to run on workers.
    pub fn are_wanted(&self) -> Result<bool> {
        match self.workers.is_some() || self.hosts.is_some() {
            true if cfg!(not(feature = "cluster")) => Err(Usage::missing_feature("workers", "cluster").into()),
            are_wanted => Ok(are_wanted),
        }
    }
}
