//! The calling thread of process 0: it reads an input that the workers cannot, and delivers the results.

use std::sync::mpsc::Receiver;

use cep_core::{Batch, EventRef, ReorderBuffer, Span, Text, Time};
use cep_io::Reject;
use cep_runtime::Limit;

use super::{
    ClusterError, Deliver, Job, JobInput, Round, Totals,
    parcel::{Parcel, ParcelBody, PieceReport, StageResults, Tick},
    plan::StagePlan,
    worker::{ROUNDS_AHEAD, WorkerHandle, WorkerReport},
};

/// After a batch of fewer events the source may well make the driver wait, so the results come first.
const FULL_BATCH: usize = 1024;

pub(super) struct Driver<'a, 'd, I> {
    job: &'a dyn Job,
    plan: &'a StagePlan,
    peers: usize,
    workers: Vec<WorkerHandle>,
    reports: Receiver<WorkerReport>,
    source: &'a mut I,
    deliver: &'a mut Deliver<'d>,
    reorder: ReorderBuffer,
    begun: Round,
    delivered: Round,
    has_ended: bool,
    totals: Totals,
}

/// Stands in for the job's outcome, which is why the workers have gone.
fn abandoned() -> ClusterError {
    ClusterError::Failed("the workers stopped before the end of the input".into())
}

impl<'a, 'd, I: JobInput> Driver<'a, 'd, I> {
    pub fn new(
        job: &'a dyn Job,
        plan: &'a StagePlan,
        peers: usize,
        workers: Vec<WorkerHandle>,
        reports: Receiver<WorkerReport>,
        source: &'a mut I,
        deliver: &'a mut Deliver<'d>,
    ) -> Self {
        let (reorder, totals) = (ReorderBuffer::new(job.max_delay()), Totals::default());
        Self {
            job,
            plan,
            peers,
            workers,
            reports,
            source,
            deliver,
            reorder,
            begun: 0,
            delivered: 0,
            has_ended: false,
            totals,
        }
    }

    pub fn run(mut self) -> Result<Totals, ClusterError> {
        if let WorkerReport::Whole(why) = self.reports.recv().map_err(|_| abandoned())? {
            if let Some(why) = why.filter(|_| self.peers > 1) {
                self.source.note(format!("one thread reads the input for all the workers, as {why}"));
            }
            self.read()?;
        }
        while !self.has_ended {
            self.deliver_round()?;
        }
        // Each evaluator has signed off, so no part of the results can be missing.
        let evaluators: usize = self.plan.stages.iter().map(|stage| stage.workers(self.peers)).sum();
        if self.totals.tallies.len() == evaluators { Ok(self.totals) } else { Err(abandoned()) }
    }

    fn read(&mut self) -> Result<(), ClusterError> {
        let mut clock = Time::MIN;
        loop {
            let mut ready = Batch::default();
            let read = self.source.next_batch().map_err(|error| ClusterError::Host(error.into()));
            let read = read.and_then(|batch| batch.map(|it| self.admit(it, &mut ready)).transpose());
            if let (Ok(None), Some(newest)) = (&read, self.reorder.newest()) {
                self.reorder.advance_to(newest);
            }
            while let Some(event) = self.reorder.pop() {
                ready.push(event);
            }
            if !ready.is_empty() || self.reorder.watermark() > clock {
                clock = self.reorder.watermark();
                self.begin(vec![ready], Tick::Clock(clock));
            }
            let is_busy = matches!(read, Ok(Some(events)) if events >= FULL_BATCH);
            while self.begun - self.delivered > if is_busy { ROUNDS_AHEAD * self.workers.len() as Round } else { 0 } {
                self.deliver_round()?;
            }
            match read? {
                None => break,
                // On a quiet source, this is the only sign that the job has failed.
                Some(0) if self.reports.try_recv().is_err_and(|why| why != std::sync::mpsc::TryRecvError::Empty) => {
                    return Err(abandoned());
                }
                Some(_) => {}
            }
        }
        self.begin(Vec::new(), Tick::End);
        Ok(())
    }

    fn begin(&mut self, batches: Vec<Batch>, tick: Tick) {
        self.workers[self.begun as usize % self.workers.len()].send(batches, tick);
        self.begun += 1;
    }

    /// Numbers and checks a batch as one engine would. Those that nothing can come before go to `ready`.
    /// Returns how many there were.
    fn admit(&mut self, mut batch: Batch, ready: &mut Batch) -> Result<usize, ClusterError> {
        let (times, first_row) = (batch.times(), self.totals.events + 1);
        let Some((&first, &last)) = times.first().zip(times.last()) else {
            self.source.clock().into_iter().for_each(|now| self.reorder.advance_to(now));
            return Ok(0);
        };
        let is_in_order =
            self.reorder.max_delay() == Span::ZERO && first >= self.reorder.watermark() && times.is_sorted();
        let events = batch.len();
        self.totals.events += events as u64;
        if (0..events).any(|index| batch.row(index).is_none()) {
            let rows = (0..events).map(|index| batch.row(index).unwrap_or(first_row + index as u64)).collect();
            batch = batch.with_rows(rows).map_err(|error| ClusterError::Failed(error.to_string()))?;
        }
        let mut refused = self.job.first_refused(&batch, 0);
        if is_in_order && refused.is_none() {
            self.reorder.advance_to(last);
            *ready = batch;
            return Ok(events);
        }
        for (index, event) in batch.iter().enumerate() {
            let cause = refused.take_if(|(at, _)| *at == index).map(|(_, cause)| cause);
            if cause.is_some() {
                refused = self.job.first_refused(&batch, index + 1);
            }
            match cause.filter(|_| event.time() >= self.reorder.watermark()) {
                Some(cause) => self.source.reject(&event.to_event(), &cause.to_string()).map_err(ClusterError::Host)?,
                None => self.hold(event, ready)?,
            }
        }
        Ok(events)
    }

    /// Puts an event in the reorder buffer, and moves those that it lets out to `ready`.
    fn hold(&mut self, event: EventRef<'_>, ready: &mut Batch) -> Result<(), ClusterError> {
        if !self.reorder.push(event, 0) {
            let late = event.to_event();
            return self.source.reject(&late, &Reject::why_late(&late)).map_err(ClusterError::Host);
        }
        while let Some(event) = self.reorder.pop() {
            ready.push(event);
        }
        let (limits, row) = (self.job.limits(), event.row().unwrap_or_default());
        if self.reorder.len() <= limits.get(Limit::HeldEvents) {
            return Ok(());
        }
        let cause = limits.error(Limit::HeldEvents, &Text::default(), self.reorder.len() - 1);
        Err(ClusterError::Limit(format!("row {row}: {cause}")))
    }

    /// Waits for the next round, and hands over its results. They come before any error in it.
    fn deliver_round(&mut self) -> Result<(), ClusterError> {
        let Ok(WorkerReport::Round(parcels)) = self.reports.recv() else { return Err(abandoned()) };
        let (mut findings, mut reading) = (Vec::new(), None);
        for Parcel { body, .. } in parcels {
            match body {
                ParcelBody::Tick(tick) => self.has_ended = tick == Tick::End,
                ParcelBody::Findings(found) => findings.push(*found),
                ParcelBody::Reading(read) => reading = Some(*read),
                ParcelBody::Events { .. } | ParcelBody::Matches { .. } | ParcelBody::Survey { .. } => {}
            }
        }
        self.delivered += 1;
        findings.sort_by_key(|found| (found.stage, found.worker));
        (self.deliver)(&in_order(&findings)).map_err(ClusterError::Host)?;
        for StageResults { stage, fault, tally, .. } in findings {
            fault.map_or(Ok(()), Err)?;
            self.totals.tallies.extend(tally.map(|tally| (self.plan.stages[stage].patterns.clone(), tally)));
        }
        let Some(PieceReport { events, refused, remarks }) = reading else { return Ok(()) };
        self.totals.events += events;
        let rejected = refused.iter().try_for_each(|(event, reason)| self.source.reject(event, reason));
        rejected.and_then(|()| self.source.report_remarks(remarks)).map_err(ClusterError::Host)
    }
}

fn in_order(findings: &[StageResults]) -> Vec<&[u8]> {
    let mut records = Vec::with_capacity(findings.iter().map(|found| found.records.ends.len()).sum());
    for found in findings {
        let mut start = 0;
        for &(order, end) in &found.records.ends {
            records.push((order, &found.records.bytes[std::mem::replace(&mut start, end)..end]));
        }
    }
    records.sort_by_key(|(order, _)| *order);
    records.into_iter().map(|(_, record)| record).collect()
}
