//! The events that partial matches have taken, as a tree in which common beginnings are stored once.

use std::cmp::Ordering;

use cep_automata::plan::{Plan, text_mask};
use cep_core::{Time, Value};
use serde::{Deserialize, Serialize};

use crate::{
    pattern::context::Context,
    state::{
        entry::Taken,
        marks::Marks,
        moves::Moves,
        store::{Collector, Store},
    },
};

/// Names a list of taken events by its last node.
pub(super) type TrailId = u32;

/// The list of no events.
pub(super) const EMPTY: TrailId = u32::MAX;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Node {
    taken: Taken,
    parent: TrailId,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Trails {
    nodes: Vec<Node>,
    /// One frame for each node.
    frames: Vec<Value>,
    #[serde(skip)]
    free: Vec<TrailId>,
}

fn walk(nodes: &[Node], mut trail: TrailId) -> impl Iterator<Item = Taken> {
    std::iter::from_fn(move || {
        let node = nodes.get(trail as usize)?;
        trail = node.parent;
        Some(node.taken)
    })
}

impl Trails {
    /// Adds an event to a list, leaving the shorter list as it is.
    #[inline]
    pub fn extend(&mut self, context: Context<'_>, parent: TrailId, taken: Taken) -> TrailId {
        let (registers, node) = (&context.plan.registers, Node { taken, parent });
        let width = registers.width();
        let id = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(node);
            self.frames.resize(self.nodes.len() * width, Value::Missing);
            self.nodes.len() as u32 - 1
        });
        self.nodes[id as usize] = node;
        let at = id as usize * width;
        for (register, initial) in registers.initial().iter().enumerate() {
            let inherited = if parent == EMPTY { initial } else { &self.frames[parent as usize * width + register] };
            self.frames[at + register] = inherited.clone();
        }
        context.take(&mut self.frames[at..at + width], &taken, || walk(&self.nodes, parent));
        id
    }

    /// Frees a list's last node, which nothing else may refer to.
    #[inline]
    pub fn discard(&mut self, trail: TrailId) {
        self.free.push(trail);
    }

    #[inline]
    pub fn frame(&self, plan: &Plan, trail: TrailId) -> &[Value] {
        let width = plan.registers.width();
        &self.frames[trail as usize * width..][..width]
    }

    /// Appends a list's events to `path`, oldest first.
    #[inline]
    pub fn append_to(&self, path: &mut Vec<Taken>, trail: TrailId) {
        let start = path.len();
        path.extend(walk(&self.nodes, trail));
        path[start..].reverse();
    }

    /// The pairs of nodes in which two lists of the same events part ways, newest first.
    fn differences(&self, mut a: TrailId, mut b: TrailId) -> impl Iterator<Item = (&Taken, &Taken)> {
        std::iter::from_fn(move || {
            let (x, y) = (self.nodes.get(a as usize).filter(|_| a != b)?, self.nodes.get(b as usize)?);
            (a, b) = (x.parent, y.parent);
            Some((&x.taken, &y.taken))
        })
    }

    /// Orders two ways of sharing out the same events: the first event in dispute goes to the earlier step.
    pub fn preference(&self, a: TrailId, b: TrailId) -> Ordering {
        self.differences(a, b).fold(Ordering::Equal, |later, (x, y)| x.step.cmp(&y.step).then(later))
    }

    /// Whether no condition or filter can ever tell two lists of the same events apart.
    pub fn are_alike(&self, plan: &Plan, a: TrailId, b: TrailId) -> bool {
        let significant = |trail| &self.frame(plan, trail)[..plan.registers.significant()];
        let name =
            |taken: &Taken| plan.pattern.steps[taken.step as usize].name.filter(|_| plan.registers.has_hidden_state());
        significant(a) == significant(b)
            && text_mask(significant(a)) == text_mask(significant(b))
            && self
                .differences(a, b)
                .all(|(x, y)| (x.absences.0 ^ y.absences.0) & plan.absences.late.0 == 0 && name(x) == name(y))
    }

    pub fn marks(&self) -> Marks {
        Marks::new(self.nodes.len())
    }

    #[inline]
    pub fn mark(&mut self, mut trail: TrailId, nodes: &mut Marks, events: &mut Collector) {
        while trail != EMPTY && nodes.mark(trail) {
            let node = &mut self.nodes[trail as usize];
            events.keep(&mut node.taken.event);
            trail = node.parent;
        }
    }

    /// Visits each event of a list that is not among `nodes` yet.
    pub fn visit(&mut self, mut trail: TrailId, nodes: &mut Marks, visit: &mut dyn FnMut(Time, &mut u64)) {
        while trail != EMPTY && nodes.mark(trail) {
            let node = &mut self.nodes[trail as usize];
            visit(node.taken.time, &mut node.taken.seq);
            trail = node.parent;
        }
    }

    /// Frees the unmarked nodes, and says how many are left.
    pub fn free_unmarked(&mut self, marks: &Marks) -> usize {
        marks.list_free(&mut self.free);
        self.nodes.len() - self.free.len()
    }

    /// Takes over another's lists, whose events have moved.
    pub fn absorb(&mut self, other: Self, events: &Moves) -> Moves {
        let width = other.frames.len().checked_div(other.nodes.len()).unwrap_or(0);
        let nodes = Moves::of((&mut self.nodes, &mut self.free), (other.nodes, &other.free));
        self.frames.resize(self.frames.len().max(self.nodes.len() * width), Value::Missing);
        for (old, new) in nodes.iter() {
            nodes.apply(&mut self.nodes[new].parent);
            events.apply(&mut self.nodes[new].taken.event);
            self.frames[new * width..][..width].clone_from_slice(&other.frames[old * width..][..width]);
        }
        nodes
    }

    /// Whether a list from a snapshot is well formed. Nodes that are `checked` have been found so before.
    pub fn is_sound(&self, plan: &Plan, store: &Store, mut trail: TrailId, checked: &mut Marks) -> bool {
        let mut later = u64::MAX;
        while let Some(Node { taken, parent }) = self.nodes.get(trail as usize) {
            // Falling positions rule out a cycle.
            if taken.seq >= later || !taken.is_sound(plan, store) {
                return false;
            }
            if !checked.mark(trail) || *parent == EMPTY {
                return true;
            }
            (trail, later) = (*parent, taken.seq);
        }
        false
    }

    pub fn has_frames_for(&self, plan: &Plan) -> bool {
        self.frames.len() == self.nodes.len() * plan.registers.width()
    }
}
