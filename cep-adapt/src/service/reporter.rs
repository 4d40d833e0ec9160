//! The engine's part: it reports on each period, and takes in new models.

use std::sync::Arc;

use cep_core::{Span, Time};
use cep_pst::Forecaster;
use serde::{Deserialize, Serialize};

use super::message::{Message, MessageBody};
use crate::AdaptError;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScoreReporter {
    /// Periods are counted from here, and only those after it are scored.
    origin: Option<Time>,
    open: Option<OpenPeriod>,
    pub(crate) version: u64,
    /// The period that led to the model in use.
    deployed: Time,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct OpenPeriod {
    /// When the last one ended, which is before this one's start if periods passed with no event.
    recorded_from: Time,
    start: Time,
    end: Time,
}

impl ScoreReporter {
    pub(crate) fn new(origin: Option<Time>) -> Self {
        Self { origin, open: None, version: 1, deployed: Time::MIN }
    }

    #[inline]
    pub(crate) fn period_end(&self) -> Option<Time> {
        self.open.map(|open| open.end)
    }

    /// Ends the open period if `now` is past it, and opens the one that holds `now`.
    pub(crate) fn advance(&mut self, now: Time, period: Span, forecaster: &mut Forecaster) -> Vec<Message> {
        // Time has not begun at its minimum, and the last period of all never ends.
        if now == Time::MIN || self.period_end().is_some_and(|end| now < end || end == Time::MAX) {
            return Vec::new();
        }
        let origin = *self.origin.get_or_insert(now);
        let elapsed = i128::from(now.as_nanos()) - i128::from(origin.as_nanos());
        let start = now - Span::from_nanos(elapsed.rem_euclid(period.as_nanos().into()) as i64);
        let recorded_from = self.period_end().unwrap_or(start);
        let next = OpenPeriod { recorded_from, start: start.max(recorded_from), end: start + period };
        let Some(ended) = self.open.replace(next) else { return Vec::new() };

        // Deadlines after the last event have yet to fire, so nothing is settled past it.
        let recording = Arc::new(forecaster.take_recording(Time::MIN));
        let score = forecaster.take_period(recording.end().unwrap_or(Time::MIN));
        let bucket = MessageBody::Bucket { start: ended.recorded_from, recording };
        let report =
            (ended.end > origin).then_some(MessageBody::Report { start: ended.start, version: self.version, score });
        let task = forecaster.model().task();
        [bucket].into_iter().chain(report).map(|body| Message::new(task, ended.end, body)).collect()
    }

    /// Swaps in the model that a message carries, unless it is no newer than the one in use.
    pub(crate) fn receive(&mut self, message: &Message, forecaster: &mut Forecaster) -> Result<(), AdaptError> {
        if let Some(MessageBody::Model { version, model }) = message.body_for(forecaster.model().task())
            && message.time > self.deployed
        {
            forecaster.swap(model.clone())?;
            (self.version, self.deployed) = (*version, message.time);
        }
        Ok(())
    }
}
