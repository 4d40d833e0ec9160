//! `event Temp { km: float error uniform(-1, 1) }`

use cep_core::{
    Kind, Schema, Text,
    expr::{Expr, Kinds},
};

use super::{
    definitions::EventType,
    resolver::{ExprContext, Resolver},
};
use crate::syntax::{self, FieldDeclaration, FieldType, Node};

/// The distributions that an error can have, with their parameters.
const DISTRIBUTIONS: [(&str, &[&str]); 12] = [
    ("normal", &["mean", "sd"]),
    ("uniform", &["low", "high"]),
    ("triangular", &["low", "high", "mode"]),
    ("laplace", &["location", "scale"]),
    ("cauchy", &["location", "scale"]),
    ("gumbel", &["location", "scale"]),
    ("student_t", &["location", "scale", "freedom"]),
    ("exponential", &["rate"]),
    ("gamma", &["shape", "rate"]),
    ("weibull", &["shape", "scale"]),
    ("lognormal", &["location", "scale"]),
    ("beta", &["a", "b"]),
];

/// The fields that rules declare for one type of event.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Declaration {
    /// None for events with no type.
    pub event_type: Option<Text>,
    /// The fields, other than `time` and a `type` that is certain.
    pub fields: Vec<DeclaredField>,
}

/// One field of a [`Declaration`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeclaredField {
    /// Its name.
    pub name: Text,
    /// What it holds.
    pub kind: Kind,
    /// Whether it is the chance that the event happened at all.
    pub is_probability: bool,
    /// How its readings stray from the true value.
    pub error: Option<ErrorModel>,
    /// The errors that its readings share, each with the fields that say which readings.
    pub biases: Vec<(ErrorModel, Vec<Text>)>,
    /// The values that it may truly have, each with its probability. Both read only the event itself.
    pub classes: Vec<(Expr, Expr)>,
    /// The same after `likeliest of`. Patterns then read the likeliest in the place of the field.
    pub(super) likeliest: Vec<(Expr, Expr)>,
}

/// The distribution of a reading minus the true value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ErrorModel {
    /// Its name, such as `normal`.
    pub distribution: Text,
    /// Its parameters, which read only the event itself.
    pub parameters: Vec<Expr>,
}

impl DeclaredField {
    /// Whether its true value is in doubt, or it says whether the event happened.
    pub fn is_uncertain(&self) -> bool {
        self.is_probability || self.error.is_some() || !self.biases.is_empty() || !self.classes.is_empty()
    }
}

impl Declaration {
    /// The types that `type: text one of (…)` gives its events.
    pub fn true_types(&self) -> impl Iterator<Item = &Text> {
        let is_in_doubt = self.fields.iter().any(|field| field.name == Schema::TYPE && field.is_uncertain());
        self.listed_types().filter(move |_| is_in_doubt)
    }

    pub(super) fn kind_of(&self, name: &str) -> Option<Kind> {
        self.fields.iter().find(|field| field.name == name).map(|field| field.kind)
    }
}

pub(super) fn event_type(declaration: &syntax::Declaration) -> EventType {
    declaration.event_type.as_ref().map(|name| name.value.clone())
}

pub(super) fn kind(field: &FieldDeclaration) -> Kind {
    match field.field_type.value {
        FieldType::Plain(kind) => kind,
        FieldType::Probability => Kind::Float,
    }
}

impl Resolver<'_> {
    pub fn declaration(&mut self, written: &syntax::Declaration) -> Declaration {
        let subject = vec![event_type(written)];
        self.setting =
            ExprContext { subject: subject.clone(), one_event: Some("an error's parameter"), ..ExprContext::default() };
        let mut fields: Vec<DeclaredField> = Vec::new();
        for field in &written.fields {
            let (name, kind) = (&field.name, kind(field));
            let is_probability = field.field_type.value == FieldType::Probability;
            let fixed_kind =
                [("time", Kind::Time), (Schema::TYPE, Kind::Text)].into_iter().find(|it| name.value == it.0);
            if let Some((name, fixed)) = fixed_kind.filter(|(_, fixed)| *fixed != kind) {
                let message = format!("an event's `{name}` is always `{fixed}`");
                self.refuse(&field.field_type.range, message, "it needs no declaration");
            } else if fields.iter().any(|earlier| earlier.name == name.value) {
                self.refuse(&name.range, format!("the field `{}` is declared twice", name.value), "");
            } else if is_probability && fields.iter().any(|earlier| earlier.is_probability) {
                let help = "it is the chance that the event happened at all; declare other chances as `float`";
                self.refuse(&field.field_type.range, "an event can have only one `probability` field", help);
            }
            if is_probability {
                self.use_field(name, &subject, &name.range);
            }
            let mut models = field.error.iter().chain(field.biases.iter().map(|bias| &bias.error));
            if let Some(model) = models.next().filter(|_| is_probability || !kind.is_number()) {
                self.refuse(&model.range, "only an `int` or a `float` field can have an error", "");
            }
            let error = field.error.as_ref().map(|error| self.error_model(error));
            let biases = field.biases.iter().map(|bias| self.bias(bias, written)).collect();
            let (name, cases) = (name.value.clone(), self.classes(field, written));
            if fixed_kind.is_none() || !cases.is_empty() {
                let (classes, likeliest) =
                    if field.takes_likeliest { (Vec::new(), cases) } else { (cases, Vec::new()) };
                fields.push(DeclaredField { name, kind, is_probability, error, biases, classes, likeliest });
            }
        }
        Declaration { event_type: event_type(written), fields }
    }

    fn bias(&mut self, bias: &syntax::Bias, owner: &syntax::Declaration) -> (ErrorModel, Vec<Text>) {
        for key in bias.by.iter().filter(|key| key.value != Schema::TYPE) {
            let declared = owner.fields.iter().find(|field| field.name.value == key.value);
            if declared.is_some_and(|it| it.error.is_some() || !it.biases.is_empty() || it.classes.is_some()) {
                let message = format!("`{}` is uncertain, so it cannot say which readings share a bias", key.value);
                self.refuse(&key.range, message, "name an exact field");
            }
            self.use_field(key, &[event_type(owner)], &key.range);
        }
        (self.error_model(&bias.error), bias.by.iter().map(|key| key.value.clone()).collect())
    }

    fn error_model(&mut self, error: &Node<syntax::ErrorModel>) -> ErrorModel {
        let name = &error.distribution;
        match DISTRIBUTIONS.iter().find(|(known, _)| name.value == *known) {
            None => {
                let known = DISTRIBUTIONS.map(|(known, _)| known);
                let help = format!("there are {}", super::listed(&known, ""));
                self.refuse(&name.range, super::unknown("distribution", name, known), help);
            }
            Some((name, wanted)) if wanted.len() != error.parameters.len() => {
                let (count, plural) = (wanted.len(), if wanted.len() == 1 { "" } else { "s" });
                let message = format!("`{name}` takes {count} parameter{plural}, not {}", error.parameters.len());
                self.refuse(&error.range, message, format!("write `{name}({})`", wanted.join(", ")));
            }
            Some(_) => {}
        }
        let parameters = error.parameters.iter().map(|parameter| {
            let mut typed = self.value(parameter);
            self.require(&mut typed, Kinds::NUMBER, "a parameter must be", &parameter.range, &error.range);
            super::found_by_name(&typed.expr)
        });
        ErrorModel { distribution: name.value.clone(), parameters: parameters.collect() }
    }
}
