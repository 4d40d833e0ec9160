//! Glushkov's construction: a position for each copy of a step, and links from the first and last sets.

use super::form::{Form, Graph, rounds};
use crate::automaton::{AbsenceSet, Link, Position, PositionId, Selection, StepId};

/// How large an automaton may grow.
#[derive(Clone, Copy, Debug)]
pub(super) struct SizeLimits {
    pub positions: usize,
    pub links: usize,
}

impl Default for SizeLimits {
    fn default() -> Self {
        Self { positions: 10_000, links: 200_000 }
    }
}

/// An automaton that would pass its [`SizeLimits`].
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum TooLarge {
    #[error(
        "this unrolls to {}{needed} positions, and the limit `max_positions` is {limit}",
        if *needed == u64::MAX { "more than " } else { "" }
    )]
    Positions { needed: u64, limit: usize },
    #[error("this needs {needed} links or more, and the limit `max_links` is {limit}")]
    Links { needed: usize, limit: usize },
}

/// A position at the edge of a fragment, and the absences between it and that edge.
type End = (PositionId, AbsenceSet);

/// A part of the automaton, as its neighbours see it.
#[derive(Default)]
struct Fragment {
    first: Vec<End>,
    last: Vec<End>,
    /// The ways through it that take no event.
    empty: Vec<AbsenceSet>,
}

struct GraphBuilder {
    positions: Vec<Position>,
    links: usize,
    max_links: usize,
}

impl Graph {
    pub fn new(form: &Form, limits: SizeLimits) -> Result<Self, TooLarge> {
        let needed = form.size();
        if needed > limits.positions as u64 {
            return Err(TooLarge::Positions { needed, limit: limits.positions });
        }
        let mut builder = GraphBuilder { positions: Vec::new(), links: 0, max_links: limits.links };
        let whole = builder.build(form)?;
        whole.last.iter().for_each(|&(position, absences)| builder.positions[position].exits.push(absences));
        let starts = whole.first.iter().map(|&(to, absences)| Link { to, selection: Selection::Any, absences });
        Ok(Self { positions: builder.positions, starts: starts.collect(), accepts_empty: !whole.empty.is_empty() }
            .trimmed())
    }

    /// Keeps the positions that lie on a way from a start to an exit, numbered breadth first, with tidy links.
    pub fn trimmed(mut self) -> Self {
        let is_useful = self.leads_to_exit();
        let steps: Vec<StepId> = self.positions.iter().map(|position| position.step).collect();
        let mut numbers = vec![None; steps.len()];
        let mut order = Vec::new();
        let mut renumber = |links: &mut Vec<Link>, order: &mut Vec<PositionId>| {
            links.retain(|link| is_useful[link.to]);
            links.sort_unstable_by_key(|link| (steps[link.to], link.to, link.selection, link.absences));
            links.dedup();
            *links = (links.chunk_by(|a, b| (a.to, a.selection) == (b.to, b.selection)))
                .flat_map(|alike| {
                    let sets = weakest(alike.iter().map(|link| link.absences).collect());
                    sets.into_iter().map(|absences| Link { absences, ..alike[0] })
                })
                .collect();
            for link in links {
                link.to = *numbers[link.to].get_or_insert_with(|| {
                    order.push(link.to);
                    order.len() - 1
                });
            }
        };
        renumber(&mut self.starts, &mut order);
        let mut positions = Vec::new();
        while let Some(&old) = order.get(positions.len()) {
            let Position { step, links, exits } = &mut self.positions[old];
            renumber(links, &mut order);
            positions.push(Position { step: *step, links: std::mem::take(links), exits: weakest(exits.clone()) });
        }
        Self { positions, ..self }
    }

    fn leads_to_exit(&self) -> Vec<bool> {
        let mut sources = vec![Vec::new(); self.positions.len()];
        for (from, position) in self.positions.iter().enumerate() {
            position.links.iter().for_each(|link| sources[link.to].push(from));
        }
        let exits = (0..sources.len()).filter(|&position| !self.positions[position].exits.is_empty());
        reachable(sources.len(), exits, |position| sources[position].iter().copied())
    }
}

/// Which of `count` nodes are among `from`, or can be reached from those.
pub(super) fn reachable<Next: Iterator<Item = usize>>(
    count: usize,
    from: impl Iterator<Item = usize>,
    next: impl Fn(usize) -> Next,
) -> Vec<bool> {
    let mut is_reached = vec![false; count];
    let mut stack: Vec<usize> = from.collect();
    while let Some(node) = stack.pop() {
        if !std::mem::replace(&mut is_reached[node], true) {
            stack.extend(next(node));
        }
    }
    is_reached
}

/// Of alternative sets of absences, those that are not just another one with something added.
fn weakest(mut sets: Vec<AbsenceSet>) -> Vec<AbsenceSet> {
    sets.sort_unstable();
    sets.dedup();
    if sets.first() == Some(&AbsenceSet::EMPTY) {
        return vec![AbsenceSet::EMPTY];
    }
    let is_needless =
        |set: &AbsenceSet| set.iter().any(|one| sets.binary_search(&AbsenceSet(set.0 ^ 1 << one)).is_ok());
    sets.iter().filter(|set| !is_needless(set)).copied().collect()
}

impl GraphBuilder {
    fn build(&mut self, form: &Form) -> Result<Fragment, TooLarge> {
        Ok(match form {
            Form::Step(step) => {
                let end = (self.positions.len(), AbsenceSet::EMPTY);
                self.positions.push(Position { step: *step, links: Vec::new(), exits: Vec::new() });
                Fragment { first: vec![end], last: vec![end], empty: Vec::new() }
            }
            Form::Absence(index) => Fragment { empty: vec![AbsenceSet(1 << index)], ..Fragment::default() },
            Form::Sequence(selection, parts) => self.sequence(*selection, parts)?,
            Form::Choice(parts) => {
                let mut whole = Fragment::default();
                for part in parts {
                    let part = self.build(part)?;
                    whole.first.extend(part.first);
                    whole.last.extend(part.last);
                    whole.empty.extend(part.empty);
                    self.allow(whole.first.len().max(whole.last.len()).max(whole.empty.len()))?;
                }
                Fragment { empty: weakest(whole.empty), ..whole }
            }
            Form::All(selection, parts) => self.all(*selection, parts)?,
            Form::Repeat { selection, body, min, max } => self.repeat(*selection, body, *min, *max)?,
            Form::Graph(graph) => self.copy(graph)?,
        })
    }

    fn sequence(&mut self, selection: Selection, parts: &[Form]) -> Result<Fragment, TooLarge> {
        let mut whole = Fragment { empty: vec![AbsenceSet::EMPTY], ..Fragment::default() };
        for part in parts {
            let mut part = self.build(part)?;
            self.link(&whole.last, &part.first, selection)?;
            self.extend_past(&mut whole.first, &part.first, &whole.empty)?;
            self.extend_past(&mut part.last, &whole.last, &part.empty)?;
            whole.empty = self.both(&whole.empty, &part.empty)?;
            whole.last = part.last;
        }
        Ok(whole)
    }

    /// A copy of the body for each round that takes an event. Rounds that take none come last.
    fn repeat(&mut self, selection: Selection, body: &Form, min: u32, max: Option<u32>) -> Result<Fragment, TooLarge> {
        let rest_after = |round: u32, copy: &Fragment| match round >= min {
            true => vec![AbsenceSet::EMPTY],
            false => copy.empty.clone(),
        };
        let mut copy = self.build(body)?;
        let mut whole = Fragment { first: copy.first.clone(), last: Vec::new(), empty: rest_after(0, &copy) };
        for round in 1..=rounds(min, max) {
            if round > 1 {
                let next = self.build(body)?;
                self.link(&copy.last, &next.first, selection)?;
                copy = next;
            }
            self.extend_past(&mut whole.last, &copy.last, &rest_after(round, &copy))?;
        }
        if max.is_none() {
            self.link(&copy.last, &copy.first, selection)?;
        }
        Ok(whole)
    }

    /// A copy of each part for each set of parts that can still be to come. Parts that take no event come last.
    fn all(&mut self, selection: Selection, parts: &[Form]) -> Result<Fragment, TooLarge> {
        let mut last = Vec::new();
        // Indexed by a set of parts, one bit each: how to begin those, and how to skip them.
        let mut rests = vec![Fragment { empty: vec![AbsenceSet::EMPTY], ..Fragment::default() }];
        for set in 1..1_usize << parts.len() {
            let mut rest = Fragment::default();
            for (index, part) in parts.iter().enumerate().filter(|(index, _)| set >> index & 1 == 1) {
                let (copy, others) = (self.build(part)?, &rests[set ^ 1 << index]);
                self.link(&copy.last, &others.first, selection)?;
                self.extend_past(&mut last, &copy.last, &others.empty)?;
                rest.empty = self.both(&copy.empty, &others.empty)?;
                rest.first.extend(copy.first);
            }
            rests.push(rest);
        }
        Ok(Fragment { last, ..rests.pop().unwrap_or_default() })
    }

    fn copy(&mut self, graph: &Graph) -> Result<Fragment, TooLarge> {
        let offset = self.positions.len();
        let mut whole = Fragment::default();
        whole.first.extend(graph.starts.iter().map(|link| (link.to + offset, link.absences)));
        whole.empty.extend(graph.accepts_empty.then_some(AbsenceSet::EMPTY));
        for position in &graph.positions {
            self.links += position.links.len();
            self.allow(self.links)?;
            whole.last.extend(position.exits.iter().map(|&absences| (self.positions.len(), absences)));
            let links = position.links.iter().map(|link| Link { to: link.to + offset, ..*link }).collect();
            self.positions.push(Position { step: position.step, links, exits: Vec::new() });
        }
        Ok(whole)
    }

    fn link(&mut self, last: &[End], first: &[End], selection: Selection) -> Result<(), TooLarge> {
        self.links = self.links.saturating_add(last.len().saturating_mul(first.len()));
        self.allow(self.links)?;
        for &(from, before) in last {
            let links = first.iter().map(|&(to, after)| Link { to, selection, absences: union(before, after) });
            self.positions[from].links.extend(links);
        }
        Ok(())
    }

    /// Adds the ends of one part, as seen past a neighbour that takes no event in one of these ways.
    fn extend_past(&self, into: &mut Vec<End>, ends: &[End], ways: &[AbsenceSet]) -> Result<(), TooLarge> {
        self.allow(ends.len().saturating_mul(ways.len()).saturating_add(into.len()))?;
        into.extend(ways.iter().flat_map(|&way| ends.iter().map(move |&(position, own)| (position, union(own, way)))));
        Ok(())
    }

    /// The ways through two parts in a row that take no event.
    fn both(&self, one: &[AbsenceSet], other: &[AbsenceSet]) -> Result<Vec<AbsenceSet>, TooLarge> {
        self.allow(one.len().saturating_mul(other.len()))?;
        Ok(weakest(one.iter().flat_map(|&a| other.iter().map(move |&b| union(a, b))).collect()))
    }

    /// Every end and every empty way becomes at least one link, start or exit, so they share the limit.
    fn allow(&self, needed: usize) -> Result<(), TooLarge> {
        if needed > self.max_links { Err(TooLarge::Links { needed, limit: self.max_links }) } else { Ok(()) }
    }
}

fn union(a: AbsenceSet, b: AbsenceSet) -> AbsenceSet {
    AbsenceSet(a.0 | b.0)
}
