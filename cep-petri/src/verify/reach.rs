//! Plays the token game on a composed net, in order of the number of events made.
//!
//! Only the markings with a token in `ready` are stored. The others pass while one signal goes down the
//! line, which takes a bounded number of firings. A marking is the state of each stage, two to a word.

use std::ops::ControlFlow;

use super::{
    stages::Signal,
    unfolding::{GOAL, READY, SignalPlace, Unfolding},
};
use crate::check::{
    SearchLimit, SearchLimits, SearchProgress,
    store::{MarkingStore, hash},
};

/// The stages that a signal met, each with what it handed on.
pub type SignalPath = Vec<(usize, Signal)>;

/// Why a search stopped short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SearchCutoff {
    Limit(SearchLimit),

    Cancelled,
}

pub struct NetSearch {
    pub net: Unfolding,
    store: MarkingStore,
    limits: SearchLimits,
    max_events: Option<usize>,
    /// The states that need `events` events, and no fewer, begin here.
    layer: usize,
    pub events: usize,
    /// The next state to expand by the signals that are not events.
    next: usize,
}

fn state_of(marking: &[u64], stage: usize) -> u32 {
    (marking[stage / 2] >> (32 * (stage % 2))) as u32
}

fn set_state(marking: &mut [u64], stage: usize, state: u32) {
    marking[stage / 2] ^= u64::from(state_of(marking, stage) ^ state) << (32 * (stage % 2));
}

/// Fires everything that can follow from a token in `inbox`, until the token is back in `ready` or in `goal`.
fn play(
    net: &mut Unfolding,
    inbox: SignalPlace,
    marking: &mut [u64],
    round: &mut SignalPath,
    starts: &impl Fn(Signal) -> bool,
    done: &mut impl FnMut(SignalPlace, &[u64], &SignalPath),
) {
    let stage = net.stage_of(inbox);
    let before = state_of(marking, stage);
    for index in net.enabled(inbox, before) {
        let transition = net.transition(index);
        if inbox == READY && !starts(transition.signal) {
            continue;
        }
        set_state(marking, stage, transition.state);
        round.push((stage, transition.signal));
        match transition.inbox {
            READY | GOAL => done(transition.inbox, marking, round),
            next => play(net, next, marking, round, starts, done),
        }
        round.pop();
    }
    set_state(marking, stage, before);
}

impl NetSearch {
    pub fn new(net: Unfolding, limits: SearchLimits, max_events: Option<usize>) -> Self {
        let store = MarkingStore::new(net.stages().div_ceil(2), limits);
        Self { net, store, limits, max_events, layer: 0, events: 0, next: 0 }
    }

    pub fn states(&self) -> u64 {
        self.store.len() as u64
    }

    /// Goes on to the next state from which `goal` can be marked. `None` means that all have been visited.
    pub fn next_goal(
        &mut self,
        report: &dyn Fn(SearchProgress) -> ControlFlow<()>,
    ) -> Result<Option<usize>, SearchCutoff> {
        if self.store.len() == 0 {
            let initial = vec![0; self.net.stages().div_ceil(2)];
            self.store.insert(&initial, hash(&initial), 0).map_err(SearchCutoff::Limit)?;
        }
        loop {
            while self.next < self.store.len() {
                self.next += 1;
                if self.expand(self.next - 1, false, report)? {
                    return Ok(Some(self.next - 1));
                }
            }
            for state in self.layer..self.next {
                self.expand(state, true, report)?;
            }
            if self.next == self.store.len() {
                return Ok(None);
            }
            if self.max_events == Some(self.events) {
                return Err(SearchCutoff::Limit(SearchLimit::Events(self.events)));
            }
            (self.layer, self.events) = (self.next, self.events + 1);
        }
    }

    /// Stores the successors by events, or by the other signals, and says whether the goal is one.
    fn expand(
        &mut self,
        state: usize,
        by_events: bool,
        report: &dyn Fn(SearchProgress) -> ControlFlow<()>,
    ) -> Result<bool, SearchCutoff> {
        if state % 1024 == 1023 {
            let (states, memory) = (self.states(), self.store.bytes() + self.net.bytes());
            if memory > self.limits.memory {
                return Err(SearchCutoff::Limit(SearchLimit::Memory(self.limits.memory)));
            }
            if report(SearchProgress { states, waiting: states - self.next as u64, memory }).is_break() {
                return Err(SearchCutoff::Cancelled);
            }
        }
        let mut marking = self.store.marking(state).to_vec();
        let (mut is_goal, mut failure) = (false, None);
        let starts = |signal| matches!(signal, Signal::Event(_)) == by_events;
        play(&mut self.net, READY, &mut marking, &mut Vec::new(), &starts, &mut |inbox, next, _| match inbox {
            GOAL => is_goal = true,
            _ => failure = failure.or(self.store.insert(next, hash(next), state as u32).err()),
        });
        failure.map_or(Ok(is_goal), |limit| Err(SearchCutoff::Limit(limit)))
    }

    /// The rounds that lead to a state.
    pub fn rounds_to(&mut self, state: usize) -> Vec<SignalPath> {
        let path = self.store.path_to(state);
        let step = |pair: &[usize]| {
            let (mut marking, mut found) = (self.store.marking(pair[0]).to_vec(), None);
            // The stream offers events last, so a round that needs none is preferred.
            play(&mut self.net, READY, &mut marking, &mut Vec::new(), &|_| true, &mut |inbox, next, round| {
                if found.is_none() && inbox == READY && next == self.store.marking(pair[1]) {
                    found = Some(round.clone());
                }
            });
            found
        };
        path.windows(2).filter_map(step).collect()
    }
}
