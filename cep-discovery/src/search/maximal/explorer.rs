//! Lists the maximal frequent sets of a frame, depth first.
//!
//! A branch holds the sets that contain the items on its path, and otherwise only items of its tail. Two rules keep
//! it small, both resting on the maximal sets found so far that contain the path, its covers:
//!
//! - An item of a cover is frequent without a test. Any other frequent item leads to a new maximal set, to which
//!   the explorer climbs at once. So nearly every test fails, which takes only a few traces.
//! - A new maximal set has an item outside each cover. So the explorer branches only on the items outside the
//!   cover that leaves fewest, and leaves the branch once one cover holds the whole tail.

use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use rayon::{Scope, ThreadPool};

use super::{SearchFrame, trail::Trail};
use crate::{
    bits,
    budget::{Halt, Lease, Searched, lock},
    search::{Problem, judge::Judge},
    shape::QueryGrid,
};

/// Handing over a branch with a shorter tail costs more than searching it.
const TAIL_WORTH_SHARING: usize = 8;

/// Is given each maximal query, at least once.
type Found<'a> = dyn Fn(QueryGrid, &mut Judge) -> Searched + Sync + 'a;

/// A part of the search.
struct Branch {
    path: Vec<usize>,
    tail: Vec<usize>,
    /// Items that other branches answer for.
    excluded: Vec<usize>,
    /// The maximal sets among the first `checked` that contain the path.
    covers: Vec<u32>,
    checked: usize,
}

/// What the explorers of one frame share.
struct ExplorerContext<'a> {
    problem: &'a Problem<'a>,
    frame: &'a SearchFrame<'a>,
    found: &'a Found<'a>,
    words: usize,
    /// The maximal sets, one after another.
    sets: Mutex<Vec<u64>>,
    set_count: AtomicUsize,
    /// Branches handed over and not yet begun.
    waiting: AtomicUsize,
    threads: usize,
}

pub(super) fn explore(problem: &Problem, frame: &SearchFrame, threads: Option<&ThreadPool>, found: &Found) -> Searched {
    let shared = ExplorerContext {
        problem,
        frame,
        found,
        words: frame.items.len().div_ceil(64),
        sets: Mutex::default(),
        set_count: AtomicUsize::new(0),
        waiting: AtomicUsize::new(0),
        threads: threads.map_or(1, ThreadPool::current_num_threads),
    };
    let tail = (0..frame.items.len()).collect();
    let root = Branch { path: Vec::new(), tail, excluded: Vec::new(), covers: Vec::new(), checked: 0 };
    let Some(pool) = threads else { return Explorer::new(&shared).visit(root, &mut Some) };

    let explorers: Vec<_> = (0..shared.threads).map(|_| Mutex::new(Explorer::new(&shared))).collect();
    pool.scope(|scope| hand_over(root, scope, &shared, &explorers));
    problem.budget.limit().map_or(Ok(()), |_| Err(Halt))
}

/// Leaves a branch to whichever thread is free first.
fn hand_over<'s>(branch: Branch, scope: &Scope<'s>, shared: &'s ExplorerContext, explorers: &'s [Mutex<Explorer>]) {
    shared.waiting.fetch_add(1, Relaxed);
    scope.spawn(move |scope| {
        shared.waiting.fetch_sub(1, Relaxed);
        let mut explorer = lock(&explorers[rayon::current_thread_index().unwrap_or(0)]);
        // The budget remembers why a search halted.
        let _ = explorer.resume(branch, &mut |branch| {
            if branch.tail.len() < TAIL_WORTH_SHARING || shared.waiting.load(Relaxed) >= shared.threads {
                return Some(branch);
            }
            hand_over(branch, scope, shared, explorers);
            None
        });
    });
}

/// Takes a branch for another thread, or gives it back.
type OfferBranch<'a> = dyn FnMut(Branch) -> Option<Branch> + 'a;

/// One thread's part of the search.
struct Explorer<'a> {
    shared: &'a ExplorerContext<'a>,
    trail: Trail<'a>,
    /// A copy of the shared sets, to read without a lock.
    sets: Vec<u64>,
    memory: Lease<'a>,
}

impl<'a> Explorer<'a> {
    fn new(shared: &'a ExplorerContext<'a>) -> Self {
        let memory = Lease::new(shared.problem.budget);
        Self { shared, trail: Trail::new(shared.problem, shared.frame), sets: Vec::new(), memory }
    }

    fn resume(&mut self, branch: Branch, share: &mut OfferBranch) -> Searched {
        if self.shared.problem.budget.limit().is_some() {
            return Err(Halt);
        }
        self.trail.truncate(0);
        for &item in &branch.path {
            self.trail.push(self.shared.frame.items[item])?;
        }
        self.visit(branch, share)
    }

    /// Searches a branch whose path is on the trail.
    fn visit(&mut self, mut branch: Branch, share: &mut OfferBranch) -> Searched {
        let items = &self.shared.frame.items;
        let (shape, depth) = (self.trail.shape(), self.trail.depth());
        if branch.excluded.iter().any(|&item| shape.implies(items[item])) {
            return Ok(());
        }
        branch.tail.retain(|&item| !shape.implies(items[item]));
        self.keep_frequent(&mut branch)?;

        while let Some(choice) = self.next_item(&mut branch)? {
            let item = branch.tail.remove(choice);
            let child = Branch {
                path: branch.path.iter().copied().chain([item]).collect(),
                tail: branch.tail.clone(),
                excluded: branch.excluded.clone(),
                covers: branch.covers.iter().copied().filter(|&set| bits::contains(self.set(set), item)).collect(),
                checked: branch.checked,
            };
            if let Some(child) = share(child) {
                self.trail.push(items[item])?;
                self.visit(child, share)?;
                self.trail.truncate(depth);
            }
            branch.excluded.push(item);
        }
        Ok(())
    }

    /// Drops the items that cannot join the path. Each that stays is in a cover afterwards.
    fn keep_frequent(&mut self, branch: &mut Branch) -> Searched {
        let (items, depth) = (&self.shared.frame.items, self.trail.depth());
        let mut covered = self.covered(branch)?;
        if self.best_cover(branch).is_some_and(|cover| branch.tail.iter().all(|&item| bits::contains(cover, item))) {
            return Ok(());
        }
        let mut kept = 0;
        for next in 0..branch.tail.len() {
            let item = branch.tail[next];
            if !bits::contains(&covered, item) {
                if !self.trail.try_push(items[item])? {
                    continue;
                }
                // A lone explorer has finished the branches of the excluded items. If one of those could join,
                // a cover would have held this item.
                let excluded = if self.shared.threads > 1 { &branch.excluded[..] } else { &[] };
                self.climb(branch.tail[next + 1..].iter().chain(&branch.tail[..kept]).chain(excluded))?;
                self.trail.truncate(depth);
                covered = self.covered(branch)?;
            }
            branch.tail[kept] = item;
            kept += 1;
        }
        branch.tail.truncate(kept);
        Ok(())
    }

    /// Adds every candidate that leaves the query frequent, and publishes the maximal set that results.
    fn climb<'i>(&mut self, candidates: impl Iterator<Item = &'i usize>) -> Searched {
        let ExplorerContext { frame, problem, words, .. } = *self.shared;
        for &item in candidates {
            if !self.trail.shape().implies(frame.items[item]) {
                self.trail.try_push(frame.items[item])?;
            }
        }
        let shape = self.trail.shape();
        let set = bits::of(words, (0..frame.items.len()).filter(|&item| shape.implies(frame.items[item])));
        // Each thread has a copy, and a vector may be half empty.
        self.memory.grow(size_of_val(&set[..]) * 2 * (self.shared.threads + 1))?;
        {
            let mut sets = lock(&self.shared.sets);
            sets.extend(set);
            self.shared.set_count.fetch_add(1, Relaxed);
        }
        problem.budget.count(shape);
        let query = shape.clone().tidy();
        if frame.uses_all && query.len() < frame.len {
            Ok(())
        } else {
            (self.shared.found)(query, &mut self.trail.judge)
        }
    }

    /// The place in the tail of the item to branch on, unless the branch can hold nothing new.
    fn next_item(&mut self, branch: &mut Branch) -> Searched<Option<usize>> {
        self.update_covers(branch)?;
        let (frame, shape) = (self.shared.frame, self.trail.shape());
        let Some(cover) = self.best_cover(branch) else { return Ok(None) };
        let places = 0..branch.tail.len();
        let mut choices: Vec<usize> = places.clone().filter(|&at| !bits::contains(cover, branch.tail[at])).collect();
        // A query that must use every event also has one of the items that fill a blank one.
        for blank in (0..frame.len).filter(|&event| frame.uses_all && shape.is_blank(event)) {
            let fillers = places.clone().filter(|&at| frame.items[branch.tail[at]].events().contains(&blank));
            if fillers.clone().count() < choices.len() {
                choices = fillers.collect();
            }
        }
        // The rarest item has the smallest branch, and then burdens no other.
        let covers_with = |item| branch.covers.iter().filter(|&&set| bits::contains(self.set(set), item)).count();
        Ok(choices.into_iter().min_by_key(|&at| covers_with(branch.tail[at])))
    }

    /// The cover that holds most of the tail.
    fn best_cover(&self, branch: &Branch) -> Option<&[u64]> {
        let tail = bits::of(self.shared.words, branch.tail.iter().copied());
        branch.covers.iter().map(|&set| self.set(set)).max_by_key(|set| bits::overlap(set, &tail))
    }

    /// The items that are in some cover.
    fn covered(&mut self, branch: &mut Branch) -> Searched<Vec<u64>> {
        self.update_covers(branch)?;
        let mut covered = vec![0; self.shared.words];
        for &set in &branch.covers {
            covered.iter_mut().zip(self.set(set)).for_each(|(covered, word)| *covered |= word);
        }
        Ok(covered)
    }

    /// Takes in the maximal sets found since the branch last looked.
    fn update_covers(&mut self, branch: &mut Branch) -> Searched {
        let words = self.shared.words;
        let count = self.shared.set_count.load(Relaxed).max(branch.checked);
        if self.sets.len() < count * words {
            self.sets.extend_from_slice(&lock(&self.shared.sets)[self.sets.len()..]);
        }
        let fresh = (branch.checked as u32..count as u32)
            .filter(|&set| branch.path.iter().all(|&item| bits::contains(self.set(set), item)));
        branch.covers.extend(fresh);
        branch.checked = count;
        self.trail.judge.matcher.pulse.spend(1 + (branch.covers.len() * words + branch.tail.len()) / 4)
    }

    #[inline]
    fn set(&self, set: u32) -> &[u64] {
        &self.sets[set as usize * self.shared.words..][..self.shared.words]
    }
}
