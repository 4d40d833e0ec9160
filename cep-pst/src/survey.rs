//! Decides which features to offer the alphabet, from the pattern and a first look at the events.

use std::collections::{BTreeMap, BTreeSet};

use cep_automata::{Rules, automaton::Pattern};
use cep_core::{
    Kind, Schema, Text, Value,
    expr::{Expr, Op},
};
use cep_runtime::{Match, Observation, Sink};

use crate::{
    TrainError,
    features::{FeatureLayout, FeatureOrigin, FeatureSource, MAX_CATEGORIES, SourceKind, category},
};

/// The most fields and expressions that features are made from.
const MAX_SOURCES: usize = 512;

/// What the alphabet is made from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Features {
    /// A tree learned over the numbers, truth values and categories in the events, the numbers that the pattern
    /// computes, their changes and recent averages, the times, and the automaton's state.
    #[default]
    Auto,
    /// Nothing: the symbols are the pattern's own minterms, as in Wayeb.
    None,
    /// These expressions about one event. If all are conditions, each combination of them is a symbol;
    /// otherwise a tree is learned over them.
    Picked(Vec<String>),
}

/// A sink that notes what the fields and some expressions hold.
pub(crate) struct FieldSurvey<'a> {
    pattern: &'a Pattern,
    features: &'a Features,
    /// Each with its text.
    expressions: Vec<(String, Expr, FieldContents)>,
    fields: Vec<FieldContents>,
    places: BTreeMap<Text, usize>,
    /// The last event's schema, and the place of each of its fields.
    latest: (Schema, Vec<usize>),
}

#[derive(Default)]
struct FieldContents {
    kinds: BTreeSet<Kind>,
    /// Whether some text spells no number.
    has_words: bool,
    last: Value,
    /// Collected until there are too many.
    categories: BTreeSet<Text>,
}

impl FieldContents {
    fn note(&mut self, value: Value) {
        if value.kind() != self.last.kind() {
            self.kinds.extend(value.kind());
        }
        if self.categories.len() <= MAX_CATEGORIES && value != self.last {
            self.categories.extend(category(&value));
        }
        self.has_words = self.has_words || value.as_str().is_some() && value.number().is_none();
        self.last = value;
    }

    /// The way to read such values, if there is one. A number that names a key has no order.
    fn kind(&self, is_key: bool) -> Option<SourceKind> {
        let are_all = |test: fn(&Kind) -> bool| self.kinds.iter().all(test);
        if self.kinds.is_empty() || self.kinds.contains(&Kind::Time) {
            None
        } else if are_all(|kind| *kind == Kind::Bool) {
            Some(SourceKind::Flag)
        } else if are_all(|kind| kind.is_number() || *kind == Kind::Duration) && !is_key {
            Some(SourceKind::Number)
        } else if self.categories.len() <= MAX_CATEGORIES {
            Some(SourceKind::Category(self.categories.iter().cloned().collect()))
        } else {
            // A few numerals are probably codes, but many are numbers that came as text.
            let are_numerals = !self.has_words && are_all(|kind| kind.is_number() || *kind == Kind::Text);
            (are_numerals && !is_key).then_some(SourceKind::Number)
        }
    }
}

impl<'a> FieldSurvey<'a> {
    pub fn new(rules: &Rules, pattern: &'a Pattern, features: &'a Features) -> Result<Self, TrainError> {
        let texts = match features {
            Features::Auto => computed_parts(rules, pattern),
            Features::None => Vec::new(),
            Features::Picked(texts) => texts.iter().map(|text| text.trim().to_owned()).collect(),
        };
        let compile = |text: String| rules.expression(&text).map(|expr| (text, expr, FieldContents::default()));
        let expressions = texts.into_iter().map(compile).collect::<Result<_, _>>()?;
        Ok(Self {
            pattern,
            features,
            expressions,
            fields: Vec::new(),
            places: BTreeMap::new(),
            latest: Default::default(),
        })
    }

    /// The features, without those that read an ignored field. `inputs` are the fields of the input.
    pub fn layout(self, inputs: &[Text], ignored: &[Text]) -> Result<FeatureLayout, TrainError> {
        let known: BTreeSet<&Text> = inputs.iter().chain(self.places.keys()).collect();
        let check = |name: &Text, purpose: String| {
            let listed = || known.iter().map(ToString::to_string).collect();
            known.contains(name).then_some(()).ok_or_else(|| TrainError::NoField {
                name: name.to_string(),
                purpose,
                known: listed(),
            })
        };
        ignored.iter().try_for_each(|name| check(name, "to ignore".to_owned()))?;
        let source = |origin, reads: &[Text], kind| FeatureSource {
            origin,
            inputs: reads.iter().filter(|name| inputs.contains(name)).cloned().collect(),
            kind,
        };

        let is_auto = *self.features == Features::Auto;
        let mut sources = Vec::new();
        for (name, &place) in self.places.iter().filter(|(name, _)| is_auto && !ignored.contains(name)) {
            let kind = self.fields[place].kind(self.pattern.key.iter().any(|field| field.name == *name));
            sources
                .extend(kind.map(|kind| source(FeatureOrigin::Field(name.clone()), std::slice::from_ref(name), kind)));
        }
        for (text, expr, contents) in &self.expressions {
            let reads = fields_of(expr);
            let fault = |fault| TrainError::Feature { expression: text.clone(), fault };
            if !is_auto {
                reads.iter().try_for_each(|name| check(name, format!("for the feature `{text}`")))?;
            }
            let kind = match (contents.kind(false), reads.iter().any(|name| ignored.contains(name))) {
                (Some(SourceKind::Number), false) => SourceKind::Number,
                _ if is_auto => continue,
                (_, true) => return Err(fault("reads a field that is to be ignored")),
                (Some(SourceKind::Flag), _) => SourceKind::Predicate,
                (Some(categories), _) => categories,
                (None, _) if contents.kinds.is_empty() => return Err(fault("is missing for every training event")),
                (None, _) => return Err(fault("is not a number, a condition or one of at most 32 categories")),
            };
            sources.push(source(FeatureOrigin::Expression(text.clone()), &reads, kind));
        }
        if sources.len() > MAX_SOURCES {
            return Err(TrainError::TooManyFeatures { count: sources.len(), limit: MAX_SOURCES });
        }
        Ok(FeatureLayout { sources, has_circumstances: is_auto })
    }
}

impl Sink for FieldSurvey<'_> {
    fn on_match(&mut self, _: Match<'_>) {}

    fn on_observation(&mut self, observation: &Observation<'_>) {
        let event = observation.event();
        if !self.latest.0.is_clone_of(event.schema()) {
            let place = |name: &Text| {
                let count = self.places.len();
                *self.places.entry(name.clone()).or_insert(count)
            };
            self.latest = (event.schema().clone(), event.schema().names().iter().map(place).collect());
            self.fields.resize_with(self.places.len(), FieldContents::default);
        }
        for (field, &place) in self.latest.1.iter().enumerate() {
            self.fields[place].note(event.value(field));
        }
        for (_, expr, contents) in &mut self.expressions {
            if contents.categories.len() <= MAX_CATEGORIES {
                contents.note(expr.evaluate(&event));
            }
        }
    }
}

/// The text of each part of the pattern's conditions that computes something from one event.
fn computed_parts(rules: &Rules, pattern: &Pattern) -> Vec<String> {
    let arguments = pattern.slots.iter().map(|slot| &slot.argument);
    let conditions = pattern.guards().map(|guard| &guard.condition).chain(&pattern.having).chain(&pattern.until);
    let mut texts = Vec::new();
    for condition in conditions.chain(arguments) {
        condition.walk(&mut |part| {
            let computes = matches!(part, Expr::Apply(Op::Arithmetic(_) | Op::Call(_), _)) && part.is_local();
            if computes && part.contains(|inner| matches!(inner, Expr::Field(_) | Expr::Time)) {
                let text = part.to_string();
                // A `let` can hide a field, and then the text means something else.
                if !texts.contains(&text) && rules.expression(&text).is_ok_and(|again| again == *part) {
                    texts.push(text);
                }
            }
        });
    }
    texts
}

fn fields_of(expr: &Expr) -> Vec<Text> {
    let mut names = BTreeSet::new();
    expr.walk(&mut |part| {
        if let Expr::Field(field) = part {
            names.insert(field.name.clone());
        }
    });
    names.into_iter().collect()
}
