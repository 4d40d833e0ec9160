//! Writes Avro data as the JSON that a producer would have written for it.
//!
//! The crate's own conversion leaves decimals as bytes and times as bare counts, whose unit would have to be guessed.

use std::{error::Error, io::Write};

use apache_avro::{BigDecimal, Schema, reader::datum::GenericDatumReader, schema::ResolvedSchema, types::Value};
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde_json::to_writer as write_json;

type Converted<T = ()> = Result<T, Box<dyn Error>>;

const MILLI: i128 = 1_000_000;
const MICRO: i128 = 1_000;
const DAY: i128 = 86_400_000 * MILLI;

pub struct Avro<'a> {
    schema: &'a Schema,
    names: ResolvedSchema<'a>,
    reader: GenericDatumReader<'a>,
}

fn instant(count: impl Into<i128>, nanos: i128) -> Converted<Timestamp> {
    Ok(Timestamp::from_nanosecond(count.into() * nanos).map_err(|_| "a time is out of range")?)
}

fn local(count: impl Into<i128>, nanos: i128) -> Converted<DateTime> {
    instant(count, nanos).map(|instant| Offset::UTC.to_datetime(instant))
}

impl<'a> Avro<'a> {
    /// For the last of these schemas, each of which may refer to those before it.
    pub fn new(schemas: &'a [Schema]) -> Result<Self, String> {
        let schema = &schemas[schemas.len() - 1];
        let names = || ResolvedSchema::new_with_schemata(schemas.iter().collect());
        let build = || -> apache_avro::AvroResult<_> {
            let reader = GenericDatumReader::builder(schema).resolved_writer_schemata(names()?).build()?;
            Ok(Self { schema, names: names()?, reader })
        };
        build().map_err(|cause| format!("it is no valid Avro schema: {cause}"))
    }

    pub fn to_json(&self, mut data: &[u8], json: &mut Vec<u8>) -> Converted {
        let value = self.reader.read_value(&mut data)?;
        if !data.is_empty() {
            return Err(format!("{} bytes are left over", data.len()).into());
        }
        self.write(value, self.schema, json)?;
        if json.starts_with(b"{") { Ok(()) } else { Err("it holds no record".into()) }
    }

    fn write(&self, value: Value, schema: &Schema, json: &mut Vec<u8>) -> Converted {
        match (value, schema) {
            (value, Schema::Ref { name }) => {
                self.write(value, self.names.get_names().get(name).ok_or("a type is not defined")?, json)?;
            }
            (Value::Union(index, value), Schema::Union(union)) => {
                self.write(*value, &union.variants()[index as usize], json)?;
            }
            (Value::Record(values), Schema::Record(record)) => {
                self.write_object(values.into_iter().zip(record.fields.iter().map(|field| &field.schema)), json)?;
            }
            (Value::Map(values), Schema::Map(map)) => {
                let mut values = Vec::from_iter(values);
                values.sort_unstable_by(|one, other| one.0.cmp(&other.0));
                self.write_object(values.into_iter().map(|entry| (entry, &*map.types)), json)?;
            }
            (Value::Array(items), Schema::Array(array)) => {
                json.push(b'[');
                for (index, item) in items.into_iter().enumerate() {
                    json.extend((index > 0).then_some(b','));
                    self.write(item, &array.items, json)?;
                }
                json.push(b']');
            }
            (Value::Decimal(digits), Schema::Decimal(decimal)) => {
                write!(json, "{}", BigDecimal::new(digits.into(), decimal.scale.try_into()?))?;
            }
            (value, _) => write_scalar(value, json)?,
        }
        Ok(())
    }

    fn write_object<'s>(
        &self,
        members: impl Iterator<Item = ((String, Value), &'s Schema)>,
        json: &mut Vec<u8>,
    ) -> Converted {
        json.push(b'{');
        for (index, ((name, value), schema)) in members.enumerate() {
            json.extend((index > 0).then_some(b','));
            write_json(&mut *json, &name)?;
            json.push(b':');
            self.write(value, schema, json)?;
        }
        json.push(b'}');
        Ok(())
    }
}

fn write_scalar(value: Value, json: &mut Vec<u8>) -> Converted {
    match value {
        // As a double it would gain digits: 0.1 would be 0.10000000149.
        Value::Float(number) => write_json(json, &number)?,
        Value::Double(number) => write_json(json, &number)?,
        Value::BigDecimal(number) => write!(json, "{number}")?,
        Value::Bytes(bytes) | Value::Fixed(_, bytes) => match str::from_utf8(&bytes) {
            Ok(text) => write_json(json, text)?,
            Err(_) => write_json(json, &String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))))?,
        },
        Value::Date(days) => write!(json, "\"{}\"", local(days, DAY)?.date())?,
        Value::TimeMillis(count) => write!(json, "\"{}\"", local(count, MILLI)?.time())?,
        Value::TimeMicros(count) => write!(json, "\"{}\"", local(count, MICRO)?.time())?,
        Value::TimestampMillis(count) => write!(json, "\"{}\"", instant(count, MILLI)?)?,
        Value::TimestampMicros(count) => write!(json, "\"{}\"", instant(count, MICRO)?)?,
        Value::TimestampNanos(count) => write!(json, "\"{}\"", instant(count, 1)?)?,
        Value::LocalTimestampMillis(count) => write!(json, "\"{}\"", local(count, MILLI)?)?,
        Value::LocalTimestampMicros(count) => write!(json, "\"{}\"", local(count, MICRO)?)?,
        Value::LocalTimestampNanos(count) => write!(json, "\"{}\"", local(count, 1)?)?,
        Value::Duration(it) => {
            let [months, days, millis]: [u32; 3] = [it.months().into(), it.days().into(), it.millis().into()];
            write!(json, r#"{{"months":{months},"days":{days},"milliseconds":{millis}}}"#)?;
        }
        plain => write_json(json, &serde_json::Value::try_from(plain)?)?,
    }
    Ok(())
}
