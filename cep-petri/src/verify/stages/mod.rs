//! The subnets. Each is a state machine with one token, and they hand one signal down a line:
//!
//! ```text
//! stream → assumptions → marker → ideal pattern → disorder → split → deployed patterns → watch
//! ```
//!
//! A subnet that has no move for a signal blocks it, and so rules that stream out.

pub mod disorder;
pub mod monitor;
pub mod producer;
pub mod runs;
pub mod split;
pub mod stream;
pub mod view;
pub mod watch;

use std::hash::Hash;

use super::alphabet::{Alphabet, SymbolId};

/// A set of engines, one bit each: the deployed workers from bit 0, and the ideal engine.
pub type Engines = u32;
pub const IDEAL: Engines = 1 << 31;
pub const FIRST_WORKER: Engines = 1;

/// Whether an event belongs to the candidate: the one list of events on which two engines are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CandidateMark {
    No,
    Yes,
    /// Each pattern may choose.
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeliveredEvent {
    pub symbol: SymbolId,
    pub mark: CandidateMark,
    pub seen_by: Engines,
    /// By how many ticks it comes after its time, or [`DeliveredEvent::SOME_TICKS`].
    pub late: u32,
}

impl DeliveredEvent {
    pub const SOME_TICKS: u32 = u32::MAX;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// The last signal has been dealt with.
    Ready,
    /// The stream starts. The candidate will have this symbol's key.
    Begin(SymbolId),
    /// Time passes, and some workers start on a new slice of it.
    Tick {
        restarted: Engines,
    },
    Event(DeliveredEvent),
    /// An event is kept back, to come later.
    Held,
    /// The subnet with this number may hand over something that it holds.
    Poll(usize),
    /// The stream ends. If no subnet blocks this, the goal is reached.
    End,
}

impl Signal {
    pub fn describe(self, alphabet: &Alphabet) -> String {
        match self {
            Self::Ready => "next".to_owned(),
            Self::Begin(symbol) => format!("follow the key of {}", alphabet.describe(symbol)),
            Self::Tick { restarted: 0 } => "tick".to_owned(),
            Self::Tick { restarted } => format!("tick, new slice for worker {}", restarted.trailing_zeros() + 1),
            Self::Event(DeliveredEvent { symbol, mark, seen_by, late }) => {
                let notes = [
                    (mark == CandidateMark::Yes, ", marked"),
                    (seen_by & FIRST_WORKER == 0, ", unseen"),
                    (late > 0, ", late"),
                ];
                alphabet.describe(symbol) + &notes.iter().filter(|note| note.0).map(|note| note.1).collect::<String>()
            }
            Self::Held => "hold".to_owned(),
            Self::Poll(_) => "release".to_owned(),
            Self::End => "end".to_owned(),
        }
    }
}

/// A subnet, given by its rule rather than its places, so that only what is reached gets built.
pub trait NetStage {
    /// One place each. The default is marked at the start.
    type State: Clone + Default + Eq + Hash;

    fn name(&self) -> String;

    /// A signal that is not heeded goes straight past.
    fn heeds(&self, signal: Signal) -> bool;

    /// One transition each: the next state, and the signal handed on.
    fn moves(&self, state: &Self::State, signal: Signal) -> Vec<(Self::State, Signal)>;

    fn describe(&self, state: &Self::State) -> String;
}
