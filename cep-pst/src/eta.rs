//! When a match is expected: histograms of waits, and the shortest interval that holds most of one.

use std::{fmt, ops::RangeInclusive};

use cep_core::Span;
use serde::{Deserialize, Serialize};

/// The share of the wait that an interval holds.
const MASS: f64 = 0.8;
/// The most bins of a histogram of waits.
const MAX_BINS: usize = 64;

/// The shortest intervals that hold 80% of the wait for a match, given that one comes within the horizon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Eta {
    events: [u32; 2],
    time: [Span; 2],
}

/// What a forecast says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outlook {
    pub probability: f64,
    pub eta: Eta,
}

/// How long after an event a match came.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ObservedWait {
    pub events: u32,
    pub time: Span,
}

/// The bins of a histogram: each one's least and greatest value, in order.
#[derive(Debug)]
pub(crate) struct Bins(Vec<[i64; 2]>);

impl Eta {
    pub(crate) fn new(events: [i64; 2], nanos: [i64; 2]) -> Self {
        Self { events: events.map(|count| count as u32), time: nanos.map(Span::from_nanos) }
    }

    /// The wait in the key's events; 1 is the next.
    pub fn events(&self) -> RangeInclusive<u32> {
        self.events[0]..=self.events[1]
    }

    /// The wait in time.
    pub fn time(&self) -> RangeInclusive<Span> {
        self.time[0]..=self.time[1]
    }
}

impl fmt::Display for Eta {
    /// As in `2 to 4 events, 2.3m to 5m`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.events {
            [1, 1] => f.write_str("1 event, ")?,
            [first, last] if first == last => write!(f, "{first} events, ")?,
            [first, last] => write!(f, "{first} to {last} events, ")?,
        }
        let [earliest, latest] = self.time.map(|span| rough_duration(span.as_secs_f64()));
        if earliest == latest { f.write_str(&earliest) } else { write!(f, "{earliest} to {latest}") }
    }
}

/// A duration to a tenth of a unit that suits it.
#[doc(hidden)]
pub fn rough_duration(seconds: f64) -> String {
    let units = [(172_800.0, 86_400.0, "d"), (3600.0, 3600.0, "h"), (120.0, 60.0, "m"), (1.0, 1.0, "s")];
    match units.into_iter().find(|(from, ..)| seconds >= *from) {
        Some((_, unit, suffix)) => format!("{}{suffix}", (seconds / unit * 10.0).round() / 10.0),
        None if seconds == 0.0 => "0s".to_owned(),
        None => format!("{}ms", (seconds * 1e6).round() / 1e3),
    }
}

impl Bins {
    /// A bin for each distinct value, or if those are too many, bins that hold about equally many values.
    pub fn of(mut values: Vec<i64>) -> Self {
        values.sort_unstable();
        let runs = || values.chunk_by(|a, b| a == b);
        let per_bin = if runs().count() <= MAX_BINS { 1 } else { values.len().div_ceil(MAX_BINS) };
        let (mut bins, mut held) = (Vec::<[i64; 2]>::new(), per_bin);
        for run in runs() {
            match bins.last_mut() {
                Some([_, greatest]) if held < per_bin => (*greatest, held) = (run[0], held + run.len()),
                _ => {
                    bins.push([run[0]; 2]);
                    held = run.len();
                }
            }
        }
        Self(if bins.is_empty() { vec![[0; 2]] } else { bins })
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The bin that holds a value, or else the next one, or else the last.
    pub fn index(&self, value: i64) -> usize {
        self.0.partition_point(|[_, greatest]| *greatest < value).min(self.len() - 1)
    }

    /// The shortest run of bins that holds [`MASS`] of a distribution over them; of equals, the one that holds most.
    pub fn shortest_interval(&self, distribution: &[f64]) -> [i64; 2] {
        self.shortest_holding(MASS, distribution).0
    }

    /// The same from counts of waits. Whole numbers make it hold far more than it must, so a shorter one is taken if that
    /// comes nearer, and falls short by less than the counts' standard error.
    pub fn measured_interval(&self, counts: &[f64]) -> [i64; 2] {
        let all: f64 = counts.iter().sum();
        let error = (MASS * (1.0 - MASS) / all).sqrt();
        let [longer, shorter] = [MASS, MASS - error].map(|share| self.shortest_holding(share, counts));
        if MASS * all - shorter.1 < longer.1 - MASS * all { shorter.0 } else { longer.0 }
    }

    /// The run, and what it holds.
    fn shortest_holding(&self, share: f64, distribution: &[f64]) -> ([i64; 2], f64) {
        // Rounding must not reject a run that holds exactly enough.
        let needed = (share - 1e-9) * distribution.iter().sum::<f64>();
        let mut best = ([self.0[0][0], self.0[self.len() - 1][1]], 0.0);
        let (mut first, mut held) = (0, 0.0);
        for (last, mass) in distribution.iter().enumerate() {
            held += mass;
            while first < last && held - distribution[first] >= needed {
                held -= distribution[first];
                first += 1;
            }
            let interval = [self.0[first][0], self.0[last][1]];
            let length = |[least, greatest]: [i64; 2]| greatest.saturating_sub(least);
            if held >= needed && (length(interval), -held) < (length(best.0), -best.1) {
                best = (interval, held);
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn many_values_share_bins_that_cover_them_all() {
        let bins = Bins::of((0..1000).map(|n| n * n).collect());
        assert!(bins.len() <= MAX_BINS);
        for value in (0..1000).map(|n| n * n) {
            let [least, greatest] = bins.0[bins.index(value)];
            assert!((least..=greatest).contains(&value));
        }
    }

    #[test]
    fn intervals_read_well() {
        assert_eq!(Eta::new([2, 4], [70_000_000_000, 290_000_000_000]).to_string(), "2 to 4 events, 70s to 4.8m");
        assert_eq!(Eta::new([1, 1], [3_600_000_000_000; 2]).to_string(), "1 event, 1h");
    }

    proptest! {
        #[test]
        fn the_interval_is_as_short_as_any_that_holds_enough(weights in prop::collection::vec(0..20_u32, 1..12)) {
            let total: u32 = weights.iter().sum();
            let holds = |first: usize, last: usize| 5 * weights[first..=last].iter().sum::<u32>() >= 4 * total;
            let pairs = (0..weights.len()).flat_map(|last| (0..=last).map(move |first| (first, last)));
            let shortest = pairs.filter(|&(first, last)| holds(first, last)).map(|(first, last)| last - first).min();

            let distribution: Vec<f64> = weights.iter().map(|&weight| weight.into()).collect();
            let [first, last] = Bins::of((0..weights.len() as i64).collect()).shortest_interval(&distribution);
            prop_assert!(holds(first as usize, last as usize));
            prop_assert_eq!(Some((last - first) as usize), shortest);
        }
    }
}
