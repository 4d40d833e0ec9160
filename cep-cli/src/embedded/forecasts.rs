//! Forecasts by column.

use std::sync::Arc;

use anyhow::Result;
use portent::{
    Rules, Time,
    arrow::{
        RecordBatch,
        array::{ArrayRef, BooleanArray, Float64Array, Int64Array},
    },
    forecast::{Eta, Forecast, Model},
};

use super::columns::{NamedColumns, Table, indices, texts, times};
use crate::scores::place_of;

pub struct Forecasts {
    models: Vec<Model>,
    keys: NamedColumns,
    all: Vec<Entry>,
    /// If they are known.
    pub outcomes: Option<Vec<Option<bool>>>,
    /// If they are wanted.
    pub explanations: Option<Vec<String>>,
}

struct Entry {
    model: u32,
    row: u64,
    time: Time,
    probability: f64,
    is_positive: bool,
    is_alert: bool,
    eta: Eta,
}

impl Forecasts {
    pub fn new(rules: &Rules, models: &[Model]) -> Self {
        let patterns = models.iter().filter_map(|model| rules.pattern(model.task().pattern()));
        let keys = NamedColumns::of(patterns.flat_map(|pattern| &pattern.key).map(|field| &field.name));
        Self { models: models.into(), keys, all: Vec::new(), outcomes: None, explanations: None }
    }

    pub fn add(&mut self, forecast: &Forecast<'_>, outcome: Option<bool>) {
        let Some(model) = place_of(forecast, &self.models) else { return };
        self.keys.set(self.all.len(), forecast.key());
        self.outcomes.iter_mut().for_each(|all| all.push(outcome));
        self.explanations.iter_mut().for_each(|all| all.push(forecast.explain()));
        self.all.push(Entry {
            model: model as u32,
            row: forecast.row(),
            time: forecast.time(),
            probability: forecast.probability(),
            is_positive: forecast.is_positive(),
            is_alert: forecast.is_alert(),
            eta: forecast.eta(),
        });
    }

    pub fn table(&self) -> Result<RecordBatch> {
        let all = || self.all.iter();
        let of_model = |text: fn(&Model) -> String| {
            let each = Vec::from_iter(self.models.iter().map(text));
            texts(all().map(|entry| &each[entry.model as usize]))
        };
        let floats = |get: fn(&Entry) -> f64| Arc::new(Float64Array::from_iter_values(all().map(get))) as ArrayRef;
        let truths = |get: fn(&Entry) -> bool| Arc::new(BooleanArray::from(Vec::from_iter(all().map(get)))) as ArrayRef;
        let counts = |get: fn(&Entry) -> u32| Arc::new(Int64Array::from_iter_values(all().map(get).map(i64::from)));
        let table = Table::default()
            .own("pattern", of_model(|model| model.task().pattern().into()))
            .own("horizon", of_model(|model| model.task().horizon().to_string()))
            .group("key", &self.keys, self.all.len())
            .own("row_index", indices(all().map(|entry| entry.row)))
            .own("time", times(&Vec::from_iter(all().map(|entry| entry.time))))
            .own("probability", floats(|entry| entry.probability))
            .own("positive", truths(|entry| entry.is_positive))
            .own("alert", truths(|entry| entry.is_alert))
            .own("eta_events_from", counts(|entry| *entry.eta.events().start()))
            .own("eta_events_to", counts(|entry| *entry.eta.events().end()))
            .own("eta_seconds_from", floats(|entry| entry.eta.time().start().as_secs_f64()))
            .own("eta_seconds_to", floats(|entry| entry.eta.time().end().as_secs_f64()));
        let table = self.explanations.iter().fold(table, |table, all| table.own("explanation", texts(all)));
        let outcomes = self.outcomes.iter().map(|all| Arc::new(BooleanArray::from_iter(all)));
        outcomes.fold(table, |table, all| table.own("outcome", all)).finish()
    }
}
