//! The prediction suffix tree of Ron, Singer and Tishby ("The Power of Amnesia", 1996).
//!
//! The tree is closed under prefixes as well as suffixes, which makes it an automaton: the context after
//! a symbol follows from the context before it, so a key carries one number.

use serde::{Deserialize, Serialize};

/// An index into an alphabet. The one past its last stands for the end of a key, and the next for a gap in what is known.
pub(crate) type SymbolIndex = u16;
/// An index into a tree. Shorter contexts come first.
pub(crate) type ContextId = u16;

/// The empty context.
pub(crate) const ROOT: ContextId = 0;
/// The most entries of a table that is indexed by context and something else.
pub(crate) const MAX_TABLE: usize = 1 << 22;
/// The most symbols of an alphabet.
pub(crate) const MAX_SYMBOLS: usize = 1 << 11;
/// The most contexts, beyond which `min_frequency` is in effect raised.
const MAX_CONTEXTS: usize = 1 << 13;
/// A context is kept if it changes some symbol's probability by this factor: the paper's `r`.
const SIGNIFICANT_RATIO: f64 = 1.05;
const NONE: u32 = u32::MAX;

/// The contexts of a tree, and how one leads to the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "SavedContexts", into = "SavedContexts")]
pub(crate) struct Contexts {
    symbols: usize,
    /// For each context but the root: itself without its newest symbol, and that symbol.
    extensions: Vec<(ContextId, SymbolIndex)>,
    /// Each context without its oldest symbol.
    suffixes: Vec<ContextId>,
    next: Vec<ContextId>,
}

#[derive(Serialize, Deserialize)]
struct SavedContexts(usize, Vec<(ContextId, SymbolIndex)>);

/// Contexts, each with a distribution of the next symbol.
#[derive(Debug)]
pub(crate) struct SuffixTree {
    pub contexts: Contexts,
    /// By context and symbol. What a row lacks of 1 is the chance that the key ends.
    probabilities: Vec<f64>,
}

/// What limits the growth of a tree.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Growth {
    pub order: usize,
    pub min_frequency: f64,
    pub smoothing: f64,
    /// The number of states that the contexts will be paired with.
    pub states: usize,
}

/// A context that is frequent enough to be considered.
struct FrequentContext {
    prefix: usize,
    newest: SymbolIndex,
    suffix: usize,
    /// How often each symbol, and then the key's end, followed it.
    followers: Vec<u32>,
}

impl Contexts {
    pub fn new(symbols: usize, extensions: Vec<(ContextId, SymbolIndex)>) -> Self {
        let count = extensions.len() + 1;
        let mut children = vec![Vec::new(); count];
        for (index, &(prefix, newest)) in extensions.iter().enumerate() {
            children[usize::from(prefix)].push((usize::from(newest), index + 1));
        }
        // As in Aho and Corasick's construction, a context moves as its suffix does unless it can grow.
        let (mut suffixes, mut next) = (vec![ROOT; count], vec![ROOT; count * symbols]);
        for (context, children) in children.into_iter().enumerate() {
            let suffix = usize::from(suffixes[context]);
            next.copy_within(suffix * symbols..(suffix + 1) * symbols, context * symbols);
            for (newest, child) in children {
                suffixes[child] = std::mem::replace(&mut next[context * symbols + newest], child as ContextId);
            }
        }
        Self { symbols, extensions, suffixes, next }
    }

    pub fn len(&self) -> usize {
        self.suffixes.len()
    }

    pub fn symbols(&self) -> usize {
        self.symbols
    }

    /// The longest context that ends the history, once a symbol is added to it.
    #[inline]
    pub fn next(&self, context: ContextId, symbol: SymbolIndex) -> ContextId {
        if usize::from(symbol) < self.symbols {
            self.next[usize::from(context) * self.symbols + usize::from(symbol)]
        } else {
            ROOT
        }
    }

    /// The context without its oldest symbol.
    pub fn suffix(&self, context: ContextId) -> Option<ContextId> {
        (context != ROOT).then(|| self.suffixes[usize::from(context)])
    }

    /// The symbols of a context, newest first.
    pub fn spell(&self, mut context: ContextId) -> impl Iterator<Item = SymbolIndex> {
        std::iter::from_fn(move || {
            let (prefix, newest) = self.extensions[usize::from(context.checked_sub(1)?)];
            context = prefix;
            Some(newest)
        })
    }
}

impl From<Contexts> for SavedContexts {
    fn from(contexts: Contexts) -> Self {
        Self(contexts.symbols, contexts.extensions)
    }
}

impl TryFrom<SavedContexts> for Contexts {
    type Error = &'static str;

    fn try_from(SavedContexts(symbols, extensions): SavedContexts) -> Result<Self, Self::Error> {
        let is_sound = symbols <= MAX_SYMBOLS
            && extensions.len() <= MAX_CONTEXTS
            && extensions.is_sorted_by(|a, b| a < b)
            && (extensions.iter().enumerate())
                .all(|(index, &(prefix, newest))| usize::from(prefix) <= index && usize::from(newest) < symbols);
        if is_sound { Ok(Self::new(symbols, extensions)) } else { Err("its contexts do not form a tree") }
    }
}

impl SuffixTree {
    /// Learns from the keys' sequences laid end to end, each followed by one of the two marks that
    /// [`SymbolIndex`] describes. No context crosses a mark.
    ///
    /// Every single symbol is a context, however rare: the rare ones are often those that announce a match.
    pub fn learn(text: &[SymbolIndex], symbols: usize, growth: Growth) -> Self {
        let candidates = frequent_contexts(text, symbols, growth);
        // Beyond this, smoothing would drown the counts.
        let smoothing = growth.smoothing.min(0.5 / symbols.max(1) as f64);

        let mut is_kept = vec![false; candidates.len()];
        for (index, candidate) in candidates.iter().enumerate().rev() {
            if is_kept[index]
                || candidate.prefix == 0
                || candidate.differs_from(&candidates[candidate.suffix], smoothing)
            {
                [index, candidate.prefix, candidate.suffix].into_iter().for_each(|needed| is_kept[needed] = true);
            }
        }

        let mut ids = vec![ROOT; candidates.len()];
        let (mut extensions, mut probabilities) = (Vec::new(), Vec::new());
        for (index, mut candidate) in candidates.iter().enumerate().filter(|(index, _)| is_kept[*index]) {
            if index > 0 {
                extensions.push((ids[candidate.prefix], candidate.newest));
                ids[index] = extensions.len() as ContextId;
            }
            while candidate.total() == 0.0 && !std::ptr::eq(candidate, &candidates[0]) {
                candidate = &candidates[candidate.suffix];
            }
            let scale = (1.0 - symbols as f64 * smoothing) / candidate.total().max(1.0);
            probabilities
                .extend(candidate.followers[..symbols].iter().map(|&count| f64::from(count) * scale + smoothing));
        }
        Self { contexts: Contexts::new(symbols, extensions), probabilities }
    }

    /// The probability of each symbol after a context.
    pub fn distribution(&self, context: ContextId) -> &[f64] {
        &self.probabilities[usize::from(context) * self.contexts.symbols..][..self.contexts.symbols]
    }
}

impl FrequentContext {
    fn total(&self) -> f64 {
        self.followers.iter().sum::<u32>().into()
    }

    fn differs_from(&self, suffix: &Self, smoothing: f64) -> bool {
        let (total, suffix_total) = (self.total(), suffix.total());
        self.followers.iter().zip(&suffix.followers).filter(|(count, _)| **count > 0).any(|(&count, &in_suffix)| {
            let probability = f64::from(count) / total;
            let ratio = probability / (f64::from(in_suffix) / suffix_total);
            probability >= smoothing && ratio.max(ratio.recip()) >= SIGNIFICANT_RATIO
        })
    }
}

/// Counts one length at a time: the followers of the contexts of one length are the contexts of the next.
fn frequent_contexts(text: &[SymbolIndex], symbols: usize, growth: Growth) -> Vec<FrequentContext> {
    let candidate =
        |prefix, newest, suffix| FrequentContext { prefix, newest, suffix, followers: vec![0; symbols + 1] };
    let room = MAX_CONTEXTS.min(MAX_TABLE / growth.states.max(symbols).max(1));
    let events = text.iter().filter(|&&symbol| usize::from(symbol) < symbols).count();
    let mut least = ((growth.min_frequency * events as f64).ceil() as u32).max(1);

    let mut candidates = vec![candidate(0, 0, 0)];
    // The context of the current length that comes just before each place, if it is a candidate.
    let mut before = vec![0; text.len()];
    let (mut level, mut shorter_level, mut children) = (0..1, 0..0, Vec::<u32>::new());
    for length in 0.. {
        for (&context, &symbol) in before.iter().zip(text) {
            if let Some(count) =
                candidates.get_mut(context as usize).and_then(|c| c.followers.get_mut(usize::from(symbol)))
            {
                *count += 1;
            }
        }
        if length == growth.order || level.is_empty() {
            break;
        }
        if length > 0 {
            least = least_that_fits(&candidates[level.clone()], least, room.saturating_sub(candidates.len()));
        }
        let shorter_children = std::mem::replace(&mut children, vec![NONE; level.len() * symbols]);
        for prefix in level.clone() {
            for newest in 0..symbols {
                if length == 0 || candidates[prefix].followers[newest] >= least {
                    // The suffix is at least as frequent, and `least` never falls, so it is a candidate.
                    let suffix = match length {
                        0 => 0,
                        _ => shorter_children[(candidates[prefix].suffix - shorter_level.start) * symbols + newest],
                    };
                    children[(prefix - level.start) * symbols + newest] = candidates.len() as u32;
                    candidates.push(candidate(prefix, newest as SymbolIndex, suffix as usize));
                }
            }
        }
        let mut grown = NONE;
        for (context, &symbol) in before.iter_mut().zip(text) {
            let (prefix, symbol) = (std::mem::replace(context, grown), usize::from(symbol));
            let can_grow = prefix != NONE && symbol < symbols;
            grown = if can_grow { children[(prefix as usize - level.start) * symbols + symbol] } else { NONE };
        }
        (shorter_level, level) = (level.clone(), level.end..candidates.len());
    }
    candidates
}

/// The lowest count, from `least` up, that at most `room` extensions of these contexts reach.
fn least_that_fits(level: &[FrequentContext], least: u32, room: usize) -> u32 {
    let followers = level.iter().flat_map(|candidate| &candidate.followers);
    let mut counts: Vec<u32> = followers.copied().filter(|&count| count >= least).collect();
    if counts.len() <= room { least } else { *counts.select_nth_unstable_by(room, |a, b| b.cmp(a)).1 + 1 }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const GAP: SymbolIndex = 4;

    fn growth(order: usize, min_frequency: f64, smoothing: f64) -> Growth {
        Growth { order, min_frequency, smoothing, states: 1 }
    }

    fn spellings(tree: &SuffixTree) -> Vec<Vec<SymbolIndex>> {
        let oldest_first = |context| tree.contexts.spell(context).collect::<Vec<_>>().into_iter().rev().collect();
        (0..tree.contexts.len() as ContextId).map(oldest_first).collect()
    }

    #[test]
    fn memory_is_long_only_where_it_helps() {
        let tree = SuffixTree::learn(&[0, 0, 1, 2].repeat(50), 3, growth(3, 0.01, 0.0));
        assert_eq!(spellings(&tree), [&[][..], &[0], &[1], &[2], &[0, 0], &[2, 0]]);
        assert_eq!(tree.distribution(4), [0.0, 1.0, 0.0]);
    }

    #[test]
    fn contexts_do_not_cross_keys_and_an_ending_takes_its_share() {
        let tree = SuffixTree::learn(&[0, 1, 3, 2, 1, 2, GAP, 0, 1, GAP], 3, growth(2, 0.0, 0.0));
        assert_eq!(tree.distribution(2), [0.0, 0.0, 0.5]);
        assert!(!spellings(&tree).iter().any(|context| context[..] == [1, 2] || context[..] == [2, 0]));
    }

    proptest! {
        #[test]
        fn the_tree_agrees_with_counting_substrings(
            text in prop::collection::vec(prop_oneof![9 => 0..3_u16, 1 => 3..=GAP], 1..120),
            order in 1..5_usize,
            min_frequency in 0.0..0.1,
            smoothing in 0.0..0.05,
        ) {
            let tree = SuffixTree::learn(&text, 3, growth(order, min_frequency, smoothing));
            let spellings = spellings(&tree);
            let count = |word: &[SymbolIndex]| text.windows(word.len()).filter(|window| *window == word).count() as f64;
            let events = text.iter().filter(|&&symbol| symbol < 3).count() as f64;
            for (context, word) in spellings.iter().enumerate() {
                prop_assert!(word.len() <= 1 || (word.len() <= order && count(word) >= min_frequency * events));
                let followers = [0, 1, 2, 3].map(|symbol| count(&[&word[..], &[symbol]].concat()));
                let total: f64 = followers.iter().sum();
                for (probability, count) in tree.distribution(context as ContextId).iter().zip(followers) {
                    prop_assert!(total == 0.0 || (probability - (count / total * (1.0 - 3.0 * smoothing) + smoothing)).abs() < 1e-12);
                }
            }
            let mut context = ROOT;
            for end in 1..=text.len() {
                context = tree.contexts.next(context, text[end - 1]);
                let longest = spellings.iter().filter(|word| text[..end].ends_with(word)).max_by_key(|word| word.len());
                prop_assert_eq!(Some(&spellings[usize::from(context)]), longest);
            }
        }
    }
}
