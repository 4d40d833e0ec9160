//! A key's open forecasts, which are scored as soon as their outcomes are known.

use std::collections::VecDeque;

use cep_core::{Span, Time};
use serde::{Deserialize, Serialize};

use crate::{
    Horizon, Score, Task,
    alerting::AlertState,
    eta::{ObservedWait, Outlook},
    examples::Examples,
    tally::Marks,
    version_1::added,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ForecastLedger {
    /// One forecast for each of the key's latest events, oldest first.
    open: VecDeque<OpenForecast>,
    /// When the key last matched, and the forecasts since.
    #[serde(deserialize_with = "added")]
    last_match: Option<(Time, u32)>,
    /// Whether the key's forecasts so far are all to be left out of the score.
    #[serde(deserialize_with = "added")]
    is_warming_up: bool,
}

/// A forecast as it was issued, so that it outlives its model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct OpenForecast {
    time: Time,
    outlook: Outlook,
    is_positive: bool,
    #[serde(deserialize_with = "added")]
    marks: Marks,
    /// One more than its place among the book's outcomes, if it has one.
    #[serde(skip)]
    number: u32,
}

/// Where the ledgers of all keys enter what they settle.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Book {
    pub score: Score,
    /// Whether a match followed each forecast, if that is wanted.
    #[serde(skip)]
    pub outcomes: Option<Vec<Option<bool>>>,
}

impl OpenForecast {
    #[inline]
    fn settle(&self, is_hit: Option<bool>, book: &mut Book) {
        book.score.add(self.outlook.probability, self.is_positive, self.marks, is_hit);
        if let Some(outcomes) = &mut book.outcomes
            && let Some(outcome) = outcomes.get_mut((self.number as usize).wrapping_sub(1))
        {
            *outcome = is_hit;
        }
    }
}

impl ForecastLedger {
    /// Adds the forecast of an event, which may pass the horizon of earlier ones.
    #[inline]
    pub fn open(
        &mut self,
        time: Time,
        outlook: Outlook,
        is_positive: bool,
        marks: Marks,
        task: &Task,
        book: &mut Book,
    ) {
        self.pass_time(time, task, book);
        if matches!(task.horizon(), Horizon::Events(count) if self.open.len() >= count as usize) {
            self.open.pop_front().inspect(|oldest| oldest.settle(Some(false), book));
        }
        let follows_match = self.last_match.as_mut().is_some_and(|(matched, forecasts)| {
            *forecasts = forecasts.saturating_add(1);
            match task.horizon() {
                Horizon::Events(count) => *forecasts <= count,
                Horizon::Time(span) => time - *matched <= span,
            }
        });
        let number = book.outcomes.as_mut().map_or(0, |outcomes| {
            outcomes.push(None);
            outcomes.len() as u32
        });
        book.score.note_time(time);
        self.is_warming_up = false;
        self.open.push_back(OpenForecast {
            time,
            outlook,
            is_positive,
            marks: Marks { follows_match, ..marks },
            number,
        });
    }

    /// Settles the forecasts whose horizon ended before `now`, or all of them if the key has stopped for good.
    #[inline]
    pub fn pass_time(&mut self, now: Time, task: &Task, book: &mut Book) {
        if let Horizon::Time(span) = task.horizon() {
            while let Some(oldest) = self.open.pop_front_if(|oldest| oldest.time + span < now) {
                oldest.settle(Some(false), book);
            }
        } else if task.inferred_idle().is_some_and(|idle| self.open.back().is_some_and(|last| last.time + idle < now)) {
            self.close(Some(false), book);
        }
    }

    /// Settles them all, on a match.
    pub fn hit(&mut self, time: Time, task: &Task, book: &mut Book) {
        self.pass_time(time, task, book);
        if self.starts_incident(time, task) {
            let warning = self.open.iter().find(|forecast| forecast.marks.is_announced);
            if self.is_warming_up {
                book.score.add_unscored_incident();
            } else {
                book.score.add_incident(warning.map(|warning| time - warning.time));
            }
        }
        self.last_match = Some((time, 0));
        for (events, forecast) in (1..).zip(self.open.drain(..).rev()) {
            forecast.settle(Some(true), book);
            book.score.add_wait(&forecast.outlook.eta, ObservedWait { events, time: time - forecast.time });
        }
    }

    /// Whether a match is an incident of its own: not one of several that end together, nor at the event after the last and soon after it.
    fn starts_incident(&self, time: Time, task: &Task) -> bool {
        match self.last_match {
            Some((matched, 0)) => time > matched,
            Some((matched, 1)) => {
                self.open.back().is_none_or(|last| last.time > matched)
                    || (time - matched).as_secs_f64() > task.pace().unit
            }
            _ => true,
        }
    }

    /// Settles them all as misses, at the key's end.
    pub fn end(&mut self, book: &mut Book) {
        self.close(Some(false), book);
        (self.last_match, self.is_warming_up) = (None, false);
    }

    /// Enters those that are still open at `now` as such.
    pub fn abandon(mut self, now: Time, task: &Task, book: &mut Book) {
        self.pass_time(now, task, book);
        self.close(None, book);
    }

    /// Leaves them out of the score, and an incident that only they could have warned of.
    pub fn forget(&mut self) {
        self.open.clear();
        self.is_warming_up = true;
    }

    fn close(&mut self, is_hit: Option<bool>, book: &mut Book) {
        self.open.drain(..).for_each(|forecast| forecast.settle(is_hit, book));
    }
}

/// Scores forecasts for a recording's examples as a running forecaster would have. Those that have none only warm up.
pub(crate) fn replay(
    task: &Task,
    examples: &Examples,
    threshold: f64,
    forecast: impl Fn(usize) -> Option<Outlook>,
) -> Score {
    let mut book = Book::default();
    for life in &examples.lives {
        let (mut ledger, mut alerts) = (ForecastLedger::default(), AlertState::default());
        let mut matches = life.matches.iter().peekable();
        for (earlier, index) in life.range.clone().enumerate() {
            let (time, outlook) = (examples.all[index].time, forecast(index));
            while let Some(arrival) = matches.next_if(|arrival| arrival.after <= earlier) {
                outlook.inspect(|_| ledger.hit(arrival.time, task, &mut book));
            }
            let Some(outlook) = outlook else {
                ledger.forget();
                continue;
            };
            let is_positive = outlook.probability >= threshold;
            let marks = alerts.next(is_positive, time, Span::ZERO);
            ledger.open(time, outlook, is_positive, marks, task, &mut book);
        }
        matches.for_each(|arrival| ledger.hit(arrival.time, task, &mut book));
        if life.has_ended_by(examples.len()) {
            ledger.end(&mut book);
        }
        ledger.abandon(life.known_until, task, &mut book);
    }
    book.score
}
