//! Which forecasts are positive, and which of those are alerts.

use cep_core::{Span, Time};
use serde::{Deserialize, Serialize};

use crate::version_1::added;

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
    pub is_announced: bool,
    #[serde(deserialize_with = "added")]
    pub last_alert: Option<Time>,
}

impl AlertState {
    /// Whether the key's next forecast is an alert. One that the cool-down holds back comes later, if the key stays positive.
    #[inline]
    pub fn next(&mut self, is_positive: bool, time: Time, cool_down: Span) -> bool {
        let is_alert = is_positive && !self.is_announced && self.last_alert.is_none_or(|last| time - last >= cool_down);
        self.is_announced = is_positive && (self.is_announced || is_alert);
        if is_alert {
            self.last_alert = Some(time);
        }
        is_alert
    }
}
