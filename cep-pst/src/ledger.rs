//! A key's open forecasts, which are scored as soon as their outcomes are known.

use std::collections::VecDeque;

use cep_core::Time;
use serde::{Deserialize, Serialize};

use crate::{Horizon, Score, eta::ObservedWait, table::Outlook};

/// One forecast for each of the key's latest events, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ForecastLedger(VecDeque<OpenForecast>);

/// A forecast as it was issued, so that it outlives its model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct OpenForecast {
    pub time: Time,
    pub outlook: Outlook,
    pub is_positive: bool,
}

impl OpenForecast {
    #[inline]
    fn settle(&self, is_hit: bool, score: &mut Score) {
        score.add(self.outlook.probability, self.is_positive, 1, is_hit.into());
    }
}

impl ForecastLedger {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds the forecast of an event, which may pass the horizon of earlier ones.
    #[inline]
    pub fn open(&mut self, forecast: OpenForecast, horizon: Horizon, score: &mut Score) {
        match horizon {
            Horizon::Events(count) if self.0.len() >= count as usize => {
                self.0.pop_front().inspect(|oldest| oldest.settle(false, score));
            }
            _ => self.pass_time(forecast.time, horizon, score),
        }
        self.0.push_back(forecast);
    }

    /// Settles the forecasts whose horizon ended before `now`.
    #[inline]
    pub fn pass_time(&mut self, now: Time, horizon: Horizon, score: &mut Score) {
        let Horizon::Time(span) = horizon else { return };
        while let Some(oldest) = self.0.pop_front_if(|oldest| oldest.time + span < now) {
            oldest.settle(false, score);
        }
    }

    /// Settles them all, on a match.
    pub fn hit(&mut self, time: Time, horizon: Horizon, score: &mut Score) {
        self.pass_time(time, horizon, score);
        for (events, forecast) in (1..).zip(self.0.drain(..).rev()) {
            forecast.settle(true, score);
            score.add_wait(&forecast.outlook.eta, ObservedWait { events, time: time - forecast.time });
        }
    }

    /// Settles them all, at the key's end.
    pub fn miss(&mut self, score: &mut Score) {
        self.0.drain(..).for_each(|forecast| forecast.settle(false, score));
    }

    pub fn forget(&mut self) {
        self.0.clear();
    }
}
