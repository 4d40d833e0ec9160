//! Limits on a search, the reports of its progress, and the results that its threads share.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::ControlFlow,
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use cep_core::Listener;

use crate::shape::{GridCell, QueryGrid};

/// Steps of work between two calls of the host's callback: about a millisecond.
const BEATS_PER_REPORT: u32 = 1 << 15;

/// What ended a search early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiscoveryLimit {
    /// The progress callback asked to stop, which is how a host limits time.
    Cancelled,
    /// The search needed more than [`Discovery::max_memory`](crate::Discovery::max_memory), this many bytes.
    Memory(usize),
    /// There are more results than [`Discovery::max_results`](crate::Discovery::max_results), this many.
    Results(usize),
}

impl fmt::Display for DiscoveryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled => f.write_str("the search was cancelled"),
            Self::Memory(bytes) => write!(f, "the search needs more than {bytes} bytes (max_memory)"),
            Self::Results(count) => write!(f, "there are more than {count} results (max_results)"),
        }
    }
}

/// How far a search has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiscoveryProgress {
    /// Candidate queries matched against the traces.
    pub tested: u64,
    /// Strictest queries found.
    pub found: usize,
    /// Bytes in the search's tables.
    pub memory: usize,
}

/// Unwinds a search. The [`Budget`] knows why.
#[derive(Debug)]
pub(crate) struct Halt;

pub(crate) type Searched<T = ()> = Result<T, Halt>;

/// How many cells of the frequent queries met each attribute's variables (`None`) and each constant fill.
pub(crate) type CellCounts = BTreeMap<(usize, Option<u32>), u64>;

/// What all threads of one search share.
pub(crate) struct Budget {
    max_memory: usize,
    max_results: usize,
    /// Locked, so that no report follows the one that cancelled.
    listener: Mutex<Listener<DiscoveryProgress>>,
    limit: OnceLock<DiscoveryLimit>,
    tested: AtomicU64,
    memory: AtomicUsize,
    results: Mutex<BTreeSet<QueryGrid>>,
    tally: Mutex<CellCounts>,
}

/// A lock whose holder's panic is passed on by the thread pool, so that poisoning adds nothing.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Budget {
    pub fn new(max_memory: usize, max_results: usize, listener: Listener<DiscoveryProgress>) -> Self {
        Self {
            max_memory,
            max_results,
            listener: Mutex::new(listener),
            limit: OnceLock::new(),
            tested: AtomicU64::new(0),
            memory: AtomicUsize::new(0),
            results: Mutex::default(),
            tally: Mutex::default(),
        }
    }

    pub fn unlimited() -> Self {
        Self::new(usize::MAX, usize::MAX, Listener::default())
    }

    /// Keeps a query that is proved strictest.
    pub fn accept(&self, query: QueryGrid) -> Searched {
        let mut results = lock(&self.results);
        if !results.contains(&query) {
            if results.len() == self.max_results {
                return Err(self.halt(DiscoveryLimit::Results(self.max_results)));
            }
            self.take(query.bytes())?;
            results.insert(query);
        }
        Ok(())
    }

    /// Notes what a frequent query is made of, in case the search has to explain its size.
    pub fn count(&self, frequent: &QueryGrid) {
        let mut tally = lock(&self.tally);
        for (_, attribute, term) in frequent.filled() {
            let constant = if let GridCell::Constant(constant) = term { Some(constant) } else { None };
            *tally.entry((attribute, constant)).or_default() += 1;
        }
    }

    pub fn limit(&self) -> Option<DiscoveryLimit> {
        self.limit.get().copied()
    }

    pub fn tested(&self) -> u64 {
        self.tested.load(Relaxed)
    }

    pub fn take_results(&self) -> (BTreeSet<QueryGrid>, CellCounts) {
        (std::mem::take(&mut lock(&self.results)), std::mem::take(&mut lock(&self.tally)))
    }

    fn halt(&self, limit: DiscoveryLimit) -> Halt {
        self.limit.get_or_init(|| limit);
        Halt
    }

    fn take(&self, bytes: usize) -> Searched {
        let more = |held: usize| held.checked_add(bytes).filter(|&total| total <= self.max_memory);
        match self.memory.fetch_update(Relaxed, Relaxed, more) {
            Ok(_) => Ok(()),
            Err(_) => Err(self.halt(DiscoveryLimit::Memory(self.max_memory))),
        }
    }

    /// Tells the host how far the search has come, and asks whether to go on.
    #[cold]
    pub fn poll(&self) -> Searched {
        let listener = lock(&self.listener);
        if self.limit().is_some() {
            return Err(Halt);
        }
        let found = lock(&self.results).len();
        match listener.tell(DiscoveryProgress { tested: self.tested(), found, memory: self.memory.load(Relaxed) }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(self.halt(DiscoveryLimit::Cancelled)),
        }
    }
}

/// One thread's count of work, so that every loop can afford to ask whether to go on.
pub(crate) struct Pulse<'a> {
    budget: &'a Budget,
    beats_left: u32,
    tested: u64,
}

impl<'a> Pulse<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, beats_left: BEATS_PER_REPORT, tested: 0 }
    }

    #[inline]
    pub fn beat(&mut self) -> Searched {
        self.spend(1)
    }

    /// Counts work worth several beats.
    #[inline]
    pub fn spend(&mut self, beats: usize) -> Searched {
        if beats < self.beats_left as usize {
            self.beats_left -= beats as u32;
            return Ok(());
        }
        self.beats_left = BEATS_PER_REPORT;
        self.budget.tested.fetch_add(std::mem::take(&mut self.tested), Relaxed);
        self.budget.poll()
    }

    pub fn count_test(&mut self) {
        self.tested += 1;
    }
}

impl Drop for Pulse<'_> {
    fn drop(&mut self) {
        self.budget.tested.fetch_add(self.tested, Relaxed);
    }
}

/// Memory that counts against the budget until this is dropped.
pub(crate) struct Lease<'a> {
    budget: &'a Budget,
    bytes: usize,
}

impl<'a> Lease<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, bytes: 0 }
    }

    pub fn grow(&mut self, bytes: usize) -> Searched {
        self.budget.take(bytes)?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.budget.memory.fetch_sub(self.bytes, Relaxed);
    }
}
