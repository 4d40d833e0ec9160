//! Decides whether one goal can be reached, by searching one net after another.
//!
//! The wide net over-approximates the engine, so a full search of it that never reaches the goal is a proof. Any net
//! may suggest a witness, since none counts until it has been replayed through the real engine.

use cep_core::Span;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{
    VerifyError, Witness, abstraction,
    compose::Composed,
    model::{ProofGoal, SystemModel, has_unsure_report},
    reach::{NetSearch, SearchCutoff},
    realise::{Realiser, arrivals},
    replay::Replay,
    settings::VerifierSettings,
    solver::Budget,
};
use crate::check::{SearchLimit, SearchLimits, SearchProgress};

/// Firing sequences replayed before a net is given up.
const MAX_TRIES: usize = 48;
/// The states allowed to a search that can only improve an answer.
const SIDE_BUDGET: u64 = 50_000;
/// With ages beyond this many ticks, coarser grids are searched for a witness first.
const FINE: i64 = 200;

pub enum GoalOutcome {
    Witness {
        witness: Witness,
        is_shortest: bool,
        grid: Option<Span>,
    },
    /// On this grid of times, or with `None` at any times.
    Proof {
        grid: Option<Span>,
    },
    Open {
        reason: String,
        limit: Option<SearchLimit>,
        grid: Option<Span>,
    },
}

/// How the search of one net ended.
#[derive(Default)]
struct SearchResult {
    witness: Option<Witness>,
    /// The fewest events with which the net reaches its goal.
    nearest: Option<usize>,
    /// What stopped it short.
    obstacle: Option<String>,
    limit: Option<SearchLimit>,
}

/// Which net to search, and how hard.
#[derive(Clone, Copy)]
struct Effort {
    tick: Span,
    is_narrow: bool,
    limits: SearchLimits,
    /// Whether to give up once the shortest firing sequences have failed.
    only_nearest: bool,
}

pub struct Prover<'a> {
    settings: &'a VerifierSettings,
    limits: SearchLimits,
    /// Visited in all searches so far.
    pub states: u64,
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The coarsest tick that divides every duration.
pub fn common_tick(durations: &[Span]) -> Span {
    match durations.iter().fold(0, |tick, span| gcd(tick, span.as_nanos())) {
        0 => Span::from_secs(1),
        nanos => Span::from_nanos(nanos),
    }
}

impl GoalOutcome {
    /// Whether a smaller net might do better.
    fn is_too_large(&self) -> bool {
        matches!(self, Self::Open { limit: Some(SearchLimit::States(_) | SearchLimit::Memory(_)), .. })
    }
}

impl<'a> Prover<'a> {
    pub fn new(settings: &'a VerifierSettings) -> Self {
        Self { settings, limits: settings.limits, states: 0 }
    }

    fn side_limits(&self) -> SearchLimits {
        self.limits.with_states(self.limits.states.min(SIDE_BUDGET))
    }

    /// Keeps all further searches small, as they can only improve an answer.
    pub fn economise(&mut self) {
        self.limits = self.side_limits();
    }

    /// Whether a small search proves the goal out of reach.
    pub fn rules_out(&mut self, model: &SystemModel, goal: &ProofGoal, tick: Span) -> Result<bool, VerifyError> {
        let effort = Effort { tick, is_narrow: false, limits: self.side_limits(), only_nearest: true };
        let attempt = self.search(model, goal, None, effort)?;
        Ok(attempt.nearest.is_none() && attempt.obstacle.is_none())
    }

    pub fn decide(
        &mut self,
        model: &SystemModel,
        goal: &ProofGoal,
        replay: &Replay,
    ) -> Result<GoalOutcome, VerifyError> {
        let mut durations = model.durations(goal);

        let tick = self.settings.tick.unwrap_or_else(|| common_tick(&durations));
        let grid = (!durations.is_empty()).then_some(tick);
        durations.sort();
        durations.dedup();
        if self.settings.tick.is_none() && durations.iter().any(|span| span.as_nanos() / tick.as_nanos() > FINE) {
            let deployment = &model.deployment;
            for coarse in durations.into_iter().filter(|&span| span > tick && deployment.admits(span)) {
                if let found @ GoalOutcome::Witness { .. } =
                    self.decide_on(model, goal, replay, Some(coarse), self.side_limits())?
                {
                    return Ok(found);
                }
            }
        }
        let mut outcome = self.decide_on(model, goal, replay, grid, self.side_limits())?;
        if let Some(abstraction) = abstraction::over_approximation(model, goal).filter(|_| outcome.is_too_large()) {
            match self.decide_on(&abstraction, goal, replay, grid, self.side_limits())? {
                GoalOutcome::Open { .. } => {}
                GoalOutcome::Proof { .. } => return self.refine(&abstraction, goal, replay, tick),
                found => return Ok(found),
            }
        }
        if outcome.is_too_large() || matches!(outcome, GoalOutcome::Open { limit: None, .. }) {
            let effort = Effort { tick, is_narrow: true, limits: self.side_limits(), only_nearest: false };
            for abstraction in abstraction::suggesting(model, goal, tick) {
                if let Some(witness) = self.search(&abstraction, goal, Some(replay), effort)?.witness {
                    return Ok(GoalOutcome::Witness { witness, is_shortest: false, grid });
                }
            }
        }
        if outcome.is_too_large() && self.side_limits().states < self.limits.states {
            outcome = self.decide_on(model, goal, replay, grid, self.limits)?;
        }
        if let GoalOutcome::Proof { .. } = outcome { self.refine(model, goal, replay, tick) } else { Ok(outcome) }
    }

    /// Follows up a proof on the grid of `tick`.
    fn refine(
        &mut self,
        model: &SystemModel,
        goal: &ProofGoal,
        replay: &Replay,
        tick: Span,
    ) -> Result<GoalOutcome, VerifyError> {
        if model.durations(goal).is_empty() {
            return Ok(GoalOutcome::Proof { grid: None });
        }
        let mut outcome = GoalOutcome::Proof { grid: Some(tick) };
        if self.settings.tick.is_some() {
            return Ok(outcome);
        }
        // "More than 2h apart" is 3h on a grid of hours, so a proof is tried again on finer grids.
        // Each event of a match may have to come a little late, and all of that must fit in one tick.
        let longest = model.targets.iter().filter_map(|target| target.longest_match()).max().unwrap_or(0) as i64;
        let mut finest = 1;
        for wanted in [2, 6, longest] {
            let divisor = (wanted..=2 * wanted).find(|&divisor| divisor > 0 && tick.as_nanos() % divisor == 0);
            let Some(divisor) = divisor.filter(|&it| it > finest && matches!(outcome, GoalOutcome::Proof { .. }))
            else {
                continue;
            };
            finest = divisor;
            let grid = Span::from_nanos(tick.as_nanos() / divisor);
            match self.decide_on(model, goal, replay, Some(grid), self.side_limits())? {
                GoalOutcome::Open { .. } => break,
                finer => outcome = finer,
            }
        }
        Ok(outcome)
    }

    fn decide_on(
        &mut self,
        model: &SystemModel,
        goal: &ProofGoal,
        replay: &Replay,
        grid: Option<Span>,
        limits: SearchLimits,
    ) -> Result<GoalOutcome, VerifyError> {
        let can_narrow = model.can_narrow();
        let effort =
            Effort { tick: grid.unwrap_or(Span::from_secs(1)), is_narrow: false, limits, only_nearest: can_narrow };
        let mut attempt = self.search(model, goal, Some(replay), effort)?;
        let mut fewest = attempt.nearest;
        if attempt.nearest.is_none() && attempt.obstacle.is_none() {
            return Ok(GoalOutcome::Proof { grid });
        }
        if attempt.witness.is_none() && can_narrow {
            let narrow =
                self.search(model, goal, Some(replay), Effort { is_narrow: true, only_nearest: false, ..effort })?;
            // Exact conditions leave only the number of events in flight to narrow, and five events need at most three.
            if !model.is_approximate() && !model.targets.iter().any(|it| has_unsure_report(it)) {
                fewest = fewest.max(narrow.nearest.map(|events| events.min(5)));
            }
            let (obstacle, limit) = (attempt.obstacle.or(narrow.obstacle), attempt.limit.or(narrow.limit));
            attempt = SearchResult { witness: narrow.witness, nearest: attempt.nearest, obstacle, limit };
        }
        Ok(match attempt {
            SearchResult { witness: Some(witness), .. } => {
                GoalOutcome::Witness { is_shortest: Some(witness.events.len()) <= fewest, witness, grid }
            }
            SearchResult { nearest: Some(events), obstacle, limit, .. } => {
                let also = obstacle.map_or(String::new(), |obstacle| format!("; then {obstacle}"));
                let reason = format!(
                    "no witness replayed (the shortest tried had length {events}): {}{also}",
                    inexact_parts(model)
                );
                GoalOutcome::Open { reason, limit, grid }
            }
            SearchResult { obstacle, limit, .. } => {
                GoalOutcome::Open { reason: obstacle.unwrap_or_default(), limit, grid }
            }
        })
    }

    fn search(
        &mut self,
        model: &SystemModel,
        goal: &ProofGoal,
        replay: Option<&Replay>,
        effort: Effort,
    ) -> Result<SearchResult, VerifyError> {
        let Effort { tick, is_narrow, limits, only_nearest } = effort;
        let Composed { net, disorder_stage } = match model.compose(goal, tick, is_narrow) {
            Ok(composed) => composed,
            Err(limit) => return Ok(SearchResult { obstacle: Some(limit), ..SearchResult::default() }),
        };
        let max_events = self.settings.max_events.filter(|_| replay.is_some());
        let mut reach = NetSearch::new(net, limits, max_events);
        let random = Xoshiro256PlusPlus::seed_from_u64(self.settings.seed);
        let mut realiser = replay.map(|replay| Realiser {
            model,
            replay,
            tick,
            max_events,
            random,
            budget: Budget::new(self.settings.work / 8),
        });
        let mut attempt = SearchResult::default();
        let mut tried = Vec::new();
        let report = |progress: SearchProgress| {
            self.settings.listener.tell(SearchProgress { states: self.states + progress.states, ..progress })
        };
        while attempt.witness.is_none() && tried.len() < MAX_TRIES {
            let state = match reach.next_goal(&report) {
                Ok(Some(state)) => state,
                Ok(None) => break,
                Err(SearchCutoff::Cancelled) => return Err(VerifyError::Cancelled),
                Err(SearchCutoff::Limit(limit)) => {
                    (attempt.obstacle, attempt.limit) = (Some(explain(limit, model, goal, tick)), Some(limit));
                    break;
                }
            };
            let nearest = *attempt.nearest.get_or_insert(reach.events);
            let Some(realiser) = realiser.as_mut().filter(|_| !only_nearest || reach.events == nearest) else { break };
            let events = arrivals(&reach.rounds_to(state), model, disorder_stage, tick);
            if !tried.contains(&events) {
                attempt.witness = realiser.realise(&events);
                tried.push(events);
            }
        }
        self.states += reach.states();
        Ok(attempt)
    }
}

/// Says where a search stopped, and whether time made the net so large.
fn explain(limit: SearchLimit, model: &SystemModel, goal: &ProofGoal, tick: Span) -> String {
    let longest = model.durations(goal).into_iter().max().unwrap_or_default();
    match (limit, longest.as_nanos() / tick.as_nanos()) {
        (SearchLimit::Events(_), _) => format!("no witness is within {limit}, but longer streams remain"),
        (_, 0 | 1) => format!("the search stopped at {limit}"),
        (_, ticks) => format!("the search stopped at {limit}, as {longest} is {ticks} ticks of {tick}"),
    }
}

/// Names what the wide net over-approximates.
fn inexact_parts(model: &SystemModel) -> String {
    let mut parts: Vec<String> = model.alphabet.approximated.iter().map(|condition| format!("`{condition}`")).collect();
    parts.extend(model.feeders.iter().map(|feeder| format!("the matches of `{}` as events", feeder.name)));
    let unsure = model.targets.iter().any(|target| has_unsure_report(target));
    parts.extend(unsure.then(|| "`report earliest` with absences of uneven length".to_owned()));
    parts.extend(model.deployment.disorder.map(|_| "many late events at once".to_owned()));
    if parts.is_empty() {
        parts.push("the events of other keys, and assumptions that name patterns".to_owned());
    }
    format!("the net over-approximates {}", parts.join(", "))
}
