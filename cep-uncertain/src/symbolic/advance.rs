//! Moves one key on by one event: the meaning of `select`, absences and windows, in every world at once.

use std::num::NonZeroU64;

use cep_automata::automaton::{AbsenceSet, Link, Place, Report, Selection, StepId, Window};
use cep_core::Time;
use smallvec::SmallVec;

use super::{
    LineagePlan,
    key::{Alternative, Candidate, Finish, Key, Past, Taken},
    lineage::Lineage,
    merge::merge,
    plan::is_unlimited,
    scope::Scope,
    subsets::Outcomes,
};
use crate::{
    chance::{Formula, shared::Shared},
    readings::{Ids, Seen},
};

/// A key that holds so many tangled lineages samples them without first trying to solve them.
const CROWD: usize = 6;

/// The conditions that ways have put to the event, each with its step and the future of the way that asked.
type Tested = SmallVec<[(Formula, StepId, Option<NonZeroU64>); 16]>;

/// One event, as one pattern sees it.
pub(super) struct Transition<'a> {
    pub plan: &'a LineagePlan,
    pub ids: &'a Ids,
    pub seen: &'a Shared<Seen>,
    pub place: u64,
    /// For each check, that the event passes its local part.
    pub passes: &'a [Formula],
    /// Whether alternatives that took different types must stay apart.
    pub types_matter: bool,
}

impl Transition<'_> {
    /// Gives the matches that end at the event. `serial` numbers lists of events.
    pub fn advance(&self, key: &mut Key, serial: &mut u64) -> Vec<Finish> {
        let (pattern, time) = (&self.plan.pattern, self.seen.event.time());
        self.end_if_idle(key, time);
        self.test_pending(key, time);
        self.note_outcomes(key, time);
        let sure_before = key.sure;
        if matches!(pattern.window, Some(Window::Events(_))) {
            key.sure += u64::from(self.seen.occurs.is_true());
            key.doubtful.extend((!self.seen.occurs.is_true()).then(|| (self.place, self.seen.occurs.clone())));
        }

        let mut alternatives = std::mem::take(&mut key.alternatives);
        let is_crowded = || alternatives.iter().filter(|way| way.candidate.lineage.is_tangled()).count() >= CROWD;
        let (sampler, mut arrived, mut tested) =
            (self.plan.sampler.filter(|_| is_crowded()), Vec::new(), Tested::new());
        for same in alternatives.chunk_by_mut(|a, b| a.events == b.events) {
            *serial += 1;
            same.iter_mut().for_each(|way| self.offer(way, key, *serial, &mut arrived, &mut tested));
        }
        if let Some(sampler) = sampler {
            let lineages = arrived.iter_mut().chain(&mut alternatives).map(|way| &mut way.candidate.lineage);
            lineages.filter(|it| !it.formula.is_simple()).for_each(|lineage| _ = lineage.sample(sampler));
        }
        *serial += 1;
        for link in &pattern.starts {
            let (position, selection, is_adjacent) = (link.to, Selection::Any, Formula::True);
            let way = |candidate| Alternative {
                candidate,
                position,
                selection,
                is_adjacent,
                events: *serial,
                sure_before,
                future: None,
            };
            arrived.extend(self.start(link, key).map(way));
        }

        let mut finishes = Vec::new();
        let chunk_is_one_match =
            |a: &Alternative, b: &Alternative| pattern.report == Report::Ends || a.events == b.events;
        for same in arrived.chunk_by_mut(chunk_is_one_match) {
            finishes.extend(self.finish(same, key));
        }
        let waited = alternatives.len();
        for way in arrived.into_iter().filter(|way| !pattern.positions[way.position].links.is_empty()) {
            let links = &pattern.positions[way.position].links;
            let is_used = |selection: &Selection| links.iter().any(|link| link.selection == *selection);
            let selections: SmallVec<[_; 3]> =
                [Selection::Strict, Selection::Next, Selection::Any].into_iter().filter(is_used).collect();
            let copies = std::iter::repeat_n(way, selections.len());
            alternatives.extend(copies.zip(selections).map(|(way, selection)| Alternative { selection, ..way }));
        }
        let has_arrivals = alternatives.len() > waited;
        alternatives.retain(|way| way.candidate.lineage.bound() > 0.0 && self.has_room(way, key));
        if has_arrivals && merge(&mut alternatives, self.scope(key, &[]), self.types_matter) {
            key.culled = Some(time);
        }
        key.alternatives = alternatives;
        finishes
    }

    /// Does what comes after the event's matches have been reported.
    pub fn conclude(&self, key: &mut Key) {
        self.remember(key);
        if let Some(until) = &self.plan.pattern.until {
            key.end(&self.scope(key, &[]).is(until, true).and(self.seen.occurs.clone()));
        }
        key.prune(self.plan, self.seen.event.time());
    }

    fn scope<'a>(&'a self, key: &'a Key, path: &'a [Taken]) -> Scope<'a> {
        Scope { plan: self.plan, ids: self.ids, history: &key.history, path, tested: self.seen, place: self.place }
    }

    fn end_if_idle(&self, key: &mut Key, time: Time) {
        let Some(idle) = self.plan.pattern.idle else { return };
        key.latest.retain(|(earlier, _)| *earlier + idle >= time);
        key.end(&!Formula::any(key.latest.iter().map(|(_, occurs)| occurs.clone())));
        if self.seen.occurs.is_true() {
            key.latest.clear();
        }
        key.latest.push((time, self.seen.occurs.clone()));
    }

    fn note_outcomes(&self, key: &mut Key, time: Time) {
        let pattern = &self.plan.pattern;
        let Some(subsets) = &self.plan.subsets else { return };
        match pattern.time_window() {
            Some(window) => while key.outcomes.pop_front_if(|event| event.time < time - window).is_some() {},
            None if subsets.fold(&mut key.prior, &mut key.outcomes) <= self.plan.negligible => key.end(&Formula::True),
            None => {}
        }
        if !self.passes.iter().all(Formula::is_false) || pattern.links().any(|link| link.selection == Selection::Strict)
        {
            // Events of one time differ in how many the window holds before them.
            let solver = self.plan.solver.stream(time.as_nanos() as u64).stream(key.outcomes.len() as u64);
            key.outcomes.push_back(Outcomes::new(time, &self.seen.occurs, self.passes, &solver));
        }
    }

    fn test_pending(&self, key: &mut Key, time: Time) {
        let mut pending = std::mem::take(&mut key.pending);
        for (candidate, absences) in pending.iter_mut().flat_map(|finish| &mut finish.endings) {
            let open = absences.iter().filter(|&absence| time <= candidate.deadline(absence, self.plan));
            let scope = self.scope(key, &candidate.path);
            let is_broken = Formula::any(
                open.map(|a| self.plan.check_of_absence(a)).map(|check| scope.passes(check, &self.passes[check])),
            );
            if !is_broken.is_false() {
                candidate.and(&Lineage::of(!is_broken));
                candidate.lineage.tighten(self.plan);
            }
        }
        key.pending = pending;
    }

    /// That a step takes the event after a way. Where lineages may be sampled, ways share the conditions that they have
    /// `tested`, and so what is worked out about those.
    fn accepts(&self, way: &Alternative, step: StepId, key: &Key, tested: &mut Tested) -> Formula {
        let test = || self.scope(key, &way.candidate.path).passes(step, &self.passes[step]);
        if self.plan.sampler.is_none() || self.passes[step].is_false() {
            return test();
        } else if let Some((known, ..)) = tested.iter().find(|it| it.2.is_some() && (it.1, it.2) == (step, way.future))
        {
            return known.clone();
        }
        let own = test();
        let known = tested.iter().map(|(known, ..)| known).find(|known| known.fingerprint() == own.fingerprint());
        let accepts = known.cloned().unwrap_or(own);
        tested.push((accepts.clone(), step, way.future));
        accepts
    }

    /// Lets a waiting way take the event, and pass over it.
    fn offer(
        &self,
        way: &mut Alternative,
        key: &Key,
        events: u64,
        arrived: &mut Vec<Alternative>,
        tested: &mut Tested,
    ) {
        let pattern = &self.plan.pattern;
        let (eager, mut closes, mut is_local) = (self.plan.eager[way.position], Formula::False, true);
        let links = &pattern.positions[way.position].links;
        for link in links.iter().filter(|link| link.selection == way.selection || way.selection == Selection::Next) {
            let step = pattern.positions[link.to].step;
            let accepts = self.accepts(way, step, key, tested);
            if accepts.is_false() {
                continue;
            }
            if way.selection == Selection::Next {
                let is_open = if link.selection == Selection::Strict { way.is_adjacent.clone() } else { Formula::True };
                closes = closes.or(is_open.and(accepts.clone()));
                is_local &= self.plan.checks[step].rest.is_none();
            }
            if link.selection == way.selection {
                let mut path = Vec::with_capacity(way.candidate.path.len() + 1);
                path.extend_from_slice(&way.candidate.path);
                path.push(Taken {
                    step,
                    seen: self.seen.clone(),
                    place: self.place,
                    unchecked: AbsenceSet(link.absences.0 & !eager.0),
                });
                let mut candidate =
                    Candidate { path, lineage: way.candidate.lineage.clone(), own: way.candidate.own.clone() };
                candidate.and(&Lineage::of(accepts));
                arrived.push(Alternative {
                    candidate,
                    position: link.to,
                    is_adjacent: Formula::True,
                    events,
                    future: None,
                    ..*way
                });
            }
        }
        if way.selection == Selection::Strict {
            closes = self.seen.occurs.clone();
        } else if way.selection == Selection::Next && links.iter().any(|link| link.selection == Selection::Strict) {
            way.is_adjacent = std::mem::take(&mut way.is_adjacent).and(!self.seen.occurs.clone());
        }
        let is_lost = eager
            .iter()
            .fold(closes, |is_lost, absence| is_lost.or(self.passes[self.plan.check_of_absence(absence)].clone()));
        match is_lost {
            Formula::False => {}
            Formula::True => way.candidate.lineage = Lineage::IMPOSSIBLE,
            _ if is_local && self.plan.forgets_passed => way.candidate.lineage.settle(&!is_lost, self.plan),
            _ => way.candidate.and(&Lineage::of(!is_lost)),
        }
    }

    fn start(&self, link: &Link, key: &Key) -> Option<Candidate> {
        let step = self.plan.pattern.positions[link.to].step;
        let mut lineage = Lineage::of(self.scope(key, &[]).passes(step, &self.passes[step]));
        let limited = link.absences.iter().filter(|&absence| !is_unlimited(&self.plan.pattern, absence));
        let unchecked = AbsenceSet(limited.map(|absence| 1 << absence).sum());
        for (_, unbroken) in key.unbroken.iter().filter(|(absence, _)| link.absences.0 >> absence & 1 == 1) {
            lineage.and(unbroken);
        }
        let path = || vec![Taken { step, seen: self.seen.clone(), place: self.place, unchecked }];
        (lineage.bound() > 0.0).then(|| Candidate { path: path(), lineage, own: None })
    }

    /// That a way's events so far, and `more` to come, fit in the count window.
    fn fits(&self, way: &Alternative, key: &Key, more: u64) -> Formula {
        let Some(Window::Events(limit)) = self.plan.pattern.window else { return Formula::True };
        let Some(room) = limit.checked_sub(key.sure - way.sure_before + more) else { return Formula::False };
        let since = key.doubtful.iter().filter(|(place, _)| *place >= way.candidate.first().place);
        Formula::tally(since.map(|(_, occurs)| occurs.clone()), 0, usize::try_from(room).unwrap_or(usize::MAX))
    }

    fn has_room(&self, way: &Alternative, key: &Key) -> bool {
        match self.fits(way, key, 1) {
            Formula::True => true,
            fits => !fits.is_false() && self.plan.solver.chance(&fits).yes > self.plan.negligible,
        }
    }

    /// The one match that these arrivals make, if any of them can stop here.
    fn finish(&self, arrivals: &mut [Alternative], key: &Key) -> Option<Finish> {
        let (pattern, mut endings) = (&self.plan.pattern, Vec::new());
        for way in arrivals {
            let exits = &pattern.positions[way.position].exits;
            if exits.is_empty() {
                continue;
            }
            let scope = self.scope(key, &way.candidate.path);
            let having = pattern.having.as_ref().map_or(Formula::True, |having| scope.is(having, true));
            let holds = Formula::all([self.fits(way, key, 0), having, self.unchecked_absences_hold(scope)]);
            let goes_on = !pattern.positions[way.position].links.is_empty();
            let mut candidate = if goes_on { way.candidate.clone() } else { way.candidate.take() };
            candidate.and(&Lineage::of(holds));
            if candidate.lineage.bound() > 0.0 {
                let exits = if exits.contains(&AbsenceSet::EMPTY) { &[AbsenceSet::EMPTY] } else { &exits[..] };
                endings.extend(std::iter::repeat_n(candidate, exits.len()).zip(exits.iter().copied()));
            }
        }
        let deadlines = endings
            .iter()
            .flat_map(|(candidate, exit)| exit.iter().map(|absence| candidate.deadline(absence, self.plan)));
        Some(Finish { deadline: deadlines.max(), endings, serial: 0 })
            .filter(|finish| finish.is_worth_keeping(self.plan))
    }

    fn unchecked_absences_hold(&self, scope: Scope<'_>) -> Formula {
        let (pattern, mut breaks) = (&self.plan.pattern, Vec::new());
        for (index, taken) in scope.path.iter().enumerate() {
            for absence in taken.unchecked.iter() {
                let (after, since) = match (pattern.absences[absence].duration, pattern.time_window()) {
                    _ if index > 0 => (scope.path[index - 1].place, Time::MIN),
                    (Some(duration), _) => (0, taken.seen.event.time() - duration),
                    (None, window) => (0, window.map_or(Time::MIN, |window| self.seen.event.time() - window)),
                };
                let is_in_range =
                    |past: &Past| after < past.place && past.place < taken.place && past.seen.event.time() >= since;
                breaks.extend(
                    scope.remembered(self.plan.check_of_absence(absence), is_in_range).map(|(passes, _)| passes),
                );
            }
        }
        !Formula::any(breaks)
    }

    fn remember(&self, key: &mut Key) {
        let passes = self.plan.remembered.iter().map(|&check| &self.passes[check]);
        if !passes.clone().all(Formula::is_false) {
            key.history.push_back(Past {
                seen: self.seen.clone(),
                place: self.place,
                passes: passes.cloned().collect(),
            });
        }
        for (absence, written) in self.plan.pattern.absences.iter().enumerate() {
            let breaks = &self.passes[self.plan.check_of_absence(absence)];
            if written.place != Place::Leading || breaks.is_false() || !is_unlimited(&self.plan.pattern, absence) {
                continue;
            }
            let index = key.unbroken.iter().position(|(known, _)| *known == absence).unwrap_or_else(|| {
                key.unbroken.push((absence, Lineage::CERTAIN));
                key.unbroken.len() - 1
            });
            let unbroken = &mut key.unbroken[index].1;
            unbroken.and(&Lineage::of(!breaks.clone()));
            unbroken.tighten(self.plan);
            if unbroken.bound() <= self.plan.negligible {
                *unbroken = Lineage::IMPOSSIBLE;
            }
        }
    }
}
