//! Sets an engine up, afresh or from a snapshot.

use cep_core::{EventConverter, ReorderBuffer};
use cep_runtime::{Matcher, Options};

use super::{
    Engine, EngineBuilder,
    features::{Features, OBSERVERS, Setup},
    observer::Observers,
    pipeline::{Leaps, Pipeline},
    snapshot::Snapshot,
};
use crate::{Error, Limits, Rules, Span, Text, Time, TimeUnit};

impl EngineBuilder {
    pub(super) fn new(rules: &Rules) -> Self {
        Self {
            rules: rules.detached(),
            max_delay: None,
            max_jump: Span::from_secs(366 * 24 * 3600),
            forgets_after: None,
            options: Options::default(),
            converter: EventConverter::new(),
            drops_unused_state: false,
            features: Features::default(),
        }
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn with_rules(self, rules: &Rules) -> Self {
        Self { rules: rules.clone(), ..self }
    }

    /// Holds events back for this long, to put them in time order. One that is older still, against the
    /// newest seen, comes back as [`Output::Late`](crate::Output::Late). By default it is zero, or
    /// for [`restore`](Self::restore) what the snapshot had.
    pub fn max_delay(mut self, delay: impl Into<Span>) -> Self {
        self.max_delay = Some(delay.into());
        self
    }

    /// An event that is more than this ahead of the newest waits for the next one. If that is nearer to the events before,
    /// or the input ends, it comes back as [`Output::Leap`](crate::Output::Leap), and the clock has not moved. By default
    /// it is 366 days. With [`Span::MAX`] no event waits.
    pub fn max_jump(mut self, jump: impl Into<Span>) -> Self {
        self.max_jump = jump.into();
        self
    }

    /// Has [`restore`](Self::restore) set back a clock that a wrong time has taken past this. The keys and held events
    /// that are later than it are dropped; forecasts, adaptation and uncertain patterns start afresh, with their models.
    pub fn forget_after(mut self, time: impl Into<Time>) -> Self {
        self.forgets_after = Some(time.into());
        self
    }

    /// Bounds memory, and the state of each pattern.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.options = self.options.limits(limits);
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
    /// If a table has no rows; if a model, the adaptation or the uncertainty does not fit the rules, or those need a
    /// feature that is off.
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
        self.assemble(Some(snapshot))
    }

    fn assemble(self, snapshot: Option<&[u8]>) -> Result<Engine, Error> {
        let Self { rules, options, converter, mut features, .. } = self;
        let rules = rules.detached();
        rules.check_tables()?;
        let mut matcher = Matcher::of(features.operators(&rules, &options)?, &options);
        let (mut reorder, mut restored, mut saved) = (ReorderBuffer::new(Span::ZERO), None, Vec::new());
        let (mut leap, mut is_set_back) = (None, false);
        if let Some(bytes) = snapshot {
            let snapshot = Snapshot::open(bytes, &matcher, &rules)?;
            (reorder, restored, saved) = (snapshot.reorder, Some(matcher.load(snapshot.matcher)?), snapshot.observers);
            leap = snapshot.leap;
        }
        if let Some(time) = self.forgets_after {
            leap.take_if(|leap| leap.time() > time);
            is_set_back = matcher.forget_after(time);
            reorder.forget_after(time, matcher.clock());
        }
        if let Some(delay) = self.max_delay {
            reorder.set_max_delay(delay);
        }
        let setup = Setup {
            rules: &rules,
            options: &options,
            matcher: &mut matcher,
            saved: &saved,
            restored: restored.as_ref(),
            is_set_back,
        };
        let observers = features.observers(setup)?;
        for (name, is_built) in OBSERVERS.into_iter().filter(|(name, _)| saved.iter().any(|(saved, _)| saved == name)) {
            if !is_built {
                return Err(Error::MissingFeature { feature: name, needed_by: "this snapshot needs" });
            } else if !self.drops_unused_state && observers.iter().all(|observer| observer.name() != name) {
                return Err(Error::UnusedState { setting: name });
            }
        }
        let pipeline = Pipeline::new(reorder, matcher, Observers { all: observers }, Leaps::new(self.max_jump, leap));
        let mut engine =
            Engine { rules, options, features, converter, pipeline, restored, outputs: Default::default() };
        engine.convert_lists_that_are_read();
        Ok(engine)
    }
}
