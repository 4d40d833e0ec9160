//! What is forecast, and from what.

use std::{collections::BTreeMap, fmt, sync::Arc};

use cep_automata::{Rules, automaton::Pattern};
use cep_core::{FieldKind, InputField, Kind, Text, version_1};
use cep_runtime::Progress;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{
    Goal, Horizon, ModelError,
    features::{FeatureLayout, FeatureOrigin, SourceKind},
    waiting::Transitions,
};

/// A pattern, a horizon, a goal and the features to learn from. A model and all that replace it share one.
/// Clones are cheap.
#[derive(Clone, PartialEq)]
pub struct Task(Arc<TaskDefinition>);

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskDefinition {
    #[serde(deserialize_with = "crate::version_1::source")]
    pub source: String,
    pub pattern: String,
    pub fingerprint: String,
    /// The names of the `by` fields.
    pub key: Vec<Text>,
    pub horizon: Horizon,
    pub goal: Goal,
    pub layout: FeatureLayout,
    /// The values of the matcher's progress, in words.
    pub states: Vec<String>,
    /// The minterms, in words.
    pub minterms: Vec<String>,
    /// A checksum of what the numbers of those states and minterms stand for, which another release may change.
    pub numbering: u32,
    /// There if the pattern is exactly a finite automaton.
    pub transitions: Option<Transitions>,
}

impl Task {
    /// `progress` is how a matcher that watches the pattern tells its partial matches apart.
    pub(crate) fn new(
        rules: &Rules,
        pattern: &Pattern,
        progress: &Progress,
        (horizon, goal): (Horizon, Goal),
        layout: FeatureLayout,
    ) -> Self {
        let (states, minterms) = (0..progress.states() as u32, 0..progress.minterms());
        let transitions = progress.dfa().map(|dfa| Transitions {
            next: states
                .clone()
                .flat_map(|state| minterms.clone().map(move |minterm| dfa.next(state, minterm)))
                .collect(),
            is_accepting: states.clone().map(|state| dfa.is_accepting(state)).collect(),
        });
        let describe = |minterm| progress.alphabet().map_or("any event".to_owned(), |all| all.describe(minterm));
        Self(Arc::new(TaskDefinition {
            source: rules.source().to_owned(),
            pattern: pattern.name.to_string(),
            fingerprint: fingerprint(rules, &pattern.name),
            key: pattern.key.iter().map(|field| field.name.clone()).collect(),
            horizon,
            goal,
            layout,
            states: states.map(|state| progress.describe(state)).collect(),
            minterms: minterms.map(describe).collect(),
            numbering: progress.layout(),
            transitions,
        }))
    }

    /// The text of the rules that it was made from, for `Rules::parse`.
    pub fn source(&self) -> &str {
        &self.0.source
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
    #[doc(hidden)]
    pub fn check(&self, rules: &Rules) -> Result<(), ModelError> {
        let (today, saved) = (fingerprint(rules, self.pattern()), self.0.fingerprint.as_str());
        if today == saved || version_1::fingerprint(&today, saved).as_str() == saved {
            return Ok(());
        }
        Err(ModelError::OtherRules { pattern: self.pattern().to_owned() })
    }

    /// The fields of the input that the features read, for `ReadOptions::fields`.
    pub fn fields(&self) -> Vec<InputField> {
        let mut fields = BTreeMap::new();
        for source in &self.layout().sources {
            let kind = match (&source.origin, &source.kind) {
                (FeatureOrigin::Field(_), SourceKind::Number) => Some(Kind::Float),
                (FeatureOrigin::Field(_), SourceKind::Flag) => Some(Kind::Bool),
                _ => None,
            };
            for name in &source.inputs {
                let known: &mut Option<Kind> = fields.entry(name.clone()).or_default();
                *known = known.or(kind);
            }
        }
        let fields = fields.into_iter().map(|(name, kind)| {
            let kinds = kind.map(|kind| FieldKind { event_type: None, kind, is_declared: false });
            InputField {
                is_key: self.0.key.contains(&name),
                is_joined: false,
                name,
                kinds: kinds.into_iter().collect(),
            }
        });
        fields.collect()
    }

    #[inline]
    pub(crate) fn definition(&self) -> &TaskDefinition {
        &self.0
    }

    #[inline]
    pub(crate) fn layout(&self) -> &FeatureLayout {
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

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TaskDefinition { pattern, horizon, goal, .. } = &*self.0;
        (f.debug_struct("Task").field("pattern", pattern).field("horizon", horizon).field("goal", goal))
            .finish_non_exhaustive()
    }
}

#[doc(hidden)]
impl Serialize for Task {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

#[doc(hidden)]
impl<'de> Deserialize<'de> for Task {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let definition = TaskDefinition::deserialize(deserializer)?;
        let (states, minterms) = (definition.states.len(), definition.minterms.len());
        let is_whole = |automaton: &Transitions| {
            automaton.is_accepting.len() == states
                && automaton.next.len() == states * minterms
                && automaton.next.iter().all(|&state| (state as usize) < states)
        };
        let is_sound =
            states * minterms > 0 && !definition.horizon.is_empty() && definition.transitions.iter().all(is_whole);
        if !is_sound {
            return Err(D::Error::custom("its automaton or its horizon makes no sense"));
        }
        Ok(Self(Arc::new(definition)))
    }
}

/// The same for two rules files in which a pattern, and those that it is built on, mean the same.
fn fingerprint(rules: &Rules, pattern: &str) -> String {
    let mut parts: Vec<_> =
        rules.subset(&[pattern]).patterns().iter().map(|pattern| pattern.fingerprint.clone()).collect();
    parts.sort_unstable();
    parts.join("\n")
}
