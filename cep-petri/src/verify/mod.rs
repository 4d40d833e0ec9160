//! Verification of patterns.
//!
//! An [`inquiry`] turns a question into goals. For each, [`compose`] makes a net of [`stages`] from a [`model`] over a
//! finite [`alphabet`], and [`decide`] searches it, or an [`abstraction`] of it. A firing sequence is made into events by
//! [`realise`], and counts only once [`replay`] has seen the real engine do it.
//!
//! Where conditions compute, or read other events, the inquiry also has [`solve`] try. That [`reasoning`] encodes
//! patterns on [`symbolic`] events, for a [`solver`] of linear arithmetic and regular languages.

mod abstraction;
mod alphabet;
mod answer;
mod compose;
mod coverage;
mod dead_rules;
mod decide;
mod deployment;
mod inquiry;
mod model;
mod open_values;
mod reach;
mod realise;
mod reasoning;
mod redundancy;
mod replay;
mod schedules;
mod settings;
mod solve;
mod solver;
mod stages;
mod symbolic;
mod test_cases;
mod time_scale;
mod unfolding;
mod values;

use std::ops::ControlFlow;

pub use answer::{Answer, Question, Summary, Verdict, Witness};
use cep_automata::Rules;
use cep_core::{Listener, Span};
pub use dead_rules::{DeadRule, dead_rules};
use decide::{Prover, common_tick};
use deployment::Deployment;
pub use deployment::{Intake, Schedule, Split};
use inquiry::Inquiry;
use reach::{NetSearch, SearchCutoff};
use reasoning::Subject;
use settings::VerifierSettings;
pub use test_cases::WrittenTests;

use crate::{check::SearchProgress, net::Net};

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
    /// With their parameters still in them.
    written: Rules,
}

impl Verifier {
    /// A verifier for one engine that gets its events in order.
    pub fn new(rules: &Rules) -> Self {
        Self { settings: VerifierSettings::new(rules), written: rules.clone() }
    }

    /// Compares each pattern with its namesake in older rules, which raises [`Question::Added`] and [`Question::Lost`].
    ///
    /// ```
    /// # use cep_automata::Rules;
    /// # use cep_petri::{Verdict, Verifier};
    /// let old = Rules::parse("pattern Rise { match a: T then T(v > a.v + 10)  within 5m }")?;
    /// let new = Rules::parse("pattern Rise { match a: T then T(v > a.v + 10)  within 10m }")?;
    /// let [added, lost] = &Verifier::new(&new).against(&old).verify()?[..] else { unreachable!() };
    /// assert_eq!([added.verdict(), lost.verdict()], [Verdict::Possible, Verdict::Impossible]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn against(mut self, old: &Rules) -> Self {
        let own = coverage::premises(&self.written);
        let others = coverage::premises(old).into_iter().filter(|premise| !own.contains(premise));
        self.settings.premises = own.iter().cloned().chain(others.map(|it| format!("{it} in the old rules"))).collect();
        self.settings.old = Some(settings::settled(old));
        self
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

    /// The questions that the settings raise: about changes and faults if there are old rules or a deployment, and
    /// otherwise about matching.
    pub fn questions(&self) -> Vec<Question> {
        let Deployment { disorder, split, schedule, consumes } = &self.settings.deployment;
        let mut questions = Vec::from_iter(self.settings.old.iter().flat_map(|_| [Question::Added, Question::Lost]));
        if disorder.is_some() || split.is_some() {
            questions.extend([Question::FalsePositive, Question::FalseNegative]);
        }
        questions.extend((schedule.is_some() || *consumes).then_some(Question::Race));
        if questions.is_empty() { vec![Question::Match] } else { questions }
    }

    /// The patterns that they are asked about: all, or those that the old rules have too.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        let is_paired = |name: &&str| self.settings.old.as_ref().is_none_or(|old| old.pattern(name).is_some());
        self.settings.rules.pattern_names().filter(is_paired)
    }

    /// The patterns that only the new rules have, and those that only the old have.
    pub fn unpaired(&self) -> [Vec<&str>; 2] {
        let Some(old) = &self.settings.old else { return Default::default() };
        let new = &self.settings.rules;
        [(new, old), (old, new)]
            .map(|(own, other)| own.pattern_names().filter(|it| other.pattern(it).is_none()).collect())
    }

    /// Asks those questions about those patterns.
    ///
    /// # Errors
    ///
    /// If a setting makes no sense, or the search is cancelled.
    pub fn verify(&self) -> Result<Vec<Answer>, VerifyError> {
        let about = |pattern| self.questions().into_iter().map(move |question| self.ask(pattern, question));
        self.patterns().flat_map(about).collect()
    }

    /// Asks one question about one pattern.
    ///
    /// # Errors
    ///
    /// As [`verify`](Self::verify), and if there is no such pattern.
    pub fn ask(&self, pattern: &str, question: Question) -> Result<Answer, VerifyError> {
        let settings = &self.settings;
        let mut answer = self.inquiry(pattern, question)?.answer(&mut Prover::new(settings))?;
        if let (Question::Match, Some(witness)) = (question, &answer.witness) {
            answer.covered_by = redundancy::covering(settings, settings.checked_pattern(pattern)?, witness)?;
        }
        Ok(answer)
    }

    fn inquiry(&self, name: &str, question: Question) -> Result<Inquiry<'_>, VerifyError> {
        let (pattern, problem) = (self.settings.checked_pattern(name)?, |text| VerifyError::Setting(text));
        let old = match (question, &self.settings.old) {
            (Question::Added | Question::Lost, None) => {
                return Err(problem("there are no old rules to compare with".into()));
            }
            (Question::Added | Question::Lost, Some(rules)) => {
                let lacking = || problem(format!("the old rules have no pattern `{name}`"));
                Some(Subject { rules, pattern: rules.pattern(name).ok_or_else(lacking)? })
            }
            _ => None,
        };
        Ok(Inquiry::new(&self.settings, pattern, question, old))
    }

    /// Writes `test` blocks for a pattern: a match, and a near miss for each condition, window and absence.
    ///
    /// # Errors
    ///
    /// As [`ask`](Self::ask), and if the rules are uncertain.
    pub fn tests(&self, pattern: &str) -> Result<WrittenTests, VerifyError> {
        test_cases::write(&self.settings, &self.written, pattern)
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
        let inquiry = self.inquiry(pattern, question)?;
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
