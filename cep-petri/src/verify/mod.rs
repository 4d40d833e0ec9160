//! Verification of patterns.
//!
//! An [`inquiry`] turns a question into goals. For each, [`compose`] makes a net of [`stages`] from a [`model`] over a
//! finite [`alphabet`], and [`decide`] searches it, or an [`abstraction`] of it. A firing sequence is made into events by
//! [`realise`], and counts only once [`replay`] has seen the real engine do it.

mod abstraction;
mod alphabet;
mod answer;
mod compose;
mod coverage;
mod decide;
mod deployment;
mod inquiry;
mod model;
mod reach;
mod realise;
mod replay;
mod schedules;
mod stages;
mod time_scale;
mod unfolding;

use std::{ops::ControlFlow, sync::Arc};

pub use answer::{Answer, Question, Verdict, Witness};
use cep_automata::{Rules, automaton::Pattern, syntax::did_you_mean};
use cep_core::{Listener, Span};
use decide::{Prover, common_tick};
use deployment::Deployment;
pub use deployment::{Intake, Schedule, Split};
use inquiry::Inquiry;
use reach::{NetSearch, SearchCutoff};

use crate::{
    check::{SearchLimits, SearchProgress},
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
    #[error("there is no pattern `{name}`{}", .suggestion.as_ref().map_or(String::new(), |it| format!("; did you mean `{it}`?")))]
    #[non_exhaustive]
    UnknownPattern {
        /// The name asked for.
        name: String,
        /// A name that is close to it.
        suggestion: Option<String>,
    },
    /// The whole net was asked for, and the limit named here is in the way.
    #[error("the net is too large to build: {0}")]
    NetTooLarge(String),
    /// The progress callback said to stop.
    #[error("cancelled")]
    Cancelled,
}

#[derive(Clone, Debug)]
struct VerifierSettings {
    rules: Rules,
    premises: Vec<String>,
    deployment: Deployment,
    keys: Option<usize>,
    tick: Option<Span>,
    max_events: Option<usize>,
    limits: SearchLimits,
    seed: u64,
    listener: Listener<SearchProgress>,
}

/// Proves or refutes claims about the patterns of some rules, on the streams that keep their assumptions.
///
/// ```
/// # use cep_automata::Rules;
/// # use cep_core::Span;
/// # use cep_petri::{Intake, Question, Verdict, Verifier};
/// let rules = Rules::parse(
///     "pattern Unchecked { match dose then no check then dose  by patient  within 2h }
///      assume never { match dose then no check then dose  by patient }",
/// )?;
/// assert_eq!(Verifier::new(&rules).ask("Unchecked", Question::Match)?.verdict(), Verdict::Impossible);
///
/// // But a check that comes late, and is dropped, raises a false alarm.
/// let half_an_hour = Span::from_secs(1800);
/// let verifier = Verifier::new(&rules).lateness(half_an_hour, Intake::MaxDelay(Span::ZERO));
/// let answer = verifier.ask("Unchecked", Question::FalsePositive)?;
/// assert_eq!(answer.witness().unwrap().events().len(), 3);
/// assert_eq!(answer.cure(), Some(half_an_hour));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Verifier {
    settings: VerifierSettings,
}

impl Verifier {
    /// A verifier for one engine that gets its events in order.
    pub fn new(rules: &Rules) -> Self {
        let settings = VerifierSettings {
            rules: rules.with_fixed_parameters(),
            premises: coverage::premises(rules),
            deployment: Deployment::default(),
            keys: None,
            tick: None,
            max_events: None,
            limits: SearchLimits::new(500_000),
            seed: 0,
            listener: Listener::default(),
        };
        Self { settings }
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

    /// Gives up, with [`Verdict::Unknown`], on a net with more states than this; 500,000 by default.
    pub fn max_states(mut self, states: u64) -> Self {
        self.settings.limits = self.settings.limits.with_states(states);
        self
    }

    /// Gives up, with [`Verdict::Unknown`], on a net that takes more bytes than this; 4 GiB by default.
    pub fn max_memory(mut self, bytes: usize) -> Self {
        self.settings.limits.memory = bytes;
        self
    }

    /// Seeds the guessing of values for witnesses.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Calls `report` every thousand or so states of a search. It cancels by breaking.
    pub fn on_progress(mut self, report: impl FnMut(SearchProgress) -> ControlFlow<()> + Send + 'static) -> Self {
        self.settings.listener = Listener::new(report);
        self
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
    ///
    /// # Errors
    ///
    /// If a setting makes no sense, or the search is cancelled.
    pub fn verify(&self) -> Result<Vec<Answer>, VerifyError> {
        let about = |pattern| self.questions().into_iter().map(move |question| self.ask(pattern, question));
        self.settings.rules.pattern_names().flat_map(about).collect()
    }

    /// Asks one question about one pattern.
    ///
    /// # Errors
    ///
    /// As [`verify`](Self::verify), and if there is no such pattern.
    pub fn ask(&self, pattern: &str, question: Question) -> Result<Answer, VerifyError> {
        let settings = &self.settings;
        Inquiry::new(settings, settings.checked_pattern(pattern)?, question).answer(&mut Prover::new(settings))
    }

    /// The net behind a question; for a race, that of its first possible cause.
    ///
    /// Its place `goal` can be marked whenever the answer, on its grid of times, is yes.
    ///
    /// # Errors
    ///
    /// As [`ask`](Self::ask), and if the net is too large to build whole.
    pub fn net(&self, pattern: &str, question: Question) -> Result<Net, VerifyError> {
        let settings = &self.settings;
        let inquiry = Inquiry::new(settings, settings.checked_pattern(pattern)?, question);
        let lead = &inquiry.leads()[0];
        coverage::check_modelled(&lead.targets).map_err(VerifyError::Setting)?;
        let model = inquiry.model(lead, settings.rules.assumptions()).map_err(VerifyError::NetTooLarge)?;
        let tick = settings.tick.unwrap_or_else(|| common_tick(&model.durations(&lead.goal)));
        let composed = model.compose(&lead.goal, tick, false).map_err(VerifyError::NetTooLarge)?;
        let mut reach = NetSearch::new(composed.net, settings.limits, None);
        loop {
            match reach.next_goal(&|progress| settings.listener.tell(progress)) {
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(SearchCutoff::Limit(limit)) => return Err(VerifyError::NetTooLarge(format!("it passes {limit}"))),
                Err(SearchCutoff::Cancelled) => return Err(VerifyError::Cancelled),
            }
        }
        reach.net.to_net(&format!("{pattern}: {question}")).map_err(|error| VerifyError::NetTooLarge(error.to_string()))
    }
}

impl VerifierSettings {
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
            _ => {
                return self.rules.pattern(name).ok_or_else(|| VerifyError::UnknownPattern {
                    name: name.to_owned(),
                    suggestion: did_you_mean(name, self.rules.pattern_names()).map(str::to_owned),
                });
            }
        };
        Err(VerifyError::Setting(problem.to_owned()))
    }
}
