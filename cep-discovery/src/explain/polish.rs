//! Improves a rule by small changes, until each of its parts pays and each of its numbers is at its best.

use super::{
    edit::Edit,
    goal::{Aim, Goal},
    notes::Proposal,
    survey::survey,
    tune::{Dial, tune},
};
use crate::{
    budget::Searched,
    rule::{Condition, Rule},
};

/// The edits that are tried in earnest each time that a rule is to grow.
const TRIALS: usize = 6;

/// Makes the rules that are one kind of change away.
type Neighbours = fn(&Goal, &Rule) -> Searched<Vec<Rule>>;

/// Drops what adds nothing, and tunes the rest.
pub(super) fn prune(goal: &Goal, rule: &Rule) -> Searched<Rule> {
    climb(goal, rule, &[simpler, tuned])
}

/// Also adds what pays.
pub(super) fn perfect(goal: &Goal, rule: &Rule) -> Searched<Rule> {
    climb(goal, rule, &[simpler, tuned, grown, narrowed])
}

/// Takes the best neighbour of the first kind that has a better one, while there is any.
fn climb(goal: &Goal, rule: &Rule, kinds: &[Neighbours]) -> Searched<Rule> {
    let (mut best, mut kind) = ((goal.worth_of(rule)?, rule.clone()), 0);
    while let Some(neighbours) = kinds.get(kind) {
        let neighbours = neighbours(goal, &best.1)?;
        kind += 1;
        for (worth, neighbour) in goal.sample.each(&neighbours, |it| goal.worth_of(it))?.into_iter().zip(neighbours) {
            if worth > best.0 {
                (best, kind) = ((worth, neighbour), 0);
            }
        }
    }
    Ok(best.1)
}

fn simpler(_: &Goal, rule: &Rule) -> Searched<Vec<Rule>> {
    Ok(rule.simpler().into_iter().collect())
}

fn tune_each(goal: &Goal, rule: Rule, mut dials: impl Iterator<Item = Dial>) -> Searched<Rule> {
    dials.try_fold(rule, |rule, dial| tune(goal, Aim::Gain, &rule, dial, &goal.unmatched, usize::MAX))
}

fn tuned(goal: &Goal, rule: &Rule) -> Searched<Vec<Rule>> {
    let dials = Dial::all(rule);
    let mut tuned = goal.sample.each(&dials, |&dial| tune_each(goal, rule.clone(), [dial].into_iter()))?;
    // One more event needs a longer window or a looser threshold, so a count cannot move alone.
    for (at, step) in rule.steps.iter().enumerate() {
        let others = dials.iter().copied().filter(|&dial| dial != Dial::Count(at));
        for count in [step.count - 1, step.count + 1].into_iter().filter(|&count| count > 1) {
            tuned.push(tune_each(goal, rule.edited(|rule| rule.steps[at].count = count), others.clone())?);
        }
    }
    Ok(tuned)
}

fn grown(goal: &Goal, rule: &Rule) -> Searched<Vec<Rule>> {
    let cover = goal.sample.cover(rule, &goal.unmatched)?;
    let (mut proposals, counts) = (survey(goal.sample, rule, &cover)?.0, cover.counts());
    let gain = |proposal: &Proposal| goal.rate(Aim::Gain, counts * proposal.kept);
    proposals.retain(|proposal| gain(proposal) > goal.rate(Aim::Gain, counts));
    proposals.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    let mut families = foldhash::HashSet::default();
    proposals.retain(|proposal| families.len() < TRIALS && families.insert(proposal.edit.family(proposal.condition)));
    let grow = |it: &Proposal| tune_each(goal, it.edit.apply(rule, it.condition), it.edit.dials(it.condition));
    goal.sample.each(&proposals, grow)
}

/// The rule with one more condition on an absence or on a step with a count, which no survey can estimate.
pub(super) fn narrowed(goal: &Goal, rule: &Rule) -> Searched<Vec<Rule>> {
    let vocabulary = &goal.sample.vocabulary;
    let conditions = |gap: usize| {
        let related =
            move |step| vocabulary.relations.iter().map(move |&(relation, _)| Condition::Related { relation, step });
        vocabulary.predicates.iter().flatten().copied().chain((0..gap).flat_map(related))
    };
    let mut narrowed = Vec::new();
    for (step, own) in rule.steps.iter().enumerate().filter(|(_, step)| step.count > 1) {
        narrowed.extend(conditions(step).map(|it| Edit::Require { step, count: own.count }.apply(rule, Some(it))));
    }
    for absence in &rule.absences {
        // Of the absences with one test, the first speaks for all.
        if rule.absences.iter().find(|first| first.test == absence.test) == Some(absence) {
            let narrow = |it| rule.edited(|rule| rule.change_absent(&absence.test, |test| test.extend([it])));
            narrowed.extend(conditions(absence.gap).map(narrow));
        }
    }
    Ok(narrowed)
}
