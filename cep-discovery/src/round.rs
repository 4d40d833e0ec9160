//! Numbers and durations that people can read.

use std::{collections::BTreeSet, sync::LazyLock};

use cep_core::Span;

/// A round duration is at most this many of one of the [`notches`].
const MOST_NOTCHES: i64 = 60;

/// In nanoseconds, the coarsest first.
fn notches() -> impl Iterator<Item = i64> {
    let days = [10_000, 1_000, 100, 10, 5, 1].map(Span::from_days);
    let (hours, minutes) = ([4, 1].map(Span::from_hours), [5, 1].map(Span::from_mins));
    let spans = days.into_iter().chain(hours).chain(minutes).chain([5, 1].map(Span::from_secs));
    spans.map(Span::as_nanos).chain((0..9).rev().map(|power| 10_i64.pow(power)))
}

/// Every round duration, ascending from zero.
pub(crate) static ROUND_SPANS: LazyLock<Vec<Span>> = LazyLock::new(|| {
    let multiples = |notch: i64| (0..=MOST_NOTCHES).filter_map(move |count| notch.checked_mul(count));
    notches().flat_map(multiples).collect::<BTreeSet<_>>().into_iter().map(Span::from_nanos).collect()
});

/// The shortest round duration that is at least as long: `27d` for `2327741s`.
pub fn round_up(span: Span) -> Span {
    ROUND_SPANS.get(ROUND_SPANS.partition_point(|&round| round < span)).copied().unwrap_or(span)
}

/// The durations on either side of a round one that are rounder still, the roundest first.
pub(crate) fn spans_near(span: Span) -> Vec<Span> {
    let nanos = span.as_nanos();
    let coarser = notches().take_while(|notch| nanos % notch != 0);
    let sides = coarser.flat_map(|notch| [0, 1].map(|side| (nanos / notch + side).saturating_mul(notch)));
    sides.filter(|&near| near > 0 && near / 4 <= nanos).map(Span::from_nanos).collect()
}

/// The numbers on either side of one that have fewer digits, the shortest first.
pub(crate) fn numbers_near(number: f64) -> Vec<f64> {
    let written = format!("{number:e}");
    let (mantissa, exponent) = written.split_once('e').unwrap_or((&written, "0"));
    let (digits, exponent) = (mantissa.replace(['-', '.'], ""), exponent.parse::<i64>().unwrap_or(0));
    // Cutting the text keeps the decimals exact, which scaling by a power of ten would not.
    let cut = |kept: usize, side: u64| {
        let leading = digits[..kept].parse::<u64>().unwrap_or(0) + side;
        let near: f64 = format!("{leading}e{}", exponent + 1 - kept as i64).parse().ok()?;
        near.is_finite().then(|| near.copysign(number) + 0.0)
    };
    (0..digits.len()).flat_map(|kept| [cut(kept, 0), cut(kept, 1)]).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_up_to_what_people_write() {
        let round = |text: &str| round_up(text.parse().unwrap()).to_string();
        assert_eq!(["2327741s", "3s", "61s", "2951ms", "0s"].map(round), ["27d", "3s", "65s", "3s", "0s"]);
        assert_eq!(round_up(Span::MAX), Span::MAX);
    }

    #[test]
    fn numbers_lose_digits_on_both_sides() {
        assert_eq!(numbers_near(0.815), [0.0, 1.0, 0.8, 0.9, 0.81, 0.82]);
        assert_eq!(numbers_near(-91.0), [0.0, -100.0, -90.0, -100.0]);
    }
}
