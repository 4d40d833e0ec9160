//! The engine that hosts embed. It composes the reorder buffer, the matcher and the observers.

mod builder;
mod features;
mod observer;
mod outputs;
mod pipeline;
#[cfg(feature = "cluster")]
pub(crate) mod sharing;
mod snapshot;

use std::{collections::VecDeque, ops::Range};

use cep_core::EventConverter;
use cep_runtime::Options;
use serde::Serialize;

pub use self::outputs::Outputs;
use self::{features::Features, outputs::queue, pipeline::Pipeline, snapshot::Snapshot};
use crate::{Batch, Changes, Error, Event, Output, Rules, Span, Statistics, Table, Time, Unseen, Value};

/// So many values are still in the processor's cache when the matcher reads their columns.
const CONVERTED_AT_ONCE: usize = 1024;

/// Runs rules over a stream.
///
/// It is synchronous and `Send`, reads no clock and does no I/O: time moves with the events, or with
/// [`advance_to`](Self::advance_to). The crate's front page has an example.
#[derive(Debug)]
pub struct Engine {
    rules: Rules,
    options: Options,
    features: Features,
    converter: EventConverter,
    pipeline: Pipeline,
    restored: Option<Changes>,
    /// What has not been handed out yet. After an error, it waits for the next call.
    outputs: VecDeque<Output<'static>>,
}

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
    rules: Rules,
    max_delay: Option<Span>,
    max_jump: Span,
    forgets_after: Option<Time>,
    options: Options,
    converter: EventConverter,
    drops_unused_state: bool,
    features: Features,
}

impl Engine {
    /// Starts setting up an engine for these rules.
    pub fn builder(rules: &Rules) -> EngineBuilder {
        EngineBuilder::new(rules)
    }

    /// Takes one of the host's own values as an event.
    ///
    /// A struct or a map gives the fields, and an enum's variant name the type. Nested fields get dotted
    /// names. The field `time` is ISO 8601 text (as date libraries serialise), a `SystemTime`, a [`Time`] or a number.
    ///
    /// # Errors
    ///
    /// [`Error::Convert`] if the value is no event, and [`Error::Refused`] if a field is of the wrong kind or a limit is
    /// reached. The engine can go on after either. A late event is no error, but an [`Output::Late`].
    #[inline(always)]
    pub fn push<T: Serialize + ?Sized>(&mut self, event: &T) -> Result<Outputs<'_>, Error> {
        self.push_queuing(event)?;
        Ok(self.take_outputs())
    }

    /// Apart from `push`, so that the outputs, which mostly are none, reach the host in registers.
    fn push_queuing<T: Serialize + ?Sized>(&mut self, event: &T) -> Result<(), Error> {
        let event = self.converter.convert_mut(event)?;
        self.pipeline.push_converted(event, &mut queue(&mut self.outputs))
    }

    /// Takes many of the host's own values, as [`push`](Self::push) would one by one, and calls `deliver` with each output.
    /// It reads them into columns a thousand or so at a time, so it is for values that are at hand, not for a channel.
    ///
    /// ```
    /// #[derive(serde::Serialize)]
    /// struct Reading { time: u64, speed: f64 }
    ///
    /// let rules = portent::Rules::parse("pattern Speeding { match event(speed > 10){2}  select strict }")?;
    /// let readings = [(1, 9.0), (2, 14.0), (3, 11.0)].map(|(time, speed)| Reading { time, speed });
    /// let mut outputs = Vec::new();
    /// portent::Engine::builder(&rules).build()?.push_all(&readings, |output| outputs.push(output.to_string()))?;
    /// assert_eq!(outputs, ["match: 1970-01-01T00:00:03Z Speeding"]);
    /// # Ok::<(), portent::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `push`, at the first value that fails. Those before it have been taken. Those after it have not, though
    /// some may have been read from the iterator. A refusal's [index](crate::Refused::index) counts from the first value.
    pub fn push_all(
        &mut self,
        events: impl IntoIterator<Item = impl Serialize>,
        mut deliver: impl FnMut(Output<'_>),
    ) -> Result<(), Error> {
        let (mut events, mut taken) = (events.into_iter(), 0);
        loop {
            let (batch, converted) =
                self.converter.batch_until_error(events.by_ref().take(CONVERTED_AT_ONCE), taken + 1);
            self.push_batch(&batch, &mut deliver).map_err(|error| error.after(taken))?;
            if batch.len() < CONVERTED_AT_ONCE {
                return Ok(converted?);
            }
            taken += batch.len();
        }
    }

    /// Takes one [`Event`], and calls `deliver` with each output.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`], as for [`push`](Self::push).
    pub fn push_event(&mut self, event: &Event, mut deliver: impl FnMut(Output<'_>)) -> Result<(), Error> {
        self.deliver_queued(&mut deliver);
        self.pipeline.push(event.into(), None, &mut deliver)
    }

    /// Takes a batch, which is the fastest way in, and calls `deliver` with each output.
    /// The outputs are the same however a stream is cut into batches.
    ///
    /// ```
    /// use portent::{Batch, Engine, Output, Rules, Time};
    ///
    /// let rules = Rules::parse("pattern Speeding { match event(speed > 10){2}  select strict }")?;
    /// let batch = Batch::new((1..=5).map(Time::from_secs).collect()).with_column("speed", vec![5.0, 3.0, 9.0, 14.0, 11.0])?;
    /// let mut rows = Vec::new();
    /// Engine::builder(&rules).build()?.push_batch(&batch, |output| {
    ///     if let Output::Match(found) = output {
    ///         rows.push(found.rows());
    ///     }
    /// })?;
    /// assert_eq!(rows, [[4, 5]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] at the first event that is refused. [`push_range`](Self::push_range) goes on after it.
    pub fn push_batch(&mut self, batch: &Batch, deliver: impl FnMut(Output<'_>)) -> Result<(), Error> {
        self.push_range(batch, 0..batch.len(), deliver)
    }

    /// Takes the events of a batch that are in a range, for example those after a [refused](crate::Refused::index) one.
    pub fn push_range(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        mut deliver: impl FnMut(Output<'_>),
    ) -> Result<(), Error> {
        self.deliver_queued(&mut deliver);
        self.pipeline.push_batch(batch, range.start..range.end.min(batch.len()), &mut deliver)
    }

    /// What a call had found before it failed. Otherwise those come first among the outputs of the next call.
    #[inline]
    pub fn take_outputs(&mut self) -> Outputs<'_> {
        Outputs::waiting(self)
    }

    #[inline]
    fn deliver_queued(&mut self, deliver: &mut impl FnMut(Output<'_>)) {
        if !self.outputs.is_empty() {
            self.outputs.drain(..).for_each(deliver);
        }
    }

    /// Promises that no event older than `time` will come. The reorder buffer is released up to there,
    /// and every deadline before it fires.
    pub fn advance_to(&mut self, time: impl Into<Time>) -> Result<Outputs<'_>, Error> {
        let goal = self.pipeline.promise(time.into());
        Outputs::on_the_way(self, goal)
    }

    /// Ends the input: the reorder buffer is emptied and `report longest` waits no more. Time does not move,
    /// so matches that end in an open absence stay pending. To pause instead, take a snapshot.
    pub fn finish(&mut self) -> Result<Outputs<'_>, Error> {
        let goal = self.pipeline.end(false);
        Outputs::on_the_way(self, goal)
    }

    /// Ends the input as if time ran on with no more events, so that open absences hold and open windows close.
    pub fn close(&mut self) -> Result<Outputs<'_>, Error> {
        let goal = self.pipeline.end(true);
        Outputs::on_the_way(self, goal)
    }

    /// Does what [`close`](Self::close) does if `closes`, and else what [`finish`](Self::finish) does, but calls
    /// `deliver` with each output, which then needs no copy.
    pub fn end(&mut self, closes: bool, mut deliver: impl FnMut(Output<'_>)) -> Result<(), Error> {
        self.deliver_queued(&mut deliver);
        let goal = self.pipeline.end(closes);
        self.pipeline.reach(goal, &mut deliver)
    }

    /// Events older than this are late.
    pub fn watermark(&self) -> Time {
        self.pipeline.watermark()
    }

    /// The first time for which [`advance_to`](Self::advance_to) may have something to do, so that a host can sleep until then.
    pub fn next_deadline(&self) -> Option<Time> {
        [self.pipeline.matcher.next_deadline(), self.pipeline.reorder.oldest()].into_iter().flatten().min()
    }

    /// How long events are held back.
    pub fn max_delay(&self) -> Span {
        self.pipeline.reorder.max_delay()
    }

    /// The rules that it runs. They and their clones show the present tables and parameters.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Adds, replaces and removes patterns while running. Those that are unchanged keep their state. A table or a
    /// parameter that is declared as before, and that the new rules have not been given, keeps its value.
    ///
    /// ```
    /// use portent::{Engine, Rules};
    ///
    /// let mut engine = Engine::builder(&Rules::parse("pattern P { match A then B }")?).build()?;
    /// let changes = engine.set_rules(&Rules::parse("pattern P { match A then B }  pattern Q { match C }")?)?;
    /// assert_eq!((changes.kept, changes.added), (vec!["P".into()], vec!["Q".into()]));
    /// # Ok::<(), portent::Error>(())
    /// ```
    pub fn set_rules(&mut self, rules: &Rules) -> Result<Changes, Error> {
        let rules = rules.inheriting(&self.rules);
        rules.check_tables()?;
        self.pipeline.observers.all.iter().try_for_each(|observer| observer.check_rules(&rules))?;
        let changes = self.pipeline.matcher.set_operators(self.features.operators(&rules, &self.options)?);
        self.pipeline.matcher.rebind_features(|feature| rules.variables().bind(feature));
        self.rules = rules;
        self.convert_lists_that_are_read();
        Ok(changes)
    }

    /// Replaces the rows of a table for all that is tested from now on, and gives back the old ones. No state is lost,
    /// and the pause does not grow with the table or with the state.
    ///
    /// ```
    /// use std::collections::BTreeMap;
    /// use portent::{Engine, Rules};
    ///
    /// let rules = Rules::parse("table Stolen { card: text } by card  pattern Used { match event(card in Stolen) }")?;
    /// let stolen = |card| rules.table("Stolen")?.rows([BTreeMap::from([("card", card)])]);
    /// let mut engine = Engine::builder(&rules.with_table(stolen("c1")?)?).build()?;
    /// engine.set_table(stolen("c2")?)?;
    /// assert_eq!(engine.push(&serde_json::json!({ "time": 0, "card": "c2" }))?.count(), 1);
    /// # Ok::<(), portent::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the rules declare no such table, or declare it otherwise. The old rows then stay.
    pub fn set_table(&mut self, table: Table) -> Result<Option<Table>, Error> {
        Ok(self.rules.variables().set_table(table)?)
    }

    /// Replaces the value of a parameter for all that is tested from now on. No state is lost.
    ///
    /// # Errors
    ///
    /// If there is no such parameter, or the value is of another kind. The old value then stays.
    pub fn set_parameter(&mut self, name: &str, value: impl Into<Value>) -> Result<(), Error> {
        Ok(self.rules.variables().set_parameter(name, value.into())?)
    }
    /// A pattern that has missed an event could take that for its absence, so it cannot go on, nor can those that are
    /// built on it. False if no other can.
    #[cfg(feature = "io")]
    pub(crate) fn stop_pattern(&mut self, pattern: &crate::Text) -> bool {
        let (mut stopped, mut others) = (vec![pattern], Vec::new());
        for other in self.rules.patterns().iter().chain(self.rules.assumptions()) {
            if other.name == *pattern || other.inputs.iter().any(|input| stopped.contains(&input)) {
                stopped.push(&other.name);
            } else {
                others.push(other.name.as_str());
            }
        }
        let rest = (!others.is_empty()).then(|| self.rules.subset(&others));
        rest.is_some_and(|rest| self.set_rules(&rest).is_ok())
    }

    /// Saves everything that the engine remembers, for [`EngineBuilder::restore`].
    ///
    /// # Errors
    ///
    /// [`Error::OutputsWaiting`], after a call that failed with outputs in hand.
    pub fn snapshot(&self) -> Result<Vec<u8>, Error> {
        if !self.outputs.is_empty() {
            return Err(Error::OutputsWaiting);
        }
        Snapshot::of(&self.pipeline)?.to_bytes()
    }

    /// If it was restored from a snapshot: which patterns kept their state, and which did not.
    pub fn restored(&self) -> Option<&Changes> {
        self.restored.as_ref()
    }

    /// The figures of each pattern, in the order in which they run. It takes time in proportion to the state.
    pub fn statistics(&self) -> Vec<Statistics> {
        let mut statistics = self.pipeline.matcher.statistics();
        statistics.retain(|figures| self.rules.pattern(&figures.pattern).is_some());
        statistics
    }

    /// The types and fields that the rules name and no event has had, which often means a misspelling,
    /// and the types whose events all lack a `by` field.
    pub fn unseen(&self) -> Unseen {
        let (mut unseen, declarations) = (self.pipeline.matcher.unseen(), self.rules.declarations());
        unseen.types.retain(|name| !declarations.iter().flat_map(|it| it.listed_types()).any(|it| it == name));
        unseen.fields.retain(|name| !declarations.iter().any(|it| it.lists_values_of(name)));
        unseen
    }
}
