//! The aggregates, one to a file.
//!
//! Each has two forms. Over the events that a match takes it is a fold into a few registers, which partial matches
//! copy and compare. Over a window, which also loses events, it is an [`Accumulator`].

mod avg;
mod count;
mod distinct;
mod ends;
mod extreme;
mod sum;

use crate::{Value, expr::Arithmetic};

use self::{avg::Avg, count::Count, distinct::Distinct, ends::Ends, extreme::Extreme, sum::Sum};

/// How readings are summed up. All but `Latest` leave missing ones out.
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
}

/// An aggregate over a window that moves either way. No reading is missing, and positions give their order.
///
/// The result must depend only on the readings held, and not on those that came and went: an accumulator is never
/// saved, but built again from the events.
pub trait Accumulator: Send {
    /// Takes in the reading at a position.
    fn add(&mut self, position: usize, reading: Value);

    /// Undoes the `add` with the same arguments.
    fn evict(&mut self, position: usize, reading: Value);

    /// None if only [`Aggregate::of`] can tell, by going through the readings in order.
    fn result(&self) -> Option<Value>;
}

impl Aggregate {
    /// One that holds no readings.
    pub fn accumulator(self) -> Box<dyn Accumulator> {
        match self {
            Self::Count => Box::<Count>::default(),
            Self::CountDistinct => Box::<Distinct>::default(),
            Self::Sum => Box::<Sum>::default(),
            Self::Avg => Box::<Avg>::default(),
            Self::Min | Self::Max | Self::MinText | Self::MaxText => Box::new(Extreme::new(self)),
            Self::First | Self::Last | Self::Latest => Box::new(Ends::new(self)),
        }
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
            Self::Count | Self::CountDistinct => count::fold(&mut registers[0]),
            Self::Sum => sum::fold(&mut registers[0], reading),
            Self::Avg => avg::fold(registers, reading),
            Self::Min | Self::Max | Self::MinText | Self::MaxText => extreme::fold(self, &mut registers[0], reading),
            Self::First | Self::Last => ends::fold(self, &mut registers[0], reading),
        }
    }

    /// Reads the registers.
    #[inline]
    pub fn result(self, registers: &[Value]) -> Value {
        if self == Self::Avg { Arithmetic::Divide.apply(&registers[0], &registers[1]) } else { registers[0].clone() }
    }

    /// Sums up readings in one pass, as a look-back does. Missing ones are left out.
    pub fn of(self, readings: impl Iterator<Item = Value>) -> Value {
        fn accumulate(mut accumulator: impl Accumulator, readings: impl Iterator<Item = Value>) -> Value {
            readings.enumerate().for_each(|(position, reading)| accumulator.add(position, reading));
            accumulator.result().unwrap_or_default()
        }
        let readings = readings.filter(|reading| !reading.is_missing());
        match self {
            Self::CountDistinct => accumulate(Distinct::default(), readings),
            Self::Sum => accumulate(Sum::default(), readings),
            Self::Avg => accumulate(Avg::default(), readings),
            _ => {
                let mut register = [self.initial()[0].clone()];
                readings.for_each(|reading| self.fold(&mut register, reading));
                self.result(&register)
            }
        }
    }
}
