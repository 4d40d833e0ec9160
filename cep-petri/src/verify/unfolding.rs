//! The composed place/transition net, built as far as its token game reaches.
//!
//! Each stage has a place for each of its states, and one for each signal that it can be handed. Every
//! transition takes a state token and the one signal token, and gives one of each. A signal that
//! has passed the last stage returns to `ready`, except `End`, which marks `goal`.

use std::{ops::Range, rc::Rc};

use foldhash::HashMap;

use super::{
    alphabet::Alphabet,
    stages::{NetStage, Signal},
};
use crate::net::{self, Net, NetError};

/// What a state, with its runs and its entry in a table, is reckoned to cost.
const BYTES_PER_STATE: usize = 400;
const BYTES_PER_TRANSITION: usize = 48;

/// A stage whose states have been numbered.
trait NumberedStage {
    fn name(&self) -> String;
    fn heeds(&self, signal: Signal) -> bool;
    fn moves(&mut self, state: u32, signal: Signal) -> Vec<(u32, Signal)>;
    fn states(&self) -> usize;
    fn describe(&self, state: u32) -> String;
}

struct Numbered<S: NetStage> {
    stage: S,
    states: Vec<Rc<S::State>>,
    numbers: HashMap<Rc<S::State>, u32>,
}

impl<S: NetStage> Numbered<S> {
    fn number(&mut self, state: S::State) -> u32 {
        *self.numbers.entry(Rc::new(state)).or_insert_with_key(|state| {
            self.states.push(state.clone());
            self.states.len() as u32 - 1
        })
    }
}

impl<S: NetStage> NumberedStage for Numbered<S> {
    fn name(&self) -> String {
        self.stage.name()
    }

    fn heeds(&self, signal: Signal) -> bool {
        self.stage.heeds(signal)
    }

    fn moves(&mut self, state: u32, signal: Signal) -> Vec<(u32, Signal)> {
        let moves = self.stage.moves(&self.states[state as usize], signal);
        moves.into_iter().map(|(state, signal)| (self.number(state), signal)).collect()
    }

    fn states(&self) -> usize {
        self.states.len()
    }

    fn describe(&self, state: u32) -> String {
        self.stage.describe(&self.states[state as usize])
    }
}

/// A place that can hold the signal token.
pub type SignalPlace = u32;
pub const READY: SignalPlace = 0;
pub const GOAL: SignalPlace = 1;

/// The outputs of a transition: a state of the stage that it belongs to, and an inbox.
#[derive(Clone, Copy, PartialEq)]
pub struct TransitionOutputs {
    pub state: u32,
    pub inbox: SignalPlace,
    /// The signal handed on, even if no later stage heeds it.
    pub signal: Signal,
}

pub struct Unfolding {
    alphabet: Rc<Alphabet>,
    subnets: Vec<Box<dyn NumberedStage>>,
    /// Each one's stage and signal.
    inboxes: Vec<(usize, Signal)>,
    inbox_numbers: HashMap<(usize, Signal), SignalPlace>,
    /// Where a signal goes from a stage.
    routes: HashMap<(usize, Signal), SignalPlace>,
    transitions: Vec<TransitionOutputs>,
    /// The transitions that have these inputs: an inbox, and a state of its stage.
    takers: HashMap<(SignalPlace, u32), Range<u32>>,
}

impl Unfolding {
    /// The first stage added must be the stream.
    pub fn new(alphabet: Rc<Alphabet>) -> Self {
        let inboxes = vec![(0, Signal::Ready), (0, Signal::End)];
        let (subnets, inbox_numbers, routes, transitions, takers) = Default::default();
        Self { alphabet, subnets, inboxes, inbox_numbers, routes, transitions, takers }
    }

    /// Adds a stage to the end of the line, and returns its number.
    pub fn add(&mut self, stage: impl NetStage + 'static) -> usize {
        let mut subnet = Numbered { stage, states: Vec::new(), numbers: HashMap::default() };
        subnet.number(Default::default());
        self.subnets.push(Box::new(subnet));
        self.subnets.len() - 1
    }

    pub fn stages(&self) -> usize {
        self.subnets.len()
    }

    pub fn stage_of(&self, inbox: SignalPlace) -> usize {
        self.inboxes[inbox as usize].0
    }

    pub fn transition(&self, index: u32) -> TransitionOutputs {
        self.transitions[index as usize]
    }

    pub fn bytes(&self) -> usize {
        let states: usize = self.subnets.iter().map(|subnet| subnet.states()).sum();
        states * BYTES_PER_STATE + (self.transitions.len() + self.takers.len()) * BYTES_PER_TRANSITION
    }

    /// The transitions that are enabled when `inbox` and its stage's `state` are marked.
    pub fn enabled(&mut self, inbox: SignalPlace, state: u32) -> Range<u32> {
        if let Some(known) = self.takers.get(&(inbox, state)) {
            return known.clone();
        }
        let (stage, signal) = self.inboxes[inbox as usize];
        let first = self.transitions.len();
        let mut seen = foldhash::HashSet::default();
        for (state, signal) in self.subnets[stage].moves(state, signal).into_iter().filter(|&it| seen.insert(it)) {
            let inbox = self.route(stage, signal);
            self.transitions.push(TransitionOutputs { state, inbox, signal });
        }
        let range = first as u32..self.transitions.len() as u32;
        self.takers.insert((inbox, state), range.clone());
        range
    }

    fn route(&mut self, from: usize, signal: Signal) -> SignalPlace {
        *self.routes.entry((from, signal)).or_insert_with(|| {
            match (from + 1..self.subnets.len()).find(|&stage| self.subnets[stage].heeds(signal)) {
                Some(stage) => *self.inbox_numbers.entry((stage, signal)).or_insert_with(|| {
                    self.inboxes.push((stage, signal));
                    self.inboxes.len() as SignalPlace - 1
                }),
                None if signal == Signal::End => GOAL,
                None => READY,
            }
        })
    }

    /// All that has been built, with names.
    pub fn to_net(&self, name: &str) -> Result<Net, NetError> {
        let mut net = Net::new(name);
        let mut inboxes = vec![net.add_place("ready", 1), net.add_place("goal", 0)];
        for &(stage, signal) in &self.inboxes[2..] {
            inboxes.push(
                net.add_place(format!("to {}: {}", self.subnets[stage].name(), signal.describe(&self.alphabet)), 0),
            );
        }
        let mut parts = Vec::new();
        for subnet in &self.subnets {
            let place =
                |state| net.add_place(format!("{}: {}", subnet.name(), subnet.describe(state)), u32::from(state == 0));
            let places = (0..subnet.states() as u32).map(place).collect();
            parts.push(net::Subnet { name: subnet.name(), places, transitions: Vec::new() });
        }
        let mut takers: Vec<_> = self.takers.iter().collect();
        takers.sort_by_key(|(_, range)| range.start);
        for (&(inbox, state), range) in takers {
            let net::Subnet { name, places, transitions } = &mut parts[self.stage_of(inbox)];
            let arcs = |inbox: SignalPlace, state: u32| [(inboxes[inbox as usize], 1), (places[state as usize], 1)];
            for transition in range.clone().map(|index| self.transition(index)) {
                let name = format!("{name}: {}", transition.signal.describe(&self.alphabet));
                transitions.push(net.add_transition(
                    name,
                    &arcs(inbox, state),
                    &arcs(transition.inbox, transition.state),
                )?);
            }
        }
        net.subnets = parts;
        Ok(net)
    }
}
