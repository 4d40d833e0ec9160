//! Routes what the matcher observes to each pattern's forecaster.

use cep_automata::matcher::{KeyId, Matcher, Observation, Options};
use cep_core::envelope::Format;
use cep_pst::{Forecaster, Model, ModelError, Score};

use crate::{Changes, Engine, EngineBuilder, Error, Match, Output, Rules, Time, engine::pipeline::Deliver};

const FORMAT: Format = Format::new("forecasters", 1);

#[derive(Clone, Debug, Default)]
pub(in crate::engine) struct Settings {
    models: Vec<Model>,
}

impl Settings {
    /// Drops the models of other patterns.
    #[cfg(feature = "cluster")]
    pub fn keep_only(&mut self, patterns: &[crate::Text]) {
        self.models.retain(|model| patterns.iter().any(|name| name == model.task().pattern()));
    }
}

#[derive(Debug)]
pub(in crate::engine) struct Forecasting {
    forecasters: Vec<Forecaster>,
}

impl EngineBuilder {
    /// Forecasts a model's pattern: each event that it sees yields an [`Output::Forecast`]. Call it once for each pattern.
    ///
    /// A restored engine goes on with the model in its snapshot, which may be a successor of this one, as long as both
    /// are of the same [task](crate::forecast::Task); [`Engine::swap_model`] replaces it.
    pub fn forecast(mut self, model: Model) -> Self {
        self.forecasting.models.retain(|other| other.task().pattern() != model.task().pattern());
        self.forecasting.models.push(model);
        self
    }
}

impl Engine {
    /// The models in use.
    pub fn models(&self) -> impl Iterator<Item = &Model> {
        self.pipeline.forecasting.forecasters.iter().map(Forecaster::model)
    }

    /// Puts in a new model of the same [task](crate::forecast::Task), and returns the old one. Partial matches and open
    /// forecasts stay, and the pause does not grow with the number of keys.
    ///
    /// # Errors
    ///
    /// If the pattern is not being forecast, or the model is of another task.
    /// [`Trainer::for_task`](crate::forecast::Trainer::for_task) trains one of the same.
    pub fn swap_model(&mut self, model: Model) -> Result<Model, Error> {
        let pattern = model.task().pattern();
        let forecaster = self.pipeline.forecasting.of(pattern);
        let forecaster = forecaster.ok_or_else(|| ModelError::not_forecast(pattern));
        forecaster.and_then(|forecaster| forecaster.swap(model)).map_err(Error::Forecast)
    }

    /// How a pattern's forecasts have turned out so far, if it is being forecast.
    pub fn score(&self, pattern: &str) -> Option<Score> {
        let forecaster = self.pipeline.forecasting.forecasters.iter().find(|it| it.model().task().pattern() == pattern);
        Some(forecaster?.score(self.pipeline.matcher.clock()))
    }

    /// Leaves every forecast so far out of the scores, as at the end of a warm-up.
    pub fn restart_scores(&mut self) {
        self.pipeline.forecasting.forecasters_mut().iter_mut().for_each(Forecaster::restart_score);
    }
}

fn check_certain(rules: &Rules, pattern: &str) -> Result<(), Error> {
    let Some(causes) = cep_pst::uncertainty_in(rules) else { return Ok(()) };
    let because = format!(
        "under rules with uncertainty; give its model to a second engine, whose rules are without {causes}, \
         and push the events to both"
    );
    Err(Error::Forecast(ModelError::unsupported(pattern, because)))
}

impl Forecasting {
    /// `saved` is empty unless a snapshot held forecasters; `restored` says which patterns kept their state.
    pub fn new(
        settings: Settings,
        rules: &Rules,
        options: &Options,
        matcher: &mut Matcher,
        saved: &[u8],
        restored: Option<&Changes>,
    ) -> Result<Self, Error> {
        let mut saved: Vec<Forecaster> = if saved.is_empty() { Vec::new() } else { FORMAT.open(saved)? };
        let is_kept = |pattern: &str| restored.is_some_and(|changes| changes.kept.iter().any(|name| name == pattern));
        let mut forecasters = Vec::new();
        for model in settings.models {
            let pattern = model.task().pattern();
            if options.is_count_only() {
                let because = "while matches are only counted; turn `count_only` off";
                return Err(Error::Forecast(ModelError::unsupported(pattern, because)));
            }
            check_certain(rules, pattern)?;
            let earlier = saved.iter().position(|it| is_kept(pattern) && it.model().task() == model.task());
            let forecaster = earlier.map_or_else(|| Forecaster::new(model), |index| saved.swap_remove(index));
            forecaster.watch(rules, matcher).map_err(Error::Forecast)?;
            forecasters.push(forecaster);
        }
        Ok(Self { forecasters })
    }

    pub fn forecasters_mut(&mut self) -> &mut [Forecaster] {
        &mut self.forecasters
    }

    #[inline]
    fn of(&mut self, pattern: &str) -> Option<&mut Forecaster> {
        self.forecasters.iter_mut().find(|forecaster| forecaster.model().task().pattern() == pattern)
    }

    #[inline]
    pub fn observe(&mut self, observation: &Observation<'_>, deliver: &mut impl Deliver) {
        // Only patterns with a forecaster are watched, so with one there is no name to compare.
        let forecaster = match self.forecasters.len() {
            1 => self.forecasters.first_mut(),
            _ => self.of(observation.pattern()),
        };
        if let Some(forecaster) = forecaster {
            deliver(Output::Forecast(forecaster.observe(observation)));
        }
    }

    #[inline]
    pub fn on_match(&mut self, found: &Match<'_>) {
        if !self.forecasters.is_empty()
            && let Some(forecaster) = self.of(found.pattern())
        {
            forecaster.on_match(found);
        }
    }

    pub fn on_key_end(&mut self, pattern: &str, key: KeyId, time: Time) {
        if let Some(forecaster) = self.of(pattern) {
            forecaster.on_key_end(key, time);
        }
    }

    /// Refuses rules that change or drop a pattern that is being forecast, or make it uncertain.
    pub fn check_rules(&self, rules: &Rules) -> Result<(), Error> {
        self.forecasters.iter().map(|forecaster| forecaster.model().task()).try_for_each(|task| {
            check_certain(rules, task.pattern())?;
            task.check(rules).map_err(Error::Forecast)
        })
    }

    pub fn is_off(&self) -> bool {
        self.forecasters.is_empty()
    }

    pub fn save(&self) -> Result<Vec<u8>, Error> {
        Ok(if self.forecasters.is_empty() { Vec::new() } else { FORMAT.seal(&self.forecasters)? })
    }
}
