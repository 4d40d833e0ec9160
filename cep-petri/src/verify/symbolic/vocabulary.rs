//! What some patterns say of the fields that they read, and the constants that they hold.

use cep_automata::{
    Rules,
    automaton::{Aggregate, Expectation, Over, Pattern},
};
use cep_core::{
    Kind, Schema, Table, TableSchema, Text, Value,
    expr::{Arithmetic, Builtin, Expr, Op, Returns},
};
use foldhash::{HashMap, HashSet};

use crate::verify::values;

/// What one use teaches of a field can teach something of the next, so the uses are read this often.
const ROUNDS: usize = 3;

#[derive(Default)]
pub struct Vocabulary {
    expectations: Vec<Expectation>,
    /// What each field is taken to hold where no expectation says. `Float` stands for any number.
    kinds: HashMap<Text, Kind>,
    pub key_fields: HashSet<Text>,
    pub constants: Vec<Value>,
    pub tables: Vec<(TableSchema, Option<Table>)>,
    pub names_types: bool,
    /// Whether a field of some match may be a list that a pattern compares.
    pub compares_lists: bool,
}

fn is_count(aggregate: Aggregate) -> bool {
    matches!(aggregate, Aggregate::Count | Aggregate::CountDistinct)
}

fn loosely(kind: Kind) -> Kind {
    if kind.is_number() { Kind::Float } else { kind }
}

impl Vocabulary {
    pub fn new(rules: &Rules, patterns: &[&Pattern]) -> Self {
        let mut own = Self { tables: rules.tables().map(|(it, rows)| (it.clone(), rows)).collect(), ..Self::default() };
        own.kinds.insert(Schema::TYPE.into(), Kind::Text);
        let mut seen = HashSet::default();
        for pattern in patterns {
            own.expectations.extend(pattern.expectations.iter().filter(|it| it.kind.is_some()).cloned());
            own.key_fields.extend(pattern.key.iter().map(|field| field.name.clone()));
            for key in &pattern.computed_key {
                key.walk(&mut |part| own.key_fields.extend(field_name(part).cloned()));
            }
            let constants = pattern.expressions().flat_map(values::constants);
            own.constants.extend(constants.filter(|it| !it.is_missing() && seen.insert(it.clone())));
            own.names_types |= pattern.guards().any(|guard| guard.event_type.is_some());
        }
        for expectation in &own.expectations {
            own.kinds.entry(expectation.field.name.clone()).or_insert(expectation.kind.map_or(Kind::Float, loosely));
        }
        let collects = |it: &&Pattern| it.slots.iter().any(|slot| is_collection(slot.aggregate));
        own.compares_lists =
            patterns.iter().any(|it| it.compares_lists && !it.inputs.is_empty()) && patterns.iter().any(collects);
        for pattern in patterns.iter().cycle().take(ROUNDS * patterns.len()) {
            let conditions = pattern.guards().map(|it| &it.condition).chain(&pattern.having).chain(&pattern.until);
            conditions.for_each(|condition| own.learn(pattern, condition, Some(Kind::Bool)));
            pattern.expressions().for_each(|expr| expr.walk(&mut |part| own.learn_from(pattern, part)));
            let keys = pattern.key.iter().map(|field| &field.name).zip(&pattern.computed_key);
            for (name, value) in pattern.emit.iter().map(|(name, value)| (name, value)).chain(keys) {
                own.equate(pattern, &Expr::field(name), value);
            }
        }
        own
    }

    /// What a field holds in events of a type, or in one whose type is open. Only a declaration makes it `Int`.
    pub fn kind_of(&self, event_type: Option<&str>, field: &str) -> Kind {
        let applies = |it: &&Expectation| it.event_type.is_none() || it.event_type.as_deref() == event_type;
        let expected = self.expectations.iter().filter(|it| it.field.name == field).filter(applies);
        // `Int` sorts before `Float`, and is the stricter.
        expected.filter_map(|it| it.kind).min().or(self.kinds.get(field).copied()).unwrap_or(Kind::Float)
    }

    /// Whether some type declares a field to be an `int`.
    pub fn may_be_whole(&self, field: &str) -> bool {
        self.expectations.iter().any(|it| it.field.name == field && it.kind == Some(Kind::Int))
    }

    /// What an expression gives, as far as is known.
    pub fn kind(&self, pattern: &Pattern, expr: &Expr) -> Option<Kind> {
        use Kind::{Duration, Float, Time};
        let first_of = |operands: &[Expr]| operands.iter().find_map(|it| self.kind(pattern, it));
        match expr {
            Expr::Literal(value) => value.kind().map(loosely),
            Expr::Field(field) => self.kinds.get(&field.name).copied(),
            Expr::Time => Some(Time),
            Expr::Slot(slot) => match &pattern.slots[slot.index] {
                source if source.over == Over::Bounds => Some(Time),
                source if is_count(source.aggregate) => Some(Float),
                source => self.kind(pattern, &source.argument),
            },
            Expr::Apply(Op::Negate, operands) => first_of(operands),
            Expr::Apply(Op::Arithmetic(how), sides) => {
                Some(match (how, self.kind(pattern, &sides[0])?, self.kind(pattern, &sides[1])?) {
                    (Arithmetic::Subtract, Time, Time) => Duration,
                    (Arithmetic::Divide, Duration, Duration) => Float,
                    (_, Time, _) | (_, _, Time) => Time,
                    (_, Duration, _) | (_, _, Duration) => Duration,
                    _ => Float,
                })
            }
            Expr::Apply(Op::Call(function), operands) => match function.signature().result {
                Returns::Always(kinds) => kinds.expected(),
                _ => first_of(&operands[usize::from(function.builtin() == Some(Builtin::If))..]),
            },
            Expr::Apply(..) => Some(Kind::Bool),
        }
    }

    fn equate(&mut self, pattern: &Pattern, one: &Expr, other: &Expr) {
        self.learn(pattern, one, self.kind(pattern, other));
        self.learn(pattern, other, self.kind(pattern, one));
    }

    /// Learns what an operator asks of its operands.
    fn learn_from(&mut self, pattern: &Pattern, expr: &Expr) {
        let Expr::Apply(op, operands) = expr else { return };
        for (place, operand) in operands.iter().enumerate() {
            let kind = match op {
                Op::Compare(_) | Op::CompareTexts(_) => self.kind(pattern, &operands[1 - place]),
                Op::And | Op::Or | Op::Not | Op::IsTrue => Some(Kind::Bool),
                Op::Call(function) if let Some(access) = function.access() => {
                    let table = self.tables.iter().find(|(schema, _)| schema.name == *access.name());
                    table.and_then(|(schema, _)| schema.fields.get(place)).map(|(_, kind)| loosely(*kind))
                }
                // Only a list or a text has a length that anyone asks for.
                Op::Call(function) if function.builtin() == Some(Builtin::Length) => Some(Kind::Text),
                Op::Call(function) => {
                    let parameters = function.signature().parameters;
                    parameters.get(place).or(parameters.last()).and_then(|kinds| kinds.expected())
                }
                _ => None,
            };
            // An amount may be a duration, which a comparison will tell.
            self.learn(pattern, operand, kind.filter(|&it| it != Kind::Float || !matches!(op, Op::Call(_))));
        }
    }

    /// Learns that an expression gives this kind.
    fn learn(&mut self, pattern: &Pattern, expr: &Expr, kind: Option<Kind>) {
        use Kind::{Duration, Time};
        let Some(known) = kind else { return };
        match expr {
            Expr::Field(field) => _ = self.kinds.entry(field.name.clone()).or_insert(known),
            Expr::Slot(slot) if !is_count(pattern.slots[slot.index].aggregate) => {
                self.learn(pattern, &pattern.slots[slot.index].argument, kind);
            }
            Expr::Apply(Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract), sides) => {
                for (side, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
                    let own = match (known, self.kind(pattern, other)) {
                        (Time, Some(Time)) => Some(Duration),
                        (Time, Some(Duration)) | (Duration, None) => Some(Time),
                        (Time, _) => None,
                        (Duration, other) => other,
                        _ => kind,
                    };
                    self.learn(pattern, side, own);
                }
            }
            Expr::Apply(Op::Call(function), operands) if !matches!(function.signature().result, Returns::Always(_)) => {
                let values = &operands[usize::from(function.builtin() == Some(Builtin::If))..];
                values.iter().for_each(|operand| self.learn(pattern, operand, kind));
            }
            _ => {}
        }
    }
}

pub fn field_name(expr: &Expr) -> Option<&Text> {
    if let Expr::Field(field) = expr { Some(&field.name) } else { None }
}

pub fn is_collection(aggregate: Aggregate) -> bool {
    matches!(aggregate, Aggregate::Collect | Aggregate::CollectDistinct)
}
