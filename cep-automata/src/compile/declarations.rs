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
    /// The fields, other than `time` and `type`.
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
    pub(super) fn is_uncertain(&self) -> bool {
        self.is_probability || self.error.is_some()
    }
}

impl Declaration {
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
            let error = field.error.as_ref().map(|error| {
                if is_probability || !kind.is_number() {
                    self.refuse(&error.range, "only an `int` or a `float` field can have an error", "");
                }
                self.error_model(error)
            });
            if fixed_kind.is_none() {
                fields.push(DeclaredField { name: name.value.clone(), kind, is_probability, error });
            }
        }
        Declaration { event_type: event_type(written), fields }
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
