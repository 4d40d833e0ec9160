//! What the declarations say of events: which readings have errors, and which events may not have happened.

mod bias;
mod classes;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cep_automata::{Declaration, DeclaredField, ErrorModel, Rules, probabilities};
use cep_core::{
    Event, EventRef, Fingerprint, Kind, Schema, Text, Value,
    expr::{Comparison, Expr, Functions, Op, Scope},
};
use cep_runtime::Derived;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use self::{bias::Bias, classes::Classes};
use crate::{
    UncertaintyError,
    chance::{Chance, ErrorLaw, Family, Formula, Law, Linear, Term, Variable, mix, shared::Shared},
};

/// The declarations that hold any uncertainty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Readings(pub Vec<Declared>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Declared {
    pub event_type: Option<Text>,
    /// The types that its events may truly have, if that is in doubt.
    pub true_types: Vec<Text>,
    /// Each reading's own, which is 0 for a field that has only a bias.
    pub errors: Vec<FieldError>,
    pub biases: Vec<Bias>,
    /// The `int` fields that have a bias, each with the function that rounds it once all errors are taken off.
    pub rounded_late: Vec<(Text, Op)>,
    pub classes: Vec<Classes>,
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
    fn new(field: &Text, model: Option<&ErrorModel>, is_whole: bool) -> Result<Self, String> {
        let (family, parameters) = match model {
            Some(model) => (Family::named(&model.distribution, model.parameters.len())?, model.parameters.clone()),
            None => (Family::Normal, vec![number(0.0); 2]),
        };
        let mut error = Self { field: field.clone(), family, parameters, is_whole, fixed: None };
        if error.parameters.iter().all(|parameter| parameter.constant().is_some()) {
            error.fixed = Some(error.of(&Event::default())?);
        }
        Ok(error)
    }

    /// A condition that holds for the events whose parameters need no closer look.
    fn is_valid(&self) -> Expr {
        let (least, most) = (number(-1e300), number(1e300));
        match (self.family, &self.parameters[..]) {
            _ if self.fixed.is_some() => Expr::TRUE,
            (Family::Normal, [mean, deviation]) => Expr::all([
                ascending(&[least, mean.clone(), most.clone()]),
                ascending(&[number(0.0), deviation.clone(), most]),
            ]),
            (Family::Uniform, [low, high]) => ascending(&[least, low.clone(), high.clone(), most]),
            _ => Expr::Literal(false.into()),
        }
    }

    fn add_to<'a>(&self, fingerprint: &'a mut Fingerprint) -> &'a mut Fingerprint {
        fingerprint.text(&self.field).list(self.family.name(), &self.parameters, Fingerprint::expr)
    }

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
    pub fn truth(self, reading: f64, id: u64, seed: u64) -> Linear {
        if self.scale == 0.0 {
            return Linear { constant: reading - self.offset, ..Linear::default() };
        }
        Linear::new(reading - self.offset, Variable { id, law: self.law, seed }, -self.scale)
    }
}

pub(crate) fn number(x: f64) -> Expr {
    Expr::Literal(x.into())
}

fn shown(value: &Value) -> String {
    if let Value::Text(text) = value { format!("{text:?}") } else { value.to_string() }
}

/// That each is at most the next.
fn ascending(chain: &[Expr]) -> Expr {
    Expr::all(chain.array_windows().map(|[a, b]| Expr::compare(a.clone(), Comparison::AtMost, b.clone())))
}

impl Declared {
    fn new(declaration: &Declaration) -> Result<Self, UncertaintyError> {
        let (event_type, true_types) = (declaration.event_type.clone(), declaration.true_types().cloned().collect());
        let mut declared = Self { event_type, true_types, ..Self::default() };
        for field in &declaration.fields {
            declared.add(field).map_err(|cause| declared.refusal(&field.name, cause))?;
        }
        Ok(declared)
    }

    fn refusal(&self, field: &str, cause: String) -> UncertaintyError {
        let owner = self.event_type.as_ref().map_or(String::new(), |name| format!("{name}."));
        UncertaintyError::Declaration { field: format!("{owner}{field}"), cause }
    }

    fn add(&mut self, field: &DeclaredField) -> Result<(), String> {
        let (name, is_int, has_bias) = (&field.name, field.kind == Kind::Int, !field.biases.is_empty());
        self.probabilities.extend(field.is_probability.then(|| name.clone()));
        if field.error.is_some() || has_bias {
            self.errors.push(FieldError::new(name, field.error.as_ref(), is_int && !has_bias)?);
        }
        for (number, (model, by)) in field.biases.iter().enumerate() {
            let error = FieldError::new(name, Some(model), false)?;
            self.biases.push(Bias::new(error, by, self.event_type.as_ref(), number)?);
        }
        if is_int && has_bias {
            let round = Functions::new().resolve("round", &[Expr::TRUE]).map_err(|error| error.to_string())?;
            self.rounded_late.push((name.clone(), Op::Call(round)));
        }
        if !field.classes.is_empty() {
            self.classes.push(Classes { field: name.clone(), cases: field.classes.clone() });
        }
        Ok(())
    }

    pub fn error_of(&self, field: &str) -> Option<&FieldError> {
        self.errors.iter().find(|error| error.field == field)
    }

    pub fn biases_of<'a>(&'a self, field: &'a str) -> impl Iterator<Item = &'a Bias> {
        self.biases.iter().filter(move |bias| bias.error.field == field)
    }

    pub fn has_classes(&self, field: &str) -> bool {
        self.classes.iter().any(|classes| classes.field == field)
    }

    /// The chance that a checked event happened. It is sure to have, if it does not say.
    #[inline]
    fn occurrence(&self, event: EventRef<'_>) -> f64 {
        self.probabilities.iter().filter_map(|field| event.get(field).as_f64()).product()
    }

    /// A condition that holds at least for the events that [`Readings::check`] refuses. None if it refuses none.
    fn suspects(&self) -> Option<Expr> {
        let apply = |op, operand| Expr::Apply(op, [operand].into());
        let fails = |is_valid| apply(Op::Not, apply(Op::IsTrue, is_valid));
        let errors = self.errors.iter().map(|error| (&error.field, error.is_valid()));
        let biases = self.biases.iter().map(|bias| (&bias.error.field, bias.is_valid()));
        let probabilities =
            self.probabilities.iter().map(|field| (field, ascending(&[number(0.0), Expr::field(field), number(1.0)])));
        let of_fields = errors.chain(biases).chain(probabilities).filter(|(_, is_valid)| *is_valid != Expr::TRUE);
        let faults = of_fields.map(|(field, is_valid)| {
            Expr::all([apply(Op::Not, apply(Op::IsMissing, Expr::field(field))), fails(is_valid)])
        });
        let faults: Vec<_> = faults.chain(self.classes.iter().map(|classes| fails(classes.is_valid()))).collect();
        let is_of_type = match &self.event_type {
            Some(name) => {
                Expr::compare(Expr::field(Schema::TYPE), Comparison::Equal, Expr::Literal(name.clone().into()))
            }
            None if self.true_types.is_empty() => apply(Op::IsMissing, Expr::field(Schema::TYPE)),
            None => Expr::TRUE,
        };
        (!faults.is_empty()).then(|| Expr::all([is_of_type, Expr::Apply(Op::Or, faults.into())]))
    }

    /// The true value behind a reading of a checked event.
    fn truth(&self, error: &FieldError, event: &Event, id: u64, seed: u64) -> Option<Term> {
        let reading = event.get(&error.field).as_f64()?;
        let mut truth = error.of(event).ok()?.truth(reading, id, mix(seed, reading.to_bits()));
        for bias in self.biases_of(&error.field) {
            truth.add(1.0, &bias.correction(event)?);
        }
        Some(match self.rounded_late.iter().find(|(field, _)| *field == error.field) {
            Some((_, round)) => Term::apply(round, &[truth.into()]),
            None => truth.into(),
        })
    }
}

impl Readings {
    pub fn new(rules: &Rules) -> Result<Self, UncertaintyError> {
        let uncertain = rules.declarations().iter().filter(|it| it.fields.iter().any(DeclaredField::is_uncertain));
        let all = uncertain.map(Declared::new).collect::<Result<Vec<_>, _>>()?;
        for declared in &all {
            let is_other = |name: &&Text| declared.event_type.as_ref() != Some(name);
            let has_own = |name: &&Text| all.iter().any(|other| other.event_type.as_ref() == Some(name));
            if let Some(name) = declared.true_types.iter().filter(is_other).find(has_own) {
                let cause =
                    format!("it may be `{name}`, which has uncertain fields of its own; declare those here instead");
                return Err(declared.refusal(Schema::TYPE, cause));
            }
        }
        Ok(Self(all))
    }

    /// What is declared of an event that was read with this type. That may be a classifier's best guess.
    #[inline]
    pub fn of(&self, event_type: Option<&str>) -> Option<&Declared> {
        self.0.iter().find(|declared| match (&declared.event_type, event_type) {
            (None, Some(name)) => declared.true_types.iter().any(|known| known == name),
            (own, _) => own.as_deref() == event_type,
        })
    }

    pub fn add_to<'a>(&self, fingerprint: &'a mut Fingerprint) -> &'a mut Fingerprint {
        fingerprint.list("readings", &self.0, |out, declared| {
            out.word("event")
                .list("type", &declared.event_type, |out, name| out.text(name))
                .list("probabilities", &declared.probabilities, |out, field| out.text(field))
                .list("errors", &declared.errors, |out, error| error.add_to(out));
            for bias in &declared.biases {
                bias.error.add_to(out.word("bias")).list("by", &bias.by, |out, field| out.text(field));
            }
            for Classes { field, cases } in &declared.classes {
                out.text(field).list("classes", cases, |out, (class, probability)| out.expr(class).expr(probability));
            }
            out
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
        self.0.iter().filter(move |declared| {
            guard_type
                .is_none_or(|name| declared.event_type.as_ref() == Some(name) || declared.true_types.contains(name))
        })
    }

    /// Conditions, one of which holds for each event that [`check`](Self::check) refuses.
    pub fn suspects(&self) -> impl Iterator<Item = Expr> {
        self.0.iter().filter_map(Declared::suspects)
    }

    /// Checks an event's probabilities and the parameters of its errors.
    pub fn check(&self, event: EventRef<'_>) -> Result<(), BadReading> {
        let Some(declared) = self.of(event.event_type()) else { return Ok(()) };
        for field in &declared.probabilities {
            let value = event.get(field);
            if !value.is_missing() && !value.as_f64().is_some_and(|probability| (0.0..=1.0).contains(&probability)) {
                return Err((field.clone(), format!("a probability is from 0 to 1, not {}", shown(&value))));
            }
        }
        let is_read = |error: &FieldError| !event.get(&error.field).is_missing();
        for error in declared.errors.iter().filter(|error| error.fixed.is_none() && is_read(error)) {
            error.of(&event).map_err(|cause| (error.field.clone(), cause))?;
        }
        for bias in declared.biases.iter().filter(|bias| is_read(&bias.error)) {
            bias.check(event).map_err(|cause| (bias.error.field.clone(), cause))?;
        }
        let check = |it: &Classes| {
            probabilities::of_classes(&it.cases, &event).map(drop).map_err(|cause| (it.field.clone(), cause))
        };
        declared.classes.iter().try_for_each(check)
    }

    /// Gives each uncertain reading of a checked event a variable.
    pub fn see(&self, event: Event, ids: &Ids, heeds_occurrence: bool) -> Seen {
        let mut seen = Seen { event, occurs: Formula::True, uncertain: SmallVec::new() };
        let (event, Some(declared)) = (&seen.event, self.of(seen.event.event_type())) else { return seen };
        let mut seed = mix(mix(0, event.time().as_nanos() as u64), event.row().unwrap_or(0));
        let mut uniform = || {
            seed = mix(seed, 0);
            Variable { id: ids.next(), law: Law::Uniform, seed }
        };
        if heeds_occurrence && !declared.probabilities.is_empty() {
            seen.occurs = Formula::below(uniform(), declared.occurrence(event.into()));
        }
        for error in &declared.errors {
            let Variable { id, seed, .. } = uniform();
            seen.uncertain.extend(declared.truth(error, event, id, seed).map(|truth| (error.field.clone(), truth)));
        }
        for classes in &declared.classes {
            seen.uncertain.extend(classes.truth(event, &uniform()).map(|truth| (classes.field.clone(), truth)));
        }
        seen
    }
}
