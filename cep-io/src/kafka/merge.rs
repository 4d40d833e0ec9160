//! Merges the partitions of a topic by event time.
//!
//! The oldest waiting event is handed over once every partition has one waiting, or is idle: read to its end, and quiet
//! for a while. A partition that is merely slow is waited for, and those that run far ahead of it are paused.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use cep_core::{Batch, Span, Time};

use super::{
    KafkaError, Status, Topic,
    consumer::{BEGINNING, Consumer, Polled},
    decode::{Decoded, Decoder, Lines},
};
use crate::{Description, ErrorKind, ReadError, ReadOptions, Reader, journal::Journal, note::Note};

/// The longest that a read waits.
const PATIENCE: Duration = Duration::from_millis(100);
/// A partition is paused with this many batches waiting, or this many bytes.
const BATCHES_AHEAD: usize = 16;
const BYTES_AHEAD: usize = 32 << 20;
const CHUNK_BYTES: usize = 4 << 20;
/// A partition that holds everything up for this long is worth a note.
const LONG_WAIT: Duration = Duration::from_secs(3);
/// How often it asks whether partitions have been added.
const RECOUNT: Duration = Duration::from_secs(30);

impl ReadOptions {
    /// Opens a Kafka topic whose values are JSON objects. It is read as a stream, with its partitions merged by time,
    /// from the beginning or from where a [resumed](Self::resume) reader was.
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
    /// If the brokers cannot be reached, the topic does not exist, or it has fewer partitions than at the resumed position.
    pub fn open_topic(&self, topic: &Topic) -> Result<Reader, ReadError> {
        let mut reader = Reader::new(self, Vec::new())?;
        let (consumer, count) = Consumer::open(topic)?;
        let saved = self.resume.offsets.get(topic.name()).cloned().unwrap_or_default();
        if saved.len() > count {
            let reason = format!("it has {count} partitions, and had {} at the checkpoint; start afresh", saved.len());
            return Err(topic.error(reason).into());
        }
        let (name, delay) = (topic.to_string(), self.max_delay.unwrap_or(Span::ZERO));
        let (decoder, batch_size, counted) = (Decoder::new(name.clone(), self), self.batch_size, Instant::now());
        let mut merge =
            Partitions { name, consumer, decoder, partitions: Vec::new(), batch_size, delay, counted, held_up: None };
        let first = |partition| match saved.get(partition) {
            Some(&offset) => Ok(offset),
            // A partition that was added since holds nothing that is too old to matter.
            None if !saved.is_empty() => Ok(BEGINNING),
            None => merge.consumer.first_offset(partition),
        };
        let offsets = (0..count).map(first).collect::<Result<Vec<_>, _>>()?;
        merge.add(&offsets)?;
        reader.journal.position.offsets.insert(topic.name().into(), offsets);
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
        self.topic
            .as_ref()
            .map(|merge| Status { is_at_end: !merge.is_behind(), ..merge.consumer.status(&merge.offsets()) })
    }
}

pub struct Partitions {
    name: String,
    consumer: Consumer,
    decoder: Decoder,
    partitions: Vec<Partition>,
    batch_size: usize,
    delay: Span,
    counted: Instant,
    /// Since when one partition has held everything up, and whether that has been noted.
    held_up: Option<(Instant, bool)>,
}

struct Partition {
    waiting: VecDeque<WaitingEvent>,
    waiting_bytes: usize,
    /// The offset after the last message that was handed over or rejected.
    next: i64,
    flow: PartitionFlow,
    /// When its last message came.
    last_active: Instant,
    is_paused: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum PartitionFlow {
    /// The brokers may hold more.
    Behind,
    AtEnd,
    Idle,
}

struct WaitingEvent {
    offset: i64,
    event: Decoded,
    /// Its value, in case it is rejected.
    line: (Arc<Lines>, usize),
}

impl WaitingEvent {
    fn value(&self) -> &[u8] {
        self.line.0.get(self.line.1)
    }
}

impl Partitions {
    pub fn description(&self) -> Option<Description> {
        self.decoder.description()
    }

    fn offsets(&self) -> Vec<i64> {
        self.partitions.iter().map(|partition| partition.next).collect()
    }

    fn add(&mut self, offsets: &[i64]) -> Result<(), KafkaError> {
        self.consumer.read_from(offsets)?;
        let (flow, last_active) = (PartitionFlow::Behind, Instant::now());
        let new =
            |&next| Partition { waiting: VecDeque::new(), waiting_bytes: 0, next, flow, last_active, is_paused: false };
        self.partitions.extend(offsets.iter().map(new));
        Ok(())
    }

    fn row(&self, partition: usize, offset: i64) -> u64 {
        (offset as u64).wrapping_mul(self.partitions.len() as u64).wrapping_add(partition as u64 + 1)
    }

    /// The next events. The batch is empty if none are ready for a moment.
    pub fn next(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let batch = self.hand_over(journal);
            journal.position.offsets.insert(self.consumer.topic().name().into(), self.offsets());
            let (batch, patience) = (batch?, deadline.saturating_duration_since(Instant::now()));
            if !batch.is_empty() || patience.is_zero() {
                journal.notes.extend(self.note_on_wait(batch.is_empty()).map(Note::Said));
                return Ok(Some(batch));
            }
            let is_done = |partition: &Partition| partition.flow == PartitionFlow::Idle && partition.waiting.is_empty();
            if self.consumer.topic().stops_at_end && self.partitions.iter().all(is_done) {
                return Ok(None);
            }
            self.fetch(patience, journal).map_err(|error| error.in_input(&self.name))?;
        }
    }

    /// librdkafka says nothing of a partition that has no leader.
    fn note_on_wait(&mut self, is_waiting: bool) -> Option<String> {
        let is_silent = |partition: &Partition| partition.flow == PartitionFlow::Behind && partition.waiting.is_empty();
        let silent = self.partitions.iter().position(is_silent).filter(|_| is_waiting);
        self.held_up = silent.map(|_| self.held_up.unwrap_or((Instant::now(), false)));
        let ((since, is_noted), silent) = self.held_up.as_mut().zip(silent)?;
        (since.elapsed() >= LONG_WAIT && !std::mem::replace(is_noted, true))
            .then(|| format!("{}: waiting for partition {silent}, whose broker does not answer", self.name))
    }

    fn is_behind(&self) -> bool {
        self.partitions.iter().any(|partition| partition.flow == PartitionFlow::Behind || !partition.waiting.is_empty())
    }

    fn fetch(&mut self, mut patience: Duration, journal: &mut Journal) -> Result<(), ReadError> {
        self.pace()?;
        let Topic { idle, stops_at_end, .. } = *self.consumer.topic();
        let (mut lines, mut places, mut is_drained) = (Lines::default(), Vec::new(), false);
        while !is_drained && lines.len() < self.batch_size && lines.text.len() < CHUNK_BYTES {
            is_drained = !self.consumer.poll(std::mem::take(&mut patience), |arrival| match arrival {
                Polled::Message { partition, .. }
                    if stops_at_end && self.partitions[partition].flow == PartitionFlow::Idle => {}
                Polled::Message { partition, offset, value } => {
                    self.partitions[partition].flow = PartitionFlow::Behind;
                    lines.push(value);
                    places.push((partition, offset));
                }
                Polled::End(partition) if stops_at_end => self.partitions[partition].flow = PartitionFlow::Idle,
                Polled::End(partition) => self.partitions[partition].flow = PartitionFlow::AtEnd,
            })?;
        }
        journal.notes.extend(self.consumer.take_notes().into_iter().map(Note::Said));
        let (now, lines, mut notes) = (Instant::now(), Arc::new(lines), Vec::new());
        let events = if places.is_empty() { Vec::new() } else { self.decoder.decode(&lines, &mut notes)? };
        for (index, ((partition, offset), event)) in places.into_iter().zip(events).enumerate() {
            let partition = &mut self.partitions[partition];
            (partition.last_active, partition.waiting_bytes) = (now, partition.waiting_bytes + lines.get(index).len());
            partition.waiting.push_back(WaitingEvent { offset, event, line: (Arc::clone(&lines), index) });
        }
        // Lines are counted within the messages that came together, which tells nobody anything.
        notes.into_iter().for_each(|note| journal.note_once(note.moved(|_| None)));
        // While messages are queued, one of a quiet partition may be among them.
        for partition in
            self.partitions.iter_mut().filter(|partition| is_drained && partition.flow == PartitionFlow::AtEnd)
        {
            if now - partition.last_active >= idle {
                partition.flow = PartitionFlow::Idle;
            }
        }
        Ok(())
    }

    /// Pauses the partitions that are far ahead, and takes on any new ones.
    fn pace(&mut self) -> Result<(), KafkaError> {
        for (index, partition) in self.partitions.iter_mut().enumerate() {
            let share = if partition.is_paused { 2 } else { 1 };
            let is_ahead = partition.waiting.len() * share >= BATCHES_AHEAD.saturating_mul(self.batch_size.max(256))
                || partition.waiting_bytes * share >= BYTES_AHEAD;
            if std::mem::replace(&mut partition.is_paused, is_ahead) != is_ahead {
                self.consumer.pause(index, is_ahead)?;
                // Whatever came for it meanwhile has not been fetched yet.
                if !self.consumer.topic().stops_at_end {
                    partition.flow = PartitionFlow::Behind;
                }
            }
        }
        if self.counted.elapsed() >= RECOUNT {
            let added = self.consumer.count_partitions().unwrap_or(0).saturating_sub(self.partitions.len());
            self.counted = Instant::now();
            if added > 0 {
                self.add(&vec![BEGINNING; added])?;
            }
        }
        Ok(())
    }

    /// What orders a partition's first waiting message. A bad one is dealt with at once.
    fn head(&self, index: usize) -> Option<Reverse<(Time, u64, usize)>> {
        let WaitingEvent { offset, event, .. } = self.partitions[index].waiting.front()?;
        let time = event.as_ref().map_or(Time::MIN, |(batch, index)| batch.times()[*index]);
        Some(Reverse((time, self.row(index, *offset), index)))
    }

    /// The events that nothing can come before any more. An error waits for the call after those before it.
    fn hand_over(&mut self, journal: &mut Journal) -> Result<Batch, ReadError> {
        let blocks = |partition: &Partition| partition.waiting.is_empty() && partition.flow != PartitionFlow::Idle;
        let mut is_blocked = self.partitions.iter().any(blocks);
        let mut heads: BinaryHeap<_> = (0..self.partitions.len()).filter_map(|index| self.head(index)).collect();
        let (mut ready, mut rows, mut floor) =
            (Batch::default(), Vec::new(), journal.position.floor.unwrap_or(Time::MIN));
        while let Some(Reverse((time, row, index))) =
            heads.pop().filter(|_| !is_blocked && rows.len() < self.batch_size)
        {
            let waiting = &self.partitions[index].waiting[0];
            match &waiting.event {
                Ok((batch, event)) if time >= floor => {
                    ready.push(batch.event(*event));
                    rows.push(row);
                    floor = if self.delay < Span::MAX { floor.max(time - self.delay) } else { floor };
                }
                _ if journal.on_reject.is_none() && !rows.is_empty() => break,
                event => {
                    let error = event.as_ref().err().cloned().unwrap_or_else(|| ReadError::late(time, floor));
                    let place = format!("{}, partition {index}, offset {}", self.name, waiting.offset);
                    let error = error.in_input(&place).in_row(row).with_text(waiting.value());
                    journal.on_reject.as_mut().ok_or_else(|| error.clone())?(&error)?;
                }
            }
            let partition = &mut self.partitions[index];
            if let Some(done) = partition.waiting.pop_front() {
                (partition.next, partition.waiting_bytes) =
                    (done.offset + 1, partition.waiting_bytes - done.value().len());
            }
            is_blocked = blocks(partition);
            heads.extend(self.head(index));
        }
        ready.with_rows(rows).map_err(|error| ReadError::new(ErrorKind::Malformed, error))
    }
}
