//! Follows all the partial matches that begin at one event through the position automaton.
//!
//! Beside the real ones it follows **detours**, which pass over an event that `select next` made a real one take.

use std::sync::Arc;

use cep_automata::automaton::{Link, PositionId, Report, Selection, Window};

use super::{
    conditions::distance,
    explanation::{Ending, StepEvent},
    memory::{Memory, View},
    misses::{Failure, Refusal},
    outline::Outline,
    path::{Path, Seen},
    steps::{Steps, absence_text},
};
use crate::{Event, Match, Span, Time, Value};

/// The event at hand, with all that testing it takes.
pub(super) struct Arrival<'a> {
    pub outline: &'a Outline,
    pub memory: &'a Memory,
    pub steps: &'a mut Steps,
    pub seen: &'a Arc<Seen>,
    /// About how many tests have been made.
    pub work: &'a mut u64,
    pub growth: &'a mut u64,
}

impl<'a> Arrival<'a> {
    pub fn view<'v>(&self, path: Option<&'v Path>) -> View<'v>
    where
        'a: 'v,
    {
        View { outline: self.outline, memory: self.memory, path, seen: self.seen }
    }

    /// Whether a link's step accepts the event. If not, and it comes closer than the refusal given, it takes its place.
    pub fn test(
        &mut self,
        link: &Link,
        path: Option<&Path>,
        closest: Option<&mut Option<Refusal>>,
        is_real: bool,
    ) -> bool {
        let (step, view) = (self.outline.pattern.positions[link.to].step, self.view(path));
        let to_beat = closest.as_ref().map_or(0.0, |closest| closest.as_ref().map_or(f64::MAX, |it| it.distance));
        if self.steps.least_distance(step).is_none_or(|least| least > 0.0 && least >= to_beat) {
            return false;
        }
        *self.work += 4;
        let distance = self.steps.distance(step, view, is_real).unwrap_or(f64::MAX);
        if let Some(closest) = closest.filter(|_| distance > 0.0 && distance < to_beat) {
            let tested = view.freeze(&self.outline.pattern.steps[step].guard.condition);
            *closest = Some(Refusal { step: Some(step), distance, tested });
        }
        distance == 0.0
    }
}

/// One partial match.
struct Run {
    path: Arc<Path>,
    position: PositionId,
    /// Whether no event has come since its last, so that strict links are open.
    is_adjacent: bool,
    /// The event that closed its `next` links.
    closed_by: Option<StepEvent>,
    /// For a detour, the first event that it has passed over.
    passed_over: Option<StepEvent>,
    closest: Option<Refusal>,
}

impl Run {
    fn is_real(&self) -> bool {
        self.passed_over.is_none()
    }

    fn is_open(&self, link: &Link) -> bool {
        match link.selection {
            Selection::Strict => self.is_adjacent,
            Selection::Next => self.closed_by.is_none(),
            Selection::Any => true,
        }
    }

    /// How many events a match needs at least, beyond the next.
    fn fewest(&self, outline: &Outline) -> Option<usize> {
        let links = outline.pattern.positions[self.position].links.iter();
        links.filter(|link| self.is_open(link)).map(|link| outline.remaining[link.to]).min()
    }

    fn fail(&self, outline: &Outline, ending: Ending, time: Time) -> Failure {
        let (positions, fewest) = (&outline.pattern.positions, self.fewest(outline));
        let links = positions[self.position].links.iter();
        let nearest = links.filter(|link| self.is_open(link) && Some(outline.remaining[link.to]) == fewest);
        let mut awaited: Vec<_> = nearest.map(|link| positions[link.to].step).collect();
        awaited.dedup();
        let (remaining, refusal) = (fewest.unwrap_or_default() + 1, self.closest.clone());
        Failure { awaited, remaining, refusal, ..Failure::finished(&self.path, ending, time) }
    }

    /// Whether this one, which has just taken an event, can do all that another can.
    fn replaces(&self, other: &Self, outline: &Outline) -> bool {
        let is_same = |(a, b): (&Value, &Value)| a.kind() == b.kind() && a.as_str() == b.as_str() && a == b;
        let links = || outline.pattern.positions[self.position].links.iter();
        self.position == other.position
            && (self.is_real() || !other.is_real())
            && self.path.registers.iter().zip(&other.path.registers).all(is_same)
            && (other.is_adjacent || links().all(|link| link.selection != Selection::Strict))
    }
}

/// A list of events that has passed `having`, and is neither ruled out nor reported.
struct Finished {
    path: Arc<Path>,
    /// The trailing absences that are still open, each with its deadline.
    absences: Vec<(usize, Time)>,
    passed_over: Option<StepEvent>,
}

pub(super) struct Attempt {
    pub first: Arc<Seen>,
    runs: Vec<Run>,
    finished: Vec<Finished>,
    nearest: Option<Failure>,
    with_any: Option<(StepEvent, Arc<Path>)>,
    /// Once it is, it runs on only so that the steps' counts are right.
    pub is_matched: bool,
}

impl Attempt {
    /// Begins at the event at hand. If no first step accepts that, it says why, provided that the distance is wanted.
    pub fn begin(now: &mut Arrival<'_>, is_wanted: impl Fn(f64) -> bool) -> Result<Self, Option<Refusal>> {
        let (pattern, mut closest, mut children) = (&now.outline.pattern, None, Vec::new());
        for link in &pattern.starts {
            let least = now.steps.least_distance(pattern.positions[link.to].step);
            let is_wanted = now.steps.is_counted && least.is_some_and(&is_wanted);
            if now.test(link, None, is_wanted.then_some(&mut closest), true) {
                children.push(take(link, None, None, now));
            }
        }
        if children.is_empty() {
            return Err(closest);
        }
        let (first, runs, finished) = (Arc::clone(now.seen), Vec::new(), Vec::new());
        let mut attempt = Self { first, runs, finished, nearest: None, with_any: None, is_matched: false };
        attempt.adopt(children, now);
        Ok(attempt)
    }

    /// Shows it the key's next event.
    pub fn advance(&mut self, now: &mut Arrival<'_>) {
        let (outline, time) = (now.outline, now.seen.time());
        for finished in std::mem::take(&mut self.finished) {
            let breaks = |&&(absence, deadline): &&(usize, Time)| {
                let guard = &outline.pattern.absences[absence].guard;
                time <= deadline && now.steps.may_break(absence) && now.view(Some(&finished.path)).accepts(guard)
            };
            match finished.absences.iter().find(breaks) {
                None => self.finished.push(finished),
                Some(_) if finished.passed_over.is_some() => {}
                Some(&(absence, deadline)) => {
                    self.rule_out(&finished.path, absence, now.seen, Some(deadline - time), now)
                }
            }
        }
        *now.work += self.len() as u64;
        let (mut runs, mut children) = (std::mem::take(&mut self.runs), Vec::new());
        runs.retain_mut(|run| self.advance_run(run, &mut children, now));
        self.runs = runs;
        self.adopt(children, now);
    }

    /// Says whether the run goes on.
    fn advance_run(&mut self, run: &mut Run, children: &mut Vec<Run>, now: &mut Arrival<'_>) -> bool {
        let (outline, mut taken) = (now.outline, None);
        let (links, fewest) = (&outline.pattern.positions[run.position].links, run.fewest(outline));
        for link in links.iter().filter(|link| link.selection != Selection::Strict || run.is_adjacent) {
            let passed_over = run.passed_over.as_ref().or(run.closed_by.as_ref().filter(|_| !run.is_open(link)));
            if passed_over.is_some() && !self.wants_detours() {
                continue;
            }
            let is_awaited = passed_over.is_none() && Some(outline.remaining[link.to]) == fewest;
            if now.test(link, Some(&run.path), is_awaited.then_some(&mut run.closest), passed_over.is_none()) {
                children.push(take(link, Some(&run.path), passed_over, now));
                taken = taken.or(passed_over.is_none().then_some(outline.pattern.positions[link.to].step));
            }
        }
        let is_stuck = |run: &Run| links.iter().all(|link| link.selection == Selection::Strict || !run.is_open(link));
        if run.is_real() && taken.is_none() && is_stuck(run) {
            self.fail(run.fail(outline, Ending::Strict { by: now.seen.sighting.clone() }, now.seen.time()));
        }
        run.is_adjacent = false;
        if let Some(step) = taken.filter(|_| run.closed_by.is_none()) {
            run.closed_by = Some(now.seen.at_step(step));
        }
        if run.is_real() && is_stuck(run) {
            run.passed_over = run.closed_by.take();
            return !run.is_real() && self.wants_detours() && !is_stuck(run);
        }
        !is_stuck(run) && (run.is_real() || self.wants_detours())
    }

    fn wants_detours(&self) -> bool {
        !self.is_matched && self.with_any.is_none()
    }

    /// Judges the runs that have just taken an event, and keeps those that can go on.
    fn adopt(&mut self, children: Vec<Run>, now: &mut Arrival<'_>) {
        let outline = now.outline;
        for child in children {
            let position = &outline.pattern.positions[child.position];
            if !position.exits.is_empty() && !self.is_matched && outline.pattern.windowing.is_none() {
                self.finish(&child, now);
            }
            if position.links.is_empty() {
                continue;
            }
            if outline.can_merge {
                *now.work += self.runs.len() as u64;
                if self.runs.iter().any(|other| other.is_adjacent && other.replaces(&child, outline)) {
                    continue;
                }
                self.runs.retain(|other| !child.replaces(other, outline));
            }
            push_sparingly(&mut self.runs, child);
        }
        if let Some(Window::Events(count)) = outline.pattern.window
            && now.seen.place - self.first.place + 1 >= count
        {
            self.stop(outline, &Ending::Window { at: now.seen.time() }, now.seen.time());
        }
    }

    fn finish(&mut self, run: &Run, now: &mut Arrival<'_>) {
        let (pattern, view, time) = (&now.outline.pattern, now.view(Some(&run.path)), now.seen.time());
        *now.work += 4 + if now.outline.can_merge { 0 } else { run.path.len as u64 };
        let unmet = pattern.having.as_ref().map(|having| (having, distance(having, &view))).filter(|it| it.1 > 0.0);
        if let Some((having, distance)) = unmet {
            if run.is_real() {
                let refusal = Some(Refusal { step: None, distance, tested: view.freeze(having) });
                self.fail(Failure { refusal, ..Failure::finished(&run.path, Ending::Having, time) });
            }
        } else if let Some((absence, by)) = view.broken_absence(&run.path) {
            if run.is_real() {
                self.rule_out(&run.path, absence, by, None, now);
            }
        } else {
            let window_end = self.first.time() + pattern.time_window().unwrap_or_default();
            let deadline = |absence: usize| pattern.absences[absence].duration.map_or(window_end, |span| time + span);
            for exit in &pattern.positions[run.position].exits {
                let absences = exit.iter().map(|absence| (absence, deadline(absence))).collect();
                self.finished.push(Finished {
                    path: Arc::clone(&run.path),
                    absences,
                    passed_over: run.passed_over.clone(),
                });
            }
            self.decide(now.outline, Time::MIN);
        }
    }

    fn rule_out(&mut self, path: &Arc<Path>, absence: usize, by: &Seen, margin: Option<Span>, now: &mut Arrival<'_>) {
        now.steps.rule_out(absence);
        let ending = Ending::Absence { absence: absence_text(&now.outline.pattern, absence), by: by.sighting.clone() };
        self.fail(Failure { margin, ..Failure::finished(path, ending, now.seen.time()) });
    }

    fn fail(&mut self, failure: Failure) {
        if self.nearest.as_ref().is_none_or(|nearest| failure.nearness() < nearest.nearness()) {
            self.nearest = Some(failure);
        }
    }

    /// Closes the absences whose deadlines are before `time`. What has then passed waits for the engine to report it.
    pub fn decide(&mut self, outline: &Outline, time: Time) {
        let has_passed = |finished: &Finished| finished.absences.is_empty();
        self.finished.iter_mut().for_each(|finished| finished.absences.retain(|(_, deadline)| *deadline >= time));
        for detour in self.finished.extract_if(.., |it| has_passed(it) && it.passed_over.is_some()) {
            self.with_any = self.with_any.take().or(detour.passed_over.map(|event| (event, detour.path)));
        }
        if outline.pattern.report == Report::Longest {
            let end = |finished: &Finished| finished.path.seen.sighting.seq;
            let latest = self.finished.iter().filter(|it| has_passed(it)).map(end).max();
            self.finished.retain(|finished| !has_passed(finished) || Some(end(finished)) == latest);
        }
    }

    /// Ends its partial matches.
    pub fn stop(&mut self, outline: &Outline, ending: &Ending, time: Time) {
        for run in std::mem::take(&mut self.runs).iter().filter(|run| run.is_real()) {
            self.fail(run.fail(outline, ending.clone(), time));
        }
    }

    /// The engine has reported one of its matches.
    pub fn succeed(&mut self) {
        self.is_matched = true;
        self.finished.clear();
        self.drop_detours();
    }

    /// The place of a match's last event among those that the pattern saw, if it is the last of one of its own.
    pub fn end_of(&self, last: &Event) -> Option<u64> {
        let ends = self.finished.iter().map(|finished| &finished.path.seen);
        ends.filter(|seen| seen.is(last)).map(|seen| seen.sighting.seq).next()
    }

    /// `throttle` has held one of its matches back.
    pub fn throttle(&mut self, found: &Match<'_>, failure: Failure) {
        self.finished.retain(|finished| !finished.path.is(found));
        self.fail(failure);
    }

    /// `report` has chosen another match, which rules out those that end at the same event, or with none, all.
    pub fn give_way(&mut self, outline: &Outline, last: Option<&Event>, rows: &[u64], time: Time) {
        let ending = || Ending::Report { rows: rows.to_vec() };
        let loses = |finished: &mut Finished| last.is_none_or(|last| finished.path.seen.is(last));
        for lost in self.finished.extract_if(.., loses).filter(|it| it.passed_over.is_none()).collect::<Vec<_>>() {
            self.fail(Failure::finished(&lost.path, ending(), time));
        }
        if last.is_none() {
            self.stop(outline, &ending(), time);
        }
    }

    /// The input has ended.
    pub fn abandon(&mut self, outline: &Outline) {
        self.stop(outline, &Ending::Open, Time::MAX);
        for Finished { path, absences, .. } in
            std::mem::take(&mut self.finished).iter().filter(|it| it.passed_over.is_none())
        {
            let deadline = absences.iter().map(|(_, deadline)| *deadline).max();
            self.fail(Failure::finished(path, Ending::Pending { deadline }, Time::MAX));
        }
    }

    /// Says whether there were any.
    pub fn drop_detours(&mut self) -> bool {
        let before = self.len();
        self.runs.retain(Run::is_real);
        self.finished.retain(|finished| finished.passed_over.is_none());
        self.len() < before && self.wants_detours()
    }

    /// How many partial and finished matches it holds.
    pub fn len(&self) -> usize {
        self.runs.len() + self.finished.len()
    }

    pub fn detours(&self) -> usize {
        let finished = self.finished.iter().filter(|finished| finished.passed_over.is_some());
        self.runs.iter().filter(|run| !run.is_real()).count() + finished.count()
    }

    /// How many events the longest of them has taken.
    pub fn depth(&self) -> usize {
        let paths = self.runs.iter().map(|run| &run.path).chain(self.finished.iter().map(|finished| &finished.path));
        paths.map(|path| path.len).max().unwrap_or_default()
    }

    /// The furthest that it came, once it holds nothing more.
    pub fn take_failure(&mut self) -> Option<Failure> {
        let nearest = self.nearest.take()?;
        Some(Failure { with_any: self.with_any.take().filter(|_| !nearest.is_sound()), ..nearest })
    }
}

fn take(link: &Link, path: Option<&Arc<Path>>, passed_over: Option<&StepEvent>, now: &mut Arrival<'_>) -> Run {
    let step = now.outline.pattern.positions[link.to].step;
    if passed_over.is_none() {
        now.steps.take(step);
    }
    (*now.work, *now.growth) = (*now.work + 4, *now.growth + 3);
    let (path, passed_over) = (Path::extend(now.outline, path, now.seen, step, link.absences), passed_over.cloned());
    Run { path, position: link.to, is_adjacent: true, closed_by: None, passed_over, closest: None }
}

/// A list would begin with room for four, and most of these never have a second item.
pub(super) fn push_sparingly<T>(list: &mut Vec<T>, item: T) {
    list.reserve_exact(usize::from(list.is_empty()));
    list.push(item);
}
