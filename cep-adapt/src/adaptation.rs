//! The settings that all the parts of the adaptation loop share.

use std::sync::Arc;

use cep_core::{Span, Time, envelope::EnvelopeError};
use cep_pst::{Model, ModelError};

use crate::{
    BayesianTuner,
    policy::{Auto, Policy},
};

/// The default window, in periods.
const PERIODS_IN_WINDOW: i64 = 8;
/// The default period is one of these, in seconds.
const ROUND_PERIODS: [i64; 13] = [1, 5, 15, 60, 300, 900, 3_600, 10_800, 21_600, 43_200, 86_400, 604_800, 2_419_200];

/// How to keep a model fresh. Give it to `EngineBuilder::adapt`.
///
/// ```
/// use std::time::Duration;
///
/// use portent::{Engine, Output, adapt::{Adaptation, policy::Trend}};
/// # use portent::{Batch, Rules, Time, forecast::{Horizon, Trainer}};
/// # let rules = Rules::parse("pattern Peak { match event(load > 18) }")?;
/// # let times = (0..400).map(Time::from_secs).collect();
/// # let events = Batch::new(times).with_column("load", (0..400).map(|i| i % 20).collect::<Vec<i64>>())?;
/// # let model = Trainer::new(&rules, Horizon::events(3)).fit_batches(&[events.clone()])?;
///
/// let adaptation = Adaptation::new().period(Duration::from_secs(100)).policy(Trend::new());
/// let mut engine = Engine::builder(&rules).forecast(model).adapt(adaptation).build()?;
/// let mut log = Vec::new();
/// engine.push_batch(&events, |output| {
///     if let Output::Adaptation(entry) = output {
///         log.push(entry.to_string());
///     }
/// })?;
/// assert_eq!(log.len(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Adaptation {
    period: Option<Span>,
    window: Option<Span>,
    pub(crate) start: Option<Time>,
    pub(crate) policy: Arc<dyn Policy>,
    pub(crate) tuner: BayesianTuner,
    pub(crate) retained_share: f64,
    pub(crate) max_memory: usize,
    pub(crate) placement: Placement,
}

/// Where the parts other than the engine run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    InLine,
    Background,
    Remote,
}

/// Why adaptation cannot start or go on. A training that fails is no error: it is logged, and the model stays.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AdaptError {
    /// A setting is out of range.
    #[error("the adaptation's {setting} is {found}, but must be {expected}")]
    #[non_exhaustive]
    Setting {
        /// Its name.
        setting: &'static str,
        /// Its value.
        found: String,
        /// What it may be.
        expected: String,
    },
    /// Saved state or a message cannot be read.
    #[error(transparent)]
    Saved(#[from] EnvelopeError),
    /// Saved state belongs to another pattern, horizon or set of features.
    #[error("the saved state was made for another model than that of `{pattern}`; start without it")]
    #[non_exhaustive]
    ForeignState {
        /// The pattern of the model in use.
        pattern: String,
    },
    /// A model from a remote service cannot take the place of the one in use.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The background thread could not be started.
    #[error("cannot start the thread that trains models: {0}")]
    Thread(#[source] std::io::Error),
    /// The engine was asked to adapt, but has nothing to forecast with.
    #[error("there is no model to adapt; give the engine one with `forecast`")]
    NoModel,
}

impl AdaptError {
    /// Tries the saved states of one pattern, which has one for each horizon, until one is not of another task.
    #[doc(hidden)]
    pub fn first_own<T>(attempts: impl Iterator<Item = Result<T, Self>>) -> Option<Result<T, Self>> {
        let mut foreign = None;
        for attempt in attempts {
            match attempt {
                Err(Self::ForeignState { .. }) => foreign = Some(attempt),
                own => return Some(own),
            }
        }
        foreign
    }
}

impl Default for Adaptation {
    fn default() -> Self {
        Self {
            period: None,
            window: None,
            start: None,
            policy: Arc::new(Auto::new()),
            tuner: BayesianTuner::new(),
            retained_share: 0.5,
            max_memory: 256 << 20,
            placement: Placement::InLine,
        }
    }
}

impl Adaptation {
    /// The default settings. Models are trained on the caller's thread, between two events, so the same
    /// input always gives the same forecasts. A live stream wants [`background`](Self::background).
    pub fn new() -> Self {
        Self::default()
    }

    /// How much event time each score covers. The default is a round length near an eighth of the model's training data.
    pub fn period(self, period: impl Into<Span>) -> Self {
        Self { period: Some(period.into()), ..self }
    }

    /// How much of the past new models learn from. The default is the length of the model's
    /// training data, or eight periods if that is more.
    pub fn window(self, window: impl Into<Span>) -> Self {
        Self { window: Some(window.into()), ..self }
    }

    /// When the first period starts; by default, as soon as the engine's time moves. Earlier events are taken to be
    /// the model's training data: they are collected, but not scored.
    pub fn start_at(self, time: Time) -> Self {
        Self { start: Some(time), ..self }
    }

    /// What decides when to retrain or optimise. The default is [`Auto`].
    pub fn policy(self, policy: impl Policy + 'static) -> Self {
        Self { policy: Arc::new(policy), ..self }
    }

    /// The evaluations, seed and threads of each optimisation.
    pub fn tuner(self, tuner: BayesianTuner) -> Self {
        Self { tuner, ..self }
    }

    /// The share of one optimisation's samples that the next starts from: 0 to 1, by default a half.
    #[doc(alias = "retain_percentage")]
    pub fn retained_share(self, share: f64) -> Self {
        Self { retained_share: share, ..self }
    }

    /// The most bytes that one pattern's finished periods may hold, 256 MiB by default.
    /// Past it the window shrinks, and the log says so.
    pub fn max_memory(self, max_memory: usize) -> Self {
        Self { max_memory, ..self }
    }

    /// Trains on a thread of its own, so that the engine never waits. A model takes over at the first event after it is ready.
    pub fn background(self) -> Self {
        Self { placement: Placement::Background, ..self }
    }

    /// Leaves all but the engine's part to [`service`](crate::service)s elsewhere. The host carries the messages.
    pub fn remote(self) -> Self {
        Self { placement: Placement::Remote, ..self }
    }

    /// Keeps the defaults of an earlier run, which came from a model that has since been replaced.
    pub(crate) fn or_saved(self, period: Span, window: Span) -> Self {
        let is_same_period = self.period.is_none_or(|given| given == period);
        Self { period: self.period.or(Some(period)), window: self.window.or(is_same_period.then_some(window)), ..self }
    }

    /// The period that is used with this model.
    pub(crate) fn period_for(&self, model: &Model) -> Span {
        let eighth = model.history().as_nanos() / PERIODS_IN_WINDOW;
        let misfit = |period: &Span| (period.as_nanos() as f64 / eighth as f64).ln().abs();
        let round = ROUND_PERIODS.map(Span::from_secs).into_iter().min_by(|a, b| misfit(a).total_cmp(&misfit(b)));
        let round = round.filter(|_| Span::from_nanos(eighth) >= Span::from_secs(1));
        self.period.or(round).unwrap_or(Span::from_nanos(eighth.max(1_000_000)))
    }

    /// The window that is used with this model.
    pub(crate) fn window_for(&self, model: &Model) -> Span {
        let periods = Span::from_nanos(self.period_for(model).as_nanos().saturating_mul(PERIODS_IN_WINDOW));
        self.window.unwrap_or(periods.max(model.history()))
    }

    /// Checks that the settings make sense together, and with this model, as an engine does when it is built.
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn check(&self, model: &Model) -> Result<(), AdaptError> {
        let refuse = |setting, found: &dyn ToString, expected: &str| {
            Err(AdaptError::Setting { setting, found: found.to_string(), expected: expected.to_owned() })
        };
        let (period, window) = (self.period_for(model), self.window_for(model));
        if period <= Span::ZERO {
            refuse("period", &period, "above zero")
        } else if window < period {
            refuse("window", &window, &format!("at least the period, {period}"))
        } else if !(0.0..=1.0).contains(&self.retained_share) {
            refuse("retained_share", &self.retained_share, "from 0 to 1")
        } else {
            Ok(())
        }
    }
}
