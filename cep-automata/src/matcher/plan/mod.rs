//! Everything about running a pattern that can be worked out before the first event.

mod analysis;
mod checks;
mod choice;
mod cost;
mod filing;
mod joins;
mod layout;
mod lookups;
mod single;
mod stages;

use std::sync::Arc;

use cep_core::{Schema, Span, Text, Time};

pub(super) use self::{
    analysis::steering_slots,
    checks::{Check, EVERY, Projection, Residual, Tests},
    filing::Filing,
    joins::Joins,
    lookups::{Join, Lookup, Remainder},
    stages::{MAX_STAGES, Stage, StageComparison},
};
pub use choice::{Strategy, Way};

use self::analysis::Analysis;
use super::{
    Options,
    entry::{Horizon, Start},
    registers::Registers,
};
use crate::{
    automaton::{Absence, AbsenceSet, Link, Over, Pattern, Place, Report, Selection, Window},
    dfa::Dfa,
};

/// A set of selections: those whose links are still open.
pub(super) type Open = u8;
pub(super) const STRICT: Open = 1;
pub(super) const NEXT: Open = 2;
pub(super) const ANY: Open = 4;
pub(super) const ALL_OPEN: Open = STRICT | NEXT | ANY;

/// A link, with what taking it needs close at hand.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hop {
    pub to: u32,
    pub step: u32,
    /// The step's test.
    pub bit: u64,
    pub selection: Open,
    pub absences: AbsenceSet,
}

/// A position, likewise.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub hops: Vec<Hop>,
    pub is_final: bool,
    /// The tests of the events that can change a partial match here.
    pub listens: u64,
    /// The early absences on its hops.
    pub guarded_by: AbsenceSet,
    /// Their tests.
    pub guard_bits: u64,
    /// How many more events a match needs at least.
    pub distance: usize,
}

impl Point {
    /// Whether a partial match here can still lead to a match.
    #[inline]
    pub fn can_go_on(&self, open: Open, broken: AbsenceSet) -> bool {
        self.hops.iter().any(|hop| hop.selection & open != 0 && hop.absences.0 & broken.0 == 0)
    }
}

/// The links that stay open after an event: strict ones lapse, and `next` ones close if any link accepted it.
#[inline]
pub(super) fn still_open(open: Open, accepted: bool) -> Open {
    open & if accepted { ANY } else { NEXT | ANY }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub pattern: Arc<Pattern>,
    pub options: Options,
    pub way: Way,
    /// How many patterns the matcher runs.
    pub patterns: usize,
    /// Says when a strict pattern may have matched, if it runs that way.
    pub gate: Option<Dfa>,
    /// Its steps in order, if it is a plain sequence.
    pub stages: Vec<Stage>,
    pub tests: Tests,
    pub steps: Vec<Check>,
    pub absences: Vec<Check>,
    pub until: Option<Check>,
    pub registers: Registers,
    pub joins: Joins,
    /// For each absence, and then for each slot that is a look-back.
    pub lookups: Vec<Lookup>,
    pub starts: Vec<Hop>,
    pub points: Vec<Point>,
    /// Absences that the way applies itself, as it crosses them.
    pub early: AbsenceSet,
    /// Leading and inner absences that are left for the finished match.
    pub late: AbsenceSet,
    /// Leading absences that look back for ever, and need only the first event that broke them.
    pub unlimited: AbsenceSet,
    pub trailing: AbsenceSet,
    /// Whether the steps can share the same events out in several ways.
    pub is_ambiguous: bool,
    /// Whether trailing absences decide alike for matches with the same first and last event.
    pub has_uniform_exits: bool,
    /// Whether every finished match is delivered at once, untested.
    pub is_direct: bool,
    /// Whether, besides, matches have no fields and go to the sink as matches.
    pub is_transparent: bool,
    /// Whether passing a first step's test is all it takes to start.
    pub starts_freely: bool,
    /// Whether a key with state needs all its events, not just those that pass a test.
    pub is_attentive: bool,
    /// Whether anything is left to do for an event once the way has taken it.
    pub has_aftermath: bool,
    /// Whether the history is asked about events older than the current one.
    pub revisits_history: bool,
    pub bits: Bits,
    /// How far before a partial match's start the history is needed.
    pub look_back: Span,
    pub emitted_names: Vec<Text>,
    /// Of the events that its matches become.
    pub match_schema: Schema,
    /// In nanoseconds. With no window, both are as long as can be.
    time_window: u64,
    event_window: u64,
}

/// Sets of tests, by what passing one means for an event.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bits {
    /// A first step may take it.
    pub starts: u64,
    /// A first step that can be followed may take it.
    pub opens: u64,
    /// A last step may take it.
    pub finals: u64,
    /// A later match may use it, or be shaped by it.
    pub logged: u64,
    /// It may change a partial match.
    pub moving: u64,
    /// Some step may take it.
    pub steps: u64,
    /// It goes into the key's history.
    pub remembered: u64,
    /// It matters even to a key with no state.
    pub waking: u64,
    /// It may break a trailing absence.
    pub trailing: u64,
    /// Its fields may be read again.
    pub stored: u64,
    /// It may add to the state.
    pub growing: u64,
}

fn bits_of<'a>(checks: impl IntoIterator<Item = &'a Check>) -> u64 {
    checks.into_iter().fold(0, |bits, check| bits | check.bit)
}

impl Plan {
    pub fn new(pattern: &Arc<Pattern>, options: &Options, may_count: bool) -> Self {
        let mut tests = Tests::default();
        let registers = Registers::new(pattern);
        let mut check = |condition| tests.split(&condition, &registers);
        let steps: Vec<_> = pattern.steps.iter().map(|step| check(step.guard.to_expr())).collect();
        let absences: Vec<_> = pattern.absences.iter().map(|absence| check(absence.guard.to_expr())).collect();
        let until = pattern.until.clone().map(&mut check);
        let look_backs = pattern.slots.iter().map(|slot| match &slot.over {
            Over::Recent(guard, _) => Some(check(guard.to_expr())),
            _ => None,
        });
        let look_backs = look_backs.collect();
        let registers = registers.with_look_backs(look_backs);

        let analysis = Analysis::new(pattern, &steps, &absences, &registers);
        let joins = Joins::new(pattern, &steps, &absences, &registers, analysis.early_inner, options.expired);
        let stages = stages::of(pattern, &steps, &absences, &registers, &analysis);
        let (way, gate) = choice::choose(pattern, &analysis, &joins, &tests, stages.is_some(), options, may_count);
        let early = match way {
            Way::Runs | Way::Merged | Way::Count | Way::Chain => {
                AbsenceSet(analysis.early_inner.0 | analysis.early_leading.0)
            }
            Way::Search => analysis.early_inner,
            // These cross inner absences only on strict links, where there is nothing between.
            Way::Dfa | Way::Shared | Way::Recount => analysis.placed(Place::Inner),
        };
        let trailing = analysis.placed(Place::Trailing);
        let late = AbsenceSet((analysis.placed(Place::Leading).0 | analysis.placed(Place::Inner).0) & !early.0);

        let hop = |link: &Link| {
            let step = pattern.positions[link.to].step;
            let selection = match link.selection {
                Selection::Strict => STRICT,
                Selection::Next => NEXT,
                Selection::Any => ANY,
            };
            Hop { to: link.to as u32, step: step as u32, bit: steps[step].bit, selection, absences: link.absences }
        };
        let points = pattern.positions.iter().zip(&analysis.distances).map(|(position, &distance)| {
            let hops: Vec<_> = position.links.iter().map(hop).collect();
            let guarded_by = AbsenceSet(hops.iter().fold(0, |set, hop| set | hop.absences.0) & early.0);
            let heard = |hop: &Hop| if hop.selection == STRICT { EVERY } else { hop.bit };
            let guard_bits = bits_of(guarded_by.iter().map(|absence| &absences[absence]));
            let listens = hops.iter().map(heard).fold(guard_bits, |all, bit| all | bit);
            Point { hops, is_final: !position.exits.is_empty(), listens, guarded_by, guard_bits, distance }
        });

        let emitted_names: Vec<Text> = pattern.emit.iter().map(|(name, _)| name.clone()).collect();
        let event_window = if let Some(Window::Events(count)) = pattern.window { count } else { u64::MAX };
        let mut plan = Self {
            starts: pattern.starts.iter().map(hop).collect(),
            points: points.collect(),
            unlimited: analysis.unlimited,
            is_ambiguous: analysis.is_ambiguous,
            has_uniform_exits: analysis.has_uniform_exits,
            is_direct: pattern.report == Report::All && pattern.having.is_none() && late.0 | trailing.0 == 0,
            is_attentive: analysis.has(Selection::Strict)
                || event_window != u64::MAX
                || pattern.idle.is_some()
                || until.is_some(),
            has_aftermath: false,
            starts_freely: pattern
                .starts
                .iter()
                .all(|link| link.absences.is_empty() && steps[pattern.positions[link.to].step].rest.is_empty()),
            is_transparent: false,
            revisits_history: way == Way::Search || !late.is_empty(),
            bits: Bits::default(),
            look_back: analysis.look_back(),
            lookups: Lookup::all(pattern, &absences, |slot| registers.look_back(slot)),
            match_schema: super::Match::event_schema(pattern, &emitted_names),
            time_window: pattern.time_window().map_or(u64::MAX, |window| window.as_nanos().unsigned_abs()),
            pattern: Arc::clone(pattern),
            options: options.clone(),
            patterns: 1,
            way,
            gate,
            stages: stages.unwrap_or_default(),
            tests,
            steps,
            absences,
            until,
            registers,
            joins,
            early,
            late,
            trailing,
            emitted_names,
            event_window,
        };
        plan.bits = plan.sort_bits();
        plan.is_transparent = plan.is_direct && pattern.emit.is_empty() && !pattern.is_assumption;
        plan.has_aftermath = matches!(pattern.report, Report::Earliest | Report::Longest)
            || plan.bits.remembered | plan.unlimited.0 | trailing.0 != 0
            || pattern.idle.is_some()
            || pattern.until.is_some()
            || options.expired;
        plan
    }

    fn sort_bits(&self) -> Bits {
        let of_absences = |set: AbsenceSet| bits_of(set.iter().map(|absence| &self.absences[absence]));
        let from_history = |(index, absence): (usize, &Absence)| {
            let needed = match absence.place {
                Place::Leading => self.unlimited.0 >> index & 1 == 0,
                Place::Inner => self.way == Way::Search || self.late.0 >> index & 1 == 1,
                Place::Trailing => false,
            };
            u64::from(needed) << index
        };
        let from_history = AbsenceSet(self.pattern.absences.iter().enumerate().map(from_history).sum());
        let remembered = of_absences(from_history) | bits_of(self.registers.look_backs());
        let starts = self.starts.iter().fold(0, |bits, hop| bits | hop.bit);
        let steps = bits_of(&self.steps);
        let reads_fields = bits_of(self.absences.iter().chain(&self.until).filter(|check| !check.rest.is_empty()));
        let holds_matches = !self.trailing.is_empty() || self.pattern.report == Report::Longest;
        let of_positions = |test: &dyn Fn(&Point) -> bool| {
            let passing = self.pattern.positions.iter().zip(&self.points).filter(|(_, point)| test(point));
            bits_of(passing.map(|(position, _)| &self.steps[position.step]))
        };
        let has_next = self.pattern.links().any(|link| link.selection == Selection::Next);
        let opening = self.starts.iter().filter(|hop| !self.points[hop.to as usize].hops.is_empty());
        Bits {
            starts,
            opens: opening.fold(0, |bits, hop| bits | hop.bit),
            finals: of_positions(&|point| point.is_final),
            logged: of_positions(&|point| has_next || !point.hops.is_empty()),
            moving: self.points.iter().fold(0, |bits, point| bits | point.listens),
            steps,
            remembered,
            waking: starts | remembered | of_absences(self.unlimited),
            trailing: of_absences(self.trailing),
            stored: remembered | reads_fields | if self.way.keeps_events() || holds_matches { steps } else { 0 },
            growing: remembered | of_positions(&|point| holds_matches || !point.hops.is_empty()),
        }
    }

    /// The starts from which a match could take the event numbered `seq` at `time`, given that
    /// `report` has ruled out starts up to `floor`.
    #[inline]
    pub fn horizon(&self, time: Time, seq: u64, floor: u64) -> Horizon {
        // Counting from the earliest time makes the subtraction unsigned, which saturates in two instructions.
        let since_min = time.as_nanos().wrapping_sub(i64::MIN) as u64;
        let time = Time::from_nanos(i64::MIN.wrapping_add_unsigned(since_min.saturating_sub(self.time_window)));
        Horizon(Start { time, seq: seq.saturating_sub(self.event_window).max(floor).wrapping_add(1) })
    }

    pub fn has_event_window(&self) -> bool {
        self.event_window != u64::MAX
    }
}
