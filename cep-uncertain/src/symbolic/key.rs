//! What one key of a pattern holds, and how it lets go of it.

use std::{collections::VecDeque, num::NonZeroU64};

use cep_automata::automaton::{AbsenceSet, PositionId, Selection, StepId};
use cep_core::{Time, Value};
use serde::{Deserialize, Serialize};

use super::{
    LineagePlan,
    lineage::Lineage,
    subsets::{Outcomes, Prior},
};
use crate::{
    chance::{
        Formula, Worlds,
        shared::{Shared, since_version_2},
    },
    readings::Seen,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Taken {
    pub step: StepId,
    pub seen: Shared<Seen>,
    /// Its place among the events that the pattern has seen.
    pub place: u64,
    /// The absences just before it that are left until the match is finished.
    pub unchecked: AbsenceSet,
}

/// An event that an absence or a look-back may ask about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Past {
    pub seen: Shared<Seen>,
    pub place: u64,
    /// For each remembered check, that it passes the local part.
    pub passes: Vec<Formula>,
}

/// A list of events, and when the steps would share them out so.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Candidate {
    /// Never empty. If several were merged, the likeliest.
    pub path: Vec<Taken>,
    pub lineage: Lineage,
    /// If several were merged, the lineage of `path` alone.
    pub own: Option<Box<Lineage>>,
}

/// A possible partial match, waiting on those links of its position that have one selection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Alternative {
    pub candidate: Candidate,
    pub position: PositionId,
    #[serde(with = "SavedSelection")]
    pub selection: Selection,
    /// That the key has had no event since the last one taken. It is kept up only beside a strict link.
    pub is_adjacent: Formula,
    /// Ways with the same events have the same number, and stand together.
    pub events: u64,
    /// The key's count of sure events before the first one taken.
    pub sure_before: u64,
    /// A fingerprint of what its events mean for its future, once that is worked out.
    #[serde(skip)]
    pub future: Option<NonZeroU64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Selection")]
enum SavedSelection {
    Strict,
    Next,
    Any,
}

/// The alternatives in which one match can come about, each with the trailing absences that it must pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Finish {
    pub endings: Vec<(Candidate, AbsenceSet)>,
    /// When the last of those is decided; none if there is nothing to wait for.
    pub deadline: Option<Time>,
    /// Numbers the pending finishes of a pattern in order.
    pub serial: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Key {
    pub values: Vec<Value>,
    pub alternatives: Vec<Alternative>,
    pub pending: Vec<Finish>,
    pub history: VecDeque<Past>,
    /// For leading absences that reach back for ever: that nothing has broken them. Those that are sure to hold are left out.
    pub unbroken: Vec<(usize, Lineage)>,
    /// For a count window: how many events were sure to happen, and the places and conditions of the others.
    pub sure: u64,
    pub doubtful: VecDeque<(u64, Formula)>,
    /// For `idle`: the last event that was sure to happen, and those since.
    pub latest: Vec<(Time, Formula)>,
    /// For a plan with subsets: the events in the window.
    pub outcomes: VecDeque<Outcomes>,
    /// When its timer fires.
    pub clearing: Option<Time>,
    /// For a plan with subsets and no window: what the events before those come to.
    #[serde(deserialize_with = "since_version_2")]
    pub prior: Prior,
    /// When it last dropped a partial match on the strength of samples, which leaves later results a little in doubt.
    #[serde(deserialize_with = "since_version_2")]
    pub culled: Option<Time>,
}

impl Candidate {
    /// Moves it out, and leaves one that is impossible and has no events, to be dropped.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self { path: Vec::new(), lineage: Lineage::IMPOSSIBLE, own: None })
    }

    pub fn first(&self) -> &Taken {
        &self.path[0]
    }

    pub fn last(&self) -> &Taken {
        &self.path[self.path.len() - 1]
    }

    pub fn start(&self) -> Time {
        self.first().seen.event.time()
    }

    pub fn and(&mut self, condition: &Lineage) {
        self.lineage.and(condition);
        self.own.iter_mut().for_each(|own| own.and(condition));
    }

    /// The lineage of `path` alone.
    pub fn own_lineage(&mut self) -> &mut Lineage {
        self.own.as_deref_mut().unwrap_or(&mut self.lineage)
    }

    /// Orders candidates as the ordinary engine prefers them: by their events, then by the steps that took those.
    pub fn precedence(&self, other: &Self) -> std::cmp::Ordering {
        let by = |part: fn(&Taken) -> u64| self.path.iter().map(part).cmp(other.path.iter().map(part));
        by(|taken| taken.place).then_with(|| by(|taken| taken.step as u64))
    }

    /// Until when a trailing absence must hold.
    pub fn deadline(&self, absence: usize, plan: &LineagePlan) -> Time {
        match plan.pattern.absences[absence].duration {
            Some(duration) => self.last().seen.event.time() + duration,
            None => plan.pattern.time_window().map_or(Time::MAX, |window| self.start() + window),
        }
    }
}

impl Key {
    pub fn is_empty(&self) -> bool {
        self.alternatives.is_empty() && self.pending.is_empty() && self.history.is_empty() && self.unbroken.is_empty()
    }

    /// Whether all that it refers to is in the pattern, which a damaged snapshot does not promise.
    pub fn fits(&self, plan: &LineagePlan) -> bool {
        let pattern = &plan.pattern;
        let are_known = |absences: AbsenceSet| absences.iter().all(|absence| absence < pattern.absences.len());
        let is_known = |taken: &Taken| taken.step < pattern.steps.len() && are_known(taken.unchecked);
        let can_end = |finish: &Finish| !finish.endings.is_empty() && finish.endings.iter().all(|it| are_known(it.1));
        self.values.len() == pattern.key.len()
            && self.candidates().all(|candidate| !candidate.path.is_empty() && candidate.path.iter().all(is_known))
            && self
                .alternatives
                .iter()
                .all(|way| way.position < pattern.positions.len() && way.sure_before <= self.sure)
            && self.pending.iter().all(can_end)
            && self.unbroken.iter().all(|(absence, _)| *absence < pattern.absences.len())
            && self.history.iter().all(|past| past.passes.len() == plan.remembered.len())
            && self.worlds().all(|worlds| Some(worlds.solver) == plan.sampler && worlds.is_whole())
    }

    /// Ends the key in the worlds where `is_ended` holds. What is pending is still decided.
    pub fn end(&mut self, is_ended: &Formula) {
        if is_ended.is_false() {
            return;
        }
        let goes_on = Lineage::of(!is_ended.clone());
        self.alternatives.iter_mut().for_each(|way| way.candidate.and(&goes_on));
        self.alternatives.retain(|way| way.candidate.lineage.bound() > 0.0);
        self.restart_chain_if_idle();
        for passes in self.history.iter_mut().flat_map(|past| &mut past.passes) {
            *passes = std::mem::take(passes).and(goes_on.formula.clone());
        }
        self.history.retain(|past| !past.passes.iter().all(Formula::is_false));
        self.unbroken.iter_mut().for_each(|(_, unbroken)| unbroken.or(Lineage::of(is_ended.clone())));
        self.unbroken.retain(|(_, unbroken)| !unbroken.is_true());
    }

    /// Drops what can no longer reach the floor. Ways with the same events are one match, so they count together.
    pub fn prune(&mut self, plan: &LineagePlan, now: Time) {
        for same in self.alternatives.chunk_by_mut(|a, b| a.events == b.events) {
            same.iter_mut().for_each(|way| way.candidate.lineage.tighten(plan));
            if same.iter().map(|way| way.candidate.lineage.bound()).sum::<f64>() < plan.floor {
                same.iter_mut().for_each(|way| way.candidate.lineage = Lineage::IMPOSSIBLE);
            }
        }
        let least = plan.floor.min(plan.negligible * 1e-3);
        self.alternatives.retain(|way| {
            let has_died_out = way.candidate.lineage.has_died_out();
            self.culled = if has_died_out { Some(now) } else { self.culled };
            way.candidate.lineage.bound() > least && !has_died_out
        });
        self.pending.retain(|finish| finish.is_worth_keeping(plan));
    }

    fn restart_chain_if_idle(&mut self) {
        if self.alternatives.is_empty() {
            self.outcomes.clear();
            self.prior.clear();
        }
    }

    /// The lineages of its partial and pending matches, and of the absences before them.
    pub fn lineages(&self) -> impl Iterator<Item = &Lineage> {
        let of_candidates = self.candidates().flat_map(|it| [&it.lineage].into_iter().chain(it.own.as_deref()));
        of_candidates.chain(self.unbroken.iter().map(|(_, lineage)| lineage))
    }

    pub fn worlds(&self) -> impl Iterator<Item = &Worlds> {
        self.lineages().filter_map(|lineage| lineage.worlds.as_deref())
    }

    /// Drops the events that nothing can ask about from `now` on.
    pub fn forget(&mut self, now: Time, plan: &LineagePlan) {
        if !self.history.is_empty() {
            let since = self.candidates().map(Candidate::start).min().unwrap_or(now) - plan.memory;
            if plan.counted.is_empty() {
                while self.history.pop_front_if(|past| past.seen.event.time() < since).is_some() {}
            } else {
                self.forget_uncounted(since, plan);
            }
        }
        self.restart_chain_if_idle();
        if !self.doubtful.is_empty() {
            let first = self.alternatives.iter().map(|way| way.candidate.first().place).min().unwrap_or(u64::MAX);
            while self.doubtful.pop_front_if(|(place, _)| *place < first).is_some() {}
        }
    }

    /// Of the events before a time, keeps only the last few that each look-back by events accepts.
    fn forget_uncounted(&mut self, since: Time, plan: &LineagePlan) {
        let mut wanted = plan.counted.clone();
        for index in (0..self.history.partition_point(|past| past.seen.event.time() < since)).rev() {
            let wanting =
                wanted.iter_mut().filter(|(check, left)| *left > 0 && self.history[index].passes[*check].is_true());
            if wanting.map(|(_, left)| *left -= 1).count() == 0 {
                self.history.remove(index);
            }
        }
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        let endings = self.pending.iter().flat_map(|finish| &finish.endings).map(|(candidate, _)| candidate);
        self.alternatives.iter().map(|way| &way.candidate).chain(endings)
    }

    /// The last moment before time alone takes something from it, other than what is pending.
    pub fn next_clearing(&self, plan: &LineagePlan) -> Option<Time> {
        let window_end = plan
            .pattern
            .time_window()
            .and_then(|window| Some(self.alternatives.iter().map(|way| way.candidate.start()).min()? + window));
        let is_waiting = self.candidates().next().is_some();
        let forgetting = self
            .history
            .back()
            .filter(|_| !is_waiting && plan.counted.is_empty())
            .map(|past| past.seen.event.time() + plan.memory);
        let idling = plan.pattern.idle.zip(self.latest.last()).map(|(idle, (time, _))| *time + idle);
        [window_end, forgetting, idling].into_iter().flatten().min()
    }
}

impl Finish {
    pub fn is_worth_keeping(&self, plan: &LineagePlan) -> bool {
        let bound: f64 = self.endings.iter().map(|(candidate, _)| candidate.lineage.bound()).sum();
        bound > 0.0 && bound >= plan.floor
    }
}
