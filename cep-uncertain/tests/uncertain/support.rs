//! A matcher of uncertain rules.

use cep_automata::Rules;
use cep_core::{Batch, Event, Time};
use cep_runtime::{Match, MatchError, Matcher, Options, Statistics};
use cep_uncertain::{Uncertainty, operators};

pub struct Run {
    pub matcher: Matcher,
    pub found: Vec<Match<'static>>,
}

#[track_caller]
pub fn rules(text: &str) -> Rules {
    Rules::parse(text).unwrap_or_else(|error| panic!("{error}"))
}

/// Why rules cannot be run.
pub fn refusal(text: &str) -> String {
    match text.parse() {
        Ok(rules) => operators(&rules, &Uncertainty::new(), &Options::default()).unwrap_err().to_string(),
        Err(error) => error.to_string(),
    }
}

/// The probability of the last match, which must not have been sampled, or 0 if there is none.
#[track_caller]
pub fn exact_chance(text: &str, events: &[Event]) -> f64 {
    Run::new(text).over(events).last().map_or(0.0, |found| {
        assert_eq!(found.standard_error(), None, "{text} was sampled");
        found.probability().unwrap()
    })
}

impl Run {
    #[track_caller]
    pub fn new(text: &str) -> Self {
        Self::with(&rules(text), &Uncertainty::new(), Options::default())
    }

    #[track_caller]
    pub fn with(rules: &Rules, settings: &Uncertainty, options: Options) -> Self {
        let matcher = Matcher::of(operators(rules, settings, &options).unwrap(), &options);
        Self { matcher, found: Vec::new() }
    }

    pub fn push(&mut self, event: &Event) -> Result<(), MatchError> {
        self.matcher.push(event.into(), &mut |found: Match<'_>| self.found.push(found.into_owned()))
    }

    /// Pushes the events as a batch and closes the stream.
    #[track_caller]
    pub fn over(mut self, events: &[Event]) -> Vec<Match<'static>> {
        let batch: Batch = events.iter().collect();
        let sink = &mut |found: Match<'_>| self.found.push(found.into_owned());
        self.matcher.push_batch(&batch, 0..batch.len(), sink).unwrap();
        self.matcher.close(sink).unwrap();
        self.found
    }

    pub fn statistics(&self) -> Vec<Statistics> {
        self.matcher.statistics()
    }
}

pub fn event(second: i64, name: &str) -> Event {
    Event::new(Time::from_secs(second)).with_type(name)
}

/// One `T` a second, with these readings of `v`.
pub fn readings(values: impl IntoIterator<Item = f64>) -> Vec<Event> {
    (0..).zip(values).map(|(second, value)| event(second, "T").with("v", value)).collect()
}

/// The matches of one pattern over readings that have one error.
#[track_caller]
pub fn weigh(error: &str, body: &str, values: &[f64]) -> Vec<Match<'static>> {
    Run::new(&format!("event T {{ v: float error {error} }} pattern P {{ {body} }}"))
        .over(&readings(values.iter().copied()))
}

/// The upper tail of a standard normal variable.
pub fn above(z: f64) -> f64 {
    0.5 * libm::erfc(z / std::f64::consts::SQRT_2)
}

/// To within a share of what is expected.
#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs(), "{found:e} is not {expected:e}");
}
