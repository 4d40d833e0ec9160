//! Smaller stand-ins for a model that has too many states.
//!
//! A day's window beside a second's lateness has 86,400 ages, though a fault mostly needs only a few. A sketch leaves
//! out windows or `report`, or shortens all durations and keeps their order. Any sketch may suggest a witness, since
//! that is replayed under the real rules. Only one that covers the model can give a proof.

use std::sync::Arc;

use cep_automata::automaton::{Pattern, Place, Report, Window};
use cep_core::Span;

use super::{
    Intake, Split,
    model::{Goal, Model},
};

/// The most ticks between one shortened duration and the next, in most sketches and in the last.
const TIGHT: i64 = 2;
const ROOMY: i64 = 8;

/// A model with fewer states whose goal is reached by every stream that reaches this one's, if there is such a model.
pub fn covering(model: &Model, goal: &Goal) -> Option<Model> {
    let is_smaller = |sketch: &Model| sketch.durations(goal) != model.durations(goal);
    windows_only_filter(model, goal).then(|| without_windows(model)).filter(is_smaller)
}

/// Models that can only suggest witnesses, the smallest first.
pub fn suggesting(model: &Model, goal: &Goal, tick: Span) -> Vec<Model> {
    let optimistic = Model { is_optimistic: true, ..model.clone() };
    let unwindowed = without_windows(&optimistic);
    let sketches = [(&reporting_all(&unwindowed), TIGHT), (&unwindowed, TIGHT), (&optimistic, TIGHT), (model, ROOMY)];
    let mut sketches = Vec::from(sketches.map(|(model, spacing)| shortened(model, goal, tick, spacing)));
    let outline = |model: &Model| {
        // Whether a pattern can match does not depend on `report`.
        let reports = model.targets.iter().map(|target| target.report).filter(|_| *goal != Goal::Match);
        (model.durations(goal), reports.collect::<Vec<_>>(), model.is_optimistic)
    };
    sketches.dedup_by_key(|sketch| outline(sketch));
    sketches.retain(|sketch| outline(sketch) != outline(model));
    sketches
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

/// The model under `report all`, where a net need not follow a match's rivals.
fn reporting_all(model: &Model) -> Model {
    let mut model = model.clone();
    model.targets.iter_mut().for_each(|target| Arc::make_mut(target).report = Report::All);
    model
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
