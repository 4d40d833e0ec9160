//! Everything about running a pattern that can be worked out before the first event.

mod analysis;
mod bits;
mod checks;
mod choice;
mod cost;
mod filing;
mod joins;
mod layout;
mod lists;
mod lookups;
mod nfa;
mod registers;
mod row_predicates;
mod stages;
mod strategy;
mod way;
mod window;

use std::sync::Arc;

use cep_core::{Schema, Span, Text};

use self::analysis::Analysis;
pub use self::{
    analysis::steering_slots,
    bits::Bits,
    checks::{Check, Checks, Predicates, Projection, Residual},
    filing::Filing,
    joins::Joins,
    lookups::{Join, Lookup, Remainder},
    nfa::{ALL_OPEN, Edge, Nfa, NfaState, Open, STRICT, still_open},
    registers::{Registers, slots_read, text_mask},
    row_predicates::EVERY,
    stages::{MAX_STAGES, Stage, StageComparison},
    strategy::Strategy,
    way::{MAX_RECOUNTED_PREDICATES, Settings, Way},
    window::{Extent, Horizon, Start},
};
use crate::{
    automaton::{AbsenceSet, Pattern, Place, Report, Selection, Window},
    dfa::{Dfa, Values},
};

#[derive(Debug)]
pub struct Plan {
    pub pattern: Arc<Pattern>,
    pub settings: Settings,
    pub way: Way,
    /// Says when a strict pattern may have matched, if it runs as a DFA.
    pub gate: Option<Dfa>,
    /// Its steps in order, if it is a plain sequence.
    pub stages: Vec<Stage>,
    pub nfa: Nfa,
    pub predicates: Predicates,
    pub bits: Bits,
    pub checks: Checks,
    pub registers: Registers,
    pub joins: Joins,
    /// For each absence, and then for each slot that is a look-back.
    pub lookups: Vec<Lookup>,
    pub absences: Absences,
    pub traits: Traits,
    pub window: Extent,
    /// How far before a partial match's start the history is needed.
    pub look_back: Span,
    /// For each predicate of a look-back by events: so many of the events that pass it are needed besides, however old.
    pub counted: Vec<(u64, usize)>,
    pub emitted_names: Vec<Text>,
    /// Of the events that its matches become.
    pub match_schema: Schema,
}

/// A pattern's absences, by when they are decided.
#[derive(Clone, Copy, Debug)]
pub struct Absences {
    /// Those that the strategy applies itself, as it crosses them.
    pub early: AbsenceSet,
    /// Leading and inner ones that are left for the finished match.
    pub late: AbsenceSet,
    /// Leading ones that look back for ever, and need only the first event that broke them.
    pub unlimited: AbsenceSet,
    pub trailing: AbsenceSet,
}

/// What lets the runtime skip work, or keeps it from that.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// Whether the steps can share the same events out in several ways.
    pub is_ambiguous: bool,
    /// Whether trailing absences decide alike for matches with the same first and last event.
    pub has_uniform_exits: bool,
    /// Whether every finished match is delivered at once, untested.
    pub is_direct: bool,
    /// Whether, besides, matches have no fields and go to the sink as matches.
    pub is_transparent: bool,
    /// Whether passing a first step's predicate is all it takes to start.
    pub starts_freely: bool,
    /// Whether a key with state needs all its events, not just those that pass a predicate.
    pub may_need_all_events: bool,
    /// Whether anything is left to do for an event once the strategy has taken it.
    pub has_follow_up: bool,
    /// Whether the history is asked about events older than the current one.
    pub revisits_history: bool,
    /// Whether all that is asked of it is what [`Plan::counted`] keeps.
    pub remembers_only_by_count: bool,
    /// Whether it has a `throttle` or a computed key.
    pub is_reshaped: bool,
}

impl Plan {
    pub fn new(pattern: &Arc<Pattern>, settings: Settings) -> Self {
        let settings = Settings { has_lists: settings.has_lists || pattern.compares_lists, ..settings };
        let values = if settings.has_lists { Values::Lists } else { Values::Single };
        let (registers, mut predicates) =
            (Registers::new(pattern, choice::slides(pattern, settings)), Predicates::default());
        let checks = Checks::new(pattern, &registers, &mut predicates);
        let Checks { steps, absences, .. } = &checks;
        let analysis = Analysis::new(pattern, steps, absences, &registers, values);
        let joins = Joins::new(pattern, steps, absences, &registers, analysis.early_inner, settings);
        let stages = stages::of(pattern, steps, absences, &registers, &analysis);
        let (way, gate) = choice::choose(pattern, &analysis, &joins, &predicates, stages.is_some(), settings);
        let absences = Absences::new(&analysis, way);
        let emitted_names: Vec<Text> = pattern.emit.iter().map(|(name, _)| name.clone()).collect();
        let mut plan = Self {
            pattern: Arc::clone(pattern),
            settings,
            way,
            gate,
            stages: stages.unwrap_or_default(),
            nfa: Nfa::new(pattern, &checks, &analysis.distances, absences.early),
            predicates,
            bits: Bits::default(),
            lookups: Lookup::all(pattern, &checks),
            counted: checks.counted(pattern),
            checks,
            registers,
            joins,
            absences,
            traits: Traits::default(),
            window: Extent::of(pattern),
            look_back: analysis.look_back(),
            match_schema: pattern.match_schema(&emitted_names),
            emitted_names,
        };
        plan.bits = plan.sort_bits();
        plan.traits = Traits::new(&plan, &analysis);
        plan
    }
}

impl Absences {
    fn new(analysis: &Analysis<'_>, way: Way) -> Self {
        let early = match way {
            Way::Runs | Way::Merged | Way::Count | Way::Chain => {
                AbsenceSet(analysis.early_inner.0 | analysis.early_leading.0)
            }
            Way::Search => analysis.early_inner,
            // These cross inner absences only on strict links, where there is nothing between.
            Way::Dfa | Way::Shared | Way::Recount | Way::Window | Way::Sliding => analysis.placed(Place::Inner),
        };
        let late = AbsenceSet((analysis.placed(Place::Leading).0 | analysis.placed(Place::Inner).0) & !early.0);
        Self { early, late, unlimited: analysis.unlimited, trailing: analysis.placed(Place::Trailing) }
    }
}

impl Traits {
    fn new(plan: &Plan, analysis: &Analysis<'_>) -> Self {
        let (pattern, Absences { late, unlimited, trailing, .. }) = (&plan.pattern, plan.absences);
        let is_direct = pattern.report == Report::All && pattern.having.is_none() && late.0 | trailing.0 == 0;
        let ends_keys = pattern.idle.is_some() || pattern.until.is_some();
        let is_reshaped = pattern.throttle.is_some() || !pattern.computed_key.is_empty();
        let is_free = |edge: &Edge| edge.absences.is_empty() && plan.checks.steps[edge.step as usize].rest.is_empty();
        Self {
            is_ambiguous: analysis.is_ambiguous,
            has_uniform_exits: analysis.has_uniform_exits,
            is_direct,
            is_transparent: is_direct && pattern.emit.is_empty() && !pattern.is_assumption && !is_reshaped,
            starts_freely: plan.nfa.starts.iter().all(is_free),
            may_need_all_events: analysis.has(Selection::Strict) || plan.window.counts_events() || ends_keys,
            has_follow_up: matches!(pattern.report, Report::Earliest | Report::Longest)
                || plan.bits.remembered | unlimited.0 | trailing.0 != 0
                || ends_keys
                || plan.settings.expired,
            revisits_history: plan.way == Way::Search || !late.is_empty(),
            remembers_only_by_count: plan.way != Way::Search
                && late.is_empty()
                && pattern.absences.iter().all(|absence| absence.place != Place::Leading)
                && pattern.look_backs().all(|(_, reach)| matches!(reach.extent, Window::Events(_))),
            is_reshaped,
        }
    }
}
