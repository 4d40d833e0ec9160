//! Concrete values: one for each range, and guesses for the fields that ranges do not settle.

use std::{collections::BTreeMap, sync::Arc};

use cep_automata::automaton::Pattern;
use cep_core::{
    Kind, Schema, Span, Text, Time, Value,
    expr::{Expr, Op},
};
use rand::{Rng, RngExt};

/// Witnesses begin near here: 2024-01-01, a Monday.
pub const EPOCH: Time = Time::from_secs(1_704_067_200);

/// The `n`th plain value of a kind, counting from 1.
pub fn plain(kind: Option<Kind>, n: i64) -> Value {
    match kind {
        Some(Kind::Bool) => (n % 2 == 1).into(),
        Some(Kind::Text) if n == 1 => "other".into(),
        Some(Kind::Text) => Text::from(format!("other {n}")).into(),
        Some(Kind::Time) => Value::Time(EPOCH + Span::from_secs(n)),
        Some(Kind::Duration) => Value::Duration(Span::from_secs(n)),
        _ => n.into(),
    }
}

/// The `n`th value of a key field, counting from 1.
pub fn key(field: &str, kind: Option<Kind>, n: i64) -> Value {
    if kind == Some(Kind::Text) { Text::from(format!("{field} {n}")).into() } else { plain(kind, n) }
}

pub fn is_of(kind: Option<Kind>, value: &Value) -> bool {
    match kind {
        None => true,
        Some(Kind::Int) => matches!(value, Value::Int(_)),
        Some(Kind::Float) => value.as_f64().is_some(),
        Some(Kind::Time) => value.as_time().is_some(),
        Some(_) => value.kind() == kind,
    }
}

/// Values at and on both sides of each constant, so some in every range; the most readable first.
pub fn around(constants: &[Value], reach: i64) -> Vec<Value> {
    let (mut neat, mut rest) = (Vec::new(), Vec::new());
    for constant in constants {
        neat.push(constant.clone());
        let offsets = (1..=reach).flat_map(|n| [n, -n]);
        if let Some(x) = constant.as_f64() {
            let whole = constant.as_i64().unwrap_or(x.floor() as i64);
            neat.extend(offsets.clone().chain([0]).map(|n| Value::Int(whole.saturating_add(n))));
            let above = constants.iter().filter_map(Value::as_f64).filter(|&y| y > x).min_by(f64::total_cmp);
            rest.extend(above.iter().flat_map(|y| (2..=reach + 1).map(move |n| Value::from(x + (y - x) / n as f64))));
            rest.extend([x.next_up(), x.next_down()].into_iter().filter(|x| x.is_finite()).map(Value::from));
        }
        let spans = offsets.map(Span::from_secs).chain([1, -1].map(Span::from_nanos));
        if let Some(time) = constant.as_time() {
            neat.extend(spans.chain([Span::ZERO]).map(|span| Value::Time(time + span)));
        } else if let Value::Duration(length) = constant {
            neat.extend(spans.map(|span| Value::Duration(*length + span)));
        }
        neat.extend(constant.as_bool().map(|truth| Value::Bool(!truth)));
        if let Some(text) = constant.as_str() {
            let texts = [format!("{text} 2"), String::new(), format!("{text}\0")];
            rest.extend(texts.map(|text| Value::from(Text::from(text))));
        }
    }
    neat.append(&mut rest);
    neat
}

/// The fields that approximated conditions read, each with the constants that stand near it.
#[derive(Default)]
pub struct Hints(pub BTreeMap<Text, Vec<Value>>);

impl Hints {
    /// `patterns` are in dependency order.
    pub fn gather(patterns: &[Arc<Pattern>], approximated: &[Expr]) -> Self {
        let (mut near, mut loose) = (Self::default(), Vec::new());
        for pattern in patterns.iter().rev() {
            let conditions =
                pattern.guards().map(|guard| &guard.condition).chain(&pattern.having).chain(&pattern.until);
            for atom in conditions.flat_map(atoms) {
                let fields = near.add(pattern, atom, &constants(atom));
                loose.extend(fields.into_iter().filter(|_| approximated.contains(atom)));
            }
            // What another pattern asks of an emitted field, it asks of the fields behind it.
            for (name, expr) in &pattern.emit {
                if let Some(wanted) = near.0.get(name).cloned() {
                    loose.extend(near.add(pattern, expr, &wanted));
                }
            }
        }
        near.0.retain(|field, _| loose.contains(field) && field != Schema::TYPE);
        near
    }

    fn add(&mut self, pattern: &Pattern, expr: &Expr, constants: &[Value]) -> Vec<Text> {
        let mut fields = Vec::new();
        expr.walk(&mut |part| match part {
            Expr::Field(field) => fields.push(field.name.clone()),
            Expr::Slot(slot) => fields.extend(self.add(pattern, &pattern.slots[slot.index].argument, &[])),
            _ => {}
        });
        for field in &fields {
            self.0.entry(field.clone()).or_default().extend_from_slice(constants);
        }
        fields
    }
}

fn atoms(condition: &Expr) -> Vec<&Expr> {
    match condition {
        Expr::Apply(Op::And | Op::Or | Op::Not | Op::IsTrue, parts) => parts.iter().flat_map(atoms).collect(),
        _ => vec![condition],
    }
}

/// The constants in an expression, with the numbers inside its texts, such as a polygon's corners.
pub fn constants(expr: &Expr) -> Vec<Value> {
    let mut found = Vec::new();
    expr.walk(&mut |part| {
        if let Expr::Literal(value) = part {
            found.push(value.clone());
            let words = value.as_str().unwrap_or("").split([' ', ',', '(', ')']);
            found.extend(words.filter_map(|word| word.parse::<f64>().ok()).filter(|x| x.is_finite()).map(Value::from));
        }
    });
    found
}

/// A value that has a fair chance of turning a condition with these constants.
pub fn guess(kind: Option<Kind>, constants: &[Value], random: &mut impl Rng) -> Value {
    let kind = kind.or_else(|| constants.iter().all(|c| c.as_str().is_some()).then(|| constants.first()?.kind())?);
    let wanted = if matches!(kind, None | Some(Kind::Int)) { Some(Kind::Float) } else { kind };
    let fitting: Vec<&Value> = constants.iter().filter(|constant| is_of(wanted, constant)).collect();
    if fitting.is_empty() || random.random_ratio(1, 4) {
        return plain(kind, random.random_range(1..=9));
    }
    let [first, second] = [(); 2].map(|()| fitting[random.random_range(0..fitting.len())]);
    let (Some(x), Some(y)) = (first.as_f64(), second.as_f64()) else { return first.clone() };
    let choices = [x, x, x, x, x + 1.0, x - 1.0, -x, x.midpoint(y), 2.0 * x + 1.0, x * y + 1.0, 0.0];
    let number = choices[random.random_range(0..choices.len())].clamp(-1e300, 1e300);
    let rounded = Value::Int(number as i64);
    if kind == Some(Kind::Int) || rounded.as_f64() == Some(number) { rounded } else { number.into() }
}
