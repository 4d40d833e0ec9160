//! The first part of an engine's pipeline, which the thread that reads for the workers runs for them all.

use cep_cluster::workers::{ClusterError, Fault, Intake, Reject, SavedStage};

use super::{SharedJob, fault, merge::merge};
use crate::{
    Batch, EngineBuilder, Error, Event, EventRef, MatchError, Output, Span, Text, Time,
    engine::{
        observer::Observers,
        pipeline::{Leaps, Pipeline},
        snapshot::Snapshot,
    },
};

pub(super) struct Front {
    builder: EngineBuilder,
    /// Its matcher only checks events.
    pipeline: Pipeline,
    next_row: u64,
    /// Late events and leaps, each with the reason. As in a driver, the source hears of them after their batch.
    handed_back: Vec<(Event, String)>,
}

fn noting(handed_back: &mut Vec<(Event, String)>) -> impl FnMut(Output<'_>) {
    |output| handed_back.extend(output.handed_back())
}

impl Front {
    pub fn new(job: &SharedJob) -> Self {
        let (reorder, leap, next_row) = job.front.clone();
        let leaps = Leaps::new(job.builder.max_jump, leap);
        let pipeline = Pipeline::new(reorder, (*job.judge).clone(), Observers { all: Vec::new() }, leaps);
        Self { builder: job.builder.clone(), pipeline, next_row, handed_back: Vec::new() }
    }

    fn holds_back(&self) -> bool {
        self.pipeline.reorder.max_delay() > Span::ZERO || !self.pipeline.reorder.is_empty()
    }

    fn hold(&mut self, event: EventRef<'_>, ready: &mut Batch, reject: &mut Reject<'_>) -> Result<(), ClusterError> {
        let held = self.pipeline.enqueue(event, &mut noting(&mut self.handed_back));
        self.let_out(ready);
        match held {
            Err(Error::Refused(refused)) if !matches!(refused.cause(), MatchError::Limit { .. }) => {
                reject(refused.event(), &refused.cause().to_string()).map_err(ClusterError::Host)
            }
            held => held.map_err(|error| fault(error).into()),
        }
    }

    fn let_out(&mut self, ready: &mut Batch) {
        while let Some(event) = self.pipeline.reorder.pop() {
            ready.push(event);
        }
    }

    fn hand_back(&mut self, reject: &mut Reject<'_>) -> Result<(), ClusterError> {
        self.handed_back.drain(..).try_for_each(|(event, reason)| reject(&event, &reason)).map_err(ClusterError::Host)
    }
}

impl Intake for Front {
    fn needs_all_events(&self) -> Option<&str> {
        if self.holds_back() {
            Some("events are held back for the max delay")
        } else {
            (self.watermark() > Time::MIN || self.pipeline.leaps.waiting.is_some()).then_some("it continues a stream")
        }
    }

    fn admit(&mut self, batch: &mut Batch, ready: &mut Batch, reject: &mut Reject<'_>) -> Result<(), ClusterError> {
        let (events, first_row) = (batch.len(), self.next_row);
        self.pass(events as u64);
        if (0..events).any(|index| batch.row(index).is_none()) {
            let rows = (0..events).map(|index| batch.row(index).unwrap_or(first_row + index as u64)).collect();
            *batch = std::mem::take(batch).with_rows(rows).map_err(|error| ClusterError::Failed(error.to_string()))?;
        }
        if let Some((&first, &last)) = batch.times().first().zip(batch.times().last())
            && !self.holds_back()
            && first >= self.watermark()
            && last <= self.pipeline.leaps.ceiling
            && batch.times().is_sorted()
            && self.pipeline.matcher.first_refused(batch, 0..events).is_none()
        {
            self.pipeline.reorder.advance_to(last);
            *ready = std::mem::take(batch);
            return Ok(());
        }
        let all = std::mem::take(batch);
        let held = all.iter().enumerate().try_for_each(|(index, event)| {
            self.hold(event, ready, reject).inspect_err(|error| {
                // With a higher limit, the next run can take it.
                *batch = all.select(index + usize::from(!matches!(error, ClusterError::Limit(_)))..events);
            })
        });
        self.hand_back(reject).and(held)
    }

    fn release(&mut self, time: Option<Time>, ready: &mut Batch, reject: &mut Reject<'_>) -> Result<(), ClusterError> {
        if let Some(time) = time {
            self.pipeline.promise(time);
        } else {
            self.pipeline.end(false);
            self.pipeline.refuse_leap(&mut noting(&mut self.handed_back));
        }
        self.let_out(ready);
        self.hand_back(reject)
    }

    fn stop_pattern(&mut self, pattern: &Text) -> Option<Vec<Text>> {
        let mut engine = self.builder.clone().build().ok()?;
        engine.stop_pattern(pattern).then_some(())?;
        let before = std::mem::replace(&mut self.builder.rules, engine.rules);
        self.pipeline.matcher = engine.pipeline.matcher;
        let names = before.patterns().iter().chain(before.assumptions()).map(|pattern| pattern.name.clone());
        Some(names.filter(|name| self.pipeline.matcher.operators().all(|it| it.pattern().name != *name)).collect())
    }

    fn pass(&mut self, events: u64) {
        self.next_row += events;
    }

    fn watermark(&self) -> Time {
        self.pipeline.reorder.watermark()
    }

    fn snapshot(&self, stages: Vec<SavedStage<'_>>) -> Result<Vec<u8>, Fault> {
        let (reorder, leap) = (self.pipeline.reorder.clone(), self.pipeline.leaps.waiting.clone());
        let mut snapshot = merge(&self.builder, &self.pipeline.matcher, stages)?;
        snapshot.matcher.number_from(self.next_row - reorder.len() as u64 - u64::from(leap.is_some()));
        Snapshot { reorder, leap, ..snapshot }.to_bytes().map_err(fault)
    }
}
