//! Crowds: any number of events that pass one guard, such as the middle of a repetition or the older part of a look-back.
//!
//! All that is known of a crowd is how many it has, and that each of a few members, such as the one with the highest
//! value, passes the guard. That is enough to bound its aggregates.

use cep_automata::automaton::{Guard, Over, Pattern, Reach, Step, Window};
use cep_core::{
    Text,
    expr::{Comparison, Expr},
};

use super::{Encoder, EventId, Scope, Source, Taken, Term};
use crate::verify::solver::{Exact, Formula, Linear};

pub type CrowdId = usize;

/// A field that compares in this way with that of the event before, all through a repetition.
pub type Trend = (Text, Comparison);

#[derive(Clone)]
pub struct Crowd {
    pub count: Linear,
    /// That it has a member.
    pub is_peopled: Formula,
    guard: Guard,
    /// What the guard reads of other events.
    taken: Vec<Taken>,
    earliest: Option<Linear>,
    latest: Option<Linear>,
    /// An event of the same key. With trends, it is the one before the first member.
    anchor: Option<EventId>,
    trends: Vec<Trend>,
    last: Option<EventId>,
    readings: Vec<(Expr, Readings)>,
}

/// What a crowd's members give for one expression. The terms are missing just if all of theirs are.
#[derive(Clone)]
pub struct Readings {
    pub count: Linear,
    pub distinct: Linear,
    pub sum: Linear,
    pub lowest: Term,
    pub highest: Term,
}

/// The events of a look-back that the symbolic stream does not hold.
#[derive(Clone)]
pub struct LookBack {
    pub guard: Guard,
    pub reach: Reach,
    /// The event being tested.
    pub event: EventId,
    pub count: Linear,
    pub(super) taken: Vec<Taken>,
    pub(super) crowd: CrowdId,
}

impl Encoder<'_> {
    /// A whole number from zero on, which should be small.
    pub(super) fn count(&mut self) -> Linear {
        let count = self.solver.number(0.0, true);
        self.assert_between(Formula::TRUE, &Linear::ZERO, &count, &count);
        self.solver.prefer(&count, &Linear::ZERO, 1.0);
        count
    }

    fn crowd(
        &mut self,
        guard: Guard,
        taken: &[Taken],
        anchor: Option<EventId>,
        [earliest, latest]: [Option<Linear>; 2],
    ) -> CrowdId {
        let (count, taken) = (self.count(), taken.to_vec());
        let is_peopled = self.solver.below(&Linear::ZERO, &count);
        let (trends, last, readings) = Default::default();
        self.crowds.push(Crowd { count, is_peopled, guard, taken, earliest, latest, anchor, trends, last, readings });
        self.crowds.len() - 1
    }

    /// The events that some steps take in any order, after `taken` and between two events, with how many each takes.
    pub fn repetition(
        &mut self,
        pattern: &Pattern,
        steps: &[&Step],
        taken: &[Taken],
        between: [Option<EventId>; 2],
        trends: &[Trend],
    ) -> Vec<(Taken, Linear)> {
        let times = between.map(|event| event.map(|event| self.time(event)));
        let changes = |part: &Expr| match part {
            Expr::Slot(slot) => match pattern.slots[slot.index].over {
                Over::Named(name) => steps.iter().any(|step| step.name == Some(name)),
                _ => true,
            },
            _ => false,
        };
        let crowds = steps.iter().map(|step| {
            let steady = step.guard.condition.conjuncts().into_iter().filter(|it| !it.contains(changes));
            let guard = Guard { event_type: step.guard.event_type.clone(), condition: Expr::all(steady.cloned()) };
            let crowd = self.crowd(guard, taken, between[0], times.clone());
            self.crowds[crowd].trends = trends.to_vec();
            self.last_member(crowd, pattern);
            let source = Source::Crowd { crowd, is_shuffled: steps.len() > 1 };
            (Taken { name: step.name, source }, self.crowds[crowd].count.clone())
        });
        crowds.collect()
    }

    pub(super) fn look_back(&mut self, guard: &Guard, reach: Reach, scope: Scope<'_>) -> CrowdId {
        // Going back by time, `recent` and `trailing` have the same earlier events.
        let reach = Reach { is_trailing: reach.is_trailing && reach.span().is_none(), ..reach };
        let taken = if guard.condition.is_local() { &[] } else { scope.taken };
        let is_it =
            |it: &&LookBack| (&it.guard, it.reach, it.event, &it.taken[..]) == (guard, reach, scope.event, taken);
        if let Some(known) = self.look_backs.iter().find(is_it) {
            return known.crowd;
        }
        let now = self.time(scope.event);
        let crowd = self.crowd(
            guard.clone(),
            taken,
            Some(scope.event),
            [reach.span().map(|span| &now - &span.into()), Some(now)],
        );
        let count = self.crowds[crowd].count.clone();
        if let Window::Events(most) = reach.extent {
            let is_own = if reach.is_trailing { self.accepts(guard, scope) } else { Formula::FALSE };
            let total = &count + &self.choose_number(is_own, &1.into(), &Linear::ZERO);
            self.assert_between(Formula::TRUE, &total, &total, &Exact::whole(most.into()).into());
        }
        self.last_member(crowd, scope.pattern);
        let (guard, event, taken) = (guard.clone(), scope.event, taken.to_vec());
        self.look_backs.push(LookBack { guard, reach, event, count, taken, crowd });
        crowd
    }

    pub(super) fn last_member(&mut self, crowd: CrowdId, pattern: &Pattern) -> EventId {
        let last = self.crowds[crowd].last.unwrap_or_else(|| self.member(crowd, pattern));
        *self.crowds[crowd].last.insert(last)
    }

    /// Some member, if there is any.
    fn member(&mut self, crowd: CrowdId, pattern: &Pattern) -> EventId {
        let Crowd { is_peopled, guard, taken, earliest, latest, anchor, trends, last, .. } = self.crowds[crowd].clone();
        let member = self.event(guard.event_type.as_ref());
        let time = self.time(member);
        let latest = last.map(|last| self.time(last)).or(latest);
        self.assert_between(is_peopled, earliest.as_ref().unwrap_or(&time), &time, latest.as_ref().unwrap_or(&time));
        let mut facts = vec![self.holds(&guard.condition, Scope { taken: &taken, ..Scope::of(pattern, member) })];
        facts.push(self.is_seen(pattern, anchor.unwrap_or(member), member));
        for forbidden in self.forbidden {
            let matches = self.runs(forbidden, &[member], None).unwrap_or_default();
            facts.extend(matches.iter().map(|run| !run.holds));
        }
        for (before, (field, how)) in trends.iter().filter_map(|trend| Some((anchor?, trend))) {
            let weakly = match how {
                Comparison::Less => Comparison::AtMost,
                Comparison::Greater => Comparison::AtLeast,
                other => *other,
            };
            for (later, how, earlier) in [(member, *how, before), (last.unwrap_or(member), weakly, member)] {
                let [later, earlier] = [later, earlier].map(|event| self.field(event, field));
                facts.extend(self.compare_alike(&later, how, &earlier).map(|it| it.is_true()));
            }
        }
        facts.into_iter().for_each(|fact| self.solver.assert_if(&[is_peopled], fact));
        member
    }

    fn reading_of_member(&mut self, crowd: CrowdId, pattern: &Pattern, argument: &Expr) -> Term {
        let member = self.member(crowd, pattern);
        let reading = self.term(argument, Scope::of(pattern, member));
        self.choose(self.crowds[crowd].is_peopled, &reading, &Term::Missing)
    }

    /// One of a crowd's readings, if it has any.
    pub(super) fn some_reading(&mut self, crowd: CrowdId, pattern: &Pattern, argument: &Expr) -> Term {
        let (all, reading) =
            (self.readings(crowd, pattern, argument), self.reading_of_member(crowd, pattern, argument));
        self.assert_among(&reading, &all, true);
        reading
    }

    fn assert_among(&mut self, reading: &Term, all: &Readings, is_given: bool) {
        let (present, has_any) = (self.is_present(reading), self.solver.below(&Linear::ZERO, &all.count));
        self.solver.assert_if(&[present], has_any);
        self.solver.assert_if(&[has_any, is_given.into()], present);
        if let [Term::Number { value: low, .. }, Term::Number { value, .. }, Term::Number { value: high, .. }] =
            [&all.lowest, reading, &all.highest]
        {
            self.assert_between(present, low, value, high);
        }
    }

    pub(super) fn readings(&mut self, crowd: CrowdId, pattern: &Pattern, argument: &Expr) -> Readings {
        if let Some((_, known)) = self.crowds[crowd].readings.iter().find(|(known, _)| known == argument) {
            return known.clone();
        }
        let (size, count, distinct) = (self.crowds[crowd].count.clone(), self.count(), self.count());
        let [lowest, highest, lacking] = [(); 3].map(|()| self.reading_of_member(crowd, pattern, argument));
        let all = Readings { count, distinct, sum: self.solver.number(0.0, false), lowest, highest };
        let last = self.last_member(crowd, pattern);
        let last = self.term(argument, Scope::of(pattern, last));
        let last = self.choose(self.crowds[crowd].is_peopled, &last, &Term::Missing);
        for (reading, is_given) in [(&all.lowest, true), (&all.highest, true), (&last, false)] {
            self.assert_among(reading, &all, is_given);
        }
        let Readings { count, distinct, sum, lowest, highest } = &all;
        self.assert_between(Formula::TRUE, distinct, count, &size);
        let (has_any, is_lacking) = (self.solver.below(&Linear::ZERO, count), !self.is_present(&lacking));
        let (is_fewer, has_distinct) = (self.solver.below(count, &size), self.solver.below(&Linear::ZERO, distinct));
        self.solver.assert_if(&[is_fewer], is_lacking);
        self.solver.assert_if(&[has_any], has_distinct);
        // Texts have no extremes here, so the two are any that differ, if any do.
        let are_equal =
            self.compare_alike(lowest, Comparison::Equal, highest).map_or(Formula::FALSE, |it| it.is_true());
        let is_single = self.solver.at_most(distinct, &1.into());
        self.solver.assert_if(&[are_equal], is_single);
        self.assert_between(!has_any, &Linear::ZERO, sum, &Linear::ZERO);
        if let [Term::Number { value: low, .. }, Term::Number { value: high, .. }] = [lowest, highest] {
            let is_whole = self.solver.is_whole(low);
            self.assert_between(is_whole.into(), distinct, distinct, &(&(high - low) + &1.into()));
            // The sum is at most the lowest value and the others each at a bound on the highest, and likewise from below.
            let bounds = self.crowds[crowd].guard.condition.clone();
            let bounds = crate::verify::values::constants(&bounds);
            for bound in bounds.iter().filter_map(Exact::of).take(4).chain(self.landmarks()) {
                let rest = &(count - &1.into()) * bound;
                for (how, near, far) in [(Comparison::AtMost, high, low), (Comparison::AtLeast, low, high)] {
                    let is_bound = self.solver.compare(near, how, &bound.into());
                    let bounds_sum = self.solver.compare(sum, how, &(&rest + far));
                    self.solver.assert_if(&[is_bound, has_any], bounds_sum);
                }
            }
        }
        self.crowds[crowd].readings.push((argument.clone(), all.clone()));
        all
    }
}
