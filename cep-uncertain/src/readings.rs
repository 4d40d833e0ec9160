//! What the declarations say of events: which readings have errors, and which events may not have happened.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cep_automata::Rules;
use cep_core::{
    Event, EventRef, Fingerprint, Kind, Schema, Text, Value,
    expr::{Comparison, Expr, Op, Scope},
};
use cep_runtime::Derived;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{
    UncertaintyError,
    chance::{Chance, ErrorLaw, Family, Formula, Linear, Term, Variable, shared::Shared},
};

/// The declarations that hold any uncertainty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Readings(pub Vec<Declared>);

#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub event_type: Option<Text>,
    pub errors: Vec<FieldError>,
    /// The fields that hold the chance that the event happened.
    pub probabilities: Vec<Text>,
}

#[derive(Clone, Debug)]
pub(crate) struct FieldError {
    pub field: Text,
    pub family: Family,
    pub parameters: Vec<Expr>,
    /// Whether the field is an `int`, whose true value is rounded.
    pub is_whole: bool,
    /// The error itself, unless it differs from event to event.
    pub fixed: Option<ErrorLaw>,
}

/// A field, and what is wrong with it.
pub(crate) type BadReading = (Text, String);

/// An event with what is uncertain about it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Seen {
    /// As it was read.
    pub event: Event,
    pub occurs: Formula,
    /// The true values of the fields that are not known.
    pub uncertain: SmallVec<[(Text, Term); 2]>,
}

impl Seen {
    pub fn field(&self, name: &str) -> Term {
        match self.uncertain.iter().find(|(field, _)| field == name) {
            Some((_, term)) => term.clone(),
            None => Term::Known(self.event.get(name).clone()),
        }
    }
}

impl From<Shared<Seen>> for Derived {
    fn from(seen: Shared<Seen>) -> Self {
        Self { event: seen.event.clone(), lineage: Some(Box::new(seen)) }
    }
}

/// A copy of an event, with this row unless it has its own.
pub(crate) fn owned(event: EventRef<'_>, row: u64) -> Event {
    let mut copy = Event::from_values(event.time(), event.schema(), []);
    copy.copy_from(event, row);
    copy
}

/// A key as an exact operator holds it, whichever of its spellings came first.
pub(crate) fn plain_key(values: &[Value]) -> Vec<Value> {
    let plain = |value: &Value| value.as_i64().map(Value::Int).or_else(|| value.plain_number());
    values.iter().map(|value| plain(value).unwrap_or_else(|| value.clone())).collect()
}

/// Hands out the ids of variables.
#[derive(Debug, Default)]
pub(crate) struct Ids(AtomicU64);

impl Ids {
    pub fn next(&self) -> u64 {
        self.0.fetch_add(1, Relaxed)
    }

    pub fn peek(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn skip_to(&self, next: u64) {
        self.0.fetch_max(next, Relaxed);
    }
}

impl FieldError {
    #[inline]
    pub fn of(&self, event: &impl Scope) -> Result<ErrorLaw, String> {
        if let Some(fixed) = &self.fixed {
            return Ok(fixed.clone());
        }
        let mut numbers = [0.0; 3];
        for (number, parameter) in numbers.iter_mut().zip(&self.parameters) {
            *number = parameter.evaluate(event).as_f64().unwrap_or(f64::NAN);
        }
        self.family.with(numbers).map(|error| if self.is_whole { error.rounded() } else { error })
    }
}

impl ErrorLaw {
    /// The true value behind a reading.
    #[inline]
    pub fn truth(self, reading: f64, id: u64) -> Linear {
        if self.scale == 0.0 {
            return Linear { constant: reading - self.offset, ..Linear::default() };
        }
        Linear::new(reading - self.offset, Variable { id, law: self.law }, -self.scale)
    }
}

impl Declared {
    pub fn error_of(&self, field: &str) -> Option<&FieldError> {
        self.errors.iter().find(|error| error.field == field)
    }

    /// The chance that a checked event happened. It is sure to have, if it does not say.
    #[inline]
    fn occurrence(&self, event: EventRef<'_>) -> f64 {
        self.probabilities.iter().filter_map(|field| event.get(field).as_f64()).product()
    }

    /// A condition that holds at least for the events that [`Readings::check`] refuses.
    fn suspects(&self) -> Expr {
        let apply = |op, operand| Expr::Apply(op, [operand].into());
        let number = |x: f64| Expr::Literal(x.into());
        let ascending = |chain: &[Expr]| {
            Expr::all(chain.array_windows().map(|[a, b]| Expr::compare(a.clone(), Comparison::AtMost, b.clone())))
        };
        let unless = |field: &Text, is_valid: Expr| {
            let is_present = apply(Op::Not, apply(Op::IsMissing, Expr::field(field)));
            Expr::all([is_present, apply(Op::Not, apply(Op::IsTrue, is_valid))])
        };
        let (least, most) = (number(-1e300), number(1e300));
        let errors = self.errors.iter().filter(|error| error.fixed.is_none()).map(|error| {
            let is_valid = match (error.family, &error.parameters[..]) {
                (Family::Normal, [mean, deviation]) => Expr::all([
                    ascending(&[least.clone(), mean.clone(), most.clone()]),
                    ascending(&[number(0.0), deviation.clone(), most.clone()]),
                ]),
                (Family::Uniform, [low, high]) => ascending(&[least.clone(), low.clone(), high.clone(), most.clone()]),
                _ => Expr::Literal(false.into()),
            };
            unless(&error.field, is_valid)
        });
        let probabilities = self
            .probabilities
            .iter()
            .map(|field| unless(field, ascending(&[number(0.0), Expr::field(field), number(1.0)])));
        let is_of_type = match &self.event_type {
            Some(name) => {
                Expr::compare(Expr::field(Schema::TYPE), Comparison::Equal, Expr::Literal(name.clone().into()))
            }
            None => apply(Op::IsMissing, Expr::field(Schema::TYPE)),
        };
        Expr::all([is_of_type, Expr::Apply(Op::Or, errors.chain(probabilities).collect())])
    }

    fn can_be_wrong(&self) -> bool {
        !self.probabilities.is_empty() || self.errors.iter().any(|error| error.fixed.is_none())
    }
}

impl Readings {
    pub fn new(rules: &Rules) -> Result<Self, UncertaintyError> {
        let mut all = Vec::new();
        for declaration in rules.declarations() {
            let mut declared =
                Declared { event_type: declaration.event_type.clone(), errors: Vec::new(), probabilities: Vec::new() };
            for field in &declaration.fields {
                declared.probabilities.extend(field.is_probability.then(|| field.name.clone()));
                let Some(model) = &field.error else { continue };
                let refuse = |cause| {
                    let owner = declaration.event_type.as_ref().map_or(String::new(), |name| format!("{name}."));
                    UncertaintyError::Declaration { field: format!("{owner}{}", field.name), cause }
                };
                let family = Family::named(&model.distribution, model.parameters.len()).map_err(refuse)?;
                let (parameters, is_whole) = (model.parameters.clone(), field.kind == Kind::Int);
                let mut error = FieldError { field: field.name.clone(), family, parameters, is_whole, fixed: None };
                if model.parameters.iter().all(|parameter| parameter.constant().is_some()) {
                    error.fixed = Some(error.of(&Event::default()).map_err(refuse)?);
                }
                declared.errors.push(error);
            }
            all.extend((!declared.errors.is_empty() || !declared.probabilities.is_empty()).then_some(declared));
        }
        Ok(Self(all))
    }

    #[inline]
    pub fn of(&self, event_type: Option<&str>) -> Option<&Declared> {
        self.0.iter().find(|declared| declared.event_type.as_deref() == event_type)
    }

    pub fn add_to<'a>(&self, fingerprint: &'a mut Fingerprint) -> &'a mut Fingerprint {
        fingerprint.list("readings", &self.0, |out, declared| {
            out.word("event")
                .list("type", &declared.event_type, |out, name| out.text(name))
                .list("probabilities", &declared.probabilities, |out, field| out.text(field))
                .list("errors", &declared.errors, |out, error| {
                    out.text(&error.field).list(error.family.name(), &error.parameters, Fingerprint::expr)
                })
        })
    }

    /// The chance that a checked event happened.
    #[inline]
    pub fn occurrence(&self, event: EventRef<'_>) -> Chance {
        let chance = self.of(event.event_type()).map_or(1.0, |declared| declared.occurrence(event));
        Chance::new(chance, 1.0 - chance)
    }

    /// Those that an event may fall under, if a guard of this type accepts it.
    pub fn under<'a>(&'a self, guard_type: Option<&'a Text>) -> impl Iterator<Item = &'a Declared> {
        self.0.iter().filter(move |declared| guard_type.is_none() || declared.event_type.as_ref() == guard_type)
    }

    /// Conditions, one of which holds for each event that [`check`](Self::check) refuses.
    pub fn suspects(&self) -> impl Iterator<Item = Expr> {
        self.0.iter().filter(|declared| declared.can_be_wrong()).map(Declared::suspects)
    }

    /// Checks an event's probability and the parameters of its errors.
    pub fn check(&self, event: EventRef<'_>) -> Result<(), BadReading> {
        let Some(declared) = self.of(event.event_type()) else { return Ok(()) };
        for field in &declared.probabilities {
            let value = event.get(field);
            if !value.is_missing() && !value.as_f64().is_some_and(|probability| (0.0..=1.0).contains(&probability)) {
                let shown = if let Value::Text(text) = &value { format!("{text:?}") } else { value.to_string() };
                return Err((field.clone(), format!("a probability is from 0 to 1, not {shown}")));
            }
        }
        let varying =
            declared.errors.iter().filter(|error| error.fixed.is_none() && !event.get(&error.field).is_missing());
        varying
            .into_iter()
            .try_for_each(|error| error.of(&event).map(drop).map_err(|cause| (error.field.clone(), cause)))
    }

    /// Gives each uncertain reading of a checked event a variable.
    pub fn see(&self, event: Event, ids: &Ids, heeds_occurrence: bool) -> Seen {
        let mut seen = Seen { event, occurs: Formula::True, uncertain: SmallVec::new() };
        let Some(declared) = self.of(seen.event.event_type()) else { return seen };
        if heeds_occurrence && !declared.probabilities.is_empty() {
            seen.occurs = Formula::coin(ids.next(), declared.occurrence((&seen.event).into()));
        }
        for error in &declared.errors {
            if let (Some(reading), Ok(law)) = (seen.event.get(&error.field).as_f64(), error.of(&seen.event)) {
                seen.uncertain.push((error.field.clone(), law.truth(reading, ids.next()).into()));
            }
        }
        seen
    }
}
