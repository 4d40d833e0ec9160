//! Markings as bit fields, and transitions as additions on whole words.
//!
//! Each place gets just the bits that it has needed so far. Firing watches for a carry out of a
//! field; the search then widens that place and repacks what it has stored.

use crate::net::{Net, PlaceId};

#[derive(Clone, Copy)]
struct BitField {
    word: usize,
    shift: u32,
    width: u32,
}

impl BitField {
    fn mask(self) -> u64 {
        (1 << self.width) - 1
    }
}

/// What a transition does to one word.
#[derive(Clone, Copy, Default)]
struct Update {
    word: usize,
    take: u64,
    give: u64,
    /// The top bit of each field that gains tokens.
    tops: u64,
}

pub(super) struct Packing {
    fields: Vec<BitField>,
    /// The place that each bit belongs to.
    owners: Vec<u32>,
    updates: Vec<Vec<Update>>,
}

pub(super) fn bits_for(tokens: u32) -> u32 {
    tokens.max(1).ilog2() + 1
}

impl Packing {
    /// The narrowest packing that holds the initial marking and every arc weight.
    pub(super) fn narrowest(net: &Net) -> Self {
        let mut most = net.initial_marking().to_vec();
        for &(place, weight) in net.transitions.iter().flat_map(|t| t.inputs.iter().chain(&t.outputs)) {
            most[place.index()] = most[place.index()].max(weight);
        }
        Self::new(net, most.into_iter().map(bits_for))
    }

    /// This packing with room for `marking`. Wide fields grow by more, to repack less often.
    pub(super) fn widened(&self, net: &Net, marking: &[u32]) -> Self {
        let width = |(field, &tokens): (&BitField, &u32)| match bits_for(tokens) {
            needed if needed > field.width => (needed + needed / 4).min(32),
            _ => field.width,
        };
        Self::new(net, self.fields.iter().zip(marking).map(width))
    }

    fn new(net: &Net, widths: impl Iterator<Item = u32>) -> Self {
        let (mut fields, mut owners) = (Vec::new(), Vec::new());
        for (place, width) in widths.enumerate() {
            if owners.len() % 64 + width as usize > 64 {
                owners.resize(owners.len().next_multiple_of(64), 0);
            }
            fields.push(BitField { word: owners.len() / 64, shift: owners.len() as u32 % 64, width });
            owners.resize(owners.len() + width as usize, place as u32);
        }
        let compile = |effect: Vec<(PlaceId, i64)>| {
            let mut updates: Vec<Update> = Vec::new();
            for (place, change) in effect {
                let BitField { word, shift, width } = fields[place.index()];
                let known = updates.pop_if(|update| update.word == word);
                let mut update = known.unwrap_or(Update { word, ..Update::default() });
                if change < 0 {
                    update.take |= change.unsigned_abs() << shift;
                } else {
                    update.give |= change.unsigned_abs() << shift;
                    update.tops |= 1 << (shift + width - 1);
                }
                updates.push(update);
            }
            updates
        };
        let updates = net.transitions.iter().map(|t| compile(t.effect())).collect();
        Self { fields, owners, updates }
    }

    /// Words in a marking.
    pub(super) fn stride(&self) -> usize {
        self.owners.len().div_ceil(64).max(1)
    }

    pub(super) fn pack(&self, tokens: impl Iterator<Item = u32>, words: &mut [u64]) {
        words.fill(0);
        for (field, tokens) in self.fields.iter().zip(tokens) {
            words[field.word] |= u64::from(tokens) << field.shift;
        }
    }

    pub(super) fn unpack(&self, words: &[u64]) -> impl Iterator<Item = u32> {
        self.fields.iter().map(|field| (words[field.word] >> field.shift & field.mask()) as u32)
    }

    /// Calls `changed` with each place where `new` differs from `old`, and its tokens in `new`.
    #[inline]
    pub(super) fn diff(&self, old: &[u64], new: &[u64], mut changed: impl FnMut(usize, u32)) {
        for (word, (old, new)) in old.iter().zip(new).enumerate() {
            let mut differing = old ^ new;
            while differing != 0 {
                let place = self.owners[64 * word + differing.trailing_zeros() as usize] as usize;
                let field = self.fields[place];
                differing &= !(field.mask() << field.shift);
                changed(place, (new >> field.shift & field.mask()) as u32);
            }
        }
    }

    /// Fires an enabled transition. Returns false, leaving rubbish, if a field is too narrow.
    #[inline]
    pub(super) fn fire(&self, transition: usize, words: &mut [u64]) -> bool {
        let mut carries = 0;
        for &Update { word, take, give, tops } in &self.updates[transition] {
            let left = words[word] - take;
            let sum = left.wrapping_add(give);
            carries |= ((left & give) | ((left | give) & !sum)) & tops;
            words[word] = sum;
        }
        carries == 0
    }
}
