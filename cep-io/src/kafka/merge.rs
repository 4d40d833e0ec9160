//! Merges the partitions of a topic by event time.
//!
//! The oldest waiting event is handed over once every other partition has one waiting too, or is idle: read to the end
//! that the brokers gave for it a while after they had that event. So a partition that is slow, out of reach or in a
//! transaction is waited for. Those that run far ahead of it are paused.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use cep_core::{Batch, Span, Time};

use super::{
    KafkaError, Status, Topic,
    consumer::{Consumer, Polled},
    decode::{Decoded, Decoder, Messages},
    start,
    watermarks::{Watcher, WatermarkAnswer, Watermarks},
};
use crate::{Description, ErrorKind, ReadError, ReadOptions, Reader, journal::Journal, note::Note, position::TopicId};

/// The longest that a read waits.
const PATIENCE: Duration = Duration::from_millis(100);
/// How long it waits for messages while an answer on the watermarks may come instead.
const GLANCE: Duration = Duration::from_millis(2);
/// The least and the most time between two questions on the watermarks.
const ASK_EVERY: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
/// A partition is paused with this many batches waiting, or this many bytes.
const BATCHES_AHEAD: usize = 16;
const BYTES_AHEAD: usize = 32 << 20;
const CHUNK_BYTES: usize = 4 << 20;
/// A partition that holds everything up for this long is worth a note.
const LONG_WAIT: Duration = Duration::from_secs(3);

impl ReadOptions {
    /// Opens a Kafka topic whose values are JSON objects, or are in a [registry's](Topic::schema_registry) framing. It is
    /// read as a stream, with its partitions merged by time, from the beginning or from where a [resumed](Self::resume)
    /// reader was. The [time column](Self::time_column) `kafka:timestamp` is each record's own timestamp.
    ///
    /// The row of a message is `offset * partitions + partition + 1`, which is the same each time that it is read.
    ///
    /// ```no_run
    /// # mod portent { pub use cep_core::EventSource; pub use cep_io as io; }
    /// use portent::{EventSource, io::ReadOptions};
    ///
    /// let mut reader = ReadOptions::new().open_topic(&"kafka://localhost:9092/logins".parse()?)?;
    /// while let Some(batch) = reader.next_batch()? {
    ///     println!("{} more events", batch.len());
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the brokers cannot be reached, the topic does not exist, or it does not go on from the resumed position.
    pub fn open_topic(&self, topic: &Topic) -> Result<Reader, ReadError> {
        let mut reader = Reader::new(self, Vec::new())?;
        let mut merge = Partitions {
            name: topic.to_string(),
            consumer: Consumer::open(topic)?,
            watcher: Watcher::start(topic)?,
            decoder: Decoder::new(topic, self),
            partitions: Vec::new(),
            batch_size: self.batch_size,
            delay: self.max_delay.unwrap_or(Span::ZERO),
            max_jump: self.max_jump.unwrap_or(Span::MAX),
            checked: Instant::now(),
            started: None,
            silent: None,
            held_up: None,
            failure: None,
        };
        merge.watcher.ask(true);
        if let Some(answer) = merge.watcher.answer(topic.timeout) {
            merge.learn(answer, &mut reader.journal)?;
        }
        reader.follow(merge);
        Ok(reader)
    }
}

impl Reader {
    /// Tells the brokers how far its topic has been read, for their tools to show. Call it once the output is confirmed
    /// and the [`position`](Self::position) is saved, which is what a later run goes on from.
    ///
    /// # Errors
    ///
    /// If the commit cannot be queued. One that the brokers refuse becomes a note.
    pub fn commit(&self) -> Result<(), KafkaError> {
        self.topic.as_ref().map_or(Ok(()), |merge| merge.consumer.commit(&merge.offsets()))
    }

    /// How it stands with its topic, if it reads one.
    pub fn status(&self) -> Option<Status> {
        let merge = self.topic.as_ref()?;
        let lag = merge.partitions.iter().map(|it| (it.high.max(it.fetched) - it.next()).max(0) as u64).sum();
        let is_at_end = lag == 0 && merge.silent.is_none() && !merge.partitions.is_empty();
        Some(Status { lag, is_connected: merge.consumer.is_connected(), is_at_end })
    }
}

pub struct Partitions {
    name: String,
    consumer: Consumer,
    watcher: Watcher,
    decoder: Decoder,
    /// None until the brokers have given the watermarks of all.
    partitions: Vec<Partition>,
    batch_size: usize,
    delay: Span,
    max_jump: Span,
    /// The high watermarks are no older than this.
    checked: Instant,
    /// When the first watermarks came, while a reader that stops at the end has yet to set its limits.
    started: Option<Instant>,
    /// Who did not answer the last question on them.
    silent: Option<String>,
    /// Since when nothing has been handed over, for want of one partition.
    held_up: Option<Instant>,
    /// The messages that came with it are gone, so nothing after them may be read.
    failure: Option<ReadError>,
}

#[derive(Default)]
struct Partition {
    waiting: VecDeque<WaitingEvent>,
    waiting_bytes: usize,
    /// Every message before this offset has come. Tombstones and the markers of transactions count too.
    fetched: i64,
    /// Whether the brokers will give no more of it just now.
    is_drained: bool,
    high: i64,
    /// The high watermarks that lie ahead, each with a time by which the brokers had the messages below it.
    seen: VecDeque<(i64, Instant)>,
    /// A reader that stops at the end does so once every partition has come this far.
    end: i64,
    /// Until then it also takes older events up to here, which came just too late for `end`: a later run could not.
    limit: i64,
    is_paused: bool,
}

struct WaitingEvent {
    offset: i64,
    event: Decoded,
    /// Its value, in case it is rejected.
    message: (Arc<Messages>, usize),
}

impl WaitingEvent {
    fn time(&self) -> Option<Time> {
        self.event.as_ref().ok().map(|(batch, index)| batch.times()[*index])
    }

    fn value(&self) -> &[u8] {
        self.message.0.get(self.message.1)
    }
}

impl Partition {
    /// The first offset that has been neither handed over nor rejected.
    fn next(&self) -> i64 {
        self.waiting.front().map_or(self.fetched, |waiting| waiting.offset)
    }

    /// Whether its next event is not known, so that the others may have to wait.
    fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.fetched < self.limit
    }

    fn is_behind(&self) -> bool {
        self.is_empty() && self.fetched < self.high
    }

    /// A time by which the brokers had its first waiting message, if they have said so.
    fn first_seen(&mut self) -> Option<Instant> {
        let next = self.next();
        while self.seen.pop_front_if(|(high, _)| *high <= next).is_some() {}
        self.seen.front().map(|&(_, seen)| seen)
    }
}

impl Partitions {
    pub fn topic(&self) -> &Topic {
        self.consumer.topic()
    }

    pub fn description(&self) -> Option<Description> {
        self.decoder.description()
    }

    fn offsets(&self) -> Vec<i64> {
        self.partitions.iter().map(Partition::next).collect()
    }

    fn note_position(&self, journal: &mut Journal) {
        if !self.partitions.is_empty() {
            journal.position.offsets.insert(self.consumer.topic().name().into(), self.offsets());
        }
    }

    fn row(&self, partition: usize, offset: i64) -> u64 {
        (offset as u64).wrapping_mul(self.partitions.len() as u64).wrapping_add(partition as u64 + 1)
    }

    fn has_ended(&self) -> bool {
        !self.partitions.is_empty() && self.partitions.iter().all(|partition| partition.next() >= partition.end)
    }

    /// The next events. The batch is empty if none are ready for a moment.
    pub fn next(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            self.failure.clone().map_or(Ok(()), Err)?;
            let batch = self.hand_over(journal);
            self.note_position(journal);
            let (batch, patience) = (batch?, deadline.saturating_duration_since(Instant::now()));
            if batch.is_empty() && self.has_ended() {
                return Ok(None);
            }
            if !batch.is_empty() || patience.is_zero() {
                self.note_on_wait(batch.is_empty(), journal);
                return Ok(Some(batch));
            }
            self.failure = self.fetch(patience, journal).err().map(|error| error.in_input(&self.name));
        }
    }

    fn note_on_wait(&mut self, is_waiting: bool, journal: &mut Journal) {
        let behind = self.partitions.iter().enumerate().find(|(_, it)| it.is_behind()).map(|(index, partition)| {
            let why = if partition.is_drained { "which has an open transaction" } else { "whose messages do not come" };
            format!("partition {index}, {why}")
        });
        let awaited = self.silent.clone().or(behind).filter(|_| is_waiting);
        self.held_up = awaited.as_ref().map(|_| self.held_up.unwrap_or_else(Instant::now));
        if let Some((_, awaited)) = self.held_up.filter(|since| since.elapsed() >= LONG_WAIT).zip(awaited) {
            journal.note_once(Note::Said(format!("{}: waiting for {awaited}", self.name)));
        }
    }

    /// Takes in the watermarks, and starts to read any partitions that are new.
    fn learn(&mut self, answer: WatermarkAnswer, journal: &mut Journal) -> Result<(), KafkaError> {
        self.silent = answer.as_ref().err().cloned();
        let Ok(watermarks @ Watermarks { asked, answered, .. }) = answer else { return Ok(()) };
        let (topic, known, count) = (self.consumer.topic().clone(), self.partitions.len(), watermarks.high.len());
        let id = TopicId { cluster: self.consumer.cluster().into(), topic: watermarks.topic_id };
        let other_topic = journal.position.topics.get(topic.name()).and_then(|saved| saved.unlike(&id));
        if let Some(reason) = other_topic.filter(|_| known > 0) {
            return Err(topic.error(reason));
        }
        // One of the brokers has yet to hear of a new partition.
        if count < known || count > known && !self.consumer.knows_partitions(count) {
            return Ok(());
        }
        let mut offsets = vec![0; count - known];
        if known == 0 {
            let (saved, mut notes) = (journal.position.offsets.get(topic.name()), Vec::new());
            offsets = start::offsets(&topic, saved.map_or(&[], |it| it), other_topic, &watermarks, &mut notes)?;
            journal.note(&self.name, notes);
            journal.position.topics.insert(topic.name().into(), id);
            self.started = topic.stops_at_end.then_some(answered);
        }
        self.consumer.read_from(known, &offsets)?;
        for (&fetched, &high) in offsets.iter().zip(&watermarks.high[known..]) {
            let end = if topic.stops_at_end { high } else { i64::MAX };
            let limit = if topic.stops_at_end && self.started.is_none() { high } else { i64::MAX };
            self.partitions.push(Partition { fetched, end, limit, ..Partition::default() });
        }
        let sets_limits =
            self.started.take_if(|&mut at| asked.checked_duration_since(at) >= Some(topic.idle)).is_some();
        for (partition, &high) in self.partitions.iter_mut().zip(&watermarks.high) {
            if partition.seen.back().is_none_or(|&(last, _)| last < high) {
                partition.seen.push_back((high, answered));
            }
            partition.first_seen();
            partition.high = high;
            partition.limit = if sets_limits { high.max(partition.end) } else { partition.limit };
        }
        self.checked = asked;
        self.note_position(journal);
        Ok(())
    }

    /// How long after the last question on the watermarks the next is due. They are rare while no event waits for one.
    fn time_to_ask(&self) -> Duration {
        let ([least, most], idle) = (ASK_EVERY, self.consumer.topic().idle);
        let is_recent = |&(_, seen): &(_, Instant)| self.checked.checked_duration_since(seen) < Some(idle);
        if self.partitions.iter().any(|partition| partition.fetched > partition.high) {
            least
        } else if self.partitions.iter().any(|partition| partition.seen.back().is_some_and(is_recent)) {
            (idle / 20).clamp(least, most)
        } else {
            most
        }
    }

    fn fetch(&mut self, patience: Duration, journal: &mut Journal) -> Result<(), ReadError> {
        self.pace()?;
        let mut patience = patience.min(self.time_to_ask().saturating_sub(self.watcher.asked.elapsed()));
        if let Some(answer) = self.watcher.answer(Duration::ZERO) {
            return Ok(self.learn(answer, journal)?);
        } else if self.watcher.is_asking() || self.watcher.asked.elapsed() >= self.time_to_ask() {
            self.watcher.ask(self.partitions.is_empty());
            patience = GLANCE;
        }
        let mut reached: Vec<_> = self.partitions.iter().map(|it| (it.fetched, it.is_drained)).collect();
        let (mut messages, mut places, mut has_more, mut tombstone) = (Messages::default(), Vec::new(), true, false);
        for _ in 0..self.batch_size.max(256) {
            if !has_more || messages.bytes() >= CHUNK_BYTES {
                break;
            }
            has_more = self.consumer.poll(std::mem::take(&mut patience), |arrival| match arrival {
                Polled::Message { partition, offset, value, timestamp } => {
                    reached[partition] = (offset + 1, false);
                    tombstone |= value.is_none();
                    if let Some(value) = value {
                        messages.push(value, timestamp);
                        places.push((partition, offset));
                    }
                }
                Polled::End { partition, offset } => reached[partition] = (offset, true),
            })?;
        }
        journal.notes.extend(self.consumer.take_notes().into_iter().map(Note::Said));
        let (messages, mut notes) = (Arc::new(messages), Vec::new());
        let events = if places.is_empty() { Vec::new() } else { self.decoder.decode(&messages, &mut notes)? };
        // A time in the future is refused now, since it would hold its partition up behind all the others.
        let earliest = events.iter().flatten().map(|(batch, index)| batch.times()[*index]).min().unwrap_or(Time::MIN);
        let (mut clock, known) = (journal.clock, if journal.clock.newest == Time::MIN { earliest } else { Time::MIN });
        let mut check = |(batch, index): (Batch, usize)| {
            clock.check(batch.times()[index], known)?;
            clock.advance(batch.times()[index], known);
            Ok((batch, index))
        };
        for (index, ((partition, offset), event)) in places.into_iter().zip(events).enumerate() {
            let event = event.and_then(&mut check);
            let partition = &mut self.partitions[partition];
            partition.waiting_bytes += messages.get(index).len();
            partition.waiting.push_back(WaitingEvent { offset, event, message: (Arc::clone(&messages), index) });
        }
        for (partition, reached) in self.partitions.iter_mut().zip(reached) {
            (partition.fetched, partition.is_drained) = reached;
        }
        notes.extend(
            tombstone.then(|| Note::Said(format!("{}: tombstones are no events, and are passed over", self.name))),
        );
        // Lines are counted within the messages that came together, which tells nobody anything.
        notes.into_iter().for_each(|note| journal.note_once(note.moved(|_| None)));
        Ok(())
    }

    /// Pauses the partitions that are far ahead.
    fn pace(&mut self) -> Result<(), KafkaError> {
        for (index, partition) in self.partitions.iter_mut().enumerate() {
            let share = if partition.is_paused { 2 } else { 1 };
            let is_ahead = partition.waiting.len() * share >= BATCHES_AHEAD.saturating_mul(self.batch_size.max(256))
                || partition.waiting_bytes * share >= BYTES_AHEAD;
            if std::mem::replace(&mut partition.is_paused, is_ahead) != is_ahead {
                self.consumer.pause(index, is_ahead)?;
            }
        }
        Ok(())
    }

    /// What orders a partition's first waiting message. A bad one comes before any event.
    fn head(&self, index: usize) -> Option<Reverse<(Time, u64, usize)>> {
        let partition = &self.partitions[index];
        let first = partition.waiting.front().filter(|it| it.offset < partition.limit)?;
        let time = first.time().unwrap_or(Time::MIN);
        // So does a lone leap, which the engine will hand back.
        let next = partition.waiting.get(1).and_then(WaitingEvent::time);
        let is_leap = self.max_jump != Span::MAX && next.is_some_and(|next| time > next + self.max_jump);
        Some(Reverse((if is_leap { Time::MIN } else { time }, self.row(index, first.offset), index)))
    }

    /// The events that nothing can come before any more. An error waits for the call after those before it.
    fn hand_over(&mut self, journal: &mut Journal) -> Result<Batch, ReadError> {
        let mut is_any_behind = self.partitions.iter().any(Partition::is_behind);
        let mut is_any_empty = self.partitions.iter().any(Partition::is_empty);
        let mut heads: BinaryHeap<_> = (0..self.partitions.len()).filter_map(|index| self.head(index)).collect();
        let (mut ready, mut rows, mut floor) =
            (Batch::default(), Vec::new(), journal.position.floor.unwrap_or(Time::MIN));
        let (idle, mut clock) = (self.consumer.topic().idle, journal.clock);
        while let Some(Reverse((_, row, index))) =
            heads.pop().filter(|_| !is_any_behind && rows.len() < self.batch_size)
        {
            // Even with an event of each partition at hand, the brokers must have said that there is no new one.
            let Some(seen) = self.partitions[index].first_seen() else { break };
            let Partition { waiting, end, .. } = &self.partitions[index];
            let (waiting, time) = (&waiting[0], waiting[0].time().unwrap_or(Time::MIN));
            let is_too_recent = is_any_empty && self.checked.checked_duration_since(seen) < Some(idle);
            if is_too_recent || waiting.offset >= *end && self.has_ended() {
                break;
            }
            match &waiting.event {
                Ok((batch, event)) if time >= floor => {
                    ready.push(batch.event(*event));
                    rows.push(row);
                    clock.advance(time, Time::MIN);
                    floor = if self.delay < Span::MAX { floor.max(clock.newest - self.delay) } else { floor };
                }
                _ if journal.on_reject.is_none() && !rows.is_empty() => break,
                event => {
                    let error = event.as_ref().err().cloned().unwrap_or_else(|| ReadError::late(time, floor));
                    let place = format!("{}, partition {index}, offset {}", self.name, waiting.offset);
                    let error = error.in_input(&place).in_row(row).with_message(waiting.value());
                    journal.on_reject.as_mut().ok_or_else(|| error.clone())?(&error)?;
                }
            }
            let partition = &mut self.partitions[index];
            partition.waiting_bytes -= partition.waiting.pop_front().map_or(0, |done| done.value().len());
            (is_any_behind, is_any_empty) = (partition.is_behind(), is_any_empty || partition.is_empty());
            heads.extend(self.head(index));
        }
        ready.with_rows(rows).map_err(|error| ReadError::new(ErrorKind::Malformed, error))
    }
}
