//! Text that spells a number. Exports quote numbers at will, so the spelling decides how far such text is that number.
//!
//! | Spelling | One key with it | Equal to it | Ordered and added as it |
//! |---|---|---|---|
//! | plain: `12`, `9.5`; or whole with a final `.0` | yes | yes | yes |
//! | with other trailing zeros: `12.00`, `9.50` | no | yes | yes |
//! | any other: `007`, `+7`, `12E3` | no | no | yes |

use std::{borrow::Cow, cmp::Ordering};

use crate::Value;

/// Whether a text could be a number, going by its first byte. Ordinary text pays for no more than this.
#[inline]
fn may_be_number(text: &str) -> bool {
    matches!(text.as_bytes().first(), Some(b'+'..=b'9'))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix('-').unwrap_or(text)
}

/// `9.50` as `9.5`, and `12.0` as `12`.
fn without_trailing_zeros(text: &str) -> &str {
    match text.split_once('.') {
        Some((_, fraction)) if is_digits(fraction) => text.trim_end_matches('0').trim_end_matches('.'),
        _ => text,
    }
}

fn parse(text: &str) -> Option<Value> {
    let real = || text.parse().ok().filter(|real: &f64| real.is_finite()).map(Value::Float);
    without_trailing_zeros(text).parse().ok().map(Value::Int).or_else(real)
}

/// The number whose plain spelling this is.
fn parse_plain(text: &str) -> Option<Value> {
    let (whole, fraction) = unsigned(text).split_once('.').map_or((unsigned(text), None), |(a, b)| (a, Some(b)));
    let is_plain = is_digits(whole)
        && (whole == "0" || !whole.starts_with('0'))
        && fraction.map_or(text != "-0", |fraction| is_digits(fraction) && !fraction.ends_with('0'));
    // So few digits always come back from a float as they went in.
    let keeps_digits = |number: &Value| {
        matches!(number, Value::Int(_))
            || text.len() <= f64::DIGITS as usize
            || number.spelling().as_deref() == Some(text)
    };
    is_plain.then(|| parse(text)).flatten().filter(keeps_digits)
}

impl Value {
    /// The number that it is, or that its text spells in any way.
    #[doc(hidden)]
    pub fn number(&self) -> Option<Self> {
        match self {
            Self::Text(text) if may_be_number(text) => parse(text),
            _ => self.kind().is_some_and(crate::Kind::is_number).then(|| self.clone()),
        }
    }

    /// The number that this text is one key with.
    #[inline]
    #[doc(hidden)]
    pub fn plain_number(&self) -> Option<Self> {
        let text = self.as_str().filter(|text| may_be_number(text))?;
        // Data frames write whole numbers as `12.0` once one of them is missing.
        parse_plain(text.strip_suffix(".0").filter(|whole| !whole.contains('.')).unwrap_or(text))
    }

    /// The number that this text equals under `=`.
    #[inline]
    #[doc(hidden)]
    pub fn equal_number(&self) -> Option<Self> {
        self.as_str().filter(|text| may_be_number(text)).and_then(|text| parse_plain(without_trailing_zeros(text)))
    }

    /// Whether it is the digits of a whole number that no `int` holds.
    #[doc(hidden)]
    pub fn is_wide_number(&self) -> bool {
        self.as_str().is_some_and(|text| is_digits(unsigned(text)) && text.parse::<i64>().is_err())
    }

    /// Its text, or the plain spelling of its number.
    #[inline]
    #[doc(hidden)]
    pub fn spelling(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Text(text) => Some(Cow::Borrowed(text)),
            _ => self
                .as_i64()
                .map(|whole| whole.to_string())
                .or_else(|| Some(self.as_f64()?.to_string()))
                .map(Cow::Owned),
        }
    }

    /// Orders two numbers, of which one or both are text.
    pub(crate) fn compare_numerals(&self, other: &Self) -> Option<Ordering> {
        let (own, others) = (self.number()?, other.number()?);
        let order = own.compare(&others)?;
        if order.is_ne() || !(self.is_wide_number() || other.is_wide_number()) {
            return Some(order);
        }
        // Neighbours round to one float, so only their digits tell them apart.
        let digits = |value: &Self, number: &Self| {
            let spelling = if value.is_wide_number() { value } else { number }.spelling()?;
            let digits = unsigned(&spelling).trim_start_matches('0');
            Some((digits.len(), digits.to_owned()))
        };
        let by_size = digits(self, &own)?.cmp(&digits(other, &others)?);
        Some(if own.as_f64()? < 0.0 { by_size.reverse() } else { by_size })
    }
}
