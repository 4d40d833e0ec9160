//! Turns a question into goals, and their outcomes into an answer.

use std::{collections::BTreeSet, sync::Arc};

use cep_automata::automaton::Pattern;
use cep_core::{Span, Text};

use super::{
    Answer, Intake, Question, Schedule, Verdict, VerifyError,
    alphabet::{SymbolOrigin, Truth},
    decide::{GoalOutcome, Prover, common_tick},
    deployment::Deployment,
    model::{ProofGoal, SystemModel, feeders, key_fields},
    reasoning::{Subject, have_same_tables},
    replay::Replay,
    schedules::merges,
    settings::VerifierSettings,
    solve::{Solution, fewest_events, solve},
    stages::view::ignores_other_events,
};

const ANY_KEYS: &str = "with any number of keys";
const SHORTER: &str = "a shorter witness may exist";

/// A goal that shows a "yes", and the patterns that it is about.
pub struct Lead {
    pub goal: ProofGoal,
    pub targets: Vec<Arc<Pattern>>,
    lagging: Vec<Text>,
}

pub struct Inquiry<'a> {
    settings: &'a VerifierSettings,
    pattern: &'a Arc<Pattern>,
    question: Question,
    /// The part of the deployment that bears on the question.
    deployment: Deployment,
    /// The pattern that matches are added to, or lost from.
    old: Option<Subject<'a>>,
}

impl<'a> Inquiry<'a> {
    pub fn new(
        settings: &'a VerifierSettings,
        pattern: &'a Arc<Pattern>,
        question: Question,
        old: Option<Subject<'a>>,
    ) -> Self {
        let Deployment { disorder, split, schedule, consumes } = settings.deployment.clone();
        let deployment = match question {
            Question::Match | Question::Added | Question::Lost => Deployment::default(),
            Question::Race => Deployment { schedule, consumes, ..Deployment::default() },
            Question::FalsePositive | Question::FalseNegative => {
                Deployment { disorder, split, ..Deployment::default() }
            }
        };
        Self { settings, pattern, question, deployment, old }
    }

    /// The pattern that must report a match for a "yes", and the one that must not.
    fn sides(&self) -> (Subject<'a>, Option<Subject<'a>>) {
        let new = Subject { rules: &self.settings.rules, pattern: self.pattern };
        match self.old {
            Some(old) if self.question == Question::Lost => (old, Some(new)),
            old => (new, old),
        }
    }

    /// Never empty. The answer is "no" if none can be reached.
    pub fn leads(&self) -> Vec<Lead> {
        let own = |goal, lagging| Lead { goal, targets: vec![self.pattern.clone()], lagging };
        match self.question {
            Question::Match => {
                // A throttle lets the first match through.
                let mut target = Pattern::clone(self.pattern);
                target.throttle = None;
                return vec![Lead { targets: vec![Arc::new(target)], ..own(ProofGoal::Match, Vec::new()) }];
            }
            Question::Added | Question::Lost => {
                let mut old = self.old.map(|it| it.pattern.clone());
                old.iter_mut().for_each(|old| old.name = format!("old {}", old.name).into());
                let mut targets: Vec<_> = [self.pattern.clone()].into_iter().chain(old.map(Arc::new)).collect();
                targets.rotate_left(usize::from(self.question == Question::Lost));
                return vec![Lead { targets, ..own(ProofGoal::Difference, Vec::new()) }];
            }
            Question::FalsePositive => return vec![own(ProofGoal::Extra, Vec::new())],
            Question::FalseNegative => return vec![own(ProofGoal::Loss, Vec::new())],
            Question::Race => {}
        }
        let mut leads = Vec::new();
        if self.deployment.schedule != Some(Schedule::Priority) {
            let mut family = feeders(&self.settings.rules, std::slice::from_ref(self.pattern));
            family.push(self.pattern.clone());
            for member in family.iter().rev().filter(|_| self.deployment.consumes) {
                let rivals = self.settings.rules.patterns().iter().filter(|rival| rival.name != member.name);
                let conflict = |rival: &Arc<Pattern>| Lead {
                    targets: vec![member.clone(), rival.clone()],
                    ..own(ProofGoal::Conflict, Vec::new())
                };
                leads.extend(rivals.map(conflict));
            }
            let lagging: Vec<Text> = family.iter().filter(|it| merges(it)).flat_map(|it| it.inputs.clone()).collect();
            if !lagging.is_empty() {
                leads.extend([ProofGoal::Loss, ProofGoal::Extra].map(|goal| own(goal, lagging.clone())));
            }
        }
        if leads.is_empty() {
            leads.push(own(ProofGoal::Disturbance, Vec::new()));
        }
        leads
    }

    pub fn model(&self, lead: &Lead, assumptions: &[Arc<Pattern>]) -> Result<SystemModel, String> {
        if let Some(old) = self.old {
            if let Some(feeder) = lead.targets.iter().flat_map(|target| &target.inputs).next() {
                return Err(format!("the nets do not compare patterns that are built on others, such as `{feeder}`"));
            } else if !have_same_tables(&self.settings.rules, old.rules) {
                return Err("the nets do not compare rules whose tables hold different rows".to_owned());
            }
        }
        let model = SystemModel::new(self.settings, &lead.targets, assumptions, self.deployment.clone())?;
        Ok(SystemModel { lagging: lead.lagging.clone(), ..model })
    }

    pub fn answer(&self, prover: &mut Prover) -> Result<Answer, VerifyError> {
        let mut answer = self.answer_plainly(prover)?;
        prover.economise();
        match answer.verdict {
            Verdict::Possible => answer.cure = self.cure(prover)?,
            Verdict::Impossible if self.old.is_some() => answer.reason = self.uncompared(),
            Verdict::Impossible => self.check_vacuity(prover, &mut answer)?,
            _ => {}
        }
        answer.states = prover.states;
        Ok(answer)
    }

    /// What else differs between two patterns that have the same matches.
    fn uncompared(&self) -> Option<String> {
        let (new, old) = (self.pattern, self.old?.pattern);
        let emitted =
            |it: &Pattern| BTreeSet::from_iter(it.emit.iter().map(|(name, value)| format!("{name} = {value}")));
        let clauses = [
            ("`emit`", emitted(new) != emitted(old)),
            ("`confidence`", new.confidence != old.confidence),
            ("`network`", new.network != old.network),
        ];
        let changed: Vec<_> = clauses.into_iter().filter(|it| it.1).map(|it| it.0).collect();
        (!changed.is_empty()).then(|| format!("the change to {} is not compared", changed.join(" and ")))
    }

    /// Asks the nets and the solver, each first where it is the stronger.
    pub fn answer_plainly(&self, prover: &mut Prover) -> Result<Answer, VerifyError> {
        let replay = Replay::new(&self.settings.rules, self.pattern, self.question, &self.deployment);
        let replay = self.old.into_iter().fold(replay, Replay::against);
        if !matches!(self.question, Question::Match | Question::Added | Question::Lost) {
            return self.ask_nets(&replay, prover);
        }
        let is_exact =
            || self.model(&self.leads()[0], self.settings.rules.assumptions()).is_ok_and(|it| !it.is_approximate());
        let by_nets = (self.old.is_none() && is_exact()).then(|| self.ask_nets(&replay, prover)).transpose()?;
        if let Some(answer) = by_nets.clone().filter(|answer| answer.verdict != Verdict::Unknown) {
            return Ok(answer);
        }
        let (reporter, other) = self.sides();
        Ok(match solve(self.settings, reporter, other, &replay)? {
            Solution::Proof { ignores_rounding, reason } => {
                self.verdict(Verdict::Impossible, self.scope_of_solver(ignores_rounding), reason)
            }
            Solution::Witness { witness, needs_rounding } => {
                let is_shortest = witness.events.len() <= fewest_events(reporter.pattern);
                // An exact net finds the shortest.
                if !is_shortest && by_nets.is_none() && is_exact() {
                    let hasty = self.settings.hasty();
                    let answer = self.ask_nets(&replay, &mut Prover::new(&hasty))?;
                    if answer.witness.as_ref().is_some_and(|it| it.events.len() <= witness.events.len()) {
                        return Ok(answer);
                    }
                }
                let reasons =
                    [(needs_rounding, "with exact arithmetic it would be impossible"), (!is_shortest, SHORTER)];
                let reason = reasons.into_iter().find(|it| it.0).map(|it| it.1.to_owned());
                Answer {
                    witness: Some(witness),
                    ..self.verdict(Verdict::Possible, self.scope_of_solver(false), reason)
                }
            }
            Solution::Open(Some(limit)) => self.verdict(Verdict::Unknown, self.scope_of_solver(false), Some(limit)),
            Solution::Open(None) => {
                let mut answer = by_nets.map_or_else(|| self.ask_nets(&replay, prover), Ok)?;
                if let (Verdict::Unknown, Some(reason)) = (answer.verdict, &mut answer.reason) {
                    reason.insert_str(0, "the solver found neither a proof nor a witness, and ");
                }
                answer
            }
        })
    }

    fn ask_nets(&self, replay: &Replay, prover: &mut Prover) -> Result<Answer, VerifyError> {
        let mut answers = Vec::new();
        for lead in self.leads() {
            let answer = self.follow(&lead, replay, prover)?;
            if answer.verdict == Verdict::Possible {
                return Ok(answer);
            }
            answers.push(answer);
        }
        // Several proofs together hold only where each does.
        let scopes: BTreeSet<_> = answers.iter().map(|answer| answer.scope.clone()).collect();
        let open = answers.into_iter().find(|answer| answer.verdict == Verdict::Unknown);
        Ok(open.unwrap_or_else(|| self.verdict(Verdict::Impossible, Vec::from_iter(scopes).join("; and "), None)))
    }

    fn verdict(&self, verdict: Verdict, scope: String, reason: Option<String>) -> Answer {
        let (pattern, question) = (self.pattern.name.to_string(), self.question);
        Answer {
            pattern,
            question,
            verdict,
            scope,
            reason,
            limit: None,
            witness: None,
            cure: None,
            covered_by: Vec::new(),
            states: 0,
        }
    }

    fn follow(&self, lead: &Lead, replay: &Replay, prover: &mut Prover) -> Result<Answer, VerifyError> {
        // Hiding events cannot add a match to a pattern that ignores them, however many ticks its window has.
        let reorders = matches!(self.deployment.disorder, Some((_, Intake::ArrivalOrder)));
        let only_loses = lead.goal == ProofGoal::Extra && !reorders && ignores_other_events(self.pattern);
        // An architecture that disturbs nothing is safe whatever the pattern, and its net is tiny.
        if matches!(lead.goal, ProofGoal::Extra | ProofGoal::Loss | ProofGoal::Disturbance)
            && lead.lagging.is_empty()
            && let Ok(bare) = self.model(lead, &[])
            && (only_loses
                || prover.rules_out(&bare, &ProofGoal::Disturbance, common_tick(&self.deployment.durations()))?)
        {
            return Ok(self.verdict(Verdict::Impossible, self.scope(&bare, None), None));
        }
        let assumptions = self.settings.rules.assumptions();
        let model = match self.model(lead, assumptions) {
            Ok(model) => model,
            Err(limit) => return Ok(self.verdict(Verdict::Unknown, "nothing was searched".to_owned(), Some(limit))),
        };
        Ok(match prover.decide(&model, &lead.goal, replay)? {
            GoalOutcome::Witness { witness, is_shortest, grid } => {
                let reason = (!is_shortest).then(|| SHORTER.to_owned());
                Answer { witness: Some(witness), ..self.verdict(Verdict::Possible, self.scope(&model, grid), reason) }
            }
            GoalOutcome::Open { reason, limit, grid } => {
                Answer { limit, ..self.verdict(Verdict::Unknown, self.scope(&model, grid), Some(reason)) }
            }
            GoalOutcome::Proof { grid } => {
                if let Some(feeder) = self.shared_feeder(&model) {
                    let reason =
                        format!("several patterns read `{feeder}`, and the net lets it lag only for all alike");
                    return Ok(self.verdict(Verdict::Unknown, self.scope(&model, grid), Some(reason)));
                }
                // If the assumptions on the pattern's own key suffice, the proof holds for any number of keys.
                let own: Vec<_> =
                    assumptions.iter().filter(|it| key_fields(it) == key_fields(self.pattern)).cloned().collect();
                let general = self.model(lead, &own).ok().filter(|it| it.keys.is_none() && model.keys.is_some());
                let general = match general {
                    Some(it) if prover.rules_out(&it, &lead.goal, grid.unwrap_or(common_tick(&[])))? => it,
                    _ => model,
                };
                self.verdict(Verdict::Impossible, self.scope(&general, grid), None)
            }
        })
    }

    fn shared_feeder<'m>(&self, model: &'m SystemModel) -> Option<&'m Text> {
        let readers = |name| model.feeders.iter().chain(&model.targets).filter(|it| it.inputs.contains(name)).count();
        model.lagging.iter().find(|name| readers(name) > 1)
    }

    fn scope(&self, model: &SystemModel, grid: Option<Span>) -> String {
        let fields: Vec<_> = model.key_fields.iter().map(|field| format!("`{field}`")).collect();
        let keys = (!fields.is_empty()).then(|| match model.keys {
            None => ANY_KEYS.to_owned(),
            Some(1) => format!("with only 1 value of {}", fields.join(" and ")),
            Some(keys) => format!("with only {keys} values of {}", fields.join(" and ")),
        });
        let times = grid.map_or("at any times".to_owned(), |tick| format!("at times that are multiples of {tick}"));
        self.scope_with(!model.assumptions.is_empty(), keys, times)
    }

    fn scope_of_solver(&self, ignores_rounding: bool) -> String {
        let rounding = if ignores_rounding { "with exact arithmetic, " } else { "" };
        let keys = (!self.pattern.key.is_empty()).then(|| ANY_KEYS.to_owned());
        let rest = format!("with plain numbers that are not mixed with text, {rounding}at any times");
        self.scope_with(!self.settings.rules.assumptions().is_empty(), keys, rest)
    }

    fn scope_with(&self, is_assumed: bool, keys: Option<String>, rest: String) -> String {
        let mut parts =
            vec![format!("streams of any length{}", if is_assumed { " that keep the assumptions" } else { "" })];
        parts.extend(keys.into_iter().chain(["with single values and no lists".to_owned(), rest]));
        parts.extend(self.settings.rules.is_uncertain().then(|| "taking readings as exact".to_owned()));
        parts.extend(self.settings.premises.iter().cloned());
        parts.join(", ")
    }

    /// The smallest buffer that is proved safe. A larger one drops less, so it can be found by halving.
    fn cure(&self, prover: &mut Prover) -> Result<Option<Span>, VerifyError> {
        let Some((lateness, intake)) = self.deployment.disorder else { return Ok(None) };
        let Ok(model) = self.model(&self.leads()[0], self.settings.rules.assumptions()) else { return Ok(None) };
        let step = self.settings.tick.unwrap_or_else(|| common_tick(&model.durations(&ProofGoal::Match))).as_nanos();
        let delay = |steps: i64| Span::from_nanos(steps.saturating_mul(step)).min(lateness);
        let mut is_safe = |steps| {
            let deployment =
                Deployment { disorder: Some((lateness, Intake::MaxDelay(delay(steps)))), ..self.deployment.clone() };
            Ok::<_, VerifyError>(Self { deployment, ..*self }.answer_plainly(prover)?.verdict == Verdict::Impossible)
        };
        let mut faulty = if let Intake::MaxDelay(delay) = intake { delay.as_nanos() / step } else { -1 };
        let mut safe = lateness.as_nanos() / step + i64::from(lateness.as_nanos() % step != 0);
        if safe <= faulty || !is_safe(safe)? {
            return Ok(None);
        }
        // Mostly nothing less than the lateness will do, so that is tried first.
        let mut middle = safe - 1;
        while middle > faulty {
            *if is_safe(middle)? { &mut safe } else { &mut faulty } = middle;
            middle = faulty + (safe - faulty) / 2;
        }
        Ok(Some(delay(safe)))
    }

    /// Turns a proof into `vacuous` if the pattern cannot do without events that the assumptions forbid.
    fn check_vacuity(&self, prover: &mut Prover, answer: &mut Answer) -> Result<(), VerifyError> {
        let assumptions = self.settings.rules.assumptions();
        let model =
            SystemModel::new(self.settings, std::slice::from_ref(self.pattern), assumptions, Deployment::default());
        let Some(model) = model.ok().filter(|model| !model.assumptions.is_empty()) else { return Ok(()) };
        let durations = model.durations(&ProofGoal::Occurrence(Vec::new()));
        let tick = self.settings.tick.unwrap_or_else(|| common_tick(&durations));
        let (mut forbidden, mut starved) = (BTreeSet::new(), Vec::new());
        for pattern in model.feeders.iter().chain(&model.targets) {
            let mut occurs = Vec::new();
            for step in &pattern.steps {
                let truths = model.alphabet.truths(&step.guard.to_expr());
                let accepted = || {
                    model
                        .alphabet
                        .symbols
                        .iter()
                        .zip(&truths)
                        .map(|(it, &truth)| (truth != Truth::No).then_some(&it.origin))
                };
                let is_fed =
                    accepted().any(|it| matches!(it, Some(SymbolOrigin::Pattern(name)) if !starved.contains(&name)));
                let inputs: Vec<bool> = accepted().map(|origin| origin == Some(&SymbolOrigin::Input)).collect();
                // A condition that nothing satisfies is the pattern's fault, not the assumptions'.
                let is_unsatisfiable = accepted().all(|origin| origin.is_none());
                occurs.push(
                    is_fed || is_unsatisfiable || !prover.rules_out(&model, &ProofGoal::Occurrence(inputs), tick)?,
                );
            }
            if !can_finish(pattern, &occurs) {
                let lacking = pattern.steps.iter().zip(occurs).filter(|(_, occurs)| !occurs);
                forbidden.extend(lacking.map(|(step, _)| format!("`{}`", step.guard)));
                starved.push(&pattern.name);
            }
        }
        if starved.contains(&&self.pattern.name) {
            answer.verdict = Verdict::Vacuous;
            answer.scope = self.scope(&model, (!durations.is_empty()).then_some(tick));
            answer.reason =
                Some(format!("the assumptions forbid every {}", Vec::from_iter(forbidden).join(" and every ")));
        }
        Ok(())
    }
}

/// Whether some way through the automaton uses only the steps that `occurs` allows.
fn can_finish(pattern: &Pattern, occurs: &[bool]) -> bool {
    let mut stack: Vec<usize> = pattern.starts.iter().map(|link| link.to).collect();
    let mut seen = BTreeSet::new();
    while let Some(index) = stack.pop() {
        let position = &pattern.positions[index];
        if occurs[position.step] && seen.insert(index) {
            if !position.exits.is_empty() {
                return true;
            }
            stack.extend(position.links.iter().map(|link| link.to));
        }
    }
    false
}
