//! How far a reader has come, so that another can go on from there.

use std::{collections::BTreeMap, time::SystemTime};

use cep_core::{
    Time,
    envelope::{EnvelopeError, Format},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

const FORMAT: Format = Format::new("position", 2);

/// How far a [`Reader`](crate::Reader) has come. Save it with the engine's snapshot.
///
/// Inputs are known by their first rows, not by their names. On [resuming](crate::ReadOptions::resume), one that was
/// met before goes on after its last event, even if it has grown. Any other is new, and its rows are numbered on.
///
/// ```
/// # use cep_io::{Position, ReadOptions};
/// let mut monday = ReadOptions::new().open_bytes("log.csv", "time,type\n1,A\n2,B\n")?;
/// assert_eq!(monday.read_all()?.len(), 2);
///
/// let saved = monday.position().to_bytes()?;
/// let options = ReadOptions::new().resume(Position::from_bytes(&saved)?);
/// let tuesday = options.open_bytes("log.csv", "time,type\n1,A\n2,B\n3,C\n")?.read_all()?;
/// assert_eq!((tuesday.len(), tuesday.row(0)), (1, Some(3)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub(crate) marks: Vec<InputPosition>,
    /// Events older than this are late.
    pub(crate) floor: Option<Time>,
    /// For each Kafka topic, the next offset of each partition.
    pub(crate) offsets: BTreeMap<String, Vec<i64>>,
    /// Which topic each of those names stood for. Format 1 does not say.
    pub(crate) topics: BTreeMap<String, TopicId>,
    pub(crate) unfinished: Unfinished,
}

/// What tells a Kafka topic from another of its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TopicId {
    pub cluster: String,
    /// Zero if the brokers give none.
    pub topic: [i64; 2],
}

/// What a reader was in the middle of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Unfinished {
    /// The marks of the inputs that it had open.
    pub reading: Vec<usize>,
    pub leftovers: Vec<Leftover>,
    pub followed: BTreeMap<String, FollowedPath>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FollowedPath {
    /// Every file rotated from it that was last written before this has been read.
    pub since: SystemTime,
    /// That of its last file. A writer does not repeat it when the file is truncated.
    pub header: Vec<u8>,
}

/// What was read of an input and not taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Leftover {
    pub name: String,
    /// How the input began. One that begins so again has the rest too.
    pub opening: Vec<u8>,
    /// How much of that comes before the first row.
    pub preamble: usize,
    pub unread: Vec<u8>,
    pub is_piped: bool,
}

/// The progress through one input, whose rows count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct InputPosition {
    /// The checksum of the first row.
    pub first: u32,
    /// A number of first rows, and their checksum. They have all been read, so mending a later row keeps the mark.
    pub sampled: (usize, u32),
    /// The rows of the inputs before it.
    pub base: u64,
    /// How many rows it is known to have.
    pub rows: u64,
    /// Every row up to here is done with.
    pub done: u64,
    /// Of so many rows, those up to this time and row were yielded in sorted order.
    pub sorted: Option<(u64, (Time, u64))>,
    /// The time and row of the last event yielded.
    pub last: Option<(Time, u64)>,
    /// Bad rows up to here have been reported.
    pub reported: u64,
}

impl Position {
    /// Its saved form, which later releases read too. Serde gets the same bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>, EnvelopeError> {
        FORMAT.seal(&(&self.marks, self.floor, &self.offsets, &self.topics, &self.unfinished))
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    ///
    /// # Errors
    ///
    /// If the bytes are damaged, or come from a later release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, EnvelopeError> {
        if FORMAT.version_of(bytes)? == 1 {
            let (marks, floor, offsets): (Vec<_>, _, _) = Format::new("position", 1).open(bytes)?;
            let unfinished =
                Unfinished { reading: marks.len().checked_sub(1).into_iter().collect(), ..Unfinished::default() };
            return Ok(Self { marks, floor, offsets, unfinished, ..Self::default() });
        }
        FORMAT.open(bytes).map(|(marks, floor, offsets, topics, unfinished)| Self {
            marks,
            floor,
            offsets,
            topics,
            unfinished,
        })
    }

    /// Lets a reader take events that are older than those so far, as `EngineBuilder::forget_after` does an engine.
    pub fn forget_after(&mut self, time: Time) {
        self.floor.take_if(|floor| *floor > time);
    }

    /// Whether an input that was read before began with the same row as the one with the mark at `index`.
    pub(crate) fn has_twin_of(&self, index: usize, claimed: &[usize]) -> bool {
        let is_twin = |other: &InputPosition| other.last.is_some() && other.first == self.marks[index].first;
        (0..self.marks.len()).any(|other| !claimed.contains(&other) && is_twin(&self.marks[other]))
    }

    /// The index of an unclaimed mark that fits the input with these checksums.
    pub(crate) fn find(&self, checksums: &[u32], is_live: bool, claimed: &[usize]) -> Option<usize> {
        let fits = |mark: &InputPosition| match checksums.get(mark.sampled.0.wrapping_sub(1)) {
            Some(&checksum) => checksum == mark.sampled.1,
            // A stream that is played again may not have shown as many rows yet.
            None => is_live && mark.sampled.0 > 0 && checksums.first() == Some(&mark.first),
        };
        (0..self.marks.len()).rfind(|index| !claimed.contains(index) && fits(&self.marks[*index]))
    }

    /// The same, or else that of a new mark, and whether it was known.
    pub(crate) fn claim(&mut self, checksums: &[u32], is_live: bool, claimed: &[usize]) -> (usize, bool) {
        let known = self.find(checksums, is_live, claimed);
        if known.is_none() {
            let first = checksums.first().copied().unwrap_or(0);
            self.marks.push(InputPosition {
                first,
                sampled: (checksums.len().min(1), first),
                ..InputPosition::default()
            });
        }
        (known.unwrap_or(self.marks.len() - 1), known.is_some())
    }

    /// The number of rows in the inputs before the mark at `index`.
    pub(crate) fn rows_before(&self, index: usize) -> u64 {
        let end = |mark: &InputPosition| mark.base.saturating_add(mark.rows.max(mark.done).max(mark.reported));
        self.marks[..index].iter().map(end).max().unwrap_or(0)
    }
}

impl Serialize for Position {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_bytes().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&Vec::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl InputPosition {
    /// Notes that the first `rows` rows have been read.
    pub fn identify(&mut self, checksums: &[u32], rows: u64) {
        let count = checksums.len().min(rows.try_into().unwrap_or(usize::MAX));
        if count > self.sampled.0 {
            self.sampled = (count, checksums[count - 1]);
        }
    }

    /// No row after so many has been met before.
    #[inline]
    pub fn known_rows(&self) -> u64 {
        self.done.max(self.sorted.map_or(0, |(rows, _)| rows)).max(self.last.map_or(0, |(_, row)| row))
    }

    /// Whether the event of this row has been yielded.
    #[inline]
    pub fn covers(&self, time: Time, row: u64) -> bool {
        row <= self.done || self.sorted.is_some_and(|(rows, through)| row <= rows && (time, row) <= through)
    }
}
