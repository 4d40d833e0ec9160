//! An engine that any thread may call.

use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use cep_cli::embedded::{self, Stream};
use portent::{Output, Outputs};
use pyo3::prelude::*;

use crate::{
    calls::{Watcher, detached},
    frames::Events,
    results::{Collected, of_output},
    rules::{Models, Rules, read_table},
    values::{Datum, datetime, single},
};

type Objects<'py> = PyResult<Vec<Bound<'py, PyAny>>>;

#[pyclass(frozen, module = "portent._native")]
pub struct Engine(Mutex<Stream>);

impl Engine {
    /// Call it without the GIL, since another thread may have the engine for long.
    fn lock(&self) -> MutexGuard<'_, Stream> {
        self.0.lock().expect("an engine cannot go on after a panic")
    }

    fn with<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut Stream) -> Result<T> + Send) -> PyResult<T> {
        detached(py, || work(&mut self.lock()))
    }

    fn outputs<'py>(
        &self,
        py: Python<'py>,
        call: impl FnOnce(&mut Stream) -> Result<Outputs<'_>> + Send,
    ) -> Objects<'py> {
        let outputs: Vec<Output<'static>> = self.with(py, |stream| Ok(call(stream)?.collect()))?;
        outputs.iter().map(|output| of_output(py, output)).collect()
    }
}

/// Where `push_batch` leaves its outputs, so that they outlast an error or Ctrl-C.
#[pyclass(frozen, module = "portent._native")]
#[derive(Default)]
pub struct Outbox(Mutex<Option<embedded::Collected>>);

#[pymethods]
impl Outbox {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Waits for the call to end.
    fn take(&self, py: Python<'_>) -> Option<Collected> {
        py.detach(|| self.0.lock().ok()?.take()).map(Collected)
    }
}

#[pymethods]
impl Engine {
    #[staticmethod]
    fn recognising(
        py: Python<'_>,
        watcher: &Watcher,
        rules: &Rules,
        flags: Vec<String>,
        snapshot: Option<&[u8]>,
    ) -> PyResult<Self> {
        watcher.run(py, || Stream::new(&rules.0, &flags, snapshot)).map(Mutex::new).map(Self)
    }

    #[staticmethod]
    fn forecasting(
        py: Python<'_>,
        watcher: &Watcher,
        models: &Models,
        flags: Vec<String>,
        snapshot: Option<&[u8]>,
    ) -> PyResult<Self> {
        watcher.run(py, || Stream::forecasting(&models.0, &flags, snapshot)).map(Mutex::new).map(Self)
    }

    fn push<'py>(&self, event: &Bound<'py, PyAny>) -> Objects<'py> {
        let datum = Datum::of(event, "the event")?;
        self.outputs(event.py(), |stream| Ok(stream.engine.push(&datum)?))
    }

    fn push_batch(
        &self,
        py: Python<'_>,
        watcher: &Watcher,
        events: &Events,
        flags: Vec<String>,
        outbox: &Outbox,
    ) -> PyResult<()> {
        watcher.run(py, || {
            let mut outbox = outbox.0.lock().expect("an outbox serves one call");
            let (collected, ended) = self.lock().push_batch(&events.0, &flags)?;
            *outbox = Some(collected);
            ended
        })
    }

    fn advance_to<'py>(&self, time: &Bound<'py, PyAny>) -> Objects<'py> {
        let value = single(time, "the time")?;
        self.outputs(time.py(), |stream| {
            let time = stream.time(&value)?;
            Ok(stream.engine.advance_to(time)?)
        })
    }

    fn end<'py>(&self, py: Python<'py>, closes: bool) -> Objects<'py> {
        self.outputs(py, |stream| Ok(if closes { stream.engine.close() } else { stream.engine.finish() }?))
    }

    /// The types that the rules name and no event has had.
    fn unseen_types(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.with(py, |stream| Ok(stream.engine.unseen().types.iter().map(ToString::to_string).collect()))
    }

    fn take_outputs<'py>(&self, py: Python<'py>) -> Objects<'py> {
        self.outputs(py, |stream| Ok(stream.engine.take_outputs()))
    }

    fn next_deadline<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.with(py, |stream| Ok(stream.engine.next_deadline()))?.map(|time| datetime(py, time)).transpose()
    }

    fn set_table(&self, name: &str, rows: &Bound<'_, PyAny>) -> PyResult<()> {
        let table = read_table(&self.with(rows.py(), |stream| Ok(stream.engine.rules().clone()))?, name, rows)?;
        self.with(rows.py(), |stream| Ok(stream.engine.set_table(table).map(drop)?))
    }

    fn set_parameter(&self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let single = single(value, name)?;
        self.with(value.py(), |stream| stream.set_parameter(name, single))
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.with(py, |stream| Ok(stream.engine.snapshot()?))
    }

    /// The rules with their present values, and the models in use.
    fn parts(&self, py: Python<'_>) -> PyResult<(Rules, Option<Models>)> {
        self.with(py, |stream| Ok((Rules(stream.book()), stream.models().map(Models))))
    }
}
