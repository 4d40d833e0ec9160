//! Seeded streams, and a matcher wired to a forecaster.

use cep_automata::Rules;
use cep_core::{Batch, Event, Time, Value};
use cep_pst::{Forecast, Forecaster, Method, Model, Trainer};
use cep_runtime::{KeyId, Match, Matcher, Observation, Options, Sink};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

pub const FULL: &str = "pattern Full { match event(level < 90) then event(level >= 90)  by tank  select strict }";

pub const METHODS: [Method; 2] = [Method::SuffixTree, Method::Boosted];

pub fn random(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

/// Four tanks that fill by random steps and are drained when nearly full. `noise` and `shift` mean nothing.
pub fn tanks(events: usize, seed: u64) -> Batch {
    let (mut random, mut levels, mut second) = (random(seed), [0.0; 4], 0);
    let event = |_| {
        let tank = random.random_range(0..levels.len());
        let is_drained = levels[tank] > 95.0;
        levels[tank] = if is_drained { 0.0 } else { levels[tank] + random.random_range(0.0..8.0) };
        second += random.random_range(0..10);
        Event::new(Time::from_secs(second))
            .with_type(if is_drained { "Drain" } else { "Fill" })
            .with("tank", tank as i64)
            .with("level", levels[tank])
            .with("noise", random.random_bool(0.8).then(|| random.random::<f64>()))
            .with("shift", ["early", "late", "night"][random.random_range(0..3)])
    };
    (0..events).map(event).collect::<Vec<_>>().iter().collect()
}

/// Of a suffix tree.
pub fn trainer(rules: &str, horizon: &str) -> Trainer {
    Trainer::new(&Rules::parse(rules).unwrap(), horizon.parse().unwrap()).method(Method::SuffixTree)
}

/// What a key did, in order.
pub enum Step {
    Forecast(Forecast<'static>),
    Match(Time),
    End,
}

pub struct Run {
    pub matcher: Matcher,
    pub log: Log,
}

pub struct Log {
    pub forecaster: Forecaster,
    pub steps: Vec<(KeyId, Step)>,
}

impl Run {
    pub fn new(model: &Model) -> Self {
        let rules = Rules::parse(model.task().source()).unwrap();
        let (mut matcher, mut forecaster) = (Matcher::new(&rules, Options::default()), Forecaster::new(model.clone()));
        Forecaster::watch(std::slice::from_mut(&mut forecaster), &rules, &mut matcher).unwrap();
        Self { matcher, log: Log { forecaster, steps: Vec::new() } }
    }

    pub fn push(&mut self, batch: &Batch, range: std::ops::Range<usize>) {
        self.matcher.push_batch(batch, range, &mut self.log).unwrap();
    }

    pub fn forecasts(&self) -> impl Iterator<Item = &Forecast<'static>> {
        self.log
            .steps
            .iter()
            .filter_map(|(_, step)| if let Step::Forecast(forecast) = step { Some(forecast) } else { None })
    }

    /// Every forecast as JSON, which can be compared.
    pub fn lines(&self) -> Vec<String> {
        self.forecasts().map(|forecast| serde_json::to_string(forecast).unwrap()).collect()
    }
}

impl Sink for Log {
    fn on_match(&mut self, found: Match<'_>) {
        if found.pattern() == self.forecaster.model().task().pattern() {
            self.steps.push((found.key_id(), Step::Match(found.time())));
            self.forecaster.on_match(&found);
        }
    }

    fn on_observation(&mut self, seen: &Observation<'_>) {
        self.steps.push((seen.key_id(), Step::Forecast(self.forecaster.observe(seen).into_owned())));
    }

    fn on_key_end(&mut self, _: &str, key: KeyId, time: Time) {
        self.steps.push((key, Step::End));
        self.forecaster.on_key_end(key, time);
    }
}

/// One event a second, with no key, and one field `x`.
pub fn series<V: Into<Value>>(values: impl IntoIterator<Item = V>) -> Batch {
    let events: Vec<_> =
        (0..).zip(values).map(|(second, x)| Event::new(Time::from_secs(second)).with("x", x)).collect();
    events.iter().collect()
}
