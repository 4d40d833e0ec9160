//! Says why the time for an event may grow with the events that its key holds, apart from listing its matches.

use cep_core::expr::{Arithmetic, Comparison, Expr, Op};

use super::{Plan, Remainder, Way, steering_slots};
use crate::automaton::{Aggregate, Over, Pattern, Report, Selection, SlotSource};

/// The first reason that applies. It errs towards growth.
pub(super) fn growth(plan: &Plan) -> Option<&'static str> {
    let (pattern, joins) = (&*plan.pattern, &plan.joins);
    let has_loop = pattern.longest_match().is_none();
    let is_strict = pattern.links().all(|link| link.selection == Selection::Strict);
    // A strict pattern with no loop holds no more partial matches than it has positions.
    let holds_many = has_loop || !is_strict;
    let follows_each = matches!(plan.way, Way::Chain | Way::Runs | Way::Merged);
    let has_any = pattern.links().any(|link| link.selection == Selection::Any);
    let look_backs = &plan.lookups[pattern.absences.len()..];
    let scans_look_back = look_backs.iter().any(|lookup| !matches!(lookup.remainder, Remainder::Nothing));
    let rereads = pattern.slots.iter().any(|slot| matches!(slot.over, Over::Recent(..)) && slot.argument.may_change());
    let keeps_apart = || {
        let steering = steering_slots(pattern, plan.absences.early);
        loops(pattern).any(|at| steering[at].iter().any(|&slot| keeps_starts_apart(pattern, at, slot)))
    };
    let is_scanned = |at: usize| !joins.filings[at].is_exact && (plan.way != Way::Merged || !is_one_group(plan, at));
    let is_bounded = |having| plan.way == Way::Merged && is_monotone(pattern, having);
    let reasons = [
        (
            matches!(plan.way, Way::Shared | Way::Search) || has_any && pattern.longest_match() != Some(2),
            "`select any` goes through the earlier events for each one that may end a match",
        ),
        (
            has_loop && plan.way == Way::Runs,
            "each start of a loop is followed on its own, since several steps can take one event or one counts distinct values",
        ),
        (
            has_loop && plan.way == Way::Merged && keeps_apart(),
            "a step reads what differs from start to start of a loop, so each is followed on its own",
        ),
        (
            holds_many && follows_each && (0..pattern.positions.len()).any(is_scanned),
            "a condition is tried on each partial match, since only equalities and one inequality are looked up",
        ),
        (
            joins.pending_filing.as_ref().is_some_and(|filing| !filing.is_exact),
            "the last absence is tried on each pending match, since only equalities and one inequality are looked up",
        ),
        (
            has_loop && pattern.having.as_ref().is_some_and(|having| !is_bounded(having)),
            "`having` is tested for each start of a loop, since a later one may pass where the oldest fails",
        ),
        (
            has_loop && !plan.absences.trailing.is_empty(),
            "each start of a loop waits for the last absence with its own events",
        ),
        (
            holds_many && pattern.report == Report::Longest,
            "`report longest` compares each match with all that are open",
        ),
        (
            plan.absences
                .late
                .iter()
                .any(|absence| has_loop || matches!(plan.lookups[absence].remainder, Remainder::Other)),
            "an absence is decided for each finished match, from the key's earlier events",
        ),
        (scans_look_back, "a look-back is scanned, since only its equalities with a step are looked up"),
        (rereads, "a look-back is scanned, since what it aggregates reads a table or a parameter"),
    ];
    reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}

fn counts(pattern: &Pattern, source: &SlotSource, step: usize) -> bool {
    !matches!(source.over, Over::Named(name) if pattern.steps[step].name != Some(name))
}

/// The positions from which a link leads back.
fn loops(pattern: &Pattern) -> impl Iterator<Item = usize> {
    (0..pattern.positions.len()).filter(|&from| pattern.positions[from].links.iter().any(|link| link.to <= from))
}

/// Whether all that wait at a position take each event of its loop, and so move as one.
fn is_one_group(plan: &Plan, at: usize) -> bool {
    plan.nfa.states[at]
        .edges
        .iter()
        .any(|edge| edge.to as usize == at && plan.checks.steps[edge.step as usize].rest.is_empty())
}

/// Whether a loop that comes after all the steps behind a slot leaves each start its own value.
fn is_left_behind(pattern: &Pattern, source: &SlotSource) -> bool {
    loops(pattern)
        .any(|at| !(pattern.positions[at].step..pattern.steps.len()).any(|step| counts(pattern, source, step)))
}

/// Whether the starts that take one event into a loop may still differ in a slot.
fn keeps_starts_apart(pattern: &Pattern, at: usize, slot: usize) -> bool {
    let source = &pattern.slots[slot];
    if counts(pattern, source, pattern.positions[at].step) {
        return !matches!(source.aggregate, Aggregate::Latest | Aggregate::Last);
    }
    !pattern.guard_of(at).condition.conjuncts().into_iter().any(|part| match part {
        Expr::Apply(Op::Compare(Comparison::Equal) | Op::CompareTexts(Comparison::Equal), sides) => {
            sides.iter().any(|side| matches!(side, Expr::Slot(read) if read.index == slot))
        }
        _ => false,
    })
}

/// Whether a condition that holds for a start also holds for the older ones that share its log.
fn is_monotone(pattern: &Pattern, condition: &Expr) -> bool {
    match condition {
        _ if condition.is_local() => true,
        Expr::Apply(Op::And | Op::Or, parts) => parts.iter().all(|part| is_monotone(pattern, part)),
        Expr::Apply(Op::Compare(comparison), sides) => {
            let rises = matches!(comparison, Comparison::Greater | Comparison::AtLeast);
            !comparison.is_equality() && moves(pattern, &sides[0], rises) && moves(pattern, &sides[1], !rises)
        }
        _ => false,
    }
}

/// Whether an older start can only raise an expression, or only lower it. Sums are taken to be of positive amounts.
fn moves(pattern: &Pattern, expr: &Expr, rises: bool) -> bool {
    match expr {
        _ if expr.is_local() => true,
        Expr::Slot(slot) => {
            let source = &pattern.slots[slot.index];
            let mut finals = pattern.positions.iter().filter(|position| !position.exits.is_empty());
            let has_direction = match source.aggregate {
                Aggregate::Latest | Aggregate::Last if finals.all(|last| counts(pattern, source, last.step)) => true,
                Aggregate::Latest | Aggregate::Last => source.argument == Expr::Time && rises,
                Aggregate::First => source.argument == Expr::Time && !rises,
                Aggregate::Count | Aggregate::CountDistinct | Aggregate::Sum | Aggregate::Max => rises,
                Aggregate::Min => !rises,
                _ => false,
            };
            has_direction && !matches!(source.over, Over::Recent(..)) && !is_left_behind(pattern, source)
        }
        Expr::Apply(Op::Arithmetic(arithmetic @ (Arithmetic::Add | Arithmetic::Subtract)), operands) => {
            moves(pattern, &operands[0], rises)
                && moves(pattern, &operands[1], rises == (*arithmetic == Arithmetic::Add))
        }
        _ => false,
    }
}
