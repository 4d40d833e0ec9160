//! `sum`. Over a window it is exact and rounded once, so a reading that has left leaves no error behind.

use serde::{Deserialize, Serialize};

use crate::{Number, Span, Value, expr::Arithmetic};

use super::{Accumulator, Position};

#[inline]
pub(super) fn fold(sum: &mut Value, reading: Value) {
    *sum = match (&*sum, &reading) {
        // The zero that a sum starts from is no duration.
        (Value::Int(0), Value::Duration(_)) => reading,
        _ => Arithmetic::Add.apply(sum, &reading),
    };
}

/// Floats are added in base 2³², to digits that have room for 2⁴⁰ readings, so nothing is carried until the result is
/// wanted. What whole numbers touch comes first, and then what floats do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub(super) struct Sum {
    /// Of the whole numbers and the durations' nanoseconds.
    whole: i128,
    ints: i64,
    /// Each place but `place` with its digit, unless that is zero.
    other_digits: Vec<(i32, i128)>,
    floats: i64,
    /// The place that was changed last, and its digit. One place takes all floats from 0.00025 to a million.
    place: i32,
    digit: i128,
    durations: i64,
    others: i64,
    /// How many of the floats are infinite: the positive ones, and the negative.
    infinities: [i64; 2],
}

impl Sum {
    pub fn count(&self) -> i64 {
        self.ints + self.floats + self.durations + self.others
    }

    #[inline(always)]
    pub fn change_by(&mut self, number: Number, sign: i64) {
        match number {
            Number::Int(number) => {
                self.ints += sign;
                self.whole += i128::from(sign) * i128::from(number);
            }
            Number::Float(number) => {
                self.floats += sign;
                if number.is_infinite() {
                    self.infinities[usize::from(number < 0.0)] += sign;
                } else {
                    self.add_float(number * sign as f64);
                }
            }
        }
    }

    #[inline]
    pub fn change(&mut self, reading: &Value, sign: i64) {
        match *reading {
            _ if let Some(number) = Number::of(reading) => self.change_by(number, sign),
            Value::Duration(span) => {
                self.durations += sign;
                self.whole += i128::from(sign) * i128::from(span.as_nanos());
            }
            _ if let Some(number) = reading.number().as_ref().and_then(Number::of) => self.change_by(number, sign),
            _ => self.others += sign,
        }
    }

    /// The sum, if it is a number that is quick to find.
    #[inline(always)]
    pub fn number(&self) -> Option<Number> {
        match (self.floats, self.durations | self.others | self.infinities[0] | self.infinities[1]) {
            (0, 0) => self.whole.try_into().ok().map(Number::Int),
            (_, 0) => Some(Number::Float(self.rounded())),
            _ => None,
        }
    }

    fn digits(&self) -> impl Iterator<Item = (i32, i128)> {
        self.other_digits.iter().copied().chain((self.digit != 0).then_some((self.place, self.digit)))
    }

    /// Takes another's readings in or out.
    pub fn merge(&mut self, other: &Self, sign: i64) {
        self.whole += i128::from(sign) * other.whole;
        other.digits().for_each(|(place, digit)| self.add_digit(place, i128::from(sign) * digit));
        self.ints += sign * other.ints;
        self.floats += sign * other.floats;
        self.durations += sign * other.durations;
        self.others += sign * other.others;
        self.infinities = [0, 1].map(|side| self.infinities[side] + sign * other.infinities[side]);
    }

    pub fn is_plausible(count: i64) -> bool {
        (0..1 << 36).contains(&count)
    }

    /// Whether one from a snapshot could have come of readings.
    pub fn is_sound(&self) -> bool {
        let counts = [self.ints, self.floats, self.durations, self.others].into_iter().chain(self.infinities);
        counts.into_iter().all(Self::is_plausible)
            && self.whole.unsigned_abs() < 1 << 100
            && (-34..=30).contains(&self.place)
            && self.digits().all(|(place, digit)| (-34..=30).contains(&place) && digit.unsigned_abs() < 1 << 120)
    }

    /// Adds a finite number to the total, without counting it as a reading.
    #[inline(always)]
    pub fn add_float(&mut self, number: f64) {
        // The number is ±mantissa × 2^exponent.
        let biased = (number.abs().to_bits() >> 52) as i32;
        let mantissa = (number.to_bits() & ((1 << 52) - 1)) as i64 | i64::from(biased != 0) << 52;
        let exponent = biased.max(1) - 1075;
        let scale = (number.to_bits() as i64 >> 63 | 1) << exponent.rem_euclid(32);
        self.add_digit(exponent.div_euclid(32), i128::from(mantissa) * i128::from(scale));
    }

    #[inline(always)]
    fn add_digit(&mut self, place: i32, change: i128) {
        if place != self.place && change != 0 {
            self.move_to(place);
        }
        self.digit = self.digit.wrapping_add(change);
    }

    #[cold]
    fn move_to(&mut self, place: i32) {
        let known = self.other_digits.iter().position(|(known, _)| *known == place);
        let digit = known.map_or(0, |index| self.other_digits.swap_remove(index).1);
        if self.digit != 0 {
            self.other_digits.push((self.place, self.digit));
        }
        (self.place, self.digit) = (place, digit);
    }

    /// The float nearest to the sum.
    #[inline]
    pub fn rounded(&self) -> f64 {
        if self.other_digits.is_empty() && self.whole == 0 {
            scaled(self.digit, self.place)
        } else {
            self.rounded_from_several()
        }
    }

    fn rounded_from_several(&self) -> f64 {
        let digit = |place: i32| {
            let of_floats = self.digits().find(|(known, _)| *known == place).map_or(0, |(_, digit)| digit);
            of_floats + if place == 0 { self.whole } else { 0 }
        };
        let (lowest, mut place) = self.digits().fold((0, 0), |(low, high), (at, _)| (at.min(low), at.max(high)));
        let mut leading = digit(place);
        while place > lowest && leading.unsigned_abs() < 1 << 94 {
            place -= 1;
            leading = (leading << 32) + digit(place);
        }
        // What is left is far below a float's last bit, so one sticky bit is enough to break a tie.
        let (mut carry, mut is_inexact) = (0, false);
        for lower in lowest..place {
            carry += digit(lower);
            is_inexact |= carry as u32 != 0;
            carry >>= 32;
        }
        scaled((leading + carry) | i128::from(is_inexact), place)
    }
}

/// The float nearest to a digit at a place.
#[inline]
fn scaled(digit: i128, place: i32) -> f64 {
    // The lowest places are too small for a float, but their square roots are not.
    let root = f64::from_bits(((1023 + 16 * place) as u64) << 52);
    digit as f64 * root * root
}

impl Accumulator for Sum {
    fn add(&mut self, _: Position, reading: Value) {
        self.change(&reading, 1);
    }

    fn evict(&mut self, _: Position, reading: Value) {
        self.change(&reading, -1);
    }

    fn result(&self) -> Option<Value> {
        let nearest_int = self.whole.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Some(match self.infinities {
            _ if self.others > 0 || self.durations > 0 && self.ints + self.floats > 0 => Value::Missing,
            _ if self.durations > 0 => Span::from_nanos(nearest_int).into(),
            _ if self.floats == 0 && self.whole == i128::from(nearest_int) => nearest_int.into(),
            [0, 0] => self.rounded().into(),
            [_, 0] => f64::INFINITY.into(),
            [0, _] => f64::NEG_INFINITY.into(),
            _ => Value::Missing,
        })
    }
}
