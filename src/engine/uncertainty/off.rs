//! Without the `uncertain` feature: the matcher alone, and uncertain rules are refused.

use std::ops::Range;

use cep_automata::matcher::{Matcher, Options, Refusal, Sink};

use crate::{Batch, Changes, Error, EventRef, MatchError, Rules, Statistics, Time};

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings;

#[derive(Debug)]
pub(crate) struct Weighing;

fn check_certain(rules: &Rules) -> Result<(), Error> {
    if rules.is_uncertain() {
        Err(Error::MissingFeature { feature: "uncertain", needed_by: "uncertain rules need" })
    } else {
        Ok(())
    }
}

impl Weighing {
    pub fn new(_: Settings, rules: &Rules, options: Options) -> Result<(Self, Matcher), Error> {
        check_certain(rules)?;
        Ok((Self, Matcher::new(rules, options)))
    }

    pub fn set_rules(&mut self, matcher: &mut Matcher, rules: &Rules) -> Result<Changes, Error> {
        check_certain(rules)?;
        Ok(matcher.set_rules(rules))
    }

    #[inline]
    pub fn push(&mut self, matcher: &mut Matcher, event: EventRef<'_>, sink: &mut dyn Sink) -> Result<(), MatchError> {
        matcher.push(event, sink)
    }

    pub fn push_batch(
        &mut self,
        matcher: &mut Matcher,
        batch: &Batch,
        range: Range<usize>,
        sink: &mut dyn Sink,
    ) -> Result<(), Refusal> {
        matcher.push_batch(batch, range, sink)
    }

    pub fn advance_to(&mut self, matcher: &mut Matcher, time: Time, sink: &mut dyn Sink) -> Result<(), MatchError> {
        matcher.advance_to(time, sink)
    }

    pub fn finish(&mut self, matcher: &mut Matcher, sink: &mut dyn Sink) -> Result<(), MatchError> {
        matcher.finish(sink)
    }

    pub fn close(&mut self, matcher: &mut Matcher, sink: &mut dyn Sink) -> Result<(), MatchError> {
        matcher.close(sink)
    }

    pub fn check(&self, _: EventRef<'_>) -> Result<(), MatchError> {
        Ok(())
    }

    pub fn next_deadline(&self) -> Option<Time> {
        None
    }

    pub fn correct(&self, _: &mut [Statistics]) {}

    pub fn save(&self) -> Result<Vec<u8>, Error> {
        Ok(Vec::new())
    }

    /// `changes` says which patterns kept their state in the matcher.
    pub fn load(&mut self, _saved: &[u8], _changes: &mut Changes) -> Result<(), Error> {
        Ok(())
    }
}
