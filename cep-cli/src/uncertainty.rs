//! The flags of `run` for uncertain events.

#[derive(clap::Args)]
#[group(id = "uncertainty-flags")]
pub struct Args {}

// `run` calls: pub fn configure(builder: EngineBuilder, args: &Args, rules_path: &Path) -> anyhow::Result<EngineBuilder>
