//! Engines as the evaluators of a job on workers.

use std::{ops::Range, sync::Arc};

use cep_cluster::workers::{Evaluator, Fault, Job, Outbox};
use cep_core::envelope::Format;
use cep_runtime::{Matcher, Operators, Sink};
use serde::{Deserialize, Serialize};

use super::{Engine, EngineBuilder, pipeline::Pipeline};
use crate::{Batch, Error, Event, Limits, MatchError, Output, Rules, Span, Statistics, Text, Time, Unseen};

pub(crate) const TALLY: Format = Format::new("tally", 1);

/// Turns an output into a record, if the host wants it.
pub(crate) type Keep = dyn Fn(Output<'_>, (Time, u64), &mut Outbox) + Send + Sync;

pub(crate) struct SharedJob {
    builder: EngineBuilder,
    /// Has all of the rules, and only checks events.
    judge: Matcher,
    closes: bool,
    adapts: bool,
    fingerprint: Vec<u8>,
    keep: Arc<Keep>,
}

impl SharedJob {
    pub fn new(builder: &EngineBuilder, closes: bool, label: &str, keep: Arc<Keep>) -> Result<Self, Error> {
        let (engine, EngineBuilder { rules, options, features, .. }) = (builder.clone().build()?, builder);
        let adapts = engine.pipeline.observers.due() != Time::MAX;
        let patterns = rules.patterns().iter().chain(rules.assumptions());
        let patterns: Vec<_> = patterns.map(|pattern| (&pattern.name, &pattern.fingerprint)).collect();
        let settings =
            format!("{:?}", (patterns, rules.declarations(), options, features.describe(), closes, adapts, label));
        // A checksum over bytes that end with their own would not depend on them.
        let models = engine.pipeline.observers.all.first().map(|observer| observer.save()).transpose()?;
        let mut fingerprint = [settings.into_bytes(), models.unwrap_or_default()].concat();
        fingerprint.reverse();
        let judge = engine.pipeline.matcher;
        Ok(Self { builder: builder.clone(), judge, closes, adapts, fingerprint, keep })
    }
}

impl Job for SharedJob {
    fn rules(&self) -> &Rules {
        &self.builder.rules
    }

    fn max_delay(&self) -> Span {
        self.builder.max_delay.unwrap_or_default()
    }

    fn limits(&self) -> &Limits {
        self.builder.options.bounds()
    }

    fn closes(&self) -> bool {
        self.closes
    }

    fn indivisible(&self) -> Option<&str> {
        self.adapts.then_some("adaptation learns from all the keys at once")
    }

    fn fingerprint(&self) -> &[u8] {
        &self.fingerprint
    }

    fn first_refused(&self, batch: &Batch, from: usize) -> Option<(usize, MatchError)> {
        self.judge.first_refused(batch, from..batch.len())
    }

    fn evaluator(&self, patterns: &[Text], feeds: bool) -> Result<Box<dyn Evaluator>, Fault> {
        let mut builder = self.builder.clone().max_delay(Span::ZERO).max_jump(Span::MAX);
        let lists_matches = !builder.options.is_count_only();
        let all = |rules: &Rules| rules.patterns().iter().chain(rules.assumptions()).cloned().collect::<Vec<_>>();
        if patterns.len() < all(&builder.rules).len() {
            builder.rules = builder.rules.subset(&patterns.iter().map(Text::as_str).collect::<Vec<_>>());
            builder.features.keep_only(patterns);
        }
        let mut engine = builder.count_only(!lists_matches && !feeds).build().map_err(fault)?;
        // A subset brings along the patterns that it is built on, which run elsewhere.
        let mut own = all(&engine.rules);
        if own.len() > patterns.len() {
            own.retain(|pattern| patterns.contains(&pattern.name));
            let fields = engine.rules.fields().into_iter().map(|field| field.name).collect();
            engine
                .pipeline
                .matcher
                .set_operators(Operators { fields, ..Operators::of_patterns(&own, &engine.options) });
        }
        let sees_input = own.iter().any(|pattern| pattern.sees_input);
        Ok(Box::new(Share {
            engine,
            sees_input,
            forwarding: Forwarding { keep: Arc::clone(&self.keep), feeds, lists_matches },
        }))
    }
}

fn fault(error: impl Into<Error>) -> Fault {
    let error = error.into();
    let is_limit = match &error {
        Error::Refused(refused) => matches!(refused.cause(), MatchError::Limit { .. }),
        other => matches!(other, Error::Limit(_)),
    };
    if is_limit { Fault::Limit(error.to_string()) } else { Fault::Other(error.to_string()) }
}

/// An engine with some of the patterns and some of the keys.
struct Share {
    engine: Engine,
    sees_input: bool,
    forwarding: Forwarding,
}

struct Forwarding {
    keep: Arc<Keep>,
    feeds: bool,
    lists_matches: bool,
}

impl Forwarding {
    fn to<'a>(&'a self, outbox: &'a mut Outbox) -> impl FnMut(Output<'_>) + 'a {
        move |output| {
            let order = match &output {
                Output::Match(found) => {
                    if self.feeds {
                        outbox.feed(found);
                    }
                    if !self.lists_matches {
                        return;
                    }
                    (found.time(), 0)
                }
                Output::Expired(found) | Output::BrokenAssumption(found) => (found.time(), 0),
                Output::SetAside(key) => (key.time, 0),
                Output::Error(error) => return outbox.fail(Fault::Other(error.to_string())),
                // Rounds are in order, unless a file is rewritten between the two passes over it.
                Output::Late(event) | Output::Leap(event) => {
                    return outbox.fail(Fault::Other(format!(
                        "the input changed while it was read, at row {}",
                        event.row().unwrap_or_default()
                    )));
                }
                #[cfg(feature = "forecast")]
                Output::Forecast(forecast) => (forecast.time(), forecast.row()),
                #[cfg(feature = "adapt")]
                Output::Adaptation(entry) => (entry.time(), 0),
            };
            (self.keep)(output, order, outbox);
        }
    }
}

impl Share {
    fn drive(
        &mut self,
        outbox: &mut Outbox,
        call: impl FnOnce(&mut Matcher, &mut dyn Sink) -> Result<(), MatchError>,
    ) -> Result<(), Fault> {
        let Pipeline { matcher, observers, .. } = &mut self.engine.pipeline;
        call(matcher, &mut observers.sink(&mut self.forwarding.to(outbox))).map_err(Error::limit).map_err(fault)
    }
}

impl Evaluator for Share {
    fn push(&mut self, batch: &Batch, range: Range<usize>, outbox: &mut Outbox) -> Result<(), Fault> {
        self.engine.push_range(batch, range, self.forwarding.to(outbox)).map_err(fault)
    }

    fn push_match(&mut self, event: Event, outbox: &mut Outbox) -> Result<(), Fault> {
        self.drive(outbox, |matcher, sink| matcher.push_match(event, sink))
    }

    fn advance_to(&mut self, time: Time, outbox: &mut Outbox) -> Result<(), Fault> {
        let goal = self.engine.pipeline.promise(time);
        self.engine.pipeline.reach(goal, &mut self.forwarding.to(outbox)).map_err(fault)
    }

    fn end(&mut self, closes: bool, outbox: &mut Outbox) -> Result<(), Fault> {
        self.engine.end(closes, self.forwarding.to(outbox)).map_err(fault)
    }

    fn timers_set(&self) -> u64 {
        self.engine.pipeline.matcher.timers_set()
    }

    fn next_timer(&self) -> Option<(Time, u64)> {
        self.engine.pipeline.matcher.next_timer()
    }

    fn fire_next_timer(&mut self, outbox: &mut Outbox) -> Result<(), Fault> {
        self.drive(outbox, Matcher::fire_next_timer)
    }

    fn tally(&self) -> Result<Vec<u8>, Fault> {
        let engine = &self.engine;
        let tally = Tally {
            statistics: engine.statistics(),
            unseen: self.sees_input.then(|| engine.unseen()),
            #[cfg(feature = "forecast")]
            scores: (engine.models().map(|model| model.task().pattern()))
                .filter_map(|pattern| Some((pattern.into(), engine.score(pattern)?)))
                .collect(),
        };
        TALLY.seal(&tally).map_err(fault)
    }
}

/// The figures of one evaluator.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tally {
    pub statistics: Vec<Statistics>,
    /// None if it sees only matches.
    pub unseen: Option<Unseen>,
    #[cfg(feature = "forecast")]
    pub scores: Vec<(Text, crate::forecast::Score)>,
}
