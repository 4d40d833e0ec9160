//! Runs a window. A key's events are cut into panes wherever a window begins or ends, so each event is summed up once
//! however many windows hold it, and a window is a run of whole panes. A session is one pane.

use std::ops::Range;

use cep_automata::{
    automaton::{AbsenceSet, Aggregate, Over, SlotSource, Windowing},
    plan::{Horizon, Plan, Start},
};
use cep_core::{
    Number, Span, Time, Value,
    aggregates::{Summary, Total},
    expr::Expr,
};
use serde::{Deserialize, Serialize};

use super::{
    Strategy, argument_of,
    panes::{Pane, Panes},
    prefetch_ends,
    thresholds::Thresholds,
};
use crate::{
    pattern::{cache::Cache, context::Context, report::Reporter, timers::Timer},
    state::{
        entry::{Entry, EventId, Taken},
        moves::Moves,
        store::{Collector, Store},
    },
};

const INSTANT: Span = Span::from_nanos(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub struct State {
    /// A key has one timer for as long as it has panes or a loss.
    has_timer: bool,
    /// Events from before this were dropped at a limit, so the windows that held them give nothing.
    lost_until: Option<Time>,
    /// Where windows overlap, the totals of the first so many panes.
    #[serde(skip)]
    totals: Cache<Box<(usize, Vec<Total>)>>,
    panes: Panes,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Windows {
    arrivals: u64,
    /// The aggregate and the argument of each slot that [`is_summed`].
    #[serde(skip)]
    summed: Vec<(Aggregate, Expr)>,
    /// How long before its time an event counts.
    #[serde(skip)]
    lag: Span,
    /// How long after an event its session is over.
    #[serde(skip)]
    silence: Option<Span>,
    /// Times that have the same next bound, which is the range's end. All keys ask for it, and a zone's is slow to find.
    #[serde(skip)]
    known_pane: Range<Time>,
    /// Likewise an end, with the start of its window and of the next one that overlaps that.
    #[serde(skip)]
    known_starts: Option<(Time, [Option<Time>; 2])>,
    /// Of `having`, which most windows fail.
    #[serde(skip)]
    thresholds: Thresholds,
    #[serde(skip)]
    frame: Vec<Value>,
}

fn is_summed(slot: &SlotSource) -> bool {
    slot.aggregate != Aggregate::Latest && !matches!(slot.over, Over::Bounds)
}

impl State {
    /// How many panes the window holds that has this deadline.
    fn closing(&self, deadline: Time) -> usize {
        self.panes.ending_by(deadline + INSTANT)
    }

    /// Drops the panes that end by this time.
    fn drop_until(&mut self, time: Time) {
        self.panes.drop_until(time, |pane| {
            if let Some((count @ 1.., totals)) = self.totals.0.as_deref_mut() {
                *count -= 1;
                pane.merge_into(totals, -1);
            }
        });
        self.lost_until.take_if(|until| *until <= time);
        if self.panes.newest.is_none() {
            self.totals = Cache::default();
        }
    }

    /// Sets the timer for the first window that it has anything of, among those that close after `after`.
    fn set_timer(&mut self, windowing: &Windowing, after: Time, reporter: &mut Reporter<'_, '_>) {
        let until = self.lost_until.or(self.panes.get(0).map(|pane| pane.until));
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
    /// The pane that takes an event, with that as its last, and whether the key needs a timer.
    #[inline(always)]
    fn pane_for<'a>(&mut self, state: &'a mut State, now: Entry, plan: &Plan) -> Option<(&'a mut Pane, bool)> {
        let is_open = |pane: &Pane| now.time < pane.until || now.time == pane.until && self.lag == INSTANT;
        let (needs_timer, pane) = match state.panes.newest.as_ref().is_some_and(is_open) {
            true => (false, state.panes.newest.as_mut()?),
            false => (!state.has_timer, self.open(state, now.taken_by(0, AbsenceSet::EMPTY), plan)?),
        };
        self.arrivals = self.arrivals.wrapping_add(1);
        (pane.last.time, pane.last.seq, pane.last.event, pane.arrival) = (now.time, now.seq, now.event, self.arrivals);
        if let Some(silence) = self.silence {
            pane.until = now.time + silence;
        }
        Some((pane, needs_timer))
    }

    /// Adds an event's reading to the summary at a place. The hint keeps the loop over numbers in registers.
    #[cold]
    fn add(&self, place: usize, summary: &mut Summary, event: EventId, at: Start, context: Context<'_>) {
        let (aggregate, argument) = &self.summed[place];
        summary.add(*aggregate, &context.read(argument, event, at));
    }

    /// Begins a pane with an event, unless no window that can give a result holds it.
    #[cold]
    fn open<'a>(&mut self, state: &'a mut State, first: Taken, plan: &Plan) -> Option<&'a mut Pane> {
        let (time, windowing) = (first.time - self.lag, plan.pattern.windowing.as_ref()?);
        let until = match *windowing {
            _ if let Some(silence) = self.silence => time + silence,
            Windowing::Every { hop, length } if length < hop && windowing.end_after(time) - length > time => {
                return None;
            }
            _ => {
                if !self.known_pane.contains(&time) {
                    self.known_pane = time..windowing.bound_after(time);
                }
                self.known_pane.end
            }
        };
        if let Some(lost_until) = state.lost_until.as_mut().filter(|lost_until| time < **lost_until) {
            *lost_until = until.max(*lost_until);
            return None;
        }
        Some(state.panes.open(first, until, self.summed.iter().map(|(aggregate, _)| *aggregate)))
    }

    /// The start of the fixed window that has this end, and that of the next if the two overlap.
    fn window_starts(&mut self, windowing: &Windowing, end: Time) -> [Option<Time>; 2] {
        self.known_starts.take_if(|(known, _)| *known != end);
        let next = || (windowing.overlaps() && end < Time::MAX).then(|| windowing.start_of(windowing.end_after(end)));
        self.known_starts.get_or_insert_with(|| (end, [windowing.start_of(end), next().flatten()])).1
    }

    /// Offers the window that is made of the first so many panes, if that is any.
    fn offer(&mut self, state: &mut State, count: usize, start: Option<Time>, reporter: &mut Reporter<'_, '_>) {
        let (context, panes) = (reporter.context, &state.panes);
        let Some((oldest, newest)) = panes.get(0).zip(panes.get(count.wrapping_sub(1))) else { return };
        let (first, last) = (oldest.first, newest.last);
        let bounds = start.map_or([first.time, last.time], |start| [start, reporter.time]);
        let totals = (count > 1).then(|| {
            let empty = || (0, self.summed.iter().map(|(aggregate, _)| Total::new(*aggregate)).collect());
            state.totals.0.take_if(|totals| totals.0 > count);
            let (added, totals) = &mut **state.totals.0.get_or_insert_with(|| empty().into());
            let fresh = (std::mem::replace(added, count)..count).filter_map(|index| panes.get(index));
            fresh.for_each(|pane| pane.merge_into(totals, 1));
            &*totals
        });
        let mut summed = 0;
        for (slot, value) in context.plan.pattern.slots.iter().zip(&mut self.frame) {
            *value = match (&slot.over, totals) {
                (Over::Bounds, _) => bounds[usize::from(slot.aggregate == Aggregate::Last)].into(),
                _ if !is_summed(slot) => context.read(&slot.argument, last.event, last.start()),
                (_, None) => oldest.summaries[summed].result(slot.aggregate),
                (_, Some(totals)) => totals[summed].result(
                    slot.aggregate,
                    panes.iter().take(count).flat_map(|pane| pane.summaries[summed].readings()),
                ),
            };
            summed += usize::from(is_summed(slot));
        }
        if self.thresholds.hold(&self.frame) {
            reporter.offer(&[first, last][usize::from(first.seq == last.seq)..], &self.frame, 0, false);
        }
    }
}

impl Strategy for Windows {
    type State = State;

    const AGGREGATES: bool = true;

    fn prepare(&mut self, plan: &Plan) {
        let pattern = &*plan.pattern;
        self.summed = pattern
            .slots
            .iter()
            .filter(|slot| is_summed(slot))
            .map(|slot| (slot.aggregate, argument_of(slot)))
            .collect();
        self.lag = if pattern.follows_window && pattern.closes_early() { INSTANT } else { Span::ZERO };
        self.silence = if let Some(Windowing::Sessions(gap)) = pattern.windowing { Some(gap + INSTANT) } else { None };
        self.thresholds = Thresholds::default();
        pattern.having.iter().flat_map(Expr::conjuncts).for_each(|part| _ = self.thresholds.add(part, Some));
        self.frame = vec![Value::Missing; pattern.slots.len()];
    }

    fn first_bytes(plan: &Plan) -> usize {
        plan.pattern.slots.len() * size_of::<Summary>()
    }

    fn arguments(&self) -> impl Iterator<Item = &Expr> {
        self.summed.iter().map(|(_, argument)| argument)
    }

    #[inline]
    fn take(&mut self, state: &mut State, now: &Entry, _: Horizon, context: Context<'_>) -> bool {
        let is_accepted = now.mask & context.plan.bits.steps != 0;
        let Some((pane, needs_timer)) = is_accepted.then(|| self.pane_for(state, *now, context.plan)).flatten() else {
            return false;
        };
        for ((aggregate, argument), summary) in self.summed.iter().zip(&mut pane.summaries) {
            summary.add(*aggregate, &context.read(argument, now.event, now.start()));
        }
        needs_timer
    }

    #[inline(always)]
    fn take_numbers<'a>(
        &mut self,
        state: &mut State,
        now: Entry,
        numbers: &[Option<Number>],
        context: impl Fn() -> Context<'a>,
    ) -> bool {
        let Some((pane, needs_timer)) = self.pane_for(state, now, context().plan) else { return false };
        for (place, (summary, number)) in pane.summaries.iter_mut().zip(numbers).enumerate() {
            match *number {
                Some(number) => summary.add_number(|| self.summed[place].0, number),
                None => self.add(place, summary, now.event, now.start(), context()),
            }
        }
        needs_timer
    }

    fn report(&mut self, state: &mut State, _: &Entry, _: Horizon, reporter: &mut Reporter<'_, '_>) {
        if let Some(windowing) = &reporter.context.plan.pattern.windowing {
            state.set_timer(windowing, reporter.time - INSTANT, reporter);
        }
    }

    fn close(&mut self, state: &mut State, reporter: &mut Reporter<'_, '_>) {
        let Some(windowing) = &reporter.context.plan.pattern.windowing else { return };
        let (count, end) = (state.closing(reporter.time), reporter.time + INSTANT);
        let [start, next_start] = self.window_starts(windowing, end);
        if start.is_some() {
            reporter.time = end;
        }
        if state.lost_until.is_some() {
            reporter.lack();
        } else {
            self.offer(state, count, start, reporter);
        }
        state.drop_until(next_start.unwrap_or(end));
        state.set_timer(windowing, end, reporter);
    }

    fn heap_bytes(&self, state: &State) -> usize {
        super::heap_bytes(state.panes.iter().flat_map(|pane| &pane.summaries).flat_map(Summary::readings))
    }

    fn closing_rank(state: &State, deadline: Time) -> i128 {
        let last = state.panes.get(state.closing(deadline).wrapping_sub(1));
        last.map_or(0, |pane| i128::from(pane.last.time.as_nanos()) << 64 | i128::from(pane.arrival))
    }

    #[inline]
    fn prefetch(state: &State) {
        if let Some(pane) = &state.panes.newest {
            prefetch_ends(&pane.summaries);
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
            items += self.readings(state) + state.panes.iter().skip(1).count() * (1 + self.summed.len());
            state.panes.spare = Cache::default();
            for pane in state.panes.iter_mut() {
                events.keep(&mut pane.first.event);
                events.keep(&mut pane.last.event);
            }
        }
        items
    }

    fn positions(&self, _: &Plan, state: &State, mut visit: impl FnMut(u32, Start)) -> bool {
        state.panes.get(0).into_iter().for_each(|pane| visit(0, pane.first.start()));
        true
    }

    fn absorb<'a>(&mut self, other: Self, states: impl Iterator<Item = &'a mut State>, events: &Moves) {
        self.arrivals = self.arrivals.max(other.arrivals);
        for pane in states.flat_map(|state| state.panes.iter_mut()) {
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
