//! The model checker: explicit breadth-first search of any place/transition net.

mod enabling;
mod limits;
mod packing;
mod search;
pub(crate) mod store;
mod stubborn;

use std::ops::ControlFlow;

use cep_core::Listener;
pub(crate) use limits::SearchLimits;
pub use limits::{SearchLimit, SearchProgress};
use search::{MarkingSearch, SearchGoal};

use crate::net::{Net, PlaceId, TransitionId};

/// Why a search ended without an answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SearchError {
    /// The net has infinitely many markings.
    #[error("the net is unbounded: tokens pile up in `{place}`")]
    #[non_exhaustive]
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
    #[non_exhaustive]
    TokenOverflow {
        /// The place.
        place: String,
    },
    /// A limit was reached.
    #[error("stopped at {limit}, after {states} states")]
    #[non_exhaustive]
    LimitReached {
        /// Which one.
        limit: SearchLimit,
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
    pub memory: usize,
}

/// Whether, and how, a marking that was looked for can be reached.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reachability {
    /// A shortest firing sequence that gets there, or `None` if there is none.
    pub witness: Option<Vec<TransitionId>>,
    /// Markings visited.
    pub states: u64,
}

/// Explores the markings of a net.
///
/// ```
/// # use cep_petri::{Checker, Net};
/// let mut net = Net::new("drain");
/// let tank = net.add_place("tank", 3);
/// let leak = net.add_transition("leak", &[(tank, 1)], &[])?;
///
/// assert_eq!(Checker::new(&net).explore()?.states, 4);
/// assert_eq!(Checker::new(&net).find_deadlock()?.witness, Some(vec![leak; 3]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Checker<'a> {
    net: &'a Net,
    limits: SearchLimits,
    listener: Listener<SearchProgress>,
}

impl<'a> Checker<'a> {
    /// A checker of this net.
    pub fn new(net: &'a Net) -> Self {
        Self { net, limits: SearchLimits::new(200_000_000), listener: Listener::default() }
    }

    /// The most markings to store: 200 million by default, and never more than three billion.
    pub fn max_states(self, states: u64) -> Self {
        Self { limits: self.limits.with_states(states), ..self }
    }

    /// The most bytes to spend on markings, their table and their parent links; 4 GiB by default.
    pub fn max_memory(self, bytes: usize) -> Self {
        Self { limits: SearchLimits { memory: bytes, ..self.limits }, ..self }
    }

    /// Calls `report` every few thousand states. It cancels the search by breaking.
    pub fn on_progress(self, report: impl FnMut(SearchProgress) -> ControlFlow<()> + Send + 'static) -> Self {
        Self { listener: Listener::new(report), ..self }
    }

    /// Visits every reachable marking.
    ///
    /// # Errors
    ///
    /// If the net is unbounded, a place overflows, a limit is reached or the search is cancelled.
    pub fn explore(&self) -> Result<StateSpace, SearchError> {
        MarkingSearch::new(self, SearchGoal::Everything).run().map(|(space, _)| space)
    }

    /// Looks for a marking that enables nothing, firing only a stubborn set in each marking.
    ///
    /// # Errors
    ///
    /// As [`explore`](Self::explore), unless one is found first.
    pub fn find_deadlock(&self) -> Result<Reachability, SearchError> {
        self.find(SearchGoal::Deadlock)
    }

    /// Looks for a marking with a token in `place`.
    ///
    /// # Errors
    ///
    /// As [`explore`](Self::explore), unless one is found first.
    pub fn find_marked(&self, place: PlaceId) -> Result<Reachability, SearchError> {
        self.find(SearchGoal::Marked(place))
    }

    fn find(&self, goal: SearchGoal) -> Result<Reachability, SearchError> {
        let (space, witness) = MarkingSearch::new(self, goal).run()?;
        Ok(Reachability { witness, states: space.states })
    }
}
