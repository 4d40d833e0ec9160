//! Encodes what an expression reads of other events: `a.x`, `prev.x`, aggregates and look-backs.

use cep_automata::automaton::{Aggregate, Guard, Over, Reach, SlotSource, Window};
use cep_core::{
    Kind, Value,
    expr::{Arithmetic, Comparison, Expr, Op},
};

use super::{
    Encoder, EventId, Purpose, Scope, Source, Taken, Term, Unit, field_name, functions::Operation,
    vocabulary::is_collection,
};
use crate::verify::solver::{Exact, Formula, Linear};

/// The most events of a witness whose values are compared in pairs, to count the different ones.
const MAX_PAIRED: usize = 8;

/// All that the value of a slot depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SlotKey {
    /// The address of its pattern.
    pattern: usize,
    source: SlotSource,
    taken: Vec<Taken>,
    /// For a look-back, the event being tested.
    event: Option<EventId>,
}

/// An event or a crowd that an aggregate may run over.
#[derive(Clone, Copy)]
struct Member {
    is_in: Formula,
    source: Source,
    /// Whether it may belong anywhere among the others.
    is_shuffled: bool,
}

impl Encoder<'_> {
    pub(super) fn slot(&mut self, source: &SlotSource, scope: Scope<'_>) -> Term {
        let (taken, event) = match &source.over {
            Over::Bounds => {
                let bound = scope.bounds.map(|bounds| &bounds[usize::from(source.aggregate != Aggregate::First)]);
                return bound.map_or(Term::Missing, |bound| Term::number(bound.clone(), Unit::Time));
            }
            Over::Named(name) => (scope.taken.iter().copied().filter(|it| it.name == Some(*name)).collect(), None),
            Over::Recent(guard, _) if guard.condition.is_local() => (Vec::new(), Some(scope.event)),
            Over::Recent(..) => (scope.taken.to_vec(), Some(scope.event)),
            Over::Taken => (scope.taken.to_vec(), None),
        };
        let key = SlotKey { pattern: std::ptr::from_ref(scope.pattern).addr(), source: source.clone(), taken, event };
        if let Some(known) = self.slots.get(&key) {
            return known.clone();
        }
        let members = match &source.over {
            Over::Recent(guard, reach) => self.recent(guard, *reach, scope),
            _ => key.taken.iter().map(|taken| self.member_of(taken.source)).collect(),
        };
        let term = self.aggregate(source.aggregate, &source.argument, &members, scope);
        if self.purpose == Purpose::Proof && event.is_some() {
            self.relate_look_backs(&key, &term, scope);
        }
        self.slots.insert(key, term.clone());
        term
    }

    fn member_of(&self, source: Source) -> Member {
        match source {
            Source::Event(_) => Member { is_in: Formula::TRUE, source, is_shuffled: false },
            Source::Crowd { crowd, is_shuffled } => {
                Member { is_in: self.crowds[crowd].is_peopled, source, is_shuffled }
            }
        }
    }

    fn recent(&mut self, guard: &Guard, reach: Reach, scope: Scope<'_>) -> Vec<Member> {
        let (is_proof, now) = (self.purpose == Purpose::Proof, self.time(scope.event));
        // With others that the stream does not hold, an earlier event may or may not be among the last few.
        let earlier = scope.stream.iter().filter(|&&it| it < scope.event && (!is_proof || reach.span().is_some()));
        let events: Vec<_> = earlier.copied().chain(reach.is_trailing.then_some(scope.event)).collect();
        let size: usize = events.iter().map(|&event| self.events[event].copies).sum();
        let (mut members, mut newer) = (Vec::new(), Linear::ZERO);
        for &event in events.iter().rev() {
            let is_accepted = [self.accepts(guard, scope.at(event)), self.is_seen(scope.pattern, scope.event, event)];
            let is_accepted = self.solver.all(is_accepted);
            let is_near = match reach.extent {
                Window::Time(span) => self.solver.at_most(&(&now - &self.time(event)), &span.into()),
                Window::Events(most) if size as u64 <= most => Formula::TRUE,
                Window::Events(most) => {
                    newer = &newer + &self.choose_number(is_accepted, &self.events[event].copies.into(), &Linear::ZERO);
                    self.solver.at_most(&newer, &Exact::whole(most.into()).into())
                }
            };
            let (is_in, is_shuffled) = (self.solver.all([is_near, is_accepted]), is_proof && event != scope.event);
            members.extend((is_in != Formula::FALSE).then_some(Member {
                is_in,
                source: Source::Event(event),
                is_shuffled,
            }));
        }
        if is_proof {
            let crowd = self.look_back(guard, reach, scope);
            let is_shuffled = members.iter().any(|member| member.is_shuffled);
            members.push(self.member_of(Source::Crowd { crowd, is_shuffled }));
        }
        members.reverse();
        members
    }

    /// A member's reading, which is missing unless it is in. For a crowd, `of_crowd` says which.
    fn reading(&mut self, member: Member, argument: &Expr, of_crowd: Aggregate, scope: Scope<'_>) -> Term {
        let reading = match (member.source, of_crowd) {
            (Source::Event(event), _) => self.term(argument, scope.at(event)),
            (Source::Crowd { crowd, .. }, Aggregate::Min) => self.readings(crowd, scope.pattern, argument).lowest,
            (Source::Crowd { crowd, .. }, Aggregate::Max) => self.readings(crowd, scope.pattern, argument).highest,
            (Source::Crowd { crowd, .. }, Aggregate::Latest) => {
                let last = self.last_member(crowd, scope.pattern);
                self.term(argument, scope.at(last))
            }
            (Source::Crowd { crowd, .. }, _) => self.some_reading(crowd, scope.pattern, argument),
        };
        self.choose(member.is_in, &reading, &Term::Missing)
    }

    fn aggregate(&mut self, aggregate: Aggregate, argument: &Expr, members: &[Member], scope: Scope<'_>) -> Term {
        use Aggregate::*;
        match aggregate {
            Latest | Last => self.at_end(aggregate, argument, members.iter().rev(), scope),
            First => self.at_end(aggregate, argument, members.iter(), scope),
            Count | CountDistinct | Sum => self.total(aggregate, argument, members, scope),
            Avg => {
                let [sum, count] = [Sum, Count].map(|part| self.total(part, argument, members, scope));
                let mean = self.arithmetic(&sum, Arithmetic::Divide, &count);
                if self.purpose == Purpose::Proof {
                    self.assert_within_extremes(&mean, argument, members, scope);
                }
                mean
            }
            _ => {
                let readings: Vec<_> = members.iter().map(|&it| self.reading(it, argument, aggregate, scope)).collect();
                let how = if aggregate == Min { Comparison::AtMost } else { Comparison::AtLeast };
                if let Some(extreme) = matches!(aggregate, Min | Max).then(|| self.extreme(&readings, how)).flatten() {
                    return extreme;
                }
                let kind = match readings.iter().find(|reading| **reading != Term::Missing) {
                    _ if is_collection(aggregate) => Kind::List,
                    None => return Term::Missing,
                    Some(Term::Number { unit: Unit::Duration, .. }) => Kind::Duration,
                    Some(Term::Number { .. }) => Kind::Float,
                    Some(Term::Truth { .. }) => Kind::Bool,
                    Some(_) => Kind::Text,
                };
                let result = self.opaque(Operation::Aggregate(aggregate), readings, kind);
                match (&result, aggregate) {
                    (Term::Number { value, .. }, Stddev) => {
                        self.assert_between(Formula::TRUE, &Linear::ZERO, value, value)
                    }
                    (_, Percentile(_)) => self.assert_within_extremes(&result, argument, members, scope),
                    _ => {}
                }
                result
            }
        }
    }

    /// The reading of the first of these members that is in; unless that is `Latest`, of the first that has one.
    fn at_end<'m>(
        &mut self,
        aggregate: Aggregate,
        argument: &Expr,
        members: impl Iterator<Item = &'m Member>,
        scope: Scope<'_>,
    ) -> Term {
        let mut choices = Vec::new();
        for &member in members {
            let reading = self.reading(member, argument, aggregate, scope);
            let counts = if aggregate == Aggregate::Latest { member.is_in } else { self.is_present(&reading) };
            let is_next = if member.is_shuffled { self.solver.flag(true) } else { Formula::TRUE };
            choices.push((self.solver.all([counts, is_next]), reading));
            if (counts, is_next) == (Formula::TRUE, Formula::TRUE) {
                break;
            }
        }
        choices.iter().rev().fold(Term::Missing, |rest, (counts, reading)| self.choose(*counts, reading, &rest))
    }

    fn total(&mut self, aggregate: Aggregate, argument: &Expr, members: &[Member], scope: Scope<'_>) -> Term {
        let (mut total, mut unit, mut seen) = (Linear::ZERO, Unit::Plain, Vec::new());
        // Each event's or crowd's own distinct values, of which the whole has no fewer.
        let (mut floors, mut samples) = (Vec::new(), Vec::new());
        for &member in members {
            let (part, reading) = match member.source {
                Source::Crowd { crowd, .. } if *argument == Expr::TRUE => {
                    (self.crowds[crowd].count.clone(), Term::Missing)
                }
                Source::Crowd { crowd, .. } => {
                    let all = self.readings(crowd, scope.pattern, argument);
                    floors.push(all.distinct.clone());
                    samples.extend([all.lowest.clone(), all.highest.clone()]);
                    if aggregate == Aggregate::CountDistinct {
                        samples.push(self.some_reading(crowd, scope.pattern, argument));
                    }
                    match aggregate {
                        Aggregate::Sum => (all.sum, all.lowest),
                        Aggregate::Count => (all.count, all.lowest),
                        _ => (all.distinct, all.lowest),
                    }
                }
                Source::Event(event) => {
                    let reading = self.reading(member, argument, aggregate, scope);
                    let mut counts = vec![self.is_present(&reading)];
                    if aggregate == Aggregate::CountDistinct {
                        // Among many, a witness has equal values side by side and numbers in order, which is far
                        // less work than to compare each pair.
                        let is_sorted = self.purpose != Purpose::Proof && members.len() > MAX_PAIRED;
                        if let (Some(Term::Number { value: low, .. }), Term::Number { value, .. }, true) =
                            (seen.last(), &reading, is_sorted)
                        {
                            self.assert_between(Formula::TRUE, low, value, value);
                        }
                        for earlier in seen.iter().rev().take(if is_sorted { 1 } else { usize::MAX }) {
                            let is_repeat = self.compare_alike(&reading, Comparison::Equal, earlier);
                            counts.push(!is_repeat.map_or_else(|| self.solver.flag(false), |it| it.is_true()));
                        }
                        seen.push(reading.clone());
                        argument.walk(&mut |part| self.events[event].varied.extend(field_name(part).cloned()));
                    }
                    let each = match (&reading, aggregate) {
                        (Term::Number { value, .. }, Aggregate::Sum) => value.clone(),
                        _ => 1.into(),
                    };
                    let counts = self.solver.all(counts);
                    let copies = Exact::whole(self.events[event].copies as i128);
                    (&self.choose_number(counts, &each, &Linear::ZERO) * copies, reading)
                }
            };
            total = &total + &part;
            match reading {
                Term::Number { unit: own, .. } if aggregate == Aggregate::Sum => unit = own,
                other => self.is_unsound |= aggregate == Aggregate::Sum && other != Term::Missing,
            }
        }
        if aggregate == Aggregate::CountDistinct && !floors.is_empty() {
            // A crowd may or may not repeat the values of the others.
            let known = floors.iter().fold(total.clone(), |known, floor| &known - floor);
            let distinct = self.count();
            floors
                .iter()
                .chain([&known])
                .for_each(|floor| self.assert_between(Formula::TRUE, floor, &distinct, &total));
            samples.extend(seen);
            let mut differ = vec![self.solver.at_most(&distinct, &1.into())];
            for (one, other) in
                samples.iter().enumerate().flat_map(|(place, one)| samples[..place].iter().map(move |it| (one, it)))
            {
                differ.push(
                    self.compare_alike(one, Comparison::NotEqual, other).map_or(Formula::TRUE, |it| it.is_true()),
                );
            }
            let differ = self.solver.any(differ);
            self.solver.assert(differ);
            self.bound_distinct(&distinct, &samples, argument, scope);
            total = distinct;
        }
        // The sum of no durations is a number, which does not compare with one.
        let mut present = Formula::TRUE;
        if unit != Unit::Plain && self.purpose == Purpose::Proof {
            let (count, one) = (self.total(Aggregate::Count, argument, members, scope), self.literal(&Value::Int(1)));
            let has_any = self.compare_alike(&count, Comparison::AtLeast, &one).map(|it| it.is_true());
            let options = [has_any.unwrap_or(Formula::FALSE), self.solver.flag(true)];
            present = self.solver.any(options);
        }
        Term::Number { present, value: total, unit }
    }

    /// There are no more values than whole numbers between the extremes, nor than the guards list, unless one of the
    /// `samples` is not listed.
    fn bound_distinct(&mut self, distinct: &Linear, samples: &[Term], argument: &Expr, scope: Scope<'_>) {
        let extremes = [Comparison::AtMost, Comparison::AtLeast].map(|how| self.extreme(samples, how));
        if let [Some(Term::Number { value: low, present, .. }), Some(Term::Number { value: high, .. })] = &extremes
            && self.solver.is_whole(low)
        {
            self.assert_between(*present, distinct, distinct, &(&(high - low) + &1.into()));
        }
        let mut listed: Vec<Term> = Vec::new();
        for guard in scope.pattern.guards() {
            guard.condition.walk(&mut |part| {
                if let Expr::Apply(Op::Compare(Comparison::Equal), sides) = part
                    && let [subject, Expr::Literal(value)] = &sides[..]
                    && subject == argument
                {
                    let value = self.literal(value);
                    listed.extend((!listed.contains(&value)).then_some(value));
                }
            });
        }
        let mut options = vec![self.solver.at_most(distinct, &listed.len().into())];
        for sample in samples {
            let differences = listed.iter().map(|value| self.compare_alike(sample, Comparison::NotEqual, value));
            let differences: Vec<_> = differences.flatten().map(|it| it.is_true()).collect();
            options.push(self.solver.all(differences));
        }
        let fact = self.solver.any(options);
        self.solver.assert(fact);
    }

    fn assert_within_extremes(&mut self, term: &Term, argument: &Expr, members: &[Member], scope: Scope<'_>) {
        let [low, high] = [Aggregate::Min, Aggregate::Max].map(|it| self.aggregate(it, argument, members, scope));
        if let [
            Term::Number { value: low, present: any, .. },
            Term::Number { value, present, .. },
            Term::Number { value: high, .. },
        ] = [&low, term, &high]
        {
            self.ignores_rounding = true;
            self.solver.assert_if(&[*present], *any);
            self.solver.assert_if(&[*any], *present);
            self.assert_between(*present, low, value, high);
        }
    }

    /// A look-back can outdo one that reaches as far only through an event that the other does not accept.
    fn relate_look_backs(&mut self, key: &SlotKey, term: &Term, scope: Scope<'_>) {
        let is_kin = |other: &&SlotKey| {
            (other.pattern, other.event, &other.source.argument, other.source.aggregate)
                == (key.pattern, key.event, &key.source.argument, key.source.aggregate)
                && (other.taken == key.taken || other.taken.is_empty() || key.taken.is_empty())
        };
        // The table's order is arbitrary, and that of the pattern is not.
        let mut kin: Vec<_> =
            self.slots.keys().filter(is_kin).map(|it| (it.source.clone(), self.slots[it].clone())).collect();
        kin.sort_by_key(|(source, _)| scope.pattern.slots.iter().position(|slot| slot == source));
        let own = (key.source.clone(), term.clone());
        for ((inner, its), (outer, others)) in kin.iter().flat_map(|other| [(&own, other), (other, &own)]) {
            let (Over::Recent(guard, reach), Over::Recent(wider, further)) = (&inner.over, &outer.over) else {
                continue;
            };
            let is_within = match (reach.extent, further.extent) {
                (Window::Time(near), Window::Time(far)) => near <= far && reach.is_trailing <= further.is_trailing,
                (Window::Events(few), Window::Events(many)) => {
                    few <= many && guard == wider && reach.is_trailing == further.is_trailing
                }
                _ => false,
            };
            let how = match inner.aggregate {
                _ if !is_within => continue,
                Aggregate::Count | Aggregate::CountDistinct | Aggregate::Max | Aggregate::Sum => Comparison::AtMost,
                Aggregate::Min => Comparison::AtLeast,
                _ => continue,
            };
            let Some(is_bounded) = self.compare_alike(its, how, others) else { continue };
            let [stray, debit] = [guard, wider].map(|guard| scope.at(self.event(guard.event_type.as_ref())));
            let is_stray = [self.accepts(guard, stray), !self.accepts(wider, stray)];
            let mut options = vec![is_bounded.is_true(), !self.is_present(its), self.solver.all(is_stray)];
            if inner.aggregate == Aggregate::Sum {
                let Term::Number { value, present, unit: Unit::Plain } = self.term(&inner.argument, debit) else {
                    continue;
                };
                let is_debit = [self.accepts(wider, debit), present, self.solver.below(&value, &Linear::ZERO)];
                options.push(self.solver.all(is_debit));
            }
            let fact = self.solver.any(options);
            self.solver.assert(fact);
        }
    }
}
