//! Turns a question into goals, and their outcomes into an answer.

use std::{collections::BTreeSet, sync::Arc};

use cep_automata::automaton::Pattern;
use cep_core::{Span, Text};

use super::{
    Answer, Intake, Question, Schedule, Verdict, VerifierSettings, VerifyError,
    alphabet::{SymbolOrigin, Truth},
    decide::{GoalOutcome, Prover, common_tick},
    deployment::Deployment,
    model::{ProofGoal, SystemModel, feeders, key_fields},
    replay::Replay,
    schedules::merges,
    stages::view::ignores_other_events,
};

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
}

impl<'a> Inquiry<'a> {
    pub fn new(settings: &'a VerifierSettings, pattern: &'a Arc<Pattern>, question: Question) -> Self {
        let Deployment { disorder, split, schedule, consumes } = settings.deployment.clone();
        let deployment = match question {
            Question::Match => Deployment::default(),
            Question::Race => Deployment { schedule, consumes, ..Deployment::default() },
            Question::FalsePositive | Question::FalseNegative => {
                Deployment { disorder, split, ..Deployment::default() }
            }
        };
        Self { settings, pattern, question, deployment }
    }

    /// Never empty. The answer is "no" if none can be reached.
    pub fn leads(&self) -> Vec<Lead> {
        let own = |goal, lagging| Lead { goal, targets: vec![self.pattern.clone()], lagging };
        match self.question {
            Question::Match => return vec![own(ProofGoal::Match, Vec::new())],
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
        let model = SystemModel::new(self.settings, &lead.targets, assumptions, self.deployment.clone())?;
        Ok(SystemModel { lagging: lead.lagging.clone(), ..model })
    }

    pub fn answer(&self, prover: &mut Prover) -> Result<Answer, VerifyError> {
        let mut answer = self.answer_plainly(prover)?;
        prover.economise();
        match answer.verdict {
            Verdict::Possible => answer.cure = self.cure(prover)?,
            Verdict::Impossible => self.check_vacuity(prover, &mut answer)?,
            _ => {}
        }
        answer.states = prover.states;
        Ok(answer)
    }

    fn answer_plainly(&self, prover: &mut Prover) -> Result<Answer, VerifyError> {
        let replay = Replay::new(&self.settings.rules, self.pattern, self.question, &self.deployment);
        let mut answers = Vec::new();
        for lead in self.leads() {
            let answer = self.follow(&lead, &replay, prover)?;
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
        Answer { pattern, question, verdict, scope, reason, limit: None, witness: None, cure: None, states: 0 }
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
                let reason = (!is_shortest).then(|| "a shorter witness may exist".to_owned());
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
        let mut parts = vec![match model.assumptions.len() {
            0 => "streams of any length".to_owned(),
            _ => "streams of any length that keep the assumptions".to_owned(),
        }];
        let fields: Vec<_> = model.key_fields.iter().map(|field| format!("`{field}`")).collect();
        parts.extend((!fields.is_empty()).then(|| match model.keys {
            None => "with any number of keys".to_owned(),
            Some(1) => format!("with only 1 value of {}", fields.join(" and ")),
            Some(keys) => format!("with only {keys} values of {}", fields.join(" and ")),
        }));
        parts.push("with single values and no lists".to_owned());
        parts.push(grid.map_or("at any times".to_owned(), |tick| format!("at times that are multiples of {tick}")));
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
