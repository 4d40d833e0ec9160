//! Searches for one more rule: a beam search from loose to strict, pruned by a bound.
//!
//! Near misses can make every part of a cause as common in the negatives as in the positives. So besides the rules that
//! already separate, the beam keeps those that the positives match more often than random events would.

use foldhash::HashSet;

use super::{
    goal::{Aim, Goal, nats_per_part},
    notes::Proposal,
    survey::survey,
    trace_set::TraceSet,
    tune::tune,
};
use crate::{
    budget::Searched,
    contingency::Counts,
    rule::{Rule, VAGUE_SIZE},
};

/// The most rules of one depth in each lane, and the most of them that come from one rule.
const WIDTH: usize = 24;
const SIBLINGS: usize = 4;
const DEPTH: usize = 10;
/// Rules that do not separate yet are followed to this depth.
const SURPRISE_DEPTH: usize = 4;
/// Once a depth has taken this much work, its remaining rules are not expanded. It is asked after each batch.
const WORK_PER_DEPTH: usize = 40_000_000;
const BATCH: usize = 6;
/// An edit must separate by this many standard deviations to be followed for that.
const LEAN: f64 = 2.0;
/// A rule is followed while it could be worth this share of the best, since two such may together beat that.
const RIVALRY: f64 = 0.5;
/// Of each class. A rule that is not finished needs only rough numbers.
const TUNING_TRACES: usize = 400;
/// Past the depth for surprises, the search ends after this many depths without a rule that tells more for its size.
const PATIENCE: usize = 2;
/// By each measure.
const FINALISTS: usize = 6;

/// A reason to follow a rule.
#[derive(Clone, Copy)]
enum Lane {
    Separating(Aim),
    Surprising,
}

const LANES: [Lane; 3] = [Lane::Separating(Aim::Signal), Lane::Surprising, Lane::Separating(Aim::Purity)];

struct Node {
    rule: Rule,
    cover: TraceSet,
    /// How many positives it would match if events came at random.
    chance: f64,
}

impl Node {
    /// A blank step's first condition makes a rule plainer, and no larger.
    fn least_size_of_children(&self) -> f64 {
        self.rule.size() + if self.rule.blank_steps() > 0 { -VAGUE_SIZE } else { 1.0 }
    }
}

/// An edit of a node, as far as the survey tells.
struct Child<'a> {
    parent: &'a Node,
    proposal: Proposal,
    lane: Lane,
    promise: f64,
}

/// The rules that add most to the goal, and the purest.
pub(super) fn search(goal: &Goal) -> Searched<Vec<Rule>> {
    let cover = goal.unmatched.clone();
    let mut nodes = vec![Node { rule: Rule::any_event(), chance: cover.counts().positives, cover }];
    let (mut seen, mut gaining) = (HashSet::default(), Vec::new());
    // What a rule must be able to reach to be followed. Rough numbers make the bound a little low.
    let mut floor = -goal.price;
    let (mut most_told, mut last_progress) = (f64::MIN, 0);
    for depth in 0..DEPTH {
        if depth >= SURPRISE_DEPTH && depth > last_progress + PATIENCE {
            break;
        }
        let mut children = Vec::new();
        let mut work = 0;
        for batch in nodes.chunks(BATCH) {
            let batch: Vec<&Node> = batch.iter().collect();
            for (own, spent) in goal.sample.each(&batch, |&node| expand(goal, node, depth, floor))? {
                children.push(own);
                work += spent;
            }
            if work > WORK_PER_DEPTH {
                break;
            }
        }
        let chosen = choose(children, &mut seen);
        let mut next = goal.sample.each(&chosen, |(child, rule)| child.verify(goal, rule.clone()))?;
        // Tuning may have led to the same rule twice.
        let mut tuned = HashSet::default();
        next.retain(|node| tuned.insert(node.rule.clone()));
        for Node { rule, cover, .. } in &next {
            let worth = goal.worth(cover.counts(), rule.size());
            let is_flawless = cover.counts() == Counts { negatives: 0.0, ..goal.unmatched.counts() };
            floor = floor.max(if is_flawless { worth } else { RIVALRY * worth - goal.price });
            // One that falls just short may yet pay when it is polished.
            gaining.extend((worth > -goal.price).then(|| (rule.clone(), cover.clone())));
            let told = cover.counts().evidence(goal.unmatched.counts()) - nats_per_part(goal.sample) * rule.size();
            if told > most_told {
                (most_told, last_progress) = (told, depth);
            }
        }
        // Without a negative left, a rule can only lose.
        let can_gain = |counts: Counts, size| counts.negatives > 0.0 && goal.bound(counts, size) > floor;
        next.retain(|node| can_gain(node.cover.counts(), node.least_size_of_children()));
        nodes = next;
    }
    Ok(finalists(goal, gaining))
}

/// The best rules by three measures, of which the last two find those that are good only together.
fn finalists(goal: &Goal, mut rules: Vec<(Rule, TraceSet)>) -> Vec<Rule> {
    rules.sort_by(|a, b| a.0.size().total_cmp(&b.0.size()));
    let mut covers = HashSet::default();
    rules.retain(|(_, cover)| covers.insert(cover.clone()));
    let purity = |counts: Counts, _| goal.rate(Aim::Purity, counts);
    let measures: [&dyn Fn(Counts, f64) -> f64; 3] =
        [&|counts, size| goal.worth(counts, size), &purity, &|counts, size| purity(counts, size) / size];
    let mut finalists = Vec::new();
    for measure in measures {
        let rate = |(rule, cover): &(Rule, TraceSet)| measure(cover.counts(), rule.size());
        rules.sort_by(|a, b| rate(b).total_cmp(&rate(a)));
        finalists.extend(rules.drain(..FINALISTS.min(rules.len())).map(|(rule, _)| rule));
    }
    finalists
}

/// By lane, the most promising children of a node that could be worth more than `floor`; and the work done.
fn expand<'a>(goal: &Goal, parent: &'a Node, depth: usize, floor: f64) -> Searched<([Vec<Child<'a>>; 3], usize)> {
    let (mut proposals, work) = survey(goal.sample, &parent.rule, &parent.cover)?;
    let counts = parent.cover.counts();
    let size = parent.least_size_of_children();
    proposals.retain(|it| (it.lean >= LEAN || it.chance.is_some()) && goal.bound(counts * it.kept, size) > floor);
    let children = LANES.map(|lane| {
        let promise = |proposal: &Proposal| match lane {
            Lane::Separating(aim) => (proposal.lean >= LEAN).then(|| goal.rate(aim, counts * proposal.kept)),
            Lane::Surprising => {
                let chance = proposal.chance.filter(|_| depth < SURPRISE_DEPTH && !proposal.pads(&parent.rule))?;
                Some(counts.positives * proposal.kept.positives - parent.chance * chance)
            }
        };
        let child =
            |proposal: &Proposal| Some(Child { parent, proposal: *proposal, lane, promise: promise(proposal)? });
        let mut children: Vec<Child> = proposals.iter().filter_map(child).collect();
        children.sort_by(|a, b| b.promise.total_cmp(&a.promise));
        let mut families = HashSet::default();
        let is_first = |child: &Child| families.insert(child.proposal.edit.family(child.proposal.condition));
        children.into_iter().filter(is_first).take(if depth == 0 { WIDTH } else { SIBLINGS }).collect()
    });
    Ok((children, work))
}

/// The best of each lane by turns, leaving out the rules that were `seen` before.
fn choose<'a>(mut children: Vec<[Vec<Child<'a>>; 3]>, seen: &mut HashSet<Rule>) -> Vec<(Child<'a>, Rule)> {
    let mut lanes = [0, 1, 2].map(|lane| {
        let mut all: Vec<Child> = children.iter_mut().flat_map(|own| own[lane].drain(..)).collect();
        all.sort_by(|a, b| b.promise.total_cmp(&a.promise));
        all.into_iter()
    });
    let mut chosen = Vec::new();
    for lane in (0..WIDTH).flat_map(|_| 0..LANES.len()) {
        chosen.extend(lanes[lane].find_map(|child| {
            let rule = child.proposal.edit.apply(&child.parent.rule, child.proposal.condition);
            seen.insert(rule.clone()).then_some((child, rule))
        }));
    }
    chosen
}

impl Child<'_> {
    /// Tunes the edited rule's new numbers, and counts what it matches.
    fn verify(&self, goal: &Goal, mut rule: Rule) -> Searched<Node> {
        let (Proposal { edit, condition, kept, chance, .. }, among) = (self.proposal, &self.parent.cover);
        if let Lane::Separating(aim) = self.lane {
            rule = edit
                .dials(condition)
                .try_fold(rule, |rule, dial| tune(goal, aim, &rule, dial, among, TUNING_TRACES))?;
        }
        let cover = goal.sample.cover(&rule, among)?;
        Ok(Node { rule, cover, chance: self.parent.chance * chance.unwrap_or(kept.positives) })
    }
}
