//! Routes what the matcher observes to each pattern's forecasters.

use std::any::Any;

use cep_pst::{Alerting, Forecaster, Model, ModelError, Score, version_1::SavedKind};
use cep_runtime::{KeyId, Observation};

use super::Setup;
use crate::{Engine, EngineBuilder, Error, Match, Output, Rules, Span, Time, engine::observer::Observer};

const NAME: &str = "forecast";
const FORMAT: SavedKind = SavedKind("forecasters");

#[derive(Debug)]
struct Forecasting {
    /// Those of one pattern stand together.
    forecasters: Vec<Forecaster>,
}

fn among(observers: &[Box<dyn Observer>]) -> &[Forecaster] {
    let own = observers.iter().find_map(|observer| (&**observer as &dyn Any).downcast_ref::<Forecasting>());
    own.map_or(&[], |own| &own.forecasters)
}

pub(super) fn among_mut(observers: &mut [Box<dyn Observer>]) -> &mut [Forecaster] {
    let own = observers.iter_mut().find_map(|observer| (&mut **observer as &mut dyn Any).downcast_mut::<Forecasting>());
    own.map_or(&mut [], |own| &mut own.forecasters)
}

#[inline]
fn of<'a>(forecasters: &'a mut [Forecaster], pattern: &str) -> impl Iterator<Item = &'a mut Forecaster> {
    forecasters.iter_mut().filter(move |forecaster| forecaster.model().task().pattern() == pattern)
}

impl EngineBuilder {
    /// Forecasts a model's pattern: each event that it sees yields an [`Output::Forecast`]. Call it once for each pattern
    /// and horizon.
    ///
    /// A restored engine goes on with the model in its snapshot, which may be a successor of this one, as long as both
    /// are of the same [task](crate::forecast::Task); [`Engine::swap_model`] replaces it.
    pub fn forecast(mut self, model: Model) -> Self {
        let (models, task) = (&mut self.features.models, model.task());
        models.retain(|other| (other.task().pattern(), other.task().horizon()) != (task.pattern(), task.horizon()));
        let last_of_pattern = models.iter().rposition(|other| other.task().pattern() == task.pattern());
        models.insert(last_of_pattern.map_or(models.len(), |last| last + 1), model);
        self
    }

    /// Makes a forecast positive from this probability on, whatever threshold its model has.
    pub fn threshold(mut self, probability: f64) -> Self {
        self.features.alerting.threshold = Some(probability);
        self
    }

    /// Lets a key [alert](crate::forecast::Forecast::is_alert) at most once in this time. If it has turned positive again
    /// meanwhile and still is, the alert comes with its first forecast after that.
    pub fn cool_down(mut self, span: impl Into<Span>) -> Self {
        self.features.alerting.cool_down = span.into();
        self
    }
}

impl Engine {
    /// The models in use.
    pub fn models(&self) -> impl Iterator<Item = &Model> {
        among(&self.pipeline.observers.all).iter().map(Forecaster::model)
    }

    /// Puts in a new model of the same [task](crate::forecast::Task), and returns the old one. Partial matches and open
    /// forecasts stay, and the pause does not grow with the number of keys.
    ///
    /// # Errors
    ///
    /// If the pattern is not being forecast, or the model is of another task.
    /// [`Trainer::for_task`](crate::forecast::Trainer::for_task) trains one of the same.
    pub fn swap_model(&mut self, model: Model) -> Result<Model, Error> {
        let (pattern, horizon) = (model.task().pattern(), model.task().horizon());
        let forecasters = of(among_mut(&mut self.pipeline.observers.all), pattern);
        let forecaster = forecasters.max_by_key(|forecaster| forecaster.model().task().horizon() == horizon);
        let forecaster = forecaster.ok_or_else(|| ModelError::not_forecast(pattern));
        forecaster.and_then(|forecaster| forecaster.swap(model)).map_err(Error::Forecast)
    }

    /// How a pattern's forecasts have turned out so far, if it is being forecast; at the first horizon, if it has several.
    pub fn score(&self, pattern: &str) -> Option<Score> {
        let forecaster = among(&self.pipeline.observers.all).iter().find(|it| it.model().task().pattern() == pattern);
        Some(forecaster?.score(self.pipeline.matcher.clock()))
    }

    /// The score of each of the [`models`](Self::models).
    pub fn scores(&self) -> impl Iterator<Item = Score> {
        among(&self.pipeline.observers.all).iter().map(|forecaster| forecaster.score(self.pipeline.matcher.clock()))
    }

    /// Starts to keep the [outcome](Self::outcomes) of every forecast, which takes a byte each. Snapshots do not hold them.
    pub fn keep_outcomes(&mut self) {
        among_mut(&mut self.pipeline.observers.all).iter_mut().for_each(Forecaster::keep_outcomes);
    }

    /// For each of the [`models`](Self::models), whether a match followed each of its forecasts within the horizon; `None` while
    /// that is open. They are in order, since [`keep_outcomes`](Self::keep_outcomes) or [`restart_scores`](Self::restart_scores).
    pub fn outcomes(&mut self) -> impl Iterator<Item = &[Option<bool>]> {
        let now = self.pipeline.matcher.clock();
        among_mut(&mut self.pipeline.observers.all).iter_mut().map(move |forecaster| forecaster.outcomes(now))
    }

    /// Leaves every forecast so far out of the scores, as at the end of a warm-up.
    pub fn restart_scores(&mut self) {
        among_mut(&mut self.pipeline.observers.all).iter_mut().for_each(Forecaster::restart_score);
    }
}

fn check_certain(rules: &Rules, pattern: &str) -> Result<(), Error> {
    if !rules.is_uncertain() {
        return Ok(());
    }
    let because = "in an engine that weighs uncertainty, since forecasts are made on the readings as given; \
                   give its model to an engine that is built on `rules.as_read()`";
    Err(Error::Forecast(ModelError::unsupported(pattern, because)))
}

/// None if there are no models.
pub(super) fn observer(
    models: Vec<Model>,
    alerting: Alerting,
    setup: &mut Setup<'_>,
) -> Result<Option<Box<dyn Observer>>, Error> {
    let saved = setup.saved.iter().find(|(name, _)| name == NAME);
    let mut saved: Vec<Forecaster> = saved.map(|(_, bytes)| FORMAT.open(bytes)).transpose()?.unwrap_or_default();
    let is_kept = |pattern: &str| setup.restored.is_some_and(|changes| changes.kept.iter().any(|name| name == pattern));
    let mut forecasters = Vec::new();
    for model in models {
        let pattern = model.task().pattern();
        if setup.options.is_count_only() {
            let because = "while matches are only counted; turn `count_only` off";
            return Err(Error::Forecast(ModelError::unsupported(pattern, because)));
        }
        check_certain(setup.rules, pattern)?;
        let earlier = saved.iter().position(|it| is_kept(pattern) && it.model().task() == model.task());
        let forecaster = earlier.map_or_else(|| Forecaster::new(model), |index| saved.swap_remove(index));
        let mut forecaster = if setup.is_set_back { Forecaster::new(forecaster.model().clone()) } else { forecaster };
        forecaster.set_alerting(alerting);
        forecasters.push(forecaster);
    }
    for of_pattern in forecasters.chunk_by_mut(|a, b| a.model().task().pattern() == b.model().task().pattern()) {
        Forecaster::watch(of_pattern, setup.rules, setup.matcher).map_err(Error::Forecast)?;
    }
    Ok((!forecasters.is_empty()).then(|| Box::new(Forecasting { forecasters }) as _))
}

impl Observer for Forecasting {
    fn name(&self) -> &'static str {
        NAME
    }

    fn on_observation(&mut self, observation: &Observation<'_>, deliver: &mut dyn FnMut(Output<'_>)) {
        // Only patterns with a forecaster are watched, so with one there is no name to compare.
        let is_alone = self.forecasters.len() == 1;
        for forecaster in &mut self.forecasters {
            if is_alone || forecaster.model().task().pattern() == observation.pattern() {
                deliver(Output::Forecast(forecaster.observe(observation)));
            }
        }
    }

    fn on_match(&mut self, found: &Match<'_>) {
        of(&mut self.forecasters, found.pattern()).for_each(|forecaster| forecaster.on_match(found));
    }

    fn on_key_end(&mut self, pattern: &str, key: KeyId, time: Time) {
        of(&mut self.forecasters, pattern).for_each(|forecaster| forecaster.on_key_end(key, time));
    }

    /// A pattern that is being forecast may not be changed, dropped or made uncertain.
    fn check_rules(&self, rules: &Rules) -> Result<(), Error> {
        self.forecasters.iter().map(|forecaster| forecaster.model().task()).try_for_each(|task| {
            check_certain(rules, task.pattern())?;
            task.check(rules).map_err(Error::Forecast)
        })
    }

    fn save(&self) -> Result<Vec<u8>, Error> {
        Ok(FORMAT.seal(&self.forecasters)?)
    }

    #[cfg(feature = "cluster")]
    fn drop_keys(&mut self, pattern: &str, ids: &[KeyId], keeps_totals: bool) {
        of(&mut self.forecasters, pattern).for_each(|forecaster| forecaster.drop_keys(ids, keeps_totals));
    }

    #[cfg(feature = "cluster")]
    fn absorb(&mut self, pattern: &str, other: &mut dyn Any, moved: Option<&[(KeyId, KeyId)]>) {
        let Some(other) = other.downcast_mut::<Self>() else { return };
        for (own, other) in of(&mut self.forecasters, pattern).zip(of(&mut other.forecasters, pattern)) {
            match moved {
                Some(moved) => own.absorb(other, moved),
                None => std::mem::swap(own, other),
            }
        }
    }
}
