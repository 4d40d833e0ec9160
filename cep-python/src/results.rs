//! What calls give: outputs one by one or in tables, reports, and pages.

use std::path::PathBuf;

use cep_cli::embedded::{self, Matches};
use portent::{Event, Match, Output};
use pyo3::{prelude::*, sync::PyOnceLock, types::PyType};

use crate::{
    calls::detached,
    frames::Table,
    values::{datetime, dict, to_python},
};

fn of_match<'py>(py: Python<'py>, found: &Match<'_>) -> PyResult<Bound<'py, PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();

    CLASS.import(py, "portent._outputs", "Match")?.call1((
        found.pattern(),
        dict(py, found.key())?,
        datetime(py, found.start())?,
        datetime(py, found.end())?,
        Vec::from_iter(found.rows().into_iter().map(|row| row as i64 - 1)),
        dict(py, found.fields())?,
        found.probability(),
        found.standard_error(),
    ))
}

fn of_event<'py>(py: Python<'py>, event: &Event) -> PyResult<Bound<'py, PyAny>> {
    Ok(dict(py, [("time", &event.time().into())].into_iter().chain(event.fields()))?.into_any())
}

/// An output as an object of `portent._outputs`.
pub fn of_output<'py>(py: Python<'py>, output: &Output<'_>) -> PyResult<Bound<'py, PyAny>> {
    static FORECAST: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static NOTICE: PyOnceLock<Py<PyType>> = PyOnceLock::new();

    let (kind, event, found) = match output {
        Output::Match(found) => return of_match(py, found),
        Output::Forecast(forecast) => {
            let ((fewest, most), (soonest, latest)) =
                (forecast.eta().events().into_inner(), forecast.eta().time().into_inner());
            return FORECAST.import(py, "portent._outputs", "Forecast")?.call1((
                forecast.pattern(),
                forecast.horizon().to_string(),
                dict(py, forecast.key())?,
                forecast.row() as i64 - 1,
                datetime(py, forecast.time())?,
                forecast.probability(),
                forecast.is_positive(),
                forecast.is_alert(),
                (fewest, most),
                (to_python(py, &soonest.into())?, to_python(py, &latest.into())?),
            ));
        }
        Output::Expired(partial) => ("expired", None, Some(of_match(py, partial)?)),
        Output::BrokenAssumption(found) => ("broken_assumption", None, Some(of_match(py, found)?)),
        Output::Late(event) => ("late", Some(of_event(py, event)?), None),
        Output::Leap(event) => ("leap", Some(of_event(py, event)?), None),
        Output::SetAside(_) => ("set_aside", None, None),
        Output::Adaptation(_) => ("adaptation", None, None),
        _ => ("error", None, None),
    };
    NOTICE.import(py, "portent._outputs", "Notice")?.call1((kind, output.to_string(), event, found))
}

/// The outputs for an input.
#[pyclass(frozen, module = "portent._native")]
pub struct Collected(pub embedded::Collected);

impl Collected {
    fn of_kind(&self, kind: &str) -> &Matches {
        match kind {
            "expired" => &self.0.expired,
            "broken" => &self.0.broken,
            _ => &self.0.matches,
        }
    }
}

#[pymethods]
impl Collected {
    fn table(&self, py: Python<'_>, kind: &str) -> PyResult<Table> {
        detached(py, || self.of_kind(kind).table()).map(Table)
    }

    fn events(&self, py: Python<'_>, kind: &str) -> PyResult<Table> {
        detached(py, || self.of_kind(kind).events()).map(Table)
    }

    fn page(&self, py: Python<'_>, kind: &str, title: &str) -> PyResult<Page> {
        detached(py, || self.0.page(self.of_kind(kind), title)).map(Page)
    }

    fn forecasts(&self, py: Python<'_>) -> PyResult<Table> {
        detached(py, || self.0.forecasts()).map(Table)
    }

    fn notices<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.others.iter().map(|output| of_output(py, output)).collect()
    }

    fn taken(&self) -> u64 {
        self.0.events
    }

    fn is_whole(&self) -> bool {
        self.0.is_whole
    }
}

/// A command's answer.
#[pyclass(frozen, module = "portent._native")]
pub struct Report(pub embedded::Report);

#[pymethods]
impl Report {
    fn text(&self) -> &str {
        &self.0.text
    }

    fn has_finding(&self) -> bool {
        self.0.has_finding
    }

    fn json(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || self.0.json())
    }

    fn table(&self, py: Python<'_>) -> PyResult<Table> {
        detached(py, || self.0.table()).map(Table)
    }

    fn page(&self) -> Page {
        Page(self.0.page())
    }
}

/// HTML.
#[pyclass(frozen, module = "portent._native")]
pub struct Page(pub embedded::Page);

#[pymethods]
impl Page {
    #[new]
    fn new(title: String, body: String) -> Self {
        Self(embedded::Page { title, body })
    }

    fn body(&self) -> &str {
        &self.0.body
    }

    fn element(&self) -> String {
        self.0.to_element()
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(&path))
    }
}
