//! `portent train`.

use crate::Status;

/// One line that says what the command does.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent train")]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Status> {
    anyhow::bail!("`train` is not built yet")
}
