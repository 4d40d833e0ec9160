//! An error that readings share: `bias normal(0, 2) by sensor`.

use cep_core::{
    Event, EventRef, Schema, Text,
    expr::{Expr, Op},
};

use super::{FieldError, plain_key};
use crate::chance::{Family, Linear, Term, mix};

/// Set in the id of a bias, and in no id that is handed out.
const SHARED: u64 = 1 << 63;

#[derive(Clone, Debug)]
pub(crate) struct Bias {
    pub error: FieldError,
    /// Readings of one type share it if these fields are equal.
    pub by: Vec<Text>,
    /// Tells it from every other bias of the rules.
    salt: u64,
}

impl Bias {
    /// The `number`th bias of a field in events of a type.
    pub fn new(error: FieldError, by: &[Text], event_type: Option<&Text>, number: usize) -> Result<Self, String> {
        if error.fixed.is_none() && !matches!(error.family, Family::Normal | Family::Uniform) {
            let family = error.family.name();
            return Err(format!(
                "a {family} bias needs fixed parameters; those of a normal or uniform one may be fields"
            ));
        }
        let names = [event_type.cloned().into(), error.field.clone().into()];
        let salt = names.into_iter().fold(number as u64, |salt, name| mix(salt, Term::Known(name).fingerprint()));
        Ok(Self { error, by: by.iter().filter(|field| *field != Schema::TYPE).cloned().collect(), salt })
    }

    /// Checks an event that has the reading.
    pub fn check(&self, event: EventRef<'_>) -> Result<(), String> {
        match self.by.iter().find(|field| event.get(field).is_missing()) {
            Some(field) => Err(format!("its bias is shared by `{field}`, which is missing")),
            None => self.error.of(&event).map(drop),
        }
    }

    /// A condition that holds for the events that [`check`](Self::check) passes without a closer look.
    pub fn is_valid(&self) -> Expr {
        let is_present = |field| Expr::Apply(Op::Not, [Expr::Apply(Op::IsMissing, [Expr::field(field)].into())].into());
        Expr::all(self.by.iter().map(is_present).chain([self.error.is_valid()]))
    }

    /// What it adds to a reading to give the true value. Its variable is named after the key, so nothing is kept for
    /// a sensor, and it is the same on any worker and after any restart.
    pub fn correction(&self, event: &Event) -> Option<Linear> {
        let key = plain_key(&self.by.iter().map(|field| event.get(field).clone()).collect::<Vec<_>>());
        let id = key.into_iter().fold(self.salt, |id, value| mix(id, Term::Known(value).fingerprint()));
        Some(self.error.of(event).ok()?.truth(0.0, id | SHARED, 0))
    }
}
