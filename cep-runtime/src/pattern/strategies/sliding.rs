//! Runs a pattern of one step whose look-backs read one event each, as in `Buy(sum(trailing(Buy, 1h).amount) > 5000)`.
//! A key logs only the values that those read, and has a running total for each aggregate of them.

use std::{collections::VecDeque, iter, ops::Range};

use cep_automata::{
    automaton::{AbsenceSet, Aggregate, Over, SlotSource, Window},
    plan::{Check, Horizon, Plan, Residual, Start, slots_read},
};
use cep_core::{Number, Span, Time, Value, aggregates::Total, expr::Expr, prefetch};
use serde::{Deserialize, Serialize};

use super::{Strategy, argument_of, counts_events, prefetch_ends, thresholds::Thresholds};
use crate::{
    pattern::{cache::Cache, context::Context, report::Reporter},
    state::{
        entry::Entry,
        moves::Moves,
        store::{Collector, Store},
    },
};

/// Which of a key's events a look-back reaches.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Reach {
    bit: u64,
    is_trailing: bool,
    /// How far it goes back in both units. In the one that it does not use, that is as far as can be.
    span: Option<Span>,
    most: usize,
}

/// The look-backs that read the same of the same events, and so share a log.
#[derive(Clone, Debug)]
struct LookBacks {
    reach: Reach,
    argument: Expr,
    results: Vec<Wanted>,
    /// The places of their totals among a key's.
    totals: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Wanted {
    aggregate: Aggregate,
    /// Its place among the totals of the log. A count of events needs none.
    total: Option<usize>,
    register: usize,
    /// Whether the step or `having` reads it, and not only `emit`.
    decides: bool,
}

type Log = VecDeque<(Time, Value)>;

/// The total of a log's first readings, and their places among all that there have been.
type Running = (Total, Range<u64>);

impl Reach {
    #[inline]
    fn since(&self, time: Time) -> Time {
        self.span.map_or(Time::MIN, |span| time - span)
    }

    /// One if an event has just been logged, but does not see itself.
    #[inline]
    fn leaves_out(&self, now: &Entry) -> usize {
        usize::from(!self.is_trailing & (now.mask & self.bit != 0))
    }
}

/// Drops the readings that are older than `since`, and all but the last so many.
#[inline(always)]
fn trim(log: &mut Log, totals: &mut [Running], since: Time, most: usize) {
    while let Some((time, reading)) = log.front()
        && (*time < since) | (log.len() > most)
    {
        for (total, places) in &mut *totals {
            if let Some(place) = places.next() {
                total.change(place, reading, -1);
            }
        }
        log.pop_front();
    }
}

impl LookBacks {
    /// Brings the results that decide, or else the others, up to the first so many readings, and puts them in a frame.
    /// `last` is the last of those if it is at hand, since reading it back from the log would wait for memory.
    #[inline(always)]
    fn fill(
        &self,
        frame: &mut [Value],
        deciding: bool,
        (log, seen): (&Log, usize),
        last: Option<Number>,
        totals: &mut [Running],
    ) {
        for wanted in self.results.iter().filter(|wanted| wanted.decides == deciding) {
            let register = &mut frame[wanted.register];
            let Some((total, places)) = wanted.total.map(|place| &mut totals[place]) else {
                Number::Int(seen as i64).write_to(register);
                continue;
            };
            while let index = (places.end - places.start) as usize
                && index < seen
            {
                match last.filter(|_| index + 1 == seen) {
                    Some(number) => total.change_by(places.end, number, 1),
                    None => total.change(places.end, &log[index].1, 1),
                }
                places.end += 1;
            }
            match total.number(wanted.aggregate) {
                Some(number) => number.write_to(register),
                None => *register = total.result(wanted.aggregate, log.iter().take(seen).map(|(_, reading)| reading)),
            }
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// One for each of the [`LookBacks`], or none.
    logs: Box<[Log]>,
    #[serde(skip)]
    totals: Cache<Box<[Running]>>,
    /// Up to this time, a look-back would reach readings that were dropped at a limit.
    lost_until: Option<Time>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sliding {
    #[serde(skip)]
    look_backs: Vec<LookBacks>,
    /// Those of the step's condition and of `having`.
    #[serde(skip)]
    thresholds: Thresholds,
    /// The rest of the step's condition.
    #[serde(skip)]
    others: Option<Check>,
    #[serde(skip)]
    frame: Vec<Value>,
}

/// A pattern's look-backs, put together as far as they can share a log.
fn look_backs_of(plan: &Plan) -> Vec<LookBacks> {
    let (pattern, mut all) = (&*plan.pattern, Vec::<LookBacks>::new());
    let conditions = pattern.having.iter().chain([&pattern.steps[0].guard.condition]);
    let deciding: Vec<_> = conditions.flat_map(|condition| slots_read(pattern, condition)).collect();
    let mut slots: Vec<(usize, &SlotSource)> = pattern.slots.iter().enumerate().collect();
    // A count of events can do with any log of them.
    slots.sort_by_key(|(_, source)| counts_events(source));
    for (slot, source) in slots {
        let (Over::Recent(_, reach), Some(check), Some(register)) =
            (&source.over, &plan.checks.look_backs[slot], plan.registers.register_of(slot))
        else {
            continue;
        };
        let most = if let Window::Events(count) = reach.extent { count.try_into().ok() } else { None };
        let reach = Reach {
            bit: check.bit,
            is_trailing: reach.is_trailing,
            span: reach.span(),
            most: most.unwrap_or(usize::MAX),
        };
        let serves = |it: &LookBacks| it.reach == reach && (counts_events(source) || it.argument == source.argument);
        let index = all.iter().position(serves).unwrap_or_else(|| {
            all.push(LookBacks { reach, argument: argument_of(source), results: Vec::new(), totals: 0..0 });
            all.len() - 1
        });
        let results = &mut all[index].results;
        let total = (!counts_events(source)).then_some(results.len());
        results.push(Wanted { aggregate: source.aggregate, total, register, decides: deciding.contains(&slot) });
    }
    let mut end = 0;
    for look_backs in &mut all {
        look_backs.totals = end..end + look_backs.results.iter().filter_map(|wanted| wanted.total).count();
        end = look_backs.totals.end;
    }
    all
}

impl Sliding {
    /// The logs that hold more the more events come, each with its span.
    fn timed<'a>(&'a self, state: &'a State) -> impl Iterator<Item = (Span, &'a Log)> {
        self.look_backs.iter().zip(&state.logs).filter_map(|(it, log)| Some((it.reach.span?, log)))
    }

    /// Gives a key its logs if it has none, and totals that have yet to catch up with them.
    #[cold]
    fn equip(&self, state: &mut State) {
        if state.logs.is_empty() {
            state.logs = vec![Log::new(); self.look_backs.len()].into();
        }
        let mut totals = Vec::with_capacity(self.look_backs.last().map_or(0, |last| last.totals.end));
        let totalled = self.look_backs.iter().flat_map(|it| &it.results).filter(|wanted| wanted.total.is_some());
        totals.extend(totalled.map(|wanted| (Total::new(wanted.aggregate), 0..0)));
        state.totals.0 = Some(totals.into());
    }
}

impl Strategy for Sliding {
    type State = State;

    const AGGREGATES: bool = true;

    fn prepare(&mut self, plan: &Plan) {
        let (pattern, registers, step) = (&*plan.pattern, &plan.registers, &plan.checks.steps[0]);
        self.look_backs = look_backs_of(plan);
        self.thresholds = Thresholds::default();
        let register_of = |slot: usize| plan.checks.look_backs[slot].as_ref().and(registers.register_of(slot));
        pattern.having.iter().flat_map(Expr::conjuncts).for_each(|part| _ = self.thresholds.add(part, register_of));
        let mut rest = step.rest.clone();
        rest.retain(|part| !matches!(part, Residual::General(part) if self.thresholds.add(part, register_of)));
        self.others = (!rest.is_empty()).then_some(Check { bit: step.bit, rest });
        self.frame = registers.initial().to_vec();
    }

    fn arguments(&self) -> impl Iterator<Item = &Expr> {
        self.look_backs.iter().map(|look_backs| &look_backs.argument)
    }

    #[inline]
    fn take(&mut self, state: &mut State, now: &Entry, _: Horizon, context: Context<'_>) -> bool {
        self.take_numbers(state, *now, &[], || context)
    }

    #[inline(always)]
    fn take_numbers<'a>(
        &mut self,
        state: &mut State,
        now: Entry,
        numbers: &[Option<Number>],
        context: impl Fn() -> Context<'a>,
    ) -> bool {
        if state.totals.0.is_none() {
            self.equip(state);
        }
        let totals = state.totals.0.as_deref_mut().unwrap_or_default();
        let is_tested =
            now.mask & context().plan.bits.steps != 0 && state.lost_until.is_none_or(|until| now.time > until);
        for (place, (it, log)) in self.look_backs.iter().zip(&mut state.logs).enumerate() {
            let (reach, totals) = (&it.reach, &mut totals[it.totals.clone()]);
            let (is_accepted, left_out) = (now.mask & reach.bit != 0, reach.leaves_out(&now));
            let number = numbers.get(place).copied().flatten().filter(|_| is_accepted);
            match number {
                Some(number) => log.push_back((now.time, number.into())),
                None if is_accepted => log.push_back((now.time, context().read(&it.argument, now.event, now.start()))),
                None => {}
            }
            trim(log, totals, reach.since(now.time), reach.most.saturating_add(left_out));
            if is_tested {
                it.fill(&mut self.frame, true, (log, log.len() - left_out), number.filter(|_| left_out == 0), totals);
            }
        }
        is_tested
            && self.thresholds.hold(&self.frame)
            && self.others.as_ref().is_none_or(|others| context().passes(others, &{ now }, &self.frame))
    }

    fn report(&mut self, state: &mut State, now: &Entry, _: Horizon, reporter: &mut Reporter<'_, '_>) {
        let (context, taken) = (reporter.context, now.taken_by(0, AbsenceSet::EMPTY));
        context.take(&mut self.frame, &taken, iter::empty);
        if context.plan.pattern.having.as_ref().is_none_or(|having| context.holds(having, now, &self.frame)) {
            let totals = state.totals.0.as_deref_mut().unwrap_or_default();
            for (it, log) in self.look_backs.iter().zip(&state.logs).filter(|_| !reporter.is_muted()) {
                let seen = log.len() - it.reach.leaves_out(now);
                it.fill(&mut self.frame, false, (log, seen), None, &mut totals[it.totals.clone()]);
            }
            reporter.offer(&[taken], &self.frame, 0, false);
        }
        self.frame.clone_from_slice(context.plan.registers.initial());
    }

    #[inline]
    fn prefetch(state: &State) {
        prefetch(state.logs.as_ptr());
        if let Some(totals) = &state.totals.0 {
            prefetch_ends(totals);
        }
    }

    #[inline]
    fn prefetch_further(state: &State) {
        for log in &state.logs {
            let (older, newer) = log.as_slices();
            prefetch(older.as_ptr());
            prefetch(older.as_ptr().wrapping_add(1));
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
        for (it, log) in self.look_backs.iter().zip(&mut state.logs) {
            let totals = state.totals.0.as_mut().map(|totals| &mut totals[it.totals.clone()]);
            trim(log, totals.unwrap_or_default(), it.reach.since(clock), it.reach.most);
        }
        if self.remembered(state, clock) == 0 {
            *state = State::default();
        }
    }

    fn remembered(&self, state: &State, clock: Time) -> usize {
        let reached =
            |(it, log): (&LookBacks, &Log)| log.len() - log.partition_point(|(time, _)| *time < it.reach.since(clock));
        self.look_backs.iter().zip(&state.logs).map(reached).sum::<usize>()
            + usize::from(state.lost_until >= Some(clock))
    }

    /// What look-backs by events hold is bounded, and stays.
    fn lose(&self, _: &Plan, state: &mut State) {
        let last_reached = self.timed(state).filter_map(|(span, log)| Some(log.back()?.0 + span)).max();
        state.lost_until = state.lost_until.max(last_reached);
        self.look_backs
            .iter()
            .zip(&mut state.logs)
            .filter(|(it, _)| it.reach.span.is_some())
            .for_each(|(_, log)| *log = Log::new());
        state.totals = Cache::default();
    }

    fn readings(&self, state: &State) -> usize {
        self.timed(state).map(|(_, log)| log.len()).sum()
    }

    fn sweep<'a>(&mut self, states: impl Iterator<Item = &'a mut State>, _: &mut Collector) -> usize {
        states.flat_map(|state| &state.logs).map(Log::len).sum()
    }

    fn heap_bytes(&self, state: &State) -> usize {
        super::heap_bytes(state.logs.iter().flatten().map(|(_, reading)| reading))
    }

    fn first_bytes(plan: &Plan) -> usize {
        plan.pattern.look_backs().count()
            * (size_of::<(Log, Running)>() + super::LEAST_CAPACITY * size_of::<(Time, Value)>())
    }

    fn positions(&self, _: &Plan, _: &State, _: impl FnMut(u32, Start)) -> bool {
        true
    }

    fn absorb<'a>(&mut self, _: Self, _: impl Iterator<Item = &'a mut State>, _: &Moves) {}

    fn is_sound<'a>(&self, plan: &Plan, _: &Store, mut states: impl Iterator<Item = &'a State>) -> bool {
        let logs = look_backs_of(plan).len();
        let is_in_order = |log: &Log| log.iter().is_sorted_by_key(|(time, _)| *time);
        states.all(|state| [0, logs].contains(&state.logs.len()) && state.logs.iter().all(is_in_order))
    }
}
