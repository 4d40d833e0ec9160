//! What a forecaster sees of a pattern: for each event, how far its key has come, and some numbers.

use std::sync::Arc;

use cep_automata::{
    automaton::Pattern,
    dfa::{Dfa, Minterms},
    plan::{Horizon, Plan, Projection, STRICT, Start},
};
use cep_core::{
    EventRef, Fingerprint, Span, Text, Time, Value,
    expr::{Expr, OutputId, Program},
    version_1,
};
use serde::{Deserialize, Serialize};

use crate::{KeyId, state::entry::Entry};

/// More minterms than this say too little each to learn from.
const MAX_MINTERMS: usize = 256;

/// The values that [`Observation::progress`] and [`Observation::minterm`] take for one pattern.
#[derive(Clone, Debug)]
pub struct Progress {
    pattern: Arc<Pattern>,
    alphabet: Alphabet,
    /// The fingerprint in a model of release 0.1, if the alphabet is that model's.
    pub(crate) version_1: Option<Text>,
}

#[derive(Clone, Debug)]
enum Alphabet {
    Exact(Arc<Dfa>),
    Approximate(Option<Arc<Minterms>>),
}

impl Progress {
    /// The DFA whose states the progress ids are, if it accepts at the very events where a match is reported.
    /// Otherwise an id is 0 for no partial match, 1 more than the position closest to a match, or the last for a match that waits.
    pub fn dfa(&self) -> Option<&Arc<Dfa>> {
        if let Alphabet::Exact(dfa) = &self.alphabet { Some(dfa) } else { None }
    }

    /// The minterms, unless there would be too many; then every event's is 0.
    #[inline]
    pub fn alphabet(&self) -> Option<&Minterms> {
        match &self.alphabet {
            Alphabet::Exact(dfa) => Some(dfa.minterms()),
            Alphabet::Approximate(minterms) => minterms.as_deref(),
        }
    }

    /// A checksum of what the progress ids and the minterms stand for. What is learned over them fits no other.
    pub fn layout(&self) -> u32 {
        let (mut out, minterms) = (Fingerprint::default(), 0..self.minterms());
        out.list("minterms", self.alphabet(), |out, alphabet| {
            let masks = minterms.clone().map(|id| alphabet.mask(id));
            out.list("of", alphabet.conditions(), Fingerprint::expr).list("masks", masks, Fingerprint::number)
        });
        match self.dfa() {
            Some(dfa) => out.list("dfa", 0..dfa.len() as u32, |out, state| {
                out.list("to", minterms.clone().map(|minterm| dfa.next(state, minterm)), Fingerprint::number)
            }),
            None => out.list("positions", &self.pattern.positions, |out, position| out.number(position.step)),
        };
        self.version_1.as_ref().map_or(out.checksum(), |saved| version_1::fingerprint(out.as_str(), saved).checksum())
    }

    /// The number of progress ids.
    pub fn states(&self) -> usize {
        self.dfa().map_or(self.pattern.positions.len() + 2, |dfa| dfa.len())
    }

    /// The number of minterms.
    pub fn minterms(&self) -> usize {
        self.alphabet().map_or(1, Minterms::len)
    }

    /// A progress id in words.
    pub fn describe(&self, progress: u32) -> String {
        match (self.dfa(), progress as usize) {
            (Some(dfa), _) => dfa.describe(progress),
            (None, 0) => "no partial match".to_owned(),
            (None, id) if id <= self.pattern.positions.len() => format!("after {}", self.pattern.guard_of(id - 1)),
            (None, _) => "a match is waiting to be decided".to_owned(),
        }
    }
}

/// An event that a watched pattern has seen.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    pub(crate) watch: &'a Watch,
    pub(crate) key_id: KeyId,
    pub(crate) key: &'a [Value],
    pub(crate) event: EventRef<'a>,
    pub(crate) row: u64,
    pub(crate) time: Time,
    pub(crate) standing: Standing,
    pub(crate) matched: bool,
    /// Feature `i` is at `i * stride`.
    pub(crate) numbers: &'a [f64],
    pub(crate) stride: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
    minterm: usize,
    progress: u32,
    age: Option<Span>,
}

impl<'a> Observation<'a> {
    /// The name of the pattern.
    #[inline]
    pub fn pattern(&self) -> &'a str {
        &self.watch.progress.pattern.name
    }

    /// The id of the event's key, which it keeps until [`Sink::on_key_end`](super::Sink::on_key_end).
    #[inline]
    pub fn key_id(&self) -> KeyId {
        self.key_id
    }

    /// The values of the `by` fields.
    #[inline]
    pub fn key(&self) -> &'a [Value] {
        self.key
    }

    /// The event.
    #[inline]
    pub fn event(&self) -> EventRef<'a> {
        self.event
    }

    /// The event's row; for another pattern's match, the last row beneath it.
    #[inline]
    pub fn row(&self) -> u64 {
        match self.event {
            EventRef::Owned(event) => event.rows().last().copied(),
            in_batch => in_batch.row(),
        }
        .unwrap_or(self.row)
    }

    /// The event's time.
    #[inline]
    pub fn time(&self) -> Time {
        self.time
    }

    /// Which of the pattern's conditions the event satisfies.
    #[inline]
    pub fn minterm(&self) -> usize {
        self.standing.minterm
    }

    /// How far the key has come, this event included; see [`Progress`].
    #[inline]
    pub fn progress(&self) -> u32 {
        self.standing.progress
    }

    /// How long ago the furthest partial match began, where the progress is not a DFA state.
    #[inline]
    pub fn age(&self) -> Option<Span> {
        self.standing.age
    }

    /// Whether a match was reported at this event.
    #[inline]
    pub fn matched(&self) -> bool {
        self.matched
    }

    /// A feature as a number, or NaN.
    #[inline]
    pub fn number(&self, feature: usize) -> f64 {
        self.numbers[feature * self.stride]
    }

    /// A feature's value. This is slower than [`number`](Self::number).
    pub fn value(&self, feature: usize) -> Value {
        self.watch.features[feature].evaluate(&self.event)
    }
}

/// What is tracked for each key of a watched pattern.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tracked {
    dfa_state: u32,
    /// For strategies that do not know their partial matches: for each position, going by predicates alone,
    /// the latest start that has reached it and the event with which it did.
    reached: Vec<Option<(Start, u64)>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Watch {
    pub progress: Progress,
    pub features: Vec<Expr>,
    pub outputs: Vec<OutputId>,
    projection: Projection,
}

impl Watch {
    pub fn new(plan: &Plan, features: &[Expr], version_1: Option<&str>, program: &mut Program) -> Self {
        let find = |conditions: &[Expr], limit: usize| match version_1 {
            Some(fingerprint) => Minterms::of_version_1(conditions, limit, fingerprint),
            None => Minterms::new(conditions, limit),
        };
        let exact = Dfa::over(&plan.pattern, plan.settings.dfa_states, &find).ok().filter(Dfa::is_exact);
        let exact =
            exact.and_then(|dfa| Some((plan.predicates.project(dfa.minterms())?, Alphabet::Exact(Arc::new(dfa)))));
        let (projection, alphabet) = exact.unwrap_or_else(|| {
            let minterms = find(plan.predicates.conditions(), MAX_MINTERMS).ok().map(Arc::new);
            let projection = minterms.as_ref().and_then(|minterms| plan.predicates.project(minterms));
            (projection.unwrap_or_default(), Alphabet::Approximate(minterms))
        });
        Self {
            progress: Progress { pattern: Arc::clone(&plan.pattern), alphabet, version_1: version_1.map(Text::from) },
            features: features.to_vec(),
            outputs: features.iter().map(|feature| program.add(feature)).collect(),
            projection,
        }
    }

    /// Where a key stands after an event. `positions` visits its partial matches, if the strategy knows them.
    #[inline]
    pub fn stand(
        &self,
        plan: &Plan,
        tracked: &mut Tracked,
        now: &Entry,
        inexact: impl FnOnce() -> (Horizon, bool),
        positions: impl FnOnce(&mut dyn FnMut(u32, Start)) -> bool,
    ) -> Standing {
        let minterm = self.progress.alphabet().map_or(0, |minterms| minterms.classify(self.projection.apply(now.mask)));
        if let Alphabet::Exact(dfa) = &self.progress.alphabet {
            // A snapshot is not trusted to hold a state of this DFA.
            let from = if (tracked.dfa_state as usize) < dfa.len() { tracked.dfa_state } else { Dfa::START };
            tracked.dfa_state = dfa.next(from, minterm);
            return Standing { minterm, progress: tracked.dfa_state, age: None };
        }
        let (horizon, is_waiting) = inexact();
        let mut furthest: Option<(usize, std::cmp::Reverse<Start>, u32)> = None;
        let mut consider = |position: u32, start: Start| {
            let candidate = (plan.nfa.states[position as usize].distance, std::cmp::Reverse(start), position);
            if horizon.admits(start) && furthest.is_none_or(|best| candidate < best) {
                furthest = Some(candidate);
            }
        };
        if !positions(&mut consider) {
            tracked.follow(plan, now, &mut consider);
        }
        let progress = if is_waiting {
            plan.nfa.states.len() as u32 + 1
        } else {
            furthest.map_or(0, |(.., position)| position + 1)
        };
        Standing { minterm, progress, age: furthest.map(|(_, start, _)| now.time - start.0.time) }
    }
}

impl Tracked {
    fn follow(&mut self, plan: &Plan, now: &Entry, visit: &mut impl FnMut(u32, Start)) {
        self.reached.resize(plan.nfa.states.len(), None);
        let onward = self
            .reached
            .iter()
            .zip(&plan.nfa.states)
            .filter_map(|(reached, nfa_state)| Some((reached.as_ref()?, nfa_state)));
        let onward = onward.flat_map(|(&(start, seq), nfa_state)| {
            nfa_state
                .edges
                .iter()
                .filter(move |edge| edge.selection != STRICT || seq.wrapping_add(1) == now.seq)
                .map(move |edge| (edge, start))
        });
        let edges = onward.chain(plan.nfa.starts.iter().map(|edge| (edge, now.start())));
        for (edge, start) in edges.filter(|(edge, _)| now.mask & edge.bit != 0).collect::<Vec<_>>() {
            self.reached[edge.to as usize] = self.reached[edge.to as usize].max(Some((start, now.seq)));
        }
        for (position, (reached, nfa_state)) in self.reached.iter_mut().zip(&plan.nfa.states).enumerate() {
            *reached = reached
                .filter(|&(_, seq)| nfa_state.edges.iter().any(|edge| edge.selection != STRICT || seq == now.seq));
            if let Some((start, _)) = reached {
                visit(position as u32, *start);
            }
        }
    }
}
