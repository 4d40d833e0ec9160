//! Shows that an outer automaton can follow every move of an inner one, on the same events.
//!
//! It is a simulation in the textbook sense: the greatest relation between positions in which each link of the inner
//! pattern is answered by one of the outer that accepts no fewer events, passes over no fewer, and forbids no more.
//! The solver decides what "no fewer" comes to for conditions.

use std::cell::RefCell;

use cep_automata::automaton::{
    Absence, AbsenceSet, Guard, Link, NameId, Over, Pattern, Place, PositionId, Report, Selection, SlotSource, Window,
};
use cep_core::expr::{Expr, Slot};
use foldhash::{HashMap, HashSet};

use super::{Reasoner, Subject};
use crate::verify::{
    solver::Formula,
    stages::view::{ignores_other_events, looks_back},
    symbolic::{Encoder, EventId, Scope, Taken, reads_look_back},
};

const MAX_PAIRS: usize = 20_000;
/// So many of the events that must have come before a position are encoded one by one.
const MAX_HISTORY: usize = 6;

/// Where an inner and an outer match stand; `None` before their first event.
type Pair = (Option<PositionId>, Option<PositionId>);

/// What a match has taken when a guard is tested.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Context {
    After(Option<PositionId>),
    Finished,
}

fn key_parts(pattern: &Pattern) -> HashSet<Expr> {
    let parts = pattern.key.iter().enumerate();
    parts
        .map(|(place, field)| pattern.computed_key.get(place).cloned().unwrap_or_else(|| Expr::field(&field.name)))
        .collect()
}

pub fn have_same_key(one: &Pattern, other: &Pattern) -> bool {
    key_parts(one) == key_parts(other)
}

pub fn reporting_all(pattern: &Pattern) -> Pattern {
    let mut changed = pattern.clone();
    changed.report = Report::All;
    changed
}

/// Whether the outer pattern sees the same events under a key, and keeps them for no less long.
fn sees_as_much(inner: &Pattern, outer: &Pattern) -> bool {
    let remembers = |it: &Pattern| looks_back(it) || it.absences.iter().any(|absence| absence.place == Place::Leading);
    let stays = |idle| [inner.idle, inner.time_window()].into_iter().flatten().any(|longest| longest <= idle);
    let ends_no_sooner = (&inner.until, inner.idle) == (&outer.until, outer.idle)
        || !remembers(outer) && (outer.until.is_none() || outer.until == inner.until) && outer.idle.is_none_or(stays);
    let needs_less = outer.windowing.is_none()
        && ignores_other_events(&reporting_all(outer))
        && key_parts(outer).is_subset(&key_parts(inner));
    let inputs = |it: &Pattern| (it.sees_input, HashSet::from_iter(it.inputs.clone()));
    inner.windowing == outer.windowing
        && inputs(inner) == inputs(outer)
        && ends_no_sooner
        && (needs_less || have_same_key(inner, outer))
}

/// Both patterns, with one table of names and slots, so that what they read alike is equal.
/// `names` gives the inner name for each outer one.
fn aligned(inner: &Pattern, outer: &Pattern, names: &[NameId]) -> [Pattern; 2] {
    let mut slots: Vec<SlotSource> = Vec::new();
    let mut both = [(inner, None), (outer, Some(names))].map(|(pattern, names)| {
        let mut numbers = Vec::new();
        let renumbered = |expr: &Expr, numbers: &[usize]| {
            expr.rewritten(&mut |part| match part {
                Expr::Slot(slot) => Some(Expr::Slot(Slot { label: "".into(), index: numbers[slot.index] })),
                _ => None,
            })
        };
        for mut slot in pattern.slots.iter().cloned() {
            match &mut slot.over {
                Over::Named(name) => *name = names.map_or(*name, |names| names[*name]),
                Over::Recent(guard, _) => guard.condition = renumbered(&guard.condition, &numbers),
                Over::Taken | Over::Bounds => {}
            }
            numbers.push(slots.iter().position(|known| *known == slot).unwrap_or(slots.len()));
            slots.extend((!slots.contains(&slot)).then_some(slot));
        }
        let mut aligned = pattern.rewritten(|expr| renumbered(expr, &numbers));
        aligned
            .steps
            .iter_mut()
            .for_each(|step| step.name = step.name.map(|name| names.map_or(name, |names| names[name])));
        aligned
    });
    both.iter_mut().for_each(|pattern| pattern.slots.clone_from(&slots));
    both
}

/// The names that a pattern's matches depend on.
fn names_read(pattern: &Pattern) -> HashSet<NameId> {
    let (mut names, mut unread) = (HashSet::default(), Vec::from_iter(&pattern.having));
    unread.extend(
        pattern.steps.iter().map(|it| &it.guard.condition).chain(pattern.absences.iter().map(|it| &it.guard.condition)),
    );
    while let Some(condition) = unread.pop() {
        condition.walk(&mut |part| match if let Expr::Slot(slot) = part {
            &pattern.slots[slot.index].over
        } else {
            &Over::Taken
        } {
            Over::Named(name) => _ = names.insert(*name),
            Over::Recent(guard, _) => unread.push(&guard.condition),
            Over::Taken | Over::Bounds => {}
        });
    }
    names
}

impl Reasoner<'_> {
    pub(super) fn is_simulated(&self, inner: Subject<'_>, outer: &Pattern) -> bool {
        // Any pairing of the names is sound, as the simulation checks it. They are tried by spelling, and by place.
        let fresh = |name: NameId| inner.pattern.names.len() + name;
        let by_spelling = outer
            .names
            .iter()
            .enumerate()
            .map(|(name, spelled)| inner.pattern.names.iter().position(|it| it == spelled).unwrap_or(fresh(name)));
        let mut named = inner.pattern.clone();
        for (own, its) in named.steps.iter_mut().zip(&outer.steps) {
            own.name = own.name.or(its.name.map(fresh));
        }
        let by_place = (0..outer.names.len()).map(|name| {
            let mut pairs = named.steps.iter().zip(&outer.steps);
            pairs.find(|(_, its)| its.name == Some(name)).and_then(|(own, _)| own.name).unwrap_or(fresh(name))
        });
        let mut pairings = vec![(inner.pattern, by_spelling.collect::<Vec<_>>()), (&named, by_place.collect())];
        pairings.dedup_by(|one, other| one.1 == other.1 && one.1.iter().all(|&name| name < fresh(0)));
        pairings.retain(|(_, names)| HashSet::from_iter(names).len() == names.len());
        sees_as_much(inner.pattern, outer)
            && pairings.into_iter().any(|(own, names)| {
                let [own, outer] = aligned(own, outer, &names);
                let simulation = Simulation {
                    reasoner: self,
                    inner: &own,
                    outer: &outer,
                    read: names_read(&outer),
                    is_live: can_finish(&own),
                    known: RefCell::default(),
                };
                simulation.holds() && self.passes_filters(Subject { pattern: &own, ..inner }, &outer)
            })
    }

    /// Whether every inner match passes the outer `within` and `having`.
    fn passes_filters(&self, inner: Subject<'_>, outer: &Pattern) -> bool {
        let fits = match (inner.pattern.window, outer.window) {
            (_, None) => true,
            (Some(Window::Time(own)), Some(Window::Time(its))) => own <= its,
            (Some(Window::Events(own)), Some(Window::Events(its))) => own <= its,
            _ => false,
        };
        // An outline does not count the events that are passed over.
        let is_countable = inner.pattern.links().all(|link| link.selection == Selection::Strict);
        let own: Vec<_> = inner.pattern.having.iter().flat_map(Expr::conjuncts).collect();
        let having = Expr::all(outer.having.iter().flat_map(Expr::conjuncts).filter(|it| !own.contains(it)).cloned());
        fits && having == Expr::TRUE
            || (fits || is_countable || outer.time_window().is_some())
                && self.refutes_outlines(inner, |encoder, sketch| {
                    let fits = if fits { Formula::TRUE } else { encoder.fits(outer, &sketch.stream, &sketch.run) };
                    let passes = encoder.holds(&having, sketch.run.scope(inner.pattern, &sketch.stream));
                    !encoder.solver.all([fits, passes])
                })
    }
}

/// That one of some guards accepts each event that another does.
type Implication<'a> = (Context, &'a Guard, Vec<&'a Guard>);

struct Simulation<'a> {
    reasoner: &'a Reasoner<'a>,
    inner: &'a Pattern,
    outer: &'a Pattern,
    read: HashSet<NameId>,
    /// For each inner position, whether an exit can be reached from it.
    is_live: Vec<bool>,
    known: RefCell<HashMap<Implication<'a>, bool>>,
}

fn links(pattern: &Pattern, from: Option<PositionId>) -> &[Link] {
    from.map_or(&pattern.starts, |from| &pattern.positions[from].links)
}

fn can_finish(pattern: &Pattern) -> Vec<bool> {
    let mut is_live: Vec<_> = pattern.positions.iter().map(|position| !position.exits.is_empty()).collect();
    loop {
        let before = is_live.clone();
        for (place, position) in pattern.positions.iter().enumerate().rev() {
            is_live[place] |= position.links.iter().any(|link| is_live[link.to]);
        }
        if is_live == before {
            return is_live;
        }
    }
}

fn absences(pattern: &Pattern, set: AbsenceSet) -> impl Iterator<Item = &Absence> {
    set.iter().map(|absence| &pattern.absences[absence])
}

impl<'a> Simulation<'a> {
    fn holds(&self) -> bool {
        let (mut pairs, mut related) = (vec![(None, None)], HashSet::from_iter([(None, None)]));
        for index in 0..=MAX_PAIRS {
            let Some(&(from, its)) = pairs.get(index) else { break };
            for link in links(self.inner, from) {
                let next = self.answers(link, its).map(|answer| (Some(link.to), Some(answer.to)));
                pairs.extend(next.filter(|&pair| related.insert(pair)));
            }
        }
        while pairs.len() <= MAX_PAIRS && related.contains(&(None, None)) {
            let before = related.len();
            for pair in pairs.iter().rev() {
                if related.contains(pair) && !self.is_answered(*pair, &related) {
                    related.remove(pair);
                }
            }
            if related.len() == before {
                return true;
            }
        }
        false
    }

    /// The outer links that could take an event in the place of an inner one, going by types and names.
    fn answers(&self, link: &Link, from: Option<PositionId>) -> impl Iterator<Item = &'a Link> {
        let own = &self.inner.steps[self.inner.positions[link.to].step];
        links(self.outer, from).iter().filter(move |answer| {
            let its = &self.outer.steps[self.outer.positions[answer.to].step];
            let [name, its_name] = [own.name, its.name].map(|name| name.filter(|name| self.read.contains(name)));
            name == its_name
                && own.guard.event_type.as_ref().zip(its.guard.event_type.as_ref()).is_none_or(|(a, b)| a == b)
        })
    }

    fn is_answered(&self, (from, its): Pair, related: &HashSet<Pair>) -> bool {
        let exits =
            |pattern: &'a Pattern, at: Option<PositionId>| at.map_or(&[][..], |at| &pattern.positions[at].exits);
        let can_exit =
            |&exit: &AbsenceSet| exits(self.outer, its).iter().any(|&other| self.forbids_no_more(exit, other, &[]));
        let can_follow = |link: &Link| {
            let is_open = |answer: &&Link| {
                related.contains(&(Some(link.to), Some(answer.to))) && self.passes_as_much((from, its), link, answer)
            };
            let guards: Vec<_> =
                self.answers(link, its).filter(is_open).map(|answer| self.outer.guard_of(answer.to)).collect();
            let own = self.inner.guard_of(link.to);
            // A window takes all that it accepts.
            let takes_no_more = || guards.iter().all(|guard| self.implies(Context::After(None), guard, vec![own]));
            self.implies(Context::After(from), own, guards.clone())
                && (self.outer.windowing.is_none() || takes_no_more())
        };
        exits(self.inner, from).iter().all(can_exit)
            && links(self.inner, from).iter().filter(|it| self.is_live[it.to]).all(can_follow)
    }

    /// Whether an outer link gets past all the events that an inner one can.
    fn passes_as_much(&self, (from, its): Pair, link: &Link, answer: &Link) -> bool {
        if link.selection == Selection::Strict {
            return true;
        }
        // The guards that accept none of those events, or with `Strict` not the first.
        let closers = |least: Selection| {
            let others = links(self.inner, from)
                .iter()
                .filter(move |it| link.selection == Selection::Next && it.selection >= least);
            others.map(|it| self.inner.guard_of(it.to))
        };
        let is_local = |guard: &&Guard| guard.condition.is_local();
        let stays_open = |closer: &Link| {
            let absent = absences(self.inner, link.absences).map(|it| &it.guard).filter(is_local);
            let excluded = closers(closer.selection.min(Selection::Next)).chain(absent).collect();
            self.implies(Context::After(from), self.outer.guard_of(closer.to), excluded)
        };
        self.forbids_no_more(
            link.absences,
            answer.absences,
            &closers(Selection::Next).filter(is_local).collect::<Vec<_>>(),
        ) && match answer.selection {
            Selection::Strict => false,
            Selection::Next => links(self.outer, its).iter().all(stays_open),
            Selection::Any => true,
        }
    }

    /// Whether each event that breaks an outer absence breaks an inner one, or passes one of the `excluded` guards.
    fn forbids_no_more(&self, own: AbsenceSet, its: AbsenceSet, excluded: &[&'a Guard]) -> bool {
        absences(self.outer, its).all(|absence| {
            let reaches_as_far = |own: &&Absence| match (own.duration, absence.duration, self.inner.time_window()) {
                _ if own.place == Place::Inner => true,
                (Some(own), Some(its), _) => own >= its,
                (None, _, None) => true,
                (None, None, Some(own)) => self.outer.time_window().is_some_and(|its| own >= its),
                (Some(own), None, _) => self.outer.time_window().is_some_and(|its| own >= its),
                (None, Some(its), Some(own)) => self.inner.longest_match() == Some(1) && own >= its,
            };
            let guards = absences(self.inner, own).filter(reaches_as_far).map(|it| &it.guard);
            let guards: Vec<_> = guards.chain(excluded.iter().copied()).collect();
            let is_plain = |guard: &Guard| !reads_look_back(self.inner, &guard.condition);
            guards.contains(&&absence.guard)
                || is_plain(&absence.guard)
                    && self.implies(
                        Context::Finished,
                        &absence.guard,
                        guards.into_iter().filter(|it| is_plain(it)).collect(),
                    )
        })
    }

    /// Whether one of the `options` accepts each event that a guard does.
    fn implies(&self, context: Context, guard: &'a Guard, options: Vec<&'a Guard>) -> bool {
        let own = guard.condition.conjuncts();
        let is_weaker = |option: &&Guard| {
            (option.event_type.is_none() || option.event_type == guard.event_type)
                && option.condition.conjuncts().iter().all(|it| own.contains(it))
        };
        let is_local = options
            .iter()
            .chain([&guard])
            .all(|it| it.condition.is_local() && !it.condition.contains(|it| *it == Expr::Time));
        let context = if is_local { Context::After(None) } else { context };
        options.iter().any(is_weaker)
            || *self.known.borrow_mut().entry((context, guard, options)).or_insert_with_key(|(.., options)| {
                let mut encoder = self.reasoner.encoder();
                let (mut stream, taken, mut goals) = self.history(&mut encoder, context);
                let event = encoder.append(&mut stream, self.inner, guard.event_type.as_ref());
                let scope = Scope { stream: &stream, taken: &taken, ..Scope::of(self.inner, event) };
                if let Some(window) = self.inner.time_window() {
                    goals.push(
                        encoder.solver.at_most(&(&encoder.time(event) - &encoder.time(stream[0])), &window.into()),
                    );
                }
                for forbidden in &self.reasoner.forbidden {
                    goals.extend(
                        encoder.runs(forbidden, &stream, None).unwrap_or_default().iter().map(|run| !run.holds),
                    );
                }
                goals.extend([encoder.accepts(guard, scope), encoder.is_seen(self.inner, stream[0], event)]);
                goals.extend(options.iter().map(|option| !encoder.accepts(option, scope)));
                self.reasoner.refutes(&mut encoder, &goals)
            })
    }

    /// What is sure of the events that an inner match has taken: the last few one by one, as far back as there is only
    /// one way to have come, and crowds for those before.
    fn history(&self, encoder: &mut Encoder<'_>, context: Context) -> (Vec<EventId>, Vec<Taken>, Vec<Formula>) {
        let pattern = self.inner;
        let sources = |to: PositionId| {
            let all = [None].into_iter().chain((0..pattern.positions.len()).map(Some));
            all.filter(|&from| links(pattern, from).iter().any(|link| link.to == to)).collect::<Vec<_>>()
        };
        let (mut way, mut is_whole) = (Vec::new(), context == Context::After(None));
        if let Context::After(Some(last)) = context {
            way.push(last);
            while let ([only], true) = (&sources(way[0])[..], !is_whole && way.len() < MAX_HISTORY) {
                way.splice(..0, *only);
                is_whole = only.is_none();
            }
        }
        let (mut stream, mut goals, mut taken) = (Vec::new(), Vec::new(), Vec::new());
        if !is_whole {
            let steps: Vec<_> = pattern.steps.iter().collect();
            taken.extend(
                encoder.repetition(pattern, &steps, &[], [None, None], &[]).into_iter().map(|(taken, _)| taken),
            );
        }
        for position in way {
            let step = &pattern.steps[pattern.positions[position].step];
            let event = encoder.append(&mut stream, pattern, step.guard.event_type.as_ref());
            goals.push(
                encoder.accepts(&step.guard, Scope { stream: &stream, taken: &taken, ..Scope::of(pattern, event) }),
            );
            goals.push(encoder.is_seen(pattern, stream[0], event));
            taken.push(Taken::event(step.name, event));
        }
        (stream, taken, goals)
    }
}
