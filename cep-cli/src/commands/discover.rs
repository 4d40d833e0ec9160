//! `portent discover`.

use crate::Status;

/// One line that says what the command does.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent discover")]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Status> {
    anyhow::bail!("`discover` is not built yet")
}
