//! `portent completions`: tab completion for a shell.

use std::io::{self, Write};

use clap::CommandFactory;

use crate::{Cli, Status};

/// Print a script that completes commands and flags in your shell.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent completions bash > ~/.local/share/bash-completion/completions/portent")]
pub struct Args {
    /// The shell to write the script for.
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "portent", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Status::Done)
}
