//! Runs a pattern whose partial matches are themselves uncertain.

use std::{ops::Range, sync::Arc};

use cep_automata::automaton::Pattern;
use cep_core::{
    Batch, Event, EventRef, Time,
    envelope::{EnvelopeError, Format, Part},
};
use cep_runtime::{
    Derived, Limit, Limits, MatchError, Operator, Options, Outlet, RestoreError, Statistics, Status, Wiring,
};

use super::{Weights, screen::Screen, world::Counter};
use crate::{
    chance::{
        Formula,
        shared::{self, Shared},
    },
    direct::Pair,
    readings::Seen,
    symbolic::{Output, Symbolic, version_1},
};

const FORMAT: Format = Format::new("lineage", 2);
/// A part that a snapshot has only if there are any.
const BLIND_SPOTS: Format = Format::new("blind spots", 1);
/// What a partial match, or its hold on an event, takes besides the event.
const ITEM_BYTES: usize = 256;

#[derive(Clone, Debug)]
pub(crate) enum Evaluator {
    /// Runs two steps on numbers.
    Pair(Box<Pair>),
    /// Runs anything on formulas. `is_plain` if it has the shape of a pair.
    Symbolic { symbolic: Box<Symbolic>, is_plain: bool },
}

#[derive(Clone, Debug)]
pub(crate) struct Probabilistic {
    pattern: Arc<Pattern>,
    evaluator: Evaluator,
    weights: Weights,
    limits: Limits,
    /// The limit on its memory just now.
    allowance: usize,
    /// The size of the largest event that it has taken.
    event_bytes: usize,
    screen: Screen,
    /// The row for the first event of the prepared chunk.
    first_row: u64,
}

impl Probabilistic {
    pub fn new(pattern: Arc<Pattern>, evaluator: Evaluator, weights: Weights, options: &Options) -> Self {
        let screen = Screen::new(match &evaluator {
            Evaluator::Pair(pair) => &pair.guards,
            Evaluator::Symbolic { symbolic, .. } => &symbolic.plan.screen,
        });
        let (limits, allowance) = (*options.bounds(), options.bounds().get(Limit::Memory));
        Self { pattern, evaluator, weights, limits, allowance, event_bytes: 0, screen, first_row: 0 }
    }

    #[inline]
    fn bytes(&self) -> usize {
        let (items, worlds) = match &self.evaluator {
            Evaluator::Pair(pair) => (pair.waiting.held(), 0),
            Evaluator::Symbolic { symbolic, .. } => (symbolic.held(), symbolic.bytes_of_worlds()),
        };
        items.saturating_mul(ITEM_BYTES + self.event_bytes).saturating_add(worlds)
    }

    #[inline]
    fn is_out_of_memory(&self) -> bool {
        self.bytes() > self.allowance
    }

    /// Sheds the oldest state while a limit is passed, if the limits say so.
    #[inline]
    fn shed_if_full(&mut self) {
        while self.limits.sheds_oldest() && self.is_full() {
            match &mut self.evaluator {
                Evaluator::Pair(pair) => pair.waiting.shed_a_tenth(),
                Evaluator::Symbolic { symbolic, .. } => symbolic.shed_a_tenth(),
            }
        }
    }

    #[inline]
    fn is_full(&self) -> bool {
        let has_excess = matches!(&self.evaluator, Evaluator::Symbolic { symbolic, .. } if symbolic.excess().is_some());
        has_excess || self.is_out_of_memory()
    }

    #[inline]
    fn matters(&mut self, event: EventRef<'_>, marks: u64) -> bool {
        marks != 0
            || match &mut self.evaluator {
                Evaluator::Symbolic { symbolic, .. } if symbolic.plan.counts_every_event => {
                    symbolic.holds_key_of(event)
                }
                _ => false,
            }
    }

    /// Takes an event of the input, with its marks from the screen.
    #[inline]
    fn take(&mut self, event: EventRef<'_>, row: u64, marks: u64, outlet: &mut Outlet<'_>) {
        // A pair is too quick to measure every event.
        if self.event_bytes == 0 || row.is_multiple_of(61) {
            self.event_bytes = self.event_bytes.max(event.footprint());
        }
        let Evaluator::Pair(pair) = &mut self.evaluator else {
            return self.take_seen(&self.weights.world.see(event, row), Some(marks), outlet);
        };
        let (Weights { world, reliability, counter }, steps) = (&mut self.weights, pair.steps);
        pair.waiting.advance_to(event.time());
        let pushed = pair.push((event, row), [marks & 1 != 0, marks & 2 != 0], &world.readings, |of_events, build| {
            let of_rule = reliability.of(steps.into_iter());
            if let Some(chance) = counter.accept(of_events, of_rule).filter(|_| counter.delivers) {
                outlet.sink.on_match(build().with_probability(chance.yes, chance.standard_error()));
            }
        });
        outlet.failure = outlet.failure.take().or(pushed.err());
        self.shed_if_full();
    }

    fn take_seen(&mut self, seen: &Shared<Seen>, marks: Option<u64>, outlet: &mut Outlet<'_>) {
        self.run_symbolic(outlet, |symbolic, output| symbolic.push(seen, marks, output));
        self.shed_if_full();
    }

    /// A pair has no timers, and is built on no other pattern.
    fn run_symbolic(
        &mut self,
        outlet: &mut Outlet<'_>,
        work: impl FnOnce(&mut Symbolic, &mut Output<'_>) -> Result<(), MatchError>,
    ) {
        let Evaluator::Symbolic { symbolic, .. } = &mut self.evaluator else { return };
        let Weights { world, reliability, counter: Counter { delivers, matches, .. } } = &mut self.weights;
        let Outlet { sink, derived, failure, .. } = outlet;
        let mut output = Output { sink: *sink, ids: &world.ids, reliability, delivers: *delivers, matches, derived };
        *failure = failure.take().or(work(symbolic, &mut output).err());
    }

    fn restore_evaluator(&self, parts: &[Part]) -> Option<Evaluator> {
        let (mut evaluator, world) = (self.evaluator.clone(), &self.weights.world);
        let old = version_1::state_among(parts);
        match &mut evaluator {
            Evaluator::Pair(pair) => pair.waiting.restore(match old {
                Some(old) => version_1::FORMAT.open(&old).ok()?,
                None => FORMAT.among(parts).ok()??,
            }),
            Evaluator::Symbolic { symbolic, is_plain: true } if let Some(old) = &old => {
                version_1::resume_pair(symbolic, version_1::FORMAT.open(old).ok()?, &world.readings, &world.ids);
            }
            Evaluator::Symbolic { symbolic, .. } => {
                let open =
                    || old.map_or_else(|| FORMAT.among(parts).ok()?, |old| version_1::open_state(&old, &symbolic.plan));
                **symbolic = symbolic.with_state(shared::session(&world.functions, open)?)?;
                symbolic.losses.spots = BLIND_SPOTS.among(parts).ok()?;
            }
        }
        Some(evaluator)
    }
}

impl Operator for Probabilistic {
    fn pattern(&self) -> &Arc<Pattern> {
        &self.pattern
    }

    fn sees_every_type(&self) -> bool {
        matches!(&self.evaluator, Evaluator::Symbolic { symbolic, .. } if symbolic.plan.sees_every_type)
    }

    fn connect(&mut self, _: Wiring) {}

    #[inline]
    fn status(&self) -> Status {
        let (next_deadline, lacks_room) = match &self.evaluator {
            Evaluator::Pair(pair) => (None, pair.waiting.room() == 0),
            Evaluator::Symbolic { symbolic, .. } => (symbolic.next_timer(), false),
        };
        let (is_full, pages) = (self.is_full(), Status::pages_of(self.bytes()));
        let next_deadline = next_deadline.unwrap_or(Time::MAX);
        Status { next_deadline, pages, needs_all_events: false, is_full, may_refuse: is_full || lacks_room }
    }

    fn statistics(&self, clock: Time) -> Statistics {
        let mut figures = Statistics::new(self.pattern.name.clone());
        figures.matches = self.weights.counter.matches;
        match &self.evaluator {
            Evaluator::Pair(pair) => {
                [figures.live_keys, figures.partial_matches] = pair.waiting.sizes_at(clock);
                figures.shed = pair.waiting.shed;
            }
            Evaluator::Symbolic { symbolic, .. } => {
                [figures.live_keys, figures.partial_matches, figures.pending] = symbolic.sizes();
                figures.shed = symbolic.state.shed;
            }
        }
        figures
    }

    fn admit(&mut self, event: EventRef<'_>, clock: Time) -> Result<(), MatchError> {
        if self.limits.sheds_oldest() {
            return Ok(());
        }
        // What expires before the event may make room for it.
        let may_grow = match &mut self.evaluator {
            Evaluator::Pair(pair) => {
                pair.waiting.advance_to(clock);
                pair.admit(event)?;
                pair.guards[0].holds(&event) && !pair.waiting.is_sweep_due(event.time())
            }
            Evaluator::Symbolic { symbolic, .. } if symbolic.next_timer().is_some_and(|due| due < event.time()) => {
                false
            }
            Evaluator::Symbolic { symbolic, .. } => symbolic.excess().map_or(Ok(true), Err)?,
        };
        if !self.is_out_of_memory() {
            self.allowance = self.limits.get(Limit::Memory);
        } else if may_grow {
            return Err(self.limits.error(Limit::Memory, &self.pattern.name, self.bytes()));
        }
        Ok(())
    }

    fn push(&mut self, event: EventRef<'_>, row: u64, outlet: &mut Outlet<'_>) -> Status {
        let marks = self.screen.marks_of(event);
        if self.matters(event, marks) {
            self.take(event, row, marks, outlet);
        }
        self.status()
    }

    fn push_match(&mut self, found: &Derived, outlet: &mut Outlet<'_>) -> Status {
        let certain = || Seen { event: found.event.clone(), occurs: Formula::True, uncertain: Default::default() };
        let seen = found.lineage.as_ref().and_then(|lineage| lineage.downcast_ref::<Shared<Seen>>()).cloned();
        self.take_seen(&seen.unwrap_or_else(|| Shared::new(certain())), None, outlet);
        self.status()
    }

    fn miss(&mut self, lost: &Event, until: Time, outlet: &mut Outlet<'_>) {
        if let Evaluator::Symbolic { symbolic, .. } = &mut self.evaluator {
            outlet.derived.extend(symbolic.miss(lost, until));
        }
    }

    fn has_room_for(&mut self, events: usize, _: Time) -> bool {
        !matches!(&self.evaluator, Evaluator::Pair(pair) if pair.waiting.room() < events)
    }

    fn prepare(&mut self, batch: &Batch, range: Range<usize>, first_row: u64, _: Time) {
        self.first_row = first_row;
        self.screen.prepare(batch, range);
    }

    fn push_prepared(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        mut deadline: Time,
        outlet: &mut Outlet<'_>,
    ) -> (usize, Status) {
        for (index, &time) in range.clone().zip(&batch.times()[range.clone()]) {
            let (offset, marks) = self.screen.prepared(index);
            if time > deadline {
                return (index, self.status());
            } else if self.matters(batch.event(index), marks) {
                self.take(batch.event(index), self.first_row + offset as u64, marks, outlet);
                let status = self.status();
                if status.is_full || !outlet.derived.is_empty() || outlet.failure.is_some() {
                    return (index + 1, status);
                }
                deadline = deadline.min(status.next_deadline);
            }
        }
        (range.end, self.status())
    }

    fn fire(&mut self, outlet: &mut Outlet<'_>) -> Status {
        self.run_symbolic(outlet, |symbolic, output| {
            symbolic.fire(output);
            Ok(())
        });
        self.status()
    }

    fn confine(&mut self, bytes: usize, clock: Time, _: &mut Outlet<'_>) -> Status {
        if let Evaluator::Pair(pair) = &mut self.evaluator {
            pair.waiting.advance_to(clock);
        }
        self.allowance = bytes;
        self.shed_if_full();
        if !self.is_out_of_memory() {
            self.allowance = self.limits.get(Limit::Memory);
        }
        self.status()
    }

    fn forget_after(&mut self, _: Time) -> Time {
        match &mut self.evaluator {
            Evaluator::Pair(pair) => pair.waiting.restore((Vec::new(), Time::MIN, pair.waiting.shed)),
            Evaluator::Symbolic { symbolic, .. } => {
                **symbolic = Symbolic::new(Arc::clone(&symbolic.plan), self.limits, Default::default());
            }
        }
        Time::MIN
    }

    fn save(&self, clock: Time) -> Result<Vec<Part>, EnvelopeError> {
        let state = match &self.evaluator {
            Evaluator::Pair(pair) => FORMAT.to_part(&pair.waiting.save(clock)),
            Evaluator::Symbolic { symbolic, .. } => {
                shared::session(&self.weights.world.functions, || FORMAT.to_part(&symbolic.state))
            }
        };
        let spots = match &self.evaluator {
            Evaluator::Symbolic { symbolic, .. } => symbolic.losses.spots.as_ref().map(|it| BLIND_SPOTS.to_part(it)),
            Evaluator::Pair(_) => None,
        };
        [self.weights.save(), state].into_iter().chain(spots).collect()
    }

    fn restore(&self, parts: &[Part], _: Time) -> Result<Option<Box<dyn Operator>>, RestoreError> {
        let restored = self.weights.restore(parts).and_then(|weights| Some((weights, self.restore_evaluator(parts)?)));
        let (weights, evaluator) = restored.ok_or_else(|| RestoreError::Damaged(self.pattern.name.clone()))?;
        Ok(Some(Box::new(Self { weights, evaluator, ..self.clone() })))
    }

    fn clone_box(&self) -> Box<dyn Operator> {
        Box::new(self.clone())
    }
}
