//! Aggregates in the form that a window keeps: one summary for each stretch of its events, which can be saved and combined.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{
    Accumulator, Aggregate, Moments, Sum,
    extreme::{self, Peaks},
};
use crate::{Number, Value, expr::Arithmetic};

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

    /// Forgets its readings.
    #[inline]
    pub fn clear(&mut self) {
        match &mut self.0 {
            Kept::Count(count) => *count = 0,
            Kept::Sum(sum) => *sum = Sum::default(),
            Kept::Moments(moments) => **moments = Moments::default(),
            Kept::One(one) => *one = Value::Missing,
            Kept::All(all) => *all = Vec::new(),
            Kept::Distinct(all, seen) => (*all, **seen) = Default::default(),
        }
    }

    /// The same as [`add`](Self::add), but quicker.
    #[inline(always)]
    pub fn add_number(&mut self, aggregate: impl Fn() -> Aggregate, number: Number) {
        match &mut self.0 {
            Kept::Sum(sum) => sum.change_by(number, 1),
            Kept::Count(count) => *count += 1,
            Kept::One(best) if extreme::beats(aggregate(), number, best) == Some(false) => {}
            _ => self.add_other_number(aggregate(), number),
        }
    }

    /// It is not rare, but the hint keeps the others' loop in registers.
    #[cold]
    fn add_other_number(&mut self, aggregate: Aggregate, number: Number) {
        self.add(aggregate, &number.into());
    }

    /// Adds an event's reading.
    #[inline(never)]
    pub fn add(&mut self, aggregate: Aggregate, reading: &Value) {
        for item in reading.items() {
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
    #[inline]
    pub fn readings(&self) -> &[Value] {
        match &self.0 {
            Kept::One(one) => one.items(),
            Kept::All(all) | Kept::Distinct(all, _) => all,
            _ => &[],
        }
    }

    /// Its [result](Self::result), if that is a number that is quick to find.
    #[inline(always)]
    fn number(&self, aggregate: Aggregate) -> Option<Number> {
        match &self.0 {
            Kept::Sum(sum) if matches!(aggregate, Aggregate::Sum) => sum.number(),
            Kept::Count(count) => Some(Number::Int(*count)),
            Kept::One(one) => Number::of(one),
            _ => None,
        }
    }

    /// The aggregate of its readings.
    pub fn result(&self, aggregate: Aggregate) -> Value {
        match &self.0 {
            _ if let Some(number) = self.number(aggregate) => number.into(),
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

/// An aggregate over summaries or readings that leave in the order in which they came, at a cost that does not depend
/// on how many it holds.
pub struct Total(Parts);

enum Parts {
    Added(Summary),
    Peaks(Peaks),
    Listed(Box<dyn Accumulator>),
}

impl Total {
    /// Of no summaries.
    pub fn new(aggregate: Aggregate) -> Self {
        Self(match aggregate {
            Aggregate::Count | Aggregate::Sum | Aggregate::Avg | Aggregate::Stddev => {
                Parts::Added(Summary::new(aggregate))
            }
            Aggregate::Min | Aggregate::Max | Aggregate::MinText | Aggregate::MaxText => {
                Parts::Peaks(Peaks::new(aggregate))
            }
            _ => Parts::Listed(aggregate.accumulator()),
        })
    }

    /// Takes in the summary at a place, or with a `sign` of -1 undoes that.
    pub fn merge(&mut self, place: u64, summary: &Summary, sign: i64) {
        match &mut self.0 {
            Parts::Added(total) => total.merge(summary, sign),
            _ => self.change_by_items(place, summary.readings(), sign),
        }
    }

    /// The same for the reading of the event at a place.
    #[inline(always)]
    pub fn change(&mut self, place: u64, reading: &Value, sign: i64) {
        match Number::of(reading) {
            Some(number) => self.change_by(place, number, sign),
            None => self.change_by_items(place, reading.items(), sign),
        }
    }

    /// The same for a reading that is a number.
    #[inline(always)]
    pub fn change_by(&mut self, place: u64, number: Number, sign: i64) {
        match &mut self.0 {
            Parts::Added(Summary(Kept::Sum(sum))) => sum.change_by(number, sign),
            Parts::Peaks(peaks) if sign > 0 => peaks.add_number(place, number),
            Parts::Peaks(peaks) => peaks.evict(place),
            _ => self.change_by_items(place, &[number.into()], sign),
        }
    }

    #[inline(never)]
    fn change_by_items(&mut self, place: u64, items: &[Value], sign: i64) {
        match &mut self.0 {
            Parts::Added(Summary(Kept::Count(count))) => *count += sign * items.len() as i64,
            Parts::Added(Summary(Kept::Sum(sum))) => items.iter().for_each(|item| sum.change(item, sign)),
            Parts::Added(Summary(Kept::Moments(moments))) => items.iter().for_each(|item| moments.change(item, sign)),
            Parts::Added(_) => {}
            Parts::Peaks(peaks) if sign > 0 => items.iter().for_each(|item| peaks.add(place, item)),
            Parts::Peaks(peaks) => peaks.evict(place),
            Parts::Listed(accumulator) if sign > 0 => accumulator.add_all(place, items),
            Parts::Listed(accumulator) => accumulator.evict_all(place, items),
        }
    }

    /// Its [result](Self::result), if that is a number that is quick to find.
    #[inline(always)]
    pub fn number(&self, aggregate: Aggregate) -> Option<Number> {
        match &self.0 {
            Parts::Added(total) => total.number(aggregate),
            Parts::Peaks(peaks) => Number::of(peaks.best()?),
            Parts::Listed(_) => None,
        }
    }

    /// The aggregate of the readings that it holds, which are `held`, in order.
    #[inline(never)]
    pub fn result<'a>(&self, aggregate: Aggregate, held: impl Iterator<Item = &'a Value>) -> Value {
        let known = match &self.0 {
            Parts::Added(total) => return total.result(aggregate),
            Parts::Peaks(peaks) => peaks.best().map(|best| aggregate.of(std::iter::once(best.clone()))),
            Parts::Listed(accumulator) => accumulator.result(),
        };
        known.unwrap_or_else(|| aggregate.of(held.cloned()))
    }
}
