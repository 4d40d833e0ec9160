//! Makes sure that a partition goes on from the very offset that was asked for.
//!
//! Asked for an offset inside a stored batch, Apache Kafka sends that batch. Tansu 0.6 sends the next one, or nothing.
//! Offsets may also have real gaps, so a gap is believed only after reading up to it from further back.

use std::time::{Duration, Instant};

/// How far back each attempt starts.
const STEPS_BACK: [i64; 4] = [64, 2048, 65_536, i64::MAX];
/// How long a partition that has more messages may send none.
const STALL: Duration = Duration::from_secs(2);

pub struct OffsetCursor {
    /// The offset after the last message that was handed over.
    pub next: i64,
    approach: Option<Approach>,
}

/// The way to `next`, after a start.
struct Approach {
    from: i64,
    since: Instant,
    attempts: usize,
    /// Whether nothing before `next` can have been left out.
    is_sure: bool,
}

/// What to do with a message.
#[derive(Debug, PartialEq)]
pub enum Disposition {
    Take,
    Skip,
    StepBack,
}

impl OffsetCursor {
    /// For a partition that is about to be fetched from an offset.
    pub fn at(next: i64) -> Self {
        let approach = Approach { from: next, since: Instant::now(), attempts: 0, is_sure: false };
        Self { next, approach: (next > 0).then_some(approach) }
    }

    pub fn judge(&mut self, offset: i64) -> Disposition {
        match &mut self.approach {
            // An offset below the one asked for is one that `auto.offset.reset` has chosen.
            Some(approach) if (approach.from..self.next).contains(&offset) => {
                approach.is_sure = true;
                return Disposition::Skip;
            }
            Some(approach) if offset > self.next && !approach.is_sure => return Disposition::StepBack,
            _ => (self.next, self.approach) = (offset + 1, None),
        }
        Disposition::Take
    }

    /// It has been read to its end, or is paused.
    pub fn rest(&mut self) {
        self.approach = None;
    }

    /// Whether nothing has come for so long that it is time to look further back, though not all the way.
    pub fn is_stalled(&self) -> bool {
        let is_stalled =
            |it: &Approach| !it.is_sure && it.attempts + 1 < STEPS_BACK.len() && it.since.elapsed() >= STALL;
        self.approach.as_ref().is_some_and(is_stalled)
    }

    /// The offset to try next, given the partition's first.
    pub fn step_back(&mut self, first: i64) -> i64 {
        let attempts = self.approach.as_ref().map_or(0, |approach| approach.attempts);
        let from = self.next.saturating_sub(STEPS_BACK[attempts.min(STEPS_BACK.len() - 1)]).max(first);
        self.approach = Some(Approach { from, since: Instant::now(), attempts: attempts + 1, is_sure: from == first });
        from
    }
}

#[cfg(test)]
mod tests {
    use super::{Disposition::*, OffsetCursor};

    #[test]
    fn a_gap_is_believed_only_after_reading_up_to_it() {
        let mut cursor = OffsetCursor::at(5000);
        assert_eq!((cursor.judge(6000), cursor.step_back(0)), (StepBack, 4936));
        assert_eq!((cursor.judge(6000), cursor.step_back(0)), (StepBack, 2952));
        assert_eq!([3000, 4999, 5002, 5010].map(|offset| cursor.judge(offset)), [Skip, Skip, Take, Take]);

        let mut cursor = OffsetCursor::at(10);
        assert_eq!((cursor.judge(50), cursor.step_back(50), cursor.judge(50)), (StepBack, 50, Take));
        assert_eq!([10, 0].map(|offset| OffsetCursor::at(10).judge(offset)), [Take, Take]);
    }
}
