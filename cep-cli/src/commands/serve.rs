//! `portent serve`: the adaptation loop as services on Kafka.

use std::path::PathBuf;

use anyhow::Result;

use crate::Status;

/// Run rules on a Kafka topic as a service, or forecast it and keep the models fresh, as five.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  portent serve all --config bikes.toml\n  portent serve factory --config bikes.toml"
)]
#[cfg_attr(not(feature = "kafka"), allow(dead_code, reason = "they are there to say how to get the feature"))]
pub struct Args {
    /// Which service to be.
    #[arg(value_parser = ["engine", "collector", "detector", "controller", "factory", "all"])]
    role: String,
    /// The settings, which are the same for every service.
    #[arg(long, value_name = "F.toml")]
    config: PathBuf,
    /// The least that is logged, as JSON Lines on standard error.
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = ["error", "warn", "info", "debug"])]
    log_level: String,
}

#[cfg(not(feature = "kafka"))]
pub fn run(_: Args) -> Result<Status> {
    Err(crate::Usage::missing_feature("Kafka", "kafka").into())
}

#[cfg(feature = "kafka")]
pub fn run(args: Args) -> Result<Status> {
    use portent::serve::{self, Config, Role};

    let config = Config::load(&args.config)?;
    let roles: Vec<Role> =
        Role::ALL.iter().copied().filter(|role| [role.name(), "all"].contains(&&*args.role)).collect();
    let logs = tracing_subscriber::fmt().json().flatten_event(true).with_span_list(false).with_target(false);
    logs.with_max_level(args.log_level.parse::<tracing::Level>()?).with_writer(std::io::stderr).init();
    let (stop, reload) = (crate::driving::stop_on_signal()?, crate::driving::reload_on_signal()?);
    Ok(serve::run_reloading(&config, &roles, &stop, &reload).map_or_else(
        |error| {
            tracing::error!(%error, "failed");
            Status::Failed
        },
        |()| Status::Done,
    ))
}
