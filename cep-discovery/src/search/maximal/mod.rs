//! The fast searches, which treat discovery as mining maximal frequent itemsets.
//!
//! A frame fixes a row of events and the items that may be put on them, which makes a query a set of items.
//! The [`Explorer`] lists a frame's maximal frequent sets without visiting most of the frequent ones.

mod explorer;
mod trail;

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use foldhash::HashSet;
use rayon::ThreadPool;

use super::{Problem, judge::Judge};
use crate::{
    budget::{Lease, Searched, lock},
    shape::{GridCell, QueryGrid, QueryItem},
};
use explorer::explore;

/// A row of events and the items that may be put on them.
struct SearchFrame<'a> {
    len: usize,
    items: Vec<QueryItem>,
    /// Whether a query must use every event. If not, it consists of the events that it uses.
    uses_all: bool,
    _memory: Lease<'a>,
}

impl<'a> SearchFrame<'a> {
    fn new(problem: &Problem<'a>, len: usize, uses_all: bool, all: impl Iterator<Item = QueryItem>) -> Searched<Self> {
        let (mut items, mut memory) = (Vec::new(), Lease::new(problem.budget));
        for item in all {
            memory.grow(2 * size_of::<QueryItem>())?;
            items.push(item);
        }
        Ok(Self { len, items, uses_all, _memory: memory })
    }

    /// Holds every query of `len` events.
    fn of_length(problem: &Problem<'a>, len: usize) -> Searched<Self> {
        let cells = (0..problem.index.width()).flat_map(|attribute| (0..len).map(move |event| (event, attribute)));
        let items = cells.flat_map(|(event, attribute)| problem.vocabulary.items(event, attribute, 0..event));
        Self::new(problem, len, true, items)
    }

    /// Holds every generalisation of `top`.
    fn below(problem: &Problem<'a>, top: &QueryGrid) -> Searched<Self> {
        let items = top.filled().flat_map(|(second, attribute, term)| {
            let constant = match term {
                GridCell::Constant(constant) => Some(QueryItem::Is { attribute, event: second, constant }),
                _ => None,
            };
            let partners = if problem.vocabulary.variables[attribute] { 0..second } else { 0..0 };
            let pairs = partners.map(move |first| QueryItem::Same { attribute, first, second });
            constant.into_iter().chain(pairs.filter(|&item| top.implies(item)))
        });
        Self::new(problem, top.len(), false, items)
    }
}

/// Searches one frame for each length. A maximal set is strictest unless it can grow longer.
pub(super) fn by_length(problem: &Problem, threads: Option<&ThreadPool>) -> Searched {
    let mut longest = 0;
    for len in 1..=problem.max_length {
        // A step of refinement adds at most two events, so after two barren lengths nothing is frequent.
        if len > longest + 2 {
            break;
        }
        let is_fruitful = AtomicBool::new(false);
        explore(problem, &SearchFrame::of_length(problem, len)?, threads, &|query, judge| {
            is_fruitful.store(true, Relaxed);
            if judge.can_lengthen(&query, problem.vocabulary)? { Ok(()) } else { problem.budget.accept(query) }
        })?;
        if is_fruitful.into_inner() {
            longest = len;
        }
    }
    Ok(())
}

/// Searches one frame for each anchor trace. A maximal set may still have a refinement that the trace holds
/// somewhere else, or that only another anchor holds.
pub(super) fn by_trace(problem: &Problem, threads: Option<&ThreadPool>) -> Searched {
    let judged = Mutex::new((HashSet::default(), Lease::new(problem.budget)));
    let consider = |query: QueryGrid, judge: &mut Judge| {
        {
            let (judged, memory) = &mut *lock(&judged);
            if query.len() == 0 || !judged.insert(query.clone()) {
                return Ok(());
            }
            memory.grow(query.bytes())?;
        }
        if judge.is_strictest(&query, problem.vocabulary)? { problem.budget.accept(query) } else { Ok(()) }
    };
    let mut judge = Judge::new(problem);
    for anchor in problem.anchors() {
        let top = problem.vocabulary.read(problem.index, problem.constants, anchor).tidy();
        if judge.is_frequent(&top)? {
            consider(top, &mut judge)?;
        } else {
            explore(problem, &SearchFrame::below(problem, &top)?, threads, &consider)?;
        }
    }
    Ok(())
}
