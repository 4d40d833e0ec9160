//! Decides whether a query is frequent, and whether it is strictest.

use super::{Problem, Vocabulary, refine};
use crate::{
    budget::Searched,
    matching::{CompiledQuery, QueryMatcher},
    shape::QueryGrid,
};

/// The traces in the order in which to ask them: those that refused a query most recently come first.
pub(super) struct Jury {
    order: Vec<u32>,
    needed: usize,
}

impl Jury {
    pub fn new(problem: &Problem) -> Self {
        let mut order: Vec<u32> = (0..problem.index.len() as u32).collect();
        order.sort_by_key(|&trace| problem.index.trace_len(trace as usize));
        Self { order, needed: problem.needed }
    }

    /// Whether enough traces match. It asks no more of them than it must.
    #[inline]
    pub fn vote(&mut self, mut matches: impl FnMut(usize) -> Searched<bool>) -> Searched<bool> {
        let slack = self.order.len() - self.needed;
        let mut refusals = 0;
        for turn in 0..self.order.len() {
            if matches(self.order[turn] as usize)? {
                if turn + 1 - refusals == self.needed {
                    return Ok(true);
                }
            } else if slack == 0 {
                self.order[..=turn].rotate_right(1);
                break;
            } else {
                self.order.swap(refusals, turn);
                refusals += 1;
                if refusals > slack {
                    break;
                }
            }
        }
        Ok(false)
    }
}

/// Tests whole queries, each from scratch.
pub(super) struct Judge<'a> {
    pub problem: &'a Problem<'a>,
    pub jury: Jury,
    pub matcher: QueryMatcher<'a>,
    plan: CompiledQuery,
}

impl<'a> Judge<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        Self {
            problem,
            jury: Jury::new(problem),
            matcher: QueryMatcher::new(problem.budget),
            plan: CompiledQuery::default(),
        }
    }

    pub fn is_frequent(&mut self, query: &QueryGrid) -> Searched<bool> {
        let Self { problem, jury, matcher, plan } = self;
        if query.len() > problem.max_length {
            return Ok(false);
        }
        matcher.pulse.count_test();
        matcher.pulse.spend(query.len())?;
        plan.compile(query, true);
        jury.vote(|trace| matcher.find(plan, problem.index, trace, problem.window))
    }

    /// Whether a frequent query has no frequent refinement. One step is enough to try: any stricter query is
    /// reached by a chain of steps, and every query on that chain is frequent too.
    pub fn is_strictest(&mut self, query: &QueryGrid, vocabulary: &Vocabulary) -> Searched<bool> {
        Ok(!self.can_lengthen(query, vocabulary)?
            && !refine::any_tighter(query, vocabulary, &mut |stricter| self.is_frequent(&stricter))?)
    }

    /// Whether a frequent query stays so with one more event, or with two that share a variable.
    pub fn can_lengthen(&mut self, query: &QueryGrid, vocabulary: &Vocabulary) -> Searched<bool> {
        refine::any_longer(query, vocabulary, self.problem.max_length, &mut |longer| self.is_frequent(&longer))
    }
}
