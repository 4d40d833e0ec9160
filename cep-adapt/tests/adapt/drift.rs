//! A stream whose warning sign moves from one sensor to another, and ways to run an engine over it.

use cep_adapt::{Adaptation, BayesianTuner, Entry};
use portent::{
    Batch, Engine, EngineBuilder, Output, Rules, Span, Time,
    forecast::{Horizon, Model, Trainer},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// Each machine reports once a second.
pub const PERIOD_SECS: i64 = 100;

/// What gives a machine's overloads away during one period.
#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Heat,
    Noise,
    /// There are no overloads.
    Calm,
}

pub fn rules() -> Rules {
    Rules::parse("pattern Overload { match event(load > 90){2} by machine select strict }").unwrap()
}

/// One period for each sign, starting at time zero.
pub fn stream(machines: i64, signs: &[Sign], seed: u64) -> Batch {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut countdowns = vec![0; machines as usize];
    let (mut times, mut ids) = (Vec::new(), Vec::new());
    let [mut load, mut heat, mut noise] = [const { Vec::<f64>::new() }; 3];
    for second in 0..signs.len() as i64 * PERIOD_SECS {
        let sign = signs[(second / PERIOD_SECS) as usize];
        for (machine, countdown) in (0..).zip(&mut countdowns) {
            *countdown = match *countdown {
                _ if sign == Sign::Calm => 0,
                0 if rng.random_bool(0.05) => 5,
                left => (left - 1).max(0),
            };
            let mut sensor = |is_the_sign: bool| {
                let is_raised = if is_the_sign { *countdown > 1 } else { rng.random_bool(0.15) };
                rng.random::<f64>() + if is_raised { 0.9 } else { 0.0 }
            };
            heat.push(sensor(sign == Sign::Heat));
            noise.push(sensor(sign == Sign::Noise));
            load.push(if matches!(countdown, 1 | 2) { 95.0 } else { 50.0 });
            times.push(Time::from_secs(second));
            ids.push(machine as i64);
        }
    }
    let sensors = [("load", load), ("heat", heat), ("noise", noise)];
    let batch = Batch::new(times).with_column("machine", ids).unwrap();
    sensors.into_iter().fold(batch, |batch, (name, values)| batch.with_column(name, values).unwrap())
}

/// Eight machines: two periods like the model's training data, then eight that are not.
pub fn drifting() -> Batch {
    stream(8, &[[Sign::Heat; 2].as_slice(), &[Sign::Noise; 8]].concat(), 1)
}

pub fn tuner() -> BayesianTuner {
    BayesianTuner::new().max_evaluations(8)
}

/// A model that has only seen this sign.
pub fn model_of(sign: Sign, horizon: Horizon) -> Model {
    Trainer::new(&rules(), horizon).tuner(tuner()).fit_batches(&[stream(8, &[sign; 4], 0)]).unwrap()
}

pub fn model() -> Model {
    model_of(Sign::Heat, Horizon::events(4))
}

pub fn adaptation() -> Adaptation {
    Adaptation::new().period(Span::from_secs(PERIOD_SECS)).window(Span::from_secs(4 * PERIOD_SECS)).tuner(tuner())
}

pub fn builder(model: &Model) -> EngineBuilder {
    Engine::builder(&rules()).forecast(model.clone())
}

/// What an engine gave out.
#[derive(Debug, Default, PartialEq)]
pub struct Run {
    pub matches: Vec<Vec<u64>>,
    /// The row and the probability.
    pub forecasts: Vec<(u64, f64)>,
    pub log: Vec<Entry>,
}

impl Run {
    pub fn of(model: &Model, adaptation: Adaptation, events: &Batch) -> Self {
        let mut run = Self::default();
        run.push(&mut builder(model).adapt(adaptation).build().unwrap(), events);
        run
    }

    pub fn push(&mut self, engine: &mut Engine, events: &Batch) {
        engine.push_batch(events, |output| self.note(output)).unwrap();
    }

    pub fn note(&mut self, output: Output<'_>) {
        match output {
            Output::Match(found) => self.matches.push(found.rows()),
            Output::Forecast(forecast) => self.forecasts.push((forecast.row(), forecast.probability())),
            Output::Adaptation(entry) => self.log.push(*entry),
            other => panic!("unexpected {other:?}"),
        }
    }

    /// Each period's MCC.
    pub fn scores(&self) -> Vec<Option<f64>> {
        self.log.iter().filter_map(Entry::period).map(|(_, score)| score.mcc()).collect()
    }
}

/// The events in pieces of `len`.
pub fn pieces(events: &Batch, len: usize) -> impl Iterator<Item = Batch> {
    (0..events.len()).step_by(len).map(move |first| events.select(first..events.len().min(first + len)))
}
