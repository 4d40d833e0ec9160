//! Frames in and out, through Arrow's C stream interface.

use std::{ffi::CStr, path::PathBuf};

use anyhow::Context;
use arrow_array::{
    RecordBatch, RecordBatchIterator, RecordBatchReader,
    ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader},
};
use cep_cli::embedded;
use portent::io::Frame;
use pyo3::{prelude::*, types::PyCapsule};

use crate::{calls::detached, values};

const STREAM: &CStr = c"arrow_array_stream";
const UNREADABLE: &str = "the frame cannot be read as Arrow";

/// Files, or the rows of a frame.
#[pyclass(frozen, module = "portent._native")]
pub struct Events(pub embedded::Events);

#[pymethods]
impl Events {
    #[staticmethod]
    fn of_paths(paths: Vec<PathBuf>) -> Self {
        Self(embedded::Events::Paths(paths))
    }

    /// Takes all of a stream. A query may be running behind it, so Ctrl-C is heeded between its chunks.
    #[staticmethod]
    fn of_stream(py: Python<'_>, capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let pointer = capsule.pointer_checked(Some(STREAM))?;
        // SAFETY: Arrow's PyCapsule interface says that a capsule of this name holds a valid, aligned `ArrowArrayStream`.
        // This moves it out and leaves a released one, which is how a consumer takes it over.
        #[expect(unsafe_code, reason = "there is no other way to take a C stream")]
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
        let mut reader = detached(py, || RecordBatchStreamReader::try_new(stream).context(UNREADABLE))?;
        let mut chunks = Vec::new();
        loop {
            let next = detached(py, || reader.next().transpose().context(UNREADABLE));
            py.check_signals()?;
            let Some(chunk) = next? else { break };
            chunks.push(Ok(chunk));
        }
        let chunks = RecordBatchIterator::new(chunks, reader.schema());
        Ok(Self(embedded::Events::Frame(detached(py, || Frame::new(chunks).context(UNREADABLE))?)))
    }
}

/// Results by column.
#[pyclass(frozen, module = "portent._native")]
pub struct Table(pub RecordBatch);

#[pymethods]
impl Table {
    fn __len__(&self) -> usize {
        self.0.num_rows()
    }

    fn names(&self) -> Vec<String> {
        self.0.schema_ref().fields().iter().map(|field| field.name().clone()).collect()
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = RecordBatchIterator::new([Ok(self.0.clone())], self.0.schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
    }

    /// Some rows of the column in a place.
    fn values<'py>(
        &self,
        py: Python<'py>,
        place: usize,
        start: usize,
        count: usize,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let start = start.min(self.0.num_rows());
        let rows = self.0.slice(start, count.min(self.0.num_rows() - start));
        let columns = detached(py, || Ok(embedded::columns_of(&rows.project(&[place])?)))?;
        columns.iter().flat_map(|column| column.iter()).map(|value| values::to_python(py, &value)).collect()
    }
}
