//! Numbers as people write them: `-12`, `1e-3`, `12,5`, `1,234.5`, `1.234,5`, `1 234`.

use std::net::Ipv4Addr;

use cep_core::Value;

use super::Padded;
use crate::words::{above_nine, each};

/// What comes before the decimals of a number. The other mark, if it is used, groups the thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// What may stand between thousands under either mark.
pub const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    /// Reads up to 18 digits, with perhaps a minus and a point, but no needless leading zero. That is nearly every
    /// number there is, and [`WrittenNumber::parse`] reads the rest.
    #[inline]
    pub fn plain(bytes: &[u8]) -> Option<Self> {
        Self::plain_under(bytes, DecimalMark::Point)
    }

    /// The same with either mark.
    #[inline(always)]
    pub fn plain_under(bytes: &[u8], mark: DecimalMark) -> Option<Self> {
        const POWERS: [f64; 16] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
        let (sign, digits) = bytes.strip_prefix(b"-").map_or((1, bytes), |digits| (-1, digits));
        if digits.len() > 18 || matches!(digits, [] | [b'0', b'0'..=b'9', ..]) {
            return None;
        }
        let point = if mark == DecimalMark::Point { b'.' } else { b',' };
        let first_eight = digits.first_chunk().and_then(|word| value_of_digits(u64::from_le_bytes(*word), 8));
        let (mut mantissa, mut decimals) = (first_eight.unwrap_or(0), None);
        for (index, &byte) in digits.iter().enumerate().skip(first_eight.map_or(0, |_| 8)) {
            match byte {
                b'0'..=b'9' => mantissa = mantissa * 10 + i64::from(byte - b'0'),
                _ if byte == point && decimals.is_none() && index + 1 < digits.len() => {
                    decimals = Some(digits.len() - index - 1);
                }
                _ => return None,
            }
        }
        match decimals {
            None => Some(Self::Int(sign * mantissa)),
            // Both operands are exact, so the quotient is rounded correctly (Clinger's fast path).
            Some(decimals) if digits.len() <= 16 => Some(Self::Float(mantissa as f64 / POWERS[decimals] * sign as f64)),
            Some(_) => long_decimal(bytes).map(Self::Float),
        }
    }

    /// Reads up to eight digits and nothing else, with no needless leading zero. Their number costs no branch.
    #[inline(always)]
    pub fn short_count(cell: Padded<'_>) -> Option<i64> {
        let len = cell.bytes.len();
        let is_short = (1..=8).contains(&len) & ((cell.word as u8 != b'0') | (len == 1));
        if is_short { value_of_digits(cell.word, len) } else { None }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(n) => n as f64,
            Self::Float(x) => x,
        }
    }
}

/// The first `len` bytes of a little-endian word, from one to eight, as a number if they are all digits.
#[inline(always)]
fn value_of_digits(word: u64, len: usize) -> Option<i64> {
    let digits = (word ^ each(b'0')) << (64 - 8 * len);
    let are_digits = above_nine(digits) == 0;
    // Neighbours are joined into pairs, then fours, then all eight.
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    are_digits.then_some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64)
}

#[inline(never)]
fn long_decimal(bytes: &[u8]) -> Option<f64> {
    let text = str::from_utf8(bytes).ok()?;
    text.parse().or_else(|_| text.replace(',', ".").parse()).ok()
}

impl From<Number> for Value {
    #[inline]
    fn from(number: Number) -> Self {
        match number {
            Number::Int(n) => n.into(),
            Number::Float(x) => x.into(),
        }
    }
}

/// What a text is worth under each decimal mark.
#[derive(Clone, Copy, Debug)]
pub struct WrittenNumber {
    point: Option<Number>,
    comma: Option<Number>,
    /// Whether a number would lose something of it: a leading zero or plus, or some of its digits.
    pub is_id: bool,
    /// Whether it is like `4841E2`, which is more often a hexadecimal id than a measure.
    pub has_bare_exponent: bool,
}

impl WrittenNumber {
    /// Reads a text that is a number under either mark.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
        let sign = if text.starts_with(['-', '−']) { "-" } else { "" };
        let is_infinite = ["inf", "infinity"].iter().any(|word| word.eq_ignore_ascii_case(unsigned));
        if !is_infinite && !unsigned.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '.' | ',')) {
            return None;
        }
        let (point, comma) = (read(sign, unsigned, '.', ','), read(sign, unsigned, ',', '.'));
        let is_digits = unsigned.bytes().all(|byte| byte.is_ascii_digit());
        let is_id = matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..])
            || is_digits && (matches!(point, Some(Number::Float(_))) || text.starts_with('+') && text.len() > 7)
            || text.parse::<Ipv4Addr>().is_ok();
        let has_bare_exponent = !is_digits && !is_infinite && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        point.or(comma).map(|_| Self { point, comma, is_id, has_bare_exponent })
    }

    pub fn under(self, mark: DecimalMark) -> Option<Number> {
        match mark {
            DecimalMark::Point => self.point,
            DecimalMark::Comma => self.comma,
        }
    }

    /// What it is with a decimal point, unless only a comma makes it a number.
    pub fn likeliest(self) -> Option<Number> {
        self.under(self.proves().unwrap_or(DecimalMark::Point))
    }

    /// The only mark under which it is a number.
    pub fn proves(self) -> Option<DecimalMark> {
        match (self.point, self.comma) {
            (Some(_), None) => Some(DecimalMark::Point),
            (None, Some(_)) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// Whether the two marks give two numbers, as they do for `1,234`.
    pub fn is_ambiguous(self) -> bool {
        self.proves().is_none() && self.point != self.comma
    }
}

fn read(sign: &str, unsigned: &str, decimal: char, thousands: char) -> Option<Number> {
    let (whole, fraction) = unsigned.split_once(decimal).map_or((unsigned, None), |(w, f)| (w, Some(f)));
    let groups: Vec<&str> = whole.split(|c| c == thousands || SPACERS.contains(&c)).collect();
    if let [first, middle @ .., last] = &groups[..] {
        // India groups by twos, except for the last three digits.
        let is_regular = |size| middle.iter().all(|group| group.len() == size);
        let is_grouped = (1..=3).contains(&first.len()) && !first.starts_with('0') && last.len() == 3;
        let is_digits = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
        if !(is_grouped && is_digits && (is_regular(3) || thousands == ',' && is_regular(2))) {
            return None;
        }
    }
    let whole = format!("{sign}{}", groups.concat());
    match fraction {
        None => whole.parse().map(Number::Int).or_else(|_| whole.parse().map(Number::Float)).ok(),
        Some(fraction) => format!("{whole}.{fraction}").parse().map(Number::Float).ok(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_fast_path_agrees_with_the_general_one(text in "-?[0-9]{0,19}(\\.[0-9]{0,17})?|[-0-9.e]{0,4}") {
            if let Some(number) = Number::plain(text.as_bytes()) {
                let written = WrittenNumber::parse(&text).unwrap();
                prop_assert_eq!((written.point, written.is_id), (Some(number), false));
            }
            let with_comma = text.replace('.', ",");
            prop_assert_eq!(Number::plain_under(with_comma.as_bytes(), DecimalMark::Comma), Number::plain(text.as_bytes()));
        }

        #[test]
        fn a_short_count_is_read_whatever_follows_it(text in "[0-9]{0,9}|[/0-9:é]{1,4}", after in any::<[u8; 8]>()) {
            let word = u64::from_le_bytes(*[text.as_bytes(), &after].concat().first_chunk().unwrap());
            let expected = text.parse::<i64>().ok().filter(|count| count.to_string() == text && text.len() <= 8);
            prop_assert_eq!(Number::short_count(Padded { bytes: text.as_bytes(), word }), expected);
        }
    }
}
