//! Covers the positives with a set of rules.
//!
//! Each round searches among the traces that the set leaves unmatched. What it finds joins a pool, from which the set
//! is chosen afresh, so that two precise rules can replace a loose one that came first.

use super::{
    beam,
    goal::Goal,
    polish::{perfect, prune},
    sample::Sample,
    trace_set::TraceSet,
    tune::round_off,
};
use crate::{budget::Searched, rule::Rule};

/// A rule with all the traces of the sample that it matches.
#[derive(Clone)]
pub(super) struct Candidate {
    pub rule: Rule,
    pub cover: TraceSet,
}

impl Candidate {
    fn new(sample: &Sample, rule: Rule) -> Searched<Self> {
        Ok(Self { cover: sample.cover(&rule, &sample.all)?, rule })
    }
}

/// Makes `set` the best that it can find. If the search halts, that is the best so far.
pub(super) fn cover(sample: &Sample, set: &mut Vec<Candidate>) -> Searched {
    let (whole, mut pool) = (Goal::beside(sample, []), Vec::<Candidate>::new());
    for _ in 0..2 * sample.scope.max_rules {
        let goal = Goal::beside(sample, set.iter().map(|member| &member.cover));
        if goal.bound(goal.unmatched.counts(), 1.0) <= 0.0 {
            break;
        }
        let mut found = beam::search(&goal)?;
        found.extend(sample.each(&found, |rule| prune(&goal, rule))?);
        found.sort();
        found.dedup();
        found.retain(|rule| pool.iter().all(|known| known.rule != *rule));
        let found = sample.each(&found, |rule| Candidate::new(sample, rule.clone()))?;
        pool.extend(found.iter().cloned());

        let without = |gone: usize| set.iter().enumerate().filter(|&(at, _)| at != gone).map(|(_, it)| it).collect();
        let starts = (0..=set.len()).rev().map(without).chain(found.iter().map(|first| vec![first]));
        let sets = sample.each(&starts.collect::<Vec<Vec<_>>>(), |start| Ok(improve(&whole, &pool, start.clone())))?;
        let best = sets.into_iter().reduce(|a, b| if worth(&whole, &b) > worth(&whole, &a) { b } else { a });
        let mut next: Vec<Candidate> = best.into_iter().flatten().cloned().collect();
        if worth(&whole, &Vec::from_iter(&next)) <= worth(&whole, &Vec::from_iter(&*set)) {
            break;
        }
        set.clone_from(&next);
        revise(sample, &mut next, |goal, rule| perfect(goal, &rule))?;
        *set = improve(&whole, &[], next.iter().collect()).into_iter().cloned().collect();
        pool.extend(next);
    }
    revise(sample, set, round_off)
}

/// Changes each rule in turn, beside the others.
fn revise(sample: &Sample, set: &mut [Candidate], change: impl Fn(&Goal, Rule) -> Searched<Rule>) -> Searched {
    for at in 0..set.len() {
        let others = set.iter().enumerate().filter(|&(other, _)| other != at);
        let goal = Goal::beside(sample, others.map(|(_, other)| &other.cover));
        set[at] = Candidate::new(sample, change(&goal, set[at].rule.clone())?)?;
    }
    Ok(())
}

fn worth(whole: &Goal, set: &[&Candidate]) -> f64 {
    let cover = set.iter().fold(whole.unmatched.none(), |cover, member| &cover | &member.cover);
    whole.worth(cover.counts(), set.iter().map(|member| member.rule.size()).sum())
}

/// Drops a rule or adds the best of the pool, while either pays.
fn improve<'a>(whole: &Goal, pool: &'a [Candidate], mut set: Vec<&'a Candidate>) -> Vec<&'a Candidate> {
    loop {
        let smaller = (0..set.len()).map(|gone| [&set[..gone], &set[gone + 1..]].concat());
        let room = pool.iter().filter(|_| set.len() < whole.sample.scope.max_rules);
        let sets = smaller.chain(room.map(|new| [&set[..], &[new]].concat()));
        let best = sets.map(|set| (worth(whole, &set), set)).reduce(|a, b| if b.0 > a.0 { b } else { a });
        match best {
            Some((gained, better)) if gained > worth(whole, &set) => set = better,
            _ => return set,
        }
    }
}

/// The set in the order in which each rule adds most to those before it.
pub(super) fn rank(sample: &Sample, mut set: Vec<Candidate>) -> Vec<Candidate> {
    let whole = Goal::beside(sample, []);
    for next in 0..set.len() {
        let with = |at: usize| worth(&whole, &set[..next].iter().chain([&set[at]]).collect::<Vec<_>>());
        let best = (next..set.len()).reduce(|a, b| if with(b) > with(a) { b } else { a });
        set.swap(next, best.unwrap_or(next));
    }
    set
}
