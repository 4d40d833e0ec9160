//! Turns formulas into real events.
//!
//! A model may give an application any result. So each in turn is pinned: it is run on some arguments, and the
//! formulas are solved again with those arguments and that result.

use std::net::IpAddr;

use cep_core::{
    Event, Kind, Span, Text, Value,
    expr::{Access, Arithmetic, Expr, Op},
};
use foldhash::HashMap;
use rand::RngExt;

use super::{
    Encoder, EventId, Term, Unit,
    functions::{Application, Operation},
};
use crate::verify::{
    solver::{Budget, Exact, Formula, Model, edges},
    values::{self, EPOCH},
};

/// For one application: the random arguments that are drawn, the solves that are made, and the solutions followed up.
const GUESSES: usize = 150;
const MAX_SOLVES: usize = 48;
const MAX_BRANCHES: usize = 3;
/// Each is a level of recursion.
const MAX_APPLICATIONS: usize = 500;
const TABLE_KEYS: usize = 200;

/// A row that a witness needs a table to have.
#[derive(Clone, Debug, PartialEq)]
pub struct TableRow {
    pub table: Text,
    /// Those of the key come first.
    pub fields: Vec<(Text, Value)>,
}

#[derive(Clone, Default)]
pub struct Stream {
    pub events: Vec<Event>,
    /// A table that has some here has no others.
    pub rows: Vec<TableRow>,
}

fn access(application: &Application) -> Option<&Access> {
    if let Operation::Op(Op::Call(function)) = &application.operation { function.access() } else { None }
}

fn seconds(number: f64) -> Span {
    // In two parts, since a float cannot hold every nanosecond of a year.
    Span::from_secs(number.floor() as i64) + Span::from_nanos(((number - number.floor()) * 1e9).round() as i64)
}

impl Encoder<'_> {
    /// The input events of a stream on which the goals hold. With `invents_rows`, tables hold whatever that needs.
    pub fn realise(
        &mut self,
        goals: &[Formula],
        stream: &[EventId],
        invents_rows: bool,
        budget: &Budget,
    ) -> Option<Stream> {
        let model =
            self.solver.solve(goals, None, budget).model().filter(|_| self.applications.len() <= MAX_APPLICATIONS)?;
        let model = self.pin(0, &mut goals.to_vec(), model, invents_rows, budget)?;
        let inputs = stream.iter().filter(|&&event| !self.events[event].is_match);
        let events = inputs.flat_map(|&event| self.copies(event, &model)).collect();
        Some(Stream { events, rows: if invents_rows { self.rows(&model) } else { Vec::new() } })
    }

    fn value(&self, term: &Term, model: &Model) -> Value {
        match term {
            Term::Truth { yes, no } if model.holds(*yes) || model.holds(*no) => model.holds(*yes).into(),
            Term::Text { present, value } if model.holds(*present) => model.text(*value).clone().into(),
            Term::Number { present, value, unit } if model.holds(*present) => match (model.number(value), unit) {
                (number, Unit::Time) => Value::Time(EPOCH + seconds(number)),
                (number, Unit::Duration) => Value::Duration(seconds(number)),
                (number, Unit::Plain) => Value::from(number).as_i64().map_or(number.into(), Value::Int),
            },
            &Term::List(application) => {
                let Application { operation, arguments, .. } = &self.applications[application];
                run(operation, &arguments.iter().map(|it| self.value(it, model)).collect::<Vec<_>>())
            }
            _ => Value::Missing,
        }
    }

    fn copies(&self, event: EventId, model: &Model) -> Vec<Event> {
        let own = &self.events[event];
        let plain = Event::new(EPOCH + seconds(model.number(&own.time)));
        let plain = own.event_type.iter().fold(plain, |event, name| event.with_type(name));
        let mut fields = Vec::from_iter(&own.fields);
        fields.sort_by_key(|(name, _)| !self.vocabulary.key_fields.contains(*name));
        let copy = |number: usize| {
            fields.iter().copied().fold(plain.clone(), |event, (name, term)| match self.value(term, model) {
                Value::Missing => event,
                value if number == 0 || !own.varied.contains(name) => event.with(name, value),
                Value::Text(text) => event.with(name, format!("{text}.{number}")),
                Value::Int(whole) => event.with(name, whole.saturating_add(number as i64)),
                value => event.with(name, value),
            })
        };
        (0..own.copies).map(copy).collect()
    }

    /// That a term has a value.
    pub fn has_value(&mut self, term: &Term, value: &Value) -> Formula {
        let literal = self.literal(value);
        if matches!(term, Term::List(_)) {
            Formula::TRUE
        } else {
            self.are_alike(term, &literal).unwrap_or(Formula::FALSE)
        }
    }

    /// Pins the applications from `index` on.
    fn pin(
        &mut self,
        index: usize,
        goals: &mut Vec<Formula>,
        model: Model,
        invents_rows: bool,
        budget: &Budget,
    ) -> Option<Model> {
        let Some(application) = self.applications.get(index).cloned() else { return Some(model) };
        let Application { operation, arguments, result } = &application;
        let is_invented = invents_rows && access(&application).is_some();
        let (mut solves, mut branches, pinned_before) = (0..MAX_SOLVES, 1..MAX_BRANCHES, goals.len());
        // For each result, whether the goals allow it at all.
        let mut allowed: HashMap<Formula, bool> = HashMap::default();
        for values in self.candidates(&application, &model, is_invented) {
            let mut pins: Vec<_> =
                arguments.iter().zip(&values).map(|(term, value)| self.has_value(term, value)).collect();
            let outcome = match (operation, &arguments[..], result) {
                (Operation::Product, [Term::Number { value: free, .. }, _], Term::Number { value, .. }) => {
                    pins.remove(0);
                    self.solver.equal(value, &(free * Exact::of(&values[1]).unwrap_or(Exact::ONE)))
                }
                _ if is_invented => Formula::TRUE,
                _ => self.has_value(result, &run(operation, &values)),
            };
            if allowed.get(&outcome) == Some(&false) || pins.contains(&Formula::FALSE) {
                continue;
            }
            solves.next().filter(|_| !budget.is_spent())?;
            pins.push(outcome);
            goals.push(self.solver.all(pins));
            if let Some(pinned) = self.solver.solve(goals, Some(&model), budget).model() {
                if let found @ Some(_) = self.pin(index + 1, goals, pinned, invents_rows, budget) {
                    return found;
                }
                goals.truncate(pinned_before);
                branches.next()?;
            } else {
                goals.pop();
                allowed.entry(outcome).or_insert_with(|| {
                    self.solver.solve(&[&goals[..], &[outcome]].concat(), Some(&model), budget).model().is_some()
                });
            }
        }
        None
    }

    /// Arguments to try, the likeliest first.
    fn candidates(&mut self, application: &Application, model: &Model, is_invented: bool) -> Vec<Vec<Value>> {
        let Application { arguments, result, .. } = application;
        let current: Vec<Value> = arguments.iter().map(|argument| self.value(argument, model)).collect();
        let is_free = |term: &Term| match term {
            Term::Number { value, .. } => value.as_constant().is_none(),
            Term::Text { value, .. } => self.solver.fixed(*value).is_none(),
            other => matches!(other, Term::Truth { .. }),
        };
        let free: Vec<usize> = (0..arguments.len()).filter(|&place| is_free(&arguments[place])).collect();
        let with = |values: &mut dyn Iterator<Item = Value>| {
            let mut changed = current.clone();
            free.iter().zip(values).for_each(|(&place, value)| changed[place] = value);
            changed
        };
        let all = |value: Value| with(&mut std::iter::repeat(value));
        let (wanted, mut candidates) = (self.value(result, model), vec![current.clone()]);

        let table =
            access(application).and_then(|it| self.vocabulary.tables.iter().find(|table| table.0.name == *it.name()));
        let keys = table
            .and_then(|table| table.1.as_ref())
            .into_iter()
            .flat_map(|rows| rows.rows().take(TABLE_KEYS).map(|row| &row[..arguments.len()]));
        if matches!(access(application), Some(Access::Networks(_))) {
            let networks = keys.filter_map(|key| key[0].as_str()).chain(["203.0.113.0/24"]);
            candidates.extend(networks.flat_map(|it| edges(it, 4)).map(|address| vec![address.into()]));
            let is_address = current[0].as_str().is_none_or(|text| text.parse::<IpAddr>().is_ok());
            candidates.rotate_left(usize::from(!is_address));
        } else if !is_invented {
            candidates.extend(keys.map(<[Value]>::to_vec));
        }
        if let Some(time) = free.first().and_then(|&place| current[place].as_time()) {
            let hour = time - Span::from_nanos(time.as_nanos().rem_euclid(Span::from_hours(1).as_nanos()));
            // The start of each hour of the week, and its last second.
            let offsets = (1..=8 * 24).flat_map(|hours| [0, 3599].map(|late| Span::from_secs(3600 * hours + late)));
            candidates.extend([Span::from_secs(3599)].into_iter().chain(offsets).map(|it| all((hour + it).into())));
        }
        // The places that a call names, such as the middle of a polygon or the end of a distance.
        let fixed = (0..current.len()).filter(|place| !free.contains(place));
        let mut pool: Vec<Value> =
            fixed.flat_map(|place| values::constants(&Expr::Literal(current[place].clone()))).collect();
        let numbers: Vec<f64> = pool.iter().filter(|it| it.as_str().is_none()).filter_map(Value::as_f64).collect();
        let points: Vec<_> = numbers.chunks_exact(free.len().max(1)).collect();
        for corners in [&points[..]].into_iter().chain(points.windows(3).take(16)).filter(|it| !it.is_empty()) {
            let mean = |axis| corners.iter().map(|corner| corner[axis]).sum::<f64>() / corners.len() as f64;
            candidates.push(with(&mut (0..free.len()).map(|axis| ((mean(axis) * 1e6).round() / 1e6).into())));
        }
        // Many functions give back much what they get, or are undone by one of these.
        candidates.push(all(wanted.clone()));
        if let Some(text) = wanted.as_str().or(current.first().and_then(Value::as_str)) {
            candidates.extend([text.to_uppercase(), text.to_lowercase(), format!("{text} ")].map(|it| all(it.into())));
        }
        if let Some(number) = wanted.as_f64() {
            let inverses = [number * number, number.sqrt(), number.exp(), number.ln()].map(f64::ceil);
            candidates.extend(inverses.into_iter().filter(|it| it.abs() < 1e15).map(|it| all(it.into())));
            candidates
                .extend([wanted.to_string(), "a".repeat(number.clamp(0.0, 1e5) as usize)].map(|it| all(it.into())));
        }
        pool.extend(self.vocabulary.constants.iter().take(64).chain(&current).chain([&wanted]).cloned());
        for guess in 0..GUESSES {
            let mut drawn = free.iter().map(|&place| match &arguments[place] {
                _ if self.random.random_ratio(1, 4) => current[place].clone(),
                Term::Number { unit: Unit::Plain, .. } if guess % 3 == 0 => {
                    self.random.random_range(0..10_i64.pow(1 + guess as u32 / 30)).into()
                }
                Term::Number { unit: Unit::Plain, .. } => values::guess(Some(Kind::Float), &pool, &mut self.random),
                Term::Number { unit: Unit::Time, .. } => values::guess(Some(Kind::Time), &pool, &mut self.random),
                Term::Number { .. } => values::guess(Some(Kind::Duration), &pool, &mut self.random),
                Term::Text { .. } => values::guess(Some(Kind::Text), &pool, &mut self.random),
                _ => self.random.random_ratio(1, 2).into(),
            });
            candidates.push(with(&mut drawn));
        }
        candidates
    }

    /// The rows that the applications of a model read.
    fn rows(&self, model: &Model) -> Vec<TableRow> {
        let mut rows: Vec<TableRow> = Vec::new();
        for (application, access) in self.applications.iter().filter_map(|it| Some((it, access(it)?))) {
            let Some((schema, _)) = self.vocabulary.tables.iter().find(|it| it.0.name == *access.name()) else {
                continue;
            };
            let key = application.arguments.iter().map(|argument| self.value(argument, model));
            let key: Vec<_> = schema.fields.iter().map(|(name, _)| name.clone()).zip(key).collect();
            let field = match (access, self.value(&application.result, model)) {
                (_, Value::Missing) => continue,
                (Access::Field(_, field), value) => Some((field.clone(), value)),
                (_, Value::Bool(true)) => None,
                _ => continue,
            };
            let known = rows.iter().position(|row| row.table == schema.name && row.fields.starts_with(&key));
            let place = known.unwrap_or_else(|| {
                rows.push(TableRow { table: schema.name.clone(), fields: key });
                rows.len() - 1
            });
            let fields = &mut rows[place].fields;
            fields.extend(field.filter(|(name, _)| fields.iter().all(|(known, _)| known != name)));
        }
        rows
    }
}

fn run(operation: &Operation, arguments: &[Value]) -> Value {
    match operation {
        Operation::Op(op) => op.apply(arguments.len(), |place| arguments[place].clone()),
        Operation::Aggregate(aggregate) => aggregate.of(arguments.iter().cloned()),
        Operation::Product => Arithmetic::Multiply.apply(&arguments[0], &arguments[1]),
    }
}
