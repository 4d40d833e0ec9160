//! An engine with some of the patterns and some of the keys, as a worker's evaluator.

use std::{ops::Range, sync::Arc};

use cep_cluster::workers::{Assignment, Ending, Evaluator, Fault, Moment, Origin, Outbox};
use cep_core::{TextMap, envelope::Format};
use cep_runtime::{Feed, Matcher, Operators};
use serde::{Deserialize, Serialize};

use super::{Keep, SharedJob, fault, undividable};
use crate::{
    Batch, Engine, Error, Match, MatchError, Output, Rules, Span, Statistics, Text, Time, Unseen,
    engine::pipeline::Pipeline,
};

pub(crate) const TALLY: Format = Format::new("tally", 1);

/// The figures of one evaluator.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tally {
    pub statistics: Vec<Statistics>,
    /// None if it sees only matches.
    pub unseen: Option<Unseen>,
    pub clock: Time,
    #[cfg(feature = "forecast")]
    pub scores: Vec<(Text, crate::forecast::Horizon, crate::forecast::Score)>,
    #[cfg(feature = "adapt")]
    pub model_versions: Vec<(Text, u64)>,
}

pub(super) struct Share {
    engine: Engine,
    /// The job's, whose values its host may replace.
    rules: Rules,
    judge: Arc<Matcher>,
    sees_input: bool,
    /// Whether its patterns are all that its rules have. If not, it has one.
    is_whole: bool,
    has_failed: bool,
    forwarding: Forwarding,
}

struct Forwarding {
    keep: Arc<Keep>,
    feeds: bool,
    lists_matches: bool,
    /// Of its patterns, in the assignment.
    places: TextMap<u32>,
}

impl Forwarding {
    /// `trigger` gives the row of the input event on which a match is reported, unless a deadline brings it.
    fn to<'a>(
        &'a self,
        outbox: &'a mut Outbox,
        trigger: impl Fn(&Match<'_>) -> Option<u64> + 'a,
    ) -> impl FnMut(Output<'_>) + 'a {
        move |output| {
            let of = |pattern: &str, time, row| Origin {
                moment: Moment { time, row },
                pattern: self.places.get(pattern).copied(),
            };
            let of_match = |found: &Match<'_>| {
                let at_deadline = if found.comes_before_events() { 0 } else { u64::MAX };
                of(found.pattern(), found.time(), trigger(found).unwrap_or(at_deadline))
            };
            let origin = match &output {
                Output::Match(found) => {
                    if self.feeds {
                        outbox.feed(found);
                    }
                    if !self.lists_matches {
                        return;
                    }
                    of_match(found)
                }
                Output::Expired(found) | Output::BrokenAssumption(found) => of_match(found),
                Output::SetAside(key) => of(&key.pattern, key.time, 0),
                Output::Error(error) => {
                    return outbox.fail(Ending::AFTER_ROUND, Fault::Other(error.to_string()));
                }
                // Rounds are in order, unless a file is rewritten between the two passes over it.
                Output::Late(event) | Output::Leap(event) => {
                    let moment = Moment::of_event((&**event).into());
                    let fault = Fault::Other(format!("the input changed while it was read, at row {}", moment.row));
                    return outbox.fail(Ending::Before(moment), fault);
                }
                #[cfg(feature = "forecast")]
                Output::Forecast(forecast) => of(forecast.pattern(), forecast.time(), forecast.row()),
                #[cfg(feature = "adapt")]
                Output::Adaptation(entry) => of("", entry.time(), 0),
            };
            (self.keep)(output, origin, outbox);
        }
    }
}

impl Share {
    pub fn new(job: &SharedJob, assignment: &Assignment<'_>) -> Result<Self, Fault> {
        let &Assignment { patterns, feeds, start, keys, keeps_totals } = assignment;
        let mut builder = job.builder.clone().max_delay(Span::ZERO).max_jump(Span::MAX).drop_unused_state(true);
        let lists_matches = !builder.options.is_count_only();
        let all = |rules: &Rules| rules.patterns().iter().chain(rules.assumptions()).cloned().collect::<Vec<_>>();
        if patterns.len() < all(&builder.rules).len() {
            builder.rules = builder.rules.subset(&patterns.iter().map(Text::as_str).collect::<Vec<_>>());
            builder.features.keep_only(patterns);
        }
        let builder = builder.count_only(!lists_matches && !feeds);
        let mut engine =
            if let Some(start) = start { builder.restore(start) } else { builder.build() }.map_err(fault)?;
        let Pipeline { matcher, observers, .. } = &mut engine.pipeline;
        // A subset brings along the patterns that it is built on, which run elsewhere.
        let mut own = all(&engine.rules);
        let is_whole = own.len() == patterns.len();
        if !is_whole {
            own.retain(|pattern| patterns.contains(&pattern.name));
            let fields = engine.rules.fields().into_iter().map(|field| field.name).collect();
            matcher.set_operators(Operators { fields, ..Operators::of_patterns(&own, &engine.options) });
        }
        if let Some(keys) = keys.filter(|_| start.is_some()) {
            for (pattern, ids) in matcher.keep_keys(keys, keeps_totals).ok_or_else(undividable)? {
                observers.all.iter_mut().for_each(|observer| observer.drop_keys(&pattern, &ids, keeps_totals));
            }
        }
        if feeds {
            matcher.take_losses();
        }
        let sees_input = own.iter().any(|pattern| pattern.sees_input);
        let mut places = TextMap::default();
        patterns.iter().zip(0..).for_each(|(name, place)| places.insert(name, place));
        let forwarding = Forwarding { keep: Arc::clone(&job.keep), feeds, lists_matches, places };
        let (rules, judge) = (job.builder.rules.clone(), Arc::clone(&job.judge));
        Ok(Self { engine, rules, judge, sees_input, is_whole, has_failed: false, forwarding })
    }

    /// Goes on without a pattern that is at a limit, in case the host does. Once it has failed it takes no more input
    /// events, but one thread would still take the matches that follow from the last.
    fn fail(&mut self, ending: Ending, error: Error, outbox: &mut Outbox) {
        if !self.has_failed {
            let fault = fault(error);
            let goes_on =
                matches!(&fault, Fault::Limit(_, Some(pattern)) if self.is_whole && self.engine.stop_pattern(pattern));
            self.has_failed = !goes_on;
            outbox.fail(ending, fault);
        }
    }

    fn fail_at_deadline(&mut self, error: Error, outbox: &mut Outbox) {
        self.fail(Ending::After(Moment::of_deadline(self.engine.pipeline.matcher.clock())), error, outbox);
    }
}

impl Evaluator for Share {
    fn start_round(&mut self) {
        self.engine.rules.variables().follow(self.rules.variables());
    }

    fn push(&mut self, batch: &Batch, mut range: Range<usize>, outbox: &mut Outbox) {
        while !self.has_failed {
            let (start, first_row) = (range.start, self.engine.pipeline.matcher.next_row());
            let trigger = |found: &Match<'_>| match found.trigger() {
                Some(row) => batch.row(start + (row - first_row) as usize),
                // An uncertain match does not know, but mostly comes with its last event.
                None if found.probability().is_some() && found.events().last()?.time() == found.time() => {
                    found.rows().into_iter().max()
                }
                None => None,
            };
            let pushed = self.engine.push_range(batch, range.clone(), self.forwarding.to(outbox, trigger));
            let Err(error) = pushed else { return };
            let Error::Refused(refused) = &error else { return self.fail_at_deadline(error, outbox) };
            let (event, moment) = (refused.event(), Moment::of_event(refused.event().into()));
            let is_shared = |pattern: &Text| self.judge.concerns_others(event, pattern);
            let is_taken = refused.was_taken()
                || matches!(refused.cause(), MatchError::Limit { pattern: Some(pattern), .. } if is_shared(pattern));
            range.start = refused.index().map_or(range.end, |index| index + 1);
            self.fail(if is_taken { Ending::After(moment) } else { Ending::Before(moment) }, error, outbox);
        }
    }

    fn has_failed(&self) -> bool {
        self.has_failed
    }

    fn push_feed(&mut self, feed: Feed, moment: Moment, outbox: &mut Outbox) {
        // Deadlines come first, so that what they lead to is not put down to the match.
        self.advance_to(feed.time(), outbox);
        let Pipeline { matcher, observers, .. } = &mut self.engine.pipeline;
        let pushed =
            matcher.push_feed(feed, &mut observers.sink(&mut self.forwarding.to(outbox, |_| Some(moment.row))));
        if let Err(error) = pushed {
            self.fail(Ending::After(moment), Error::limit(error), outbox);
        }
    }

    fn take_losses(&mut self) -> Vec<Feed> {
        self.engine.pipeline.matcher.take_losses()
    }

    fn advance_to(&mut self, time: Time, outbox: &mut Outbox) {
        let goal = self.engine.pipeline.promise(time);
        loop {
            let Err(error) = self.engine.pipeline.reach(goal, &mut self.forwarding.to(outbox, |_| None)) else {
                return;
            };
            self.fail_at_deadline(error, outbox);
        }
    }

    fn end(&mut self, closes: bool, outbox: &mut Outbox) {
        while !self.has_failed {
            let Err(error) = self.engine.end(closes, self.forwarding.to(outbox, |_| None)) else { return };
            self.fail_at_deadline(error, outbox);
        }
    }

    fn timers_set(&self) -> u64 {
        self.engine.pipeline.matcher.timers_set()
    }

    fn next_timer(&self) -> Option<(Time, u64)> {
        self.engine.pipeline.matcher.next_timer()
    }

    fn fire_next_timer(&mut self, outbox: &mut Outbox) {
        let Pipeline { matcher, observers, .. } = &mut self.engine.pipeline;
        let fired = matcher.fire_next_timer(&mut observers.sink(&mut self.forwarding.to(outbox, |_| None)));
        if let Err(error) = fired {
            self.fail_at_deadline(Error::limit(error), outbox);
        }
    }

    fn tally(&self) -> Result<Vec<u8>, Fault> {
        let engine = &self.engine;
        let tally = Tally {
            statistics: engine.statistics(),
            unseen: self.sees_input.then(|| engine.unseen()),
            clock: engine.watermark(),
            #[cfg(feature = "forecast")]
            scores: (engine.models().zip(engine.scores()))
                .map(|(model, score)| (model.task().pattern().into(), model.task().horizon(), score))
                .collect(),
            #[cfg(feature = "adapt")]
            model_versions: (engine.models().map(|model| model.task().pattern()))
                .filter_map(|pattern| Some((pattern.into(), engine.model_version(pattern)?)))
                .collect(),
        };
        TALLY.seal(&tally).map_err(fault)
    }

    fn save(&self) -> Result<Vec<u8>, Fault> {
        self.engine.snapshot().map_err(fault)
    }
}
