//! Runs the `portent` binary as a user would.

mod adapt;
mod check;
mod discover;
mod forecast;
mod sandbox;
mod shell;
mod uncertain;
mod verify;
