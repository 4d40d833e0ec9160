//! The calling thread of process 0: it reads an input that the workers cannot, and delivers the results.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{Receiver, TryRecvError},
    },
};

use cep_core::{Batch, Event, Text};
use cep_io::pieces::{PieceStart, Pieces};

use super::{
    ClusterError, Ending, Host, Intake, Job, JobInput, Moment, Next, Origin, Round, SavedStage, Totals,
    ending::Setback,
    parcel::{Parcel, ParcelBody, PieceReport, Request, StageResults},
    plan::StagePlan,
    stage::timer_order,
    worker::{ROUNDS_AHEAD, WorkerHandle, WorkerReport},
};

/// After a batch of fewer events the source may well make the driver wait, so the results come first.
const FULL_BATCH: usize = 1024;

/// The driver's ties to the workers.
pub(super) struct Crew {
    /// How many there are in all the processes.
    pub peers: usize,
    pub own: Vec<WorkerHandle>,
    pub reports: Receiver<WorkerReport>,
    pub request: Arc<Mutex<Request>>,
}

pub(super) struct Driver<'a, I> {
    job: &'a dyn Job,
    plan: &'a StagePlan,
    crew: Crew,
    intake: Box<dyn Intake>,
    source: &'a mut I,
    host: &'a mut dyn Host<I>,
    /// The events of the rounds that it has begun and not delivered.
    under_way: VecDeque<Batch>,
    delivered: Round,
    /// Whether no event will be taken after the next save, other than to close.
    is_last: bool,
    totals: Totals,
}

/// Stands in for the job's outcome, which is why the workers have gone.
fn abandoned() -> ClusterError {
    ClusterError::Failed("the workers stopped before the end of the input".into())
}

impl<'a, I: JobInput> Driver<'a, I> {
    pub fn new(
        (job, plan): (&'a dyn Job, &'a StagePlan),
        crew: Crew,
        intake: Box<dyn Intake>,
        source: &'a mut I,
        host: &'a mut dyn Host<I>,
    ) -> Self {
        let (under_way, totals) = (VecDeque::new(), Totals::default());
        Self { job, plan, crew, intake, source, host, under_way, delivered: 0, is_last: false, totals }
    }

    pub fn run(mut self) -> Result<Totals, ClusterError> {
        match self.crew.reports.recv().map_err(|_| abandoned())? {
            WorkerReport::Spread(pieces, starts) => self.follow_pieces(&pieces, &starts)?,
            WorkerReport::Whole(why) => {
                if let Some(why) = why.filter(|_| self.crew.peers > 1) {
                    self.source.note(format!("one thread reads the input for all the workers, as {why}"));
                }
                self.read()?;
            }
            WorkerReport::Round(_) => return Err(abandoned()),
        }
        Ok(self.totals)
    }

    fn is_resumable(&self) -> bool {
        self.job.start().is_some()
    }

    /// Tells the host of more events, and says what it wants.
    fn ask_host(&mut self, events: usize) -> Result<Request, ClusterError> {
        let next = self.host.next(self.source, events).map_err(ClusterError::Host)?;
        self.totals.is_stopped |= next == Next::Stop;
        self.is_last |= self.totals.is_stopped;
        Ok(match next {
            _ if (self.is_last || next == Next::Save) && self.is_resumable() => Request::Save,
            _ if self.totals.is_stopped => Request::Finish,
            Next::GoOn => Request::Nothing,
            _ => Request::Tally,
        })
    }

    /// Whether the end of the input is only a pause.
    fn pauses(&self) -> bool {
        self.is_resumable() && (self.totals.is_stopped || !self.job.closes())
    }

    /// Delivers the rounds that the workers begin themselves. They are a few ahead, so a request is met that much later.
    fn follow_pieces(&mut self, pieces: &Pieces, starts: &[PieceStart]) -> Result<(), ClusterError> {
        let mut asked = Request::Nothing;
        for (piece, start) in starts.iter().enumerate() {
            let before = self.totals.events;
            if self.deliver_round(|| pieces.read(piece, start).batches)? >= asked {
                if self.totals.is_stopped {
                    return Ok(());
                }
                asked = Request::Nothing;
            }
            let request = self.ask_host((self.totals.events - before) as usize)?;
            if request > asked {
                asked = request;
                *self.crew.request.lock().unwrap_or_else(PoisonError::into_inner) = request;
            }
        }
        // The end has come before the stop.
        (self.is_last, self.totals.is_stopped) = (true, false);
        self.deliver_round(Vec::new)?;
        if !self.pauses() {
            self.deliver_round(Vec::new)?;
        }
        Ok(())
    }

    fn read(&mut self) -> Result<(), ClusterError> {
        while !self.is_last {
            let events = self.take_batch(true)?;
            self.is_last = events.is_none();
            let request = self.ask_host(events.unwrap_or(0)).or_else(|error| self.catch_up(0).and(Err(error)))?;
            if matches!(request, Request::Tally | Request::Save) {
                self.begin(Batch::default(), request);
                self.catch_up(0)?;
            }
        }
        if self.pauses() {
            return Ok(());
        }
        let closes = self.job.closes() && !self.totals.is_stopped;
        if closes && self.source.close() {
            while self.take_batch(false)?.is_some() {}
        }
        let mut rest = Batch::default();
        let released = self.intake.release(None, &mut rest, &mut |event, reason| self.source.reject(event, reason));
        self.begin(rest, Request::ending(closes));
        self.catch_up(0).and(released)
    }

    /// Begins a round with the source's next batch, and says how many events that had.
    fn take_batch(&mut self, may_save: bool) -> Result<Option<usize>, ClusterError> {
        let (clock, mut batch, mut ready) = (self.intake.watermark(), Batch::default(), Batch::default());
        let read = self.source.next_batch().map_err(|error| ClusterError::Host(error.into()));
        let read = read.and_then(|read| {
            let Some(read) = read else { return Ok(None) };
            let events = read.len();
            batch = read;
            self.totals.events += events as u64;
            let now = (events == 0).then(|| self.source.clock()).flatten();
            let reject = &mut |event: &Event, reason: &str| self.source.reject(event, reason);
            match now {
                Some(_) => self.intake.release(now, &mut ready, reject)?,
                None => self.intake.admit(&mut batch, &mut ready, reject)?,
            }
            Ok(Some(events))
        });
        if !ready.is_empty() || self.intake.watermark() > clock {
            self.begin(ready, Request::Nothing);
        }
        let is_busy = matches!(read, Ok(Some(events)) if events >= FULL_BATCH);
        self.catch_up(if is_busy { ROUNDS_AHEAD as usize * self.crew.own.len() } else { 0 })?;
        match read {
            // On a quiet source, this is the only sign that the job has failed.
            Ok(Some(0)) if self.crew.reports.try_recv().is_err_and(|why| why != TryRecvError::Empty) => {
                Err(abandoned())
            }
            Err(error) if may_save && self.is_resumable() && self.host.salvage(self.source, batch) => {
                self.is_last = true;
                self.begin(Batch::default(), Request::Save);
                if let Err(second) = self.catch_up(0) {
                    self.source.note(format!("what was read could not be saved: {second}"));
                }
                Err(error)
            }
            read => read,
        }
    }

    fn begin(&mut self, events: Batch, request: Request) {
        let round = self.delivered as usize + self.under_way.len();
        let batches = if events.is_empty() { Vec::new() } else { vec![events.clone()] };
        self.crew.own[round % self.crew.own.len()].send(batches, request.at(self.intake.watermark()));
        self.under_way.push_back(events);
    }

    /// Delivers rounds until no more than so many are under way.
    fn catch_up(&mut self, ahead: usize) -> Result<(), ClusterError> {
        while self.under_way.len() > ahead {
            let events = self.under_way.pop_front();
            self.deliver_round(|| events.into_iter().collect())?;
        }
        Ok(())
    }

    /// Waits for the next round, hands over its results, and says which request it has met.
    /// Its `events` are needed only if the job ends in it.
    fn deliver_round(&mut self, events: impl FnOnce() -> Vec<Batch>) -> Result<Request, ClusterError> {
        let Ok(WorkerReport::Round(parcels)) = self.crew.reports.recv() else { return Err(abandoned()) };
        let (mut results, mut reading, mut request) = (Vec::new(), None, Request::Nothing);
        for Parcel { body, .. } in parcels {
            match body {
                ParcelBody::Tick(tick) => request = tick.request,
                ParcelBody::Findings(found) => results.push(*found),
                ParcelBody::Reading(read) => reading = Some(*read),
                _ => {}
            }
        }
        self.delivered += 1;
        results.sort_by_key(|found| (found.stage, found.worker));
        let faults = results.iter_mut().flat_map(|found| std::mem::take(&mut found.faults));
        let mut setbacks: Vec<_> = faults.map(Setback::from).collect();
        let rejected = reading.map(|reading| self.take_piece_report(reading, &mut setbacks)).unwrap_or_default();

        let mut records = in_order(self.plan, &results);
        records.retain(|record| !record.is_of(&self.totals.lost));
        let mut outcome = Ok(());
        if !setbacks.is_empty() {
            let batches = events();
            let events = batches.iter().flat_map(Batch::iter).map(Moment::of_event);
            let events: Vec<_> = events.filter(|event| rejected.binary_search(event).is_err()).collect();
            outcome = self.cut_back(&mut records, setbacks, &events);
        }
        let records: Vec<_> = records.into_iter().map(|record| record.bytes).collect();
        self.host.deliver(&records).map_err(ClusterError::Host)?;
        outcome?;

        if request != Request::Nothing {
            self.report(results, request)?;
        }
        Ok(request)
    }

    /// Drops the records that one thread would not have come to, and gives the error at which it would have ended.
    fn cut_back(
        &mut self,
        records: &mut Vec<Record<'_>>,
        mut setbacks: Vec<Setback>,
        events: &[Moment],
    ) -> Result<(), ClusterError> {
        setbacks.sort_by_cached_key(|setback| setback.ending.rank(events));
        for Setback { ending, pattern, error } in setbacks {
            if pattern.as_ref().is_some_and(|pattern| self.totals.lost.contains(pattern)) {
                continue;
            }
            let has_come = ending.has_come(events);
            let lost = pattern.and_then(|pattern| self.intake.stop_pattern(&pattern));
            let Some(lost) = lost.filter(|_| self.host.goes_on_at_limit(&error.to_string())) else {
                records.retain(|record| has_come(record.moment));
                return Err(error);
            };
            records.retain(|record| has_come(record.moment) || !record.is_of(&lost));
            self.totals.lost.extend(lost);
        }
        Ok(())
    }

    /// Tells the source what came up in a piece. Returns the events that it went on without.
    fn take_piece_report(&mut self, report: PieceReport, setbacks: &mut Vec<Setback>) -> Vec<Moment> {
        let PieceReport { events, refused, remarks } = report;
        self.totals.events += events;
        self.intake.pass(events);
        let of_source = |ending, error| Setback { ending, pattern: None, error: ClusterError::Host(error) };
        let mut rejected = Vec::new();
        for (event, reason) in &refused {
            if let Err(error) = self.source.reject(event, reason) {
                setbacks.push(of_source(Ending::Before(Moment::of_event(event.into())), error));
                break;
            }
            rejected.push(Moment::of_event(event.into()));
        }
        // A piece ends at a row that cannot be read.
        let unread = self.source.report_remarks(remarks).err();
        setbacks.extend(unread.map(|error| of_source(Ending::AFTER_ROUND, error)));
        rejected
    }

    /// Gives the host the figures of every evaluator, and their state if that was asked for.
    fn report(&mut self, results: Vec<StageResults>, request: Request) -> Result<(), ClusterError> {
        let stages = &self.plan.stages;
        let mut saved = vec![(Vec::new(), Vec::new()); stages.len()];
        self.totals.tallies.clear();
        for StageResults { stage, tally, saved: share, .. } in results {
            self.totals.tallies.extend(tally.map(|tally| (stages[stage].patterns.clone(), tally)));
            saved[stage].extend(share.map(|share| (share.state, share.timer_causes)));
        }
        // Each evaluator has signed off, so no part of the results can be missing.
        if self.totals.tallies.len() != stages.iter().map(|stage| stage.workers(self.crew.peers)).sum::<usize>() {
            return Err(abandoned());
        }
        let saved = stages.iter().zip(saved).map(|(stage, (shares, causes))| SavedStage {
            patterns: &stage.patterns,
            shares,
            timer_order: timer_order(&causes),
        });
        if request == Request::Save {
            let snapshot = self.intake.snapshot(saved.collect())?;
            self.host.save(self.source, snapshot, self.is_last).map_err(ClusterError::Host)?;
        }
        self.host.report(self.source, &self.totals).map_err(ClusterError::Host)
    }
}

/// An encoded result.
struct Record<'a> {
    moment: Moment,
    pattern: Option<&'a Text>,
    bytes: &'a [u8],
}

impl Record<'_> {
    fn is_of(&self, patterns: &[Text]) -> bool {
        self.pattern.is_some_and(|own| patterns.contains(own))
    }
}

fn in_order<'a>(plan: &'a StagePlan, results: &'a [StageResults]) -> Vec<Record<'a>> {
    let mut records = Vec::with_capacity(results.iter().map(|found| found.records.ends.len()).sum());
    for found in results {
        let mut start = 0;
        for &(Origin { moment, pattern }, end) in &found.records.ends {
            let pattern = pattern.and_then(|place| plan.stages[found.stage].patterns.get(place as usize));
            records.push(Record {
                moment,
                pattern,
                bytes: &found.records.bytes[std::mem::replace(&mut start, end)..end],
            });
        }
    }
    records.sort_by_key(|record| record.moment);
    records
}
