//! Features and their values in the words of the rules.

use cep_core::{
    Value,
    expr::{Expr, write_literal},
};

use super::source::{Counted, Feature, FeatureOrigin, FeatureSource, MISSING, Occurrence, SCALES, SourceKind, Trend};
use crate::eta::rough_duration;

const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

impl FeatureSource {
    /// As it would be written in a condition.
    pub fn name(&self) -> String {
        match &self.origin {
            FeatureOrigin::Field(name) => Expr::field(name).to_string(),
            FeatureOrigin::Expression(text) => bracketed(text),
        }
    }
}

impl Feature<'_> {
    /// `unit` is the task's unit of time, in seconds.
    pub fn name(self, unit: f64) -> String {
        let span = |scale: usize| rough_duration(SCALES[scale] * unit);
        let what = |counted| if counted == Counted::Events { "events" } else { "matches" };
        match self {
            Self::Value(source) if self.is_label() => format!("past rate for this {}", source.name()),
            Self::Value(source) => source.name(),
            Self::Change(source) => format!("change in {}", source.name()),
            Self::Average(source) => format!("average {}", source.name()),
            Self::Trend(source, trend) => match (source.name(), trend) {
                (name, Trend::Average(events)) => format!("{events}-event average of {name}"),
                (name, Trend::Rise(1, slow)) => format!("{name} less its {slow}-event average"),
                (name, Trend::Rise(fast, slow)) => format!("{fast}-event less {slow}-event average of {name}"),
                (name, Trend::Highest) => format!("recent high of {name}"),
                (name, Trend::Lowest) => format!("recent low of {name}"),
            },
            Self::Occurrence(source, value, occurrence) => {
                let condition = format!("({} = {})", source.name(), quoted(&value.clone().into()));
                match occurrence {
                    Occurrence::Since => format!("time since {condition}"),
                    Occurrence::Count(scale) => format!("count of {condition} in about {}", span(scale)),
                    Occurrence::Share(scale) => format!("share of {condition} in about {}", span(scale)),
                }
            }
            Self::Sequence(source, length) => format!("past rate for these last {length} of {}", source.name()),
            Self::Changes(source) => format!("share of recent events that changed {}", source.name()),
            Self::Streak(condition) => format!("streak of {}", bracketed(condition)),
            Self::Count(counted, scale) => format!("{} in about {}", what(counted), span(scale)),
            Self::MatchShare(scale) => format!("matches per event in about {}", span(scale)),
            Self::Surge(counted, scale) => {
                format!("rate of {} in {} over that in {}", what(counted), span(scale), span(scale + 2))
            }
            Self::LastInterval => "time between last two matches".to_owned(),
            Self::Overdue => "time since last match over its average".to_owned(),
            Self::EventsSinceMatch => "events since last match".to_owned(),
            Self::Gap => "time since previous event".to_owned(),
            Self::SinceMatch => "time since last match".to_owned(),
            Self::Age => "age of partial match".to_owned(),
            Self::TimeOfDay => "time of day (UTC)".to_owned(),
            Self::Weekday => "weekday (UTC)".to_owned(),
            Self::DayOfYear => "day of the year".to_owned(),
            Self::State => "state".to_owned(),
            Self::Key => "past rate for this key".to_owned(),
        }
    }

    /// What it means that it has no value, and that it has one, where those have words of their own.
    pub fn absence(self) -> Option<[&'static str; 2]> {
        match self {
            Self::SinceMatch | Self::EventsSinceMatch => Some(["no match yet", "an earlier match"]),
            Self::LastInterval | Self::Overdue => Some(["no two matches yet", "two earlier matches"]),
            Self::Gap => Some(["first event", "not the first event"]),
            Self::Age => Some(["no partial match", "a partial match"]),
            _ => None,
        }
    }

    /// A value that is not a code, as a time or a number.
    pub fn show(self, value: f32) -> String {
        match self {
            Self::Gap | Self::SinceMatch | Self::Age | Self::LastInterval | Self::Occurrence(.., Occurrence::Since) => {
                rough_duration(value.into())
            }
            Self::TimeOfDay => {
                let minutes = (value * 60.0).round() as u32;
                format!("{:02}:{:02}", minutes / 60, minutes % 60)
            }
            _ => value.to_string(),
        }
    }

    /// The codes that have names, unless they are truth values.
    pub fn choices(self, states: usize) -> Option<Vec<(usize, String)>> {
        match self {
            Self::Value(FeatureSource { kind: SourceKind::Category(all), .. }) => {
                Some(all.iter().map(|text| quoted(&text.clone().into())).enumerate().collect())
            }
            Self::Weekday => Some((1..).zip(WEEKDAYS.map(str::to_owned)).collect()),
            Self::State => Some((0..states).map(|state| (state, state.to_string())).collect()),
            _ => None,
        }
    }

    /// That it has a value, as in `speed = 12.3`.
    pub fn with_value(self, value: f32, unit: f64, states: usize) -> String {
        let name = self.name(unit);
        match (self, self.choices(states)) {
            (Self::Occurrence(..), _) if value == MISSING => format!("{name} = never"),
            _ if value == MISSING => self.absence().map_or(format!("{name} is missing"), |[absent, _]| absent.into()),
            (_, Some(choices)) => match choices.into_iter().find(|&(code, _)| code == value as usize) {
                Some((_, choice)) => format!("{name} = {choice}"),
                None => format!("{name} is rare or new"),
            },
            _ if self.is_categorical(states) => format!("{}{name}", if value == 0.0 { "not " } else { "" }),
            (Self::Streak(condition), _) => {
                let (negation, plural) =
                    (if value < 0.0 { "not " } else { "" }, if value.abs() == 1.0 { "" } else { "s" });
                format!("{negation}{} for {} event{plural}", bracketed(condition), value.abs())
            }
            // A field's own value is shown whole, and so is a level of one, which may differ only in its last digits.
            (Self::Value(FeatureSource { origin: FeatureOrigin::Field(_), kind: SourceKind::Number, .. }), _) => {
                format!("{name} = {value}")
            }
            (
                Self::Value(_) | Self::Average(_) | Self::Trend(_, Trend::Average(_) | Trend::Highest | Trend::Lowest),
                _,
            ) if !self.is_label() => {
                format!("{name} = {}", rounded(value, if value.abs() < 10.0 { 3 } else { 6 }))
            }
            (Self::TimeOfDay, _) => format!("{name} = {}", self.show(value)),
            _ => format!("{name} = {}", self.show(rounded(value, 3))),
        }
    }
}

/// To so many significant digits.
fn rounded(value: f32, digits: usize) -> f32 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

fn quoted(value: &Value) -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = write_literal(&mut text, value);
    text
}

/// An expression in brackets, unless it is a name or a call.
fn bracketed(text: &str) -> String {
    let mut depth = 0;
    let is_one_term = text.chars().all(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth > 0 || c == ')' || c == '_' || c.is_alphanumeric()
    });
    if is_one_term { text.to_owned() } else { format!("({text})") }
}
