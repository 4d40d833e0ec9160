//! Arrow arrays as columns.

use std::fmt::Write;

use arrow_array::{
    Array, ArrayRef, GenericListArray, OffsetSizeTrait, RecordBatch, cast::AsArray, downcast_integer_array, types::*,
};
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};

use crate::{Batch, Column, Schema, Span, Text, Time, Value};

const DAY: i64 = 86_400_000_000_000;
/// A float holds any decimal number of so many digits.
const FLOAT_DIGITS: usize = 15;

/// The rows of a table as events. The column `time` holds timestamps or dates, which are UTC if they have no zone.
///
/// A struct's fields have dotted names. A list is a list, and so is each field of the structs in one. Maps are text, as in
/// JSON, and so are numbers with more digits than an `i64` or a float holds.
///
/// # Errors
///
/// If a time is missing or out of range, or a column's type has no counterpart, as calendar intervals have none.
pub fn batch(table: &RecordBatch, time: &str) -> Result<Batch, ArrowError> {
    let invalid = ArrowError::InvalidArgumentError;
    let (mut times, mut names, mut columns) = (None, Vec::new(), Vec::new());
    for leaf in leaves(table) {
        let unsupported =
            || invalid(format!("`{}` is of the type {}; leave it out", leaf.name, leaf.field.data_type()));
        let column = leaf.column().ok_or_else(unsupported)?;
        if leaf.name == time {
            times = Some(column);
        } else {
            names.push(leaf.name);
            columns.push(column);
        }
    }
    let times = times.ok_or_else(|| invalid(format!("there is no column `{time}`")))?;
    let times = times.iter().enumerate().map(|(row, value)| match value {
        Value::Time(time) => Ok(time),
        other => Err(invalid(format!("row {} of `{time}` holds {:?}, not a timestamp", row + 1, other.to_string()))),
    });
    Batch::from_columns(&Schema::new(names), times.collect::<Result<_, _>>()?, columns)
        .map_err(|error| invalid(error.to_string()))
}

/// A column of a table, or a field of a struct in one.
pub struct Leaf<'a> {
    /// Dotted.
    pub name: Text,
    /// What its values are.
    pub field: Field,
    array: &'a ArrayRef,
    /// The field to follow in each struct on the way from that array to it.
    path: Vec<usize>,
}

/// The columns of a table, with each struct taken apart, also inside a list.
pub fn leaves(table: &RecordBatch) -> Vec<Leaf<'_>> {
    fn add<'a>(leaf: Leaf<'a>, all: &mut Vec<Leaf<'a>>) {
        let mut inner = leaf.field.data_type();
        while let DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) = inner {
            inner = item.data_type();
        }
        let DataType::Struct(fields) = inner.clone() else { return all.push(leaf) };
        let (name, array, path) = (leaf.name.clone(), leaf.array, leaf.path.clone());
        all.extend((!matches!(leaf.field.data_type(), DataType::Struct(_))).then_some(leaf));
        for (index, field) in fields.iter().enumerate() {
            let (name, path) = (format!("{name}.{}", field.name()).into(), [&path[..], &[index]].concat());
            add(Leaf { name, field: Field::clone(field), array, path }, all);
        }
    }

    let mut all = Vec::new();
    for (field, array) in table.schema_ref().fields().iter().zip(table.columns()) {
        add(Leaf { name: field.name().as_str().into(), field: Field::clone(field), array, path: Vec::new() }, &mut all);
    }
    all
}

/// The part of some items that these offsets span, and the offsets into that. A slice of an array keeps all the items.
fn spanned<O: OffsetSizeTrait>(items: &dyn Array, offsets: &[O]) -> (ArrayRef, Vec<usize>) {
    let (first, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
    (items.slice(first, end - first), offsets.iter().map(|offset| offset.as_usize() - first).collect())
}

/// The items of an array of lists, and where those of each row begin.
fn list_parts(array: &dyn Array) -> Option<(ArrayRef, Vec<usize>)> {
    fn of<O: OffsetSizeTrait>(list: &GenericListArray<O>) -> (ArrayRef, Vec<usize>) {
        spanned(list.values(), list.offsets())
    }

    let fixed = array
        .as_fixed_size_list_opt()
        .map(|list| (list.values().clone(), (0..=array.len()).map(|row| row * list.value_length() as usize).collect()));
    array.as_list_opt::<i32>().map(of).or_else(|| array.as_list_opt::<i64>().map(of)).or(fixed)
}

impl Leaf<'_> {
    /// Its values, unless no kind of value can stand for them.
    pub fn column(&self) -> Option<Column> {
        self.column_in(self.array, &self.path)
    }

    fn column_in(&self, array: &dyn Array, path: &[usize]) -> Option<Column> {
        let unless_null = |(row, value): (usize, Value)| array.is_valid(row).then_some(value);
        if let Some((items, offsets)) = list_parts(array) {
            let items = self.column_in(&items, path)?;
            let lists =
                offsets.windows(2).map(|ends| Value::List((ends[0]..ends[1]).map(|at| items.get(at)).collect()));
            return Some(lists.enumerate().map(unless_null).collect());
        }
        match path {
            [field, rest @ ..] => {
                let inner = self.column_in(array.as_struct_opt()?.column(*field), rest)?;
                Some(if array.null_count() == 0 { inner } else { inner.iter().enumerate().map(unless_null).collect() })
            }
            [] if self.field.extension_type_name() == Some("arrow.uuid") => {
                Some(array.as_fixed_size_binary_opt()?.iter().map(|bytes| bytes.map(uuid)).collect())
            }
            [] => column(array),
        }
    }

    /// Whether it holds what a clock or a calendar showed, in no particular zone.
    pub fn is_local(&self) -> bool {
        matches!(self.field.data_type(), DataType::Timestamp(_, None) | DataType::Date32 | DataType::Date64)
    }
}

fn column(array: &dyn Array) -> Option<Column> {
    fn each<T: ArrowPrimitiveType, V: Into<Value>>(array: &dyn Array, value: impl Fn(T::Native) -> V) -> Column {
        array.as_primitive::<T>().iter().map(|native| native.map(&value)).collect()
    }
    let is_dense = array.null_count() == 0;
    let nanos = |unit: &TimeUnit| 1000_i64.pow(TimeUnit::Nanosecond as u32 - *unit as u32);
    Some(match array.data_type() {
        DataType::Null => Column::missing(array.len()),
        DataType::Boolean => array.as_boolean().iter().collect(),
        DataType::Int64 if is_dense => array.as_primitive::<Int64Type>().values().to_vec().into(),
        DataType::Int32 if is_dense => {
            array.as_primitive::<Int32Type>().values().iter().map(|&n| i64::from(n)).collect::<Vec<_>>().into()
        }
        DataType::Float64 if is_dense => array.as_primitive::<Float64Type>().values().to_vec().into(),
        DataType::Float64 => each::<Float64Type, _>(array, |x| x),
        DataType::Float32 => each::<Float32Type, _>(array, widened),
        DataType::Float16 => each::<Float16Type, _>(array, |x| widened(x.to_f32())),
        &DataType::Decimal32(_, scale) => each::<Decimal32Type, _>(array, |n| decimal(n.into(), scale)),
        &DataType::Decimal64(_, scale) => each::<Decimal64Type, _>(array, |n| decimal(n.into(), scale)),
        &DataType::Decimal128(_, scale) => each::<Decimal128Type, _>(array, |n| decimal(n, scale)),
        &DataType::Decimal256(_, scale) => each::<Decimal256Type, _>(array, |n| long_decimal(&n.to_string(), scale)),
        DataType::Timestamp(unit, _) if is_dense && let Some(times) = dense_times(array, nanos(unit)) => times,
        DataType::Timestamp(unit, _) => counts(array, nanos(unit), |nanos| Time::from_nanos(nanos).into()),
        DataType::Date32 => counts(array, DAY, |nanos| Time::from_nanos(nanos).into()),
        DataType::Date64 => counts(array, 1_000_000, |nanos| Time::from_nanos(nanos).into()),
        DataType::Duration(unit) => counts(array, nanos(unit), |nanos| Span::from_nanos(nanos).into()),
        DataType::Time32(unit) | DataType::Time64(unit) => counts(array, nanos(unit), |nanos| {
            Time::from_nanos(nanos).to_string()["1970-01-01T".len()..].trim_end_matches('Z').into()
        }),
        DataType::Utf8 => texts(array.as_string::<i32>().iter()),
        DataType::LargeUtf8 => texts(array.as_string::<i64>().iter()),
        DataType::Utf8View => texts(array.as_string_view().iter()),
        DataType::Binary => array.as_binary::<i32>().iter().map(|bytes| bytes.map(text_or_hex)).collect(),
        DataType::LargeBinary => array.as_binary::<i64>().iter().map(|bytes| bytes.map(text_or_hex)).collect(),
        DataType::BinaryView => array.as_binary_view().iter().map(|bytes| bytes.map(text_or_hex)).collect(),
        DataType::FixedSizeBinary(_) => {
            array.as_fixed_size_binary().iter().map(|bytes| bytes.map(text_or_hex)).collect()
        }
        DataType::Dictionary(..) => dictionary(array)?,
        DataType::Map(..) | DataType::Struct(_) => {
            let texts = json(array)?.into_iter().enumerate();
            texts.map(|(row, text)| array.is_valid(row).then_some(text)).collect()
        }
        _ => downcast_integer_array!(
            array => array.iter().map(|n| n.map(|n| decimal(n.into(), 0))).collect(),
            _ => return None,
        ),
    })
}

fn texts<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> Column {
    let mut column = Column::new();
    texts.for_each(|text| if let Some(text) = text { column.push_text(text) } else { column.push_missing() });
    column
}

fn dictionary(array: &dyn Array) -> Option<Column> {
    let (keys, values) = (array.as_any_dictionary().keys(), array.as_any_dictionary().values());
    // A dictionary may be far longer than the rows that use it, so only the entries that they use are read.
    let entry = |key: usize| match values.data_type() {
        _ if values.is_null(key) => Some(Value::Missing),
        DataType::Utf8 => Some(values.as_string::<i32>().value(key).into()),
        DataType::LargeUtf8 => Some(values.as_string::<i64>().value(key).into()),
        DataType::Utf8View => Some(values.as_string_view().value(key).into()),
        _ => Some(column(&values.slice(key, 1))?.get(0)),
    };
    if values.is_empty() {
        return column(values).map(|_| Column::missing(array.len()));
    }
    // For some keys, one more than a row that has it. Keys that share a slot only cost a look-up.
    let mut known = vec![(0, 0_u32); values.len().min(4 * array.len()).next_power_of_two()];
    let (mut result, nulls, mask) = (Column::new(), keys.nulls(), known.len() - 1);
    for (row, key) in array.as_any_dictionary().normalized_keys().into_iter().enumerate() {
        match known[key & mask] {
            _ if nulls.is_some_and(|nulls| nulls.is_null(row)) => result.push_missing(),
            (held, after @ 1..) if held == key => result.repeat(after as usize - 1),
            _ => {
                known[key & mask] = (key, row as u32 + 1);
                result.push(entry(key)?);
            }
        }
    }
    Some(result)
}

/// The fast path for timestamps that are all there and in range.
fn dense_times(array: &dyn Array, unit: i64) -> Option<Column> {
    let (data, most) = (array.to_data(), (i64::MAX / unit).unsigned_abs());
    let counts = &data.buffer::<i64>(0)[..array.len()];
    let are_in_range = counts.iter().all(|count| count.unsigned_abs() <= most);
    are_in_range.then(|| Column::of_times(counts.iter().map(|count| Time::from_nanos(count * unit))))
}

/// Reads counts of a unit of so many nanoseconds. One that is out of range is text, as 9999-12-31 is.
fn counts(array: &dyn Array, unit: i64, value: impl Fn(i64) -> Value) -> Column {
    let far = |count: i64| {
        let since = jiff::SignedDuration::from_nanos_i128(i128::from(count) * i128::from(unit));
        let date = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since).ok();
        date.filter(|_| !matches!(array.data_type(), DataType::Duration(_)))
            .map_or(format!("{count} (out of range)"), |date| date.to_string())
    };
    let value = |count: i64| count.checked_mul(unit).map_or_else(|| far(count).into(), &value);
    let (data, rows) = (array.to_data(), 0..array.len());
    let is_valid = |row: usize| data.nulls().is_none_or(|nulls| nulls.is_valid(row));
    if array.data_type().primitive_width() == Some(size_of::<i64>()) {
        rows.zip(data.buffer::<i64>(0)).map(|(row, &count)| is_valid(row).then(|| value(count))).collect()
    } else {
        rows.zip(data.buffer::<i32>(0)).map(|(row, &count)| is_valid(row).then(|| value(count.into()))).collect()
    }
}

/// The float with the same shortest digits, so that 0.1 stays 0.1.
fn widened(narrow: f32) -> f64 {
    let rounded = |scale: f64| (f64::from(narrow) * scale + 0.5_f64.copysign(narrow.into())) as i64 as f64 / scale;
    let mut short = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].into_iter().map(rounded);
    let short = short.find(|&wide| wide as f32 == narrow && narrow.abs() < 1e7);
    short.or_else(|| narrow.to_string().parse().ok()).unwrap_or(f64::NAN)
}

fn decimal(unscaled: i128, scale: i8) -> Value {
    match (i64::try_from(unscaled), scale) {
        (Ok(whole), 0) => whole.into(),
        // Both operands are exact, so the quotient is rounded correctly.
        (Ok(n), 1..=22) if n.unsigned_abs() < 10_u64.pow(FLOAT_DIGITS as u32) => {
            (n as f64 / 10_u128.pow(scale as u32) as f64).into()
        }
        _ => long_decimal(&unscaled.to_string(), scale),
    }
}

/// A number if one holds all its digits, and else its plain spelling.
fn long_decimal(unscaled: &str, scale: i8) -> Value {
    let (sign, digits) = unscaled.strip_prefix('-').map_or(("", unscaled), |digits| ("-", digits));
    let (decimals, zeros) = (usize::from(scale.max(0).unsigned_abs()), "0".repeat(scale.min(0).unsigned_abs().into()));
    let digits = format!("{digits:0>width$}{zeros}", width = decimals + 1);
    let (whole, fraction) = digits.split_at(digits.len() - decimals);
    let text = format!("{sign}{whole}.{fraction}");
    let text = text.trim_end_matches('0').trim_end_matches('.');
    let float = || text.parse::<f64>().ok().filter(|x| text.contains('.') && x.to_string() == text);
    text.parse::<i64>().map(Value::from).ok().or_else(|| float().map(Value::from)).unwrap_or_else(|| text.into())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

fn text_or_hex(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| hex(bytes), str::to_owned)
}

fn uuid(bytes: &[u8]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(bytes.get(group).unwrap_or_default())).join("-")
}

/// Each row as JSON would have it.
fn json(array: &dyn Array) -> Option<Vec<String>> {
    let join = |(open, close), items: &[String], offsets: Vec<usize>| {
        offsets.windows(2).map(|ends| format!("{open}{}{close}", items[ends[0]..ends[1]].join(","))).collect::<Vec<_>>()
    };
    let mut rows = match array.data_type() {
        _ if let Some((items, offsets)) = list_parts(array) => join(('[', ']'), &json(&items)?, offsets),
        DataType::Map(..) => {
            let map = array.as_map();
            let [(keys, offsets), (values, _)] = [map.keys(), map.values()].map(|part| spanned(part, map.offsets()));
            let entries = json(&keys)?.into_iter().zip(json(&values)?).map(|(key, value)| format!("{key}:{value}"));
            join(('{', '}'), &entries.collect::<Vec<_>>(), offsets)
        }
        DataType::Struct(fields) => {
            let members: Vec<_> =
                array.as_struct().columns().iter().map(|member| json(member)).collect::<Option<_>>()?;
            let row = |row: usize| {
                fields.iter().zip(&members).map(move |(field, all)| format!("{:?}:{}", field.name(), all[row]))
            };
            (0..array.len()).map(|index| format!("{{{}}}", row(index).collect::<Vec<_>>().join(","))).collect()
        }
        _ => {
            let is_bare = |value: &Value| matches!(value, Value::Int(_) | Value::Float(_) | Value::Bool(_));
            column(array)?
                .iter()
                .map(|value| if is_bare(&value) { value.to_string() } else { format!("{:?}", value.to_string()) })
                .collect()
        }
    };
    let nulls = array.logical_nulls();
    rows.iter_mut()
        .zip(nulls.iter().flatten())
        .filter(|(_, is_valid)| !is_valid)
        .for_each(|(row, _)| *row = "null".into());
    Some(rows)
}
