//! Valmari's stubborn sets, which keep every deadlock and its distance.
//!
//! A set is closed under two rules. With an enabled transition come all that it can disable or be
//! disabled by. With a disabled one come all that add tokens to one place that it lacks, its
//! scapegoat. Firing only the enabled members then reorders paths to deadlocks but loses none.

use super::enabling::Enabling;
use crate::net::Net;

/// The transitions next to a place.
#[derive(Clone, Default)]
struct Neighbours {
    needing: Vec<u32>,
    draining: Vec<u32>,
    filling: Vec<u32>,
}

pub(super) struct Stubborn<'a> {
    net: &'a Net,
    places: Vec<Neighbours>,
    /// For each transition, its input places and whether it leaves fewer tokens in each.
    inputs: Vec<Vec<(usize, bool)>>,
    /// The last round in which each transition was added. Those of the current round are the set being built.
    added_in: Vec<u64>,
    round: u64,
    enabled: Vec<u32>,
    disabled: Vec<u32>,
    best: Vec<u32>,
}

impl<'a> Stubborn<'a> {
    pub(super) fn new(net: &'a Net) -> Self {
        let mut places = vec![Neighbours::default(); net.places().len()];
        let mut inputs = Vec::new();
        for (t, transition) in (0..).zip(&net.transitions) {
            for (place, change) in transition.effect() {
                let near = &mut places[place.index()];
                if change < 0 { &mut near.draining } else { &mut near.filling }.push(t);
            }
            let drains = transition.inputs.iter().map(|(place, _)| {
                let near = &mut places[place.index()];
                near.needing.push(t);
                (place.index(), near.draining.last() == Some(&t))
            });
            inputs.push(drains.collect());
        }
        let added_in = vec![0; inputs.len()];
        let (enabled, disabled, best) = Default::default();
        Self { net, places, inputs, added_in, round: 0, enabled, disabled, best }
    }

    /// Cuts the enabled transitions down to those of the smallest closure around one of them.
    pub(super) fn reduce(&mut self, marking: &Enabling, enabled: &mut Vec<u32>) {
        self.best.clone_from(enabled);
        for &seed in enabled.iter() {
            if self.best.len() == 1 {
                break;
            }
            if self.close(seed, marking) {
                self.best.clone_from(&self.enabled);
            }
        }
        enabled.clone_from(&self.best);
    }

    /// Builds the closure of `seed`, giving up once it is no smaller than the best so far.
    fn close(&mut self, seed: u32, marking: &Enabling) -> bool {
        self.round += 1;
        self.added_in[seed as usize] = self.round;
        self.enabled.clear();
        self.enabled.push(seed);
        self.disabled.clear();
        let (mut next_enabled, mut next_disabled) = (0, 0);
        // What enabled members force comes first, so that scapegoats are chosen knowing it.
        while self.enabled.len() < self.best.len() {
            if let Some(&t) = self.enabled.get(next_enabled) {
                next_enabled += 1;
                for arc in 0..self.inputs[t as usize].len() {
                    let (place, drains) = self.inputs[t as usize][arc];
                    self.add(marking, place, |near| if drains { &near.needing } else { &near.draining });
                }
            } else if let Some(&t) = self.disabled.get(next_disabled) {
                next_disabled += 1;
                if let Some(place) = self.scapegoat(t, marking) {
                    self.add(marking, place, |near| &near.filling);
                }
            } else {
                return true;
            }
        }
        false
    }

    fn add(&mut self, marking: &Enabling, place: usize, pick: impl Fn(&Neighbours) -> &Vec<u32>) {
        for &t in pick(&self.places[place]) {
            if std::mem::replace(&mut self.added_in[t as usize], self.round) != self.round {
                if marking.is_enabled(t) { &mut self.enabled } else { &mut self.disabled }.push(t);
            }
        }
    }

    /// The lacking place that brings in the fewest enabled transitions, then the fewest others.
    fn scapegoat(&self, t: u32, marking: &Enabling) -> Option<usize> {
        let cost = |&place: &usize| -> u64 {
            let filling = self.places[place].filling.iter();
            let new = filling.filter(|&&t| self.added_in[t as usize] != self.round);
            new.map(|&t| if marking.is_enabled(t) { 1 << 32 } else { 1 }).sum()
        };
        let inputs = self.net.transitions[t as usize].inputs.iter();
        let lacking = inputs.filter(|&&(place, weight)| marking.tokens()[place.index()] < weight);
        lacking.map(|(place, _)| place.index()).min_by_key(cost)
    }
}
