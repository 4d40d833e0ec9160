//! The parts of the adaptation loop as services on Kafka.
//!
//! Each service saves its state together with the offsets that led to it, and only after the brokers have acknowledged
//! its answers. Killed at any point, it handles some messages again, which the parts allow for. The engine's service is
//! in the `portent` crate, and is built from the same pieces.

mod bus;
mod config;
mod error;
mod helper;
mod role;

pub use self::{
    bus::{Inbox, Outbox},
    config::{Config, Setup},
    error::ServeError,
    helper::help,
    role::Role,
};
