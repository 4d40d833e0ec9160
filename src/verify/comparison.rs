//! Runs new and old rules side by side, and keeps the matches that only one of them reports.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use cep_automata::automaton::Place;
use serde::Serialize;

use super::Question;
use crate::{Batch, Engine, EngineBuilder, Error, Event, InputField, Match, Output, Text, Time};

/// A match that only the new rules report, or only the old.
///
/// It serialises as `portent run` prints the match, after a `change` that is `added` or `lost`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// [`Question::Added`] or [`Question::Lost`].
    pub change: Question,
    /// The match.
    #[serde(flatten)]
    pub found: Match<'static>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = if self.change == Question::Added { "added" } else { "lost" };
        write!(f, "{word:5}  {}, rows {:?}", self.found, self.found.rows())
    }
}

/// What makes two matches the same: the pattern, the rows, and a window's start.
type Identity = (Text, Vec<u64>, Option<Time>);

/// The matches that the other rules have not reported so far.
#[derive(Default)]
struct Unpaired {
    /// The patterns that are compared, each with whether it is a window.
    patterns: HashMap<Text, bool>,
    matches: HashMap<Identity, Vec<Change>>,
}

impl Unpaired {
    fn take(&mut self, change: Question, output: Output<'_>) {
        if let Output::Match(found) = output {
            self.pair(change, found, false);
        }
    }

    /// A match that `is_pending` only cancels its twin.
    fn pair(&mut self, change: Question, found: Match<'_>, is_pending: bool) {
        let Some(&is_window) = self.patterns.get(found.pattern()) else { return };
        let identity = (found.pattern().into(), found.rows(), is_window.then(|| found.start()));
        let mut alike = self.matches.remove(&identity).unwrap_or_default();
        if alike.pop_if(|other| other.change != change).is_none() && !is_pending {
            alike.push(Change { change, found: found.into_owned() });
        }
        self.matches.extend((!alike.is_empty()).then_some((identity, alike)));
    }
}

/// Lists the matches that an edit adds and loses on real events, for the patterns that both rules have.
///
/// ```
/// use portent::{Engine, Event, Rules, Time, verify::{Comparison, Question}};
///
/// let old = Rules::parse("pattern Large { match Buy(amount > 100) }")?;
/// let new = Rules::parse("pattern Large { match Buy(amount > 500) }")?;
/// let mut comparison = Comparison::new(Engine::builder(&new), Engine::builder(&old))?;
/// for amount in [50, 200, 900] {
///     comparison.push_event(&Event::new(Time::from_secs(0)).with_type("Buy").with("amount", amount))?;
/// }
/// let changes = comparison.finish()?;
/// assert_eq!((changes.len(), changes[0].change, changes[0].found.rows()), (1, Question::Lost, vec![2]));
/// # Ok::<(), portent::Error>(())
/// ```
pub struct Comparison {
    /// Each with the change that a match is if only it reports that.
    engines: [(Question, Engine); 2],
    unpaired: Unpaired,
    newest: Time,
}

impl Comparison {
    /// Builds an engine for the new rules and one for the old.
    pub fn new(new: EngineBuilder, old: EngineBuilder) -> Result<Self, Error> {
        let (new, old) = (new.count_only(false).build()?, old.count_only(false).build()?);
        let shared = new.rules().patterns().iter().filter(|pattern| old.rules().pattern(&pattern.name).is_some());
        let patterns = shared.map(|pattern| (pattern.name.clone(), pattern.windowing.is_some())).collect();
        let unpaired = Unpaired { patterns, ..Unpaired::default() };
        Ok(Self { engines: [(Question::Added, new), (Question::Lost, old)], unpaired, newest: Time::MIN })
    }

    /// Every field of the input that either rules read, for `ReadOptions::fields`.
    pub fn fields(&self) -> Vec<InputField> {
        let mut fields: Vec<InputField> = Vec::new();
        for field in self.engines.iter().flat_map(|(_, engine)| engine.rules().fields()) {
            match fields.iter_mut().find(|known| known.name == field.name) {
                Some(known) => {
                    known.is_key |= field.is_key;
                    known.is_joined |= field.is_joined;
                    known.kinds.extend(field.kinds);
                }
                None => fields.push(field),
            }
        }
        fields
    }

    /// Gives both engines one event, and fails if either refuses it.
    pub fn push_event(&mut self, event: &Event) -> Result<(), Error> {
        self.newest = self.newest.max(event.time());
        let results = self
            .engines
            .each_mut()
            .map(|(change, engine)| engine.push_event(event, |output| self.unpaired.take(*change, output)));
        results.into_iter().collect()
    }

    /// Gives both engines a batch. Each goes on past an event that it refuses, and all such errors come back.
    pub fn push_batch(&mut self, batch: &Batch) -> Vec<Error> {
        self.newest = batch.times().iter().copied().fold(self.newest, Time::max);
        let mut errors = Vec::new();
        for (change, engine) in &mut self.engines {
            let mut next = 0;
            while let Err(error) =
                engine.push_range(batch, next..batch.len(), |output| self.unpaired.take(*change, output))
            {
                let index = if let Error::Refused(refused) = &error { refused.index() } else { None };
                errors.push(error);
                let Some(index) = index else { break };
                next = index + 1;
            }
        }
        errors
    }

    /// Reads a source to its end. The source decides what becomes of an event that an engine refuses.
    #[cfg(feature = "io")]
    pub fn read(&mut self, source: &mut impl crate::driver::Source) -> Result<(), crate::driver::DriverError> {
        use crate::{MatchError, driver::DriverError};
        while let Some(batch) = source.next_batch().map_err(|error| DriverError::Source(error.into()))? {
            let mut rejected = HashSet::new();
            for error in self.push_batch(&batch) {
                match &error {
                    Error::Refused(refused)
                        if !refused.was_taken() && !matches!(refused.cause(), MatchError::Limit { .. }) =>
                    {
                        if rejected.insert(refused.index()) {
                            source
                                .reject(refused.event(), &refused.cause().to_string())
                                .map_err(DriverError::Source)?;
                        }
                    }
                    _ => return Err(DriverError::Engine(error.to_string())),
                }
            }
        }
        Ok(())
    }

    /// Ends the input, and gives the changes in the order of their times.
    ///
    /// A match that still waits for a deadline is no change, and nor is its twin that has been reported sooner.
    pub fn finish(mut self) -> Result<Vec<Change>, Error> {
        let mut pending = Vec::new();
        for (change, engine) in &mut self.engines {
            let mut waiting = HashSet::new();
            for pattern in engine.rules().patterns() {
                let waits = pattern.windowing.is_some()
                    || pattern.absences.iter().any(|absence| absence.place == Place::Trailing)
                    || pattern.inputs.iter().any(|input| waiting.contains(input));
                waiting.extend(waits.then(|| pattern.name.clone()));
            }
            engine.end(true, |output| match output {
                Output::Match(found) if found.time() >= self.newest && waiting.contains(found.pattern()) => {
                    pending.push((*change, found.into_owned()));
                }
                other => self.unpaired.take(*change, other),
            })?;
        }
        pending.into_iter().for_each(|(change, found)| self.unpaired.pair(change, found, true));
        let mut unpaired = Vec::from_iter(self.unpaired.matches);
        unpaired.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let mut changes: Vec<_> = unpaired.into_iter().flat_map(|(_, changes)| changes).collect();
        changes.sort_by_key(|change| change.found.time());
        Ok(changes)
    }
}
