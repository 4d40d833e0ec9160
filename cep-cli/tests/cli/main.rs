//! Runs the `portent` binary as a user would.

mod adapt;
mod authoring;
mod check;
mod checkpoint;
mod discover;
mod events;
#[cfg(unix)]
mod following;
mod forecast;
mod input;
mod inspect;
#[cfg(feature = "kafka")]
mod kafka;
mod language;
#[cfg(unix)]
mod live;
mod manual;
mod run;
#[cfg_attr(not(all(feature = "cluster", feature = "kafka")), allow(dead_code, reason = "each feature uses a part"))]
mod running;
mod sandbox;
mod shell;
#[cfg(unix)]
mod soak;
mod uncertain;
mod verify;
#[cfg(feature = "cluster")]
mod workers;
