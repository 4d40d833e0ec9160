//! Which forecasts are positive, and which of those are alerts.

use std::collections::BTreeMap;

use cep_core::{Span, Time};
use serde::{Deserialize, Serialize};

use crate::{tally::Marks, version_1::added};

/// How a [`Forecaster`](crate::Forecaster) turns probabilities into alerts, whichever model it has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Alerting {
    /// In the place of the model's own.
    pub threshold: Option<f64>,
    /// The least time between two alerts of a key.
    pub cool_down: Span,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AlertState {
    /// Whether the key's present run of positive forecasts has had its alert.
    is_announced: bool,
    #[serde(deserialize_with = "added")]
    last_alert: Option<Time>,
}

impl AlertState {
    /// Whether the key's next forecast is an alert. One that the cool-down holds back comes later, if the key stays positive.
    #[inline]
    pub fn next(&mut self, is_positive: bool, time: Time, cool_down: Span) -> Marks {
        let is_alert = is_positive && !self.is_announced && self.last_alert.is_none_or(|last| time - last >= cool_down);
        self.is_announced = is_positive && (self.is_announced || is_alert);
        if is_alert {
            self.last_alert = Some(time);
        }
        Marks { is_alert, is_announced: self.is_announced, ..Marks::default() }
    }
}

/// The last alert of each key that has ended within its cool-down, by its hash.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cooling {
    alerts: BTreeMap<u64, Time>,
    /// How many were left when those that had cooled were last dropped.
    #[serde(skip)]
    left: usize,
}

impl Cooling {
    pub fn end_key(&mut self, hash: u64, state: AlertState, now: Time, cool_down: Span) {
        let is_cooling = |alert: &Time| now - *alert < cool_down;
        self.alerts.extend(state.last_alert.filter(is_cooling).map(|alert| (hash, alert)));
        if self.alerts.len() > 2 * self.left {
            self.alerts.retain(|_, alert| is_cooling(alert));
            self.left = self.alerts.len();
        }
    }

    pub fn start_key(&mut self, hash: u64) -> AlertState {
        AlertState { is_announced: false, last_alert: self.alerts.remove(&hash) }
    }

    pub fn absorb(&mut self, other: &Self) {
        for (&hash, &alert) in &other.alerts {
            self.alerts.entry(hash).and_modify(|own| *own = alert.max(*own)).or_insert(alert);
        }
    }
}
