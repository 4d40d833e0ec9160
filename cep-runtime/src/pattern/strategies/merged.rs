//! Runs a pattern in which each start leads to one partial match, and moves those with the same future as one group.
//!
//! Each event that a group takes is logged once, with a link to the next. Where groups merge, their logs run together,
//! so a partial match is only a pointer to its first event, and `Fail{3,} then Ok` holds three nodes for each `Fail`.

use std::{
    borrow::Cow,
    cmp::{Ordering, Reverse},
    collections::{BinaryHeap, VecDeque},
    iter, mem,
};

use cep_automata::{
    automaton::AbsenceSet,
    plan::{ALL_OPEN, Edge, Horizon, Open, Plan, Start, steering_slots, still_open},
};
use cep_core::{Time, Value, expr::Expr};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{
    FEW_RUNS, Strategy,
    bounds::{BOUNDS_BYTES, Bounds},
    earlier_starts_dominate,
};
use crate::{
    pattern::{
        context::Context,
        join_index::{Index, Item},
        report::{Demand, Reporter},
    },
    state::{
        entry::{Entry, Taken},
        marks::Marks,
        moves::Moves,
        store::{Collector, Store},
    },
};

type NodeId = u32;

/// After the end of a log.
const NONE: NodeId = u32::MAX;

/// A group that spans no more events than this is quicker to test than to bound.
const SHORT_SPAN: u64 = 3;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Node {
    taken: Taken,
    next: NodeId,
}

fn walk(nodes: &[Node], mut next: NodeId) -> impl Iterator<Item = (NodeId, &Taken)> {
    iter::from_fn(move || {
        let node = nodes.get(next as usize)?;
        Some((mem::replace(&mut next, node.next), &node.taken))
    })
}

/// A partial match.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Member {
    start: Start,
    first: NodeId,
    /// Once `having` has asked: how far it has been read, and its own frame up to there.
    #[serde(skip)]
    folded: Option<Box<(NodeId, Vec<Value>)>>,
}

impl Member {
    /// Its frame were it to take one more event, without distinct counts.
    fn fold(&mut self, nodes: &[Node], context: Context<'_>, last: &Taken, frame: &mut Vec<Value>) {
        let (read, own) =
            &mut **self.folded.get_or_insert_with(|| (NONE, context.plan.registers.initial().into()).into());
        for (id, taken) in walk(nodes, nodes.get(*read as usize).map_or(self.first, |node| node.next)) {
            context.take(own, taken, iter::empty);
            *read = id;
        }
        frame.clone_from(own);
        context.take(frame, last, iter::empty);
    }
}

/// Partial matches that will take the same events from here on.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Group {
    /// In order of start, and never empty.
    members: VecDeque<Member>,
    /// Where all their logs end.
    last: NodeId,
    position: u32,
    /// The early absences that an event has broken since the last one taken.
    broken: AbsenceSet,
    open: Open,
    /// The members agree only on the registers that the steps and early absences ahead read.
    frame: Vec<Value>,
    /// Of at least the events that the members have taken, once `having` has asked.
    #[serde(skip)]
    bounds: Option<Box<Bounds>>,
}

impl Item<()> for Group {
    fn position(&self, _: Context<'_>) -> u32 {
        self.position
    }

    fn frame<'a>(&'a self, _: Context<'_>, (): &'a ()) -> Cow<'a, [Value]> {
        Cow::Borrowed(&self.frame)
    }
}

impl Group {
    fn new(start: Start, frame: &[Value]) -> Self {
        let members = [Member { start, first: NONE, folded: None }].into();
        let (broken, frame) = (AbsenceSet::EMPTY, frame.to_vec());
        Self { members, last: NONE, position: 0, broken, open: ALL_OPEN, frame, bounds: None }
    }

    fn oldest(&self) -> u64 {
        self.members[0].start.seq
    }

    fn link(&mut self, nodes: &mut [Node], next: NodeId) {
        match nodes.get_mut(mem::replace(&mut self.last, next) as usize) {
            Some(last) => last.next = next,
            None => self.members[0].first = next,
        }
    }

    fn add_events_to(&self, bounds: &mut Bounds, nodes: &[Node], context: Context<'_>) {
        let mut seen = HashSet::default();
        for member in &self.members {
            let unseen = walk(nodes, member.first).take_while(|(id, _)| seen.insert(*id));
            unseen.for_each(|(_, taken)| bounds.add(context, taken));
        }
    }

    /// The smaller group moves, so no member moves more often than its group doubles.
    fn merge(&mut self, mut other: Self, nodes: &[Node], context: Context<'_>) {
        if (other.members.len(), other.bounds.is_some()) > (self.members.len(), self.bounds.is_some()) {
            mem::swap(self, &mut other);
        }
        if let Some(bounds) = &mut self.bounds {
            other.add_events_to(bounds, nodes, context);
        }
        if other.oldest() < self.oldest() {
            other.members.make_contiguous().reverse();
        }
        for member in other.members {
            self.members.insert(self.members.partition_point(|own| own.start.seq < member.start.seq), member);
        }
    }

    /// Whether `having` may hold for any member that ends with `last`.
    fn may_finish(&mut self, nodes: &[Node], context: Context<'_>, having: &Expr, last: &Taken) -> bool {
        let oldest = self.oldest();
        if self.bounds.is_none() && last.seq.saturating_sub(oldest) > SHORT_SPAN {
            let mut bounds = Bounds::new(context.plan);
            self.add_events_to(&mut bounds, nodes, context);
            self.bounds = Some(bounds.into());
        }
        self.bounds.as_mut().is_none_or(|bounds| {
            bounds.evict_before(oldest);
            bounds.allow(context, having, last)
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    groups: Index<Group>,
    /// At least the predicates that the groups listen to.
    #[serde(skip)]
    listens: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Merged {
    nodes: Vec<Node>,
    #[serde(skip)]
    free: Vec<NodeId>,
    /// For each position, the registers on which a group's members agree.
    #[serde(skip)]
    steering: Vec<Vec<usize>>,
    /// The groups that take the current event, each with the one edge that can be followed, if it is among theirs.
    #[serde(skip)]
    moving: Vec<(Group, Option<Edge>)>,
    /// The edges by which they finish, each with its group's place in `moving`.
    #[serde(skip)]
    finishing: Vec<(usize, Edge)>,
    #[serde(skip)]
    path: Vec<Taken>,
    #[serde(skip)]
    frame: Vec<Value>,
}

impl Merged {
    fn add_node(&mut self, taken: Taken) -> NodeId {
        let node = Node { taken, next: NONE };
        let id = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() as NodeId - 1
        });
        self.nodes[id as usize] = node;
        id
    }

    /// Adds a partial match that another strategy has followed so far.
    pub fn adopt(&mut self, state: &mut State, path: &[Taken], frame: &[Value], at: (u32, AbsenceSet, Open)) {
        let Some(first) = path.first() else { return };
        let (position, broken, open) = at;
        let mut group = Group { position, broken, open, ..Group::new(first.start(), frame) };
        for &taken in path {
            let node = self.add_node(taken);
            group.link(&mut self.nodes, node);
        }
        state.groups.loose.push(group);
    }

    /// Visits each partial match of a key, in the form that [`adopt`](Self::adopt) takes.
    pub fn list(&self, state: &State, mut visit: impl FnMut(&[Taken], (u32, AbsenceSet, Open))) {
        for group in state.groups.iter() {
            for member in &group.members {
                let path: Vec<_> = walk(&self.nodes, member.first).map(|(_, taken)| *taken).collect();
                visit(&path, (group.position, group.broken, group.open));
            }
        }
    }

    /// Notes which of some edges finish, for the group that goes into `moving` next, and gives the one that goes on.
    fn follow<'h>(&mut self, plan: &Plan, edges: impl Iterator<Item = &'h Edge>) -> Option<Edge> {
        let mut onward = None;
        for &edge in edges {
            let nfa_state = &plan.nfa.states[edge.to as usize];
            self.finishing.extend(nfa_state.is_final.then_some((self.moving.len(), edge)));
            onward = onward.or((!nfa_state.edges.is_empty()).then_some(edge));
        }
        onward
    }

    /// Shows an event to some groups, and says what those that stay where they are listen to.
    fn advance(&mut self, groups: &mut Vec<Group>, context: Context<'_>, now: &Entry, horizon: Horizon) -> u64 {
        let (plan, mut listens) = (context.plan, 0);
        for index in (0..groups.len()).rev() {
            let group = &mut groups[index];
            while group.members.front().is_some_and(|oldest| !horizon.admits(oldest.start)) {
                group.members.pop_front();
            }
            if group.members.is_empty() {
                groups.swap_remove(index);
                continue;
            }
            let (nfa_state, mut accepted) = (&plan.nfa.states[group.position as usize], false);
            let accepts = |edge: &&Edge| {
                group.open & edge.selection != 0
                    && context.passes(&plan.checks.steps[edge.step as usize], now, &group.frame)
            };
            // A link over a broken absence leads to no match, but it still closes `next` links.
            let edges = nfa_state.edges.iter().filter(accepts).inspect(|_| accepted = true);
            let onward = self.follow(plan, edges.filter(|edge| edge.absences.0 & group.broken.0 == 0));
            if accepted {
                self.moving.push((groups.swap_remove(index), onward));
                continue;
            }
            group.open = still_open(group.open, false);
            group.broken.0 |= context.broken_by(nfa_state.guarded_by, now, &group.frame).0;
            if nfa_state.can_go_on(group.open, group.broken) {
                listens |= nfa_state.listens;
            } else {
                groups.swap_remove(index);
            }
        }
        listens
    }

    /// Offers the members of the finishing groups in order of start, for as long as the reporter wants more.
    fn offer_finishing(&mut self, now: &Entry, reporter: &mut Reporter<'_, '_>) {
        let (context, plan) = (reporter.context, reporter.context.plan);
        let having = plan.pattern.having.as_ref();
        let mut queue = BinaryHeap::new();
        for (finish, &(index, edge)) in self.finishing.iter().enumerate() {
            let (group, last) = (&mut self.moving[index].0, now.taken_by(edge.step, edge.absences));
            if having.is_none_or(|having| group.may_finish(&self.nodes, context, having, &last)) {
                queue.push(Reverse((group.oldest(), edge.step, finish, 0)));
            }
        }
        // Once a member is turned down, bounds on those after it may rule them all out.
        let mut narrowed: Vec<Option<Box<Bounds>>> = Vec::new();
        let (mut previous, mut done_with) = (None, 0);
        while let Some(Reverse((start, step, finish, nth))) = queue.pop() {
            let (index, edge) = self.finishing[finish];
            let (group, last) = (&mut self.moving[index].0, now.taken_by(step, edge.absences));
            if let (Some(having), Some(Some(bounds))) = (having, narrowed.get_mut(finish)) {
                bounds.evict_before(start);
                if !bounds.allow(context, having, &last) {
                    continue;
                }
            }
            queue.extend(group.members.get(nth + 1).map(|next| Reverse((next.start.seq, step, finish, nth + 1))));
            if start <= done_with {
                continue;
            }
            let member = &mut group.members[nth];
            if let Some(having) = having.filter(|_| !plan.registers.has_hidden_state()) {
                member.fold(&self.nodes, context, &last, &mut self.frame);
                if !context.holds(having, now, &self.frame) {
                    continue;
                }
            }
            self.path.clear();
            self.path.extend(walk(&self.nodes, member.first).map(|(_, taken)| taken).chain([&last]));
            context.replay(&self.path, &mut self.frame);
            match reporter.offer(&self.path, &self.frame, edge.to, previous.replace(start) == Some(start)) {
                _ if reporter.has_failed() => break,
                Demand::Enough => break,
                Demand::EnoughFromStart => done_with = start,
                Demand::Accepted => {}
                Demand::Rejected => {
                    narrowed.resize(self.finishing.len(), None);
                    narrowed[finish] = narrowed[finish].take().or_else(|| group.bounds.clone());
                }
            }
        }
        self.finishing.clear();
    }

    /// Logs the event once for all the moving groups that it leaves with the same future, and merges them.
    fn settle_moving(&mut self, state: &mut State, now: &Entry, reporter: &mut Reporter<'_, '_>) {
        let (context, plan) = (reporter.context, reporter.context.plan);
        let (mut moving, steering) = (mem::take(&mut self.moving), mem::take(&mut self.steering));
        let taken_by = |edge: &Edge| now.taken_by(edge.step, AbsenceSet(edge.absences.0 & plan.absences.late.0));
        moving.retain_mut(|(group, onward)| {
            onward.inspect(|edge| context.take(&mut group.frame, &taken_by(edge), iter::empty)).is_some()
        });
        let by_future = |a: &(Group, Option<Edge>), b: &(Group, Option<Edge>)| {
            let way_in = |onward: Option<Edge>| onward.map(|edge| (edge.to, taken_by(&edge).absences));
            way_in(a.1).cmp(&way_in(b.1)).then_with(|| {
                let registers = a.1.iter().flat_map(|edge| &steering[edge.to as usize]);
                registers.map(|&at| a.0.frame[at].total_cmp(&b.0.frame[at])).fold(Ordering::Equal, Ordering::then)
            })
        };
        moving.sort_by(by_future);
        let keeps_only_oldest = plan.pattern.having.is_none() && earlier_starts_dominate(plan);
        let mut logged = 0_usize;
        while let Some(mut first) = moving.pop() {
            let Some(edge) = first.1 else { continue };
            let (taken, node) = (taken_by(&edge), self.add_node(taken_by(&edge)));
            first.0.link(&mut self.nodes, node);
            while let Some((mut other, _)) = moving.pop_if(|other| by_future(other, &first).is_eq()) {
                other.link(&mut self.nodes, node);
                first.0.merge(other, &self.nodes, context);
            }
            let mut group = Group { position: edge.to, broken: AbsenceSet::EMPTY, open: ALL_OPEN, ..first.0 };
            if keeps_only_oldest {
                group.members.truncate(1);
            }
            let oldest = group.oldest();
            if let Some(bounds) = &mut group.bounds {
                bounds.evict_before(oldest);
                bounds.add(context, &taken);
            }
            state.listens |= plan.nfa.states[edge.to as usize].listens;
            state.groups.loose.push(group);
            logged += 1;
        }
        reporter.ledger.growth += logged.saturating_sub(1);
        (self.moving, self.steering) = (moving, steering);
    }

    /// Visits each node of a key that is not `marked` yet.
    fn visit(&mut self, state: &State, marked: &mut Marks, mut visit: impl FnMut(&mut Taken)) {
        for mut next in state.groups.iter().flat_map(|group| &group.members).map(|member| member.first) {
            while next != NONE && marked.mark(next) {
                let node = &mut self.nodes[next as usize];
                visit(&mut node.taken);
                next = node.next;
            }
        }
    }

    /// Whether each member's log leads to the group's last node, through none that `owners` gives to another group.
    fn has_sound_logs(&self, plan: &Plan, store: &Store, group: &Group, owners: &mut [NodeId]) -> bool {
        let is_new_end = owners.get(group.last as usize) == Some(&NONE) && self.nodes[group.last as usize].next == NONE;
        is_new_end
            && group.members.iter().all(|member| {
                let mut earlier = 0;
                for (id, taken) in walk(&self.nodes, member.first) {
                    // Rising positions rule out a cycle.
                    if taken.seq <= mem::replace(&mut earlier, taken.seq) || !taken.is_sound(plan, store) {
                        return false;
                    }
                    let owner = mem::replace(&mut owners[id as usize], group.last);
                    if owner != NONE || id == group.last {
                        return owner == NONE || owner == group.last;
                    }
                }
                false
            })
    }
}

impl Strategy for Merged {
    type State = State;

    fn first_bytes(plan: &Plan) -> usize {
        let bounds = if plan.pattern.having.is_some() { BOUNDS_BYTES } else { 0 };
        super::LEAST_CAPACITY * (size_of::<Group>() + size_of::<Member>()) + bounds
    }

    fn prepare(&mut self, plan: &Plan) {
        let registers = |slot: usize| {
            let first = plan.registers.of_slots()[slot]?;
            Some(first..first + plan.pattern.slots[slot].aggregate.initial().len())
        };
        let slots = steering_slots(&plan.pattern, plan.absences.early).into_iter();
        self.steering = slots.map(|slots| slots.into_iter().filter_map(registers).flatten().collect()).collect();
    }

    fn take(&mut self, state: &mut State, now: &Entry, horizon: Horizon, context: Context<'_>) -> bool {
        let plan = context.plan;
        if now.mask & state.listens != 0 {
            if state.groups.exceeds(FEW_RUNS) {
                state.groups.wake(&plan.joins.filings, context, *now, &());
            }
            let listens = self.advance(&mut state.groups.loose, context, now, horizon);
            if !state.groups.has_filed() {
                state.listens = listens;
            }
        }
        if now.mask & plan.bits.starts != 0 {
            let finishing = self.finishing.len();
            let onward = self.follow(plan, plan.nfa.starts.iter().filter(|edge| context.may_start(edge, now)));
            if onward.is_some() || self.finishing.len() > finishing {
                self.moving.push((Group::new(now.start(), plan.registers.initial()), onward));
            }
        }
        !self.moving.is_empty()
    }

    fn report(&mut self, state: &mut State, now: &Entry, _: Horizon, reporter: &mut Reporter<'_, '_>) {
        if !self.finishing.is_empty() {
            self.offer_finishing(now, reporter);
        }
        self.settle_moving(state, now, reporter);
    }

    #[inline]
    fn listens(&self, _: &Plan, state: &State) -> u64 {
        state.listens
    }

    fn starts(&self, _: &Plan, state: &State, visit: impl FnMut(Start)) {
        state.groups.iter().flat_map(|group| &group.members).map(|member| member.start).for_each(visit);
    }

    fn retain(&self, plan: &Plan, state: &mut State, keep: impl Fn(Start) -> bool) {
        state.groups.update_all(|groups| {
            groups.iter_mut().for_each(|group| group.members.retain(|member| keep(member.start)));
            groups.retain(|group| !group.members.is_empty());
        });
        state.listens =
            state.groups.iter().fold(0, |bits, group| bits | plan.nfa.states[group.position as usize].listens);
    }

    fn sweep<'a>(&mut self, states: impl Iterator<Item = &'a mut State>, events: &mut Collector) -> usize {
        let mut marked = Marks::new(self.nodes.len());
        states.for_each(|state| self.visit(state, &mut marked, |taken| events.keep(&mut taken.event)));
        marked.list_free(&mut self.free);
        self.nodes.len() - self.free.len()
    }

    fn positions(&self, _: &Plan, state: &State, mut visit: impl FnMut(u32, Start)) -> bool {
        state
            .groups
            .iter()
            .for_each(|group| group.members.iter().for_each(|member| visit(group.position, member.start)));
        true
    }

    fn renumber(&mut self, state: &mut State, visit: &mut dyn FnMut(Time, &mut u64)) {
        self.visit(state, &mut Marks::new(self.nodes.len()), |taken| visit(taken.time, &mut taken.seq));
        state.groups.update_all(|groups| {
            let members = groups.iter_mut().flat_map(|group| &mut group.members);
            members.for_each(|member| visit(member.start.time, &mut member.start.seq));
        });
    }

    fn append(state: &mut State, other: State) {
        state.groups.append(other.groups);
    }

    fn absorb<'a>(&mut self, other: Self, states: impl Iterator<Item = &'a mut State>, events: &Moves) {
        let nodes = Moves::of((&mut self.nodes, &mut self.free), (other.nodes, &other.free));
        for (_, new) in nodes.iter() {
            nodes.apply(&mut self.nodes[new].next);
            events.apply(&mut self.nodes[new].taken.event);
        }
        let follow = |group: &mut Group| {
            nodes.apply(&mut group.last);
            group.bounds = None;
            for member in &mut group.members {
                nodes.apply(&mut member.first);
                member.folded = None;
            }
        };
        states.for_each(|state| state.groups.update_all(|groups| groups.iter_mut().for_each(follow)));
    }

    fn is_sound<'a>(&self, plan: &Plan, store: &Store, states: impl Iterator<Item = &'a State>) -> bool {
        let mut owners = vec![NONE; self.nodes.len()];
        states.flat_map(|state| state.groups.iter()).all(|group| {
            (group.position as usize) < plan.nfa.states.len()
                && group.frame.len() == plan.registers.width()
                && !group.members.is_empty()
                && self.has_sound_logs(plan, store, group, &mut owners)
        })
    }
}
