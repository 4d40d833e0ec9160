//! Carries the services' messages over Kafka, in parts if they are large.
//!
//! Each channel has one writer, and uses the first partition of its topic, so parts come in order. A writer that is killed
//! halfway leaves some parts behind, and begins again with the first.

use std::{collections::HashMap, time::Duration};

use cep_adapt::{
    AdaptError,
    service::{Channel, Message},
};
use cep_core::envelope::{EnvelopeError, Format};
use cep_io::kafka::{
    Publisher, Status,
    consumer::{BEGINNING, Consumer, Polled},
};
use serde::{Deserialize, Serialize};

use super::{ServeError, Setup};

const FORMAT: Format = Format::new("part", 1);
/// Half of what brokers take by default.
const MOST_BYTES: usize = 500_000;

#[derive(Serialize, Deserialize)]
struct MessagePart {
    /// That of the whole message, less its envelope's own, over which every checksum would be the same.
    checksum: u32,
    index: usize,
    count: usize,
    bytes: Vec<u8>,
}

fn parts(whole: &[u8], size: usize) -> impl Iterator<Item = MessagePart> {
    let (checksum, count) = (crc32fast::hash(&whole[..whole.len().saturating_sub(4)]), whole.len().div_ceil(size));
    whole.chunks(size).enumerate().map(move |(index, bytes)| MessagePart {
        checksum,
        index,
        count,
        bytes: bytes.to_vec(),
    })
}

/// The message whose parts are coming in.
#[derive(Default)]
struct Assembly {
    checksum: u32,
    parts: usize,
    bytes: Vec<u8>,
}

impl Assembly {
    /// Returns the whole with its last part. A repeated part, or one whose first is gone, is passed over.
    fn add(&mut self, part: MessagePart) -> Option<Vec<u8>> {
        if part.index == 0 && part.checksum != self.checksum {
            *self = Self { checksum: part.checksum, ..Self::default() };
        }
        if (part.checksum, part.index) != (self.checksum, self.parts) {
            return None;
        }
        self.parts += 1;
        self.bytes.extend(part.bytes);
        (self.parts == part.count).then(|| std::mem::take(self).bytes)
    }
}

/// Publishes a service's messages.
#[derive(Debug)]
pub struct Outbox(HashMap<Channel, Publisher>);

impl Outbox {
    /// Opens the topics of these channels, and creates those that are missing.
    pub fn open(setup: &Setup, channels: &[Channel]) -> Result<Self, ServeError> {
        let open = |&channel| {
            let topic = setup.topic(channel)?;
            topic.create_if_missing()?;
            Ok((channel, Publisher::open(&topic)?.partition(0)))
        };
        channels.iter().map(open).collect::<Result<_, _>>().map(Self)
    }

    /// Queues a message. The decision log is for people and their tools, so it is JSON.
    pub fn send(&mut self, message: &Message) -> Result<(), ServeError> {
        let unknown = || ServeError::Config(format!("this service does not publish {}", message.channel().name()));
        let publisher = self.0.get_mut(&message.channel()).ok_or_else(unknown)?;
        if let Some(entry) = message.entry() {
            return Ok(publisher.publish(entry)?);
        }
        for part in parts(&message.to_bytes()?, (publisher.max_message_bytes() / 2).clamp(1, MOST_BYTES)) {
            publisher.send(None, &FORMAT.seal(&part)?)?;
        }
        Ok(())
    }

    /// Waits until the brokers have every message.
    pub fn confirm(&mut self) -> Result<(), ServeError> {
        for publisher in self.0.values_mut() {
            let confirmed = publisher.confirm();
            publisher.take_notes().iter().for_each(|note| tracing::warn!("{note}"));
            confirmed?;
        }
        Ok(())
    }
}

/// Receives the messages of one channel.
pub struct Inbox {
    consumer: Consumer,
    assembly: Assembly,
    /// Just after the last whole message.
    offset: i64,
}

impl Inbox {
    /// Opens the topic, and creates it if it is missing. Without an offset it starts at the beginning.
    pub fn open(setup: &Setup, channel: Channel, offset: Option<i64>) -> Result<Self, ServeError> {
        let (topic, offset) = (setup.topic(channel)?, offset.unwrap_or(BEGINNING));
        topic.create_if_missing()?;
        let consumer = Consumer::open(&topic)?;
        consumer.read_from(0, &[offset])?;
        Ok(Self { consumer, assembly: Assembly::default(), offset })
    }

    /// The next message, unless nothing comes for this long. What is no message is logged and passed over.
    pub fn receive(&mut self, patience: Duration) -> Result<Option<Message>, ServeError> {
        loop {
            let mut arrived = None;
            let has_news = self.consumer.poll(patience, |arrival| {
                if let Polled::Message { offset, value, .. } = arrival {
                    arrived = Some((offset, FORMAT.open::<MessagePart>(value.unwrap_or_default())));
                }
            })?;
            self.consumer.take_notes().iter().for_each(|note| tracing::warn!("{note}"));
            let Some((offset, part)) = arrived else {
                if has_news {
                    continue;
                }
                return Ok(None);
            };
            let whole = part.map(|part| self.assembly.add(part)).map_err(AdaptError::from);
            match whole.and_then(|whole| whole.as_deref().map(Message::from_bytes).transpose()) {
                Ok(None) => {}
                Ok(message) => {
                    self.offset = offset + 1;
                    return Ok(message);
                }
                // It will be understood after an upgrade, so it must not be lost.
                Err(error @ AdaptError::Saved(EnvelopeError::Newer { .. })) => return Err(error.into()),
                Err(error) => {
                    self.offset = if self.assembly.parts == 0 { offset + 1 } else { self.offset };
                    tracing::warn!(topic = self.consumer.topic().name(), offset, %error, "passed over a stray message");
                }
            }
        }
    }

    /// What to save with the state that the messages so far have led to.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// Tells the brokers that offset, once it is saved.
    pub fn commit(&self) -> Result<(), ServeError> {
        Ok(self.consumer.commit(&[self.offset])?)
    }

    /// How it stands with its topic.
    pub fn status(&self) -> Status {
        self.consumer.status(self.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_put_together_through_restarts_and_repeats() {
        let seal = |byte: u8| FORMAT.seal(&vec![byte; 100]).unwrap();
        let (first, second) = (seal(1), seal(2));
        let of = |whole| parts(whole, 30);
        let arrivals = (of(&first).skip(2))
            .chain(of(&first).take(3))
            .chain(of(&second).take(2))
            .chain(of(&second))
            .chain(of(&first).flat_map(|part| [MessagePart { bytes: part.bytes.clone(), ..part }, part]));
        let mut assembly = Assembly::default();
        assert_eq!(arrivals.filter_map(|part| assembly.add(part)).collect::<Vec<_>>(), [&second[..], &first[..]]);
    }
}
