//! Drafts: lists of events whose values are still open, on which a pattern may match.
//!
//! The solver says how few events an outline's loops and look-backs can do with. That is only a lower bound, so
//! longer drafts follow.

use std::collections::VecDeque;

use cep_automata::automaton::{Guard, Pattern, PositionId};

use super::{
    Reasoner, Subject,
    outlines::{Leg, Outlines, onward, steps_at},
};
use crate::verify::{
    solver::{Linear, Outcome},
    symbolic::LookBack,
};

/// The most events of a witness.
const MAX_EVENTS: usize = 12_000;
/// More events of one kind than this are first tried as copies of one, which the solver finds as quickly as a few.
const MANY: usize = 40;
/// The most events that get values of their own.
const MAX_ROLES: usize = 320;
const MAX_SHAPES: usize = 24;
const SOLVE_WORK: u64 = 200_000;

/// What an event is there for.
#[derive(Clone, PartialEq)]
pub enum Role {
    Taken(PositionId),
    /// A look-back with this guard may see it, and if it `is_accepted`, does.
    Seen {
        guard: Guard,
        is_accepted: bool,
    },
    /// The solver may make anything of it.
    Open,
}

/// Each role with how many events play it.
pub type Draft = Vec<(Role, usize)>;

/// How many events an outline needs beyond its own.
struct Needs {
    /// For each loop, by step.
    loops: Vec<Vec<usize>>,
    /// Each with the number of events taken before the one that looks back.
    look_backs: Vec<(Guard, usize, usize)>,
}

impl Reasoner<'_> {
    /// The likeliest first. `sizes` are numbers of events that may make a difference.
    pub(super) fn drafts(&self, subject: Subject<'_>, sizes: &[usize]) -> Vec<Draft> {
        let shapes = Outlines::of(subject.pattern).shapes;
        let open = shapes.iter().filter_map(|legs| Some((legs, self.needs(subject, legs)?))).take(MAX_SHAPES);
        let mut ranked = Vec::new();
        for (rank, (legs, needs)) in open.enumerate() {
            // Each count is multiplied and added to, and raised to a floor.
            let near = [(1, 0, 0), (1, 1, 0), (1, 2, 0)].into_iter().chain(sizes.iter().map(|&size| (1, 0, size)));
            let growths = near.chain((1..10).map(|doublings| (1 << doublings, 1 << doublings, 0)));
            let can_grow = !needs.loops.is_empty() || !needs.look_backs.is_empty();
            for (step, (times, plus, floor)) in growths.take(if can_grow { usize::MAX } else { 1 }).enumerate() {
                let grow = |count: usize| count.saturating_mul(times).saturating_add(plus).max(floor);
                let forms = (0..8).filter_map(|form| draft(subject.pattern, legs, &needs, grow, form));
                let mut distinct = Vec::new();
                forms.for_each(|form| distinct.extend((!distinct.contains(&form)).then_some(form)));
                ranked
                    .extend(distinct.into_iter().enumerate().map(|(form, draft)| (rank + 2 * step + 3 * form, draft)));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut drafts = Vec::new();
        ranked.into_iter().for_each(|(_, draft)| drafts.extend((!drafts.contains(&draft)).then_some(draft)));
        drafts
    }

    /// Says so if a match needs more events than a witness may have.
    pub fn needs_too_many(&self, subject: Subject<'_>) -> Option<String> {
        let shapes = Outlines::of(subject.pattern).shapes;
        let totals = shapes.iter().filter_map(|legs| Some((legs, self.needs(subject, legs)?))).map(|(legs, needs)| {
            let looked_at = needs.look_backs.iter().map(|it| it.2).max().unwrap_or(0);
            looked_at.max(legs.len() - needs.loops.len() + needs.loops.iter().flatten().sum::<usize>())
        });
        let events = totals.min().filter(|&events| events > MAX_EVENTS)?;
        Some(format!("a match needs about {events} events, and the limit for a witness is {MAX_EVENTS}"))
    }

    /// `None` if the outline is refuted.
    fn needs(&self, subject: Subject<'_>, legs: &[Leg]) -> Option<Needs> {
        let mut encoder = self.encoder();
        let sketch = self.sketch(&mut encoder, subject, legs, None, 0);
        let own = |it: &LookBack| Some((sketch.stream.iter().position(|&event| event == it.event)?, it.clone()));
        let look_backs: Vec<_> = encoder.look_backs.iter().filter_map(own).collect();
        let counts = sketch.run.repeats.iter().flatten().chain(look_backs.iter().map(|(_, it)| &it.count));
        let total = counts.fold(Linear::ZERO, |total, count| &total + count);
        self.budget.spend(4 * encoder.solver.size() as u64);
        let is_sound = !encoder.is_unsound;
        let mut solve = |most: Option<usize>| {
            let goals = [Some(sketch.holds), most.map(|most| encoder.solver.at_most(&total, &most.into()))];
            let goals: Vec<_> = goals.into_iter().flatten().collect();
            self.budget.lend(SOLVE_WORK, |budget| encoder.solver.solve(&goals, None, budget))
        };
        let mut best = match solve(None) {
            Outcome::Refuted if is_sound => return None,
            outcome => outcome.model(),
        };
        let mut least = sketch.run.repeats.len();
        while let Some(known) =
            best.as_ref().map(|model| model.number(&total).round() as usize).filter(|&it| it > least)
        {
            // Mostly the first solution is the best already.
            let most = if least == sketch.run.repeats.len() { known - 1 } else { least.midpoint(known - 1) };
            match solve(Some(most)).model() {
                Some(model) if model.number(&total) < known as f64 - 0.5 => (best, least) = (Some(model), least + 1),
                _ => least = most + 1,
            }
        }
        let count = |count: &Linear| best.as_ref().map_or(1, |model| model.number(count).round() as usize);
        Some(Needs {
            loops: sketch.run.repeats.iter().map(|counts| counts.iter().map(count).collect()).collect(),
            look_backs: look_backs.into_iter().map(|(at, it)| (it.guard, at, count(&it.count))).collect(),
        })
    }
}

/// The bits of `form` say: to give even many events values of their own; to put those that look-backs see just before
/// the event that looks, and not first of all; and to share those among the look-backs on one type.
fn draft(pattern: &Pattern, legs: &[Leg], needs: &Needs, grow: impl Fn(usize) -> usize, form: u8) -> Option<Draft> {
    let [spells_out, is_late, is_shared] = [1, 2, 4].map(|bit| form & bit != 0);
    let repeated = |role: Role, count: usize| match count {
        _ if count > MAX_EVENTS || spells_out && count > MAX_ROLES => None,
        _ if count > MANY && !spells_out => Some([1, count - 3, 1, 1].map(|copies| (role.clone(), copies)).into()),
        _ => Some(vec![(role, 1); count]),
    };
    let mut groups: Vec<(&Guard, usize, usize)> = Vec::new();
    for (guard, at, count) in &needs.look_backs {
        let at = if is_late { *at } else { 0 };
        let is_like = |other: &Guard| if is_shared { other.event_type == guard.event_type } else { other == guard };
        match groups.iter_mut().find(|group| is_like(group.0) && group.1 == at) {
            Some(group) => group.2 = group.2.max(*count),
            None => groups.push((guard, at, *count)),
        }
    }
    let (mut draft, mut loops, mut taken, mut last) = (Draft::new(), needs.loops.iter(), 0, 0);
    for (place, leg) in legs.iter().enumerate() {
        match (leg, legs.get(place + 1)) {
            (&Leg::At(position), _) => {
                for &(guard, _, count) in groups.iter().filter(|group| group.1 == taken) {
                    draft.extend(repeated(Role::Seen { guard: guard.clone(), is_accepted: !is_shared }, grow(count))?);
                }
                draft.push((Role::Taken(position), 1));
                (taken, last) = (taken + 1, position);
            }
            (Leg::Loop(members), _) if members.len() == 1 => {
                draft.extend(repeated(Role::Taken(last), grow(loops.next()?[0]))?)
            }
            (Leg::Loop(members), Some(&Leg::At(end))) => {
                let counts = loops.next()?.iter().map(|&count| if count > 0 { grow(count) } else { 0 });
                draft.extend(
                    tour(pattern, members, counts.collect(), last, end)?.into_iter().map(|it| (Role::Taken(it), 1)),
                );
            }
            _ => return None,
        }
    }
    let is_small =
        draft.len() <= MAX_ROLES.max(legs.len()) && draft.iter().map(|role| role.1).sum::<usize>() <= MAX_EVENTS;
    is_small.then_some(draft)
}

/// The positions between two in a loop, on a way on which each step takes at least so many events.
fn tour(
    pattern: &Pattern,
    members: &[PositionId],
    mut counts: Vec<usize>,
    from: PositionId,
    to: PositionId,
) -> Option<Vec<PositionId>> {
    let (steps, mut way) = (steps_at(pattern, members), Vec::new());
    let place = |position: PositionId| steps.iter().position(|&step| step == pattern.positions[position].step);
    loop {
        let is_done = counts.iter().all(|&count| count == 0);
        let is_next =
            |position| if is_done { position == to } else { place(position).is_some_and(|it| counts[it] > 0) };
        for position in shortest_way(pattern, members, way.last().copied().unwrap_or(from), is_next)? {
            way.push(position);
            counts[place(position)?] = counts[place(position)?].saturating_sub(1);
        }
        if is_done || way.len() > MAX_ROLES {
            return way.pop().filter(|_| is_done).map(|_| way);
        }
    }
}

fn shortest_way(
    pattern: &Pattern,
    members: &[PositionId],
    from: PositionId,
    is_end: impl Fn(PositionId) -> bool,
) -> Option<Vec<PositionId>> {
    let (mut queue, mut seen) = (VecDeque::from([Vec::new()]), foldhash::HashSet::default());
    while let Some(way) = queue.pop_front() {
        if way.last().is_some_and(|&last| is_end(last)) {
            return Some(way);
        }
        let next = onward(pattern, way.last().copied().unwrap_or(from)).into_iter();
        queue.extend(next.filter(|to| members.contains(to) && seen.insert(*to)).map(|to| [&way[..], &[to]].concat()));
    }
    None
}
