//! How often a key has had events and matches of late, over several lengths of time.

use serde::{Deserialize, Serialize};
use wide::f32x8;

use super::source::{Counted, Feature, MISSING, SCALES};

/// A number for each of the scales, padded to a whole number of the processor's vectors.
pub(super) type Decay = [f32; 8];

/// The features that [`Rates::extract`] writes.
pub(super) const WIDTH: usize = 3 * SCALES.len() + 2 * SURGES + 3;
const SURGES: usize = SCALES.len() - 2;
/// A count that has decayed below this is zero, which reads better than a millionth of an event.
const NEGLIGIBLE: f32 = 1e-3;
/// Keeps a ratio of counts that are all but zero from swinging.
const DAMPING: f32 = 0.1;
/// About how many intervals between matches their average spans.
const AVERAGED_INTERVALS: f32 = 8.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Rates {
    /// As of the last event.
    pub events: Decay,
    matches: Decay,
    /// Those since the last event, and the units of time from that event to the last of them.
    new_matches: (f32, f64),
    events_since_match: Option<f32>,
    last_interval: f32,
    mean_interval: f32,
    intervals: f32,
}

/// What is left of a count after so many units of time. It is one over the start of the exponential's series, which
/// is never further than 0.012 from the true decay, and is worked out for all scales at once.
#[inline]
pub(super) fn decay(units: f64) -> Decay {
    let rates = std::array::from_fn(|scale| SCALES.get(scale).map_or(1.0, |scale| scale.recip() as f32));
    let x = f32x8::from_array(rates) * (units as f32).clamp(0.0, 1e6);
    (1.0 / ((1.0 + x) + (x * x) * ((0.5 + x * (1.0 / 6.0)) + (x * x) * (1.0 / 24.0)))).to_array()
}

#[inline]
pub(super) fn decayed(count: f32, left: f32) -> f32 {
    if count * left < NEGLIGIBLE { 0.0 } else { count * left }
}

impl Rates {
    pub fn features() -> impl Iterator<Item = Feature<'static>> {
        let of_both = |count: usize, feature: fn(Counted, usize) -> Feature<'static>| {
            [Counted::Events, Counted::Matches].into_iter().flat_map(move |it| (0..count).map(move |n| feature(it, n)))
        };
        (of_both(SCALES.len(), Feature::Count).chain((0..SCALES.len()).map(Feature::MatchShare)))
            .chain(of_both(SURGES, Feature::Surge))
            .chain([Feature::LastInterval, Feature::Overdue, Feature::EventsSinceMatch])
    }

    /// Takes a match that comes `interval` seconds after the one before, and so many units of time after the last event.
    pub fn note_match(&mut self, interval: Option<f64>, units_since_event: f64) {
        // Matches that end together are one.
        if interval == Some(0.0) && self.new_matches.0 > 0.0 {
            return;
        }
        self.new_matches = (self.new_matches.0 + 1.0, units_since_event);
        if let Some(interval) = interval {
            (self.last_interval, self.intervals) = (interval as f32, (self.intervals + 1.0).min(AVERAGED_INTERVALS));
            self.mean_interval += (self.last_interval - self.mean_interval) / self.intervals;
        }
    }

    /// Takes an event that comes `gap` units of time after the last, over which counts decayed by `left`.
    #[inline]
    pub fn extract(&mut self, (gap, left): (f64, &Decay), since_match: f32, row: &mut [f32; WIDTH]) {
        let (left, mut matches) = (f32x8::from_array(*left), f32x8::from_array(self.matches));
        let events = f32x8::from_array(self.events) * left + 1.0;
        matches *= left;
        self.events_since_match = self.events_since_match.map(|count| count + 1.0);
        if self.new_matches.0 > 0.0 {
            let (count, at) = std::mem::take(&mut self.new_matches);
            matches += f32x8::from_array(decay(gap - at)) * count;
            self.events_since_match = Some(0.0);
        }
        matches &= matches.simd_ge(f32x8::splat(NEGLIGIBLE));
        (self.events, self.matches) = (events.to_array(), matches.to_array());

        // Each vector's padding is written over by what comes next.
        const N: usize = SCALES.len();
        for (start, vector) in [(0, events), (N, matches), (2 * N, matches / events)] {
            row[start..start + 8].copy_from_slice(vector.as_array());
        }
        let [short, long] = [0, 2].map(|from| {
            f32x8::from_array(std::array::from_fn(|n| [&self.events, &self.matches][n / SURGES][from + n % SURGES]))
        });
        row[3 * N..][..2 * SURGES].copy_from_slice((short * 16.0 / (long + DAMPING)).as_array());
        row[WIDTH - 3..].copy_from_slice(&[
            if self.intervals > 0.0 { self.last_interval } else { MISSING },
            if self.mean_interval > 0.0 { since_match.max(0.0) / self.mean_interval } else { MISSING },
            self.events_since_match.unwrap_or(MISSING),
        ]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_sums_of_exponentials() {
        let (events, match_at, mut rates, mut row) = ([0.0, 0.5, 0.75, 3.0], 2.0, Rates::default(), [0.0; WIDTH]);
        for (index, time) in events.into_iter().enumerate() {
            let previous = events[index.saturating_sub(1)];
            if (previous..time).contains(&match_at) {
                rates.note_match(None, match_at - previous);
            }
            rates.extract((time - previous, &decay(time - previous)), 1.0, &mut row);
        }
        for (feature, value) in Rates::features().zip(row) {
            let Feature::Count(counted, scale) = feature else { continue };
            let times = if counted == Counted::Events { &events[..] } else { &[match_at] };
            let sum: f64 = times.iter().map(|time| ((time - 3.0) / SCALES[scale]).exp()).sum();
            assert!((f64::from(value) - sum).abs() < 0.03, "{feature:?}: {value} against {sum}");
        }
        assert_eq!(Rates::features().count(), WIDTH);
    }
}
