//! Sorts the attempts that failed by their outcomes, and keeps the nearest of each.

use std::{
    cmp::Reverse,
    mem::{Discriminant, discriminant},
    sync::Arc,
};

use cep_automata::automaton::{Pattern, StepId};

use super::{
    conditions::false_parts,
    explanation::{Detour, Ending, Miss, NamedValues, Outcome, StepEvent, Trail},
    memory::Frozen,
    path::Path,
};
use crate::{Span, Time, Value};

/// A condition that was not true: a step's, or with none, `having`.
#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub step: Option<StepId>,
    pub distance: f64,
    pub tested: Frozen,
}

/// A [`Miss`] before the work of putting it into words.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub path: Option<Arc<Path>>,
    /// Those of a window.
    pub bounds: Option<(Time, Time)>,
    pub awaited: Vec<StepId>,
    /// How many more events it needed at least.
    pub remaining: usize,
    pub refusal: Option<Refusal>,
    pub ending: Ending,
    /// When it ended.
    pub time: Time,
    pub late: Option<StepEvent>,
    /// By how much time that event missed the window, or the one that broke an absence met its deadline.
    pub margin: Option<Span>,
    /// The event that `select any` would have passed over, and the match.
    pub with_any: Option<(StepEvent, Arc<Path>)>,
}

impl From<Refusal> for Failure {
    /// Of an event that no first step accepts.
    fn from(refusal: Refusal) -> Self {
        let (awaited, ending, time, refusal) = (Vec::new(), Ending::Refused, refusal.tested.seen.time(), Some(refusal));
        Self {
            path: None,
            awaited,
            remaining: usize::MAX,
            refusal,
            ending,
            time,
            bounds: None,
            late: None,
            margin: None,
            with_any: None,
        }
    }
}

impl Failure {
    /// Of a list of events that spells the pattern.
    pub fn finished(path: &Arc<Path>, ending: Ending, time: Time) -> Self {
        let path = Some(Arc::clone(path));
        Self {
            path,
            awaited: Vec::new(),
            remaining: 0,
            refusal: None,
            ending,
            time,
            bounds: None,
            late: None,
            margin: None,
            with_any: None,
        }
    }

    /// Whether it was a match, or still might be, and only `report`, `throttle` or time stands in its way.
    pub fn is_sound(&self) -> bool {
        matches!(self.ending, Ending::Throttle { .. } | Ending::Pending { .. } | Ending::Report { .. })
    }

    /// Less is nearer to a match.
    pub fn nearness(&self) -> impl Ord + use<> {
        let stage = match self.ending {
            Ending::Pending { .. } if self.refusal.is_none() => 0,
            Ending::Throttle { .. } => 1,
            Ending::Report { .. } => 2,
            _ if self.with_any.is_some() => 3,
            _ => 4,
        };
        // An event that was only late is nearer than one with two false parts, and further than a close value.
        let distance = self.refusal.as_ref().map_or(f64::MAX, |refusal| refusal.distance);
        let distance = if self.late.is_some() { distance.min(1.1) } else { distance };
        let length = self.path.as_ref().map_or(0, |path| path.len);
        (stage, self.remaining, distance.to_bits(), self.margin, Reverse(length), self.time, self.last_rows())
    }

    fn last_rows(&self) -> Option<u64> {
        let last = self.path.as_ref().map(|path| &path.seen).or(self.refusal.as_ref().map(|it| &it.tested.seen));
        last.and_then(|seen| seen.rows().last().copied())
    }

    /// Whether two of one key tell the same story, from different starts.
    fn is_like(&self, other: &Self) -> bool {
        self.last_rows() == other.last_rows()
    }

    fn to_miss(&self, pattern: &Pattern, key: &[Value]) -> Miss {
        let false_parts = self.refusal.as_ref().and_then(|Refusal { step, tested, .. }| {
            let condition = step.map(|step| &pattern.steps[step].guard.condition).or(pattern.having.as_ref())?;
            Some(false_parts(condition, tested))
        });
        Miss {
            trail: Trail { bounds: self.bounds, ..trail(pattern, key, self.path.as_deref()) },
            awaited: self.awaited.iter().map(|step| step + 1).collect(),
            refused: self.refusal.as_ref().and_then(|refusal| Some(refusal.tested.seen.at_step(refusal.step?))),
            false_parts: false_parts.unwrap_or_default(),
            ending: self.ending.clone(),
            late: self.late.clone(),
            with_any: (self.with_any.clone()).map(|(passed_over, path)| Detour { passed_over, events: path.events() }),
        }
    }
}

pub(super) fn named_key(pattern: &Pattern, key: &[Value]) -> NamedValues {
    NamedValues(pattern.key.iter().map(|field| field.name.clone()).zip(key.iter().cloned()).collect())
}

pub(super) fn trail(pattern: &Pattern, key: &[Value], path: Option<&Path>) -> Trail {
    Trail { key: named_key(pattern, key), bounds: None, events: path.map(Path::events).unwrap_or_default() }
}

/// The failures with one kind of ending, at one place in the pattern.
struct Group {
    kind: Discriminant<Ending>,
    awaited: Vec<StepId>,
    absence: Option<String>,
    attempts: u64,
    with_any: u64,
    /// Nearest first, each with its key.
    nearest: Vec<(Vec<Value>, Failure)>,
}

pub(super) struct Misses {
    groups: Vec<Group>,
    wanted: usize,
}

impl Misses {
    pub fn new(wanted: usize) -> Self {
        Self { groups: Vec::new(), wanted }
    }

    /// Whether an event that no first step accepts could be among the nearest such, at this distance.
    pub fn wants_refusal(&self, distance: f64) -> bool {
        let group = self.groups.iter().find(|group| group.kind == discriminant(&Ending::Refused));
        let last = group.and_then(|group| group.nearest.get(self.wanted.max(1) - 1)?.1.refusal.as_ref());
        last.is_none_or(|last| distance < last.distance)
    }

    pub fn add(&mut self, key: &[Value], failure: Failure) {
        let absence = if let Ending::Absence { absence, .. } = &failure.ending { Some(absence) } else { None };
        let kind = discriminant(&failure.ending);
        let awaited = if matches!(failure.ending, Ending::Report { .. }) { &[] } else { &failure.awaited[..] };
        let is_its =
            |group: &Group| group.kind == kind && group.awaited == awaited && group.absence.as_ref() == absence;
        let place = self.groups.iter().position(is_its).unwrap_or_else(|| {
            let (awaited, absence) = (awaited.to_vec(), absence.cloned());
            self.groups.push(Group { kind, awaited, absence, attempts: 0, with_any: 0, nearest: Vec::new() });
            self.groups.len() - 1
        });
        let Group { attempts, with_any, nearest, .. } = &mut self.groups[place];
        (*attempts, *with_any) = (*attempts + 1, *with_any + u64::from(failure.with_any.is_some()));
        let nearness = failure.nearness();
        let place = nearest.partition_point(|(_, other)| other.nearness() <= nearness);
        let is_like = |(its_key, other): &(Vec<Value>, Failure)| its_key == key && other.is_like(&failure);
        if place < self.wanted.max(1) && !nearest[..place].iter().any(is_like) {
            nearest.retain(|other| !is_like(other));
            nearest.insert(place, (key.to_vec(), failure));
            nearest.truncate(self.wanted.max(1));
        }
    }

    /// The outcomes, and the misses to show: the nearest of each outcome, then the second nearest, and so on.
    pub fn finish(mut self, pattern: &Pattern, has_others: bool) -> (Vec<Outcome>, Vec<Miss>) {
        let is_refused = |group: &Group| group.kind == discriminant(&Ending::Refused);
        // In a sequence that has begun at all, the events that begin none are rarely what is asked about.
        let shows_refused = !has_others && self.groups.iter().all(is_refused)
            || pattern.longest_match() == Some(1) && pattern.windowing.is_none();
        self.groups.retain(|group| shows_refused || !is_refused(group));
        // What `report` drops has been reported in another form, so it is the least of a reader's worries.
        let is_reported = |failure: &Failure| matches!(failure.ending, Ending::Report { .. });
        self.groups.sort_by_key(|group| (is_reported(&group.nearest[0].1), group.nearest[0].1.nearness()));
        let outcomes = self.groups.iter().filter(|group| !is_refused(group)).map(|group| {
            let (key, failure) = &group.nearest[0];
            Outcome { attempts: group.attempts, with_any: group.with_any, nearest: failure.to_miss(pattern, key) }
        });
        let mut shown: Vec<&(Vec<Value>, Failure)> = Vec::new();
        let rounds = self.groups.iter().map(|group| group.nearest.len()).max().unwrap_or_default();
        for round in 0..rounds {
            for entry @ (key, failure) in self.groups.iter().filter_map(|group| group.nearest.get(round)) {
                let is_told = shown.iter().any(|(its_key, other)| its_key == key && other.is_like(failure));
                shown.extend((!is_told && (round == 0 || !is_reported(failure))).then_some(entry));
            }
        }
        let misses = shown.into_iter().take(self.wanted).map(|(key, failure)| failure.to_miss(pattern, key));
        (outcomes.collect(), misses.collect())
    }
}
