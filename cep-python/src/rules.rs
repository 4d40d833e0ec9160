//! Rules and models, and the commands that take them.

use std::path::PathBuf;

use anyhow::bail;
use cep_cli::embedded::{self, Rulebook};
use portent::{Value, io};
use pyo3::{
    prelude::*,
    types::{PyByteArray, PyDict},
};

use crate::{
    calls::{Watcher, detached},
    frames::{Events, Table},
    results::{Collected, Page, Report},
    values::{Datum, dict, single},
};

/// The rows of one of the rules' tables, from a file, a frame or a list of dicts.
pub fn read_table(rules: &portent::Rules, name: &str, rows: &Bound<'_, PyAny>) -> PyResult<portent::Table> {
    let Ok(events) = rows.cast::<Events>().map(Bound::get) else {
        let listed = rows.try_iter()?.map(|row| Datum::of(&row?, name)).collect::<PyResult<Vec<_>>>()?;
        return detached(rows.py(), || Ok(rules.table(name)?.rows(&listed)?));
    };
    detached(rows.py(), || match &events.0 {
        embedded::Events::Frame(frame) => Ok(io::table_of_frame(rules.table(name)?, frame)?),
        embedded::Events::Paths(paths) if let [path] = &paths[..] => Ok(io::read_table(rules.table(name)?, path)?),
        embedded::Events::Paths(_) => bail!("table `{name}` is read from one file"),
    })
}

#[pyclass(frozen, module = "portent._native")]
pub struct Rules(pub Rulebook);

#[pymethods]
impl Rules {
    #[staticmethod]
    fn parse(py: Python<'_>, watcher: &Watcher, text: &str) -> PyResult<Self> {
        watcher.run(py, || Rulebook::parse(text)).map(Self)
    }

    #[staticmethod]
    fn read(py: Python<'_>, watcher: &Watcher, path: PathBuf) -> PyResult<Self> {
        watcher.run(py, || Rulebook::read(&path)).map(Self)
    }

    #[staticmethod]
    fn compile(py: Python<'_>, watcher: &Watcher, place: PathBuf, files: Vec<(String, String)>) -> PyResult<Self> {
        watcher.run(py, || Rulebook::compile(place, files)).map(Self)
    }

    fn files(&self) -> (PathBuf, Vec<(String, String)>) {
        (self.0.place.clone(), self.0.files.clone())
    }

    fn source(&self) -> &str {
        self.0.rules.source()
    }

    fn patterns(&self) -> Vec<&str> {
        self.0.rules.pattern_names().collect()
    }

    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let all: Vec<(&str, Value)> = self.0.rules.parameters().collect();
        dict(py, all.iter().map(|(name, value)| (*name, value)))
    }

    /// The name and the rows of each table that has been given any.
    fn tables(&self, py: Python<'_>) -> PyResult<Vec<(&str, Table)>> {
        let given = self.0.rules.tables().filter_map(|(schema, rows)| Some((schema, rows?)));
        let table =
            |(schema, rows)| Ok((portent::TableSchema::name(schema), Table(embedded::table_of_rows(schema, &rows)?)));
        let given = Vec::from_iter(given);
        detached(py, || given.into_iter().map(table).collect())
    }

    fn with_parameter(&self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        let single = single(value, name)?;
        detached(value.py(), || Ok(Self(self.0.with(embedded::with_parameter(&self.0.rules, name, single)?))))
    }

    fn with_table(&self, name: &str, rows: &Bound<'_, PyAny>) -> PyResult<Self> {
        let table = read_table(&self.0.rules, name, rows)?;
        detached(rows.py(), || Ok(Self(self.0.with(self.0.rules.with_table(table)?))))
    }

    fn page(&self, py: Python<'_>) -> PyResult<Page> {
        detached(py, || self.0.page()).map(Page)
    }

    fn run(&self, py: Python<'_>, watcher: &Watcher, events: &Events, flags: Vec<String>) -> PyResult<Collected> {
        watcher.run(py, || embedded::run(&self.0, &events.0, &flags)).map(Collected)
    }

    fn why(&self, py: Python<'_>, watcher: &Watcher, events: &Events, flags: Vec<String>) -> PyResult<Report> {
        watcher.run(py, || embedded::why(&self.0, &events.0, &flags)).map(Report)
    }

    fn test(&self, py: Python<'_>, watcher: &Watcher, flags: Vec<String>) -> PyResult<Report> {
        watcher.run(py, || embedded::test(&self.0, &flags)).map(Report)
    }

    fn verify(&self, py: Python<'_>, watcher: &Watcher, flags: Vec<String>) -> PyResult<Report> {
        watcher.run(py, || embedded::verify(&self.0, &flags)).map(Report)
    }

    fn train(&self, py: Python<'_>, watcher: &Watcher, events: &Events, flags: Vec<String>) -> PyResult<Models> {
        watcher.run(py, || embedded::Models::train(&self.0, &events.0, &flags)).map(Models)
    }

    fn backtest(
        &self,
        py: Python<'_>,
        watcher: &Watcher,
        events: &Events,
        flags: Vec<String>,
    ) -> PyResult<(Report, Models, Table)> {
        let (report, models, forecasts) = watcher.run(py, || embedded::backtest(&self.0, &events.0, &flags))?;
        Ok((Report(report), Models(models), Table(forecasts)))
    }
}

#[pyfunction]
pub fn discover(py: Python<'_>, watcher: &Watcher, events: &Events, flags: Vec<String>) -> PyResult<Report> {
    watcher.run(py, || embedded::discover(&events.0, &flags)).map(Report)
}

#[pyclass(frozen, module = "portent._native")]
pub struct Models(pub embedded::Models);

#[pymethods]
impl Models {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || embedded::Models::load(&path)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, rules: &Rules, bytes: &[u8]) -> PyResult<Self> {
        detached(py, || embedded::Models::from_bytes(rules.0.clone(), bytes)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(&path))
    }

    #[pyo3(name = "to_bytes")]
    fn bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        detached(py, || self.0.to_bytes())
    }

    fn rules(&self) -> Rules {
        Rules(self.0.book.clone())
    }

    fn with_rules(&self, rules: &Rules) -> Self {
        let mut models = self.0.clone();
        models.book = rules.0.clone();
        Self(models)
    }

    /// The pattern and the horizon of each.
    fn tasks(&self) -> Vec<(String, String)> {
        self.0.tasks().map(|task| (task.pattern().into(), task.horizon().to_string())).collect()
    }

    fn report(&self, py: Python<'_>) -> PyResult<Report> {
        detached(py, || self.0.report()).map(Report)
    }

    fn forecast(&self, py: Python<'_>, watcher: &Watcher, events: &Events, flags: Vec<String>) -> PyResult<Table> {
        watcher.run(py, || self.0.forecast(&events.0, &flags)).map(Table)
    }

    /// Floats, row by row.
    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        watcher: &Watcher,
        events: &Events,
        flags: Vec<String>,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let all = watcher.run(py, || self.0.probabilities(&events.0, &flags))?;
        PyByteArray::new_with(py, size_of_val(&all[..]), |bytes| {
            bytes.as_chunks_mut().0.iter_mut().zip(&all).for_each(|(bytes, number)| *bytes = number.to_ne_bytes());
            Ok(())
        })
    }
}
