//! Says whether and when a partial match expires.

use cep_automata::syntax::{Body, Report, Selection, Shape, ShapeKind, Window};
use cep_core::Time;

use super::{
    evaluate::Scope,
    search::{Key, Taken},
    shapes_in,
    walk::{Move, Walk},
};

/// Whether the manual settles which partial matches expire. It does not where the matcher is free to see sooner or
/// later that one is hopeless: under an absence that leads or has a condition, a `complement`, or a `report`
/// that skips matches.
pub fn is_settled(body: &Body) -> bool {
    let is_plain = |shape: &&Shape| match &shape.value {
        ShapeKind::Absence { test, duration } => test.condition.is_none() && duration.is_none(),
        other => !matches!(other, ShapeKind::Complement(_)),
    };
    let skips = body.report.as_ref().is_some_and(|report| matches!(report.value, Report::Earliest | Report::Longest));
    let starts = Walk { taken: 0, describes: &|_, _| false, moves: Vec::new() }.start(&body.shape, Selection::Next);
    !skips
        && body.windowing.is_none()
        && starts.iter().all(|start| start.absences.is_empty())
        && shapes_in(&body.shape).iter().all(is_plain)
}

impl Key<'_> {
    /// When a list of events that is no match expires, if it does. `open` are its ways on after `end`, the last event that
    /// it could have taken.
    pub(super) fn expiry(&self, taken: &[Taken<'_>], open: &[Move<'_>], end: usize) -> Option<Time> {
        let scope = |at| Scope::new(self, taken, at);
        let is_broken = |absences: &[&Shape], after: usize, before: usize| {
            absences.iter().any(|absence| match &absence.value {
                ShapeKind::Absence { test, .. } => (after + 1..before).any(|at| scope(at).passes(test)),
                other => panic!("{other} is no absence"),
            })
        };
        let (first, last) = (taken[0].at, taken[taken.len() - 1].at);
        if taken.windows(2).any(|pair| is_broken(&pair[1].absences, pair[0].at, pair[1].at))
            || open.iter().all(|way| is_broken(&way.absences, last, end + 1))
        {
            return None;
        }
        let deadline = match self.body.within.as_ref().map(|window| window.value) {
            Some(Window::Events(count)) if (end - first + 1) as u64 == count => return Some(self.time(end)),
            Some(Window::Time(span)) => Some(self.time(first) + span),
            _ => None,
        };
        let idle = self.body.idle.as_ref().map(|idle| self.time(end) + idle.value);
        let has_ended = self.body.until.as_ref().is_some_and(|until| scope(end).holds(until));
        deadline.into_iter().chain(idle).min().filter(|&time| time < self.now && !has_ended)
    }
}
