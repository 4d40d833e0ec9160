//! Decides which features to offer a model, from the pattern and a first look at the events.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cep_automata::{Rules, automaton::Pattern};
use cep_core::{
    EventRef, Kind, Schema, Text, Value,
    expr::{Expr, Op},
};
use cep_runtime::{KeyId, Progress};

use super::{
    FeatureLayout,
    dynamics::Dynamics,
    look_back::{Formula, Readings},
    source::{FeatureOrigin, FeatureSource, MAX_CATEGORIES, SourceKind, category},
};
use crate::{TrainError, findings::LeftOut};

/// The most fields and expressions that features are made from.
const MAX_SOURCES: usize = 512;
/// The most numbers with trends, categories with sequences, values with counts, and conditions with streaks.
/// They bound the width that the dynamics add to a row.
const MAX_TRENDED: usize = 32;
const MAX_SEQUENCED: usize = 16;
const MAX_COUNTED: usize = 48;
const MAX_STREAKS: usize = 16;

/// What a model learns from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Features {
    /// The numbers, truth values and categories in the events, the numbers that the pattern computes, how all those
    /// have been moving, the rates of events and matches, the times, and the automaton's state.
    #[default]
    Auto,
    /// Nothing: the symbols are the pattern's own minterms, as in Wayeb.
    None,
    /// These expressions, which may look back. If all are conditions, each combination of them is a symbol.
    Picked(Vec<String>),
    /// All of [`Auto`](Self::Auto), and these expressions too.
    AutoAnd(Vec<String>),
}

/// Notes what the fields and some expressions hold.
pub(crate) struct FieldSurvey<'a> {
    pattern: &'a Pattern,
    is_auto: bool,
    expressions: Vec<Candidate>,
    fields: Vec<FieldContents>,
    places: BTreeMap<Text, usize>,
    /// The last event's schema, and the place of each of its fields.
    latest: (Schema, Vec<usize>),
}

struct Candidate {
    text: String,
    formula: Formula,
    /// By key.
    readings: Vec<Vec<Readings>>,
    is_picked: bool,
    contents: FieldContents,
}

#[derive(Default)]
struct FieldContents {
    kinds: BTreeSet<Kind>,
    /// Whether some text spells no number.
    has_words: bool,
    last: Value,
    /// How often each value came. Numbers are collected only until there are too many.
    values: HashMap<Text, usize>,
    count: usize,
}

impl FieldContents {
    fn note(&mut self, value: Value) {
        if value.kind() != self.last.kind() {
            self.kinds.extend(value.kind());
        }
        let is_text = value.as_str().is_some() || value.is_list();
        if (is_text || (self.values.len() <= MAX_CATEGORIES && value != self.last))
            && let Some(name) = category(&value)
        {
            *self.values.entry(name).or_default() += 1;
            self.count += 1;
        }
        self.has_words = self.has_words || is_text && value.number().is_none();
        self.last = value;
    }

    /// The way to read such values, or why there is none. A number that names a key has no order.
    fn kind(&self, is_key: bool) -> Result<SourceKind, &'static str> {
        let are_all = |test: fn(&Kind) -> bool| self.kinds.iter().all(test);
        if self.kinds.is_empty() {
            Err("is missing for every training event")
        } else if self.kinds.contains(&Kind::Time) {
            Err("holds times")
        } else if are_all(|kind| *kind == Kind::Bool) {
            Ok(SourceKind::Flag)
        } else if are_all(|kind| kind.is_number() || *kind == Kind::Duration) && !is_key {
            Ok(SourceKind::Number)
        } else if self.values.len() <= MAX_CATEGORIES {
            Ok(self.commonest())
        } else if !self.has_words && are_all(|kind| kind.is_number() || *kind == Kind::Text) && !is_key {
            // A few numerals are probably codes, but many are numbers that came as text.
            Ok(SourceKind::Number)
        } else if is_key || 2 * self.values.len() <= self.count {
            Ok(SourceKind::Label)
        } else {
            Err("seldom has the same value twice")
        }
    }

    fn commonest(&self) -> SourceKind {
        let mut values: Vec<_> = self.values.iter().map(|(name, &count)| (std::cmp::Reverse(count), name)).collect();
        values.sort_unstable();
        let names = BTreeSet::from_iter(values.into_iter().take(MAX_CATEGORIES).map(|(_, name)| name.clone()));
        SourceKind::Category(names.into_iter().collect())
    }
}

impl<'a> FieldSurvey<'a> {
    pub fn new(rules: &Rules, pattern: &'a Pattern, features: &Features) -> Result<Self, TrainError> {
        let (is_auto, picked) = match features {
            Features::Auto => (true, &[][..]),
            Features::None => (false, &[][..]),
            Features::Picked(texts) => (false, &texts[..]),
            Features::AutoAnd(texts) => (true, &texts[..]),
        };
        let computed = if is_auto { computed_parts(rules, pattern) } else { Vec::new() };
        let texts = picked.iter().map(|text| (text.trim().to_owned(), true));
        let compile = |(text, is_picked): (String, bool)| {
            let formula = Formula::new(rules, &text)?;
            let formula = formula.map_err(|fault| TrainError::Feature { expression: text.clone(), fault })?;
            Ok(Candidate { text, formula, readings: Vec::new(), is_picked, contents: FieldContents::default() })
        };
        let texts = texts.chain(computed.into_iter().map(|text| (text, false)));
        let expressions = texts.map(compile).collect::<Result<_, TrainError>>()?;
        Ok(Self {
            pattern,
            is_auto,
            expressions,
            fields: Vec::new(),
            places: BTreeMap::new(),
            latest: Default::default(),
        })
    }

    pub fn note(&mut self, key: KeyId, event: EventRef<'_>) {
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
        for Candidate { formula, readings, contents, .. } in &mut self.expressions {
            if contents.values.len() <= MAX_CATEGORIES || contents.kinds.contains(&Kind::Text) {
                readings.resize_with(readings.len().max(key.index() + 1), Vec::new);
                let part = |part: usize| formula.parts[part].evaluate(&event);
                contents.note(formula.evaluate(&mut readings[key.index()], event.time(), part));
            }
        }
    }

    /// The features, without those that read an ignored field, and the fields that give none. `inputs` are the fields of the input.
    pub fn layout(
        self,
        progress: &Progress,
        inputs: &[Text],
        ignored: &[Text],
    ) -> Result<(FeatureLayout, Vec<LeftOut>), TrainError> {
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

        let (mut sources, mut left_out) = (Vec::new(), Vec::new());
        for (name, &place) in self.places.iter().filter(|(name, _)| self.is_auto && !ignored.contains(name)) {
            let of_kind = |kind| source(FeatureOrigin::Field(name.clone()), std::slice::from_ref(name), kind);
            match self.fields[place].kind(self.is_key(name)) {
                // The key has a label of its own.
                Ok(SourceKind::Label) if self.is_key(name) && self.pattern.key.len() == 1 => {}
                Ok(SourceKind::Label) if name == Schema::TYPE => {
                    sources.extend([SourceKind::Label, self.fields[place].commonest()].map(of_kind));
                }
                Ok(kind) => sources.push(of_kind(kind)),
                Err(reason) => left_out.push(LeftOut::new(name, reason)),
            }
        }
        for Candidate { text, formula, is_picked, contents, .. } in &self.expressions {
            let reads = fields_of(&formula.parts);
            let fault = |fault| TrainError::Feature { expression: text.clone(), fault };
            if *is_picked {
                reads.iter().try_for_each(|name| check(name, format!("for the feature `{text}`")))?;
            }
            let kind = match (contents.kind(false), reads.iter().any(|name| ignored.contains(name))) {
                (Ok(SourceKind::Number), false) => SourceKind::Number,
                _ if !is_picked => continue,
                (_, true) => return Err(fault("reads a field that is to be ignored")),
                (Ok(SourceKind::Flag), _) => SourceKind::Predicate,
                (kind, _) => kind.map_err(fault)?,
            };
            sources.push(source(FeatureOrigin::Expression(text.clone()), &reads, kind));
        }
        if sources.len() > MAX_SOURCES {
            return Err(TrainError::TooManyFeatures { count: sources.len(), limit: MAX_SOURCES });
        }
        let dynamics = self.dynamics(&sources, progress);
        Ok((FeatureLayout { sources, has_circumstances: self.is_auto, dynamics }, left_out))
    }

    fn is_key(&self, name: &Text) -> bool {
        self.pattern.key.iter().any(|field| field.name == *name)
    }

    fn dynamics(&self, sources: &[FeatureSource], progress: &Progress) -> Dynamics {
        let field = |at: usize| if let FeatureOrigin::Field(name) = &sources[at].origin { Some(name) } else { None };
        let is_read =
            |at: usize| field(at).is_none_or(|name| name == Schema::TYPE || self.pattern.fields.contains(name));
        // What the pattern reads, or the user picked, comes first where there is no room for all.
        let mut order: Vec<usize> =
            (0..sources.len()).filter(|&at| !field(at).is_some_and(|it| self.is_key(it))).collect();
        order.sort_by_key(|&at| !is_read(at));
        let of_kind = |test: fn(&SourceKind) -> bool| order.iter().copied().filter(move |&at| test(&sources[at].kind));

        let (mut counted, mut room) = (Vec::new(), if self.is_auto { MAX_COUNTED } else { 0 });
        for &at in order.iter().filter(|&&at| is_read(at)) {
            if let SourceKind::Category(values) = &sources[at].kind
                && (2..=room).contains(&values.len())
            {
                counted.push((at, values.len()));
                room -= values.len();
            }
        }
        let alphabet = progress.alphabet();
        let conditions = alphabet.iter().flat_map(|it| it.conditions()).take(MAX_STREAKS).map(ToString::to_string);
        let is_category = |kind: &SourceKind| matches!(kind, SourceKind::Category(_) | SourceKind::Label);
        Dynamics {
            trended: of_kind(|kind| *kind == SourceKind::Number).take(MAX_TRENDED).collect(),
            sequenced: of_kind(is_category).take(MAX_SEQUENCED).collect(),
            conditions: conditions.collect(),
            masks: alphabet.iter().flat_map(|it| (0..it.len()).map(|minterm| it.mask(minterm))).collect(),
            has_rates: self.is_auto,
            counted,
            has_state: !self.is_auto,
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

fn fields_of(exprs: &[Expr]) -> Vec<Text> {
    let mut names = BTreeSet::new();
    for expr in exprs {
        expr.walk(&mut |part| {
            names.extend(if let Expr::Field(field) = part { Some(field.name.clone()) } else { None })
        });
    }
    names.into_iter().collect()
}
