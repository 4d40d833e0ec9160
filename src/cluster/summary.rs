//! Adds up the figures of a job's workers.

use std::collections::{BTreeMap, BTreeSet};

use cep_cluster::workers::{ClusterError, Totals};

use crate::{
    Rules, Statistics, Text, Time, Unseen,
    engine::sharing::{TALLY, Tally},
};

/// What a job on [`Workers`](super::Workers) has done. It is empty in processes other than process 0.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    events: u64,
    is_stopped: bool,
    lost: Vec<Text>,
    watermark: Option<Time>,
    statistics: Vec<Statistics>,
    unseen: Unseen,
    #[cfg(feature = "forecast")]
    scores: Vec<(Text, crate::forecast::Horizon, crate::forecast::Score)>,
    #[cfg(feature = "adapt")]
    model_versions: BTreeMap<Text, u64>,
}

impl Summary {
    pub(super) fn of(totals: &Totals, rules: &Rules) -> Result<Self, ClusterError> {
        let mut summary = Self { events: totals.events, is_stopped: totals.is_stopped, ..Self::default() };
        let (mut statistics, mut unseen) = (BTreeMap::<Text, Statistics>::new(), BTreeMap::<Vec<Text>, Unseen>::new());
        for (patterns, tally) in &totals.tallies {
            let tally: Tally = TALLY.open(tally).map_err(|error| ClusterError::Failed(error.to_string()))?;
            summary.watermark = summary.watermark.max(Some(tally.clock));
            for more in tally.statistics {
                statistics.entry(more.pattern.clone()).and_modify(|sum| add(sum, &more)).or_insert(more);
            }
            // A name is unseen if no worker of a stage has seen it.
            if let Some(own) = tally.unseen {
                let all = unseen.entry(patterns.clone()).or_insert_with(|| own.clone());
                // A worker that has had no event of a type says nothing of its keys.
                all.keys.retain(|key| own.keys.contains(key) || own.types.contains(&key.0));
                all.keys.extend(own.keys.iter().filter(|(name, _)| all.types.contains(name)).cloned());
                all.types.retain(|name| own.types.contains(name) && rules.pattern(name).is_none());
                all.fields.retain(|name| own.fields.contains(name));
            }
            #[cfg(feature = "adapt")]
            summary.model_versions.extend(tally.model_versions);
            #[cfg(feature = "forecast")]
            for (pattern, horizon, score) in tally.scores {
                match summary.scores.iter_mut().find(|(name, own, _)| (name, *own) == (&pattern, horizon)) {
                    Some((.., sum)) => sum.merge(&score),
                    None => summary.scores.push((pattern, horizon, score)),
                }
            }
        }
        statistics.retain(|pattern, _| !totals.lost.contains(pattern));
        summary.lost.clone_from(&totals.lost);
        summary.statistics = rules.patterns().iter().filter_map(|pattern| statistics.remove(&pattern.name)).collect();
        let union = |names: fn(&Unseen) -> &Vec<Text>| {
            BTreeSet::from_iter(unseen.values().flat_map(names).cloned()).into_iter().collect()
        };
        (summary.unseen.types, summary.unseen.fields) = (union(|own| &own.types), union(|own| &own.fields));
        summary.unseen.keys = BTreeSet::from_iter(unseen.into_values().flat_map(|own| own.keys)).into_iter().collect();
        Ok(summary)
    }

    /// How many events were read.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// Whether the host [stopped](super::Next::Stop) it before the end of the input.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// The patterns that it [went on without](super::JobHost::goes_on_at_limit).
    pub fn lost_patterns(&self) -> &[Text] {
        &self.lost
    }

    /// Events older than this are late.
    pub fn watermark(&self) -> Time {
        self.watermark.unwrap_or(Time::MIN)
    }

    /// The figures of each pattern, over all the workers.
    pub fn statistics(&self) -> &[Statistics] {
        &self.statistics
    }

    /// The types and fields that the rules name and no event has had.
    pub fn unseen(&self) -> &Unseen {
        &self.unseen
    }

    /// How a pattern's forecasts have turned out, if it was forecast; at the first horizon, if it has several.
    #[cfg(feature = "forecast")]
    pub fn score(&self, pattern: &str) -> Option<&crate::forecast::Score> {
        self.scores.iter().find(|(name, ..)| name == pattern).map(|(.., score)| score)
    }

    /// The same at one horizon.
    #[cfg(feature = "forecast")]
    pub fn score_at(&self, pattern: &str, horizon: crate::forecast::Horizon) -> Option<&crate::forecast::Score> {
        self.scores.iter().find(|(name, own, _)| name == pattern && *own == horizon).map(|(.., score)| score)
    }

    /// The [version](crate::Engine::model_version) of a pattern's model, if it has one.
    #[cfg(feature = "adapt")]
    pub fn model_version(&self, pattern: &str) -> Option<u64> {
        self.model_versions.get(pattern).copied()
    }
}

fn add(sum: &mut Statistics, more: &Statistics) {
    sum.events += more.events;
    sum.live_keys += more.live_keys;
    sum.partial_matches += more.partial_matches;
    sum.pending += more.pending;
    sum.matches = sum.matches.saturating_add(more.matches);
    sum.throttled += more.throttled;
    sum.shed += more.shed;
}
