//! Runs a window. A key's events are cut into panes wherever a window begins or ends, so each event is summed up once
//! however many windows hold it, and a window is a run of whole panes. A session is one pane.

use std::collections::VecDeque;

use cep_automata::{
    automaton::{AbsenceSet, Aggregate, Over, SlotSource, Windowing},
    plan::{Horizon, Plan, Start},
};
use cep_core::{
    Span, Time, Value,
    aggregates::{Summary, Total},
    prefetch_whole,
};
use serde::{Deserialize, Serialize};

use super::Strategy;
use crate::{
    pattern::{
        cache::Cache,
        context::Context,
        report::Reporter,
        tallies::{Tallies, Tally},
        timers::Timer,
    },
    state::{
        entry::{Entry, Taken},
        moves::Moves,
        store::{Collector, Store},
    },
};

const INSTANT: Span = Span::from_nanos(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Pane {
    /// It takes the events that count as before this.
    until: Time,
    first: Taken,
    last: Taken,
    /// The place of `last` among the events of all keys.
    arrival: u64,
    /// One for each slot that [`is_summed`].
    summaries: Box<[Summary]>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    panes: VecDeque<Pane>,
    /// A key has one timer for as long as it has panes or a loss.
    has_timer: bool,
    /// Events from before this were dropped at a limit, so the windows that held them give nothing.
    lost_until: Option<Time>,
    /// Where windows overlap, the totals of the first so many panes.
    #[serde(skip)]
    totals: Cache<Box<(usize, Vec<Total>)>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Windows {
    arrivals: u64,
    #[serde(skip)]
    summed: Vec<SlotSource>,
    /// With the field that they sum.
    #[serde(skip)]
    tallies: Option<(Tallies, Option<usize>)>,
    #[serde(skip)]
    frame: Vec<Value>,
}

fn is_summed(slot: &SlotSource) -> bool {
    slot.aggregate != Aggregate::Latest && !matches!(slot.over, Over::Bounds)
}

impl State {
    /// How many panes the window holds that has this deadline.
    fn closing(&self, deadline: Time) -> usize {
        self.panes.partition_point(|pane| pane.until <= deadline + INSTANT)
    }

    /// Drops the panes that end by this time.
    fn drop_until(&mut self, time: Time) {
        while let Some(pane) = self.panes.pop_front_if(|pane| pane.until <= time) {
            if let Some((count @ 1.., totals)) = self.totals.0.as_deref_mut() {
                *count -= 1;
                totals
                    .iter_mut()
                    .zip(&pane.summaries)
                    .for_each(|(total, summary)| total.evict(pane.first.seq, summary));
            }
        }
        self.lost_until.take_if(|until| *until <= time);
        if self.panes.is_empty() {
            self.totals = Cache::default();
        }
    }

    /// Sets the timer for the first window that it has anything of, among those that close after `after`.
    fn set_timer(&mut self, windowing: &Windowing, after: Time, reporter: &mut Reporter<'_, '_>) {
        let until = self.lost_until.or(self.panes.front().map(|pane| pane.until));
        self.has_timer = until.is_some();
        if let Some(until) = until {
            // Any earlier window may have held what was lost.
            let from = if self.lost_until.is_some() { after } else { after.max(until - INSTANT) };
            let end = if windowing.overlaps() { windowing.end_after(from) } else { until };
            reporter.set_timer(end - INSTANT, Timer::Close);
        }
    }
}

impl Windows {
    /// Begins a pane with an event that counts as being at `time`, unless no window that can give a result holds it.
    #[inline(never)]
    fn open<'a>(&self, state: &'a mut State, windowing: &Windowing, first: Taken, time: Time) -> Option<&'a mut Pane> {
        let until = match *windowing {
            Windowing::Sessions(gap) => time + gap + INSTANT,
            Windowing::Every { hop, length } if length < hop && windowing.end_after(time) - length > time => {
                return None;
            }
            _ => windowing.bound_after(time),
        };
        if let Some(lost_until) = state.lost_until.as_mut().filter(|lost_until| time < **lost_until) {
            *lost_until = until.max(*lost_until);
            return None;
        }
        if state.panes.capacity() == 0 {
            state.panes.reserve_exact(1);
        }
        let summaries = self.summed.iter().map(|slot| Summary::new(slot.aggregate)).collect();
        state.panes.push_back(Pane { until, first, last: first, arrival: 0, summaries });
        state.panes.back_mut()
    }

    /// Offers the window that is made of the first so many panes.
    fn offer(&mut self, state: &mut State, count: usize, bounds: [Time; 2], reporter: &mut Reporter<'_, '_>) {
        let (context, panes) = (reporter.context, &state.panes);
        let (first, last) = (panes[0].first, panes[count - 1].last);
        let totals = (count > 1).then(|| {
            let empty = || (0, self.summed.iter().map(|slot| Total::new(slot.aggregate)).collect());
            state.totals.0.take_if(|totals| totals.0 > count);
            let (added, totals) = &mut **state.totals.0.get_or_insert_with(|| empty().into());
            for pane in panes.range(std::mem::replace(added, count)..count) {
                totals.iter_mut().zip(&pane.summaries).for_each(|(total, summary)| total.add(pane.first.seq, summary));
            }
            &*totals
        });
        let mut summed = 0;
        self.frame.clear();
        for slot in &context.plan.pattern.slots {
            self.frame.push(match (&slot.over, totals) {
                (Over::Bounds, _) => bounds[usize::from(slot.aggregate == Aggregate::Last)].into(),
                _ if !is_summed(slot) => context.read(&slot.argument, last.event, last.start()),
                (_, None) => panes[0].summaries[summed].result(slot.aggregate),
                (_, Some(totals)) => totals[summed]
                    .result(slot.aggregate, panes.range(..count).flat_map(|pane| pane.summaries[summed].readings())),
            });
            summed += usize::from(is_summed(slot));
        }
        reporter.offer(&[first, last][usize::from(first.seq == last.seq)..], &self.frame, 0, false);
    }
}

impl Strategy for Windows {
    type State = State;

    fn prepare(&mut self, plan: &Plan) {
        self.summed = plan.pattern.slots.iter().filter(|slot| is_summed(slot)).cloned().collect();
        let field = Tallies::field_for(&self.summed).filter(|_| plan.pattern.closes_early());
        self.tallies = field.map(|field| (Tallies::default(), field));
    }

    fn first_bytes(plan: &Plan) -> usize {
        size_of::<Pane>() + plan.pattern.slots.len() * size_of::<Summary>()
    }

    #[inline(always)]
    fn take(&mut self, state: &mut State, now: &Entry, _: Horizon, context: Context<'_>) -> bool {
        let pattern = &*context.plan.pattern;
        let Some(windowing) = pattern.windowing.as_ref().filter(|_| now.mask & context.plan.bits.steps != 0) else {
            return false;
        };
        let time = if pattern.follows_window && windowing.is_fixed() { now.time - INSTANT } else { now.time };
        let taken = now.taken_by(0, AbsenceSet::EMPTY);
        let pane = match state.panes.back_mut() {
            Some(pane) if time < pane.until => pane,
            _ => match self.open(state, windowing, taken, time) {
                Some(pane) => pane,
                None => return false,
            },
        };
        self.arrivals = self.arrivals.wrapping_add(1);
        (pane.last, pane.arrival) = (taken, self.arrivals);
        if let Windowing::Sessions(gap) = *windowing {
            pane.until = time + gap + INSTANT;
        }
        for (slot, summary) in self.summed.iter().zip(&mut pane.summaries) {
            summary.add(slot.aggregate, &context.lend(&slot.argument, now));
        }
        !state.has_timer
    }

    fn report(&mut self, state: &mut State, _: &Entry, _: Horizon, reporter: &mut Reporter<'_, '_>) {
        if let Some(windowing) = &reporter.context.plan.pattern.windowing {
            state.set_timer(windowing, reporter.time - INSTANT, reporter);
        }
    }

    fn close(&mut self, state: &mut State, reporter: &mut Reporter<'_, '_>) {
        let Some(windowing) = &reporter.context.plan.pattern.windowing else { return };
        let (count, end) = (state.closing(reporter.time), reporter.time + INSTANT);
        let start = windowing.start_of(end);
        if start.is_some() {
            reporter.time = end;
        }
        if state.lost_until.is_some() {
            reporter.lack();
        } else if count > 0 {
            let bounds = start
                .map_or_else(|| [state.panes[0].first.time, state.panes[count - 1].last.time], |start| [start, end]);
            self.offer(state, count, bounds, reporter);
        }
        let next_start =
            (windowing.overlaps() && end < Time::MAX).then(|| windowing.start_of(windowing.end_after(end)));
        state.drop_until(next_start.flatten().unwrap_or(end));
        state.set_timer(windowing, end, reporter);
    }

    fn heap_bytes(&self, state: &State) -> usize {
        super::heap_bytes(state.panes.iter().flat_map(|pane| &pane.summaries).flat_map(Summary::readings))
    }

    #[inline(always)]
    fn tallies(&mut self) -> Option<(&mut Tallies, Option<usize>, &mut u64)> {
        self.tallies.as_mut().map(|(tallies, field)| (tallies, *field, &mut self.arrivals))
    }

    fn tallies_until(state: &State) -> Time {
        state.panes.back().map_or(Time::MIN, |pane| pane.until)
    }

    fn take_tally(state: &mut State, &Tally { sum, count, last: (time, arrival, event), .. }: &Tally, seq: u64) {
        if let Some(pane) = state.panes.back_mut() {
            (pane.last, pane.arrival) = (Taken { time, seq, event, ..pane.last }, arrival);
            pane.summaries.iter_mut().for_each(|summary| summary.add_wholes(count as i64, sum));
        }
    }

    fn closing_rank(state: &State, deadline: Time) -> (Time, u64) {
        let last = state.panes.range(..state.closing(deadline)).next_back();
        last.map_or_else(Default::default, |pane| (pane.last.time, pane.arrival))
    }

    #[inline]
    fn prefetch(state: &State) {
        if let Some(pane) = state.panes.back() {
            prefetch_whole(pane);
            pane.summaries.iter().for_each(prefetch_whole);
        }
    }

    #[inline]
    fn listens(&self, plan: &Plan, state: &State) -> u64 {
        plan.bits.steps * u64::from(state.has_timer)
    }

    fn starts(&self, _: &Plan, state: &State, visit: impl FnMut(Start)) {
        state.panes.iter().map(|pane| pane.first.start()).for_each(visit);
    }

    fn retain(&self, _: &Plan, state: &mut State, keep: impl Fn(Start) -> bool) {
        if let Some(until) =
            state.panes.iter().take_while(|pane| !keep(pane.first.start())).last().map(|pane| pane.until)
        {
            state.drop_until(until);
            state.lost_until = Some(until);
        }
    }

    fn lose(&self, plan: &Plan, state: &mut State) {
        self.retain(plan, state, |_| false);
    }

    fn readings(&self, state: &State) -> usize {
        state.panes.iter().flat_map(|pane| &pane.summaries).map(|summary| summary.readings().len()).sum()
    }

    fn sweep<'a>(&mut self, states: impl Iterator<Item = &'a mut State>, events: &mut Collector) -> usize {
        let mut items = 0;
        for state in states {
            items += self.readings(state) + state.panes.len().saturating_sub(1) * (1 + self.summed.len());
            for pane in &mut state.panes {
                events.keep(&mut pane.first.event);
                events.keep(&mut pane.last.event);
            }
        }
        items
    }

    fn positions(&self, _: &Plan, state: &State, mut visit: impl FnMut(u32, Start)) -> bool {
        state.panes.front().into_iter().for_each(|pane| visit(0, pane.first.start()));
        true
    }

    fn absorb<'a>(&mut self, other: Self, states: impl Iterator<Item = &'a mut State>, events: &Moves) {
        self.arrivals = self.arrivals.max(other.arrivals);
        for pane in states.flat_map(|state| &mut state.panes) {
            events.apply(&mut pane.first.event);
            events.apply(&mut pane.last.event);
        }
    }

    fn is_sound<'a>(&self, plan: &Plan, store: &Store, mut states: impl Iterator<Item = &'a State>) -> bool {
        let summed = || plan.pattern.slots.iter().filter(|slot| is_summed(slot));
        let fits = |pane: &Pane| {
            pane.first.is_sound(plan, store)
                && pane.last.is_sound(plan, store)
                && pane.summaries.len() == summed().count()
                && pane.summaries.iter().zip(summed()).all(|(summary, slot)| summary.is_sound(slot.aggregate))
        };
        states.all(|state| {
            let is_in_order = |(a, b): (&Pane, &Pane)| a.until <= b.until && a.first.seq < b.first.seq;
            state.panes.iter().all(fits) && state.panes.iter().zip(state.panes.iter().skip(1)).all(is_in_order)
        })
    }
}
