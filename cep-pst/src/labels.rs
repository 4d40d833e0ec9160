//! Target encoding: a label, such as one of a thousand teams, stands for how often a match followed it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::examples::Examples;

/// A label's own outcomes outweigh the overall rate once it has this many.
const WEIGHT_OF_PRIOR: f64 = 20.0;
/// A label with fewer outcomes is not kept.
const LEAST_OUTCOMES: f64 = 3.0;
/// The training events are read in so many parts, each with the rates as they stood when it began.
const PARTS: u32 = 16;

/// The rates of one feature's labels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LabelRates {
    pub feature: usize,
    /// That of any other label.
    overall: f32,
    /// Sorted by label.
    rates: Vec<(u32, f32)>,
}

impl LabelRates {
    /// The rates that a model keeps, and the rate that each example would have been given.
    ///
    /// An example's rate knows only outcomes that were settled some time before it. So it holds nothing of the example's own, and
    /// is about as stale as a trained model's will be.
    pub fn learn(feature: usize, examples: &Examples, label_of: impl Fn(usize) -> f32) -> (Self, Vec<f32>) {
        let (all, overall) = (&examples.all, examples.rate());
        let part_size = examples.len().div_ceil(PARTS).max(1);
        let (mut made_in, mut settled_in) = (vec![Vec::new(); PARTS as usize], vec![Vec::new(); PARTS as usize]);
        for (index, example) in all.iter().enumerate() {
            made_in[(example.place / part_size) as usize].push(index);
            if let Some(events) = example.settled() {
                settled_in[(events.saturating_sub(1).max(example.place) / part_size) as usize].push(index);
            }
        }

        // Matches settle sooner than misses, so the first outcomes hold too many. A label's rate is therefore the overall
        // one, moved by how far its outcomes so far differ from all so far.
        let rate = |&[count, hits]: &[f64; 2], [all, all_hits]: [f64; 2]| {
            let excess = (hits - count * all_hits / all) / (count + WEIGHT_OF_PRIOR);
            (count >= LEAST_OUTCOMES).then_some((overall + excess) as f32)
        };
        let (mut tallies, mut so_far) = (BTreeMap::<u32, [f64; 2]>::new(), [0.0; 2]);
        let mut given = vec![0.0; all.len()];
        for (made, settled) in made_in.into_iter().zip(settled_in) {
            for index in made {
                let tally = tallies.get(&(label_of(index) as u32));
                given[index] = tally.and_then(|tally| rate(tally, so_far)).unwrap_or(overall as f32);
            }
            for index in settled {
                for [count, hits] in [tallies.entry(label_of(index) as u32).or_default(), &mut so_far] {
                    (*count, *hits) = (*count + 1.0, *hits + f64::from(all[index].is_hit()));
                }
            }
        }
        let rates = tallies.iter().filter_map(|(&label, tally)| Some((label, rate(tally, so_far)?))).collect();
        (Self { feature, overall: overall as f32, rates }, given)
    }

    /// Puts the rate in the place of the label.
    #[inline]
    pub fn apply(&self, row: &mut [f32]) {
        let found = self.rates.binary_search_by_key(&(row[self.feature] as u32), |&(label, _)| label);
        row[self.feature] = found.map_or(self.overall, |index| self.rates[index].1);
    }
}
