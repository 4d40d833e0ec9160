//! Smaller stand-ins for a model whose durations are many ticks long.
//!
//! A day's window beside a second's lateness has 86,400 ages, though a fault mostly needs only a few. A sketch leaves
//! windows out, or shortens all durations and keeps their order. Any sketch may suggest a witness, since that is
//! replayed under the real rules. Only one that covers the model can give a proof.

use std::sync::Arc;

use cep_automata::automaton::{Pattern, Place, Report, Window};
use cep_core::Span;

use super::{
    Intake, Split,
    model::{Goal, Model},
};

/// The most ticks between one shortened duration and the next, in the first sketch and in a roomier one.
const SPACINGS: [i64; 2] = [2, 8];

pub struct Sketch {
    pub model: Model,
    /// Whether every stream that reaches the real model's goal reaches this one's.
    pub covers: bool,
}

impl Sketch {
    /// Those that differ from the model and from each other, the most telling first.
    pub fn all(model: &Model, goal: &Goal, tick: Span) -> Vec<Self> {
        let unwindowed = without_windows(model);
        let shortened = SPACINGS.into_iter().flat_map(|spacing| {
            [&unwindowed, model].map(|model| Self { model: shortened(model, goal, tick, spacing), covers: false })
        });
        let first = Self { model: unwindowed.clone(), covers: windows_only_filter(model, goal) };
        let mut known = vec![model.durations(goal)];
        let is_new = |sketch: &Self| {
            let durations = sketch.model.durations(goal);
            let is_new = !known.contains(&durations);
            known.push(durations);
            is_new
        };
        [first].into_iter().chain(shortened).filter(is_new).collect()
    }
}

/// Whether the targets' windows do nothing but turn down matches, and the same ones in every engine.
fn windows_only_filter(model: &Model, goal: &Goal) -> bool {
    // A match that a window turns down could otherwise displace another, and a late event could get a new time.
    *goal == Goal::Match
        || model.feeders.is_empty()
            && model.targets.iter().all(|target| target.report == Report::All)
            && !matches!(model.deployment.disorder, Some((_, Intake::ArrivalOrder)))
}

/// The model without the time windows of its targets, unless an absence lasts as long as one.
fn without_windows(model: &Model) -> Model {
    let strip = |target: &Arc<Pattern>| {
        let is_needed = target.absences.iter().any(|it| it.place != Place::Inner && it.duration.is_none());
        let mut target = Pattern::clone(target);
        target.window.take_if(|window| !is_needed && matches!(window, Window::Time(_)));
        Arc::new(target)
    };
    Model { targets: model.targets.iter().map(strip).collect(), ..model.clone() }
}

fn shortened(model: &Model, goal: &Goal, tick: Span, spacing: i64) -> Model {
    let ticks = |span: Span| span.as_nanos() / tick.as_nanos();
    let scale = TimeScale::new(model.durations(goal).into_iter().map(ticks).collect(), spacing);
    let shorten = |span: &mut Span| *span = Span::from_nanos(scale.short(ticks(*span)) * tick.as_nanos());

    let mut model = model.clone();
    for pattern in model.targets.iter_mut().chain(&mut model.feeders).chain(&mut model.assumptions) {
        let Pattern { window, idle, absences, .. } = Arc::make_mut(pattern);
        let window = if let Some(Window::Time(span)) = window { Some(span) } else { None };
        absences.iter_mut().flat_map(|absence| &mut absence.duration).chain(idle).chain(window).for_each(shorten);
    }
    if let Some((lateness, intake)) = &mut model.deployment.disorder {
        shorten(lateness);
        if let Intake::MaxDelay(delay) = intake {
            shorten(delay);
        }
    }
    if let Some(Split::Slices { length, overlap }) = &mut model.deployment.split {
        [length, overlap].into_iter().for_each(shorten);
    }
    Model { scale, ..model }
}

/// Each shortened duration with the real one, in ticks and ascending. The default changes nothing.
#[derive(Clone, Default)]
pub struct TimeScale(Vec<(i64, i64)>);

impl TimeScale {
    fn new(mut durations: Vec<i64>, spacing: i64) -> Self {
        durations.sort_unstable();
        let mut last = (0, 0);
        let pair = |real: i64| {
            last = (last.0 + spacing.min(real - last.1), real);
            last
        };
        Self(durations.into_iter().map(pair).collect())
    }

    fn short(&self, real: i64) -> i64 {
        self.0.iter().find(|pair| pair.1 == real).map_or(real, |pair| pair.0)
    }

    /// A real length that is under, at or over each duration, as the short one is.
    fn real(&self, short: i64) -> i64 {
        self.0.iter().rfind(|pair| pair.0 <= short).map_or(short, |pair| pair.1.saturating_add(short - pair.0))
    }

    /// Real times for a sketch's events. No one stretching keeps every distance, so there are up to three guesses:
    /// each gap on its own, each time from the start, and only the gap before the last time.
    pub fn stretched(&self, times: &[i64]) -> Vec<Vec<i64>> {
        let mut ascending = [&[0], times].concat();
        ascending.sort_unstable();
        ascending.dedup();
        let by_gaps = |time| {
            let gaps = ascending.array_windows().filter(|[_, end]| *end <= time);
            gaps.map(|[start, end]| self.real(end - start)).fold(0, i64::saturating_add)
        };
        let from_start = |time| self.real(time);
        let at_end = |time| if ascending.last() == Some(&time) { self.real(time) } else { time };
        let mut guesses = Vec::new();
        for stretch in [&by_gaps as &dyn Fn(i64) -> i64, &from_start, &at_end] {
            let guess: Vec<i64> = times.iter().copied().map(stretch).collect();
            guesses.extend((!guesses.contains(&guess)).then_some(guess));
        }
        guesses
    }
}
