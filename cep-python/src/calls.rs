//! Runs Rust without the GIL, and turns its errors and panics into the package's exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cep_cli::{Remark, embedded::Fault};
use pyo3::{import_exception, prelude::*};

import_exception!(portent._errors, InputError);
import_exception!(portent._errors, InternalError);
import_exception!(portent._errors, LimitError);
import_exception!(portent._errors, OptionError);
import_exception!(portent._errors, RulesError);
import_exception!(portent._errors, TrainingError);

pub fn exception(error: &anyhow::Error) -> PyErr {
    let message = format!("{error:#}");
    match Fault::of(error) {
        Fault::Rules(mistakes) => {
            let place = mistakes.diagnostics().first().map_or((0, 0), |first| (first.line(), first.column()));
            RulesError::new_err((message, place.0, place.1))
        }
        Fault::Usage => OptionError::new_err(message),
        Fault::Training => TrainingError::new_err(message),
        Fault::Limit => LimitError::new_err(message),
        Fault::Input => InputError::new_err(message),
    }
}

/// Does work that needs no Python, while other threads may run.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> anyhow::Result<T> + Send) -> PyResult<T> {
    match py.detach(|| catch_unwind(AssertUnwindSafe(work))) {
        Ok(result) => result.map_err(|error| exception(&error)),
        Err(panic) => {
            let cause = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
            Err(InternalError::new_err(format!("Portent has a bug; please report it: {}", cause.unwrap_or("a panic"))))
        }
    }
}

/// Hears the remarks of one call, knows its progress, and can stop it.
#[pyclass(frozen, module = "portent._native")]
pub struct Watcher(cep_cli::Watcher);

impl Watcher {
    pub fn run<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> anyhow::Result<T> + Send) -> PyResult<T> {
        detached(py, || self.0.watch(work))
    }
}

#[pymethods]
impl Watcher {
    #[new]
    fn new() -> Self {
        Self(cep_cli::Watcher::default())
    }

    fn stop(&self) {
        self.0.stop();
    }

    fn progress(&self) -> Option<String> {
        self.0.progress()
    }

    /// Each with whether it is a warning.
    fn take_remarks(&self) -> Vec<(String, bool)> {
        let told = |remark| match remark {
            Remark::Warning(text) => (text, true),
            Remark::Note(text) | Remark::Summary(text) => (text, false),
        };
        self.0.take_remarks().into_iter().map(told).collect()
    }
}
