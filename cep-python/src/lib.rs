//! `portent._native`: carries Python's values to the commands of `cep_cli::embedded`, and their answers back.
//!
//! The package's public face is the Python beside this. `_native.pyi` has the signatures.

mod calls;
mod engine;
mod frames;
mod results;
mod rules;
mod values;

use std::{ffi::OsString, io::Write};

use pyo3::prelude::*;

/// Runs the `portent` command, and gives its exit status.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| cep_cli::main(arguments));
    // Python does not flush Rust's buffer. A failure has been told of by now.
    _ = std::io::stdout().flush();
    status
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        calls::Watcher,
        engine::{Engine, Outbox},
        frames::{Events, Table},
        main,
        results::{Collected, Page, Report},
        rules::{Models, Rules, discover},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
