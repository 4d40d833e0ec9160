//! Outlines: finitely many shapes, one of which every match has.
//!
//! An outline is a way through the automaton in which each loop is cut down to its first event, its last, and a crowd
//! for all those between. A pattern cannot match if the solver refutes each of its outlines.

use cep_automata::automaton::{Aggregate, Over, Pattern, PositionId, StepId};
use cep_core::expr::{Comparison, Expr};
use petgraph::{algo::kosaraju_scc, graph::DiGraph};

use super::{Reasoner, Subject};
use crate::verify::{
    solver::Formula,
    symbolic::{Encoder, EventId, Run, Scope, Stop, Taken, Term, Trend, field_name},
};

const MAX_OUTLINES: usize = 256;
/// The most legs that are copied while they are listed.
const MAX_LEGS: usize = 2_000_000;
/// A match that feeds a pattern is tied to the outlines of its own, if those are so few and not deeper than this.
const MAX_FEEDER_OUTLINES: usize = 8;
const MAX_FEEDER_DEPTH: usize = 3;

#[derive(Clone)]
pub enum Leg {
    At(PositionId),
    /// One or more events, at these positions, each of which can be reached from each.
    Loop(Vec<PositionId>),
}

pub struct Outlines {
    /// The shortest first.
    pub shapes: Vec<Vec<Leg>>,
    pub is_complete: bool,
}

/// Where a match can go from a position. A window takes any number of events.
pub fn onward(pattern: &Pattern, position: PositionId) -> Vec<PositionId> {
    let mut onward: Vec<_> = pattern.positions[position].links.iter().map(|link| link.to).collect();
    onward.extend(pattern.windowing.as_ref().map(|_| position));
    onward.sort_unstable();
    onward.dedup();
    onward
}

pub fn steps_at(pattern: &Pattern, positions: &[PositionId]) -> Vec<StepId> {
    let mut steps: Vec<_> = positions.iter().map(|&position| pattern.positions[position].step).collect();
    steps.sort_unstable();
    steps.dedup();
    steps
}

/// For each position, those of the loop that it is in; none if it is in no loop.
fn loops(pattern: &Pattern) -> Vec<Vec<PositionId>> {
    let count = pattern.positions.len();
    let links = (0..count).flat_map(|from| onward(pattern, from).into_iter().map(move |to| (from, to)));
    let mut loops = vec![Vec::new(); count];
    for component in kosaraju_scc(&DiGraph::<(), (), usize>::from_edges(links)) {
        let mut members: Vec<_> = component.iter().map(|node| node.index()).collect();
        members.sort_unstable();
        if members.len() > 1 || onward(pattern, members[0]).contains(&members[0]) {
            members.iter().for_each(|&member| loops[member].clone_from(&members));
        }
    }
    loops
}

impl Outlines {
    pub fn of(pattern: &Pattern) -> Self {
        let (loops, mut shapes, mut legs) = (loops(pattern), Vec::new(), 0);
        let mut entries: Vec<_> = pattern.starts.iter().rev().map(|link| (Vec::new(), link.to)).collect();
        entries.dedup_by_key(|entry| entry.1);
        while let Some((before, entry)) = entries.pop_if(|_| shapes.len() < MAX_OUTLINES && legs < MAX_LEGS) {
            let (members, next) = (&loops[entry], onward(pattern, entry));
            let once = [(vec![], entry)].into_iter();
            let twice = members.iter().filter(|it| next.contains(it)).map(|&last| (vec![Leg::At(entry)], last));
            let often = members.iter().map(|&last| (vec![Leg::At(entry), Leg::Loop(members.clone())], last));
            for (inside, last) in once.chain(twice).chain(often).rev() {
                let shape = [&before[..], &inside, &[Leg::At(last)]].concat();
                for to in onward(pattern, last).into_iter().rev().filter(|to| !members.contains(to)) {
                    legs += shape.len();
                    entries.push((shape.clone(), to));
                }
                shapes.extend((!pattern.positions[last].exits.is_empty()).then_some(shape));
            }
        }
        shapes.reverse();
        shapes.sort_by_key(Vec::len);
        Self { shapes, is_complete: entries.is_empty() }
    }
}

/// An outline as formulas.
pub struct Sketch {
    pub stream: Vec<EventId>,
    pub run: Run,
    /// That the run is a match, and that its events can be had.
    pub holds: Formula,
}

impl Reasoner<'_> {
    /// Whether it is proved that a pattern has no match.
    pub fn cannot_match(&self, subject: Subject<'_>) -> bool {
        self.refutes_outlines(subject, |_, _| Formula::TRUE)
    }

    /// Whether it is proved that no match of a pattern has some property.
    pub(super) fn refutes_outlines(
        &self,
        subject: Subject<'_>,
        property: impl Fn(&mut Encoder<'_>, &Sketch) -> Formula,
    ) -> bool {
        let Outlines { shapes, is_complete } = Outlines::of(subject.pattern);
        is_complete
            && shapes.iter().all(|legs| {
                let mut encoder = self.encoder();
                let sketch = self.sketch(&mut encoder, subject, legs, None, 0);
                let goals = [sketch.holds, property(&mut encoder, &sketch)];
                self.refutes(&mut encoder, &goals)
            })
    }

    /// With a `stranger`, the stream has an event that the match does not take, before the leg with that number.
    pub(super) fn sketch(
        &self,
        encoder: &mut Encoder<'_>,
        subject: Subject<'_>,
        legs: &[Leg],
        stranger: Option<usize>,
        depth: usize,
    ) -> Sketch {
        let (pattern, mut stream, mut stops, mut parts) = (subject.pattern, Vec::new(), Vec::new(), Vec::new());
        let mut fed = Vec::new();
        for (number, leg) in legs.iter().enumerate() {
            if stranger == Some(number) {
                encoder.append(&mut stream, pattern, None);
            }
            stops.push(match leg {
                &Leg::At(position) => {
                    let event_type = pattern.guard_of(position).event_type.as_ref();
                    let event = encoder.append(&mut stream, pattern, event_type);
                    fed.extend(event_type.and_then(|name| subject.feeder(name)).map(|feeder| (event, feeder)));
                    Stop::Take(event, position)
                }
                Leg::Loop(members) => Stop::Repeat(steps_at(pattern, members), self.trends(pattern, members)),
            });
        }
        if stranger == Some(legs.len()) {
            encoder.append(&mut stream, pattern, None);
        }
        let run = encoder.along(pattern, &stream, &stops);
        // With many, the first few and the last few are enough to show most contradictions.
        fed.drain(fed.len().min(2)..fed.len().saturating_sub(2).max(fed.len().min(2)));
        for (event, feeder) in fed.into_iter().filter(|_| depth < MAX_FEEDER_DEPTH) {
            let Outlines { shapes, is_complete } = Outlines::of(feeder.pattern);
            if is_complete && shapes.len() <= MAX_FEEDER_OUTLINES {
                let ways = shapes.iter().map(|legs| {
                    let Sketch { stream, run, holds } = self.sketch(encoder, feeder, legs, None, depth + 1);
                    let is_made = encoder.is_made_by(event, feeder.pattern, &stream, &run);
                    encoder.solver.all([holds, is_made])
                });
                let ways: Vec<_> = ways.collect();
                parts.push(encoder.solver.any(ways));
            }
        }
        for forbidden in &self.forbidden {
            parts.extend(encoder.runs(forbidden, &stream, None).unwrap_or_default().iter().map(|run| !run.holds));
        }
        Sketch { holds: encoder.solver.all([run.holds].into_iter().chain(parts)), stream, run }
    }

    /// The fields that a loop of one step lets only rise, only fall or not change.
    fn trends(&self, pattern: &Pattern, members: &[PositionId]) -> Vec<Trend> {
        let [step] = steps_at(pattern, members)[..] else { return Vec::new() };
        let step = &pattern.steps[step];
        let reads_previous = |index: usize| {
            let slot = &pattern.slots[index];
            slot.aggregate == Aggregate::Latest
                && (slot.over == Over::Taken || Some(&slot.over) == step.name.map(Over::Named).as_ref())
        };
        let reads_others = |part: &Expr| matches!(part, Expr::Slot(slot) if !reads_previous(slot.index));
        let condition =
            Expr::all(step.guard.condition.conjuncts().into_iter().filter(|it| !it.contains(reads_others)).cloned());
        let mut fields = Vec::new();
        condition.walk(&mut |part| {
            if let Expr::Slot(slot) = part {
                fields.extend(field_name(&pattern.slots[slot.index].argument).filter(|it| !fields.contains(it)));
            }
        });
        let mut trends = Vec::new();
        for field in fields {
            use Comparison::*;
            let is_implied = |how: &Comparison| {
                let mut encoder = self.encoder();
                let [before, event] = [(); 2].map(|()| encoder.event(step.guard.event_type.as_ref()));
                let [earlier, later] = [before, event].map(|event| encoder.field(event, field));
                let scope = Scope { taken: &[Taken::event(step.name, before)], ..Scope::of(pattern, event) };
                let local = Expr::all(condition.conjuncts().into_iter().filter(|it| it.is_local()).cloned());
                let premises = [encoder.holds(&condition, scope), encoder.holds(&local, scope.at(before))];
                let follows = encoder.compare_alike(&later, *how, &earlier).as_ref().map(Term::is_true);
                follows.is_some_and(|follows| self.refutes(&mut encoder, &[premises[0], premises[1], !follows]))
            };
            trends.extend(
                [Equal, Greater, Less, AtLeast, AtMost].into_iter().find(is_implied).map(|how| (field.clone(), how)),
            );
        }
        trends
    }
}
