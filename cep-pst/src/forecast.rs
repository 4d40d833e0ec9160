//! One forecast.

use std::{borrow::Cow, fmt};

use cep_core::{Text, Time, Value};
use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::{Eta, Horizon, Model, eta::Outlook, predictor::by_feature, suffix::ContextId};

/// The most features that an explanation names, and the least factor by which each must move the odds.
const SHOWN_FEATURES: usize = 4;
const LEAST_FACTOR: f64 = 1.1;

/// The chance, after one event, that a match of its key follows within the horizon.
///
/// It serialises as `pattern`, `key`, `row`, `time`, `probability`, `positive` and `eta`, which holds a pair of
/// `events` and a pair of `seconds`. Where a pattern is forecast at several horizons, `horizon` follows `pattern`.
#[derive(Clone)]
pub struct Forecast<'a> {
    pub(crate) model: Cow<'a, Model>,
    pub(crate) key: Cow<'a, [Value]>,
    pub(crate) features: Cow<'a, [f32]>,
    pub(crate) row: u64,
    pub(crate) time: Time,
    pub(crate) outlook: Outlook,
    pub(crate) state: u32,
    pub(crate) context: ContextId,
    pub(crate) is_positive: bool,
    pub(crate) is_alert: bool,
    pub(crate) names_horizon: bool,
}

impl Forecast<'_> {
    /// The name of the pattern.
    pub fn pattern(&self) -> &str {
        self.model.task().pattern()
    }

    /// How far ahead it looks.
    pub fn horizon(&self) -> Horizon {
        self.model.task().horizon()
    }

    /// The same, if the pattern is forecast at other horizons too.
    #[doc(hidden)]
    pub fn named_horizon(&self) -> Option<Horizon> {
        self.names_horizon.then(|| self.horizon())
    }

    /// The `by` fields and their values.
    pub fn key(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.model.task().definition().key.iter().map(Text::as_str).zip(self.key.iter())
    }

    /// A `by` field; missing if there is none of that name.
    pub fn get(&self, name: &str) -> &Value {
        self.key().find(|(field, _)| *field == name).map_or(&Value::Missing, |(_, value)| value)
    }

    /// The event's 1-based position in the input.
    #[inline]
    pub fn row(&self) -> u64 {
        self.row
    }

    /// The event's time.
    #[inline]
    pub fn time(&self) -> Time {
        self.time
    }

    /// The calibrated chance of a match within the horizon.
    #[inline]
    pub fn probability(&self) -> f64 {
        self.outlook.probability
    }

    /// Whether the probability reaches the threshold.
    #[inline]
    pub fn is_positive(&self) -> bool {
        self.is_positive
    }

    /// Whether it is the first of a run of positive forecasts of its key; under a cool-down, the first after that has passed.
    #[inline]
    pub fn is_alert(&self) -> bool {
        self.is_alert
    }

    /// When the match is expected, if it comes within the horizon.
    pub fn eta(&self) -> Eta {
        self.outlook.eta
    }

    /// What the forecast rests on, a line each: the automaton's state; for a suffix tree, the conditions that held for each
    /// event of the context, newest first; and the few features that moved the odds most, with their values.
    pub fn explain(&self) -> String {
        let (task, predictor) = (self.model.task(), self.model.predictor());
        let state = task.definition().states.get(self.state as usize).map_or("", String::as_str);
        let mut lines = vec![format!("state {}: {state}", self.state)];
        lines.extend(predictor.describe(task, self.context));
        let features = task.layout().features();
        for (feature, log_odds) in by_feature(predictor.contributions(&self.features)).into_iter().take(SHOWN_FEATURES)
        {
            let (factor, sign) = (log_odds.abs().exp(), if log_odds > 0.0 { '×' } else { '÷' });
            if factor >= LEAST_FACTOR {
                let value = features[feature].with_value(self.features[feature], task.pace().unit, task.states());
                lines.push(format!("odds {sign}{factor:.*}: {value}", usize::from(factor < 10.0)));
            }
        }
        lines.join("\n")
    }

    /// A forecast that borrows nothing.
    pub fn into_owned(self) -> Forecast<'static> {
        Forecast {
            model: Cow::Owned(self.model.into_owned()),
            key: Cow::Owned(self.key.into_owned()),
            features: Cow::Owned(self.features.into_owned()),
            ..self
        }
    }
}

impl fmt::Debug for Forecast<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Forecast").field("pattern", &self.pattern()).field("key", &self.key))
            .field("row", &self.row)
            .field("time", &self.time)
            .field("probability", &self.probability())
            .field("is_positive", &self.is_positive)
            .field("eta", &self.eta())
            .finish()
    }
}

impl Serialize for Forecast<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Key<'a>(&'a Forecast<'a>);

        impl Serialize for Key<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.key())
            }
        }

        #[derive(Serialize)]
        struct Intervals {
            events: (u32, u32),
            seconds: (f64, f64),
        }

        let (events, time) = (self.eta().events(), self.eta().time());
        let seconds = (time.start().as_secs_f64(), time.end().as_secs_f64());
        let mut fields = serializer.serialize_struct("Forecast", 7 + usize::from(self.names_horizon))?;
        fields.serialize_field("pattern", self.pattern())?;
        if let Some(horizon) = self.named_horizon() {
            fields.serialize_field("horizon", &horizon.to_string())?;
        }
        fields.serialize_field("key", &Key(self))?;
        fields.serialize_field("row", &self.row)?;
        fields.serialize_field("time", &self.time)?;
        fields.serialize_field("probability", &self.probability())?;
        fields.serialize_field("positive", &self.is_positive)?;
        fields.serialize_field("eta", &Intervals { events: events.into_inner(), seconds })?;
        fields.end()
    }
}

impl fmt::Display for Forecast<'_> {
    /// One line for a log.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.time, self.pattern().escape_debug())?;
        self.named_horizon().map_or(Ok(()), |horizon| write!(f, " within {horizon}"))?;
        cep_core::write_fields(f, self.key())?;
        write!(f, " (probability {:.3}, in {})", self.probability(), self.eta())
    }
}
