//! Abstractions: smaller stand-ins for a model that has too many states.
//!
//! With a window of a day and a lateness of a second, a partial match can have 86,400 different ages, though a few
//! are mostly enough to show a fault. An abstraction leaves out windows or `report`, or shortens all durations and
//! keeps their order. Any abstraction may suggest a witness, since that is then replayed under the real rules.
//! Only an over-approximation, which reaches the goal whenever the model does, can give a proof.

use std::sync::Arc;

use cep_automata::automaton::{Pattern, Place, Report, Window};
use cep_core::Span;

use super::{
    Intake, Split,
    model::{ProofGoal, SystemModel},
    time_scale::TimeScale,
};

/// The most ticks between one shortened duration and the next, in most abstractions and in the last.
const TIGHT: i64 = 2;
const ROOMY: i64 = 8;

/// A model with fewer states whose goal is reached by every stream that reaches this one's, if there is such a model.
pub fn over_approximation(model: &SystemModel, goal: &ProofGoal) -> Option<SystemModel> {
    let is_smaller = |abstraction: &SystemModel| abstraction.durations(goal) != model.durations(goal);
    windows_only_filter(model, goal).then(|| without_windows(model)).filter(is_smaller)
}

/// Models that can only suggest witnesses, the smallest first.
pub fn suggesting(model: &SystemModel, goal: &ProofGoal, tick: Span) -> Vec<SystemModel> {
    let optimistic = SystemModel { is_optimistic: true, ..model.clone() };
    let unwindowed = without_windows(&optimistic);
    let abstractions =
        [(&reporting_all(&unwindowed), TIGHT), (&unwindowed, TIGHT), (&optimistic, TIGHT), (model, ROOMY)];
    let mut abstractions = Vec::from(abstractions.map(|(model, spacing)| shortened(model, goal, tick, spacing)));
    let outline = |model: &SystemModel| {
        // Whether a pattern can match does not depend on `report`.
        let reports = model.targets.iter().map(|target| target.report).filter(|_| *goal != ProofGoal::Match);
        (model.durations(goal), reports.collect::<Vec<_>>(), model.is_optimistic)
    };
    abstractions.dedup_by_key(|abstraction| outline(abstraction));
    abstractions.retain(|abstraction| outline(abstraction) != outline(model));
    abstractions
}

/// Whether leaving out the targets' windows can only add matches, and adds the same ones to every engine compared.
fn windows_only_filter(model: &SystemModel, goal: &ProofGoal) -> bool {
    // Under another `report`, an added match could displace a real one. An engine that goes by arrival order gives
    // a late event a new time, so a window may keep a match there and drop it elsewhere.
    *goal == ProofGoal::Match
        || *goal != ProofGoal::Difference
            && model.feeders.is_empty()
            && model.targets.iter().all(|target| target.report == Report::All)
            && !matches!(model.deployment.disorder, Some((_, Intake::ArrivalOrder)))
}

/// The model without the time windows of its targets, unless an absence lasts as long as one.
fn without_windows(model: &SystemModel) -> SystemModel {
    let strip = |target: &Arc<Pattern>| {
        let is_needed = target.absences.iter().any(|it| it.place != Place::Inner && it.duration.is_none());
        let mut target = Pattern::clone(target);
        target.window.take_if(|window| !is_needed && matches!(window, Window::Time(_)));
        Arc::new(target)
    };
    SystemModel { targets: model.targets.iter().map(strip).collect(), ..model.clone() }
}

/// The model under `report all`, where a net need not follow a match's rivals.
fn reporting_all(model: &SystemModel) -> SystemModel {
    let mut model = model.clone();
    model.targets.iter_mut().for_each(|target| Arc::make_mut(target).report = Report::All);
    model
}

fn shortened(model: &SystemModel, goal: &ProofGoal, tick: Span, spacing: i64) -> SystemModel {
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
    SystemModel { scale, ..model }
}
