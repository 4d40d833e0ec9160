//! Proves that an outer pattern reports every match that an inner one does, on any stream and at any times.

use cep_automata::{
    Rules,
    automaton::{Aggregate, Guard, Link, Over, Pattern, Place, Position, Report, Selection, SlotSource, Window},
};
use cep_core::{
    Span, Table, Text, Value,
    expr::{Expr, Op},
};

use super::{
    Reasoner, Subject,
    outlines::{Leg, Outlines},
    simulation::{have_same_key, reporting_all},
    waits,
};
use crate::verify::{
    coverage::is_volatile,
    stages::view::{finishes_in_order, ignores_other_events, is_monotone, looks_back},
};

/// The highest count that is written out as positions.
const MAX_COUNTED: i64 = 64;

/// Whether two patterns are written alike, and their parameters have the same values.
pub fn are_alike(one: &Pattern, other: &Pattern) -> bool {
    one.fingerprint == other.fingerprint && one.expressions().eq(other.expressions())
}

/// Whether each table that both read holds the same rows for both.
pub fn have_same_tables(one: &Rules, other: &Rules) -> bool {
    one.tables().all(|(schema, rows)| {
        let mut namesakes = other.tables().filter(|(it, _)| it.name == schema.name && other.reads(&it.name));
        !one.reads(&schema.name)
            || namesakes.all(|(it, its_rows)| {
                (&it.fields, it.key_width, its_rows.as_ref().map(Table::checksum))
                    == (&schema.fields, schema.key_width, rows.as_ref().map(Table::checksum))
            })
    })
}

/// What `report` comes to. A match of one event, which is decided at once, has no rival.
fn report(pattern: &Pattern) -> Report {
    if pattern.longest_match() == Some(1) && !waits(pattern) { Report::All } else { pattern.report }
}

/// How long after its last event each match is decided, if that is the same for all.
fn delay(pattern: &Pattern) -> Option<Option<Span>> {
    let trailing = pattern.absences.iter().filter(|absence| absence.place == Place::Trailing);
    finishes_in_order(pattern).then(|| trailing.filter_map(|absence| absence.duration).max())
}

/// Whether the same match of two patterns becomes the same event, at the same point in the stream.
fn make_same_events(one: &Pattern, other: &Pattern) -> bool {
    // Another way to share the events out among the steps could change what `emit` gives.
    let sequence = |it: &Pattern| {
        let is_straight = it.starts.len() == 1 && it.positions.iter().all(|position| position.links.len() <= 1);
        let places = it.positions.iter().map(|at| {
            (it.steps[at.step].name.map(|name| it.names[name].clone()), at.links.first().map(|link| link.to))
        });
        (is_straight && !looks_back(it)).then(|| places.collect::<Vec<_>>())
    };
    let emitted = |it: &Pattern| Vec::from_iter(it.emit.iter().map(|(name, value)| (name.clone(), value.to_string())));
    let is_local = one.emit.iter().all(|(_, value)| value.is_local());
    are_alike(one, other)
        || emitted(one) == emitted(other)
            && (is_local || sequence(one).is_some_and(|own| sequence(other) == Some(own)))
            && one.key.iter().map(|it| &it.name).eq(other.key.iter().map(|it| &it.name))
            && (&one.computed_key, &one.windowing) == (&other.computed_key, &other.windowing)
            && ![one.report, other.report].contains(&Report::Longest)
            && delay(one).is_some_and(|own| delay(other) == Some(own))
}

/// Whether more events of a type can only give a pattern more matches.
fn welcomes_more(pattern: &Pattern, name: &Text) -> bool {
    let may_accept = |guard: &Guard| guard.event_type.as_ref().is_none_or(|own| own == name);
    let lets_pass = |position: &Position| {
        position.links.iter().all(|link| match link.selection {
            Selection::Strict => false,
            Selection::Next => !position.links.iter().any(|closer| may_accept(pattern.guard_of(closer.to))),
            Selection::Any => true,
        })
    };
    report(pattern) == Report::All
        && (pattern.throttle, &pattern.windowing, &pattern.until, pattern.idle) == (None, &None, &None, None)
        && !matches!(pattern.window, Some(Window::Events(_)))
        && !pattern.absences.iter().map(|it| &it.guard).chain(pattern.look_backs().map(|it| it.0)).any(may_accept)
        && pattern.positions.iter().all(lets_pass)
}

/// A pattern whose positions also say how many events a name has taken, and whose exits are only where `having` allows
/// that many. `None` unless `having` compares a count with a small number.
fn with_counts_in_positions(pattern: &Pattern) -> Option<Pattern> {
    let (name, how, bound) = pattern.having.as_ref()?.conjuncts().into_iter().find_map(|condition| {
        let Expr::Apply(Op::Compare(how), sides) = condition else { return None };
        let [Expr::Slot(slot), Expr::Literal(Value::Int(bound @ 0..=MAX_COUNTED))] = &sides[..] else { return None };
        let SlotSource { over: Over::Named(name), argument, aggregate: Aggregate::Count } = &pattern.slots[slot.index]
        else {
            return None;
        };
        (*argument == Expr::TRUE && pattern.windowing.is_none()).then_some((*name, *how, *bound as usize))
    })?;
    let (size, mut counted) = (pattern.positions.len(), pattern.clone());
    let onward = |links: &[Link], count: usize| {
        let count =
            |link: &Link| count + usize::from(pattern.steps[pattern.positions[link.to].step].name == Some(name));
        links.iter().map(|link| Link { to: link.to + size * count(link).min(bound + 1), ..*link }).collect()
    };
    let position = |count: usize, own: &Position| {
        let exits = if how.accepts(count.cmp(&bound)) { own.exits.clone() } else { Vec::new() };
        Position { step: own.step, links: onward(&own.links, count), exits }
    };
    counted.starts = onward(&pattern.starts, 0);
    counted.positions =
        (0..=bound + 1).flat_map(|count| pattern.positions.iter().map(move |own| position(count, own))).collect();
    Some(counted)
}

impl Reasoner<'_> {
    /// Whether it is proved that `outer` reports each match that `inner` reports.
    pub fn is_included(&self, inner: Subject<'_>, outer: Subject<'_>) -> bool {
        let (one, other) = (inner.pattern, outer.pattern);
        let is_included = || {
            if report(other) == Report::All && other.throttle.is_none() {
                return self.has_all_matches(inner, outer);
            }
            // `report` and `throttle` pick alike from the same matches, if those are decided at the same times.
            report(one) == report(other)
                && other.throttle.is_none_or(|_| one.throttle == other.throttle)
                && delay(one).is_some_and(|its| delay(other) == Some(its))
                && have_same_key(one, other)
                && self.has_all_matches(inner, outer)
                && self.has_all_matches(outer, inner)
        };
        !is_volatile(one)
            && !is_volatile(other)
            && self.is_fed_no_less(inner, outer)
            && (are_alike(one, other) || is_included())
            || self.cannot_match(inner)
    }

    /// Whether the outer pattern is fed the same events in the same order, and others only where they do no harm.
    fn is_fed_no_less(&self, inner: Subject<'_>, outer: Subject<'_>) -> bool {
        let (feeders, others) = (inner.feeders(), outer.feeders());
        let is_named_alike = feeders.iter().map(|it| &it.name).eq(others.iter().map(|it| &it.name));
        let feeds_no_less = |name: &Text| {
            inner.feeder(name).zip(outer.feeder(name)).is_some_and(|(one, other)| {
                make_same_events(one.pattern, other.pattern)
                    && self.is_included(one, other)
                    && (welcomes_more(outer.pattern, name) || self.is_included(other, one))
            })
        };
        is_named_alike
            && (feeders.iter().zip(&others).all(|(one, other)| are_alike(one, other) && !is_volatile(one))
                || inner.pattern.inputs == outer.pattern.inputs && inner.pattern.inputs.iter().all(feeds_no_less))
    }

    /// The same as [`is_included`](Self::is_included), before `report` and `throttle`.
    fn has_all_matches(&self, inner: Subject<'_>, outer: Subject<'_>) -> bool {
        let by_counting = || {
            let counted = with_counts_in_positions(inner.pattern);
            counted.is_some_and(|pattern| self.is_simulated(Subject { pattern: &pattern, ..inner }, outer.pattern))
        };
        self.is_simulated(inner, outer.pattern) || by_counting() || self.survives_strangers(inner, outer.pattern)
    }

    /// Tries each way through an inner pattern that has no loop.
    ///
    /// If the outer pattern has one way to take those events and turns them down, that is for their own sake or because
    /// of one other event. So it is enough to try streams with one stranger, in each place.
    fn survives_strangers(&self, inner: Subject<'_>, outer: &Pattern) -> bool {
        let [own, outer] = [inner.pattern, outer].map(reporting_all);
        // Whether a `strict` link closes the others depends on which event comes first, which one stranger cannot show.
        let is_plain = |pattern: &Pattern| {
            let strict = |links: &[Link]| links.iter().filter(|it| it.selection == Selection::Strict).count();
            is_monotone(pattern)
                && pattern.windowing.is_none()
                && pattern.positions.iter().all(|it| [0, it.links.len()].contains(&strict(&it.links)))
        };
        let needs_strangers = !ignores_other_events(&outer);
        let Outlines { shapes, is_complete } = Outlines::of(&own);
        let is_finite = is_complete && shapes.iter().flatten().all(|leg| matches!(leg, Leg::At(_)));
        let has_one_way = |it: &Pattern| {
            let mut links = it.positions.iter().map(|position| &position.links).chain([&it.starts]);
            it.positions.iter().all(|position| position.exits.len() <= 1)
                && links
                    .all(|links| links.iter().all(|link| links.iter().filter(|other| other.to == link.to).count() == 1))
        };
        if !is_finite || !is_plain(&outer) || matches!(outer.window, Some(Window::Events(_))) || own.windowing.is_some()
        {
            return false;
        }
        if !own.inputs.is_empty() || needs_strangers && !(is_plain(&own) && has_one_way(&outer)) {
            return false;
        }
        shapes.iter().all(|legs| {
            let strangers = (0..=legs.len()).filter(|_| needs_strangers).map(Some);
            [None].into_iter().chain(strangers).all(|stranger| {
                let mut encoder = self.encoder();
                let sketch = self.sketch(&mut encoder, Subject { pattern: &own, ..inner }, legs, stranger, 0);
                let Some(runs) = encoder.runs(&outer, &sketch.stream, Some(&sketch.run.events)) else { return false };
                let goals: Vec<_> = runs.iter().map(|run| !run.holds).chain([sketch.holds]).collect();
                (runs.len() <= 1 || !needs_strangers) && self.refutes(&mut encoder, &goals)
            })
        })
    }
}
