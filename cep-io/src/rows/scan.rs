//! A quick pass over the time column of one input.

use cep_core::Time;

use super::bulk::{Pace, read_times};
use crate::{ReadError, bytes::ByteStream, formats::NextRecord, survey::ReadPlan};

/// What a pass over the time column found.
#[derive(Clone, Copy, Debug)]
pub struct Scan {
    pub rows: u64,
    pub earliest: Time,
    pub is_sorted: bool,
    pub lacks_year: bool,
    last: Time,
}

impl Scan {
    /// Faults are passed over: they are reported when the events are read.
    pub fn of(plan: &ReadPlan, stream: ByteStream, stop_if_unsorted: bool) -> Result<Self, ReadError> {
        let mut records = plan.times(stream)?;
        let earliest = if plan.time.is_some() { Time::MAX } else { Time::MIN };
        let mut scan = Self { rows: 0, earliest, is_sorted: true, lacks_year: false, last: Time::MIN };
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
                _ => break,
            }
            scan.rows += 1;
        }
        scan.lacks_year = time.is_some_and(|(_, reader)| reader.calendar.history.year.is_some());
        Ok(scan)
    }

    #[inline]
    fn add(&mut self, time: Time) {
        self.is_sorted &= time >= self.last;
        (self.earliest, self.last) = (self.earliest.min(time), time);
    }
}
