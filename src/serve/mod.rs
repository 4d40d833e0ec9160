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
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

pub use cep_cluster::services::{Config, Role, ServeError};
use cep_cluster::services::{Monitor, help};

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
    /// Stops the others however a service ends.
    struct Ending<'a>(&'a AtomicBool);

    impl Drop for Ending<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let (setup, Some(&first)) = (config.setup(), roles.first()) else { return Ok(()) };
    let monitor = &Monitor::bind(setup.metrics_address(first), roles)?;
    tracing::info!(address = monitor.address(), "showing metrics");
    let has_ended = &AtomicBool::new(false);
    let should_stop = &|| stop.load(Ordering::Relaxed) || has_ended.load(Ordering::Relaxed);
    let serve = move |role: Role| {
        let (_ending, _span) = (Ending(has_ended), tracing::error_span!("service", role = role.name()).entered());
        match role {
            Role::Engine => engine::serve(setup, monitor, should_stop),
            _ => help(role, setup, monitor, should_stop),
        }
        .inspect(|()| tracing::info!("stopped"))
    };
    thread::scope(|scope| {
        let services: Vec<_> = roles.iter().map(|&role| scope.spawn(move || serve(role))).collect();
        monitor.serve(should_stop);
        services
            .into_iter()
            .try_for_each(|service| service.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
