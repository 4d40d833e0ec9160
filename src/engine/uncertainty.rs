//! Drives the matcher, through a weigher if the rules are uncertain. Without the `uncertain` feature those are refused.

#[cfg(feature = "uncertain")]
mod settings;

use std::ops::Range;

use cep_automata::matcher::{Matcher, MatcherState, Options, Refusal, Sink};
#[cfg(feature = "uncertain")]
use cep_uncertain::Weigher;

use crate::{Batch, Changes, Error, EventRef, MatchError, Rules, Statistics, Time};

#[cfg(feature = "uncertain")]
pub(super) type Settings = cep_uncertain::Uncertainty;
#[cfg(not(feature = "uncertain"))]
pub(super) type Settings = std::marker::PhantomData<()>;

#[derive(Debug)]
#[cfg_attr(not(feature = "uncertain"), expect(dead_code, reason = "only a weigher needs the settings"))]
pub(super) struct Weighing {
    settings: Settings,
    options: Options,
    #[cfg(feature = "uncertain")]
    weigher: Option<Box<Weigher>>,
}

#[cfg_attr(not(feature = "uncertain"), expect(unused_variables, reason = "some arguments are only for a weigher"))]
impl Weighing {
    pub fn new(settings: Settings, rules: &Rules, options: Options) -> Result<(Self, Matcher), Error> {
        let mut matcher = Matcher::from_patterns(&[], options.clone());
        let mut weighing = Self {
            settings,
            options,
            #[cfg(feature = "uncertain")]
            weigher: None,
        };
        weighing.set_rules(&mut matcher, rules)?;
        Ok((weighing, matcher))
    }

    #[cfg(not(feature = "uncertain"))]
    pub fn set_rules(&mut self, matcher: &mut Matcher, rules: &Rules) -> Result<Changes, Error> {
        if rules.is_uncertain() {
            return Err(Error::MissingFeature { feature: "uncertain", needed_by: "uncertain rules need" });
        }
        Ok(matcher.set_rules(rules))
    }

    #[cfg(feature = "uncertain")]
    pub fn set_rules(&mut self, matcher: &mut Matcher, rules: &Rules) -> Result<Changes, Error> {
        if !rules.is_uncertain() {
            self.weigher = None;
            let mut changes = matcher.set_rules(rules);
            Weigher::hide_helpers(&mut changes);
            return Ok(changes);
        }
        let mut weigher = Box::new(Weigher::new(rules, &self.settings, &self.options)?);
        self.weigher.iter().try_for_each(|old| weigher.restore(&old.snapshot()?))?;
        Ok(self.weigher.insert(weigher).install(matcher))
    }

    #[inline(always)]
    pub fn push(&mut self, matcher: &mut Matcher, event: EventRef<'_>, sink: &mut dyn Sink) -> Result<(), MatchError> {
        #[cfg(feature = "uncertain")]
        if let Some(weigher) = &mut self.weigher {
            return weigher.push(matcher, event, sink);
        }
        matcher.push(event, sink)
    }

    pub fn push_batch(
        &mut self,
        matcher: &mut Matcher,
        batch: &Batch,
        range: Range<usize>,
        sink: &mut dyn Sink,
    ) -> Result<(), Refusal> {
        #[cfg(feature = "uncertain")]
        if let Some(weigher) = &mut self.weigher {
            return weigher.push_batch(matcher, batch, range, sink);
        }
        matcher.push_batch(batch, range, sink)
    }

    #[inline]
    pub fn advance_to(&mut self, matcher: &mut Matcher, time: Time, sink: &mut dyn Sink) -> Result<(), MatchError> {
        #[cfg(feature = "uncertain")]
        if let Some(weigher) = &mut self.weigher {
            return weigher.advance_to(matcher, time, sink);
        }
        matcher.advance_to(time, sink)
    }

    pub fn finish(&mut self, matcher: &mut Matcher, sink: &mut dyn Sink) -> Result<(), MatchError> {
        #[cfg(feature = "uncertain")]
        if let Some(weigher) = &mut self.weigher {
            return weigher.finish(matcher, false, sink);
        }
        matcher.finish(sink)
    }

    pub fn close(&mut self, matcher: &mut Matcher, sink: &mut dyn Sink) -> Result<(), MatchError> {
        #[cfg(feature = "uncertain")]
        if let Some(weigher) = &mut self.weigher {
            return weigher.finish(matcher, true, sink);
        }
        matcher.close(sink)
    }

    #[inline]
    pub fn check(&self, event: EventRef<'_>) -> Result<(), MatchError> {
        #[cfg(feature = "uncertain")]
        if let Some(weigher) = &self.weigher {
            return weigher.check(event);
        }
        Ok(())
    }

    pub fn next_deadline(&self) -> Option<Time> {
        #[cfg(feature = "uncertain")]
        if let Some(weigher) = &self.weigher {
            return weigher.next_deadline();
        }
        None
    }

    pub fn correct(&self, statistics: &mut [Statistics]) {
        #[cfg(feature = "uncertain")]
        if let Some(weigher) = &self.weigher {
            statistics.iter_mut().for_each(|figures| weigher.correct(figures));
        }
    }

    pub fn save(&self) -> Result<Vec<u8>, Error> {
        #[cfg(feature = "uncertain")]
        if let Some(weigher) = &self.weigher {
            return Ok(weigher.snapshot()?);
        }
        Ok(Vec::new())
    }

    /// The fingerprints of the stand-ins decide what is kept, so the matcher's changes are already right.
    pub fn load(&mut self, matcher: &mut Matcher, state: MatcherState, saved: &[u8]) -> Result<Changes, Error> {
        #[cfg(feature = "uncertain")]
        {
            let mut state = state;
            self.weigher.iter().for_each(|weigher| weigher.migrate(saved, &mut state));
            let mut changes = matcher.load(state)?;
            Weigher::hide_helpers(&mut changes);
            self.weigher.iter_mut().filter(|_| !saved.is_empty()).try_for_each(|weigher| weigher.restore(saved))?;
            Ok(changes)
        }
        #[cfg(not(feature = "uncertain"))]
        Ok(matcher.load(state)?)
    }
}
