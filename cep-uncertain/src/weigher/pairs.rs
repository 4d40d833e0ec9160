//! Shows the patterns that run as pairs each event that the matcher has taken.

use std::ops::Range;

use cep_automata::{
    Rules,
    matcher::{MatchError, Sink},
};
use cep_core::{
    Batch, EventRef, Time,
    expr::{Lanes, OutputId, Program},
};

use super::{CHUNK, Weigher};
use crate::{
    chance::Chance,
    roles::{Member, Role, reaches},
};

#[derive(Clone, Debug, Default)]
pub(super) struct Pairs {
    members: Vec<usize>,
    /// Whether nothing else gives results, so that pairs can follow the matcher by a whole run of events.
    /// Otherwise each event that matters to one is pushed by itself, to keep the results in order.
    pub are_alone: bool,
    screen: Program,
    guards: Vec<[OutputId; 2]>,
    /// For each pair in turn, a bit for each guard that each event passes.
    scratch: (Lanes, Vec<u8>),
}

impl Pairs {
    pub fn new(members: &[Member], rules: &Rules) -> Self {
        let mut pairs = Self::default();
        for (index, pair) in members.iter().enumerate().filter_map(|(index, member)| Some((index, member.pair()?))) {
            pairs.members.push(index);
            pairs.guards.push(pair.guards.each_ref().map(|guard| pairs.screen.add(guard)));
        }
        Self { are_alone: pairs.members.len() == members.len() && rules.assumptions().is_empty(), ..pairs }
    }
}

impl Weigher {
    pub(super) fn admit_to_pairs(&mut self, event: EventRef<'_>) -> Result<(), MatchError> {
        self.pairs
            .members
            .iter()
            .try_for_each(|&index| self.members[index].pair_mut().map_or(Ok(()), |it| it.admit(event)))
    }

    /// How many events can be taken without asking the pairs.
    pub(super) fn room_in_pairs(&self) -> usize {
        let rooms = self.pairs.members.iter().filter_map(|&index| Some(self.members[index].pair()?.waiting.room()));
        rooms.min().map_or(usize::MAX, |room| room.min(CHUNK))
    }

    pub(super) fn advance_pairs(&mut self, time: Time) {
        for &index in &self.pairs.members {
            self.members[index].pair_mut().into_iter().for_each(|pair| pair.waiting.advance_to(time));
        }
    }

    pub(super) fn show_pairs(&mut self, event: EventRef<'_>, row: u64, sink: &mut dyn Sink) {
        for number in 0..self.pairs.members.len() {
            let pair = self.members[self.pairs.members[number]].pair();
            let passes = pair.map_or([false; 2], |pair| pair.guards.each_ref().map(|guard| guard.holds(&event)));
            self.show_pair(number, (event, row), passes, sink);
        }
    }

    /// The same for events that were not pushed by themselves.
    pub(super) fn show_pairs_run(&mut self, batch: &Batch, run: Range<usize>, first_row: u64, sink: &mut dyn Sink) {
        let (count, len) = (self.pairs.members.len(), run.len());
        if !self.pairs.are_alone || count * len == 0 {
            return;
        }
        let (mut lanes, mut marks) = std::mem::take(&mut self.pairs.scratch);
        self.pairs.screen.run(batch, run.clone(), &mut lanes);
        marks.clear();
        marks.resize(count * len, 0);
        for (guards, marks) in self.pairs.guards.iter().zip(marks.chunks_mut(len)) {
            (0..).zip(guards).for_each(|(step, &guard)| lanes.mark_true(guard, batch, 1 << step, marks));
        }
        for (offset, index) in run.enumerate() {
            for number in 0..count {
                let mark = marks[number * len + offset];
                if mark != 0 {
                    let event = (batch.event(index), first_row + offset as u64);
                    self.show_pair(number, event, [mark & 1 != 0, mark & 2 != 0], sink);
                }
            }
        }
        self.pairs.scratch = (lanes, marks);
    }

    #[inline]
    fn show_pair(&mut self, number: usize, event: (EventRef<'_>, u64), passes: [bool; 2], sink: &mut dyn Sink) {
        let member = &mut self.members[self.pairs.members[number]];
        let Member { role: Role::Pair(pair), reliability, audience, matches, .. } = member else { return };
        let steps = pair.steps;
        let pushed = pair.push(event, passes, &self.readings, |chance, build| {
            let result = reliability.of(steps.into_iter());
            let chance = chance.and(Chance::new(result, 1.0 - result));
            if reaches(chance.yes, audience.confidence) {
                *matches += 1;
                if !self.count_only {
                    sink.on_match(build().with_probability(chance.yes, chance.standard_error()));
                }
            }
        });
        if let Err(error) = pushed {
            self.failure.get_or_insert(error);
        }
    }
}
