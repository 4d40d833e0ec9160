//! What is asked: which patterns, which keys and when.

use std::ops::RangeInclusive;

use cep_automata::{
    automaton::{Pattern, Windowing},
    syntax::did_you_mean,
};

use super::conditions::is_slip;
use crate::{Error, Rules, Span, Text, Time, Value};

/// More patterns than this must be asked about by name.
const MAX_UNNAMED: usize = 20;

/// What an [`Explainer`](super::Explainer) is to look into. By default that is every pattern and key, at any time.
#[derive(Clone, Debug)]
#[must_use]
pub struct Question {
    patterns: Vec<Text>,
    key: Vec<(Option<Text>, Value)>,
    at: Option<Time>,
    around: Option<Span>,
    pub(super) misses: usize,
    pub(super) capacity: usize,
}

/// A question, as it concerns one pattern.
#[derive(Clone, Debug)]
pub(super) struct Focus {
    /// The values wanted, each with its place in the key.
    pub key: Vec<(usize, Value)>,
    pub period: Option<RangeInclusive<Time>>,
}

impl Default for Question {
    fn default() -> Self {
        Self { patterns: Vec::new(), key: Vec::new(), at: None, around: None, misses: 3, capacity: 600_000 }
    }
}

impl Question {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks about this pattern, and any others named so, instead of all.
    pub fn pattern(mut self, name: impl Into<Text>) -> Self {
        self.patterns.push(name.into());
        self
    }

    /// Asks only about the keys that have this value in this `by` field.
    pub fn key(mut self, field: impl Into<Text>, value: impl Into<Value>) -> Self {
        self.key.push((Some(field.into()), value.into()));
        self
    }

    /// The same for the first `by` field, and on each further call for the next.
    pub fn key_value(mut self, value: impl Into<Value>) -> Self {
        self.key.push((None, value.into()));
        self
    }

    /// Asks only about the events near this time, and the partial matches that were under way then.
    pub fn at(self, time: impl Into<Time>) -> Self {
        Self { at: Some(time.into()), ..self }
    }

    /// How far to each side is near. By default it is the length of the pattern's window, and at least five minutes.
    pub fn around(self, span: impl Into<Span>) -> Self {
        Self { around: Some(span.into()), ..self }
    }

    /// How many misses to give for each pattern; by default 3.
    pub fn misses(self, misses: usize) -> Self {
        Self { misses, ..self }
    }

    /// About how many keys, events and partial matches may be held at once, of some 200 bytes each; by default 600,000.
    /// Past that, fewer keys are followed, and the explanation says so.
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// The patterns meant, in running order.
    pub(super) fn resolve(&self, rules: &Rules) -> Result<Vec<(Text, Focus)>, Error> {
        if let Some(name) = self.patterns.iter().find(|name| rules.pattern(name).is_none()) {
            let help = did_you_mean(name, rules.pattern_names()).map(|close| format!("did you mean `{close}`?"));
            let help = help.unwrap_or_else(|| format!("the rules have {}", listed(rules.pattern_names())));
            return Err(Error::Question(format!("no pattern `{name}`; {help}")));
        }
        let is_named = !self.patterns.is_empty();
        let (mut found, mut refusal) = (Vec::new(), Error::Question("the rules have no pattern".into()));
        for pattern in rules.patterns().iter().filter(|pattern| !is_named || self.patterns.contains(&pattern.name)) {
            match self.focus(pattern) {
                Ok(focus) => found.push((pattern.name.clone(), focus)),
                Err(error) if is_named => return Err(error),
                Err(error) => refusal = error,
            }
        }
        if found.len() > MAX_UNNAMED && !is_named {
            let names = listed(found.iter().map(|(name, _)| name.as_str()));
            return Err(Error::Question(format!(
                "there are too many patterns to explain them all; name one of {names}"
            )));
        }
        if found.is_empty() { Err(refusal) } else { Ok(found) }
    }

    fn focus(&self, pattern: &Pattern) -> Result<Focus, Error> {
        let (names, mut unnamed) = (|| pattern.key.iter().map(|field| field.name.as_str()), 0..pattern.key.len());
        let key = self.key.iter().map(|(field, value)| {
            let place = field.as_ref().map_or_else(|| unnamed.next(), |field| names().position(|it| *field == it));
            place.map(|place| (place, value.clone())).ok_or_else(|| {
                let wanted = field.as_ref().map_or_else(|| format!("for `{value}`"), |field| format!("`{field}`"));
                Error::Question(format!("`{}` has no `by` field {wanted}; it has {}", pattern.name, listed(names())))
            })
        });
        let length = match pattern.windowing {
            None => pattern.time_window().unwrap_or_default(),
            Some(Windowing::Every { length, .. } | Windowing::Sessions(length)) => length,
            Some(Windowing::Days(_)) => Span::from_days(1),
        };
        let around = self.around.unwrap_or(length.max(Span::from_mins(5)));
        Ok(Focus { key: key.collect::<Result<_, _>>()?, period: self.at.map(|at| at - around..=at + around) })
    }
}

impl Focus {
    /// Text stands for whatever prints so, since that is all that a command line can give.
    pub fn has_key(&self, key: &[Value]) -> bool {
        self.key.iter().all(|(place, wanted)| match (&key[*place], wanted.as_str()) {
            (value @ (Value::Bool(_) | Value::Time(_) | Value::Duration(_)), Some(text)) => value.to_string() == text,
            (value, _) => value == wanted,
        })
    }

    /// Whether a key would be the one asked about, but for case or spaces.
    pub fn is_slip_for(&self, key: &[Value]) -> bool {
        self.key.iter().all(|(place, wanted)| key[*place] == *wanted || is_slip(&key[*place], wanted))
    }

    /// Whether some of a stretch of time is asked about.
    pub fn meets(&self, start: Time, end: Time) -> bool {
        self.period.as_ref().is_none_or(|period| start <= *period.end() && end >= *period.start())
    }
}

fn listed<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let count = names.len();
    let mut shown: Vec<_> = names.take(8).map(|name| format!("`{name}`")).collect();
    shown.extend((count > shown.len()).then(|| format!("{} more", count - shown.len())));
    if shown.is_empty() { "none".into() } else { shown.join(", ") }
}
