//! How events serialise: in text formats as one flat object with a `time`, and in binary ones whole.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, MapAccess, Visitor},
    ser::SerializeMap,
};

use crate::{Event, EventRef, Schema, Text, Time, TimeUnit, Value};

const TIME: &str = "time";

/// The binary form. Saved files depend on the order of these fields.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Event")]
struct BinaryEvent {
    time: Time,
    row: u64,
    schema: Schema,
    values: Vec<Value>,
    beneath: Vec<u64>,
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            EventRef::from(self).serialize(serializer)
        } else {
            BinaryEvent::serialize(self, serializer)
        }
    }
}

impl Serialize for EventRef<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return BinaryEvent::serialize(&self.to_event(), serializer);
        }
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry(TIME, &self.time())?;
        for (index, name) in self.schema().names().iter().enumerate().filter(|(_, name)| *name != TIME) {
            map.serialize_entry(name, &self.value(index))?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_map(FlatVisitor)
        } else {
            BinaryEvent::deserialize(deserializer)
        }
    }
}

struct FlatVisitor;

impl<'de> Visitor<'de> for FlatVisitor {
    type Value = Event;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a flat object with a `time`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Event, A::Error> {
        let (mut time, mut names, mut values) = (None, Vec::new(), Vec::new());
        while let Some((name, value)) = map.next_entry::<Text, Value>()? {
            if name != TIME {
                names.push(name);
                values.push(value);
            } else if time.replace(TimeUnit::time_of(None, &value).map_err(Error::custom)?).is_some() {
                return Err(Error::duplicate_field(TIME));
            }
        }
        Ok(Event::from_values(time.ok_or_else(|| Error::missing_field(TIME))?, &Schema::new(names), values))
    }
}
