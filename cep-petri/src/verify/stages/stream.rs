//! The stream net, which makes every stream, and the marker, which picks the candidate from it.

use std::rc::Rc;

use super::{CandidateMark, DeliveredEvent, Engines, NetStage, Signal};
use crate::verify::alphabet::{Alphabet, SymbolId, SymbolOrigin};

pub struct StreamStage {
    pub alphabet: Rc<Alphabet>,
    /// The symbols that it makes.
    pub symbols: Vec<SymbolId>,
    /// One symbol for each key that the candidate may have.
    pub starts: Vec<SymbolId>,
    /// If only one key is followed, each symbol's key.
    pub only_key: Option<Vec<SymbolId>>,
    pub is_timed: bool,
    /// How many subnets can be polled.
    pub polls: usize,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct StreamState {
    start: Option<SymbolId>,
    /// Only events move an engine's clock, so a stream ends on one.
    at_event: bool,
}

impl NetStage for StreamStage {
    type State = StreamState;

    fn name(&self) -> String {
        "stream".to_owned()
    }

    fn heeds(&self, signal: Signal) -> bool {
        signal == Signal::Ready
    }

    fn moves(&self, state: &StreamState, _: Signal) -> Vec<(StreamState, Signal)> {
        let Some(start) = state.start else {
            return self
                .starts
                .iter()
                .map(|&it| (StreamState { start: Some(it), at_event: false }, Signal::Begin(it)))
                .collect();
        };
        let flow = |at_event| StreamState { start: Some(start), at_event };
        let mut moves = Vec::new();
        moves.extend(state.at_event.then(|| (flow(true), Signal::End)));
        moves.extend((0..self.polls).map(|poll| (state.clone(), Signal::Poll(poll))));
        moves.extend(self.is_timed.then(|| (flow(false), Signal::Tick { restarted: 0 })));
        for &symbol in &self.symbols {
            let is_bystander = *self.alphabet.origin(symbol) == SymbolOrigin::Bystander;
            if is_bystander || self.only_key.as_ref().is_none_or(|keys| keys[symbol as usize] == keys[start as usize]) {
                let mark = if is_bystander { CandidateMark::No } else { CandidateMark::Free };
                moves
                    .push((flow(true), Signal::Event(DeliveredEvent { symbol, mark, seen_by: Engines::MAX, late: 0 })));
            }
        }
        moves
    }

    fn describe(&self, state: &StreamState) -> String {
        match (state.start, state.at_event) {
            (None, _) => "not begun",
            (_, true) => "at an event",
            (_, false) => "between events",
        }
        .to_owned()
    }
}

/// Marks events in every way, so that two patterns further down speak of the same ones.
pub struct Marker {
    /// For each symbol, whether it is worth marking.
    pub markable: Vec<bool>,
    /// The most events to mark.
    pub most: Option<usize>,
    /// What the other events become.
    pub others: CandidateMark,
}

impl NetStage for Marker {
    /// How many are marked; without a limit, whether any is.
    type State = usize;

    fn name(&self) -> String {
        "marker".to_owned()
    }

    fn heeds(&self, signal: Signal) -> bool {
        matches!(signal, Signal::Event(_) | Signal::End)
    }

    fn moves(&self, &marked: &usize, signal: Signal) -> Vec<(usize, Signal)> {
        let Signal::Event(event) = signal else { return Vec::from_iter((marked > 0).then_some((marked, signal))) };
        let mut moves = vec![(marked, Signal::Event(DeliveredEvent { mark: self.others, ..event }))];
        if self.markable[event.symbol as usize] && self.most.is_none_or(|most| marked < most) {
            moves.push((
                self.most.map_or(1, |_| marked + 1),
                Signal::Event(DeliveredEvent { mark: CandidateMark::Yes, ..event }),
            ));
        }
        moves
    }

    fn describe(&self, marked: &usize) -> String {
        format!("{marked}{} marked", if self.most.is_none() && *marked > 0 { " or more" } else { "" })
    }
}

/// Lets the stream end once one of some symbols has occurred.
pub struct Occurrence(pub Vec<bool>);

impl NetStage for Occurrence {
    type State = bool;

    fn name(&self) -> String {
        "occurrence".to_owned()
    }

    fn heeds(&self, signal: Signal) -> bool {
        signal == Signal::End || matches!(signal, Signal::Event(event) if self.0[event.symbol as usize])
    }

    fn moves(&self, &occurred: &bool, signal: Signal) -> Vec<(bool, Signal)> {
        Vec::from_iter((occurred || signal != Signal::End).then_some((true, signal)))
    }

    fn describe(&self, &occurred: &bool) -> String {
        if occurred { "seen" } else { "not yet" }.to_owned()
    }
}
