//! The life of one worker: it agrees with the others on how the input is read, and then begins its rounds.

use std::{
    cell::RefCell,
    panic::{self, AssertUnwindSafe},
    rc::Rc,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, Receiver, Sender, SyncSender, TryRecvError},
    },
    thread::{self, JoinHandle, Thread},
    time::{Duration, Instant},
};

use cep_core::{Batch, Time};
use cep_io::pieces::{Piece, PieceStart, Pieces};
use timely::{
    WorkerConfig,
    dataflow::{InputHandleVec, ProbeHandle},
    worker::Worker,
};

use super::{
    ClusterError, Job, Round,
    dataflow::{self, RoundStep},
    network::Connector,
    outcome::OutcomeLatch,
    parcel::{Parcel, ParcelBody, PieceReport, Request, SurveyMessage, Tick},
    plan::StagePlan,
    shares::deal,
};

/// The longest that a worker sleeps without looking for an outcome.
const NAP: Duration = Duration::from_millis(100);
/// How many rounds may be under way for each worker that begins them. It bounds the memory.
pub(super) const ROUNDS_AHEAD: u64 = 3;

/// What worker 0 tells the driver.
pub(super) enum WorkerReport {
    /// The workers read the input themselves, in these pieces.
    Spread(Pieces, Vec<PieceStart>),
    /// The driver must read it, for this reason if that is worth a note.
    Whole(Option<String>),
    /// All that one round has led to.
    Round(Vec<Parcel>),
}

/// Lets the driver give a worker a round to begin.
pub(super) struct WorkerHandle {
    rounds: Sender<(Vec<Batch>, Tick)>,
    thread: Thread,
}

impl WorkerHandle {
    /// If the worker has gone, the job's outcome says why.
    pub fn send(&self, batches: Vec<Batch>, tick: Tick) {
        _ = self.rounds.send((batches, tick));
        self.thread.unpark();
    }
}

#[derive(Default)]
pub(super) struct WorkerPool {
    pub inputs: Vec<WorkerHandle>,
    pub threads: Vec<JoinHandle<()>>,
    /// What the driver asks for. It goes with the next piece that a worker of its process begins.
    pub request: Arc<Mutex<Request>>,
}

/// Starts the workers of this process.
pub(super) fn start(
    allocators: Vec<Connector>,
    job: &Arc<dyn Job>,
    plan: &Arc<StagePlan>,
    pieces: Result<Pieces, Option<String>>,
    latch: &Arc<OutcomeLatch>,
) -> (WorkerPool, Receiver<WorkerReport>) {
    let (mut pool, (reporter, reports)) = (WorkerPool::default(), mpsc::sync_channel(4));
    let (threads, mut reporter) = (allocators.len(), Some(reporter));
    let claims = Arc::<Claims>::default();
    for allocator in allocators {
        let (sender, rounds) = mpsc::channel();
        let duty = Duty {
            job: job.clone(),
            plan: plan.clone(),
            latch: latch.clone(),
            threads,
            rounds,
            claims: claims.clone(),
            request: pool.request.clone(),
        };
        let (pieces, reporter) = (pieces.clone(), reporter.take());
        match thread::Builder::new().name("portent-worker".into()).spawn(move || duty.live(allocator, pieces, reporter))
        {
            Ok(handle) => {
                pool.inputs.push(WorkerHandle { rounds: sender, thread: handle.thread().clone() });
                pool.threads.push(handle);
            }
            Err(error) => latch.fail(&ClusterError::Setup(format!("cannot start a worker: {error}"))),
        }
    }
    (pool, reports)
}

struct Duty {
    job: Arc<dyn Job>,
    plan: Arc<StagePlan>,
    latch: Arc<OutcomeLatch>,
    /// The workers in each process.
    threads: usize,
    rounds: Receiver<(Vec<Batch>, Tick)>,
    claims: Arc<Claims>,
    request: Arc<Mutex<Request>>,
}

/// How many of this process's pieces have been taken in each pass. Processes have pieces in turn, and within one
/// whichever worker is free takes the next, so that a slow worker reads less.
#[derive(Default)]
struct Claims {
    scanned: AtomicUsize,
    read: AtomicUsize,
}

/// The pieces with where each starts, or why the driver must read, if that is worth a note.
type Spread = Result<(Pieces, Vec<PieceStart>), Option<String>>;

/// Why a worker stops early.
enum WorkerStop {
    /// There is an outcome.
    Over,
    Failed(ClusterError),
}

impl Duty {
    fn live(
        self,
        allocator: Connector,
        pieces: Result<Pieces, Option<String>>,
        reporter: Option<SyncSender<WorkerReport>>,
    ) {
        // The worker outlives a panic, which would otherwise spread through timely's queues to its other threads.
        let mut worker = Worker::new(WorkerConfig::default(), allocator(), Some(Instant::now()));
        let reporter = reporter.filter(|_| worker.index() == 0);
        let lived = panic::catch_unwind(AssertUnwindSafe(|| self.work(&mut worker, pieces, reporter.clone())));
        match lived {
            Ok(Ok(()) | Err(WorkerStop::Over)) => {}
            Ok(Err(WorkerStop::Failed(error))) => self.latch.fail(&error),
            Err(_) => self.latch.fail(&ClusterError::Failed(format!("worker {} panicked", worker.index()))),
        }
    }

    /// The piece that is this process's after so many others.
    fn piece(&self, worker: &Worker, claimed: usize) -> usize {
        claimed * (worker.peers() / self.threads) + worker.index() / self.threads
    }

    /// Runs the dataflow for as long as a condition holds.
    fn step_while(&self, worker: &mut Worker, mut condition: impl FnMut(&Worker) -> bool) -> Result<(), WorkerStop> {
        while !self.latch.is_reached() {
            if !condition(worker) {
                return Ok(());
            }
            worker.step_or_park(Some(NAP));
        }
        Err(WorkerStop::Over)
    }

    fn work(
        &self,
        worker: &mut Worker,
        pieces: Result<Pieces, Option<String>>,
        reporter: Option<SyncSender<WorkerReport>>,
    ) -> Result<(), WorkerStop> {
        let (index, peers) = (worker.index(), worker.peers());
        // If the driver has hung up, there is an outcome.
        let report = move |report| reporter.iter().zip([report]).for_each(|(driver, report)| _ = driver.send(report));
        let survey = ParcelBody::Survey { worker: index, survey: Box::new(self.survey(worker, &pieces)) };
        let own_start = self.job.start().filter(|_| index == 0).map(|state| ParcelBody::Start(state.into()));
        let (mut surveys, mut start) = (vec![SurveyMessage::Whole(None); peers], None);
        for parcel in self.broadcast(worker, own_start.into_iter().chain([survey]))? {
            match parcel.body {
                ParcelBody::Survey { worker, survey } => surveys[worker] = *survey,
                ParcelBody::Start(state) => start = Some(state),
                _ => {}
            }
        }
        let spread = self.agree(surveys, pieces)?;
        report(
            spread.clone().map_or_else(WorkerReport::Whole, |(pieces, starts)| WorkerReport::Spread(pieces, starts)),
        );

        let at_end = if start.is_some() { Request::Save } else { Request::Nothing };
        let levels = (0..self.plan.levels())
            .map(move |level| dataflow::level((&*self.job, start.as_deref()), &self.plan, level, (index, peers)));
        let mut steps: Vec<RoundStep> =
            levels.collect::<Result<_, _>>().map_err(|fault| WorkerStop::Failed(fault.into()))?;
        steps.push(Box::new(move |_, parcels| {
            report(WorkerReport::Round(parcels));
            Vec::new()
        }));
        let (mut input, probe) = dataflow::build(worker, steps);
        match spread {
            Ok((pieces, starts)) => self.begin_pieces(worker, &mut input, &probe, (&pieces, &starts), at_end)?,
            Err(_) if index < self.threads => self.begin_for_driver(worker, &mut input)?,
            Err(_) => {}
        }
        input.close();
        self.step_while(worker, Worker::has_dataflows)
    }

    /// Sends messages to every worker, and returns what they all have sent to this one.
    fn broadcast(
        &self,
        worker: &mut Worker,
        messages: impl Iterator<Item = ParcelBody>,
    ) -> Result<Vec<Parcel>, WorkerStop> {
        let received = Rc::new(RefCell::new(Vec::new()));
        let listener = Rc::clone(&received);
        let (mut input, probe) = dataflow::build(worker, vec![Box::new(move |_, parcels| listener.replace(parcels))]);
        for message in messages {
            (0..worker.peers()).for_each(|to| input.send(message.clone().to(to)));
        }
        input.close();
        self.step_while(worker, |_| !probe.done())?;
        Ok(received.take())
    }

    /// Makes the first pass over this worker's pieces.
    fn survey(&self, worker: &Worker, pieces: &Result<Pieces, Option<String>>) -> SurveyMessage {
        let scan = |pieces: &Pieces| {
            let claim = || self.piece(worker, self.claims.scanned.fetch_add(1, Ordering::Relaxed));
            let own =
                std::iter::repeat_with(claim).take_while(|&piece| piece < pieces.count() && !self.latch.is_reached());
            let extents =
                own.map(|piece| pieces.scan(piece).map(|extent| (piece, extent))).collect::<Result<_, _>>()?;
            Ok(SurveyMessage::Scanned { identity: pieces.identity(), skips_bad_rows: pieces.skips_bad_rows(), extents })
        };
        pieces.as_ref().map_err(Clone::clone).and_then(scan).unwrap_or_else(SurveyMessage::Whole)
    }

    /// Decides from all the surveys who reads the input. Every worker comes to the same answer.
    fn agree(&self, surveys: Vec<SurveyMessage>, pieces: Result<Pieces, Option<String>>) -> Result<Spread, WorkerStop> {
        let (mut first, mut all) = (None, Vec::new());
        for (worker, survey) in surveys.into_iter().enumerate() {
            let process = worker / self.threads;
            match survey {
                SurveyMessage::Whole(None) if process > 0 => {
                    return Ok(Err(Some(format!("process {process} has no copy"))));
                }
                SurveyMessage::Whole(why) => return Ok(Err(why)),
                SurveyMessage::Scanned { identity, skips_bad_rows, extents } => {
                    if first.get_or_insert((identity, skips_bad_rows)).0 != identity {
                        let why = format!("process {process} has another input than process 0, or other flags for it");
                        return Err(WorkerStop::Failed(ClusterError::Setup(why)));
                    }
                    all.extend(extents);
                }
            }
        }
        all.sort_by_key(|(piece, _)| *piece);
        Ok(pieces.and_then(|pieces| {
            let starts = pieces.starts(all.into_iter().map(|(_, extent)| extent), self.job.max_jump())?;
            Ok((pieces.skipping_bad_rows(first.is_some_and(|(_, skips)| skips)), starts))
        }))
    }

    /// Begins a round for each piece that this worker takes, then one for what is asked `at_end`, and one to end the input.
    fn begin_pieces(
        &self,
        worker: &mut Worker,
        input: &mut InputHandleVec<Round, Parcel>,
        probe: &ProbeHandle<Round>,
        (pieces, starts): (&Pieces, &[PieceStart]),
        at_end: Request,
    ) -> Result<(), WorkerStop> {
        let (peers, claims) = (worker.peers(), &self.claims.read);
        // Moves the input up to the first piece that is still to be had, and says whether that is too far ahead.
        let is_ahead = |worker: &Worker, input: &mut InputHandleVec<Round, Parcel>| {
            let next = self.piece(worker, claims.load(Ordering::Relaxed)) as Round;
            input.advance_to(next);
            probe.less_than(&next.saturating_sub(ROUNDS_AHEAD * peers as Round))
        };
        loop {
            is_ahead(worker, input);
            worker.step();
            self.step_while(worker, |worker| is_ahead(worker, input))?;
            let round = self.piece(worker, claims.fetch_add(1, Ordering::Relaxed));
            input.advance_to(round as Round);
            input.send_batch(&mut match starts.get(round) {
                Some(start) => self.begin_with(pieces.read(round, start), peers),
                None if round == starts.len() => deal(&[], at_end.at(Time::MIN), &self.plan, peers),
                None if round == starts.len() + 1 => {
                    deal(&[], Request::ending(self.job.closes()).at(Time::MIN), &self.plan, peers)
                }
                None => return Ok(()),
            });
        }
    }

    /// The parcels that begin the round of a piece.
    fn begin_with(&self, Piece { mut batches, remarks }: Piece, peers: usize) -> Vec<Parcel> {
        let events = batches.iter().map(|batch| batch.len() as u64).sum();
        let mut refused = Vec::new();
        for batch in &mut batches {
            let (mut kept, mut from) = (Vec::new(), 0);
            while let Some((index, cause)) = self.job.first_refused(batch, from) {
                refused.push((batch.event(index).to_event(), cause.to_string()));
                kept.extend(from..index);
                from = index + 1;
            }
            if from > 0 {
                *batch = batch.select(kept.into_iter().chain(from..batch.len()));
            }
        }
        let clock = batches.iter().flat_map(Batch::times).next_back().copied().unwrap_or(Time::MIN);
        let request = std::mem::take(&mut *self.request.lock().unwrap_or_else(PoisonError::into_inner));
        let mut parcels = deal(&batches, request.at(clock), &self.plan, peers);
        parcels.push(ParcelBody::Reading(Box::new(PieceReport { events, refused, remarks })).to(0));
        parcels
    }

    /// Begins the rounds that the driver hands to the workers of process 0 in turn.
    fn begin_for_driver(
        &self,
        worker: &mut Worker,
        input: &mut InputHandleVec<Round, Parcel>,
    ) -> Result<(), WorkerStop> {
        for round in (worker.index() as Round..).step_by(self.threads) {
            input.advance_to(round);
            let mut received = Err(TryRecvError::Empty);
            self.step_while(worker, |_| {
                received = self.rounds.try_recv();
                matches!(received, Err(TryRecvError::Empty))
            })?;
            let Ok((batches, tick)) = received else { break };
            input.send_batch(&mut deal(&batches, tick, &self.plan, worker.peers()));
        }
        Ok(())
    }
}
