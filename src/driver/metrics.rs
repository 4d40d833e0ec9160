//! Keeps a monitor's figures up to date. Without the `metrics` feature there is none.

#![cfg_attr(not(feature = "metrics"), expect(unused_variables, reason = "they are for the monitor"))]

use crate::{Engine, Output};

#[derive(Default)]
pub(super) struct Metrics {
    #[cfg(feature = "metrics")]
    shown: Option<shown::Shown>,
}

impl Metrics {
    #[inline]
    pub fn note_output(&self, output: &Output<'_>) {
        #[cfg(all(feature = "metrics", feature = "forecast"))]
        if let (Some(shown), Output::Forecast(forecast)) = (&self.shown, output) {
            shown.monitor.forecasts.with_label_values(&[forecast.pattern()]).inc();
        }
        #[cfg(all(feature = "metrics", not(feature = "forecast")))]
        let _ = output;
    }

    pub fn note_batch(&mut self, engine: &Engine, events: usize, backlog: Option<(u64, bool)>) {
        #[cfg(feature = "metrics")]
        if let Some(shown) = &mut self.shown
            && shown.count_events(events, backlog)
        {
            shown.take_census(engine);
        }
    }

    pub fn note_save(&self) {
        #[cfg(feature = "metrics")]
        self.shown.iter().for_each(|shown| shown.monitor.checkpoints.with_label_values(&[shown::ROLE]).inc());
    }
}

/// Workers give their figures on request.
#[cfg(feature = "cluster")]
impl Metrics {
    /// Says whether it wants them.
    pub fn count_events(&mut self, events: usize, backlog: Option<(u64, bool)>) -> bool {
        cfg_select! {
            feature = "metrics" => self.shown.as_mut().is_some_and(|shown| shown.count_events(events, backlog)),
            _ => false,
        }
    }

    /// Forecasts are then counted from the scores, which go on from those of this engine.
    pub fn start_from(&mut self, engine: &Engine) {
        #[cfg(all(feature = "metrics", feature = "forecast"))]
        if let Some(shown) = &mut self.shown {
            let patterns = engine.models().map(|model| model.task().pattern());
            let counted = |pattern: &str| Some((pattern.into(), shown::forecasts_in(&engine.score(pattern)?)));
            shown.forecasts = patterns.filter_map(counted).collect();
        }
        #[cfg(all(feature = "metrics", not(feature = "forecast")))]
        let _ = engine;
    }

    pub fn note_summary(&mut self, summary: &crate::cluster::Summary) {
        #[cfg(feature = "metrics")]
        self.shown.iter_mut().for_each(|shown| shown.note_summary(summary));
    }
}

#[cfg(feature = "metrics")]
mod shown {
    use std::{
        sync::Arc,
        time::{Duration, Instant},
    };

    use cep_io::Monitor;

    use crate::{Engine, Statistics, Time};

    pub const ROLE: &str = "engine";
    const NO_LABELS: &[&str] = &[];
    const CENSUS_EVERY: Duration = Duration::from_millis(200);
    /// A census takes time in proportion to the state, and may have one part in so many.
    const CENSUS_SHARE: u32 = 50;

    pub struct Shown {
        pub monitor: Arc<Monitor>,
        /// When the last census began, and how long after that the next is due.
        census: (Instant, Duration),
        /// How many forecasts each pattern's score had when workers last gave it.
        #[cfg(all(feature = "cluster", feature = "forecast"))]
        pub forecasts: Vec<(crate::Text, u64)>,
    }

    impl super::Metrics {
        pub fn on(monitor: &Arc<Monitor>) -> Self {
            monitor.rejects.with_label_values(NO_LABELS);
            let shown = Shown {
                monitor: Arc::clone(monitor),
                census: (Instant::now(), Duration::ZERO),
                #[cfg(all(feature = "cluster", feature = "forecast"))]
                forecasts: Vec::new(),
            };
            Self { shown: Some(shown) }
        }
    }

    impl Shown {
        /// Says whether a census is to begin.
        pub fn count_events(&mut self, events: usize, backlog: Option<(u64, bool)>) -> bool {
            self.monitor.events.with_label_values(NO_LABELS).inc_by(events as u64);
            self.monitor.status(ROLE, backlog);
            let is_due = self.census.0.elapsed() >= self.census.1;
            if is_due {
                self.census = (Instant::now(), Duration::MAX);
            }
            is_due
        }

        pub fn take_census(&mut self, engine: &Engine) {
            let statistics = engine.statistics();
            #[cfg(feature = "forecast")]
            for pattern in statistics.iter().map(|figures| figures.pattern.as_str()) {
                #[cfg(feature = "adapt")]
                self.show_version(pattern, engine.model_version(pattern));
                self.show_score(pattern, engine.score(pattern).as_ref());
            }
            self.show(engine.watermark(), &statistics);
        }

        #[cfg(feature = "cluster")]
        pub fn note_summary(&mut self, summary: &crate::cluster::Summary) {
            #[cfg(feature = "forecast")]
            for (pattern, counted) in std::mem::take(&mut self.forecasts) {
                #[cfg(feature = "adapt")]
                self.show_version(&pattern, summary.model_version(&pattern));
                self.show_score(&pattern, summary.score(&pattern));
                let total = summary.score(&pattern).map_or(counted, forecasts_in);
                self.monitor.forecasts.with_label_values(&[pattern.as_str()]).inc_by(total.saturating_sub(counted));
                self.forecasts.push((pattern, total));
            }
            self.show(summary.watermark(), summary.statistics());
        }

        /// Ends a census.
        fn show(&mut self, watermark: Time, statistics: &[Statistics]) {
            let monitor = &self.monitor;
            if watermark > Time::MIN {
                monitor.event_time.with_label_values(NO_LABELS).set((watermark - Time::default()).as_secs_f64());
            }
            for figures in statistics {
                let label = &[figures.pattern.as_str()];
                let matches = figures.matches.try_into().unwrap_or(u64::MAX);
                for (counters, total) in [(&monitor.matches, matches), (&monitor.throttled, figures.throttled)] {
                    let counter = counters.with_label_values(label);
                    if total < counter.get() {
                        counter.reset();
                    }
                    counter.inc_by(total - counter.get());
                }
                monitor.partial_matches.with_label_values(label).set(figures.partial_matches as f64);
            }
            if self.census.1 == Duration::MAX {
                self.census.1 = CENSUS_EVERY.max(self.census.0.elapsed() * CENSUS_SHARE);
            }
        }

        #[cfg(feature = "adapt")]
        fn show_version(&self, pattern: &str, version: Option<u64>) {
            if let Some(version) = version {
                self.monitor.model_version.with_label_values(&[pattern]).set(version as f64);
            }
        }

        #[cfg(feature = "forecast")]
        fn show_score(&self, pattern: &str, score: Option<&crate::forecast::Score>) {
            if let Some(mcc) = score.and_then(|score| score.mcc()) {
                self.monitor.mcc.with_label_values(&[pattern]).set(mcc);
            }
        }
    }

    #[cfg(all(feature = "cluster", feature = "forecast"))]
    pub fn forecasts_in(score: &crate::forecast::Score) -> u64 {
        score.scored() + score.unscored()
    }
}
