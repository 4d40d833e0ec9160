//! Puts the workers' states together as that of one engine.

use cep_cluster::workers::{Fault, SavedStage};
use cep_runtime::Matcher;

use super::{fault, undividable};
use crate::{
    EngineBuilder,
    engine::{pipeline::Pipeline, snapshot::Snapshot},
};

/// `matcher` is a new one of all the rules.
pub(super) fn merge(
    builder: &EngineBuilder,
    matcher: &Matcher,
    stages: Vec<SavedStage<'_>>,
) -> Result<Snapshot, Fault> {
    if let [SavedStage { shares, .. }] = &stages[..]
        && let [only] = &shares[..]
    {
        return Snapshot::open(only, matcher, &builder.rules).map_err(fault);
    }
    let mut whole = builder.clone().build().map_err(fault)?.pipeline;
    for SavedStage { patterns, shares, timer_order } in stages {
        let (mut matchers, mut observers) = (Vec::new(), Vec::new());
        for share in shares {
            let Pipeline { matcher, observers: own, .. } = builder.clone().restore(&share).map_err(fault)?.pipeline;
            matchers.push(matcher);
            observers.push(own.all);
        }
        for (pattern, moved) in whole.matcher.absorb(patterns, matchers, &timer_order).ok_or_else(undividable)? {
            let moved = [None].into_iter().chain(moved.iter().map(|keys| Some(&keys[..])));
            for (others, moved) in observers.iter_mut().zip(moved) {
                let pairs = whole.observers.all.iter_mut().zip(others);
                pairs.for_each(|(own, other)| own.absorb(&pattern, &mut **other, moved));
            }
        }
    }
    Snapshot::of(&whole).map_err(fault)
}
