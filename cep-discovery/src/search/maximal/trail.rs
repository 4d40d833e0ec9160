//! Incremental matching along one path of the search.
//!
//! Each level adds an item to the query of the level below, and remembers for each trace that it was asked about
//! either a failure or a witness: the positions of one match. A failure is inherited outright. A witness is
//! inherited if it happens to satisfy the new item. Only otherwise is the trace searched again.

use super::SearchFrame;
use crate::{
    budget::{Lease, Searched},
    matching::{CompiledQuery, QueryMatcher},
    search::{Problem, judge::Judge},
    shape::{QueryGrid, QueryItem},
};

/// Where the positions of a match are kept.
#[derive(Clone, Copy)]
struct MatchLocation {
    level: u32,
    start: u32,
}

#[derive(Default)]
struct TrailLevel {
    item: Option<QueryItem>,
    shape: QueryGrid,
    plan: CompiledQuery,
    /// Counts the queries that this level has held, which spares clearing `verdicts` for each.
    generation: u64,
    /// By trace, with the generation that it is about.
    verdicts: Vec<(u64, Option<MatchLocation>)>,
    positions: Vec<u32>,
}

impl TrailLevel {
    /// The witness or the failure on a trace, if it has been matched.
    #[inline]
    fn verdict(&self, trace: usize) -> Option<Option<MatchLocation>> {
        let (generation, verdict) = self.verdicts[trace];
        (generation == self.generation).then_some(verdict)
    }
}

/// A stack of ever stricter queries.
pub(super) struct Trail<'a> {
    pub judge: Judge<'a>,
    uses_all: bool,
    /// Those above `depth` are kept for their memory.
    levels: Vec<TrailLevel>,
    depth: usize,
    memory: Lease<'a>,
}

impl<'a> Trail<'a> {
    /// A trail that holds the frame's empty query.
    pub fn new(problem: &'a Problem<'a>, frame: &SearchFrame) -> Self {
        let shape = QueryGrid::blank(frame.len, problem.index.width());
        let mut root = TrailLevel {
            shape,
            generation: 1,
            verdicts: vec![(0, None); problem.index.len()],
            ..TrailLevel::default()
        };
        root.plan.compile(&root.shape, frame.uses_all);
        let (judge, memory) = (Judge::new(problem), Lease::new(problem.budget));
        Self { judge, uses_all: frame.uses_all, levels: vec![root], depth: 0, memory }
    }

    pub fn shape(&self) -> &QueryGrid {
        &self.levels[self.depth].shape
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Drops the queries above `depth`.
    pub fn truncate(&mut self, depth: usize) {
        self.depth = depth;
    }

    /// Adds an item without testing the result; false, with nothing added, if it is contradictory or too long.
    pub fn push(&mut self, item: QueryItem) -> Searched<bool> {
        let problem = self.judge.problem;
        if self.levels.len() == self.depth + 1 {
            let (traces, shape) = (problem.index.len(), self.shape());
            let per_trace =
                size_of::<(u64, Option<MatchLocation>)>() + size_of::<u32>() * shape.len().min(problem.max_length);
            self.memory.grow(traces * per_trace + 4 * shape.bytes())?;
            self.levels.push(TrailLevel { verdicts: vec![(0, None); traces], ..TrailLevel::default() });
        }
        let (below, above) = self.levels.split_at_mut(self.depth + 1);
        let level = &mut above[0];
        self.judge.matcher.pulse.spend(below[self.depth].shape.len())?;
        level.shape.assign(&below[self.depth].shape);
        if !level.shape.add(item) {
            return Ok(false);
        }
        level.plan.compile(&level.shape, self.uses_all);
        if level.plan.len() > problem.max_length {
            return Ok(false);
        }
        level.item = Some(item);
        level.generation += 1;
        level.positions.clear();
        self.depth += 1;
        Ok(true)
    }

    /// Adds an item if the result is frequent.
    pub fn try_push(&mut self, item: QueryItem) -> Searched<bool> {
        if !self.push(item)? {
            return Ok(false);
        }
        let Judge { problem, jury, matcher, .. } = &mut self.judge;
        matcher.pulse.count_test();
        let levels = &mut self.levels[..=self.depth];
        let is_frequent = jury.vote(|trace| Ok(verdict(levels, trace, problem, matcher)?.is_some()))?;
        self.depth -= usize::from(!is_frequent);
        Ok(is_frequent)
    }
}

/// Matches the last of `levels`, which has no verdict on `trace` yet.
fn verdict(
    levels: &mut [TrailLevel],
    trace: usize,
    problem: &Problem,
    matcher: &mut QueryMatcher,
) -> Searched<Option<MatchLocation>> {
    let depth = levels.len() - 1;
    let parent = levels[depth].item.map(|item| (item, levels[depth - 1].verdict(trace)));
    let verdict = match parent {
        Some((_, Some(None))) => None,
        Some((item, Some(Some(witness)))) if satisfies(levels, witness, item, trace, problem) => Some(witness),
        _ => {
            let level = &mut levels[depth];
            matcher.find(&level.plan, problem.index, trace, problem.window)?.then(|| {
                let start = level.positions.len() as u32;
                level.positions.extend_from_slice(matcher.places());
                MatchLocation { level: depth as u32, start }
            })
        }
    };
    // The parent may fail here too, which would answer for all its other children.
    if verdict.is_none() && problem.slack() > 0 && matches!(parent, Some((_, None))) {
        self::verdict(&mut levels[..depth], trace, problem, matcher)?;
    }
    levels[depth].verdicts[trace] = (levels[depth].generation, verdict);
    Ok(verdict)
}

#[inline]
fn satisfies(levels: &[TrailLevel], witness: MatchLocation, item: QueryItem, trace: usize, problem: &Problem) -> bool {
    let (owner, plan) = (&levels[witness.level as usize], &levels[levels.len() - 1].plan);
    let symbol = |event, attribute| {
        let position = owner.positions[witness.start as usize + plan.event(event)];
        problem.index.symbol(trace, position as usize, attribute)
    };
    owner.plan.len() == plan.len()
        && match item {
            QueryItem::Is { attribute, event, constant } => {
                symbol(event, attribute) == Some(problem.constants[constant as usize])
            }
            QueryItem::Same { attribute, first, second } => {
                symbol(first, attribute).is_some_and(|value| Some(value) == symbol(second, attribute))
            }
        }
}
