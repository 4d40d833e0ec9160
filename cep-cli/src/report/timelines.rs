//! Each key's forecasts and matches over time.

use std::collections::BTreeMap;

use portent::{Output, Time, Value, forecast::Eta};

/// The timelines of every pattern, by pattern and key.
#[derive(Default)]
pub struct Timelines(BTreeMap<String, BTreeMap<String, Timeline>>);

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

impl Timelines {
    pub fn note(&mut self, output: &Output<'_>) {
        match output {
            Output::Forecast(forecast) => {
                self.timeline(forecast.pattern(), forecast.key()).points.push(ForecastPoint {
                    time: forecast.time(),
                    probability: forecast.probability(),
                    is_positive: forecast.is_positive(),
                    eta: forecast.eta(),
                })
            }
            Output::Match(found) => {
                let timeline = self.timeline(found.pattern(), found.key());
                let entry = (found.time(), timeline.points.len());
                if timeline.matches.last() != Some(&entry) {
                    timeline.matches.push(entry);
                }
            }
            _ => {}
        }
    }

    fn timeline<'a>(&mut self, pattern: &str, key: impl Iterator<Item = (&'a str, &'a Value)>) -> &mut Timeline {
        let key: Vec<_> = key.map(|(name, value)| format!("{name} {value}")).collect();
        self.0.entry(pattern.to_owned()).or_default().entry(key.join(", ")).or_default()
    }

    /// A pattern's timelines, each with its key in words.
    pub fn of(&self, pattern: &str) -> impl Iterator<Item = (&str, &Timeline)> {
        self.0.get(pattern).into_iter().flatten().map(|(key, timeline)| (key.as_str(), timeline))
    }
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
