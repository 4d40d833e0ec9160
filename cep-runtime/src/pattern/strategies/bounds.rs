//! Rules out many partial matches at once, by bounding `having` over all the events that any of them has taken.
//!
//! No partial match has counted more than they all have together, nor has one read a value outside their range.
//! In a loop those events are the oldest start's, so `having count(a) >= 5` is in effect tested on that start alone.

use std::collections::BTreeMap;

use cep_automata::{
    automaton::Aggregate,
    plan::{Plan, slots_read},
};
use cep_core::{
    Kind, Value,
    expr::{Arithmetic, Comparison, Expr, Op},
};
use foldhash::HashMap;

use crate::{
    pattern::{buckets::JoinValue, context::Context},
    state::entry::Taken,
};

/// Sums are kept in fixed state, rounded away from zero, so that they do not drift as readings come and go.
const UNIT: f64 = (1 << 20) as f64;
/// Up to here, whole and real numbers compute alike.
const MOST_EXACT: f64 = (1_u64 << 52) as f64;
/// More than adding real numbers in any order can be off by, as a share of their magnitudes.
const ROUNDING: f64 = 1e-7;

/// About what the bounds of a few events take, since a tree makes room for many.
pub(super) const BOUNDS_BYTES: usize = 1024;

/// The readings of one slot, by the positions of their events. Missing ones are left out.
#[derive(Clone, Debug)]
struct Readings {
    slot: usize,
    register: usize,
    by_seq: BTreeMap<u64, Value>,
    summary: Summary,
    /// Once one has been a list, nothing is known.
    has_met_list: bool,
}

#[derive(Clone, Debug)]
enum Summary {
    Count,
    Distinct(HashMap<Value, isize>),
    /// Of the positive readings and of the negative ones; and how many are real, and how many no exact number.
    Sum {
        above: i128,
        below: i128,
        reals: isize,
        others: isize,
    },
    /// For the aggregates that give one of their readings.
    Range(BTreeMap<JoinValue, isize>),
}

impl Summary {
    /// Adds a reading with a `change` of 1, and evicts it with -1.
    fn update(&mut self, reading: &Value, change: isize) {
        match self {
            Self::Count => {}
            Self::Distinct(counts) => {
                let count = counts.entry(reading.clone()).or_default();
                *count += change;
                if *count == 0 {
                    counts.remove(reading);
                }
            }
            Self::Range(counts) => {
                let reading = JoinValue(reading.clone());
                let count = counts.entry(reading.clone()).or_default();
                *count += change;
                if *count == 0 {
                    counts.remove(&reading);
                }
            }
            Self::Sum { above, below, reals, others } => match reading.as_f64().filter(|x| x.abs() < MOST_EXACT) {
                Some(x) => {
                    *if x < 0.0 { below } else { above } += (x.abs() * UNIT).ceil() as i128 * change as i128;
                    *reals += change * isize::from(x.fract() != 0.0);
                }
                None => *others += change,
            },
        }
    }
}

impl Readings {
    fn remove(&mut self, seq: u64) {
        if let Some(reading) = self.by_seq.remove(&seq) {
            self.summary.update(&reading, -1);
        }
    }

    /// The most, or the least, that the aggregate of any of these can be. Missing if it must be missing.
    fn bound(&self, is_upper: bool) -> Option<Value> {
        match &self.summary {
            Summary::Count => is_upper.then_some(Value::Int(self.by_seq.len() as i64)),
            Summary::Distinct(counts) => is_upper.then_some(Value::Int(counts.len() as i64)),
            &Summary::Sum { above, below, reals, others } => {
                let (above, below) = (above as f64 / UNIT, below as f64 / UNIT);
                let slack = if reals > 0 { (above + below) * ROUNDING } else { 0.0 };
                let bound = if is_upper { above + slack } else { -below - slack };
                (others == 0 && above + below < MOST_EXACT).then_some(Value::Float(bound))
            }
            Summary::Range(counts) => {
                let (Some(least), Some(most)) = (counts.keys().next(), counts.keys().next_back()) else {
                    return Some(Value::Missing);
                };
                let class = |value: &Value| match value.kind()? {
                    Kind::Int | Kind::Float => is_exact(value).then_some(Kind::Float),
                    kind => matches!(kind, Kind::Time | Kind::Duration).then_some(kind),
                };
                (class(&least.0)? == class(&most.0)?).then(|| if is_upper { most } else { least }.0.clone())
            }
        }
    }
}

fn is_exact(value: &Value) -> bool {
    value.as_f64().is_none_or(|x| x.abs() < MOST_EXACT)
}

/// What `having` reads of a set of events.
#[derive(Clone, Debug, Default)]
pub(super) struct Bounds(Vec<Readings>);

impl Bounds {
    /// Of no events.
    pub fn new(plan: &Plan) -> Self {
        let pattern = &plan.pattern;
        let readings = |slot: usize| {
            let summary = match pattern.slots[slot].aggregate {
                Aggregate::Count => Summary::Count,
                Aggregate::CountDistinct => Summary::Distinct(HashMap::default()),
                Aggregate::Sum => Summary::Sum { above: 0, below: 0, reals: 0, others: 0 },
                other if other == Aggregate::Avg || other.keeps_readings() => return None,
                _ => Summary::Range(BTreeMap::new()),
            };
            Some(Readings {
                slot,
                register: plan.registers.of_slots()[slot]?,
                by_seq: BTreeMap::new(),
                summary,
                has_met_list: false,
            })
        };
        Self(pattern.having.iter().flat_map(|having| slots_read(pattern, having)).filter_map(readings).collect())
    }

    /// Adds an event, unless it is there already.
    pub fn add(&mut self, context: Context<'_>, taken: &Taken) {
        for (source, register) in context.plan.registers.changed_by(taken.step) {
            let Some(readings) = self.0.iter_mut().find(|readings| readings.register == register) else { continue };
            let reading = context.read(&source.argument, taken.event, taken.start());
            readings.has_met_list |= reading.is_list();
            if !reading.is_missing() && !readings.by_seq.contains_key(&taken.seq) {
                readings.summary.update(&reading, 1);
                readings.by_seq.insert(taken.seq, reading);
            }
        }
    }

    pub fn evict_before(&mut self, start: u64) {
        for readings in &mut self.0 {
            while let Some((&seq, _)) = readings.by_seq.first_key_value().filter(|(seq, _)| **seq < start) {
                readings.remove(seq);
            }
        }
    }

    /// Whether `having` may hold for a match of some of these events and one more.
    pub fn allow(&mut self, context: Context<'_>, having: &Expr, last: &Taken) -> bool {
        self.add(context, last);
        let may_hold = Question { bounds: self, context, last }.may_hold(having);
        self.0.iter_mut().for_each(|readings| readings.remove(last.seq));
        may_hold
    }
}

struct Question<'a> {
    bounds: &'a Bounds,
    context: Context<'a>,
    last: &'a Taken,
}

impl Question<'_> {
    fn may_hold(&self, condition: &Expr) -> bool {
        match condition {
            _ if condition.is_local() => self.bound(condition, true).is_none_or(|truth| truth.as_bool() == Some(true)),
            Expr::Apply(Op::And, parts) => parts.iter().all(|part| self.may_hold(part)),
            Expr::Apply(Op::Or, parts) => parts.iter().any(|part| self.may_hold(part)),
            Expr::Apply(Op::Compare(comparison), sides) => {
                let may = |comparison: Comparison, greater: &Expr, lesser: &Expr| {
                    let sides = self.bound(greater, true).zip(self.bound(lesser, false));
                    sides.is_none_or(|(most, least)| comparison.apply(&most, &least) == Some(true))
                };
                match (*comparison, &sides[..]) {
                    (Comparison::Greater | Comparison::AtLeast, [left, right]) => may(*comparison, left, right),
                    (Comparison::Less | Comparison::AtMost, [left, right]) => may(comparison.flipped(), right, left),
                    (Comparison::Equal, [left, right]) => {
                        may(Comparison::AtLeast, left, right) && may(Comparison::AtLeast, right, left)
                    }
                    _ => true,
                }
            }
            _ => true,
        }
    }

    /// The most, or the least, that an expression can be, if that is known. Missing if it must be missing.
    fn bound(&self, expr: &Expr, is_upper: bool) -> Option<Value> {
        let Self { bounds, context, last } = *self;
        match expr {
            _ if expr.is_local() => Some(context.evaluate(expr, last.event, last.start(), &[])),
            Expr::Slot(slot) => {
                let readings =
                    bounds.0.iter().find(|readings| readings.slot == slot.index && !readings.has_met_list)?;
                let is_last =
                    matches!(context.plan.pattern.slots[slot.index].aggregate, Aggregate::Latest | Aggregate::Last);
                readings.by_seq.get(&last.seq).filter(|_| is_last).cloned().or_else(|| readings.bound(is_upper))
            }
            Expr::Apply(Op::Arithmetic(arithmetic @ (Arithmetic::Add | Arithmetic::Subtract)), operands) => {
                let [left, right] = &operands[..] else { return None };
                let left = self.bound(left, is_upper)?;
                let right = self.bound(right, is_upper == (*arithmetic == Arithmetic::Add))?;
                let result = arithmetic.apply(&left, &right);
                let is_known = !result.is_missing() || left.is_missing() || right.is_missing();
                (is_known && [&left, &right, &result].into_iter().all(is_exact)).then_some(result)
            }
            _ => None,
        }
    }
}
