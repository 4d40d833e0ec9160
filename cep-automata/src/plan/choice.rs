//! Picks the cheapest strategy to run a pattern.

use super::{Analysis, Filing, Joins, MAX_RECOUNTED_PREDICATES, Predicates, Settings, Way, slots_read, steering_slots};
use crate::{
    automaton::{Aggregate, Guard, Over, Pattern, Place, Report, Selection, SlotSource},
    dfa::{Dfa, Minterms},
};
use cep_core::expr::Expr;

pub(super) fn choose(
    pattern: &Pattern,
    analysis: &Analysis<'_>,
    joins: &Joins,
    predicates: &Predicates,
    is_chain: bool,
    settings: Settings,
) -> (Way, Option<Dfa>) {
    if pattern.windowing.is_some() {
        return (Way::Window, None);
    } else if slides(pattern, settings) {
        return (Way::Sliding, None);
    }
    // Only `Runs` reads each event once, as it is taken.
    let folds_what_changes =
        pattern.slots.iter().any(|it| !matches!(it.over, Over::Recent(..)) && it.argument.may_change());
    let only = |selection| pattern.links().all(|link| link.selection == selection);
    // Only `Runs` knows each partial match, as is needed to say when one ends.
    let lists_expired = settings.expired && (pattern.window.is_some() || pattern.idle.is_some());
    let is_longest = pattern.report == Report::Longest;
    let crosses_absence = pattern.links().any(|link| link.selection != Selection::Strict && !link.absences.is_empty());
    let fits_bit_sets = analysis.steps_are_local
        && pattern.positions.len() <= 64
        && !analysis.has(Selection::Next)
        && !crosses_absence
        && !(analysis.is_ambiguous && analysis.filters_read_steps);
    let waits_for_starts = !is_longest || only(Selection::Any) && !crosses_absence;
    let only_counts = settings.count_only
        && !settings.needs_matches
        && pattern.report == Report::All
        && pattern.having.is_none()
        && pattern.throttle.is_none();
    // A frame holds how many distinct values there were, but not which.
    let hides_state = |&slot: &usize| pattern.slots[slot].aggregate == Aggregate::CountDistinct;
    let can_merge = || {
        !analysis.may_fork
            && !analysis.has(Selection::Any)
            && !steering_slots(pattern, analysis.early_inner).iter().flatten().any(hides_state)
    };
    let longest_match = pattern.longest_match();
    let can_run = |way| match way {
        Way::Runs => true,
        Way::Window | Way::Sliding => false,
        _ if lists_expired || folds_what_changes => false,
        Way::Dfa => fits_bit_sets && only(Selection::Strict) && !is_longest,
        Way::Chain => is_chain,
        Way::Merged => can_merge(),
        Way::Shared => fits_bit_sets && waits_for_starts,
        Way::Search => (!is_longest || only(Selection::Any)) && !would_retest(pattern, analysis),
        Way::Count => {
            let has_uniform_ends = analysis.has_uniform_exits
                && (analysis.has_uniform_starts || analysis.placed(Place::Leading) == analysis.early_leading);
            only_counts && has_uniform_ends && analysis.steps_are_local && analysis.absences_are_local
        }
        Way::Recount => {
            let is_small = fits_bit_sets && predicates.conditions().len() <= MAX_RECOUNTED_PREDICATES;
            only_counts && is_small && analysis.paths_are_matches() && pattern.absences.is_empty()
        }
    };
    let pays = |way| match way {
        // With no window the log would grow for ever, and tallies do not.
        Way::Recount => analysis.has(Selection::Any) && pattern.window.is_some(),
        // It would walk the log from each start, only for `having` to turn the match down.
        Way::Dfa => !(longest_match.is_none() && pattern.having.is_some() && can_merge()),
        Way::Chain => joins.filings.iter().all(|filing| filing.key_count() == 0),
        Way::Merged => longest_match.is_none(),
        // A filter may turn down every combination, and only a search learns from that.
        Way::Shared => {
            analysis.has(Selection::Any) && pattern.having.is_none() && analysis.placed(Place::Leading).is_empty()
        }
        Way::Search => {
            let runs_are_indexed = joins.has_common() && joins.partition.is_none() && longest_match.is_some();
            // A search knows one equality. Runs know every join, and of pairs they hold no more than the first events.
            let is_finer = |filing: &Filing| {
                filing.has_joins() && (filing.order.is_some() || filing.key_count() > 1 || !joins.has_common())
            };
            let are_pairs_indexed = longest_match == Some(2) && !is_longest && joins.filings.iter().any(is_finer);
            analysis.has(Selection::Any) && !runs_are_indexed && !are_pairs_indexed
        }
        _ => true,
    };
    let candidates = settings.forced_way.into_iter().chain(Way::ALL.into_iter().filter(|&way| pays(way)));
    let mut usable = candidates.filter(|&way| can_run(way)).filter_map(|way| match way {
        Way::Dfa => Some((way, Some(gate(pattern, settings)?))),
        _ => Some((way, None)),
    });
    usable.next().unwrap_or((Way::Runs, None))
}

/// Whether it runs as [`Way::Sliding`], which has registers of its own and so is chosen first.
pub(super) fn slides(pattern: &Pattern, settings: Settings) -> bool {
    /// So that each has a predicate.
    const MOST_LOOK_BACKS: usize = 32;
    let is_settled = |slot: &SlotSource| match &slot.over {
        Over::Recent(guard, _) => guard.condition.is_local() && slot.argument.is_local() && !slot.argument.may_change(),
        _ => true,
    };
    settings.forced_way.is_none_or(|way| way == Way::Sliding)
        && (pattern.positions.len() == 1 && pattern.links().next().is_none())
        && (pattern.absences.is_empty()
            && pattern.window.is_none()
            && matches!(pattern.report, Report::All | Report::Ends))
        && (1..=MOST_LOOK_BACKS).contains(&pattern.look_backs().count())
        && pattern.slots.iter().all(is_settled)
}

/// Whether a search, which tests old events again, would do so against a table or a parameter that has changed since.
fn would_retest(pattern: &Pattern, analysis: &Analysis<'_>) -> bool {
    let changes = |slot: usize| match &pattern.slots[slot].over {
        Over::Recent(guard, _) => {
            pattern.slots[slot].argument.may_change() || !guard.condition.is_local() && guard.condition.may_change()
        }
        _ => false,
    };
    let open = pattern.links().filter(|link| link.selection != Selection::Strict);
    let crossed = open.fold(0, |all, link| all | link.absences.0) & analysis.early_inner.0;
    let absences = crate::automaton::set_bits(crossed).map(|absence| &pattern.absences[absence].guard);
    let mut parts =
        pattern.steps.iter().map(|step| &step.guard).chain(absences).flat_map(|guard| guard.condition.conjuncts());
    parts.any(|part| !part.is_local() && (part.may_change() || slots_read(pattern, part).into_iter().any(changes)))
}

/// The DFA of the steps alone: it accepts wherever a match could end, and the other clauses are applied after.
fn gate(pattern: &Pattern, settings: Settings) -> Option<Dfa> {
    let mut steps_alone = Pattern { report: Report::All, until: None, absences: Vec::new(), ..pattern.clone() };
    // A sole condition has no other to be told from, so a stand-in saves analysing it and keeping one more copy.
    if let [only] = &mut steps_alone.steps[..] {
        only.guard = Guard { event_type: None, condition: Expr::field("step") };
    }
    let links = steps_alone.positions.iter_mut().flat_map(|position| &mut position.links);
    links.chain(&mut steps_alone.starts).for_each(|link| link.absences = Default::default());
    steps_alone
        .positions
        .iter_mut()
        .flat_map(|position| &mut position.exits)
        .for_each(|exit| *exit = Default::default());
    let find = if settings.has_lists { Minterms::of_lists } else { Minterms::new };
    Dfa::over(&steps_alone, settings.dfa_states, &find).ok()
}
