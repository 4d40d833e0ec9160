//! Keeps the set of enabled transitions up to date as single places change.
//!
//! Neighbours in a breadth-first queue differ in few places, so moving from one to the next
//! touches few arcs, and nothing has to be stored with each marking.

use crate::net::Net;

pub(super) struct Enabling {
    tokens: Vec<u32>,
    total: u64,
    /// For each place, the transitions that take from it and how much.
    takers: Vec<Vec<(u32, u32)>>,
    /// For each transition, how many of its input places hold too little.
    lacking: Vec<u32>,
    enabled: Vec<u64>,
}

impl Enabling {
    /// Starts at the empty marking.
    pub(super) fn new(net: &Net) -> Self {
        let mut takers = vec![Vec::new(); net.places().len()];
        let mut enabled = vec![0; net.transitions.len().div_ceil(64)];
        for (t, transition) in net.transitions.iter().enumerate() {
            enabled[t / 64] |= u64::from(transition.inputs.is_empty()) << (t % 64);
            for &(place, weight) in &transition.inputs {
                takers[place.index()].push((t as u32, weight));
            }
        }
        let lacking = net.transitions.iter().map(|t| t.inputs.len() as u32).collect();
        Self { tokens: vec![0; takers.len()], total: 0, takers, lacking, enabled }
    }

    #[inline]
    pub(super) fn set(&mut self, place: usize, tokens: u32) {
        let old = std::mem::replace(&mut self.tokens[place], tokens);
        self.total = self.total + u64::from(tokens) - u64::from(old);
        for &(t, weight) in &self.takers[place] {
            let t = t as usize;
            let before = self.lacking[t];
            let after = before + u32::from(tokens < weight) - u32::from(old < weight);
            self.lacking[t] = after;
            self.enabled[t / 64] ^= u64::from((before == 0) != (after == 0)) << (t % 64);
        }
    }

    pub(super) fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub(super) fn total(&self) -> u64 {
        self.total
    }

    pub(super) fn is_enabled(&self, transition: u32) -> bool {
        self.lacking[transition as usize] == 0
    }

    /// Replaces `list` with the enabled transitions.
    #[inline]
    pub(super) fn list(&self, list: &mut Vec<u32>) {
        list.clear();
        for (word, &(mut bits)) in self.enabled.iter().enumerate() {
            while bits != 0 {
                list.push(64 * word as u32 + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
    }
}
