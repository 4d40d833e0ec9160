//! Events whose times and fields are variables, and what patterns do on them, as formulas for the [`Solver`].
//!
//! The same encoding serves two purposes. For a witness, the symbolic stream is the whole stream. For a proof, it is
//! only a few of its events, and [crowds](crowds) stand for any number of others.

mod aggregates;
mod crowds;
mod expressions;
mod functions;
mod matching;
mod pinning;
mod vocabulary;

use std::collections::{BTreeMap, BTreeSet};

use aggregates::SlotKey;
use cep_automata::automaton::{NameId, Pattern};
use cep_core::{Event, Kind, Schema, Text, Value, expr::Expr};
use crowds::{Crowd, CrowdId};
pub use crowds::{LookBack, Trend};
use foldhash::HashMap;
use functions::{Application, Operation};
pub use matching::{Run, Stop, reads_look_back};
pub use pinning::{Stream, TableRow};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
pub use vocabulary::{Vocabulary, field_name};

use super::{
    solver::{Exact, Formula, Linear, Solver, TextVar},
    values::EPOCH,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The formulas hold of every real stream. What they cannot say exactly, they leave open.
    Proof,
    /// They hold of some streams, which are then replayed.
    Witness,
    /// The same, with values that floats cannot hold exactly. A sum that ties may compare either way.
    RoundingError,
}

/// The events of one stream are numbered in its order.
pub type EventId = usize;

/// What a number measures. Times are seconds since [`EPOCH`], and durations seconds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unit {
    Plain,
    Time,
    Duration,
}

/// The value of an expression. A number or a text counts only where it is `present`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Term {
    Missing,
    Truth {
        yes: Formula,
        no: Formula,
    },
    Number {
        present: Formula,
        value: Linear,
        unit: Unit,
    },
    Text {
        present: Formula,
        value: TextVar,
    },
    /// A list, which is known only as the result of the application with this number.
    List(usize),
}

impl Term {
    fn number(value: Linear, unit: Unit) -> Self {
        Self::Number { present: Formula::TRUE, value, unit }
    }

    /// That it is true, rather than false or missing.
    pub fn is_true(&self) -> Formula {
        if let Self::Truth { yes, .. } = self { *yes } else { Formula::FALSE }
    }

    fn is_false(&self) -> Formula {
        if let Self::Truth { no, .. } = self { *no } else { Formula::FALSE }
    }
}

struct SymbolicEvent {
    /// `None` leaves it to the field `type`.
    event_type: Option<Text>,
    time: Linear,
    /// It stands for so many events, which are alike but for the `varied` fields.
    copies: usize,
    varied: BTreeSet<Text>,
    /// Those that have been read so far.
    fields: BTreeMap<Text, Term>,
    /// Whether it is the match of a pattern, and not of the input.
    is_match: bool,
    /// The event whose fields it shares.
    original: EventId,
    /// One that it should resemble.
    like: Option<Event>,
}

/// Some of the events that a match has taken.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Taken {
    name: Option<NameId>,
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Event(EventId),
    /// It is in its place among the others, unless it `is_shuffled` with its neighbours.
    Crowd {
        crowd: CrowdId,
        is_shuffled: bool,
    },
}

impl Taken {
    pub fn event(name: Option<NameId>, event: EventId) -> Self {
        Self { name, source: Source::Event(event) }
    }
}

/// What an expression can see.
#[derive(Clone, Copy)]
pub struct Scope<'s> {
    pub pattern: &'s Pattern,
    pub stream: &'s [EventId],
    pub taken: &'s [Taken],
    /// The event being tested.
    pub event: EventId,
    /// A window's start and end.
    pub bounds: Option<&'s [Linear; 2]>,
}

impl<'s> Scope<'s> {
    /// For an expression that reads one event.
    pub fn of(pattern: &'s Pattern, event: EventId) -> Self {
        Self { pattern, stream: &[], taken: &[], event, bounds: None }
    }

    pub fn at(self, event: EventId) -> Self {
        Self { event, ..self }
    }
}

pub struct Encoder<'a> {
    pub solver: Solver,
    vocabulary: &'a Vocabulary,
    purpose: Purpose,
    random: Xoshiro256PlusPlus,
    events: Vec<SymbolicEvent>,
    crowds: Vec<Crowd>,
    pub look_backs: Vec<LookBack>,
    /// The calls that are not encoded, in the order of evaluation.
    applications: Vec<Application>,
    results: HashMap<(Operation, Vec<Term>), Term>,
    slots: HashMap<SlotKey, Term>,
    /// Patterns of one step that no event of a crowd matches.
    pub forbidden: &'a [Pattern],
    /// Whether a refutation would be no proof, as when a field is used as two kinds.
    pub is_unsound: bool,
    /// Whether it has taken for exact what the engine computes in floats.
    pub ignores_rounding: bool,
}

impl<'a> Encoder<'a> {
    pub fn new(vocabulary: &'a Vocabulary, purpose: Purpose, seed: u64) -> Self {
        let (events, crowds, look_backs, applications, results, slots) = Default::default();
        Self {
            solver: Solver::new(),
            vocabulary,
            purpose,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            events,
            crowds,
            look_backs,
            applications,
            results,
            slots,
            forbidden: &[],
            is_unsound: vocabulary.compares_lists,
            ignores_rounding: false,
        }
    }

    /// A new event, at any time. Its type is open if none is given.
    pub fn event(&mut self, event_type: Option<&Text>) -> EventId {
        let time = self.solver.number(0.0, false);
        self.event_at(event_type, time)
    }

    pub fn event_at(&mut self, event_type: Option<&Text>, time: Linear) -> EventId {
        let (event_type, original) = (event_type.cloned(), self.events.len());
        let (varied, fields) = Default::default();
        self.events.push(SymbolicEvent {
            event_type,
            time,
            copies: 1,
            varied,
            fields,
            is_match: false,
            original,
            like: None,
        });
        original
    }

    /// A new event at the end of a stream, which is a match if `pattern` takes its type for one.
    pub fn append(&mut self, stream: &mut Vec<EventId>, pattern: &Pattern, event_type: Option<&Text>) -> EventId {
        let time = self.solver.number(stream.len() as f64, false);
        match stream.last() {
            Some(&last) => {
                let order = self.solver.at_most(&self.events[last].time, &time);
                self.solver.assert(order);
                // The later a gap, the sooner it is the one that grows.
                let weight = 1.0 + 1.0 / (1 + stream.len()) as f64;
                self.solver.prefer(&time, &(&self.events[last].time + &1.into()), weight);
            }
            None => self.solver.prefer(&time, &Linear::ZERO, 4.0),
        }
        let event = self.event_at(event_type, time);
        self.events[event].is_match = event_type.is_some_and(|name| pattern.inputs.contains(name));
        stream.push(event);
        event
    }

    /// The same event as another engine gets it, perhaps at another time.
    pub fn redelivered(&mut self, original: EventId, time: Linear) -> EventId {
        let event = self.event_at(self.events[original].event_type.clone().as_ref(), time);
        self.events[event].original = original;
        event
    }

    pub fn repeat(&mut self, event: EventId, copies: usize) {
        self.events[event].copies = copies;
    }

    /// Has an event keep the values of another, as far as the formulas allow.
    pub fn resemble(&mut self, event: EventId, like: Option<&Event>) {
        self.events[event].like = like.cloned();
    }

    pub fn is_match(&self, event: EventId) -> bool {
        self.events[event].is_match
    }

    pub fn time(&self, event: EventId) -> Linear {
        self.events[event].time.clone()
    }

    pub fn field(&mut self, event: EventId, name: &Text) -> Term {
        let event = self.events[event].original;
        let SymbolicEvent { event_type, fields, like, .. } = &self.events[event];
        match (fields.get(name), event_type.clone()) {
            (Some(known), _) => return known.clone(),
            (_, Some(own)) if name == Schema::TYPE => return self.literal(&own.into()),
            _ => {}
        }
        let vocabulary = self.vocabulary;
        let mut kind = vocabulary.kind_of(event_type.as_deref(), name);
        if self.purpose != Purpose::Proof
            && kind == Kind::Float
            && event_type.is_none()
            && vocabulary.may_be_whole(name)
        {
            kind = Kind::Int;
        }
        // Keys are alike and other values differ, which is what most conditions want.
        let serial = if vocabulary.key_fields.contains(name) { 1 } else { event as i64 + 1 };
        let like = like.as_ref().map(|like| like.get(name).clone()).filter(|value| !value.is_missing());
        let is_wanted = like.is_some() || name == Schema::TYPE && vocabulary.names_types;
        let preferred = like.unwrap_or_else(|| match kind {
            Kind::Text if name == Schema::TYPE => "other".into(),
            Kind::Text => format!("{name} {serial}").into(),
            Kind::Float if self.purpose == Purpose::RoundingError && serial > 0 => {
                (f64::from(self.random.random_range(1..300)) / 10.0).into()
            }
            _ => serial.into(),
        });
        let term = self.variable(kind, &preferred, is_wanted);
        self.events[event].fields.insert(name.clone(), term.clone());
        term
    }

    /// A new value of a kind, which may be missing.
    fn variable(&mut self, kind: Kind, preferred: &Value, is_wanted: bool) -> Term {
        let present = self.solver.flag(is_wanted);
        let unit = match kind {
            Kind::Bool => {
                let truth = self.solver.flag(preferred.as_bool() != Some(false));
                return self.truth(present, truth);
            }
            Kind::Text | Kind::List => {
                return Term::Text { present, value: self.solver.text(preferred.to_string().into()) };
            }
            Kind::Time => Unit::Time,
            Kind::Duration => Unit::Duration,
            _ => Unit::Plain,
        };
        let preferred = Exact::of(preferred).filter(|it| it.0.is_some()).unwrap_or(Exact::ZERO);
        let value = self.solver.number(preferred.to_f64(), kind == Kind::Int);
        if self.purpose != Purpose::Proof {
            self.solver.prefer(&value, &preferred.into(), 1.0);
        }
        Term::Number { present, value, unit }
    }

    /// A truth value that is missing unless `present`.
    fn truth(&mut self, present: Formula, holds: Formula) -> Term {
        Term::Truth { yes: self.solver.all([holds, present]), no: self.solver.all([!holds, present]) }
    }

    pub fn literal(&mut self, value: &Value) -> Term {
        match value {
            Value::Bool(truth) => self.truth(Formula::TRUE, (*truth).into()),
            Value::Text(text) => Term::Text { present: Formula::TRUE, value: self.solver.fixed_text(text) },
            Value::Time(time) => Term::number(Linear::from(*time - EPOCH), Unit::Time),
            Value::Duration(span) => Term::number(Linear::from(*span), Unit::Duration),
            _ => Exact::of(value).map_or(Term::Missing, |number| Term::number(number.into(), Unit::Plain)),
        }
    }

    pub fn is_present(&mut self, term: &Term) -> Formula {
        match *term {
            Term::Missing => Formula::FALSE,
            Term::Truth { yes, no } => self.solver.any([yes, no]),
            Term::Number { present, .. } | Term::Text { present, .. } => present,
            Term::List(_) => Formula::TRUE,
        }
    }

    /// That two values are the same or both missing. `None` if they are of different kinds.
    pub fn are_alike(&mut self, one: &Term, other: &Term) -> Option<Formula> {
        let present = [self.is_present(one), self.is_present(other)];
        let neither = self.solver.all(present.map(|it| !it));
        let equal = self.compare_alike(one, cep_core::expr::Comparison::Equal, other)?.is_true();
        Some(self.solver.any([equal, neither]))
    }

    /// That a condition is true.
    pub fn holds(&mut self, condition: &Expr, scope: Scope<'_>) -> Formula {
        self.condition(condition, scope).is_true()
    }
}
