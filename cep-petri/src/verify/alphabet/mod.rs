//! The finite alphabet: one symbol for each class of events that conditions and keys can tell apart.

mod examples;
mod formula;

use std::sync::Arc;

use cep_automata::{
    Rules,
    automaton::{Guard, Pattern},
};
use cep_core::{Event, Kind, Schema, Text, Value, expr::Expr};
use foldhash::{HashMap, HashSet};
pub use formula::Truth;
use formula::{ComparedTerm, ConditionFormula, Translator};

use super::{
    solver::Budget,
    symbolic::Vocabulary,
    values::{self, Hints},
};

/// The most classes of events.
pub const MAX_SYMBOLS: usize = 4096;

pub type SymbolId = u32;

/// Where a symbol's events come from.
#[derive(Clone, PartialEq)]
pub enum SymbolOrigin {
    Input,
    /// They are the matches of this pattern.
    Pattern(Text),
    /// They belong to keys that the model does not follow, and matter only by their time and turn.
    Bystander,
}

pub struct AlphabetSymbol {
    pub origin: SymbolOrigin,
    pub example: Event,
    /// False if no event of the class was found, so that `example` is not one.
    pub is_realised: bool,
    /// For each of the alphabet's conditions.
    truths: Vec<Truth>,
}

/// A field whose values must be told apart even where conditions do not: a key, or what work is split by.
pub struct Identity {
    pub field: Text,
    /// How many values to take from each range.
    pub values: usize,
    pub may_be_missing: bool,
}

pub struct Alphabet {
    pub symbols: Vec<AlphabetSymbol>,
    conditions: HashMap<Expr, usize>,
    patterns: Vec<Arc<Pattern>>,
    /// The parts of conditions that are over-approximated.
    pub approximated: Vec<Expr>,
    /// The fields behind those, less the identities.
    pub hints: Hints,
    pub vocabulary: Vocabulary,
    /// The fields that keep their examples' values.
    pub identities: Vec<Text>,
}

/// A class of events in the making.
struct Class {
    formulas: Vec<ConditionFormula>,
    example: Event,
}

impl Alphabet {
    /// `None` if there are more than [`MAX_SYMBOLS`] classes.
    pub fn new(
        rules: &Rules,
        patterns: Vec<Arc<Pattern>>,
        identities: &[Identity],
        bystanders: bool,
        seed: u64,
    ) -> Option<Self> {
        let mut translator = Translator::default();
        // The type is decided first, because it settles which fields matter and what they may hold.
        translator.dimension(&Expr::field(Schema::TYPE));
        identities.iter().for_each(|identity| _ = translator.dimension(&Expr::field(&identity.field)));
        let (mut conditions, mut formulas) = (HashMap::default(), Vec::new());
        for pattern in &patterns {
            let clauses = pattern.having.iter().chain(&pattern.until).cloned();
            for condition in pattern.guards().map(Guard::to_expr).chain(clauses) {
                conditions.entry(condition).or_insert_with_key(|condition| {
                    formulas.push(translator.formula(condition, true));
                    formulas.len() - 1
                });
            }
        }
        let Translator { dimensions, approximated } = translator;
        let mut hints = Hints::gather(&patterns, &approximated);
        hints.0.retain(|field, _| identities.iter().all(|identity| identity.field != *field));
        let vocabulary = Vocabulary::new(rules, &Vec::from_iter(patterns.iter().map(Arc::as_ref)));
        let kept = identities.iter().map(|identity| identity.field.clone()).chain([Schema::TYPE.into()]).collect();
        let mut alphabet =
            Self { symbols: Vec::new(), conditions, patterns, approximated, hints, vocabulary, identities: kept };

        let mut classes = vec![Class { formulas, example: Event::new(values::EPOCH) }];
        for index in 0..dimensions.len() {
            classes = alphabet.cut(classes, &dimensions, index, identities)?;
        }
        let budget = Budget::new(examples::WORK);
        for Class { formulas, example } in classes {
            let origin =
                alphabet.producer_of(&example).map_or(SymbolOrigin::Input, |it| SymbolOrigin::Pattern(it.name.clone()));
            let truths = formulas.iter().map(ConditionFormula::truth).collect();
            let symbol = AlphabetSymbol { origin, example, is_realised: true, truths };
            let is_done = symbol.origin != SymbolOrigin::Input || alphabet.fits(&symbol, &symbol.example);
            let symbol =
                if is_done { Some(symbol) } else { alphabet.realised(symbol, &dimensions[0].constants, seed, &budget) };
            alphabet.symbols.extend(symbol);
        }
        if bystanders {
            let truths = vec![Truth::No; alphabet.conditions.len()];
            alphabet.symbols.push(AlphabetSymbol {
                origin: SymbolOrigin::Bystander,
                example: Event::default(),
                is_realised: true,
                truths,
            });
        }
        Some(alphabet)
    }

    /// Splits each class by the ranges of one more dimension, and merges what then looks alike.
    fn cut(
        &self,
        classes: Vec<Class>,
        dimensions: &[ComparedTerm],
        index: usize,
        identities: &[Identity],
    ) -> Option<Vec<Class>> {
        let (dimension, named_types) = (&dimensions[index], &dimensions[0].constants);
        let field = dimension.field().map(|field| &field.name);
        let identity = identities.iter().find(|identity| Some(&identity.field) == field);
        let (mut finer, mut seen) = (Vec::new(), HashSet::default());
        for class in classes {
            let matters = identity.is_some() || class.formulas.iter().any(|formula| formula.reads(index));
            let values = if matters { self.choices(&class.example, dimension, identity) } else { vec![Value::Missing] };
            for value in values {
                let outcomes = dimension.outcomes(&value);
                let formulas: Vec<_> = class.formulas.iter().map(|formula| formula.given(index, &outcomes)).collect();
                let mut example = class.example.clone();
                if let Some(field) = field.filter(|_| !value.is_missing()) {
                    example.set(field, value);
                }
                let named_type = Some(example.get(Schema::TYPE)).filter(|name| named_types.contains(name));
                let told_apart = identities.iter().map(|identity| example.get(&identity.field)).chain(named_type);
                let told_apart: Vec<Value> = told_apart.cloned().collect();
                if seen.insert((formulas.clone(), told_apart)) {
                    finer.push(Class { formulas, example });
                }
            }
            if finer.len() > MAX_SYMBOLS {
                return None;
            }
        }
        Some(finer)
    }

    /// A value from each range that an event like `example` can have in a dimension; for an identity, several.
    fn choices(&self, example: &Event, dimension: &ComparedTerm, identity: Option<&Identity>) -> Vec<Value> {
        let field = dimension.field().map_or("", |field| &field.name);
        let producer = self.producer_of(example).filter(|_| !field.is_empty());
        let is_emitted = producer.is_some_and(|it| it.emit.iter().any(|(name, _)| name == field));
        if producer.is_some_and(|it| !is_emitted && it.key.iter().all(|key| key.name != field)) {
            return vec![Value::Missing];
        }
        let kind = match field {
            Schema::TYPE => Some(Kind::Text),
            _ if is_emitted && identity.is_none() => None,
            // All types must draw a key's values from one stock.
            _ => self.kind_of(example.event_type().filter(|_| identity.is_none()), field, identity.is_some()),
        };
        let each = identity.map_or(1, |identity| identity.values);
        let look = kind.or_else(|| dimension.constants.first()?.kind());
        let plain = (1..=(each + dimension.constants.len()) as i64).map(|n| match identity {
            Some(_) if field != Schema::TYPE => values::key(field, look, n),
            _ => values::plain(look, n),
        });
        let mut candidates = values::around(&dimension.constants, each as i64);
        if look == Some(Kind::Text) {
            candidates = dimension.constants.iter().cloned().chain(plain).chain(candidates).collect();
        } else {
            candidates.extend(plain);
        }
        candidates.retain(|value| values::is_of(kind, value));
        if is_emitted || identity.is_none_or(|identity| identity.may_be_missing) {
            candidates.push(Value::Missing);
        }
        let mut ranges: HashMap<_, Vec<Value>> = HashMap::default();
        candidates.retain(|value| {
            // Each named type stays apart: it decides the kinds of fields, and who sees the event.
            let named = (field == Schema::TYPE && dimension.constants.contains(value)).then(|| value.clone());
            let taken = ranges.entry((dimension.outcomes(value), named)).or_default();
            let is_wanted = taken.len() < each && !taken.contains(value);
            taken.extend(is_wanted.then(|| value.clone()));
            is_wanted
        });
        candidates
    }

    fn producer_of(&self, event: &Event) -> Option<&Arc<Pattern>> {
        self.patterns.iter().find(|pattern| !pattern.is_assumption && event.event_type() == Some(&pattern.name))
    }

    /// What the patterns need a field to hold in events of a type, or with `in_any_type` in some.
    pub fn kind_of(&self, event_type: Option<&str>, field: &str, in_any_type: bool) -> Option<Kind> {
        let expectations = self.patterns.iter().flat_map(|pattern| &pattern.expectations);
        let relevant = expectations.filter(|it| {
            it.field.name == field && (in_any_type || it.event_type.is_none() || it.event_type.as_deref() == event_type)
        });
        // `Int` sorts before `Float`, and is the stricter.
        relevant.filter_map(|it| it.kind).min()
    }

    /// Whether an event belongs to a symbol's class.
    pub fn fits(&self, symbol: &AlphabetSymbol, event: &Event) -> bool {
        self.conditions.iter().all(|(condition, &index)| {
            symbol.truths[index] == Truth::Maybe || symbol.truths[index] == condition.holds(event).into()
        })
    }

    /// For each symbol, whether one of the patterns' conditions holds.
    pub fn truths(&self, condition: &Expr) -> Vec<Truth> {
        let index = self.conditions.get(condition);
        self.symbols.iter().map(|symbol| index.map_or(Truth::Maybe, |&index| symbol.truths[index])).collect()
    }

    /// For each symbol, the first symbol with the same values in `fields`. A bystander has its own.
    pub fn groups(&self, fields: &[&str]) -> Vec<SymbolId> {
        let mut first = HashMap::default();
        let group = |(id, symbol): (SymbolId, &AlphabetSymbol)| {
            let values: Vec<Value> = fields.iter().map(|field| symbol.example.get(field).clone()).collect();
            *first.entry((values, symbol.origin == SymbolOrigin::Bystander)).or_insert(id)
        };
        (0..).zip(&self.symbols).map(group).collect()
    }

    pub fn origin(&self, symbol: SymbolId) -> &SymbolOrigin {
        &self.symbols[symbol as usize].origin
    }

    /// A symbol in words, as in `exam(patient=1, scope=full)`.
    pub fn describe(&self, symbol: SymbolId) -> String {
        let AlphabetSymbol { origin, example, .. } = &self.symbols[symbol as usize];
        let fields = example.fields().filter(|(name, _)| *name != Schema::TYPE);
        let fields: Vec<_> = fields.map(|(name, value)| format!("{name}={value}")).collect();
        match (origin, example.event_type().unwrap_or("event")) {
            (SymbolOrigin::Bystander, _) => "another key's event".to_owned(),
            (_, name) if fields.is_empty() => name.to_owned(),
            (_, name) => format!("{name}({})", fields.join(", ")),
        }
    }
}
