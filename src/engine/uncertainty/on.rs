//! With the `uncertain` feature: a weigher drives the matcher if the rules are uncertain, and is not there if not.

use std::ops::Range;

use cep_automata::matcher::{Matcher, Options, Refusal, Sink};
use cep_uncertain::{Network, Uncertainty, UncertaintyError, Weigher};

use crate::{Batch, Changes, Engine, EngineBuilder, Error, EventRef, MatchError, Rules, Statistics, Time};

#[derive(Debug)]
pub(crate) struct Weighing {
    settings: Uncertainty,
    options: Options,
    weigher: Option<Box<Weigher>>,
}

impl EngineBuilder {
    /// Sets how the probabilities of uncertain rules are computed, and gives the networks that they name.
    ///
    /// ```
    /// use portent::{Engine, Event, Output, Rules, Time, uncertain::{Method, Uncertainty}};
    ///
    /// let rules = Rules::parse(
    ///     "event Temp { value: float error normal(0, 1) }
    ///      pattern Mild { match Temp(value > 29.5 and value < 30.5) }",
    /// )?;
    /// let reading = Event::new(Time::from_secs(0)).with_type("Temp").with("value", 30.0);
    /// let mut probabilities = Vec::new();
    /// for method in [Method::Exact, Method::Cep2u] {
    ///     let mut engine = Engine::builder(&rules).uncertainty(Uncertainty::new().method(method)).build()?;
    ///     engine.push_event(&reading, |output| {
    ///         if let Output::Match(found) = output {
    ///             probabilities.extend(found.probability().map(|p| format!("{p:.3}")));
    ///         }
    ///     })?;
    /// }
    /// assert_eq!(probabilities, ["0.383", "0.478"]);
    /// # Ok::<(), portent::Error>(())
    /// ```
    pub fn uncertainty(mut self, settings: Uncertainty) -> Self {
        self.uncertainty = settings;
        self
    }
}

impl Engine {
    /// Gives the network that `network "file"` stands for, in place of any before it. Inference runs now, and
    /// its result holds for the matches reported from now on. After an error nothing has changed.
    ///
    /// A file that the rules do not name yet is kept for [`set_rules`](Self::set_rules).
    pub fn set_network(&mut self, file: &str, network: Network) -> Result<(), Error> {
        let Weighing { settings, weigher, .. } = &mut self.pipeline.weighing;
        weigher.iter_mut().try_for_each(|weigher| weigher.set_network(file, &network))?;
        *settings = settings.clone().network(file, network);
        Ok(())
    }
}

impl From<UncertaintyError> for Error {
    fn from(error: UncertaintyError) -> Self {
        Self::Uncertain(error)
    }
}

impl Weighing {
    pub fn new(settings: Uncertainty, rules: &Rules, options: Options) -> Result<(Self, Matcher), Error> {
        let mut matcher = Matcher::from_patterns(&[], options.clone());
        let mut weighing = Self { settings, options, weigher: None };
        weighing.set_rules(&mut matcher, rules)?;
        Ok((weighing, matcher))
    }

    pub fn set_rules(&mut self, matcher: &mut Matcher, rules: &Rules) -> Result<Changes, Error> {
        if !rules.is_uncertain() {
            self.weigher = None;
            let mut changes = matcher.set_rules(rules);
            Weigher::hide_helpers(&mut changes);
            return Ok(changes);
        }
        let mut weigher = Box::new(Weigher::new(rules, &self.settings, &self.options)?);
        self.weigher.iter().try_for_each(|old| weigher.restore(&old.save()?))?;
        Ok(self.weigher.insert(weigher).install(matcher))
    }

    #[inline]
    pub fn push(&mut self, matcher: &mut Matcher, event: EventRef<'_>, sink: &mut dyn Sink) -> Result<(), MatchError> {
        match &mut self.weigher {
            None => matcher.push(event, sink),
            Some(weigher) => weigher.push(matcher, event, sink),
        }
    }

    pub fn push_batch(
        &mut self,
        matcher: &mut Matcher,
        batch: &Batch,
        range: Range<usize>,
        sink: &mut dyn Sink,
    ) -> Result<(), Refusal> {
        match &mut self.weigher {
            None => matcher.push_batch(batch, range, sink),
            Some(weigher) => weigher.push_batch(matcher, batch, range, sink),
        }
    }

    pub fn advance_to(&mut self, matcher: &mut Matcher, time: Time, sink: &mut dyn Sink) -> Result<(), MatchError> {
        match &mut self.weigher {
            None => matcher.advance_to(time, sink),
            Some(weigher) => weigher.advance_to(matcher, time, sink),
        }
    }

    pub fn finish(&mut self, matcher: &mut Matcher, sink: &mut dyn Sink) -> Result<(), MatchError> {
        match &mut self.weigher {
            None => matcher.finish(sink),
            Some(weigher) => weigher.finish(matcher, false, sink),
        }
    }

    pub fn close(&mut self, matcher: &mut Matcher, sink: &mut dyn Sink) -> Result<(), MatchError> {
        match &mut self.weigher {
            None => matcher.close(sink),
            Some(weigher) => weigher.finish(matcher, true, sink),
        }
    }

    pub fn check(&self, event: EventRef<'_>) -> Result<(), MatchError> {
        self.weigher.as_ref().map_or(Ok(()), |weigher| weigher.check(event))
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.weigher.as_ref()?.next_deadline()
    }

    pub fn correct(&self, statistics: &mut [Statistics]) {
        if let Some(weigher) = &self.weigher {
            statistics.iter_mut().for_each(|figures| weigher.correct(figures));
        }
    }

    pub fn save(&self) -> Result<Vec<u8>, Error> {
        Ok(self.weigher.as_ref().map_or(Ok(Vec::new()), |weigher| weigher.save())?)
    }

    /// The fingerprints of the stand-ins decide what is kept, so the matcher's `changes` are already right.
    pub fn load(&mut self, saved: &[u8], changes: &mut Changes) -> Result<(), Error> {
        Weigher::hide_helpers(changes);
        Ok(self.weigher.iter_mut().filter(|_| !saved.is_empty()).try_for_each(|weigher| weigher.restore(saved))?)
    }
}
