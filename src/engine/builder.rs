//! Sets an engine up, afresh or from a snapshot.

use cep_automata::matcher::Options;
use cep_core::{EventConverter, ReorderBuffer};

use super::{Engine, adapting, forecasting, pipeline::Pipeline, snapshot::Snapshot, uncertainty};
use crate::{Error, Limits, Rules, Span, Text, TimeUnit};

/// The settings of an [`Engine`].
///
/// ```
/// use std::time::Duration;
/// use portent::{Engine, Limits, Rules};
///
/// let rules = Rules::parse("pattern Stuck { match Start then no Stop for 5m  by machine }")?;
/// let settings = Engine::builder(&rules)
///     .max_delay(Duration::from_secs(30))
///     .limits(Limits::default().max_keys(10_000));
/// let engine = settings.clone().build()?;
/// let resumed = settings.restore(&engine.snapshot()?)?;
/// assert_eq!(resumed.restored().unwrap().kept, ["Stuck"]);
/// # Ok::<(), portent::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct EngineBuilder {
    pub(super) rules: Rules,
    pub(super) max_delay: Option<Span>,
    pub(super) options: Options,
    converter: EventConverter,
    drops_unused_state: bool,
    pub(super) forecasting: forecasting::Settings,
    pub(super) adapting: adapting::Settings,
    pub(super) uncertainty: uncertainty::Settings,
}

impl EngineBuilder {
    pub(super) fn new(rules: &Rules) -> Self {
        Self {
            rules: rules.clone(),
            max_delay: None,
            options: Options::default(),
            converter: EventConverter::new(),
            drops_unused_state: false,
            forecasting: Default::default(),
            adapting: Default::default(),
            uncertainty: Default::default(),
        }
    }

    /// Holds events back for this long, to put them in time order. One that is older still, against the
    /// newest seen, comes back as [`Output::Late`](crate::Output::Late). By default it is zero, or
    /// for [`restore`](Self::restore) what the snapshot had.
    pub fn max_delay(mut self, delay: impl Into<Span>) -> Self {
        self.max_delay = Some(delay.into());
        self
    }

    /// Bounds the state of each pattern.
    pub fn limits(mut self, limits: Limits) -> Self {
        // A probability that is worked out from some of the partial matches is wrong, not missing.
        self.options = self.options.limits(if self.rules.is_uncertain() { limits.set_aside(false) } else { limits });
        self
    }

    /// Counts matches in the [statistics](Engine::statistics) instead of delivering them, which need not list them.
    pub fn count_only(mut self, count_only: bool) -> Self {
        self.options = self.options.count_only(count_only);
        self
    }

    /// Delivers each partial match that runs out of its window or goes idle, as [`Output::Expired`](crate::Output::Expired).
    /// Partial matches under `select any` then cannot share structure.
    pub fn expired(mut self, expired: bool) -> Self {
        self.options = self.options.expired(expired);
        self
    }

    /// The field that holds the time of a value given to [`Engine::push`]. It is `time` by default.
    pub fn time_field(mut self, name: impl Into<Text>) -> Self {
        self.converter = self.converter.time_field(name);
        self
    }

    /// The unit of that field, if it is a number. By default it is seconds, unless the number looks like a finer epoch time.
    pub fn time_unit(mut self, unit: TimeUnit) -> Self {
        self.converter = self.converter.time_unit(unit);
        self
    }

    /// Lets [`restore`](Self::restore) leave out a snapshot's forecasts or adaptation, if this engine has none.
    pub fn drop_unused_state(mut self, drops: bool) -> Self {
        self.drops_unused_state = drops;
        self
    }

    /// An engine that has seen nothing.
    ///
    /// # Errors
    ///
    /// If a model, the adaptation or the uncertainty does not fit the rules, or those need a feature that is off.
    pub fn build(self) -> Result<Engine, Error> {
        self.assemble(None)
    }

    /// An engine that goes on from an [`Engine::snapshot`]. Patterns that have changed since start afresh;
    /// [`Engine::restored`] names them.
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build); if the snapshot is damaged or newer; or if it holds state that these settings would lose.
    pub fn restore(self, snapshot: &[u8]) -> Result<Engine, Error> {
        self.assemble(Some(Snapshot::open(snapshot)?))
    }

    fn assemble(self, snapshot: Option<Snapshot>) -> Result<Engine, Error> {
        let (mut weighing, mut matcher) =
            uncertainty::Weighing::new(self.uncertainty, &self.rules, self.options.clone())?;
        let (mut reorder, mut restored, mut saved) = (ReorderBuffer::new(Span::ZERO), None, Default::default());
        if let Some(snapshot) = snapshot {
            let changes = weighing.load(&mut matcher, snapshot.matcher, &snapshot.parts.uncertainty)?;
            (reorder, restored, saved) = (snapshot.reorder, Some(changes), snapshot.parts);
        }
        if let Some(delay) = self.max_delay {
            reorder.set_max_delay(delay);
        }
        let mut forecasting = forecasting::Forecasting::new(
            self.forecasting,
            &self.rules,
            &self.options,
            &mut matcher,
            &saved.forecasting,
            restored.as_ref(),
        )?;
        let adapting = adapting::Adapting::new(self.adapting, &mut forecasting, &saved.adapting)?;
        let parts =
            [("forecast", &saved.forecasting, forecasting.is_off()), ("adapt", &saved.adapting, adapting.is_off())];
        let unused =
            parts.into_iter().find(|(_, saved, is_off)| *is_off && !saved.is_empty() && !self.drops_unused_state);
        if let Some((setting, ..)) = unused {
            return Err(Error::UnusedState { setting });
        }
        let pipeline = Pipeline { reorder, matcher, weighing, forecasting, adapting, stretch: 0 };
        Ok(Engine { rules: self.rules, converter: self.converter, pipeline, restored, outputs: Vec::new() })
    }
}
