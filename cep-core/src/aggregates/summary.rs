//! Aggregates in the form that a window keeps: one summary for each stretch of its events, which can be saved and combined.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{Accumulator, Aggregate, Moments, Sum};
use crate::{Value, expr::Arithmetic};

/// What an aggregate needs to know of some readings. Only `collect`, percentiles and distinct counts need the values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary(Kept);

/// Snapshots depend on the order of these variants.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Kept {
    Count(i64),
    Sum(Sum),
    Moments(Box<Moments>),
    /// The least, the greatest, the first or the last.
    One(Value),
    All(Vec<Value>),
    /// Each at its first place. The set is made again when it is next needed.
    Distinct(Vec<Value>, #[serde(skip)] Box<HashSet<Value>>),
}

impl Summary {
    /// Of no readings.
    pub fn new(aggregate: Aggregate) -> Self {
        Self(match aggregate {
            Aggregate::Count => Kept::Count(0),
            Aggregate::Sum | Aggregate::Avg => Kept::Sum(Sum::default()),
            Aggregate::Stddev => Kept::Moments(Box::default()),
            Aggregate::Percentile(_) | Aggregate::Collect => Kept::All(Vec::new()),
            Aggregate::CountDistinct | Aggregate::CollectDistinct => Kept::Distinct(Vec::new(), Box::default()),
            _ => Kept::One(Value::Missing),
        })
    }

    /// Adds an event's reading.
    #[inline]
    pub fn add(&mut self, aggregate: Aggregate, reading: &Value) {
        match (&mut self.0, reading.items()) {
            (Kept::Count(count), items) => *count += items.len() as i64,
            (Kept::Sum(sum), [only]) => sum.change(only, 1),
            (_, items) => self.add_items(aggregate, items),
        }
    }

    /// Adds so many whole numbers to a count, a sum or an average, given their sum.
    pub fn add_wholes(&mut self, count: i64, sum: i128) {
        match &mut self.0 {
            Kept::Count(own) => *own += count,
            Kept::Sum(own) => own.add_wholes(count, sum),
            _ => {}
        }
    }

    #[inline(never)]
    fn add_items(&mut self, aggregate: Aggregate, items: &[Value]) {
        for item in items {
            match &mut self.0 {
                Kept::Count(count) => *count += 1,
                Kept::Sum(sum) => sum.change(item, 1),
                Kept::Moments(moments) => moments.change(item, 1),
                Kept::One(kept) => aggregate.fold(std::slice::from_mut(kept), item.clone()),
                Kept::All(all) => all.push(item.clone()),
                Kept::Distinct(all, seen) => {
                    if seen.is_empty() {
                        seen.extend(all.iter().cloned());
                    }
                    all.extend((!seen.contains(item) && seen.insert(item.clone())).then(|| item.clone()));
                }
            }
        }
    }

    /// The readings that it holds whole.
    pub fn readings(&self) -> &[Value] {
        match &self.0 {
            Kept::One(one) => one.items(),
            Kept::All(all) | Kept::Distinct(all, _) => all,
            _ => &[],
        }
    }

    /// The aggregate of its readings.
    pub fn result(&self, aggregate: Aggregate) -> Value {
        match &self.0 {
            Kept::Count(count) => Value::Int(*count),
            Kept::Sum(sum) if aggregate == Aggregate::Avg => {
                Arithmetic::Divide.apply(&sum.result().into(), &sum.count().into())
            }
            Kept::Sum(sum) => sum.result().into(),
            Kept::Moments(moments) => moments.result().into(),
            Kept::Distinct(all, _) if aggregate == Aggregate::CountDistinct => Value::Int(all.len() as i64),
            _ => aggregate.of(self.readings().iter().cloned()),
        }
    }

    /// Whether one from a snapshot can be of this aggregate.
    pub fn is_sound(&self, aggregate: Aggregate) -> bool {
        std::mem::discriminant(&self.0) == std::mem::discriminant(&Self::new(aggregate).0)
            && match &self.0 {
                Kept::Count(count) => Sum::is_plausible(*count),
                Kept::Sum(sum) => sum.is_sound(),
                Kept::Moments(moments) => moments.is_sound(),
                _ => self.readings().iter().all(|reading| !reading.is_missing() && !reading.is_list()),
            }
    }

    fn merge(&mut self, other: &Self, sign: i64) {
        match (&mut self.0, &other.0) {
            (Kept::Count(own), Kept::Count(other)) => *own += sign * other,
            (Kept::Sum(own), Kept::Sum(other)) => own.merge(other, sign),
            (Kept::Moments(own), Kept::Moments(other)) => own.merge(other, sign),
            _ => {}
        }
    }
}

/// An aggregate over summaries or readings that come and go, at a cost that does not depend on how many it holds.
pub struct Total(Parts);

enum Parts {
    Added(Summary),
    Listed(Box<dyn Accumulator>),
}

impl Total {
    /// Of no summaries.
    pub fn new(aggregate: Aggregate) -> Self {
        Self(match Summary::new(aggregate) {
            additive @ Summary(Kept::Count(_) | Kept::Sum(_) | Kept::Moments(_)) => Parts::Added(additive),
            _ => Parts::Listed(aggregate.accumulator()),
        })
    }

    /// Takes in the summary at a place.
    pub fn add(&mut self, place: u64, summary: &Summary) {
        match &mut self.0 {
            Parts::Added(total) => total.merge(summary, 1),
            Parts::Listed(accumulator) => accumulator.add_all(place, summary.readings()),
        }
    }

    /// Undoes the `add` with the same arguments.
    pub fn evict(&mut self, place: u64, summary: &Summary) {
        match &mut self.0 {
            Parts::Added(total) => total.merge(summary, -1),
            Parts::Listed(accumulator) => accumulator.evict_all(place, summary.readings()),
        }
    }

    /// Takes in the reading of the event at a place, or with a `sign` of -1 undoes that.
    #[inline(always)]
    pub fn change(&mut self, place: u64, reading: &Value, sign: i64) {
        match (&mut self.0, reading) {
            (Parts::Added(Summary(Kept::Sum(sum))), Value::Int(_) | Value::Float(_)) => sum.change(reading, sign),
            (Parts::Added(Summary(Kept::Count(count))), _) => *count += sign * reading.items().len() as i64,
            _ => self.change_by_items(place, reading.items(), sign),
        }
    }

    #[inline(never)]
    fn change_by_items(&mut self, place: u64, items: &[Value], sign: i64) {
        match &mut self.0 {
            Parts::Added(Summary(Kept::Sum(sum))) => items.iter().for_each(|item| sum.change(item, sign)),
            Parts::Added(Summary(Kept::Moments(moments))) => items.iter().for_each(|item| moments.change(item, sign)),
            Parts::Added(_) => {}
            Parts::Listed(accumulator) if sign > 0 => accumulator.add_all(place, items),
            Parts::Listed(accumulator) => accumulator.evict_all(place, items),
        }
    }

    /// The aggregate of the readings that it holds, which are `held`, in order.
    #[inline]
    pub fn result<'a>(&self, aggregate: Aggregate, held: impl Iterator<Item = &'a Value>) -> Value {
        match &self.0 {
            Parts::Added(Summary(Kept::Sum(sum)))
                if aggregate == Aggregate::Sum
                    && let Some(whole) = sum.whole() =>
            {
                Value::Int(whole)
            }
            Parts::Added(total) => total.result(aggregate),
            Parts::Listed(accumulator) => accumulator.result().unwrap_or_else(|| aggregate.of(held.cloned())),
        }
    }
}
