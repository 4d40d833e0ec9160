//! The chance that some match ends at an event, where each condition reads one event.
//!
//! Events are then independent, and all that matters of a world is the set of positions at which partial
//! matches wait. Those sets are the states of a Markov chain, which is run over the events in the window.
//! That is linear in the window, where solving the lineage of every possible start is cubic. With no window, each
//! event moves the chain on once and for all.

use std::collections::VecDeque;

use cep_automata::automaton::{Link, Pattern, Report, Selection};
use cep_core::Time;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::{
    chance::{Chance, Formula, Solver},
    doubt::Doubt,
};

const MAX_STEPS: usize = 6;
const MAX_STATES: usize = 256;
/// With no window, so many events are kept apart if one was sampled, so that its error can fade.
const MAX_UNFOLDED: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Subsets {
    /// For each state, the positions at which partial matches wait. The first has none.
    pub sets: Vec<u64>,
    /// By state and then by the set of steps that accept an event: the next state, and whether a match ends.
    moves: Vec<Vec<(usize, bool)>>,
}

/// The distribution of the state before some events. If it is empty, nothing waited.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Prior {
    pub chances: Vec<f64>,
    /// The sum of the variances of the events behind it.
    pub variance: f64,
}

impl Prior {
    pub fn clear(&mut self) {
        self.chances.clear();
        self.variance = 0.0;
    }
}

type Distribution = SmallVec<[f64; 16]>;

/// What one event may have been.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Outcomes {
    pub time: Time,
    /// Each set of steps that may accept it, or none if it did not happen, with its chance.
    cases: SmallVec<[(Option<u8>, f64); 2]>,
    /// The sum of their variances, if any was sampled.
    variance: f64,
}

impl Outcomes {
    /// `accepts` holds each step's condition.
    pub fn new(time: Time, occurs: &Formula, accepts: &[Formula], solver: &Solver) -> Self {
        let mut cases: SmallVec<[_; 4]> = smallvec![(None, !occurs.clone()), (Some(0), occurs.clone())];
        for (step, accepts) in accepts.iter().enumerate() {
            cases.retain(|(_, condition)| !condition.is_false());
            for index in 0..cases.len() {
                let (Some(steps), condition) = cases[index].clone() else { continue };
                cases[index].1 = condition.clone().and(!accepts.clone());
                cases.push((Some(steps | 1 << step), condition.and(accepts.clone())));
            }
        }
        let solved =
            (0..).zip(&cases).map(|(case, (steps, condition))| (*steps, solver.stream(case).chance(condition)));
        // A case that no sample met still has an error.
        let solved: SmallVec<[_; 4]> = solved.filter(|(_, chance)| chance.upper() > 0.0).collect();
        let total = solved.iter().map(|(_, chance)| chance.yes).sum::<f64>().max(f64::MIN_POSITIVE);
        let cases = solved.iter().map(|(steps, chance)| (*steps, chance.yes / total)).collect();
        Self { time, cases, variance: solved.iter().map(|(_, chance)| chance.variance).sum() }
    }
}

impl Subsets {
    /// None if the pattern is not that plain, or has too many sets.
    pub fn new(doubt: Doubt<'_>) -> Option<Self> {
        let pattern = doubt.pattern;
        let is_uniform = |links: &[Link]| links.iter().all(|link| link.selection == links[0].selection);
        let is_timed = pattern.time_window().is_some() && pattern.until.is_none() && pattern.idle.is_none();
        let is_open_ended = pattern.window.is_none() && !doubt.key_end();
        let is_plain = pattern.report == Report::Ends
            && (is_timed || is_open_ended)
            && !doubt.any_bias()
            && (pattern.absences.is_empty() && pattern.having.is_none() && pattern.network.is_none())
            && (doubt.inputs.is_empty() && pattern.steps.len() <= MAX_STEPS && pattern.positions.len() <= 64)
            && pattern.positions.iter().all(|position| is_uniform(&position.links))
            && pattern.guards().all(|guard| guard.condition.is_local());
        let (mut sets, mut moves) = (is_plain.then(|| vec![0_u64])?, Vec::new());
        while let Some(&set) = sets.get(moves.len()) {
            let mut number = |(next, ends)| {
                sets.extend((!sets.contains(&next)).then_some(next));
                (sets.iter().take_while(|&&known| known != next).count(), ends)
            };
            moves.push((0..1 << pattern.steps.len()).map(|steps| number(advance(pattern, set, steps))).collect());
            if sets.len() > MAX_STATES {
                return None;
            }
        }
        Some(Self { sets, moves })
    }

    fn start(&self, prior: &Prior) -> Distribution {
        let mut chances =
            if prior.chances.is_empty() { smallvec![1.0] } else { Distribution::from_slice(&prior.chances) };
        chances.resize(self.moves.len(), 0.0);
        chances
    }

    /// Moves a distribution on by one event, and gives the chance that a match ends at that.
    #[inline]
    fn step(&self, before: &mut [f64], after: &mut [f64], event: &Outcomes) -> f64 {
        let mut yes = 0.0;
        for (state, weight) in before.iter_mut().map(std::mem::take).enumerate().filter(|it| it.1 > 0.0) {
            for &(steps, chance) in &event.cases {
                let (next, ends) = self.moved(state, steps);
                after[next] += weight * chance;
                yes += if ends { weight * chance } else { 0.0 };
            }
        }
        yes
    }

    /// Moves events that no window will ever leave out into the prior. Gives a bound on the chance that anything waits.
    pub fn fold(&self, prior: &mut Prior, events: &mut VecDeque<Outcomes>) -> f64 {
        while let Some(event) = events.front().filter(|it| it.variance == 0.0 || events.len() > MAX_UNFOLDED) {
            let mut before = self.start(prior);
            prior.chances.clear();
            prior.chances.resize(before.len(), 0.0);
            self.step(&mut before, &mut prior.chances, event);
            prior.variance = f64::min(prior.variance + event.variance, 0.25);
            events.pop_front();
        }
        if events.is_empty() { prior.chances.iter().skip(1).sum() } else { 1.0 }
    }

    /// The chance that a match ends at the last of these events.
    pub fn chance(&self, prior: &Prior, events: &VecDeque<Outcomes>) -> Chance {
        let (mut first, mut second): (_, Distribution) = (self.start(prior), smallvec![0.0; self.moves.len()]);
        let (mut before, mut after) = (&mut first[..], &mut second[..]);
        let is_sampled = prior.variance > 0.0 || events.iter().any(|event| event.variance > 0.0);
        let (mut yes, mut visited) = (0.0, Vec::new());
        for event in events {
            visited.extend(is_sampled.then(|| before.to_vec()));
            yes = self.step(before, after, event);
            std::mem::swap(&mut before, &mut after);
        }
        let yes = f64::min(yes, 1.0);
        Chance { yes, no: 1.0 - yes, variance: self.variance(prior, events, &visited, yes) }
    }

    #[inline]
    fn moved(&self, state: usize, steps: Option<u8>) -> (usize, bool) {
        steps.and_then(|steps| self.moves[state].get(usize::from(steps))).copied().unwrap_or((state, false))
    }

    /// The variance of the result `yes`, from the distribution of the state before each event.
    ///
    /// An error in the chance of a case counts by how far that case would move the result, which a backward pass
    /// gives. All of an event's variance is put on the case that moves it most.
    fn variance(&self, prior: &Prior, events: &VecDeque<Outcomes>, visited: &[Vec<f64>], yes: f64) -> f64 {
        // By the state after the event, the chance that a match ends at the last one.
        let (mut later, mut variance) = (None::<Vec<f64>>, 0.0);
        for (event, before) in events.iter().zip(visited).rev() {
            let result = |state, steps| {
                let (next, ends) = self.moved(state, steps);
                later.as_ref().map_or(f64::from(ends), |later| later[next])
            };
            let given = |steps| before.iter().enumerate().map(|(state, p)| p * result(state, steps)).sum::<f64>();
            let shifts = event.cases.iter().map(|&(steps, _)| (given(steps) - yes).powi(2));
            variance += event.variance * shifts.fold(0.0, f64::max);
            let from = |state| event.cases.iter().map(|&(steps, chance)| chance * result(state, steps)).sum();
            later = Some((0..before.len()).map(from).collect());
        }
        let of_states = || later.iter().flatten().copied();
        let spread = of_states().fold(0.0, f64::max) - of_states().fold(1.0, f64::min);
        variance + prior.variance * spread.powi(2)
    }
}

/// The positions at which partial matches wait after an event that `steps` accept, and whether a match ends at it.
fn advance(pattern: &Pattern, waiting: u64, steps: u64) -> (u64, bool) {
    let reached = |links: &[Link]| {
        let taken = links.iter().filter(|link| steps >> pattern.positions[link.to].step & 1 == 1);
        taken.fold(0_u64, |set, link| set | 1 << link.to)
    };
    let members = |set: u64| pattern.positions.iter().enumerate().filter(move |(index, _)| set >> index & 1 == 1);
    let (mut arrived, mut stayed) = (reached(&pattern.starts), 0);
    for (index, position) in members(waiting) {
        let taken = reached(&position.links);
        let stays = |link: &Link| link.selection == Selection::Any || link.selection == Selection::Next && taken == 0;
        arrived |= taken;
        stayed |= u64::from(position.links.iter().any(stays)) << index;
    }
    let goes_on =
        members(arrived).fold(0, |set, (index, position)| set | u64::from(!position.links.is_empty()) << index);
    (goes_on | stayed, members(arrived).any(|(_, position)| !position.exits.is_empty()))
}
