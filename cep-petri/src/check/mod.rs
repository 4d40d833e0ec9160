//! The model checker: explicit breadth-first search of any place/transition net.

mod enabling;
mod packing;
mod search;
pub(crate) mod store;
mod stubborn;

use std::fmt;
use std::ops::ControlFlow;

use crate::net::{Net, PlaceId, TransitionId};
use search::{Goal, Search};

/// How much a search may use before it gives up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub(crate) states: u64,
    pub(crate) bytes: u64,
}

impl Default for Limits {
    /// 200 million states and 4 GB.
    fn default() -> Self {
        Self { states: 200_000_000, bytes: 4_000_000_000 }
    }
}

impl Limits {
    /// The most markings to store. More than three billion are never stored.
    pub fn states(self, states: u64) -> Self {
        Self { states: states.min(3_000_000_000), ..self }
    }

    /// The most bytes to spend on markings, their table and their parent links.
    pub fn memory(self, bytes: u64) -> Self {
        Self { bytes, ..self }
    }
}

/// The limit that a search ran into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// This many states; see [`Limits::states`].
    States(u64),
    /// This many bytes; see [`Limits::memory`].
    Memory(u64),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::States(states) => write!(f, "the limit of {states} states (max-states)"),
            Self::Memory(bytes) => write!(f, "the limit of {} MB (max-memory)", bytes as f64 / 1e6),
        }
    }
}

/// How far a search has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Markings found.
    pub states: u64,
    /// Markings found but not yet expanded.
    pub waiting: u64,
    /// Bytes in use.
    pub bytes: u64,
}

/// Why a search ended without an answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SearchError {
    /// The net has infinitely many markings.
    #[error("the net is unbounded: tokens pile up in `{place}`")]
    Unbounded {
        /// A place that gains tokens on each round.
        place: String,
        /// Fire these once,
        stem: Vec<TransitionId>,
        /// and then these for ever.
        cycle: Vec<TransitionId>,
    },
    /// A place would hold more tokens than fit in 32 bits.
    #[error("place `{place}` would hold more than {} tokens", u32::MAX)]
    TokenOverflow {
        /// The place.
        place: String,
    },
    /// One of the [`Limits`] was reached.
    #[error("stopped at {limit}, after {states} states")]
    LimitReached {
        /// Which one.
        limit: Limit,
        /// Markings found until then.
        states: u64,
    },
    /// The progress callback said to stop.
    #[error("cancelled")]
    Cancelled,
}

/// The figures of a whole reachability graph.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateSpace {
    /// Reachable markings.
    pub states: u64,
    /// Pairs of a reachable marking and a transition that it enables.
    pub edges: u64,
    /// The most tokens that any one place holds.
    pub max_tokens_in_place: u32,
    /// The most tokens that any marking holds in all.
    pub max_tokens_per_marking: u64,
    /// Reachable markings that enable nothing.
    pub dead_markings: u64,
    /// A shortest firing sequence to one of those.
    pub deadlock: Option<Vec<TransitionId>>,
    /// Bytes allocated for the markings, their table and their parent links.
    pub bytes: u64,
}

/// The answer to a search for one marking.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// A shortest firing sequence that gets there, or `None` if there is none.
    pub witness: Option<Vec<TransitionId>>,
    /// Markings visited.
    pub states: u64,
}

pub(crate) type OnProgress<'a> = Box<dyn FnMut(Progress) -> ControlFlow<()> + 'a>;

/// Explores the markings of a net.
///
/// ```
/// use cep_petri::{Checker, Net};
///
/// let mut net = Net::new("drain");
/// let tank = net.add_place("tank", 3);
/// let leak = net.add_transition("leak", &[(tank, 1)], &[])?;
///
/// assert_eq!(Checker::new(&net).explore()?.states, 4);
/// assert_eq!(Checker::new(&net).find_deadlock()?.witness, Some(vec![leak; 3]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Checker<'a> {
    net: &'a Net,
    limits: Limits,
    on_progress: OnProgress<'a>,
}

impl<'a> Checker<'a> {
    /// A checker with the default [`Limits`].
    pub fn new(net: &'a Net) -> Self {
        let on_progress = Box::new(|_| ControlFlow::Continue(()));
        Self { net, limits: Limits::default(), on_progress }
    }

    /// Sets the limits on states and memory.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Calls `report` every few thousand states. It cancels the search by breaking.
    pub fn on_progress(self, report: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { on_progress: Box::new(report), ..self }
    }

    /// Visits every reachable marking.
    pub fn explore(self) -> Result<StateSpace, SearchError> {
        Search::new(self, Goal::Everything).run().map(|(space, _)| space)
    }

    /// Looks for a marking that enables nothing, firing only a stubborn set in each marking.
    pub fn find_deadlock(self) -> Result<Finding, SearchError> {
        self.find(Goal::Deadlock)
    }

    /// Looks for a marking with a token in `place`.
    pub fn find_marked(self, place: PlaceId) -> Result<Finding, SearchError> {
        self.find(Goal::Marked(place))
    }

    fn find(self, goal: Goal) -> Result<Finding, SearchError> {
        let (space, witness) = Search::new(self, goal).run()?;
        Ok(Finding { witness, states: space.states })
    }
}
