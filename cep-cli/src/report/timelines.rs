//! Each key's forecasts and matches over time.

use std::collections::BTreeMap;

use portent::{
    Output, Time, Value,
    forecast::{Eta, Model},
};

use crate::scores::place_of;

/// The timelines of some models, by model and key.
pub struct Timelines<'a> {
    models: &'a [Model],
    all: Vec<BTreeMap<String, Timeline>>,
}

#[derive(Default)]
pub struct Timeline {
    pub points: Vec<ForecastPoint>,
    /// Each match's time, with the number of points before it. Those that end together count as one.
    pub matches: Vec<(Time, usize)>,
}

/// A forecast.
#[derive(Clone, Copy)]
pub struct ForecastPoint {
    pub time: Time,
    pub probability: f64,
    pub is_positive: bool,
    pub eta: Eta,
}

impl<'a> Timelines<'a> {
    pub fn new(models: &'a [Model]) -> Self {
        Self { models, all: models.iter().map(|_| BTreeMap::new()).collect() }
    }

    pub fn note(&mut self, output: &Output<'_>) {
        match output {
            Output::Forecast(forecast) if let Some(model) = place_of(forecast, self.models) => {
                self.all[model].entry(in_words(forecast.key())).or_default().points.push(ForecastPoint {
                    time: forecast.time(),
                    probability: forecast.probability(),
                    is_positive: forecast.is_positive(),
                    eta: forecast.eta(),
                });
            }
            Output::Match(found) => {
                let models = self.models.iter().zip(&mut self.all);
                for (_, timelines) in models.filter(|(model, _)| model.task().pattern() == found.pattern()) {
                    let timeline = timelines.entry(in_words(found.key())).or_default();
                    let entry = (found.time(), timeline.points.len());
                    if timeline.matches.last() != Some(&entry) {
                        timeline.matches.push(entry);
                    }
                }
            }
            _ => {}
        }
    }

    /// The timelines of the model in this place, each with its key in words.
    pub fn of(&self, model: usize) -> impl Iterator<Item = (&str, &Timeline)> {
        self.all[model].iter().map(|(key, timeline)| (key.as_str(), timeline))
    }
}

fn in_words<'a>(key: impl Iterator<Item = (&'a str, &'a Value)>) -> String {
    key.map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", ")
}

impl Timeline {
    /// The first of the unbroken positive forecasts just before a match, given the number of points before it.
    pub fn warning(&self, points_before: usize) -> Option<&ForecastPoint> {
        self.points[..points_before].iter().rev().take_while(|point| point.is_positive).last()
    }

    /// The stretch of at most `length` forecasts in which matches start most often, however well they were forecast.
    pub fn busiest(&self, length: usize) -> &[ForecastPoint] {
        // A match straight after another continues a run.
        let follows = |index: usize| index > 0 && self.matches[index].1 <= self.matches[index - 1].1 + 1;
        let starts: Vec<usize> = (0..self.matches.len()).filter(|&i| !follows(i)).map(|i| self.matches[i].1).collect();
        let pace = |(first, stretch): &(usize, &[ForecastPoint])| {
            let before = |point: usize| starts.partition_point(|&start| start < point);
            let seconds = (stretch[stretch.len() - 1].time - stretch[0].time).as_secs_f64();
            (before(first + length) - before(*first)) as f64 / seconds.max(1e-9)
        };
        let busiest = self.points.windows(length).enumerate().max_by(|a, b| pace(a).total_cmp(&pace(b)));
        busiest.map_or(&self.points, |(_, stretch)| stretch)
    }
}
