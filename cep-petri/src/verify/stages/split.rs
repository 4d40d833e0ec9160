//! The architecture nets for parallel workers. Each hides events from the workers that do not get them.

use super::{CandidateMark, DeliveredEvent, Engines, FIRST_WORKER, IDEAL, NetStage, Signal};
use crate::verify::alphabet::SymbolId;

/// How events are dealt out.
pub enum Deal {
    /// In turn, to this many workers.
    RoundRobin(u32),
    /// By a field: each symbol's group, and the groups there are.
    ByField(Vec<SymbolId>, Vec<SymbolId>),
}

/// Gives each event to one worker. A match lies with one worker too, so the net follows only one, whichever it is.
pub struct KeySplit {
    pub deal: Deal,
    /// To show that no worker reports the candidate, follow the one that gets its first event.
    pub anchors: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct SplitState {
    /// The events until the followed worker's turn, or its group.
    worker: u32,
    is_anchored: bool,
}

impl NetStage for KeySplit {
    type State = SplitState;

    fn name(&self) -> String {
        "split".to_owned()
    }

    fn heeds(&self, signal: Signal) -> bool {
        matches!(signal, Signal::Begin(_) | Signal::Event(_))
    }

    fn moves(&self, state: &SplitState, signal: Signal) -> Vec<(SplitState, Signal)> {
        let Signal::Event(event) = signal else {
            let workers = match &self.deal {
                Deal::RoundRobin(workers) => (0..*workers).collect(),
                Deal::ByField(_, groups) => groups.clone(),
            };
            return workers
                .into_iter()
                .map(|worker| (SplitState { worker, is_anchored: !self.anchors }, signal))
                .collect();
        };
        if event.seen_by == IDEAL {
            return vec![(
                SplitState { is_anchored: state.is_anchored || event.mark == CandidateMark::Yes, ..*state },
                signal,
            )];
        }
        let (worker, is_seen) = match &self.deal {
            Deal::RoundRobin(workers) => (state.worker.checked_sub(1).unwrap_or(workers - 1), state.worker == 0),
            Deal::ByField(groups, _) => (state.worker, groups[event.symbol as usize] == state.worker),
        };
        let is_anchor = !state.is_anchored && event.mark != CandidateMark::No;
        if is_anchor && !is_seen {
            return Vec::new();
        }
        let seen_by = if is_seen { IDEAL | FIRST_WORKER } else { IDEAL };
        vec![(
            SplitState { worker, is_anchored: state.is_anchored || is_anchor },
            Signal::Event(DeliveredEvent { seen_by, ..event }),
        )]
    }

    fn describe(&self, state: &SplitState) -> String {
        match self.deal {
            Deal::RoundRobin(_) => format!("our turn in {}", state.worker),
            Deal::ByField(..) => format!("following value {}", state.worker + 1),
        }
    }
}

/// Cuts time into overlapping slices, which a few workers take in rotation.
pub struct Slices {
    /// In ticks.
    pub length: u32,
    pub overlap: u32,
}

impl Slices {
    /// How many slices can be open at once.
    pub fn workers(&self) -> u32 {
        self.overlap.div_ceil(self.length) + 1
    }

    /// The workers whose slice began a number of ticks ago that passes `test`.
    fn at(&self, clock: u64, test: impl Fn(u64) -> bool) -> Engines {
        let period = self.period();
        let age = |worker: u32| (clock + period - u64::from(worker) * u64::from(self.length)) % period;
        (0..self.workers()).filter(|&worker| test(age(worker))).map(|worker| 1 << worker).sum()
    }

    fn period(&self) -> u64 {
        u64::from(self.workers()) * u64::from(self.length)
    }
}

impl NetStage for Slices {
    /// Ticks since the first worker began its slice.
    type State = u64;

    fn name(&self) -> String {
        "slices".to_owned()
    }

    fn heeds(&self, signal: Signal) -> bool {
        matches!(signal, Signal::Tick { .. } | Signal::Event(_))
    }

    fn moves(&self, &clock: &u64, signal: Signal) -> Vec<(u64, Signal)> {
        if let Signal::Event(event) = signal {
            let open = self.at(clock, |age| age < u64::from(self.length) + u64::from(self.overlap));
            return vec![(clock, Signal::Event(DeliveredEvent { seen_by: event.seen_by & (IDEAL | open), ..event }))];
        }
        let clock = (clock + 1) % self.period();
        vec![(clock, Signal::Tick { restarted: self.at(clock, |age| age == 0) })]
    }

    fn describe(&self, clock: &u64) -> String {
        format!("tick {clock}")
    }
}
