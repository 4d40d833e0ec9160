//! Maps between real durations and the shortened ones of an abstraction.

/// Each shortened duration with the real one, in ticks and ascending. The default changes nothing.
#[derive(Clone, Default)]
pub struct TimeScale(Vec<(i64, i64)>);

impl TimeScale {
    pub fn new(mut durations: Vec<i64>, spacing: i64) -> Self {
        durations.sort_unstable();
        let mut last = (0, 0);
        let pair = |real: i64| {
            last = (last.0 + spacing.min(real - last.1), real);
            last
        };
        Self(durations.into_iter().map(pair).collect())
    }

    pub fn short(&self, real: i64) -> i64 {
        self.0.iter().find(|pair| pair.1 == real).map_or(real, |pair| pair.0)
    }

    /// A real length that is under, at or over each duration, as the short one is.
    fn real(&self, short: i64) -> i64 {
        self.0.iter().rfind(|pair| pair.0 <= short).map_or(short, |pair| pair.1.saturating_add(short - pair.0))
    }

    /// Real times for an abstraction's events. No one stretching keeps every distance, so there are up to three guesses:
    /// each gap on its own, each time from the start, and only the gap before the last time.
    pub fn stretched(&self, times: &[i64]) -> Vec<Vec<i64>> {
        let mut ascending = [&[0], times].concat();
        ascending.sort_unstable();
        ascending.dedup();
        let by_gaps = |time| {
            let gaps = ascending.array_windows().filter(|[_, end]| *end <= time);
            gaps.map(|[start, end]| self.real(end - start)).fold(0, i64::saturating_add)
        };
        let from_start = |time| self.real(time);
        let at_end = |time| if ascending.last() == Some(&time) { self.real(time) } else { time };
        let mut guesses = Vec::new();
        for stretch in [&by_gaps as &dyn Fn(i64) -> i64, &from_start, &at_end] {
            let guess: Vec<i64> = times.iter().copied().map(stretch).collect();
            guesses.extend((!guesses.contains(&guess)).then_some(guess));
        }
        guesses
    }
}
