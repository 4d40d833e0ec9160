//! Features that look back, such as `count(recent(Fail, 10m))`.
//!
//! The matcher evaluates what reads one event, and so its tables and parameters apply. Each key keeps a window of
//! readings for each look-back, and the rest of the expression is evaluated on those.

use std::collections::VecDeque;

use cep_automata::{
    Rules, RulesError,
    automaton::{Aggregate, Over, Reach, Window},
};
use cep_core::{
    Time, Value,
    aggregates::Accumulator,
    expr::{Expr, Field, Scope, Slot},
};
use serde::{Deserialize, Serialize};

/// An expression that may look back.
#[derive(Clone, Debug)]
pub(crate) struct Formula {
    /// What it needs of each event. If it does not look back, that is all of it.
    pub parts: Vec<Expr>,
    look_backs: Vec<LookBack>,
    /// Its first slots are the look-backs, and the others the parts after theirs.
    rest: Expr,
}

/// It has two parts: whether an event counts, and what is read from it.
#[derive(Clone, Copy, Debug)]
struct LookBack {
    aggregate: Aggregate,
    reach: Reach,
}

/// What one look-back holds for a key.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Readings {
    held: VecDeque<(Time, Value)>,
    /// Of those, with the place that it gave the first. It is built when it is needed.
    #[serde(skip)]
    sum: Option<(Box<dyn Accumulator>, u64)>,
}

struct Slots<'a>(&'a [Value]);

impl Formula {
    /// The inner error is what keeps the expression from being a feature.
    pub fn new(rules: &Rules, text: &str) -> Result<Result<Self, &'static str>, RulesError> {
        let (expr, slots) = rules.expression_with_slots(text)?;
        let (mut parts, mut look_backs) = (Vec::new(), Vec::new());
        for slot in slots {
            match slot.over {
                Over::Recent(guard, reach) if guard.condition.is_local() => {
                    parts.extend([guard.to_expr(), slot.argument]);
                    look_backs.push(LookBack { aggregate: slot.aggregate, reach });
                }
                _ => {
                    return Ok(Err(
                        "reads a match's events; use a look-back, such as `last(recent(event, 1 event).x)`",
                    ));
                }
            }
        }
        let rest = hoist(&expr, &mut parts, look_backs.len());
        Ok(if rest.may_change() { Err("passes a look-back to a table") } else { Ok(Self { parts, look_backs, rest }) })
    }

    pub fn looks_back(&self) -> bool {
        !self.look_backs.is_empty()
    }

    /// Its value at a key's next event, given that of each of its parts.
    pub fn evaluate(&self, memory: &mut Vec<Readings>, time: Time, part: impl Fn(usize) -> Value) -> Value {
        memory.resize_with(self.look_backs.len(), Readings::default);
        let mut slots = Vec::with_capacity(self.parts.len());
        for (index, (&look_back, readings)) in self.look_backs.iter().zip(memory).enumerate() {
            let reading = (part(2 * index).as_bool() == Some(true)).then(|| part(2 * index + 1));
            slots.push(readings.advance(look_back, time, reading));
        }
        slots.extend((2 * self.look_backs.len()..self.parts.len()).map(part));
        self.rest.evaluate(&Slots(&slots))
    }
}

/// Moves each largest piece that reads one event to the parts, and leaves a slot for it.
fn hoist(expr: &Expr, parts: &mut Vec<Expr>, look_backs: usize) -> Expr {
    match expr {
        _ if expr.is_local() => {
            parts.push(expr.clone());
            Expr::Slot(Slot { label: "".into(), index: parts.len() - 1 - look_backs })
        }
        Expr::Apply(op, operands) => {
            Expr::Apply(op.clone(), operands.iter().map(|it| hoist(it, parts, look_backs)).collect())
        }
        look_back => look_back.clone(),
    }
}

impl Readings {
    pub fn len(&self) -> usize {
        self.held.len()
    }

    /// The aggregate at an event, which has a reading if it counts.
    fn advance(&mut self, LookBack { aggregate, reach }: LookBack, time: Time, mut reading: Option<Value>) -> Value {
        let (sum, first) = self.sum.get_or_insert_with(|| {
            let mut sum = aggregate.accumulator();
            (0..).zip(&self.held).for_each(|(place, (_, reading))| sum.add_all(place, reading.items()));
            (sum, 0)
        });
        let add = |held: &mut VecDeque<_>, sum: &mut Box<dyn Accumulator>, first: u64, reading: Value| {
            sum.add_all(first + held.len() as u64, reading.items());
            held.push_back((time, reading));
        };
        if let Some(reading) = reading.take_if(|_| reach.is_trailing) {
            add(&mut self.held, sum, *first, reading);
        }
        while let Some((oldest, reading)) = self.held.front()
            && match reach.extent {
                Window::Time(span) => *oldest < time - span,
                Window::Events(count) => self.held.len() as u64 > count,
            }
        {
            sum.evict_all(*first, reading.items());
            self.held.pop_front();
            *first += 1;
        }
        let result = sum.result().unwrap_or_else(|| aggregate.of(self.held.iter().map(|(_, reading)| reading.clone())));
        reading.into_iter().for_each(|reading| add(&mut self.held, sum, *first, reading));
        result
    }
}

impl Clone for Readings {
    fn clone(&self) -> Self {
        Self { held: self.held.clone(), sum: None }
    }
}

impl std::fmt::Debug for Readings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.held.fmt(f)
    }
}

impl Scope for Slots<'_> {
    fn time(&self) -> Time {
        Time::MIN
    }

    fn field(&self, _: &Field) -> Value {
        Value::Missing
    }

    fn slot(&self, slot: &Slot) -> Value {
        self.0[slot.index].clone()
    }
}

#[cfg(test)]
mod tests {
    use cep_core::Event;
    use cep_runtime::{Match, Matcher, Options};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]
        #[test]
        fn a_feature_has_the_value_that_a_rule_would_emit(
            events in prop::collection::vec((0..3_i64, any::<bool>(), prop::option::weighted(0.8, 0..9_i64)), 1..40),
            aggregate in prop::sample::select(&["count(", "count(distinct ", "sum(", "max(", "median(", "last("]),
            word in prop::sample::select(&["recent", "trailing"]),
            reach in prop::sample::select(&["4s", "3 events"]),
        ) {
            let text = format!("{aggregate}{word}(A(x != 4), {reach}).x) - coalesce(x, 0) * count(recent(B, 2s))");
            let rules = Rules::parse(&format!("pattern P {{ match event  emit v = {text} }}")).unwrap();
            let (formula, mut matcher) = (Formula::new(&rules, &text).unwrap().unwrap(), Matcher::new(&rules, Options::default()));
            let (mut memory, mut second) = (Vec::new(), 0);
            for (gap, is_a, x) in events {
                second += gap;
                let event = Event::new(Time::from_secs(second)).with_type(if is_a { "A" } else { "B" }).with("x", x);
                let mut emitted = None;
                let batch = [&event].into_iter().collect();
                matcher.push_batch(&batch, 0..1, &mut |found: Match<'_>| emitted = Some(found.get("v").clone())).unwrap();
                let value = formula.evaluate(&mut memory, event.time(), |part| formula.parts[part].evaluate(&event));
                prop_assert_eq!(Some(value), emitted);
                // As after a snapshot.
                memory = if gap == 2 { memory.clone() } else { memory };
            }
        }
    }
}
