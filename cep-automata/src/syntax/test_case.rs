//! `test "name" { … }`: a few events, and the matches that the rules must find in them.

use std::fmt::{self, Display, Formatter};

use cep_core::{
    Event, Schema, Span, Text, Time, Value,
    expr::{quoted_if, write_literal, write_name},
};

use super::{File, Node, words::NOT_TYPES};

/// A `test` block. It displays as text that parses back to it, but for the fields of events that are missing.
///
/// ```
/// # use cep_automata::syntax::{ExpectedMatch, TestCase};
/// # use cep_core::{Event, Span, Time};
/// let test = TestCase::new("a door is left open")
///     .event(Event::new(Time::from_secs(5)).with_type("Open").with("door", "back"))
///     .wait(Span::from_mins(10))
///     .expect(ExpectedMatch::new("LeftOpen").with("door", "back"));
/// assert_eq!(
///     test.to_string(),
///     r#"test "a door is left open" {
///     5s  Open(door = "back")
///     wait 10m
///     expect LeftOpen(door = "back")
/// }"#
/// );
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct TestCase {
    /// Its name.
    #[doc(hidden)]
    pub name: Node<Text>,
    /// `from`: what the times that are written as durations count from.
    #[doc(hidden)]
    pub start: Time,
    /// `given`
    #[doc(hidden)]
    pub given: Vec<Node<Given>>,
    /// In time order.
    #[doc(hidden)]
    pub events: Vec<Node<Event>>,
    /// `wait`: how long no event comes after the last.
    #[doc(hidden)]
    pub wait: Option<Span>,
    /// `expect`
    #[doc(hidden)]
    pub expected: Vec<Node<ExpectedMatch>>,
}

/// What a test has in the place of the rules' own parameters and tables.
#[derive(Clone, Debug, PartialEq)]
pub enum Given {
    /// `given users = 3`
    Parameter(Text, Value),
    /// `given Limits(card = "c1", daily = 100)`; with no fields, `given no Limits`, which leaves the table empty.
    Row(Text, Vec<(Text, Value)>),
}

/// `expect 2 Takeover(user = "ada") at 3m rows (1, 2)`. What it leaves out may be anything.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct ExpectedMatch {
    /// The pattern.
    pub pattern: Text,
    /// How many such matches there must be; 0 is written `no`.
    pub count: u32,
    /// Some of its `by` and `emit` fields.
    pub fields: Vec<(Text, Value)>,
    /// When it is reported.
    pub time: Option<Time>,
    /// The events beneath it, by their places in time order, from 1.
    pub rows: Option<Vec<u64>>,
}

impl File {
    /// Adds a `test`.
    #[must_use]
    pub fn test(mut self, test: TestCase) -> Self {
        self.tests.push(test);
        self
    }
}

impl TestCase {
    /// A test with no events, whose times count from the Unix epoch.
    pub fn new(name: impl Into<Text>) -> Self {
        let name = Node::built(name.into());
        Self { name, start: Time::default(), given: Vec::new(), events: Vec::new(), wait: None, expected: Vec::new() }
    }

    /// Has the times be written as durations since this one.
    pub fn starting(self, start: Time) -> Self {
        Self { start, ..self }
    }

    /// Gives a parameter a value.
    pub fn parameter(mut self, name: impl Into<Text>, value: impl Into<Value>) -> Self {
        self.given.push(Node::built(Given::Parameter(name.into(), value.into())));
        self
    }

    /// Gives a table a row. It then has only those that the test gives.
    pub fn row<'a>(mut self, table: impl Into<Text>, fields: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        self.given.push(Node::built(Given::Row(table.into(), fields)));
        self
    }

    /// Adds an event, after the others of its time.
    pub fn event(mut self, event: Event) -> Self {
        let place = self.events.partition_point(|other| other.time() <= event.time());
        self.events.insert(place, Node::built(event));
        self
    }

    /// Lets time run on for this long after the last event.
    pub fn wait(self, wait: impl Into<Span>) -> Self {
        Self { wait: Some(wait.into()), ..self }
    }

    /// Adds an `expect`.
    pub fn expect(mut self, expected: ExpectedMatch) -> Self {
        self.expected.push(Node::built(expected));
        self
    }
}

impl ExpectedMatch {
    /// One match of a pattern.
    pub fn new(pattern: impl Into<Text>) -> Self {
        Self { pattern: pattern.into(), count: 1, fields: Vec::new(), time: None, rows: None }
    }

    /// So many matches instead of one.
    pub fn times(self, count: u32) -> Self {
        Self { count, ..self }
    }

    /// With this value in a `by` or `emit` field.
    pub fn with(mut self, name: impl Into<Text>, value: impl Into<Value>) -> Self {
        self.fields.push((name.into(), value.into()));
        self
    }

    /// Reported at this time.
    pub fn at(self, time: Time) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Over these events.
    pub fn rows(self, rows: impl IntoIterator<Item = u64>) -> Self {
        Self { rows: Some(rows.into_iter().collect()), ..self }
    }

    /// What follows `expect`, in a test whose times count from `start`.
    pub fn written(&self, start: Time) -> impl Display {
        fmt::from_fn(move |f| {
            match self.count {
                0 => f.write_str("no ")?,
                1 => {}
                count => write!(f, "{count} ")?,
            }
            write_record(f, Some(&self.pattern), self.fields.iter().map(|(name, value)| (name.as_str(), value)))?;
            self.time.iter().try_for_each(|&time| write!(f, " at {}", written_time(time, start)))?;
            let Some(rows) = &self.rows else { return Ok(()) };
            write!(f, " rows ({})", rows.iter().map(u64::to_string).collect::<Vec<_>>().join(", "))
        })
    }
}

fn written_time(time: Time, start: Time) -> String {
    // The difference saturates after 292 years.
    if time >= start && start + (time - start) == time { (time - start).to_string() } else { format!("\"{time}\"") }
}

/// `Login(user = "ada", ok = false)`
fn write_record<'a>(
    f: &mut Formatter<'_>,
    event_type: Option<&str>,
    fields: impl Iterator<Item = (&'a str, &'a Value)>,
) -> fmt::Result {
    match event_type {
        Some(name) => quoted_if(NOT_TYPES.contains(&name), name).fmt(f)?,
        None => f.write_str("event")?,
    }
    let mut is_open = false;
    for (name, value) in fields {
        f.write_str(if std::mem::replace(&mut is_open, true) { ", " } else { "(" })?;
        write_name(f, name)?;
        if value.is_missing() {
            f.write_str(" is missing")?;
        } else {
            f.write_str(" = ")?;
            write_literal(f, value)?;
        }
    }
    if is_open { f.write_str(")") } else { Ok(()) }
}

/// An event as a test writes it, without its time: `Login(user = "ada", ok = false)`.
pub fn written_event(event: &Event) -> impl Display {
    let is_written = |(name, value): &(&str, &Value)| {
        !value.is_missing() && *name != "time" && (*name != Schema::TYPE || event.event_type().is_none())
    };
    fmt::from_fn(move |f| write_record(f, event.event_type(), event.fields().filter(is_written)))
}

impl Display for Given {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parameter(name, value) => {
                write!(f, "{} = ", quoted_if(false, name)).and_then(|()| write_literal(f, value))
            }
            Self::Row(table, fields) => {
                f.write_str(if fields.is_empty() { "no " } else { "" })?;
                write_record(f, Some(table), fields.iter().map(|(name, value)| (name.as_str(), value)))
            }
        }
    }
}

impl Display for TestCase {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("test ")?;
        write_literal(f, &self.name.value.clone().into())?;
        f.write_str(" {\n")?;
        if self.start != Time::default() || self.events.first().is_some_and(|first| first.time() < self.start) {
            writeln!(f, "    from \"{}\"", self.start)?;
        }
        self.given.iter().try_for_each(|given| writeln!(f, "    given {given}"))?;
        let times: Vec<_> = self.events.iter().map(|event| written_time(event.time(), self.start)).collect();
        let width = times.iter().map(String::len).max().unwrap_or_default();
        for (time, event) in times.iter().zip(&self.events) {
            writeln!(f, "    {time:width$}  {}", written_event(event))?;
        }
        self.wait.iter().try_for_each(|wait| writeln!(f, "    wait {wait}"))?;
        self.expected.iter().try_for_each(|expected| writeln!(f, "    expect {}", expected.written(self.start)))?;
        f.write_str("}")
    }
}
