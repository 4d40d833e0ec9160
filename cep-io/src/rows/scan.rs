//! A quick pass over the time column of one input.

use cep_core::{Span, Time};

use super::bulk::{Pace, read_times};
use crate::{
    ReadError,
    bytes::{ByteStream, Growing},
    formats::NextRecord,
    survey::ReadPlan,
};

/// What a pass over the time column found.
#[derive(Clone, Copy, Debug)]
pub struct Scan {
    pub rows: u64,
    pub earliest: Time,
    pub is_sorted: bool,
    pub lacks_year: bool,
    pub latest: Time,
    /// The most that a row is older than one before it.
    pub lag: Span,
    /// If the last row may be unfinished: whether those before it are sorted, and their latest time.
    pub before_unfinished: Option<(bool, Time)>,
}

impl Scan {
    /// Faults are passed over: they are reported when the events are read.
    pub fn of(plan: &ReadPlan, stream: ByteStream, stop_if_unsorted: bool) -> Result<Self, ReadError> {
        Self::after(Time::MIN, plan, stream, stop_if_unsorted)
    }

    /// The same, for rows that follow others, of which the `latest` had this time.
    pub fn after(latest: Time, plan: &ReadPlan, stream: ByteStream, stop_if_unsorted: bool) -> Result<Self, ReadError> {
        let mut records =
            plan.times(if plan.format.preamble().is_some() { Box::new(Growing(stream)) } else { stream })?;
        let earliest = if plan.time.is_some() { Time::MAX } else { Time::MIN };
        let mut scan = Self {
            rows: 0,
            earliest,
            is_sorted: true,
            lacks_year: false,
            latest,
            lag: Span::ZERO,
            before_unfinished: None,
        };
        let (mut time, mut pace, mut times) = (plan.time.clone(), Pace::new(plan), Vec::new());
        while scan.is_sorted || !stop_if_unsorted {
            if let Some((time, tried)) = time.as_mut().zip(pace.next()) {
                let Ok((taken, _)) = records.take_block(tried, &mut |block| {
                    read_times(block, block.rows(), time, &mut times);
                    times.len()
                }) else {
                    break;
                };
                times.drain(..).for_each(|time| scan.add(time));
                pace.note(taken, tried);
                scan.rows += taken as u64;
                if taken == tried {
                    continue;
                }
            }
            match records.next() {
                Ok(NextRecord::Record(record)) => {
                    let read = time.as_mut().map(|(columns, reader)| columns.read(reader, &record));
                    read.into_iter().flatten().for_each(|time| scan.add(time));
                }
                Ok(NextRecord::Bad(_)) => {}
                Ok(NextRecord::Starved) => {
                    let Some(window) = records.window().filter(|window| window.is_paused()) else { break };
                    let is_unfinished = plan.format.may_be_unfinished(window.unread());
                    scan.before_unfinished = is_unfinished.then_some((scan.is_sorted, scan.latest));
                    window.end();
                    continue;
                }
                _ => break,
            }
            scan.rows += 1;
        }
        scan.lacks_year = time.is_some_and(|(_, reader)| reader.calendar.history.year.is_some());
        Ok(scan)
    }

    #[inline]
    fn add(&mut self, time: Time) {
        if time < self.latest {
            (self.is_sorted, self.lag) = (false, self.lag.max(self.latest - time));
        }
        (self.earliest, self.latest) = (self.earliest.min(time), self.latest.max(time));
    }
}
