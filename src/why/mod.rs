//! Says why a pattern did not match.
//!
//! ```
//! use portent::{Engine, Event, Rules, Time, why::{Explainer, Question}};
//!
//! let rules = Rules::parse("pattern Drain { match Login then Transfer(amount > 5000)  by user  within 10m }")?;
//! let mut explainer = Explainer::new(Engine::builder(&rules), &Question::new().key("user", "ada"))?;
//! let at = |second, name| Event::new(Time::from_secs(second)).with_type(name).with("user", "ada");
//! explainer.push_event(&at(0, "Login"))?;
//! explainer.push_event(&at(60, "Transfer").with("amount", 4800))?;
//! let explanations = explainer.finish()?;
//! assert!(explanations[0].to_string().contains("`amount > 5000` is false: amount = 4800"));
//! # Ok::<(), portent::Error>(())
//! ```

// An ordinary engine runs the pattern, and has the last word on what matches. Just before the pattern it runs a probe,
// which matches every event that the pattern sees, and so gives them in the right order. A `Tracer` follows the partial
// matches on those events, slowly and only as many as there is room for, to learn where each one ends.

mod attempt;
mod conditions;
mod explanation;
mod key;
mod memory;
mod misses;
mod outline;
mod path;
pub(crate) mod prose;
mod question;
mod steps;
mod tracer;

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, LazyLock},
};

use cep_automata::automaton::Pattern;
use serde::Serialize;

pub(crate) use self::steps::step_text;
use self::tracer::{Tracer, lenient};
pub use self::{
    explanation::{
        Detour, Ending, Explanation, FalsePart, Miss, NamedValues, Outcome, PartCounts, Sighting, StepCounts,
        StepEvent, Trail,
    },
    question::Question,
};
use crate::{Batch, Engine, EngineBuilder, Error, Event, Output, Rules, Text, Time};

/// Runs rules over a stream as an [`Engine`] does, and then answers a [`Question`]. The module has an example.
///
/// Late events are passed over. Beyond the engine's own state, its memory does not grow with the input.
pub struct Explainer {
    engine: Engine,
    tracers: Tracers,
}

/// What one of the engine's patterns is to the tracer of some other.
#[derive(Clone, Copy)]
enum Role {
    Probe,
    Itself,
    Lenient,
}

struct Tracers {
    all: Vec<Tracer>,
    roles: HashMap<Text, (usize, Role)>,
    is_whole: bool,
    /// Whether the input has ended, and time runs on only to show the windows that are open.
    is_over: bool,
}

static PROBE: LazyLock<Rules> = LazyLock::new(|| Rules::parse("pattern P { match event }").expect("these are rules"));

impl Explainer {
    /// One for the rules and the settings of this engine.
    ///
    /// # Errors
    ///
    /// [`Error::Question`] if the rules have no such pattern or key field, or are uncertain; and as [`EngineBuilder::build`].
    pub fn new(settings: EngineBuilder, question: &Question) -> Result<Self, Error> {
        let rules = settings.rules();
        let mut asked: HashMap<_, _> = question.resolve(rules)?.into_iter().collect();
        let capacity = question.capacity / asked.len();
        let (mut patterns, mut all, mut roles) = (Vec::new(), Vec::new(), HashMap::new());
        for pattern in rules.patterns_beneath(&asked.keys().cloned().collect::<Vec<_>>()) {
            let Some(focus) = asked.remove(&pattern.name) else {
                patterns.push(pattern);
                continue;
            };
            let mut probe = Pattern::clone(&PROBE.patterns()[0]);
            (probe.inputs, probe.sees_input) = (pattern.inputs.clone(), pattern.sees_input);
            let itself = Some(Pattern::clone(&pattern));
            for (suffix, role, variant) in [
                ("\0probe", Role::Probe, Some(probe)),
                ("", Role::Itself, itself),
                ("\0lenient", Role::Lenient, lenient(&pattern)),
            ] {
                let Some(mut variant) = variant else { continue };
                variant.name = format!("{}{suffix}", pattern.name).into();
                roles.insert(variant.name.clone(), (all.len(), role));
                patterns.push(Arc::new(variant));
            }
            all.push(Tracer::new(&pattern, focus, question.misses, capacity));
        }
        let rules = rules.running(patterns);
        if rules.is_uncertain() {
            let message = "uncertain rules cannot be explained; `confidence 0` shows every match that is possible";
            return Err(Error::Question(message.into()));
        }
        let engine = settings.with_rules(&rules).count_only(false).expired(false).build()?;
        Ok(Self { engine, tracers: Tracers { all, roles, is_whole: true, is_over: false } })
    }

    /// Takes one of the host's own values, as [`Engine::push`] does.
    pub fn push<T: Serialize + ?Sized>(&mut self, event: &T) -> Result<(), Error> {
        self.engine.push(event)?.for_each(|output| self.tracers.take(output));
        Ok(())
    }

    /// Takes one event, as [`Engine::push_event`] does.
    pub fn push_event(&mut self, event: &Event) -> Result<(), Error> {
        self.engine.push_event(event, |output| self.tracers.take(output))
    }

    /// Takes a batch, as [`Engine::push_batch`] does.
    pub fn push_batch(&mut self, batch: &Batch) -> Result<(), Error> {
        self.engine.push_batch(batch, |output| self.tracers.take(output))
    }

    /// Lets time pass, as [`Engine::advance_to`] does.
    pub fn advance_to(&mut self, time: impl Into<Time>) -> Result<(), Error> {
        self.engine.advance_to(time)?.for_each(|output| self.tracers.take(output));
        Ok(())
    }

    /// Takes all of a source's events, as a [`Driver`](crate::driver::Driver) does.
    #[cfg(feature = "io")]
    pub fn read(self, source: &mut impl crate::driver::Source) -> Result<Self, crate::driver::DriverError> {
        let Self { engine, mut tracers } = self;
        let mut driver = crate::driver::Driver::new(engine);
        driver.feed(source, &mut |output: Output<'_>| tracers.take(output))?;
        tracers.is_whole &= driver.is_whole();
        Ok(Self { engine: driver.into_engine(), tracers })
    }

    /// Ends the input as [`Engine::finish`] does, and explains each pattern that was asked about, in running order.
    pub fn finish(self) -> Result<Vec<Explanation>, Error> {
        self.end(false)
    }

    /// The same, but time runs on as under [`Engine::close`].
    pub fn close(self) -> Result<Vec<Explanation>, Error> {
        self.end(true)
    }

    fn end(self, closes: bool) -> Result<Vec<Explanation>, Error> {
        let Self { mut engine, mut tracers } = self;
        engine.end(closes, |output| tracers.take(output))?;
        let time = if closes { Time::MAX } else { engine.watermark() };
        let is_whole = tracers.is_whole && engine.statistics().iter().all(|figures| figures.shed == 0);
        if !closes && engine.rules().patterns().iter().any(|pattern| pattern.windowing.is_some()) {
            tracers.is_over = true;
            engine.end(true, |output| tracers.take(output))?;
        }
        Ok(tracers.all.into_iter().map(|tracer| tracer.finish(time, is_whole)).collect())
    }
}

impl Tracers {
    fn take(&mut self, output: Output<'_>) {
        match output {
            Output::Match(found) => match self.roles.get(found.pattern()) {
                Some(&(index, Role::Lenient)) => self.all[index].push_lenient_match(&found, self.is_over),
                _ if self.is_over => {}
                Some(&(index, Role::Probe)) => found.events().for_each(|event| self.all[index].push(event)),
                Some(&(index, Role::Itself)) => self.all[index].push_match(&found),
                None => {}
            },
            Output::SetAside(_) | Output::Error(_) => self.is_whole = false,
            _ => {}
        }
    }
}

impl fmt::Debug for Explainer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Explainer").field("engine", &self.engine).finish_non_exhaustive()
    }
}
