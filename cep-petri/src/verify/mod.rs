//! Verification of patterns.
//!
//! An [`inquiry`] turns a question into goals. For each, a [`model`] composes a net of [`stages`] over a finite
//! [`alphabet`], and [`decide`] searches it. A firing sequence is made into events by [`realise`], and counts
//! only once [`replay`] has seen the real engine do it.

mod alphabet;
mod answer;
mod decide;
mod deployment;
mod inquiry;
mod model;
mod reach;
mod realise;
mod replay;
mod schedules;
mod stages;
mod unfolding;

use std::{ops::ControlFlow, sync::Arc};

pub use answer::{Answer, Question, Verdict, Witness};
use cep_automata::{Rules, automaton::Pattern};
use cep_core::Span;
use decide::{Prover, common_tick};
use deployment::Deployment;
pub use deployment::{Intake, Schedule, Split};
use inquiry::Inquiry;
use reach::{Reach, Stop};

use crate::{
    check::{Limits, OnProgress, Progress},
    net::Net,
};

/// Why a question could not be put. A question that is too hard gets [`Verdict::Unknown`] instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// A setting makes no sense; the text says which and why.
    #[error("{0}")]
    Setting(String),
    /// The rules have no pattern of this name.
    #[error("there is no pattern `{0}`")]
    UnknownPattern(String),
    /// The whole net was asked for, and the limit named here is in the way.
    #[error("the net is too large to build: {0}")]
    NetTooLarge(String),
    /// The progress callback said to stop.
    #[error("cancelled")]
    Cancelled,
}

struct Settings {
    rules: Rules,
    deployment: Deployment,
    keys: Option<usize>,
    tick: Option<Span>,
    max_events: Option<usize>,
    limits: Limits,
    seed: u64,
}

/// Proves or refutes claims about the patterns of some rules, on the streams that keep their assumptions.
///
/// ```
/// use cep_automata::Rules;
/// use cep_core::Span;
/// use cep_petri::{Intake, Question, Verdict, Verifier};
///
/// let rules = Rules::parse(
///     "pattern Unchecked { match dose then no check then dose  by patient  within 2h }
///      assume never { match dose then no check then dose  by patient }",
/// )?;
/// assert_eq!(Verifier::new(&rules).ask("Unchecked", Question::Match)?.verdict(), Verdict::Impossible);
///
/// // But a check that comes late, and is dropped, raises a false alarm.
/// let half_an_hour = Span::from_secs(1800);
/// let mut verifier = Verifier::new(&rules).lateness(half_an_hour, Intake::MaxDelay(Span::ZERO));
/// let answer = verifier.ask("Unchecked", Question::FalsePositive)?;
/// assert_eq!(answer.witness().unwrap().events().len(), 3);
/// assert_eq!(answer.cure(), Some(half_an_hour));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Verifier<'a> {
    settings: Settings,
    on_progress: OnProgress<'a>,
}

impl<'a> Verifier<'a> {
    /// The states that one search may visit, unless [`limits`](Self::limits) says otherwise.
    pub const DEFAULT_MAX_STATES: u64 = 2_000_000;

    /// A verifier for one engine that gets its events in order.
    pub fn new(rules: &Rules) -> Self {
        let (rules, limits) = (rules.clone(), Limits::default().states(Self::DEFAULT_MAX_STATES));
        let deployment = Deployment::default();
        let settings = Settings { rules, deployment, keys: None, tick: None, max_events: None, limits, seed: 1 };
        Self { settings, on_progress: Box::new(|_| ControlFlow::Continue(())) }
    }

    /// Lets an event arrive after others that are up to `lateness` newer.
    pub fn lateness(mut self, lateness: impl Into<Span>, intake: Intake) -> Self {
        self.settings.deployment.disorder = Some((lateness.into(), intake));
        self
    }

    /// Shares the events among workers, after any sorting.
    pub fn split(mut self, split: Split) -> Self {
        self.settings.deployment.split = Some(split);
        self
    }

    /// Sets how the patterns take turns. Races are otherwise judged under [`Schedule::Concurrent`].
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.settings.deployment.schedule = Some(schedule);
        self
    }

    /// For races: a match uses up its events, and another pattern's later match that takes one is dropped.
    pub fn shared_consumption(mut self, consumes: bool) -> Self {
        self.settings.deployment.consumes = consumes;
        self
    }

    /// How many values a key field has, where one key cannot stand for all. The default is 2; 1 always means 1.
    pub fn keys(mut self, keys: usize) -> Self {
        self.settings.keys = Some(keys);
        self
    }

    /// The grid that times lie on. By default it is derived from the durations involved.
    pub fn tick(mut self, tick: impl Into<Span>) -> Self {
        self.settings.tick = Some(tick.into());
        self
    }

    /// Gives up, with [`Verdict::Unknown`], where streams longer than this would have to be searched.
    pub fn max_events(mut self, events: usize) -> Self {
        self.settings.max_events = Some(events);
        self
    }

    /// Sets the limits of each search.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Seeds the guessing of values for witnesses.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Calls `report` every thousand or so states of a search. It cancels by breaking.
    pub fn on_progress(self, report: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { on_progress: Box::new(report), ..self }
    }

    /// The questions that the settings raise: about faults if a deployment is described, and otherwise about matching.
    pub fn questions(&self) -> Vec<Question> {
        let Deployment { disorder, split, schedule, consumes } = &self.settings.deployment;
        let mut questions = Vec::new();
        if disorder.is_some() || split.is_some() {
            questions.extend([Question::FalsePositive, Question::FalseNegative]);
        }
        questions.extend((schedule.is_some() || *consumes).then_some(Question::Race));
        if questions.is_empty() { vec![Question::Match] } else { questions }
    }

    /// Asks those questions about every pattern.
    pub fn verify(&mut self) -> Result<Vec<Answer>, VerifyError> {
        let (rules, questions) = (self.settings.rules.clone(), self.questions());
        let pairs =
            rules.patterns().iter().flat_map(|pattern| questions.iter().map(move |&question| (pattern, question)));
        pairs.map(|(pattern, question)| self.ask(&pattern.name, question)).collect()
    }

    /// Asks one question about one pattern.
    pub fn ask(&mut self, pattern: &str, question: Question) -> Result<Answer, VerifyError> {
        let settings = &self.settings;
        let mut prover = Prover { settings, on_progress: &mut self.on_progress, states: 0 };
        Inquiry::new(settings, settings.checked_pattern(pattern)?, question).answer(&mut prover)
    }

    /// The net behind a question; for a race, that of its first possible cause.
    ///
    /// Its place `goal` can be marked whenever the answer, on its grid of times, is yes.
    pub fn net(&mut self, pattern: &str, question: Question) -> Result<Net, VerifyError> {
        let settings = &self.settings;
        let inquiry = Inquiry::new(settings, settings.checked_pattern(pattern)?, question);
        let lead = &inquiry.leads()[0];
        let model = inquiry.model(lead, settings.rules.assumptions()).map_err(VerifyError::NetTooLarge)?;
        let tick = settings.tick.unwrap_or_else(|| common_tick(&model.durations(&lead.goal)));
        let composed = model.compose(&lead.goal, tick, false).map_err(VerifyError::NetTooLarge)?;
        let mut reach = Reach::new(composed.net, settings.limits, None);
        loop {
            match reach.next_goal(&mut self.on_progress) {
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(Stop::Limit(limit)) => return Err(VerifyError::NetTooLarge(format!("it passes {limit}"))),
                Err(Stop::Cancelled | Stop::MaxEvents(_)) => return Err(VerifyError::Cancelled),
            }
        }
        reach.net.to_net(&format!("{pattern}: {question}")).map_err(|error| VerifyError::NetTooLarge(error.to_string()))
    }
}

impl Settings {
    /// A pattern to ask about, provided that the settings make sense.
    fn checked_pattern(&self, name: &str) -> Result<&Arc<Pattern>, VerifyError> {
        self.deployment.check()?;
        let problem = match (self.keys, self.tick) {
            (Some(keys), _) if !(1..=64).contains(&keys) => "the number of keys must be from 1 to 64",
            (_, Some(tick)) if tick <= Span::ZERO => "a tick must be longer than 0s",
            (_, Some(tick)) if !self.deployment.admits(tick) => "a slice must be a whole number of ticks long",
            (_, Some(tick)) if self.deployment.hides_disorder(tick) => {
                "with this tick no event can be late enough to matter, so a proof would say nothing; use a finer one"
            }
            _ => return self.rules.pattern(name).ok_or_else(|| VerifyError::UnknownPattern(name.to_owned())),
        };
        Err(VerifyError::Setting(problem.to_owned()))
    }
}
