//! Lists the matches that end at the last event of a log, with sets of positions held as bits.
//!
//! A backward pass keeps, for each event, only the positions from which the last event can still be
//! reached. The forward walk then meets no dead end, so its work follows the size of its output;
//! and since it walks sets of positions, it meets each list of events once, in word order.

use cep_automata::{
    automaton::{AbsenceSet, set_bits},
    plan::{EVERY, Horizon, Plan, STRICT},
};
use cep_core::Value;

use crate::{
    Match,
    matches::Lent,
    pattern::report::{Demand, Reporter},
    state::entry::{Entry, Taken},
};

const TABULATED_TESTS: usize = 8;

/// A set of positions.
type Set = u64;

/// The positions at the other end of some links.
#[derive(Clone, Copy, Debug, Default)]
struct Reach {
    adjacent: Set,
    anywhere: Set,
}

impl Reach {
    #[inline]
    fn of(table: &[Reach], set: Set) -> Self {
        set_bits(set).fold(Self::default(), |all, position| Self {
            adjacent: all.adjacent | table[position].adjacent,
            anywhere: all.anywhere | table[position].anywhere,
        })
    }

    /// Those that can take an event, given where in the key's stream the two events are.
    #[inline]
    fn between(self, earlier: u64, later: u64) -> Set {
        self.anywhere | (self.adjacent * u64::from(earlier.wrapping_add(1) == later))
    }

    fn add(&mut self, is_strict: bool, position: usize) {
        *if is_strict { &mut self.adjacent } else { &mut self.anywhere } |= 1 << position;
    }
}

/// An event that some match uses, and the positions at which it can.
#[derive(Clone, Copy, Debug)]
struct Usable {
    entry: Entry,
    positions: Set,
}

/// An event on the current path.
#[derive(Clone, Copy, Debug)]
struct Level {
    positions: Set,
    onward: Reach,
    seq: u64,
    /// The usable event to try after it next.
    next: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Paths {
    /// Each step test, and the positions that it opens.
    predicates: Vec<(u64, Set)>,
    /// The positions that each mask opens, if there are few enough masks to list.
    of_mask: Vec<Set>,
    starts: Set,
    finals: Set,
    unfinished: Set,
    follow: Vec<Reach>,
    precede: Vec<Reach>,
    steps: Vec<u32>,
    /// For each first position, the absences before it.
    leading: Vec<AbsenceSet>,
    usable: Vec<Usable>,
    levels: Vec<Level>,
    events: Vec<Taken>,
    path: Vec<Taken>,
    frame: Vec<Value>,
}

impl Paths {
    pub fn new(plan: &Plan) -> Self {
        let count = plan.nfa.states.len();
        let mut paths = Self {
            follow: vec![Reach::default(); count],
            precede: vec![Reach::default(); count],
            leading: vec![AbsenceSet::EMPTY; count],
            steps: plan.pattern.positions.iter().map(|position| position.step as u32).collect(),
            ..Self::default()
        };
        for edge in &plan.nfa.starts {
            paths.starts |= 1 << edge.to;
            paths.leading[edge.to as usize] = edge.absences;
        }
        for (position, nfa_state) in plan.nfa.states.iter().enumerate() {
            paths.finals |= u64::from(nfa_state.is_final) << position;
            paths.unfinished |= u64::from(!nfa_state.edges.is_empty()) << position;
            let bit = plan.checks.steps[paths.steps[position] as usize].bit;
            match paths.predicates.iter_mut().find(|(known, _)| *known == bit) {
                Some((_, positions)) => *positions |= 1 << position,
                None => paths.predicates.push((bit, 1 << position)),
            }
            for edge in &nfa_state.edges {
                paths.follow[position].add(edge.selection == STRICT, edge.to as usize);
                paths.precede[edge.to as usize].add(edge.selection == STRICT, position);
            }
        }
        let predicates = plan.predicates.conditions().len();
        if predicates <= TABULATED_TESTS {
            paths.of_mask = (0..1 << predicates).map(|mask| paths.work_out_accepting(mask)).collect();
        }
        paths
    }

    fn work_out_accepting(&self, mask: u64) -> Set {
        self.predicates.iter().filter(|(bit, _)| mask & bit != 0).fold(0, |all, (_, positions)| all | positions)
    }

    /// The positions whose step accepts an event.
    #[inline]
    fn accepting(&self, entry: &Entry) -> Set {
        self.of_mask.get((entry.mask & !EVERY) as usize).copied().unwrap_or_else(|| self.work_out_accepting(entry.mask))
    }

    /// Visits the events of a log from which its last event can be reached at one of `targets`, newest first.
    #[inline]
    fn backward(&self, log: &[Entry], targets: Set, mut visit: impl FnMut(Usable)) {
        let Some((last, earlier)) = log.split_last() else { return };
        let mut later = Usable { entry: *last, positions: self.accepting(last) & targets };
        let mut anywhere = 0;
        visit(later);
        for entry in earlier.iter().rev() {
            let reach = Reach::of(&self.precede, later.positions);
            anywhere |= reach.anywhere;
            let open = anywhere | reach.between(entry.seq, later.entry.seq);
            if open == 0 {
                return;
            }
            later = Usable { entry: *entry, positions: self.accepting(entry) & open };
            visit(later);
        }
    }

    /// Visits the first events of the strict partial matches that have taken the log's last event, newest first.
    pub fn live_starts(&self, log: &[Entry], mut visit: impl FnMut(&Entry)) {
        self.backward(log, self.unfinished, |usable| {
            if usable.positions & self.starts != 0 {
                visit(&usable.entry);
            }
        });
    }

    /// Offers every match that ends at the log's last event.
    pub fn offer_all(&mut self, log: &[Entry], horizon: Horizon, reporter: &mut Reporter<'_, '_>) {
        let mut usable = std::mem::take(&mut self.usable);
        usable.clear();
        let recent = &log[log.partition_point(|entry| !horizon.admits(entry.start()))..];
        self.backward(recent, self.finals, |event| usable.extend((event.positions != 0).then_some(event)));
        usable.reverse();
        let is_simple = usable.len() <= 64 && usable.iter().all(|event| event.positions.is_power_of_two());
        if is_simple && reporter.is_transparent() && !reporter.context.plan.settings.count_only {
            self.deliver_all(&usable, reporter);
            usable.clear();
        }
        for first in 0..usable.len() {
            let positions = usable[first].positions & self.starts;
            if positions != 0 && self.offer_from(&usable, first, positions, reporter) == Demand::Enough {
                break;
            }
        }
        self.usable = usable;
    }

    /// The common case, at a few instructions a match: each event has one position, so sets of events are bits too.
    fn deliver_all(&mut self, usable: &[Usable], reporter: &mut Reporter<'_, '_>) {
        let Some(last) = usable.len().checked_sub(1) else { return };
        let position = |event: &Usable| event.positions.trailing_zeros() as usize;
        let (mut successors, mut firsts) = ([0_u64; 64], 0);
        self.events.clear();
        for (index, event) in usable.iter().enumerate() {
            let onward = self.follow[position(event)];
            let follows = |(later, next): (usize, &Usable)| {
                u64::from(onward.between(event.entry.seq, next.entry.seq) & next.positions != 0) << later
            };
            successors[index] = usable.iter().enumerate().skip(index + 1).map(follows).sum();
            firsts |= u64::from(event.positions & self.starts != 0) << index;
            self.events.push(event.entry.taken_by(self.steps[position(event)], AbsenceSet::EMPTY));
        }
        self.path.clone_from(&self.events);
        let (view, sink, events, path) =
            (reporter.shared_view(), &mut *reporter.outlet.sink, &self.events[..], &mut self.path[..]);
        // `untried` is what may come next at `depth`, and `stack` holds the same for the depths above.
        let (mut untried, mut depth, mut stack, mut count) = (firsts, 0, [0_u64; 64], 0_u64);
        loop {
            while untried & !(1 << last) != 0 {
                let next = untried.trailing_zeros() as usize;
                path[depth] = events[next];
                stack[depth % 64] = untried & (untried - 1);
                (untried, depth) = (successors[next % 64], depth + 1);
            }
            if untried != 0 {
                path[depth] = events[last];
                sink.on_match(Match::borrowed(&Lent(&view, &path[..=depth])));
                count += 1;
            }
            let Some(above) = depth.checked_sub(1) else { break };
            (untried, depth) = (stack[above % 64], above);
        }
        reporter.count(count.into());
    }

    /// Walks depth first from one event. The stack is explicit, since a match may be very long.
    fn offer_from(
        &mut self,
        usable: &[Usable],
        mut index: usize,
        mut positions: Set,
        reporter: &mut Reporter<'_, '_>,
    ) -> Demand {
        let plan = reporter.context.plan;
        let needs_steps = plan.traits.is_ambiguous || plan.registers.width() > 0;
        let mut absences = self.leading[positions.trailing_zeros() as usize];
        self.path.clear();
        self.levels.clear();
        loop {
            let (entry, position) = (&usable[index].entry, positions.trailing_zeros());
            self.path.push(entry.taken_by(self.steps[position as usize], std::mem::take(&mut absences)));
            if index + 1 < usable.len() {
                self.levels.push(Level {
                    positions,
                    onward: Reach::of(&self.follow, positions),
                    seq: entry.seq,
                    next: index + 1,
                });
            } else {
                if needs_steps {
                    self.share_out(plan, positions);
                    reporter.context.replay(&self.path, &mut self.frame);
                }
                match reporter.offer(&self.path, &self.frame, position, false) {
                    _ if reporter.has_failed() => return Demand::Enough,
                    Demand::Accepted | Demand::Rejected => self.path.truncate(self.levels.len()),
                    enough => return enough,
                }
            }
            (index, positions) = loop {
                let Some(level) = self.levels.last_mut() else { return Demand::Accepted };
                if let Some(next) = usable.get(level.next) {
                    let positions = level.onward.between(level.seq, next.entry.seq) & next.positions;
                    let index = level.next;
                    level.next = if level.onward.anywhere == 0 { usable.len() } else { index + 1 };
                    if positions != 0 {
                        break (index, positions);
                    }
                } else {
                    self.levels.pop();
                    self.path.pop();
                }
            };
        }
    }

    /// Gives each event of the path to the earliest step that still lets the path finish at one of `last`.
    fn share_out(&mut self, plan: &Plan, last: Set) {
        if !plan.traits.is_ambiguous {
            return;
        }
        let mut feasible = vec![last; self.path.len()];
        for (index, level) in self.levels.iter().enumerate().rev() {
            feasible[index] = level.positions
                & Reach::of(&self.precede, feasible[index + 1]).between(level.seq, self.path[index + 1].seq);
        }
        let (mut onward, mut seq) = (Reach { adjacent: 0, anywhere: self.starts }, 0);
        for (taken, feasible) in self.path.iter_mut().zip(feasible) {
            let open =
                set_bits(feasible & onward.between(seq, taken.seq)).map(|position| (self.steps[position], position));
            let (step, chosen) = open.fold((u32::MAX, 0), |(best, chosen), (step, position)| match step.cmp(&best) {
                std::cmp::Ordering::Less => (step, 1 << position),
                std::cmp::Ordering::Equal => (best, chosen | 1 << position),
                std::cmp::Ordering::Greater => (best, chosen),
            });
            (taken.step, onward, seq) = (step, Reach::of(&self.follow, chosen), taken.seq);
        }
    }
}
