//! The pattern net: it lets through only the streams on which a pattern does what is wanted of it.
//!
//! What `report` keeps can depend on the future. The net guesses, and records each guess as a claim
//! that some match must, or must never, finish. A wrong guess is blocked when its claim fails.

use std::rc::Rc;

use cep_automata::automaton::Report;

use super::{
    CandidateMark, DeliveredEvent, Engines, NetStage, Signal,
    runs::{AbsenceWait, Bias, FinishedMatch, PartialMatches, RankToCandidate},
    view::PatternView,
};
use crate::verify::alphabet::SymbolId;

#[derive(Clone, Copy, PartialEq)]
pub enum Want {
    /// The candidate is reported.
    Reported,
    /// It is not.
    Unreported,
    /// One of its events never gets here.
    Missed,
    /// Nothing matches.
    Silence,
    /// Nothing matches, though a match may be pending when the stream ends.
    Kept,
}

pub struct PatternMonitor {
    pub view: Rc<PatternView>,
    pub label: String,
    pub engine: Engines,
    pub want: Want,
    pub report: Report,
    /// The key to follow; the candidate's if `None`.
    pub key: Option<SymbolId>,
}

/// How far the candidate has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Phase {
    #[default]
    Before,
    /// More marked events must follow.
    During,
    /// None may follow.
    After,
    /// One more must follow, and then the candidate cannot be a match.
    Lost,
    /// It is not reported, whatever follows.
    Failed,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct MonitorState {
    key: Option<SymbolId>,
    phase: Phase,
    /// Its slice of time is over.
    retired: bool,
    hopeful: PartialMatches,
    wary: PartialMatches,
    /// Under `report longest`: a match that will be kept has begun.
    in_match: bool,
    required: Vec<AbsenceWait>,
    forbidden: Vec<AbsenceWait>,
}

impl MonitorState {
    /// Claims that none of the chosen finishes becomes a match.
    fn forbidding(mut self, finishes: &[FinishedMatch], chosen: impl Fn(RankToCandidate) -> bool) -> Option<Self> {
        for (_, wait) in finishes.iter().filter(|finish| chosen(finish.0)) {
            if wait.is_over() {
                return None;
            }
            self.forbidden.push(wait.clone());
        }
        Some(self)
    }

    /// Claims that one of them does, in each possible way.
    fn requiring(&self, finishes: &[FinishedMatch], chosen: impl Fn(RankToCandidate) -> bool) -> Vec<Self> {
        let claim = |(_, wait): &FinishedMatch| {
            let mut state = self.clone();
            state.required.extend((!wait.is_over()).then(|| wait.clone()));
            state
        };
        finishes.iter().filter(|finish| chosen(finish.0)).map(claim).collect()
    }

    fn entering(self, phase: Phase) -> Self {
        Self { phase, hopeful: PartialMatches::default(), wary: PartialMatches::default(), ..self }
    }
}

/// Sorts waits and drops each that another `covers`.
fn prune(waits: &mut Vec<AbsenceWait>, covers: impl Fn(&AbsenceWait, &AbsenceWait) -> bool) {
    waits.sort();
    waits.dedup();
    let all = waits.clone();
    waits.retain(|wait| !all.iter().any(|other| other != wait && covers(other, wait)));
}

impl PatternMonitor {
    /// Whether runs of this kind can bear on the outcome.
    fn tracks(&self, bias: Bias, standing: RankToCandidate) -> bool {
        let decisive = if self.want == Want::Reported { Bias::Hopeful } else { Bias::Wary };
        match (self.want, self.report, standing) {
            (Want::Silence | Want::Kept, ..) => bias == Bias::Wary,
            (_, Report::All, RankToCandidate::Candidate) => bias == decisive,
            (_, Report::Ends, RankToCandidate::Ahead) => bias != decisive,
            (_, Report::Ends, RankToCandidate::Candidate) | (_, Report::Earliest | Report::Longest, _) => true,
            _ => false,
        }
    }

    fn tick(&self, state: &MonitorState, restarted: bool) -> Option<MonitorState> {
        let mut state = state.clone();
        if restarted && state.phase == Phase::Before {
            return Some(MonitorState { key: state.key, ..MonitorState::default() });
        }
        state.retired |= restarted;
        state.hopeful.tick(&self.view);
        state.wary.tick(&self.view);
        state.required.iter_mut().chain(&mut state.forbidden).for_each(AbsenceWait::tick);
        state.required.retain(|wait| !wait.is_over());
        (!state.forbidden.iter().any(AbsenceWait::is_over)).then_some(state)
    }

    fn event(&self, state: &MonitorState, event: DeliveredEvent) -> Vec<MonitorState> {
        let key = self.view.key_of(event.symbol);
        let is_own = key == self.key.or(state.key);
        // Where another pattern has picked the candidate, its later events may be of other keys, and any of no key.
        let is_astray = self.want == Want::Unreported && (key.is_none() || state.phase != Phase::Before);
        let is_seen = is_own && event.seen_by & self.engine != 0 && !state.retired;
        let mark = if matches!(self.want, Want::Silence | Want::Kept) { CandidateMark::No } else { event.mark };
        match mark {
            CandidateMark::Yes if !is_own && !is_astray || state.phase == Phase::After => Vec::new(),
            CandidateMark::Yes if !is_seen && self.want == Want::Reported => Vec::new(),
            CandidateMark::Yes if !is_seen => {
                vec![MonitorState { phase: Phase::Failed, key: state.key, ..MonitorState::default() }]
            }
            _ if !is_seen => vec![state.clone()],
            CandidateMark::Free if state.phase != Phase::After => {
                [true, false].into_iter().flat_map(|marked| self.read(state.clone(), event.symbol, marked)).collect()
            }
            _ => self.read(state.clone(), event.symbol, mark == CandidateMark::Yes),
        }
    }

    fn read(&self, mut state: MonitorState, symbol: SymbolId, marked: bool) -> Vec<MonitorState> {
        if state.required.iter().any(|wait| wait.is_broken_by(&self.view, Bias::Hopeful, symbol)) {
            return Vec::new();
        }
        state.forbidden.retain(|wait| !wait.is_broken_by(&self.view, Bias::Wary, symbol));
        let start = match (self.want, state.phase, marked) {
            (Want::Silence | Want::Kept, ..) => Some(RankToCandidate::Barred),
            (Want::Missed, Phase::Before, true) => return vec![state.entering(Phase::During)],
            (_, Phase::Lost, true) => return vec![state.entering(Phase::Failed)],
            (Want::Missed, ..) | (_, Phase::Lost | Phase::Failed, _) => return vec![state],
            (_, Phase::After, _) => None,
            (_, Phase::Before, false) => Some(RankToCandidate::Ahead),
            (_, Phase::Before, true) => Some(RankToCandidate::Candidate),
            (_, Phase::During, _) => Some(RankToCandidate::Behind),
        };
        if self.report != Report::Longest || start.is_none() {
            self.advance(state, symbol, marked, start)
        } else if state.in_match {
            self.advance(state, symbol, marked, None)
        } else {
            // Either the next match to be kept starts here, or no match at all does.
            let mut states = self.advance(MonitorState { in_match: true, ..state.clone() }, symbol, marked, start);
            states.extend(self.advance(state, symbol, marked, Some(RankToCandidate::Barred)));
            states
        }
    }

    fn advance(
        &self,
        mut state: MonitorState,
        symbol: SymbolId,
        marked: bool,
        start: Option<RankToCandidate>,
    ) -> Vec<MonitorState> {
        let [hopeful, wary] =
            [(Bias::Hopeful, &mut state.hopeful), (Bias::Wary, &mut state.wary)].map(|(bias, runs)| {
                let start = start.filter(|&start| bias == Bias::Wary || start != RankToCandidate::Barred);
                let is_used = self.tracks(bias, RankToCandidate::Candidate);
                let finishes = if is_used { runs.read(&self.view, bias, symbol, marked, start) } else { Vec::new() };
                runs.runs.retain(|run| self.tracks(bias, run.standing));
                finishes
            });
        let Some(state) = state.forbidding(&wary, |standing| standing == RankToCandidate::Barred) else {
            return Vec::new();
        };
        if !marked {
            return self.go_on(state, &hopeful, &wary);
        }
        let mut states = self.conclude(MonitorState { phase: Phase::After, ..state.clone() }, &hopeful, &wary);
        states.extend(self.go_on(MonitorState { phase: Phase::During, ..state }, &hopeful, &wary));
        states
    }

    /// At an event that does not end the candidate: some other match may be kept here.
    fn go_on(&self, state: MonitorState, hopeful: &[FinishedMatch], wary: &[FinishedMatch]) -> Vec<MonitorState> {
        match self.report {
            Report::Earliest => {
                let mut states = self.keeping(state.clone()).requiring(hopeful, |_| true);
                states.extend(state.forbidding(wary, |_| true));
                states
            }
            Report::Longest if state.in_match => {
                let mut states = self.keeping(state.clone()).requiring(hopeful, |_| true);
                states.push(state);
                states
            }
            _ => vec![state],
        }
    }

    /// At the candidate's last event.
    fn conclude(&self, state: MonitorState, hopeful: &[FinishedMatch], wary: &[FinishedMatch]) -> Vec<MonitorState> {
        let is_candidate = |standing| standing == RankToCandidate::Candidate;
        let is_ahead = |standing| standing == RankToCandidate::Ahead && self.report != Report::All;
        let is_longest = self.report == Report::Longest;
        let closed = if is_longest { self.keeping(state.clone()) } else { state.clone().entering(Phase::After) };
        if self.want == Want::Reported {
            return closed.forbidding(wary, is_ahead).map_or(Vec::new(), |it| it.requiring(hopeful, is_candidate));
        }
        let mut states = closed.requiring(hopeful, is_ahead);
        let no_match = closed.forbidding(wary, is_candidate);
        if is_longest {
            states.extend(no_match.map_or(Vec::new(), |it| it.requiring(hopeful, |_| true)));
            // Or no kept match ends here.
            states.push(state);
        } else {
            states.extend(no_match);
        }
        states
    }

    /// A match that ends here is kept, so the runs that overlap it are not: under `longest`, none may outlast it.
    fn keeping(&self, mut state: MonitorState) -> MonitorState {
        state.hopeful.runs.clear();
        state.wary.runs.retain(|_| self.report == Report::Longest);
        state.wary.runs.iter_mut().for_each(|run| run.standing = RankToCandidate::Barred);
        MonitorState { in_match: false, ..state }
    }

    /// Blocks a state with no way to the goal, and forgets what no longer matters in the rest.
    fn settle(&self, mut state: MonitorState) -> Option<MonitorState> {
        if state.in_match && state.hopeful.runs.is_empty() {
            return None;
        }
        match (self.want, state.phase) {
            (Want::Reported, Phase::During) if !state.hopeful.has(RankToCandidate::Candidate) => return None,
            (Want::Unreported, Phase::During)
                if self.report != Report::Longest && !state.wary.has(RankToCandidate::Candidate) =>
            {
                state = state.entering(Phase::Lost);
            }
            (_, Phase::After) if self.report != Report::Longest => state = state.entering(Phase::After),
            _ => {}
        }
        state.hopeful.tidy(&self.view);
        state.wary.tidy(&self.view);
        prune(&mut state.forbidden, AbsenceWait::is_easier_than);
        prune(&mut state.required, |harder, wait| wait.is_easier_than(harder));
        Some(state)
    }

    fn may_end(&self, state: &MonitorState) -> bool {
        let is_decided = state.required.is_empty() && state.forbidden.is_empty() && !state.in_match;
        match self.want {
            Want::Kept => true,
            Want::Silence => is_decided,
            _ => is_decided && matches!(state.phase, Phase::After | Phase::Failed),
        }
    }
}

impl NetStage for PatternMonitor {
    type State = MonitorState;

    fn name(&self) -> String {
        self.label.clone()
    }

    fn heeds(&self, signal: Signal) -> bool {
        match signal {
            Signal::Begin(_) => self.key.is_none(),
            Signal::Event(event) if event.mark == CandidateMark::Yes && self.want == Want::Unreported => true,
            Signal::Event(event) => {
                self.view.key_of(event.symbol).is_some_and(|key| self.key.is_none_or(|own| own == key))
            }
            Signal::Tick { .. } => true,
            Signal::End => self.want != Want::Kept,
            Signal::Ready | Signal::Held | Signal::Poll(_) => false,
        }
    }

    fn moves(&self, state: &MonitorState, signal: Signal) -> Vec<(MonitorState, Signal)> {
        let states = match signal {
            Signal::Begin(symbol) => {
                vec![MonitorState { key: Some(self.view.key_groups[symbol as usize]), ..state.clone() }]
            }
            Signal::Event(event) => self.event(state, event),
            Signal::Tick { restarted } => Vec::from_iter(self.tick(state, restarted & self.engine != 0)),
            _ => Vec::from_iter(self.may_end(state).then(|| state.clone())),
        };
        states.into_iter().filter_map(|state| Some((self.settle(state)?, signal))).collect()
    }

    fn describe(&self, state: &MonitorState) -> String {
        let runs = if state.hopeful.runs.is_empty() { &state.wary } else { &state.hopeful };
        let mut parts = runs.describe(&self.view);
        match (state.phase, self.want) {
            (Phase::After, Want::Reported) => parts.push("matched".to_owned()),
            (Phase::After | Phase::Lost | Phase::Failed, _) => parts.push("failed".to_owned()),
            (Phase::Before | Phase::During, _) => {}
        }
        parts.extend((state.required.len() + state.forbidden.len() > 0).then(|| "pending".to_owned()));
        if parts.is_empty() { "idle".to_owned() } else { parts.join(", ") }
    }
}
