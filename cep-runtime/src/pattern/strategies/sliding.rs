//! Runs a pattern of one step whose look-backs read one event each, as in `Buy(sum(trailing(Buy, 1h).amount) > 5000)`.
//! A key logs only the values that those read, each look-back with a running total.

use std::{collections::VecDeque, iter, ops::Range};

use cep_automata::{
    automaton::{AbsenceSet, Aggregate, Over, Reach, Window},
    plan::{Check, Horizon, Plan, Residual, Start, slots_read},
};
use cep_core::{
    Span, Time, Value,
    aggregates::Total,
    expr::{Comparison, Expr, Op},
    prefetch, prefetch_whole,
};
use serde::{Deserialize, Serialize};

use super::Strategy;
use crate::{
    pattern::{cache::Cache, context::Context, report::Reporter},
    state::{
        entry::Entry,
        moves::Moves,
        store::{Collector, Store},
    },
};

#[derive(Clone, Debug)]
struct LookBack {
    bit: u64,
    aggregate: Aggregate,
    argument: Expr,
    is_trailing: bool,
    /// How far it goes back in both units. In the one that it does not use, that is as far as can be.
    span: Option<Span>,
    most: usize,
    register: usize,
    /// Whether the step or `having` reads it, and not only `emit`.
    decides: bool,
}

/// What one look-back has read of one key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Log {
    readings: VecDeque<(Time, Value)>,
    /// The total of the first readings, and their places among all that there have been.
    #[serde(skip)]
    total: Cache<(Total, Range<u64>)>,
}

impl Log {
    /// Drops the readings that are older than `since`, and all but the last so many.
    #[inline(always)]
    fn trim(&mut self, since: Time, most: usize) {
        while let Some((time, reading)) = self.readings.front()
            && (*time < since) | (self.readings.len() > most)
        {
            if let Some((total, places)) = &mut self.total.0
                && let Some(place) = places.next()
            {
                total.change(place, reading, -1);
            }
            self.readings.pop_front();
        }
    }

    /// The aggregate, as an event sees it that has just been logged if the look-back accepts it.
    #[inline(always)]
    fn result(&mut self, look_back: &LookBack, now: &Entry) -> Value {
        let seen = self.readings.len() - usize::from(!look_back.is_trailing && now.mask & look_back.bit != 0);
        let (total, places) = self.total.0.get_or_insert_with(|| (Total::new(look_back.aggregate), 0..0));
        for index in (places.end - places.start) as usize..seen {
            total.change(places.end, &self.readings[index].1, 1);
            places.end += 1;
        }
        total.result(look_back.aggregate, self.readings.iter().take(seen).map(|(_, reading)| reading))
    }
}

impl LookBack {
    #[inline]
    fn since(&self, time: Time) -> Time {
        self.span.map_or(Time::MIN, |span| time - span)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// One for each look-back, or none.
    logs: Box<[Log]>,
    /// Up to this time, a look-back would reach readings that were dropped at a limit.
    lost_until: Option<Time>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sliding {
    #[serde(skip)]
    look_backs: Vec<LookBack>,
    /// The parts of the step's condition that compare a register with a constant, and the others.
    #[serde(skip)]
    thresholds: Vec<(usize, Comparison, Value)>,
    #[serde(skip)]
    others: Option<Check>,
    #[serde(skip)]
    frame: Vec<Value>,
}

impl Sliding {
    /// The logs that hold more the more events come, each with its look-back.
    fn timed<'a>(&'a self, state: &'a State) -> impl Iterator<Item = (&'a LookBack, &'a Log)> {
        self.look_backs.iter().zip(&state.logs).filter(|(look_back, _)| look_back.span.is_some())
    }
}

impl Strategy for Sliding {
    type State = State;

    fn prepare(&mut self, plan: &Plan) {
        let (pattern, registers, step) = (&*plan.pattern, &plan.registers, &plan.checks.steps[0]);
        let conditions = pattern.having.iter().chain([&pattern.steps[0].guard.condition]);
        let deciding: Vec<_> = conditions.flat_map(|condition| slots_read(pattern, condition)).collect();
        let look_back = |slot: usize| {
            let source = &pattern.slots[slot];
            let Over::Recent(_, reach @ Reach { extent, is_trailing }) = source.over else { return None };
            Some(LookBack {
                bit: plan.checks.look_backs[slot].as_ref()?.bit,
                aggregate: source.aggregate,
                argument: source.argument.clone(),
                is_trailing,
                span: reach.span(),
                most: if let Window::Events(count) = extent {
                    count.try_into().unwrap_or(usize::MAX)
                } else {
                    usize::MAX
                },
                register: registers.register_of(slot)?,
                decides: deciding.contains(&slot),
            })
        };
        self.look_backs = (0..pattern.slots.len()).filter_map(look_back).collect();
        let threshold = |residual: &Residual| match residual {
            Residual::General(Expr::Apply(Op::Compare(comparison), sides)) => match &sides[..] {
                [Expr::Slot(slot), bound] => Some((registers.register_of(slot.index)?, *comparison, bound.constant()?)),
                _ => None,
            },
            _ => None,
        };
        self.thresholds = step.rest.iter().filter_map(threshold).collect();
        let rest: Vec<_> = step.rest.iter().filter(|residual| threshold(residual).is_none()).cloned().collect();
        self.others = (!rest.is_empty()).then_some(Check { bit: step.bit, rest });
        self.frame = registers.initial().to_vec();
    }

    #[inline(always)]
    fn take(&mut self, state: &mut State, now: &Entry, _: Horizon, context: Context<'_>) -> bool {
        if state.logs.is_empty() {
            state.logs = vec![Log::default(); self.look_backs.len()].into();
        }
        let is_tested =
            now.mask & context.plan.bits.steps != 0 && state.lost_until.is_none_or(|until| now.time > until);
        for (look_back, log) in self.look_backs.iter().zip(&mut state.logs) {
            let is_accepted = now.mask & look_back.bit != 0;
            if is_accepted {
                log.readings.push_back((now.time, context.lend(&look_back.argument, now).into_owned()));
            }
            log.trim(
                look_back.since(now.time),
                look_back.most.saturating_add(usize::from(is_accepted & !look_back.is_trailing)),
            );
            if is_tested & look_back.decides {
                self.frame[look_back.register] = log.result(look_back, now);
            }
        }
        let holds = |(register, comparison, bound): &(usize, Comparison, Value)| {
            comparison.apply(&self.frame[*register], bound) == Some(true)
        };
        is_tested
            && self.thresholds.iter().all(holds)
            && self.others.as_ref().is_none_or(|others| context.passes(others, now, &self.frame))
    }

    fn report(&mut self, state: &mut State, now: &Entry, _: Horizon, reporter: &mut Reporter<'_, '_>) {
        let (context, taken) = (reporter.context, now.taken_by(0, AbsenceSet::EMPTY));
        context.take(&mut self.frame, &taken, iter::empty);
        if context.plan.pattern.having.as_ref().is_none_or(|having| context.holds(having, now, &self.frame)) {
            let emitted = self.look_backs.iter().zip(&mut state.logs).filter(|(look_back, _)| !look_back.decides);
            for (look_back, log) in emitted.filter(|_| !reporter.is_muted()) {
                self.frame[look_back.register] = log.result(look_back, now);
            }
            reporter.offer(&[taken], &self.frame, 0, false);
        }
        self.frame.clone_from_slice(context.plan.registers.initial());
    }

    #[inline]
    fn prefetch(state: &State) {
        for log in &state.logs {
            prefetch_whole(log);
            let (older, newer) = log.readings.as_slices();
            prefetch(older.as_ptr());
            prefetch(if newer.is_empty() { older } else { newer }.as_ptr_range().end);
        }
    }

    #[inline]
    fn listens(&self, plan: &Plan, state: &State) -> u64 {
        plan.bits.waking * u64::from(!state.logs.is_empty())
    }

    fn starts(&self, _: &Plan, _: &State, _: impl FnMut(Start)) {}

    fn retain(&self, _: &Plan, _: &mut State, _: impl Fn(Start) -> bool) {}

    fn forget(&self, state: &mut State, clock: Time) {
        self.look_backs.iter().zip(&mut state.logs).for_each(|(it, log)| log.trim(it.since(clock), it.most));
        if self.remembered(state, clock) == 0 {
            *state = State::default();
        }
    }

    fn remembered(&self, state: &State, clock: Time) -> usize {
        let reached = |(it, log): (&LookBack, &Log)| {
            log.readings.len() - log.readings.partition_point(|(time, _)| *time < it.since(clock))
        };
        self.look_backs.iter().zip(&state.logs).map(reached).sum::<usize>()
            + usize::from(state.lost_until >= Some(clock))
    }

    /// What look-backs by events hold is bounded, and stays.
    fn lose(&self, _: &Plan, state: &mut State) {
        let last_reached = self.timed(state).filter_map(|(it, log)| Some(log.readings.back()?.0 + it.span?)).max();
        state.lost_until = state.lost_until.max(last_reached);
        self.look_backs
            .iter()
            .zip(&mut state.logs)
            .filter(|(it, _)| it.span.is_some())
            .for_each(|(_, log)| *log = Log::default());
    }

    fn readings(&self, state: &State) -> usize {
        self.timed(state).map(|(_, log)| log.readings.len()).sum()
    }

    fn sweep<'a>(&mut self, states: impl Iterator<Item = &'a mut State>, _: &mut Collector) -> usize {
        states.flat_map(|state| &state.logs).map(|log| log.readings.len()).sum()
    }

    fn heap_bytes(&self, state: &State) -> usize {
        super::heap_bytes(state.logs.iter().flat_map(|log| &log.readings).map(|(_, reading)| reading))
    }

    fn first_bytes(plan: &Plan) -> usize {
        plan.pattern.look_backs().count() * (size_of::<Log>() + super::LEAST_CAPACITY * size_of::<(Time, Value)>())
    }

    fn positions(&self, _: &Plan, _: &State, _: impl FnMut(u32, Start)) -> bool {
        true
    }

    fn absorb<'a>(&mut self, _: Self, _: impl Iterator<Item = &'a mut State>, _: &Moves) {}

    fn is_sound<'a>(&self, plan: &Plan, _: &Store, mut states: impl Iterator<Item = &'a State>) -> bool {
        let is_in_order = |log: &Log| log.readings.iter().is_sorted_by_key(|(time, _)| *time);
        states.all(|state| {
            [0, plan.pattern.look_backs().count()].contains(&state.logs.len()) && state.logs.iter().all(is_in_order)
        })
    }
}
