//! Reads an input on another thread, while the engine works on what has been read.

use std::{
    iter::Flatten,
    sync::{
        Mutex, MutexGuard, PoisonError,
        mpsc::{IntoIter, sync_channel},
    },
    thread,
};

use anyhow::Result;
use portent::{
    Batch, Event, EventSource,
    driver::{Driver, HostError, Sink, Source},
};

use crate::{Watcher, driving::failure, input::Input};

/// Batches go over in groups, since waking the reader takes a good part of the time that one takes to match.
const GROUP: usize = 16;

struct ReadAhead<'a, 'i> {
    input: &'a Mutex<&'i mut Input>,
    batches: Flatten<IntoIter<Vec<Result<Batch>>>>,
}

fn lock<T>(input: &Mutex<T>) -> MutexGuard<'_, T> {
    input.lock().unwrap_or_else(PoisonError::into_inner)
}

impl EventSource for ReadAhead<'_, '_> {
    type Error = anyhow::Error;

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.batches.next().transpose()
    }
}

impl Source for ReadAhead<'_, '_> {
    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        lock(self.input).reject(event, reason)
    }

    fn place_of(&self, event: &Event) -> String {
        lock(self.input).place_of(event)
    }
}

/// What an input has shown of itself.
#[derive(Default)]
pub struct Seen {
    pub first: Option<Batch>,
    /// The number of the last row that was an event.
    pub last_row: u64,
}

/// Runs a driver to the end of an input.
pub fn drive(driver: &mut Driver<'_>, input: &mut Input, sink: &mut impl Sink) -> Result<Seen> {
    let (input, watcher) = (&Mutex::new(input), Watcher::current().unwrap_or_default());
    let (sender, groups) = sync_channel(1);
    let read = move || {
        let (mut seen, mut group) = (Seen::default(), Vec::new());
        // In a closure, so that the input is not locked while a group waits to be sent.
        let next = || lock(input).next_batch().transpose();
        while let Some(batch) = next() {
            let (rows, has_failed) = (batch.iter().flat_map(Batch::iter).filter_map(|it| it.row()), batch.is_err());
            seen.last_row = rows.fold(seen.last_row, u64::max);
            seen.first = seen.first.or_else(|| batch.as_ref().ok().cloned());
            // A live input gives an empty batch when it pauses.
            let is_due = group.len() + 1 == GROUP || batch.as_ref().is_ok_and(Batch::is_empty);
            group.push(batch);
            if has_failed || is_due && sender.send(std::mem::take(&mut group)).is_err() {
                break;
            }
        }
        _ = sender.send(group);
        seen
    };
    thread::scope(|scope| {
        let reader = scope.spawn(|| watcher.watch(read));
        let ended = driver.run(&mut ReadAhead { input, batches: groups.into_iter().flatten() }, sink);
        let seen = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        ended.map(|_| seen).map_err(failure)
    })
}
