//! Single values, between Python and Portent.

use portent::{Span, Time, Value};
use pyo3::{
    IntoPyObjectExt,
    prelude::*,
    sync::PyOnceLock,
    types::{PyBool, PyDate, PyDateTime, PyDelta, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyTzInfo},
};
use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::calls::InputError;

/// As for JSON. It also ends a list that holds itself.
const MAX_DEPTH: usize = 64;
const DAY_MICROS: i64 = 86_400_000_000;

/// A host's value, which the engine flattens as it would a Rust struct.
pub enum Datum {
    Single(Value),
    List(Vec<Datum>),
    Record(Vec<(String, Datum)>),
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            // As a value, it would be rounded to a float of seconds.
            Self::Single(Value::Duration(span)) => span.serialize(serializer),
            // As a value, it would become text. A real `SystemTime` cannot be before 1970.
            Self::Single(Value::Time(time)) => {
                let mut parts = serializer.serialize_struct("SystemTime", 2)?;
                parts.serialize_field("secs_since_epoch", &(time.as_nanos() / 1_000_000_000))?;
                parts.serialize_field("nanos_since_epoch", &(time.as_nanos() % 1_000_000_000))?;
                parts.end()
            }
            Self::Single(value) => value.serialize(serializer),
            Self::List(items) if let Some(values) = items.iter().map(Self::single).collect::<Option<Vec<_>>>() => {
                serializer.collect_seq(values)
            }
            Self::List(items) => serializer.collect_seq(items),
            Self::Record(fields) => serializer.collect_map(fields.iter().map(|(name, value)| (name, value))),
        }
    }
}

impl Datum {
    fn single(&self) -> Option<&Value> {
        if let Self::Single(value) = self { Some(value) } else { None }
    }

    /// `name` says where it stands, for an error.
    pub fn of(object: &Bound<'_, PyAny>, name: &str) -> PyResult<Self> {
        Self::at_depth(object, name, 0)
    }

    fn at_depth(object: &Bound<'_, PyAny>, name: &str, depth: usize) -> PyResult<Self> {
        static PLAIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

        let refused = |cause: &dyn std::fmt::Display| InputError::new_err(format!("`{name}`: {cause}"));
        Ok(Self::Single(if depth > MAX_DEPTH {
            return Err(refused(&format_args!("it is nested more than {MAX_DEPTH} deep")));
        } else if object.is_none() {
            Value::Missing
        } else if let Ok(text) = object.cast::<PyString>() {
            text.to_str().map_err(|error| refused(&error))?.into()
        } else if let Ok(truth) = object.cast::<PyBool>() {
            truth.is_true().into()
        } else if object.is_instance_of::<PyInt>() {
            object.extract().map_or_else(|_| object.to_string().into(), Value::Int)
        } else if let Ok(number) = object.cast::<PyFloat>() {
            number.value().into()
        } else if let Ok(fields) = object.cast::<PyDict>() {
            let field = |(name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
                let name = name.to_string();
                Self::at_depth(&value, &name, depth + 1).map(|value| (name, value))
            };
            // Of a copy, since converting a value may run Python that changes the dict.
            return fields.copy()?.iter().map(field).collect::<PyResult<_>>().map(Self::Record);
        } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
            let items = object.try_iter()?.map(|item| Self::at_depth(&item?, name, depth + 1));
            return items.collect::<PyResult<_>>().map(Self::List);
        } else if object.is_instance_of::<PyDate>() {
            match object.call_method0("isoformat")?.to_string().as_str() {
                "NaT" => Value::Missing,
                // One that is out of range is text, as it is in a frame.
                text => text.parse().map_or_else(|_| text.into(), Value::Time),
            }
        } else if object.is_instance_of::<PyDelta>() {
            let part = |name| object.getattr_opt(name)?.map_or(Ok(0), |part| part.extract::<i128>());
            let micros = (part("days")? * 86_400 + part("seconds")?) * 1_000_000 + part("microseconds")?;
            let nanos = i64::try_from(micros * 1000 + part("nanoseconds")?);
            Span::from_nanos(nanos.map_err(|_| refused(&"a duration may be at most 292 years"))?).into()
        } else {
            let plain = PLAIN.import(object.py(), "portent._inputs", "plain")?.call1((object, name))?;
            return Self::at_depth(&plain, name, depth + 1);
        }))
    }
}

/// A value that is no list or record.
pub fn single(object: &Bound<'_, PyAny>, name: &str) -> PyResult<Value> {
    match Datum::of(object, name)? {
        Datum::Single(value) => Ok(value),
        Datum::List(_) | Datum::Record(_) => Err(InputError::new_err(format!("`{name}` takes a single value"))),
    }
}

fn delta(py: Python<'_>, nanos: i64) -> PyResult<Bound<'_, PyDelta>> {
    let micros = nanos.div_euclid(1000);
    let (days, rest) = (micros.div_euclid(DAY_MICROS), micros.rem_euclid(DAY_MICROS));
    PyDelta::new(py, days as i32, (rest / 1_000_000) as i32, (rest % 1_000_000) as i32, false)
}

/// In UTC, to the microsecond.
pub fn datetime(py: Python<'_>, time: Time) -> PyResult<Bound<'_, PyAny>> {
    PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, Some(&*PyTzInfo::utc(py)?))?.add(delta(py, time.as_nanos())?)
}

pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Missing => Ok(py.None().into_bound(py)),
        Value::Bool(truth) => truth.into_bound_py_any(py),
        Value::Int(number) => number.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::Time(time) => datetime(py, *time),
        Value::Duration(span) => delta(py, span.as_nanos())?.into_bound_py_any(py),
        Value::List(items) => {
            items.iter().map(|it| to_python(py, it)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        text => text.to_string().into_bound_py_any(py),
    }
}

pub fn dict<'a, 'py>(
    py: Python<'py>,
    fields: impl Iterator<Item = (&'a str, &'a Value)>,
) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (name, value) in fields {
        dict.set_item(name, to_python(py, value)?)?;
    }
    Ok(dict)
}
