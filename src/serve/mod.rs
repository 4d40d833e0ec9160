//! The adaptation loop as five services on Kafka, made of the same parts as [`adapt`](crate::adapt) embeds.
//!
//! They log through the `tracing` crate, and show Prometheus metrics at `/metrics` and their health at `/health`.
//!
//! ```no_run
//! use std::sync::atomic::AtomicBool;
//! use portent::serve::{self, Config, Role};
//!
//! let stop = AtomicBool::new(false);
//! serve::run(&Config::load("bikes.toml")?, Role::ALL, &stop)?;
//! # Ok::<(), portent::serve::ServeError>(())
//! ```

mod engine;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use cep_cluster::services::help;
pub use cep_cluster::services::{Config, Role, ServeError};
use cep_io::Monitor;

/// Runs some of the services, each on a thread, until `stop` is set or one of them fails. They then save and return.
///
/// The metrics of all are shown at the address of the first.
///
/// # Errors
///
/// If a service cannot start or go on.
///
/// # Panics
///
/// If one of them panics, once the others have stopped.
pub fn run(config: &Config, roles: &[Role], stop: &AtomicBool) -> Result<(), ServeError> {
    run_reloading(config, roles, stop, &Arc::default())
}

/// The same, and whenever `reload` is set, the engine clears it and reads its tables again, and its rules if it has no model.
pub fn run_reloading(
    config: &Config,
    roles: &[Role],
    stop: &AtomicBool,
    reload: &Arc<AtomicBool>,
) -> Result<(), ServeError> {
    /// Stops the others however a service ends.
    struct Ending<'a>(&'a AtomicBool);

    impl Drop for Ending<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let (setup, Some(&first)) = (config.setup(), roles.first()) else { return Ok(()) };
    let roles = match setup.models[..] {
        [] if roles.contains(&Role::Engine) => &[Role::Engine],
        [] => {
            return Err(ServeError::Config(format!("the {first} needs a `model`; plain rules need only the engine")));
        }
        _ => roles,
    };
    let monitor = Monitor::bind(setup.metrics_address(first), &Vec::from_iter(roles.iter().map(|role| role.name())));
    let unbound = |error| ServeError::Config(format!("{error}; choose an address under [metrics]"));
    let monitor = &Arc::new(monitor.map_err(unbound)?);
    tracing::info!(address = monitor.address(), "showing metrics");
    let has_ended = &Arc::new(AtomicBool::new(false));
    let serve = move |role: Role| {
        let (_ending, _span) = (Ending(has_ended), tracing::error_span!("service", role = role.name()).entered());
        match role {
            Role::Engine => engine::serve(setup, monitor, has_ended, reload),
            _ => help(role, setup, monitor, &|| has_ended.load(Ordering::Relaxed)),
        }
        .inspect(|()| tracing::info!("stopped"))
    };
    thread::scope(|scope| {
        let services: Vec<_> = roles.iter().map(|&role| scope.spawn(move || serve(role))).collect();
        while !stop.load(Ordering::Relaxed) && !has_ended.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(50));
        }
        has_ended.store(true, Ordering::Relaxed);
        services
            .into_iter()
            .try_for_each(|service| service.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
