//! What is forecast, and from what.

use std::{collections::BTreeMap, sync::Arc};

use cep_automata::Rules;
use cep_core::{Kind, Text};
use serde::{Deserialize, Serialize};

use crate::{
    Goal, Horizon, ModelError,
    features::{Layout, Origin, SourceKind},
    waiting::Transitions,
};

/// A pattern, a horizon, a goal and the features to learn from. A model and all that replace it share one.
/// Clones are cheap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Arc<Definition>", into = "Arc<Definition>")]
pub struct Task(Arc<Definition>);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub rules: String,
    pub pattern: String,
    pub fingerprint: String,
    /// The names of the `by` fields.
    pub key: Vec<Text>,
    pub horizon: Horizon,
    pub goal: Goal,
    pub layout: Layout,
    /// The values of the matcher's progress, in words.
    pub states: Vec<String>,
    /// The minterms, in words.
    pub minterms: Vec<String>,
    /// There if the pattern is exactly a finite automaton.
    pub transitions: Option<Transitions>,
}

impl Task {
    pub(crate) fn new(definition: Definition) -> Self {
        Self(Arc::new(definition))
    }

    /// The text of the rules.
    pub fn rules(&self) -> &str {
        &self.0.rules
    }

    /// The name of the pattern.
    #[inline]
    pub fn pattern(&self) -> &str {
        &self.0.pattern
    }

    /// How far ahead forecasts look.
    #[inline]
    pub fn horizon(&self) -> Horizon {
        self.0.horizon
    }

    /// What training tunes for.
    pub fn goal(&self) -> Goal {
        self.0.goal
    }

    /// Checks that these rules give the pattern the meaning that it had in training.
    pub fn check(&self, rules: &Rules) -> Result<(), ModelError> {
        if fingerprint(rules, self.pattern()) == self.0.fingerprint {
            return Ok(());
        }
        Err(ModelError::OtherRules { pattern: self.pattern().to_owned() })
    }

    /// The fields of the input that the features read, each with the kind that it should hold if that is known.
    /// `Float` stands for any number.
    pub fn fields(&self) -> Vec<(Text, Option<Kind>)> {
        let mut fields = BTreeMap::new();
        for source in &self.layout().sources {
            let kind = match (&source.origin, &source.kind) {
                (Origin::Field(_), SourceKind::Number) => Some(Kind::Float),
                (Origin::Field(_), SourceKind::Flag) => Some(Kind::Bool),
                _ => None,
            };
            for name in &source.inputs {
                let known: &mut Option<Kind> = fields.entry(name.clone()).or_default();
                *known = known.or(kind);
            }
        }
        fields.into_iter().collect()
    }

    #[inline]
    pub(crate) fn definition(&self) -> &Definition {
        &self.0
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    pub(crate) fn states(&self) -> usize {
        self.0.states.len()
    }

    pub(crate) fn minterms(&self) -> usize {
        self.0.minterms.len()
    }

    pub(crate) fn transitions(&self) -> Option<&Transitions> {
        self.0.transitions.as_ref()
    }
}

impl From<Task> for Arc<Definition> {
    fn from(task: Task) -> Self {
        task.0
    }
}

impl TryFrom<Arc<Definition>> for Task {
    type Error = &'static str;

    fn try_from(definition: Arc<Definition>) -> Result<Self, Self::Error> {
        let (states, minterms) = (definition.states.len(), definition.minterms.len());
        let is_whole = |automaton: &Transitions| {
            automaton.is_accepting.len() == states
                && automaton.next.len() == states * minterms
                && automaton.next.iter().all(|&state| (state as usize) < states)
        };
        let is_sound =
            states * minterms > 0 && !definition.horizon.is_empty() && definition.transitions.iter().all(is_whole);
        if is_sound { Ok(Self(definition)) } else { Err("its automaton or its horizon makes no sense") }
    }
}

/// The same for two rule files in which a pattern, and those that it is built on, mean the same.
pub(crate) fn fingerprint(rules: &Rules, pattern: &str) -> String {
    let mut parts: Vec<_> =
        rules.subset(&[pattern]).patterns().iter().map(|pattern| pattern.fingerprint.clone()).collect();
    parts.sort_unstable();
    parts.join("\n")
}
