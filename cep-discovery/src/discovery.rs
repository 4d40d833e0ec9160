//! The settings of a search, and its course from traces to findings.

use std::ops::ControlFlow;

use cep_core::{Listener, Span};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{
    Algorithm, DiscoveryError, DiscoveryProgress, Explanation, Findings, Incomplete, Traces,
    budget::Budget,
    explain::{Scope, explain},
    findings::Assessor,
    matching::TraceIndex,
    search::{Problem, Vocabulary, choose},
    traces::{Ending, split},
};

const QUERY_LENGTH: usize = 4;
const RULE_LENGTH: usize = 6;
const EXPLANATION_HOLDOUT: f64 = 0.3;

/// Where the rules of an explanation may have absences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Absences {
    /// Anywhere, but not at the end if the negatives close with an outcome of their own, as jobs that do not `fail`
    /// close with `finish`. Its lack would only repeat the label, so it is an answer only if there is no other.
    #[default]
    Auto,
    /// Anywhere that the [`Cut`](crate::Cut) allows.
    Anywhere,
    /// Only before and between steps, so that a match is reported at its last event.
    NotAtEnd,
}

/// The settings of a search. [`explain`](Self::explain) finds a few rules that tell the positive traces from the
/// negative ones, and [`run`](Self::run) finds all the strictest queries that enough positive traces match.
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
    max_rules: usize,
    absences: Absences,
    window: Option<Span>,
    algorithm: Algorithm,
    threads: usize,
    tighten: bool,
    holdout: Option<f64>,
    seed: u64,
    max_memory: usize,
    max_results: usize,
    listener: Listener<DiscoveryProgress>,
}

impl Default for Discovery {
    fn default() -> Self {
        Self {
            support: 1.0,
            max_length: None,
            max_rules: 10,
            absences: Absences::Auto,
            window: None,
            algorithm: Algorithm::Auto,
            threads: 1,
            tighten: false,
            holdout: None,
            seed: 0,
            max_memory: 1 << 30,
            max_results: 100_000,
            listener: Listener::default(),
        }
    }
}

impl Discovery {
    /// The default settings, with which a search runs on the calling thread.
    pub fn new() -> Self {
        Self::default()
    }

    /// The share of the positive traces that a query must match; 1 by default. It is read as the decimal that it
    /// prints as, so 0.28 of 25 traces is 7. An explanation chooses its own.
    pub fn support(self, support: f64) -> Self {
        Self { support, ..self }
    }

    /// The most events in a query or steps in a rule, or `None` for no limit; 4 and 6 by default.
    pub fn max_length(self, max_length: impl Into<Option<usize>>) -> Self {
        Self { max_length: Some(max_length.into().unwrap_or(usize::MAX)), ..self }
    }

    /// The most rules in an explanation; 10 by default.
    pub fn max_rules(self, max_rules: usize) -> Self {
        Self { max_rules, ..self }
    }

    /// Where the rules of an explanation may have absences.
    pub fn absences(self, absences: Absences) -> Self {
        Self { absences, ..self }
    }

    /// The most time from the first event of a match to its last.
    pub fn within(self, window: impl Into<Span>) -> Self {
        Self { window: Some(window.into()), ..self }
    }

    /// How to search for queries.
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

    /// Keeps this share of the traces out of the search and the ranking, and scores each query or rule on them too;
    /// 0 for queries and 0.3 for an explanation by default.
    ///
    /// Whole keys are drawn at random. With fewer than ten labelled keys, the latest traces are taken.
    pub fn holdout(self, holdout: f64) -> Self {
        Self { holdout: Some(holdout), ..self }
    }

    /// Seeds the draw of the held-out keys, and of the traces that an explanation is learned from if there are many.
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

    /// Finds a few short rules that together tell the positive traces from the negative ones, or none if nothing beats
    /// chance. If a limit ends the search early, the explanation [says so](Explanation::limit).
    ///
    /// # Errors
    ///
    /// If there are no negative traces, a setting is out of range, or the threads cannot be started.
    pub fn explain(&self, traces: &Traces) -> Result<Explanation, DiscoveryError> {
        self.check(traces)?;
        let threads = self.start_threads()?;
        if traces.negatives() == 0 {
            return Err(DiscoveryError::NoTraces("an explanation needs negative ones, and all are positive"));
        }
        let mut parts = split(traces, self.holdout.unwrap_or(EXPLANATION_HOLDOUT), self.seed);
        // The few negatives may all belong to keys that were drawn.
        if parts.0.negatives.is_empty() {
            parts = split(traces, 0.0, self.seed);
        }
        let (training, held_out) = parts;
        let scope = Scope {
            max_steps: self.max_length.unwrap_or(RULE_LENGTH),
            max_rules: self.max_rules,
            window: self.window,
            // A pattern cannot tell where a window before a label begins.
            has_leading_absences: traces.scope().within.is_none(),
            has_trailing_absences: traces.scope().ending != Ending::Unmarked && self.absences != Absences::NotAtEnd,
            seed: self.seed,
            budget: &Budget::new(self.max_memory, self.max_results, self.listener.clone()),
            threads: threads.as_ref(),
        };
        Ok(explain(traces, &training, &held_out, scope, self.absences == Absences::Auto))
    }

    /// Finds all the strictest frequent queries, and ranks them. If a limit ends it early, the findings [say so](Findings::incomplete).
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or the threads cannot be started.
    pub fn run(&self, traces: &Traces) -> Result<Findings, DiscoveryError> {
        self.check(traces)?;
        let threads = self.start_threads()?;
        let (training, held_out) = split(traces, self.holdout.unwrap_or(0.0), self.seed);
        let positives = &training.positives;
        let needed = ceiling(self.support, positives.len());
        let (vocabulary, constants, data_tally) = Vocabulary::measure(traces, positives, needed);
        let mut lengths: Vec<usize> = positives.iter().map(|&trace| traces.events(trace).len()).collect();
        lengths.sort_unstable();
        let max_length = lengths[lengths.len() - needed].min(self.max_length.unwrap_or(QUERY_LENGTH));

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
            choices: constants.len() + traces.width(),
        })
    }

    fn check(&self, traces: &Traces) -> Result<(), DiscoveryError> {
        let Self { support, threads, .. } = *self;
        let (window, holdout) = (self.window.unwrap_or_default(), self.holdout.unwrap_or_default());
        DiscoveryError::check(self.max_rules > 0, "the number of rules", "at least 1", 0)?;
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
