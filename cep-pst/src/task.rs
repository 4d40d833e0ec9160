//! What is forecast, and from what.

use std::{collections::BTreeMap, fmt, sync::Arc};

use cep_automata::{Rules, automaton::Pattern};
use cep_core::{FieldKind, InputField, Kind, Span, Text, version_1};
use cep_runtime::Progress;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{
    Goal, Horizon, ModelError,
    features::{FeatureLayout, FeatureOrigin, SourceKind},
    pace::Pace,
    transitions::Transitions,
    version_1::added,
};

/// A pattern, a horizon, a goal and the features to learn from. A model and all that replace it share one.
/// Clones are cheap.
#[derive(Clone)]
pub struct Task(Arc<(TaskDefinition, Pace)>);

/// Two trainings on one stream measure a slightly different pace, and their models can still replace each other.
impl PartialEq for Task {
    fn eq(&self, other: &Self) -> bool {
        self.definition() == other.definition()
    }
}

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
        pace: Pace,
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
        let definition = TaskDefinition {
            source: rules.source_with_values(),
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
        };
        Self(Arc::new((definition, pace)))
    }

    /// The text of the rules that it was made from, for `Rules::parse`. Each parameter has the value that it had in training.
    pub fn source(&self) -> &str {
        &self.definition().source
    }

    /// The name of the pattern.
    #[inline]
    pub fn pattern(&self) -> &str {
        &self.definition().pattern
    }

    /// How far ahead forecasts look.
    #[inline]
    pub fn horizon(&self) -> Horizon {
        self.definition().horizon
    }

    /// What training tunes for.
    pub fn goal(&self) -> Goal {
        self.definition().goal
    }

    /// The silence after which a key counts as having stopped for good, so that its open forecasts are misses. Training infers
    /// it where the horizon is in events, many keys stop, and the pattern has no `idle` to say so.
    #[inline]
    pub fn inferred_idle(&self) -> Option<Span> {
        self.pace().inferred_idle
    }

    /// Checks that these rules give the pattern the meaning that it had in training.
    #[doc(hidden)]
    pub fn check(&self, rules: &Rules) -> Result<(), ModelError> {
        let (today, saved) = (fingerprint(rules, self.pattern()), self.definition().fingerprint.as_str());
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
                is_key: self.definition().key.contains(&name),
                is_joined: false,
                name,
                kinds: kinds.into_iter().collect(),
            }
        });
        fields.collect()
    }

    #[inline]
    pub(crate) fn definition(&self) -> &TaskDefinition {
        &self.0.0
    }

    #[inline]
    pub(crate) fn pace(&self) -> &Pace {
        &self.0.1
    }

    /// Whether a matcher numbers the pattern's states and minterms as it did in training.
    pub(crate) fn is_of(&self, progress: &Progress) -> bool {
        (progress.layout(), progress.states(), progress.minterms(), progress.dfa().is_some())
            == (self.definition().numbering, self.states(), self.minterms(), self.transitions().is_some())
    }

    #[inline]
    pub(crate) fn layout(&self) -> &FeatureLayout {
        &self.definition().layout
    }

    pub(crate) fn states(&self) -> usize {
        self.definition().states.len()
    }

    pub(crate) fn minterms(&self) -> usize {
        self.definition().minterms.len()
    }

    pub(crate) fn transitions(&self) -> Option<&Transitions> {
        self.definition().transitions.as_ref()
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TaskDefinition { pattern, horizon, goal, .. } = self.definition();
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
        #[derive(Deserialize)]
        struct Saved(TaskDefinition, #[serde(deserialize_with = "added")] Pace);

        let Saved(definition, pace) = Saved::deserialize(deserializer)?;
        let (states, minterms) = (definition.states.len(), definition.minterms.len());
        let is_whole = |automaton: &Transitions| {
            automaton.is_accepting.len() == states
                && automaton.next.len() == states * minterms
                && automaton.next.iter().all(|&state| (state as usize) < states)
        };
        let is_sound = states * minterms > 0
            && !definition.horizon.is_empty()
            && definition.transitions.iter().all(is_whole)
            && definition.layout.dynamics.fits(&definition.layout.sources, minterms);
        if !is_sound {
            return Err(D::Error::custom("its automaton or its horizon makes no sense"));
        }
        Ok(Self(Arc::new((definition, pace))))
    }
}

/// The same for two rules files in which a pattern, and those that it is built on, mean the same.
fn fingerprint(rules: &Rules, pattern: &str) -> String {
    let mut parts: Vec<_> =
        rules.subset(&[pattern]).patterns().iter().map(|pattern| pattern.fingerprint.clone()).collect();
    parts.sort_unstable();
    parts.join("\n")
}
