//! Batches as Arrow arrays.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, DurationNanosecondArray, Float64Array, Int64Array, LargeListArray, NullArray, RecordBatch,
    StringArray, TimestampNanosecondArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, Field};

use crate::{Batch, Column, ColumnView, Kind, Span, Text, Time, Value, exact_float};

/// The events as a table: `time`, in nanoseconds of UTC, and then each field.
///
/// A field whose values are of several kinds is floats if that loses nothing, and text otherwise. One
/// with any list is lists throughout. To get a table of
/// matches, collect each one's `to_event` in a [`Batch`].
///
/// # Errors
///
/// If a field is itself called `time`.
pub fn record_batch(events: &Batch) -> Result<RecordBatch, ArrowError> {
    if events.column("time").is_some() {
        return Err(ArrowError::SchemaError("a field is called `time`, as the events' own time is; rename it".into()));
    }
    let times = TimestampNanosecondArray::from_iter_values(events.times().iter().map(|time| time.as_nanos()));
    let times: ArrayRef = Arc::new(times.with_timezone_utc());
    let fields = events.schema().names().iter().zip(events.columns());
    let fields = fields.map(|(name, column)| (name.as_str(), array_of(column), true));
    RecordBatch::try_from_iter_with_nullable([("time", times, false)].into_iter().chain(fields))
}

/// The values of a column, typed as [`record_batch`] says.
pub fn array_of(column: &Column) -> ArrayRef {
    if let ColumnView::Ints(numbers) = column.view() {
        return Arc::new(Int64Array::from(numbers.to_vec()));
    }
    if let Some(values) = column.as_values().filter(|values| values.iter().any(Value::is_list)) {
        let items = array_of(&values.iter().flat_map(Value::items).cloned().collect());
        let field = Field::new_list_field(items.data_type().clone(), true).into();
        let offsets = OffsetBuffer::from_lengths(values.iter().map(|value| value.items().len()));
        let present = values.iter().map(|value| !value.is_missing()).collect();
        return Arc::new(LargeListArray::new(field, offsets, items, Some(present)));
    }
    let present = || column.iter().filter(|value| !value.is_missing());
    let is_float = |value: Value| {
        if let Value::Int(n) = value { exact_float(n).is_some() } else { value.kind() == Some(Kind::Float) }
    };
    let Some(first) = present().next().map(|value| value.kind()) else { return Arc::new(NullArray::new(column.len())) };
    let values = column.iter();
    match first.filter(|_| present().all(|value| value.kind() == first)) {
        Some(Kind::Int) => Arc::new(values.map(|value| value.as_i64()).collect::<Int64Array>()),
        Some(Kind::Bool) => Arc::new(values.map(|value| value.as_bool()).collect::<BooleanArray>()),
        Some(Kind::Duration) => {
            Arc::new(values.map(|value| value.as_span().map(Span::as_nanos)).collect::<DurationNanosecondArray>())
        }
        Some(Kind::Time) => {
            let times: TimestampNanosecondArray = values.map(|value| value.as_time().map(Time::as_nanos)).collect();
            Arc::new(times.with_timezone_utc())
        }
        Some(Kind::Text) if let ColumnView::Texts { codes, texts } = column.view() => {
            let texts = codes.iter().map(|&code| texts.get(code as usize).map(Text::as_str));
            Arc::new(texts.collect::<StringArray>())
        }
        _ if present().all(is_float) => Arc::new(values.map(|value| value.as_f64()).collect::<Float64Array>()),
        _ => Arc::new(values.map(|value| (!value.is_missing()).then(|| value.to_string())).collect::<StringArray>()),
    }
}
