//! The direction: where candidates start, and which follow from each.

use super::{Accept, Agenda, Phases};
use crate::{budget::Searched, search::refine, shape::QueryGrid};

/// Refines the empty query for as long as it stays frequent (the paper's Algorithm 1).
pub(super) fn bottom_up(phases: &mut Phases, mut agenda: Agenda, accept: &mut Accept) -> Searched {
    let (problem, vocabulary) = (phases.judge.problem, phases.vocabulary);
    agenda.push(QueryGrid::blank(0, problem.index.width()))?;
    while let Some(query) = agenda.pop() {
        let mut is_leaf = true;
        refine::any_child(&query, vocabulary, problem.max_length, &mut |child| {
            if phases.test(&child)? {
                is_leaf = false;
                agenda.push(child)?;
            } else if child.len() < problem.max_length {
                // Only a longer query will look this one up.
                phases.remember(child, false)?;
            }
            Ok(false)
        })?;
        if is_leaf {
            phases.filter(query, accept)?;
        }
    }
    Ok(())
}

/// Generalises the shortest traces until they become frequent.
pub(super) fn top_down(phases: &mut Phases, mut agenda: Agenda, accept: &mut Accept) -> Searched {
    let (problem, vocabulary) = (phases.judge.problem, phases.vocabulary);
    let mut meet = |query: QueryGrid, agenda: &mut Agenda| {
        if phases.verdicts.contains_key(&query) {
            return phases.judge.matcher.pulse.spend(8 * query.len() + 1);
        }
        let is_frequent = query.len() <= problem.max_length && phases.test(&query)?;
        phases.remember(query.clone(), is_frequent)?;
        if is_frequent { phases.filter(query, accept) } else { agenda.push(query) }
    };
    for anchor in problem.anchors() {
        meet(vocabulary.read(problem.index, problem.constants, anchor).tidy(), &mut agenda)?;
    }
    while let Some(query) = agenda.pop() {
        let visit = &mut |laxer| meet(laxer, &mut agenda).map(|()| false);
        if query.len() > problem.max_length {
            refine::any_shorter(&query, visit)?;
        } else {
            refine::any_blanked(&query, visit)?;
            refine::any_split(&query, vocabulary, visit)?;
        }
    }
    Ok(())
}
