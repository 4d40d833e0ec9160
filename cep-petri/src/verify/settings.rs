//! What a verifier has been told.

use std::sync::Arc;

use cep_automata::{Rules, automaton::Pattern, syntax::did_you_mean};
use cep_core::{Listener, Span};

use super::{VerifyError, deployment::Deployment};
use crate::check::{SearchLimits, SearchProgress};

/// What the solver may spend on one proof, and again on one witness. It comes to about a second.
const WORK: u64 = 4_000_000;

#[derive(Clone, Debug)]
pub struct VerifierSettings {
    pub rules: Rules,
    /// The rules that they are compared with.
    pub old: Option<Rules>,
    pub premises: Vec<String>,
    pub deployment: Deployment,
    pub keys: Option<usize>,
    pub tick: Option<Span>,
    pub max_events: Option<usize>,
    pub limits: SearchLimits,
    pub work: u64,
    pub seed: u64,
    pub listener: Listener<SearchProgress>,
}

/// Rules as they are reasoned about: with their parameters' values in place, and an empty table where there is none.
pub fn settled(rules: &Rules) -> Rules {
    let unread =
        rules.tables().filter(|(_, rows)| rows.is_none()).filter_map(|(schema, _)| schema.builder().finish().ok());
    unread.fold(rules.clone(), |rules, empty| rules.with_table(empty).unwrap_or(rules)).with_fixed_parameters()
}

fn find<'a>(rules: &'a Rules, name: &str) -> Result<&'a Arc<Pattern>, VerifyError> {
    rules.pattern(name).ok_or_else(|| VerifyError::UnknownPattern {
        name: name.to_owned(),
        suggestion: did_you_mean(name, rules.pattern_names()).map(str::to_owned),
    })
}

impl VerifierSettings {
    pub fn new(rules: &Rules) -> Self {
        Self {
            rules: settled(rules),
            old: None,
            premises: super::coverage::premises(rules),
            deployment: Deployment::default(),
            keys: None,
            tick: None,
            max_events: None,
            limits: SearchLimits::new(500_000),
            work: WORK,
            seed: 0,
            listener: Listener::default(),
        }
    }

    /// The same, for a question on the side that is worth a glance at most.
    pub fn hasty(&self) -> Self {
        Self { limits: self.limits.with_states(self.limits.states.min(5_000)), work: WORK / 16, ..self.clone() }
    }

    /// A pattern to ask about, provided that the settings make sense.
    pub fn checked_pattern(&self, name: &str) -> Result<&Arc<Pattern>, VerifyError> {
        self.deployment.check()?;
        let problem = match (self.keys, self.tick) {
            (Some(keys), _) if !(1..=64).contains(&keys) => "the number of keys must be from 1 to 64",
            (_, Some(tick)) if tick <= Span::ZERO => "a tick must be longer than 0s",
            (_, Some(tick)) if !self.deployment.admits(tick) => "a slice must be a whole number of ticks long",
            (_, Some(tick)) if self.deployment.hides_disorder(tick) => {
                "with this tick no event can be late enough to matter, so a proof would say nothing; use a finer one"
            }
            _ => return find(&self.rules, name),
        };
        Err(VerifyError::Setting(problem.to_owned()))
    }
}
