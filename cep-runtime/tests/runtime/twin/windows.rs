//! Finds a key's windows by trying every one that could hold an event.

use std::collections::BTreeSet;

use cep_automata::syntax::{ShapeKind, Windowing};
use cep_core::{
    Span, Time,
    windowing::{self, Zone},
};

use super::{
    AFTER_ALL, BEFORE_ALL,
    evaluate::Scope,
    search::{Found, Key, Taken},
};

impl<'a> Key<'a> {
    /// Those that have closed and pass `having`.
    pub fn windows(&self) -> Vec<Found<'a>> {
        let (ShapeKind::Step { test, .. }, Some(windowing)) = (&self.body.shape.value, &self.body.windowing) else {
            panic!("{} is no window", self.body)
        };
        let accepted: Vec<_> = (0..self.events.len()).filter(|&at| Scope::new(self, &[], at).passes(test)).collect();
        let found = |events: &[usize], bounds, time, phase| Found {
            taken: events.iter().map(|&at| Taken { at, step: &self.body.shape, absences: Vec::new() }).collect(),
            finished: (time, vec![phase, self.rank]),
            is_broken: false,
            bounds: Some(bounds),
        };
        let mut all: Vec<_> = match &windowing.value {
            &Windowing::Gap(gap) => {
                let sessions = accepted.chunk_by(|&a, &b| self.time(b) - self.time(a) <= gap);
                let sessions = sessions.map(|run| (run, [run[0], run[run.len() - 1]].map(|at| self.time(at))));
                let closed = sessions.filter(|(_, [_, last])| *last + gap < self.now);
                closed.map(|(run, bounds)| found(run, bounds, bounds[1] + gap, AFTER_ALL)).collect()
            }
            Windowing::Every { hop, length, zone } => {
                let named = self.given.file.patterns.iter().find(|it| Some(&it.name) == test.event_type.as_ref());
                let named = named.and_then(|it| it.body.windowing.as_ref()).map(|it| &it.value);
                let counted =
                    |at| self.time(at) - Span::from_nanos(matches!(named, Some(Windowing::Every { .. })).into());
                let around = |&at: &usize| bounds_around(counted(at), *hop, length.unwrap_or(*hop), zone.as_deref());
                let closed = BTreeSet::from_iter(accepted.iter().flat_map(around))
                    .into_iter()
                    .filter(|[_, end]| *end <= self.now);
                let holds = |[start, end]: [Time; 2]| {
                    Vec::from_iter(accepted.iter().copied().filter(|&at| (start..end).contains(&counted(at))))
                };
                closed.map(|bounds| found(&holds(bounds), bounds, bounds[1], BEFORE_ALL)).collect()
            }
            other => panic!("the twin does not know {other:?}"),
        };
        all.retain(|found| {
            let scope = Scope { bounds: found.bounds, ..Scope::new(self, &found.taken, found.last()) };
            self.body.having.as_ref().is_none_or(|having| scope.holds(having))
        });
        all
    }
}

/// The bounds of each window that holds a time. Only the calendar is shared with the matcher.
fn bounds_around(time: Time, hop: Span, length: Span, zone: Option<&str>) -> Vec<[Time; 2]> {
    if let Some(days) = zone.and_then(Zone::named).map(windowing::Windowing::Days) {
        return vec![[days.start_of(days.end_after(time)).unwrap(), days.end_after(time)]];
    }
    let latest = time.as_nanos().div_euclid(hop.as_nanos());
    let starts = (0..).map(|back| Time::from_nanos((latest - back) * hop.as_nanos()));
    starts.map(|start| [start, start + length]).take_while(|[_, end]| time < *end).collect()
}
