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
        self.shown.iter_mut().for_each(|shown| shown.note_batch(engine, events, backlog));
    }

    pub fn note_save(&self) {
        #[cfg(feature = "metrics")]
        self.shown.iter().for_each(|shown| shown.monitor.checkpoints.with_label_values(&[shown::ROLE]).inc());
    }
}

#[cfg(feature = "metrics")]
mod shown {
    use std::{
        sync::Arc,
        time::{Duration, Instant},
    };

    use cep_io::Monitor;

    use crate::{Engine, Time};

    pub const ROLE: &str = "engine";
    const NO_LABELS: &[&str] = &[];
    const CENSUS_EVERY: Duration = Duration::from_millis(200);
    /// A census takes time in proportion to the state, and may have one part in so many.
    const CENSUS_SHARE: u32 = 50;

    pub struct Shown {
        pub monitor: Arc<Monitor>,
        next_census: Instant,
    }

    impl super::Metrics {
        pub fn on(monitor: &Arc<Monitor>) -> Self {
            monitor.rejects.with_label_values(NO_LABELS);
            Self { shown: Some(Shown { monitor: Arc::clone(monitor), next_census: Instant::now() }) }
        }
    }

    impl Shown {
        pub fn note_batch(&mut self, engine: &Engine, events: usize, backlog: Option<(u64, bool)>) {
            let now = Instant::now();
            self.monitor.events.with_label_values(NO_LABELS).inc_by(events as u64);
            if now >= self.next_census {
                self.take_census(engine);
                self.next_census = now + CENSUS_EVERY.max(now.elapsed() * CENSUS_SHARE);
            }
            self.monitor.status(ROLE, backlog);
        }

        fn take_census(&self, engine: &Engine) {
            let monitor = &self.monitor;
            if engine.watermark() > Time::MIN {
                let seconds = (engine.watermark() - Time::default()).as_secs_f64();
                monitor.event_time.with_label_values(NO_LABELS).set(seconds);
            }
            for figures in engine.statistics() {
                let label = &[figures.pattern.as_str()];
                let (matches, total) = (monitor.matches.with_label_values(label), figures.matches.try_into());
                let total: u64 = total.unwrap_or(u64::MAX);
                if total < matches.get() {
                    matches.reset();
                }
                matches.inc_by(total - matches.get());
                monitor.partial_matches.with_label_values(label).set(figures.partial_matches as f64);
                #[cfg(feature = "adapt")]
                if let Some(version) = engine.model_version(label[0]) {
                    monitor.model_version.with_label_values(label).set(version as f64);
                }
                #[cfg(feature = "forecast")]
                if let Some(mcc) = engine.score(label[0]).and_then(|score| score.mcc()) {
                    monitor.mcc.with_label_values(label).set(mcc);
                }
            }
        }
    }
}
