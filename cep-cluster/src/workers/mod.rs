//! One job on many workers, with the results of one thread.
//!
//! ```text
//! read a piece -> exchange by key -> stages of level 0 -> exchange matches -> level 1 … -> gather at process 0
//! ```
//!
//! The input is cut into **rounds**, which are the dataflow's timestamps. A round holds events in time order, and a
//! tick that tells every worker the event time at its end. Once timely's frontier has passed a round, a worker has all
//! of its share: it matches that, and moves its clock to the tick, even if the share is empty.
//!
//! This module knows nothing of the engine but the traits [`Job`], [`Intake`] and [`Evaluator`].

mod causal_timestamp;
mod dataflow;
mod driver;
mod ending;
mod error;
mod host;
mod input;
mod job;
mod link;
mod network;
mod outcome;
mod parcel;
mod plan;
mod shares;
mod stage;
mod worker;

use std::{sync::Arc, time::Duration};

use cep_core::Text;

use self::{
    driver::{Crew, Driver},
    outcome::OutcomeLatch,
    plan::StagePlan,
};
pub use self::{
    ending::{Ending, Moment},
    error::{ClusterError, Fault, HostError},
    host::{Host, Next},
    input::JobInput,
    job::{Assignment, Evaluator, Intake, Job, Origin, Outbox, Reject, SavedStage, decode},
};

/// The number of a stretch of the input, and the dataflow's timestamp.
type Round = u64;

/// The most workers in one process.
const MOST_THREADS: usize = 256;

/// Where the workers of a job are.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The workers in each process.
    pub threads: usize,
    /// The address of each process. With none, this is the only one.
    pub addresses: Vec<String>,
    /// This one's place among them.
    pub process: usize,
    /// How long another may take to start, or stay silent.
    pub timeout: Duration,
}

impl Layout {
    fn processes(&self) -> usize {
        self.addresses.len().max(1)
    }

    fn check(&self) -> Result<(), ClusterError> {
        let Self { threads, addresses, process, timeout } = self;
        let repeated = addresses.iter().enumerate().find(|(index, address)| addresses[..*index].contains(address));
        Err(ClusterError::Setup(if !(1..=MOST_THREADS).contains(threads) {
            format!("a process has 1 to {MOST_THREADS} workers, not {threads}")
        } else if *process >= self.processes() {
            format!("there is no process {process}: the processes are numbered from 0 to {}", self.processes() - 1)
        } else if let Some((_, address)) = repeated {
            format!("two processes have the address {address}")
        } else if timeout.is_zero() {
            "the timeout must be above zero".into()
        } else {
            return Ok(());
        }))
    }

    /// How messages name a process.
    fn name(&self, process: usize) -> String {
        format!("process {process} ({})", self.addresses[process])
    }
}

/// What a job has done. Only process 0 has any of it.
#[derive(Debug, Default)]
pub struct Totals {
    /// How many events were read.
    pub events: u64,
    /// Whether the host stopped it before the end of the input.
    pub is_stopped: bool,
    /// The patterns that it went on without, at a limit.
    pub lost: Vec<Text>,
    /// The [tally](Evaluator::tally) of each evaluator, with the patterns that it ran.
    pub tallies: Vec<(Vec<Text>, Vec<u8>)>,
}

/// Runs this process's part of a job. `source` and `host` are used on the calling thread.
pub fn run<I: JobInput>(
    layout: &Layout,
    job: Arc<dyn Job>,
    source: &mut I,
    host: &mut dyn Host<I>,
) -> Result<Totals, ClusterError> {
    layout.check()?;
    let peers = layout.threads * layout.processes();
    let plan = Arc::new(StagePlan::new(job.rules(), job.closes(), job.indivisible()));
    if peers > 1 && layout.process == 0 {
        plan.notes.iter().for_each(|note| source.note(note.clone()));
    }
    let intake = job.intake();
    let pieces =
        source.pieces().and_then(|pieces| intake.needs_all_events().map_or(Ok(pieces), |why| Err(Some(why.into()))));
    let latch = Arc::new(OutcomeLatch::default());
    let (allocators, network) = network::join(layout, job.fingerprint(), &latch)?;
    let (pool, reports) = worker::start(allocators, &job, &plan, pieces, &latch);

    let totals = {
        // Declared first, so that it is dropped after the driver has hung up, also if the host's code panics.
        let _cleanup = Cleanup { latch: &latch, threads: pool.threads, network };
        let crew = Crew { peers, own: pool.inputs, reports, request: pool.request };
        let driver = Driver::new((&*job, &plan), crew, intake, source, host);
        let totals = if layout.process == 0 { driver.run() } else { Ok(Totals::default()) };
        match &totals {
            Ok(_) if layout.process == 0 => latch.succeed(),
            Ok(_) => {}
            Err(error) => latch.fail(error),
        }
        latch.wait(Duration::MAX);
        totals
    };
    match (totals, latch.failure()) {
        (Err(ClusterError::Host(error)), _) => Err(ClusterError::Host(error)),
        (_, Some(failure)) => Err(failure.into()),
        (totals, None) => totals,
    }
}

/// Ends every thread of a job.
struct Cleanup<'a> {
    latch: &'a OutcomeLatch,
    threads: Vec<std::thread::JoinHandle<()>>,
    network: network::PeerNetwork,
}

impl Drop for Cleanup<'_> {
    fn drop(&mut self) {
        self.latch.fail(&ClusterError::Failed("the host's code panicked".into()));
        self.threads.iter().for_each(|handle| handle.thread().unpark());
        // A worker catches its own panics, and makes them the job's outcome.
        self.threads.drain(..).for_each(|handle| _ = handle.join());
        self.network.leave();
    }
}
