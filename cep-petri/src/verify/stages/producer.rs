//! The net of a pattern that feeds another: it turns one key's matches into events.

use std::rc::Rc;

use cep_automata::automaton::{Place, Report};

use super::{
    CandidateMark, DeliveredEvent, Engines, NetStage, Signal,
    runs::{AbsenceWait, Bias, PartialMatches, RankToCandidate},
    view::PatternView,
};
use crate::verify::alphabet::{SymbolId, SymbolOrigin};

/// The most matches that the narrow model lets wait at once.
const BACKLOG: usize = 2;

pub struct Producer {
    pub view: Rc<PatternView>,
    pub label: String,
    pub engine: Engines,
    pub key: SymbolId,
    pub poll: usize,
    /// The symbols that its matches can be.
    pub symbols: Vec<SymbolId>,
    /// Whether its matches may reach their readers after later events.
    pub lags: bool,
    /// A narrow net makes one event where matches end, which gives witnesses that replay.
    /// A wide one makes any number, which covers all that the engine can do.
    pub is_narrow: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ProducerState {
    hopeful: PartialMatches,
    wary: PartialMatches,
    waiting: Vec<AbsenceWait>,
    /// How many events it can make now.
    due: usize,
    /// It must make them before the stream goes on.
    owes: bool,
    overtaken: bool,
    /// It has fired this tick's deadline, which comes after all of the tick's events.
    sealed: bool,
}

impl Producer {
    /// Whether the wide net leaves open when a match comes out.
    fn is_untimely(&self) -> bool {
        let pattern = &self.view.pattern;
        self.lags || pattern.report == Report::Longest || pattern.absences.iter().any(|it| it.place == Place::Trailing)
    }

    /// The stream moves on.
    fn pass(&self, state: &ProducerState) -> Option<ProducerState> {
        let mut state = state.clone();
        if self.is_narrow && self.lags {
            state.overtaken = state.due > 0;
        } else if state.owes {
            return None;
        } else if !self.is_untimely() {
            state.due = 0;
        }
        Some(state)
    }

    fn read(&self, mut state: ProducerState, symbol: SymbolId) -> Vec<ProducerState> {
        let view = &*self.view;
        let hopeful = state.hopeful.read(view, Bias::Hopeful, symbol, false, Some(RankToCandidate::Ahead));
        let wary = state.wary.read(view, Bias::Wary, symbol, false, Some(RankToCandidate::Ahead));
        state.waiting.retain(|wait| !wait.is_broken_by(view, Bias::Hopeful, symbol));
        let Some((_, wait)) = hopeful.into_iter().next() else { return vec![state] };
        let overlaps = matches!(view.pattern.report, Report::All | Report::Ends);
        if !self.is_narrow {
            let owes = state.owes || (overlaps && !wary.is_empty());
            return vec![ProducerState { due: 1, owes: owes && !self.is_untimely(), ..state }];
        }
        let mut states = Vec::from_iter(wary.is_empty().then(|| state.clone()));
        if wait.is_over() {
            (state.due, state.owes) = (state.due + 1, true);
        } else {
            state.waiting.push(wait);
        }
        state.hopeful.runs.retain(|_| overlaps);
        state.wary.runs.retain(|_| overlaps);
        states.extend((state.due + state.waiting.len() <= BACKLOG).then_some(state));
        states
    }

    fn tick(&self, state: &ProducerState, restarted: bool) -> Option<ProducerState> {
        let mut state = ProducerState { sealed: false, ..self.pass(state)? };
        if restarted {
            return Some(ProducerState::default());
        }
        state.hopeful.tick(&self.view);
        state.wary.tick(&self.view);
        state.waiting.iter_mut().for_each(AbsenceWait::tick);
        let fired = state.waiting.extract_if(.., |wait| wait.is_over()).count();
        if fired > 0 {
            (state.due, state.owes, state.overtaken) = (state.due + fired, true, true);
        }
        (fired == 0 || self.lags).then_some(state)
    }

    fn make(&self, state: &ProducerState) -> Vec<(ProducerState, Signal)> {
        let late = u32::from(state.overtaken || (self.lags && !self.is_narrow));
        let mut state = state.clone();
        if state.due == 0 {
            let Some(ripe) = state.waiting.iter().position(AbsenceWait::ends_with_this_tick) else { return Vec::new() };
            state.waiting.remove(ripe);
            state.sealed = true;
        } else if self.is_narrow {
            state.due -= 1;
        }
        state.owes &= self.is_narrow && state.due > 0;
        state.overtaken &= state.due > 0;
        let event =
            |&symbol| Signal::Event(DeliveredEvent { symbol, mark: CandidateMark::Free, seen_by: self.engine, late });
        self.symbols.iter().map(|symbol| (state.clone(), event(symbol))).collect()
    }
}

impl NetStage for Producer {
    type State = ProducerState;

    fn name(&self) -> String {
        self.label.clone()
    }

    fn heeds(&self, signal: Signal) -> bool {
        match signal {
            Signal::Event(event) => event.seen_by & self.engine != 0,
            Signal::Poll(poll) => poll == self.poll,
            Signal::Tick { .. } | Signal::End => true,
            Signal::Ready | Signal::Begin(_) | Signal::Held => false,
        }
    }

    fn moves(&self, state: &ProducerState, signal: Signal) -> Vec<(ProducerState, Signal)> {
        let states = match signal {
            Signal::Poll(_) => return self.make(state),
            Signal::Tick { restarted } => Vec::from_iter(self.tick(state, restarted & self.engine != 0)),
            Signal::Event(DeliveredEvent { symbol, .. }) => {
                let is_derived = matches!(self.view.alphabet.origin(symbol), SymbolOrigin::Pattern(_));
                match if is_derived { Some(state.clone()) } else { self.pass(state).filter(|it| !it.sealed) } {
                    Some(state) if self.view.key_of(symbol) == Some(self.key) => self.read(state, symbol),
                    other => Vec::from_iter(other),
                }
            }
            _ => Vec::from_iter((!state.owes && !state.sealed).then(|| state.clone())),
        };
        let tidy = |mut state: ProducerState| {
            if !self.is_narrow && self.is_untimely() && state.due > 0 {
                state = ProducerState { due: 1, ..ProducerState::default() };
            }
            state.hopeful.tidy(&self.view);
            state.wary.tidy(&self.view);
            (state, signal)
        };
        states.into_iter().map(tidy).collect()
    }

    fn describe(&self, state: &ProducerState) -> String {
        let mut parts = state.hopeful.describe(&self.view);
        parts.extend((state.due > 0).then(|| "matched".to_owned()));
        parts.extend((!state.waiting.is_empty()).then(|| "pending".to_owned()));
        if parts.is_empty() { "idle".to_owned() } else { parts.join(", ") }
    }
}
