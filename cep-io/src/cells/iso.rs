//! The fast path for times such as `2020-12-01T06:48:44.5Z`, whose date is mostly that of the row before.

use cep_core::Time;

use super::{DateOrder, WrittenTime};

const DATE_LEN: usize = "2020-12-01".len();

#[derive(Clone, Debug, Default)]
pub struct IsoReader {
    /// The last date, and the nanoseconds from 1970 to its midnight in UTC.
    day: Option<([u8; DATE_LEN], i64)>,
}

impl IsoReader {
    /// Reads a time that ends in `Z`, or that has no zone if `is_utc`. It leaves any other to [`WrittenTime`].
    #[inline]
    pub fn read(&mut self, cell: &[u8], is_utc: bool) -> Option<Time> {
        let (date, clock) = cell.split_first_chunk::<DATE_LEN>()?;
        let clock = clock.strip_suffix(b"Z").or(is_utc.then_some(clock))?;
        let &[b'T' | b' ', h, hh, b':', m, mm, b':', s, ss, ref fraction @ ..] = clock else { return None };
        let seconds = (two_digits(h, hh, 24)? * 60 + two_digits(m, mm, 60)?) * 60 + two_digits(s, ss, 60)?;
        let nanos = match fraction {
            [] => 0,
            [b'.', digits @ ..] if (1..=9).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit) => {
                let value = digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'));
                value * 10_i64.pow(9 - digits.len() as u32)
            }
            _ => return None,
        };
        let midnight = match self.day {
            Some((known, midnight)) if known == *date => midnight,
            _ => self.day.insert((*date, midnight_of(date)?)).1,
        };
        midnight.checked_add(seconds * 1_000_000_000 + nanos).map(Time::from_nanos)
    }
}

#[inline]
fn two_digits(tens: u8, ones: u8, below: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10 && tens * 10 + ones < below).then(|| (tens * 10 + ones).into())
}

#[inline(never)]
fn midnight_of(date: &[u8; DATE_LEN]) -> Option<i64> {
    let has_shape =
        date.iter().zip(b"0000-00-00").all(|(byte, shape)| byte == shape || byte.is_ascii_digit() && *shape == b'0');
    let date = WrittenTime::parse(date).filter(|_| has_shape)?.date(DateOrder::Ymd)?;
    let midnight = jiff::tz::Offset::UTC.to_timestamp(date.at(0, 0, 0, 0)).ok()?;
    midnight.as_nanosecond().try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_agrees_with_jiff(
            cells in prop::collection::vec("(1969|2024)-0[23]-[023][09][T ][0-2][0-9]:[0-6]9:[05]9(\\.[0-9]{1,9})?Z", 1..20),
        ) {
            let mut reader = IsoReader::default();
            for cell in cells {
                let expected = cell.parse::<jiff::Timestamp>().ok().map(|time| Time::from_nanos(time.as_nanosecond() as i64));
                prop_assert_eq!(reader.read(cell.as_bytes(), false), expected);
                let zoneless = cell.trim_end_matches('Z').as_bytes();
                prop_assert_eq!((reader.read(zoneless, true), reader.read(zoneless, false)), (expected, None));
            }
        }
    }
}
