//! Lays a subnet out in columns, by distance from its initial marking.
//!
//! Arcs join only neighbouring columns. Any other, such as one that closes a cycle, ends at a copy of its
//! place beside the transition, so no arc runs through the picture and the time is about linear in the net.
//! layout-rs routes every arc instead, and a net is mostly cycles: it draws a small net several times as large, and
//! is far too slow at two hundred nodes.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::{Net, PlaceId, TransitionId};

/// How often the first places and the transitions that take from them are sorted by each other.
const SWEEPS: usize = 6;
/// Between the rows of two transitions, in rows.
const SPACE: f64 = 0.45;

/// Each step away from the initial marking has three columns: places, copies of inputs, and transitions.
const COLUMNS_A_STEP: usize = 3;

#[derive(Clone, Copy)]
pub(super) enum Figure {
    Place(PlaceId),
    Copy(PlaceId),
    Transition(TransitionId),
}

pub(super) struct LayoutNode {
    pub figure: Figure,
    pub column: usize,
    pub row: f64,
}

/// From left to right, between two of the nodes.
pub(super) struct Arc {
    pub from: usize,
    pub to: usize,
    /// The row in which it passes the column between its ends, if there is one.
    pub via: Option<f64>,
    pub weight: u32,
    /// Whether the transition gives back what it takes.
    pub is_two_way: bool,
}

#[derive(Default)]
pub(super) struct NetLayout {
    pub nodes: Vec<LayoutNode>,
    pub arcs: Vec<Arc>,
    /// The node of each of the subnet's own places, once it has one.
    homes: HashMap<PlaceId, usize>,
    /// The step of each of them.
    steps: HashMap<PlaceId, usize>,
}

impl NetLayout {
    /// Any other places that the transitions use appear only as copies.
    pub fn new(net: &Net, places: &[PlaceId], transitions: &[TransitionId]) -> Self {
        let (steps, by_step) = steps(net, places, transitions);
        let mut layout = Self { steps, ..Self::default() };
        for &place in places.iter().filter(|place| layout.steps[place] == 0).collect::<Vec<_>>() {
            let node = layout.add(Figure::Place(place), 0, layout.nodes.len() as f64);
            layout.homes.insert(place, node);
        }
        for _ in 0..SWEEPS {
            layout.follow_takers(net, by_step.first().map_or(&[], |first| first));
        }
        for (step, transitions) in by_step.iter().enumerate() {
            for (&transition, row) in transitions.iter().zip(layout.rows(net, step, transitions)) {
                layout.add_transition(net, transition, step, row);
            }
        }
        layout
    }

    fn add(&mut self, figure: Figure, column: usize, row: f64) -> usize {
        self.nodes.push(LayoutNode { figure, column, row });
        self.nodes.len() - 1
    }

    fn is_at(&self, place: PlaceId, step: usize) -> bool {
        self.steps.get(&place) == Some(&step)
    }

    /// Moves each of the first places to the transitions that take from it.
    fn follow_takers(&mut self, net: &Net, transitions: &[TransitionId]) {
        let mut takers = vec![Vec::new(); self.nodes.len()];
        for (&transition, row) in transitions.iter().zip(self.rows(net, 0, transitions)) {
            let homes = net.inputs(transition).iter().filter_map(|(place, _)| self.homes.get(place));
            homes.for_each(|&node| takers[node].push(row));
        }
        let wishes: Vec<_> = takers.into_iter().map(|rows| (mean(rows.into_iter()), 1.0 + SPACE)).collect();
        self.nodes.iter_mut().zip(spread(&wishes)).for_each(|(node, row)| node.row = row);
    }

    /// The rows of one step's transitions: near their inputs, with room for what stands beside each.
    fn rows(&self, net: &Net, step: usize, transitions: &[TransitionId]) -> Vec<f64> {
        let wish = |&transition: &TransitionId| {
            let (near, far): (Vec<_>, Vec<_>) = net.inputs(transition).iter().partition(|it| self.is_at(it.0, step));
            let left = far.len() + near.len().min(1);
            let height = left.max(outputs(net, transition).count()).max(1) as f64 + SPACE;
            (mean(near.iter().map(|it: &(PlaceId, u32)| self.nodes[self.homes[&it.0]].row)), height)
        };
        spread(&transitions.iter().map(wish).collect::<Vec<_>>())
    }

    fn add_transition(&mut self, net: &Net, transition: TransitionId, step: usize, row: f64) {
        let column = COLUMNS_A_STEP * step + 2;
        let node = self.add(Figure::Transition(transition), column, row);
        let stack = |count: usize| (0..).map(move |index| row + f64::from(index) - (count as f64 - 1.0) / 2.0);

        let (near, far): (Vec<_>, Vec<_>) = net.inputs(transition).iter().partition(|it| self.is_at(it.0, step));
        let mut rows = stack(far.len() + near.len().min(1));
        let via = if near.is_empty() { None } else { rows.next() };
        let join = |layout: &mut Self, from, via, input: (PlaceId, u32)| {
            let is_two_way = net.outputs(transition).contains(&input);
            layout.arcs.push(Arc { from, to: node, via, weight: input.1, is_two_way });
        };
        near.into_iter().for_each(|input: (PlaceId, u32)| join(self, self.homes[&input.0], via, input));
        for (input, row) in far.into_iter().zip(rows) {
            let copy = self.add(Figure::Copy(input.0), column - 1, row);
            join(self, copy, None, input);
        }

        // A place that already stands in the next column needs no row here.
        let is_placed = |place| self.is_at(place, step + 1) && self.homes.contains_key(&place);
        let (placed, mut new): (Vec<_>, Vec<_>) = outputs(net, transition).partition(|it| is_placed(it.0));
        new.sort_by_key(|(place, _)| !self.steps.contains_key(place));
        let mut ends: Vec<_> = placed.into_iter().map(|(place, weight)| (self.homes[&place], weight)).collect();
        for (&(place, weight), row) in new.iter().zip(stack(new.len())) {
            let is_home = self.is_at(place, step + 1);
            let end = self.add(if is_home { Figure::Place(place) } else { Figure::Copy(place) }, column + 1, row);
            self.homes.extend(is_home.then_some((place, end)));
            ends.push((end, weight));
        }
        self.arcs.extend(ends.into_iter().map(|(to, weight)| Arc {
            from: node,
            to,
            via: None,
            weight,
            is_two_way: false,
        }));
    }
}

/// The outputs that are more than the return of an input.
fn outputs(net: &Net, transition: TransitionId) -> impl Iterator<Item = (PlaceId, u32)> {
    net.outputs(transition).iter().copied().filter(move |output| !net.inputs(transition).contains(output))
}

/// The step of each place, and the transitions of each step. A transition is in the step of the last of its
/// inputs, and a place comes one after the first transition to fill it.
fn steps(
    net: &Net,
    places: &[PlaceId],
    transitions: &[TransitionId],
) -> (HashMap<PlaceId, usize>, Vec<Vec<TransitionId>>) {
    let mut takers: HashMap<PlaceId, Vec<usize>> = places.iter().map(|&place| (place, Vec::new())).collect();
    let mut lacking = vec![0; transitions.len()];
    for (index, &transition) in transitions.iter().enumerate() {
        for (place, _) in net.inputs(transition) {
            if let Some(takers) = takers.get_mut(place) {
                takers.push(index);
                lacking[index] += 1;
            }
        }
    }
    let (mut steps, mut by_step) = (HashMap::<PlaceId, usize>::default(), Vec::<Vec<TransitionId>>::new());
    let mut ready: VecDeque<usize> = (0..transitions.len()).filter(|&index| lacking[index] == 0).collect();
    let mut reach = |place: PlaceId, step, steps: &mut HashMap<_, _>, ready: &mut VecDeque<usize>| {
        let Some(takers) = takers.remove(&place) else { return };
        steps.insert(place, step);
        for index in takers {
            lacking[index] -= 1;
            ready.extend((lacking[index] == 0).then_some(index));
        }
    };
    let marked = places.iter().filter(|place| net.initial_marking()[place.index()] > 0);
    marked.for_each(|&place| reach(place, 0, &mut steps, &mut ready));
    // What can never hold a token starts from the first column too.
    let mut rest = places.iter();
    loop {
        while let Some(transition) = ready.pop_front().map(|index| transitions[index]) {
            let step = net.inputs(transition).iter().filter_map(|it| steps.get(&it.0)).max().map_or(0, |&step| step);
            by_step.resize_with(by_step.len().max(step + 1), Vec::new);
            by_step[step].push(transition);
            net.outputs(transition).iter().for_each(|&(place, _)| reach(place, step + 1, &mut steps, &mut ready));
        }
        let Some(&place) = rest.next() else { return (steps, by_step) };
        reach(place, 0, &mut steps, &mut ready);
    }
}

fn mean(rows: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = rows.len().max(1);
    rows.sum::<f64>() / count as f64
}

/// The rows nearest to the wanted ones at which things of these heights do not overlap, by pooling adjacent violators.
fn spread(wishes: &[(f64, f64)]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..wishes.len()).collect();
    order.sort_by(|&a, &b| wishes[a].0.total_cmp(&wishes[b].0));
    // Each is first packed against the one before. A pool is a run of them that are then shifted together.
    let (mut rows, mut pools, mut bottom) = (vec![0.0; wishes.len()], Vec::<(f64, usize)>::new(), 0.0);
    for &index in &order {
        let (wanted, height) = wishes[index];
        (rows[index], bottom) = (bottom + height / 2.0, bottom + height);
        let (mut shifts, mut count) = (wanted - rows[index], 1);
        while let Some(pool) = pools.pop_if(|pool| pool.0 / pool.1 as f64 > shifts / count as f64) {
            (shifts, count) = (shifts + pool.0, count + pool.1);
        }
        pools.push((shifts, count));
    }
    let shifts = pools.into_iter().flat_map(|(shifts, count)| std::iter::repeat_n(shifts / count as f64, count));
    order.into_iter().zip(shifts).for_each(|(index, shift)| rows[index] += shift);
    rows
}
