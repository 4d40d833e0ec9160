//! Runs the `portent` binary as a user would.

mod adapt;
mod check;
mod checkpoint;
mod discover;
mod forecast;
mod inspect;
mod run;
mod sandbox;
mod shell;
mod uncertain;
mod verify;
