//! A buffer is saved as its events, whichever way they came.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{ReorderBuffer, SINGLE};
use crate::{Event, Span, Time};

#[derive(Serialize, Deserialize)]
struct SavedBuffer {
    max_delay: Span,
    watermark: Time,
    arrivals: u64,
    /// By time, and then by a number that is at most `arrivals`.
    held: BTreeMap<(Time, u64), Event>,
}

impl ReorderBuffer {
    /// Drops the events that are later than `time`. A watermark that is too goes back to `watermark`.
    pub fn forget_after(&mut self, time: Time, watermark: Time) {
        let mut saved = self.to_saved();
        saved.held.retain(|_, event| event.time() <= time);
        saved.watermark = if saved.watermark > time { watermark } else { saved.watermark };
        *self = saved.into();
    }

    fn to_saved(&self) -> SavedBuffer {
        let mut queue = self.queue.clone();
        let events = std::iter::from_fn(|| queue.pop_until(Time::MAX)).map(|held| match held.source {
            SINGLE => self.slots[held.index as usize].clone(),
            source => {
                let (source, index) = (&self.batches[self.place_of(source)], held.index as usize);
                source.batch.event(index).to_event().with_row(source.row(index))
            }
        });
        let held = (1..).zip(events).map(|(arrival, event)| ((event.time(), arrival), event)).collect();
        SavedBuffer { max_delay: self.max_delay, watermark: self.watermark, arrivals: self.len() as u64, held }
    }
}

impl From<SavedBuffer> for ReorderBuffer {
    fn from(SavedBuffer { max_delay, watermark, held, .. }: SavedBuffer) -> Self {
        let mut buffer = Self { watermark, ..Self::new(max_delay) };
        held.into_values().for_each(|event| buffer.hold(|slot| *slot = event));
        buffer
    }
}

impl Serialize for ReorderBuffer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_saved().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ReorderBuffer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SavedBuffer::deserialize(deserializer).map(Self::from)
    }
}
