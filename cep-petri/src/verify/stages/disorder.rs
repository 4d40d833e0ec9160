//! The architecture nets for late events.
//!
//! The stream net makes events in time order. Equal times count as ordered by arrival, so once an
//! event is delayed, the rest of its tick is too.

use std::{collections::BTreeSet, rc::Rc};

use super::{CandidateMark, DeliveredEvent, Engines, IDEAL, NetStage, Signal};
use crate::verify::alphabet::{Alphabet, SymbolId, SymbolOrigin};

fn heeds(signal: Signal) -> bool {
    match signal {
        // The matches that the ideal engine feeds itself do not travel this way.
        Signal::Event(event) => event.seen_by != IDEAL,
        _ => matches!(signal, Signal::Tick { .. } | Signal::End),
    }
}

/// An engine that sorts what comes within `max_delay`, and drops the rest. What it keeps is in order, so
/// only the drops need modelling: each needs an event to overtake it by more than `max_delay`, within `lateness`.
pub struct Buffer {
    pub lateness: u32,
    pub max_delay: u32,
}

impl NetStage for Buffer {
    /// The ages of the oldest and the youngest drop not yet overtaken. Those between are let off.
    type State = Option<(u32, u32)>;

    fn name(&self) -> String {
        "buffer".to_owned()
    }

    fn heeds(&self, signal: Signal) -> bool {
        heeds(signal)
    }

    fn moves(&self, &drops: &Self::State, signal: Signal) -> Vec<(Self::State, Signal)> {
        let mut moves = Vec::new();
        match (signal, drops) {
            (Signal::Event(event), _) => {
                if drops.is_none_or(|(_, youngest)| youngest > 0) {
                    let waiting = drops.filter(|&(_, youngest)| youngest <= self.max_delay);
                    let oldest =
                        |(oldest, youngest)| (if oldest > self.max_delay { youngest } else { oldest }, youngest);
                    moves.push((waiting.map(oldest), signal));
                }
                if self.lateness > self.max_delay {
                    let dropped = Signal::Event(DeliveredEvent { seen_by: IDEAL, ..event });
                    moves.push((Some((drops.map_or(0, |(oldest, _)| oldest), 0)), dropped));
                }
            }
            (_, None) => moves.push((None, signal)),
            (Signal::Tick { .. }, Some((oldest, youngest))) if oldest < self.lateness => {
                moves.push((Some((oldest + 1, (youngest + 1).min(self.max_delay + 1))), signal));
            }
            _ => {}
        }
        moves
    }

    fn describe(&self, drops: &Self::State) -> String {
        drops.map_or("in order".to_owned(), |(oldest, _)| format!("dropped {oldest} ticks ago"))
    }
}

/// An engine that trusts the order of arrival, and gives a late event the time of its own clock.
pub struct ArrivalOrderIntake {
    pub alphabet: Rc<Alphabet>,
    pub lateness: u32,
    pub poll: usize,
    /// Other keys' events are worth delaying only where they take turns with this key's.
    pub delays_bystanders: bool,
    /// The most late events that are followed exactly.
    pub in_flight: usize,
    /// A narrow net follows a few late events at once, exactly. A wide one follows only the marked
    /// ones; the rest join a pool that can deliver each of its symbols any number of times.
    pub is_narrow: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Flight {
    /// Each with its age, oldest first.
    held: Vec<(u32, SymbolId, CandidateMark)>,
    pool: BTreeSet<(SymbolId, CandidateMark)>,
    /// The age of the pool's youngest.
    pool_age: u32,
    /// An event has come on time in this tick, so late ones can follow it.
    is_open: bool,
}

impl ArrivalOrderIntake {
    fn event(&self, state: &Flight, event: DeliveredEvent) -> Vec<(Flight, Signal)> {
        let mut moves = Vec::new();
        if state.held.iter().all(|held| held.0 > 0) {
            let is_open = !state.held.is_empty() || !state.pool.is_empty();
            moves.push((Flight { is_open, ..state.clone() }, Signal::Event(event)));
        }
        if self.lateness == 0
            || (*self.alphabet.origin(event.symbol) == SymbolOrigin::Bystander && !self.delays_bystanders)
        {
            return moves;
        }
        let mut state = state.clone();
        if state.held.len() < self.in_flight && (self.is_narrow || event.mark == CandidateMark::Yes) {
            state.held.push((0, event.symbol, event.mark));
        } else if self.is_narrow {
            return moves;
        } else {
            state.pool.insert((event.symbol, event.mark));
            state.pool_age = 0;
        }
        moves.push((state, Signal::Held));
        moves
    }

    fn tick(&self, state: &Flight) -> Option<Flight> {
        let mut state = Flight { is_open: false, pool_age: state.pool_age + 1, ..state.clone() };
        state.held.iter_mut().for_each(|held| held.0 += 1);
        if state.pool.is_empty() || state.pool_age > self.lateness {
            (state.pool, state.pool_age) = Default::default();
        }
        state.held.iter().all(|held| held.0 <= self.lateness).then_some(state)
    }

    fn release(state: &Flight) -> Vec<(Flight, Signal)> {
        let event = |symbol, mark, late| Signal::Event(DeliveredEvent { symbol, mark, seen_by: Engines::MAX, late });
        let pooled =
            state.pool.iter().map(|&(symbol, mark)| (state.clone(), event(symbol, mark, DeliveredEvent::SOME_TICKS)));
        let mut moves: Vec<_> = pooled.collect();
        for (index, &(age, symbol, mark)) in state.held.iter().enumerate() {
            if age > 0 && (index == 0 || state.held[index - 1].0 != age) {
                let mut state = state.clone();
                state.held.remove(index);
                state.is_open = !state.held.is_empty() || !state.pool.is_empty();
                moves.push((state, event(symbol, mark, age)));
            }
        }
        moves
    }
}

impl NetStage for ArrivalOrderIntake {
    type State = Flight;

    fn name(&self) -> String {
        "arrival".to_owned()
    }

    fn heeds(&self, signal: Signal) -> bool {
        heeds(signal) || signal == Signal::Poll(self.poll)
    }

    fn moves(&self, state: &Flight, signal: Signal) -> Vec<(Flight, Signal)> {
        match signal {
            Signal::Event(event) => self.event(state, event),
            Signal::Tick { .. } => Vec::from_iter(self.tick(state).map(|state| (state, signal))),
            Signal::Poll(_) if state.is_open => Self::release(state),
            Signal::End if state.held.is_empty() => vec![(state.clone(), signal)],
            _ => Vec::new(),
        }
    }

    fn describe(&self, state: &Flight) -> String {
        let held = state.held.iter().map(|&(age, symbol, _)| format!("{} age {age}", self.alphabet.describe(symbol)));
        let pooled = state.pool.iter().map(|&(symbol, _)| format!("any {}", self.alphabet.describe(symbol)));
        let parts: Vec<_> = held.chain(pooled).collect();
        if parts.is_empty() { "in order".to_owned() } else { format!("holding {}", parts.join(", ")) }
    }
}
