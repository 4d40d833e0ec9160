//! The settings of a search, and its course from traces to findings.

use std::ops::ControlFlow;

use cep_core::{Listener, Span};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{
    Algorithm, DiscoveryError, DiscoveryProgress, Findings, Incomplete, Traces,
    budget::Budget,
    findings::Assessor,
    matching::TraceIndex,
    search::{Problem, Vocabulary, choose},
    traces::split,
};

/// A search for all the strictest queries that enough positive traces match.
///
/// ```
/// # use cep_core::{Batch, Column, Time};
/// # use cep_discovery::{Cut, Discovery};
/// let history = Batch::new([1, 2, 5, 10, 13, 15, 16].map(Time::from_secs).to_vec())
///     .with_column("job", Column::from_iter(["J2", "J2", "J3", "J5", "J3", "J5", "J5"]))?
///     .with_column("status", Column::from_iter(["S", "F", "S", "S", "T", "E", "F"]))?;
/// let traces = Cut::whole().by(["job"]).traces(&history, ["status"])?;
///
/// let findings = Discovery::new().support(0.6).run(&traces)?;
/// let [finding] = findings.as_slice() else { panic!("one query is strictest") };
/// assert_eq!(finding.query().to_string(), "(status=S) (status=F)");
/// assert_eq!((finding.coverage().support(), finding.tightest_window().to_string()), (2, "6s".into()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Discovery {
    support: f64,
    max_length: Option<usize>,
    window: Option<Span>,
    algorithm: Algorithm,
    threads: usize,
    tighten: bool,
    holdout: f64,
    seed: u64,
    max_memory: usize,
    max_results: usize,
    listener: Listener<DiscoveryProgress>,
}

impl Default for Discovery {
    fn default() -> Self {
        Self {
            support: 1.0,
            max_length: Some(4),
            window: None,
            algorithm: Algorithm::Auto,
            threads: 1,
            tighten: false,
            holdout: 0.0,
            seed: 0,
            max_memory: 1 << 30,
            max_results: 100_000,
            listener: Listener::default(),
        }
    }
}

impl Discovery {
    /// A search for queries of up to four events that every positive trace matches, on the calling thread.
    pub fn new() -> Self {
        Self::default()
    }

    /// The share of the positive traces that a query must match. It is read as the decimal that it prints as, so
    /// 0.28 of 25 traces is 7.
    pub fn support(self, support: f64) -> Self {
        Self { support, ..self }
    }

    /// The most events in a query, or `None` for no limit.
    pub fn max_length(self, max_length: impl Into<Option<usize>>) -> Self {
        Self { max_length: max_length.into(), ..self }
    }

    /// The most time from the first event of a match to its last.
    pub fn within(self, window: impl Into<Span>) -> Self {
        Self { window: Some(window.into()), ..self }
    }

    /// How to search.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// How many threads to search on. A complete answer does not depend on it.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Gives each query its [tightest window](crate::Finding::tightest_window), and scores it with that.
    pub fn tighten(self, tighten: bool) -> Self {
        Self { tighten, ..self }
    }

    /// Keeps this share of the traces out of the search and the ranking, and scores each query on them too.
    ///
    /// Whole keys are drawn at random. With fewer than ten labelled keys, the latest traces are taken.
    pub fn holdout(self, holdout: f64) -> Self {
        Self { holdout, ..self }
    }

    /// Seeds the draw of the held-out keys.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most bytes that the search's tables may take; 1 GiB by default.
    pub fn max_memory(self, max_memory: usize) -> Self {
        Self { max_memory, ..self }
    }

    /// The most queries to find; 100,000 by default.
    pub fn max_results(self, max_results: usize) -> Self {
        Self { max_results, ..self }
    }

    /// Calls `report` about once a millisecond of search. If it breaks, the search ends with what is certain by
    /// then, which is how a host limits time.
    pub fn on_progress(self, report: impl FnMut(DiscoveryProgress) -> ControlFlow<()> + Send + 'static) -> Self {
        Self { listener: Listener::new(report), ..self }
    }

    /// Searches, and ranks what it finds. If a limit ends it early, the findings [say so](Findings::incomplete).
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or the threads cannot be started.
    pub fn run(&self, traces: &Traces) -> Result<Findings, DiscoveryError> {
        self.check(traces)?;
        let threads = self.start_threads()?;
        let (training, held_out) = split(traces, self.holdout, self.seed);
        let positives = &training.positives;
        let needed = ceiling(self.support, positives.len());
        let (vocabulary, constants, data_tally) = Vocabulary::measure(traces, positives, needed);
        let mut lengths: Vec<usize> = positives.iter().map(|&trace| traces.events(trace).len()).collect();
        lengths.sort_unstable();
        let max_length = lengths[lengths.len() - needed].min(self.max_length.unwrap_or(usize::MAX));

        let budget = Budget::new(self.max_memory, self.max_results, self.listener.clone());
        let (mut algorithm, mut reason) = (self.algorithm, None);
        // The budget remembers why a search halted.
        let _ = TraceIndex::new(traces, positives, &constants, &budget).and_then(|index| {
            budget.poll()?;
            let (index, constants, vocabulary, budget) = (&index, &constants, &vocabulary, &budget);
            let problem = Problem { index, constants, vocabulary, needed, max_length, window: self.window, budget };
            if algorithm == Algorithm::Auto {
                let (chosen, why) = choose(&problem)?;
                (algorithm, reason) = (chosen, Some(why));
            }
            problem.solve(algorithm, threads.as_ref())
        });

        let (shapes, tally) = budget.take_results();
        let assessor = Assessor { traces, constants: &constants, window: self.window, tighten: self.tighten };
        let tally = if tally.is_empty() { data_tally } else { tally };
        Ok(Findings {
            ranked: assessor.rank(shapes, &training, &held_out),
            incomplete: budget.limit().map(|limit| Incomplete::new(limit, &tally, traces, &constants)),
            algorithm,
            reason,
            needed,
            tested: budget.tested(),
        })
    }

    fn check(&self, traces: &Traces) -> Result<(), DiscoveryError> {
        let Self { support, holdout, threads, .. } = *self;
        let window = self.window.unwrap_or_default();
        DiscoveryError::check(support > 0.0 && support <= 1.0, "support", "above 0 and at most 1", support)?;
        DiscoveryError::check(self.max_length != Some(0), "the maximum length", "at least 1", 0)?;
        DiscoveryError::check(window >= Span::ZERO, "the window", "0s or more", window)?;
        DiscoveryError::check((1..=1024).contains(&threads), "the number of threads", "from 1 to 1024", threads)?;
        DiscoveryError::check((0.0..1.0).contains(&holdout), "the held-out share", "from 0 to below 1", holdout)?;
        let can_hold_out = holdout == 0.0 || traces.positives() > 1;
        DiscoveryError::check(can_hold_out, "the held-out share", "0 when there is one positive trace", holdout)
    }

    fn start_threads(&self) -> Result<Option<ThreadPool>, DiscoveryError> {
        let pool = (self.threads > 1).then(|| ThreadPoolBuilder::new().num_threads(self.threads).build());
        pool.transpose().map_err(|error| DiscoveryError::Threads(error.to_string()))
    }
}

/// `share` of `count`, rounded up, in decimal arithmetic: in binary, 0.28 × 25 exceeds 7.
fn ceiling(share: f64, count: usize) -> usize {
    let decimal = share.to_string();
    let (whole, fraction) = decimal.split_once('.').unwrap_or((&decimal, ""));
    // At most 17 digits are significant, so a share with too many to scale is far less than one trace.
    match (format!("{whole}{fraction}").parse::<u128>(), 10_u128.checked_pow(fraction.len() as u32)) {
        (Ok(digits), Some(scale)) => (digits * count as u128).div_ceil(scale) as usize,
        _ => 1,
    }
}
