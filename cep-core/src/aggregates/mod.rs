//! The aggregates, one to a file.
//!
//! Each has three forms. Over the events that a match takes it is a fold into a few registers, which partial matches
//! copy and compare. Over a look-back, which also loses events, it is an [`Accumulator`]. A window keeps a [`Summary`]
//! of each stretch between two bounds.

mod avg;
mod collect;
mod count;
mod distinct;
mod ends;
mod extreme;
mod percentile;
mod stddev;
mod sum;
mod summary;

use crate::{List, Value, expr::Arithmetic};

use self::{
    avg::Avg, collect::Rescan, count::Count, distinct::Distinct, ends::Ends, extreme::Extreme, percentile::Percentile,
    stddev::Moments, sum::Sum,
};
pub use self::{
    percentile::Fraction,
    summary::{Summary, Total},
};

/// How readings are summed up. All but `Latest` leave missing ones out, and take each item of a list as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aggregate {
    /// The reading of the last event, as in `a.speed`.
    Latest,
    /// `count`
    Count,
    /// `count(distinct …)`
    CountDistinct,
    /// `sum`
    Sum,
    /// `avg`
    Avg,
    /// `min`
    Min,
    /// `max`
    Max,
    /// `min` of what is known to be text, in which `"10"` comes before `"9"`.
    MinText,
    /// The same for `max`.
    MaxText,
    /// `first`
    First,
    /// `last`
    Last,
    /// `stddev`
    Stddev,
    /// `percentile`, and `median`
    Percentile(Fraction),
    /// `collect`
    Collect,
    /// `collect(distinct …)`
    CollectDistinct,
}

/// The place of a reading among others: that of its event, above its own in a list.
pub type Position = u128;

/// An aggregate over a window that moves either way. No reading is missing or a list, and positions give their order.
///
/// The result must depend only on the readings held, and not on those that came and went: an accumulator is never
/// saved, but built again from the events.
pub trait Accumulator: Send + Sync {
    /// Takes in the reading at a position.
    fn add(&mut self, position: Position, reading: Value);

    /// Undoes the `add` with the same arguments.
    fn evict(&mut self, position: Position, reading: Value);

    /// None if only [`Aggregate::of`] can tell, by going through the readings in order.
    fn result(&self) -> Option<Value>;
}

impl dyn Accumulator {
    /// Takes in the readings of the event at a place.
    #[inline]
    pub fn add_all(&mut self, place: u64, readings: &[Value]) {
        (Position::from(place) << 64..)
            .zip(readings)
            .for_each(|(position, reading)| self.add(position, reading.clone()));
    }

    /// Undoes the `add_all` with the same arguments.
    #[inline]
    pub fn evict_all(&mut self, place: u64, readings: &[Value]) {
        (Position::from(place) << 64..)
            .zip(readings)
            .for_each(|(position, reading)| self.evict(position, reading.clone()));
    }
}

impl Aggregate {
    /// One that holds no readings.
    pub fn accumulator(self) -> Box<dyn Accumulator> {
        match self {
            Self::Count => Box::<Count>::default(),
            Self::CountDistinct => Box::<Distinct>::default(),
            Self::Sum => Box::<Sum>::default(),
            Self::Avg => Box::<Avg>::default(),
            Self::Stddev => Box::<Moments>::default(),
            Self::Percentile(fraction) => Box::new(Percentile::new(fraction)),
            Self::Collect | Self::CollectDistinct => Box::new(Rescan),
            Self::Min | Self::Max | Self::MinText | Self::MaxText => Box::new(Extreme::new(self)),
            Self::First | Self::Last | Self::Latest => Box::new(Ends::new(self)),
        }
    }

    /// Whether its register holds every reading, as a list.
    #[inline]
    pub fn keeps_readings(self) -> bool {
        matches!(self, Self::Stddev | Self::Percentile(_) | Self::Collect | Self::CollectDistinct)
    }
    /// Its registers before any reading. An average has two: a sum and a count.
    pub fn initial(self) -> &'static [Value] {
        match self {
            Self::Count | Self::CountDistinct | Self::Sum => &[Value::Int(0)],
            Self::Avg => &[Value::Int(0), Value::Int(0)],
            _ => &[Value::Missing],
        }
    }

    /// Adds a reading. For `CountDistinct` the caller leaves out the repeats.
    #[inline]
    pub fn fold(self, registers: &mut [Value], reading: Value) {
        match self {
            Self::Latest => registers[0] = reading,
            _ if reading.is_missing() => {}
            Self::Stddev | Self::Percentile(_) | Self::Collect | Self::CollectDistinct => {
                collect::fold(&mut registers[0], &reading);
            }
            _ if reading.is_list() => self.fold_items(registers, reading.items()),
            Self::Count | Self::CountDistinct => count::fold(&mut registers[0]),
            Self::Sum => sum::fold(&mut registers[0], reading),
            Self::Avg => avg::fold(registers, reading),
            Self::Min | Self::Max | Self::MinText | Self::MaxText => extreme::fold(self, &mut registers[0], reading),
            Self::First | Self::Last => ends::fold(self, &mut registers[0], reading),
        }
    }

    #[inline(never)]
    fn fold_items(self, registers: &mut [Value], items: &[Value]) {
        items.iter().for_each(|item| self.fold(registers, item.clone()));
    }

    /// Reads the registers.
    #[inline]
    pub fn result(self, registers: &[Value]) -> Value {
        match self {
            Self::Avg => Arithmetic::Divide.apply(&registers[0], &registers[1]),
            _ if self.keeps_readings() => self.of_kept(&registers[0]),
            _ => registers[0].clone(),
        }
    }

    #[inline(never)]
    fn of_kept(self, list: &Value) -> Value {
        if self == Self::Collect && list.is_list() { list.clone() } else { self.of(list.items().iter().cloned()) }
    }

    /// Sums up readings in one pass, as a look-back does. Missing ones are left out.
    pub fn of(self, readings: impl Iterator<Item = Value>) -> Value {
        fn accumulate(mut accumulator: impl Accumulator, readings: impl Iterator<Item = Value>) -> Value {
            (0..).zip(readings).for_each(|(position, reading)| accumulator.add(position, reading));
            accumulator.result().unwrap_or_default()
        }
        let readings = readings.flat_map(|reading| {
            let (single, list) =
                if let Value::List(list) = reading { (None, Some(list)) } else { (Some(reading), None) };
            let items = list.into_iter().flat_map(|list| (0..list.len()).map(move |index| list[index].clone()));
            single.filter(|single| !single.is_missing()).into_iter().chain(items)
        });
        match self {
            Self::CountDistinct => accumulate(Distinct::default(), readings),
            Self::Sum => accumulate(Sum::default(), readings),
            Self::Avg => accumulate(Avg::default(), readings),
            Self::Stddev => accumulate(Moments::default(), readings),
            Self::Percentile(fraction) => percentile::of(fraction, readings),
            Self::Collect => readings.collect::<List>().into(),
            Self::CollectDistinct => collect::distinct(readings),
            _ => {
                let mut register = [self.initial()[0].clone()];
                readings.for_each(|reading| self.fold(&mut register, reading));
                self.result(&register)
            }
        }
    }
}
