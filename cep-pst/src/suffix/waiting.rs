//! Exact waiting times, by dynamic programming over pairs of automaton state and context.
//!
//! The chance that a match first ends `n` events after a pair is the sum, over symbols, of the symbol's
//! probability times the chance for `n - 1` at the pair that it leads to. No path is dropped.

use super::{
    cells::{CellId, StateContextPairs},
    contexts::{ROOT, SuffixTree, SymbolIndex},
};
use crate::transitions::Transitions;

/// The most transitions that the recursion holds, and the most probabilities that it returns.
const MAX_ENTRIES: usize = 1 << 24;
/// The most multiplications that it does.
const MAX_WORK: usize = 1 << 28;

/// For each cell, the chance that a match first ends at the next event, the one after, and so on up to a horizon.
#[derive(Debug)]
pub(crate) struct WaitingTimes {
    cells: usize,
    /// By wait and cell.
    probabilities: Vec<f64>,
}

impl WaitingTimes {
    /// Adds every reachable pair to `cells` and solves for them all, unless that is beyond the limits above.
    /// `minterms` holds the minterm of each symbol.
    pub fn solve(
        automaton: &Transitions,
        tree: &SuffixTree,
        minterms: &[u32],
        horizon: usize,
        cells: &mut StateContextPairs,
    ) -> Option<Self> {
        let (states, symbols) = (automaton.is_accepting.len(), minterms.len().max(1));
        let most_cells = (MAX_ENTRIES / symbols.max(horizon)).min(MAX_WORK / symbols / horizon);
        for state in 0..states {
            cells.insert(state as u32, ROOT, &tree.contexts);
        }

        // Slot 0 stands for a match, and slot `cell + 1` for going on from that cell.
        let mut slots: Vec<u32> = Vec::new();
        let mut cell = 0;
        while cell < cells.len() {
            if cells.len() > most_cells {
                return None;
            }
            let (state, context) = cells.pair(cell as CellId);
            let row = &automaton.next[state as usize * (automaton.next.len() / states)..];
            slots.extend(minterms.iter().enumerate().map(|(symbol, &minterm)| {
                let state = row[minterm as usize];
                let cell = cells.insert(state, tree.contexts.next(context, symbol as SymbolIndex), &tree.contexts);
                if automaton.is_accepting[state as usize] { 0 } else { cell + 1 }
            }));
            cell += 1;
        }

        let mut probabilities = Vec::with_capacity(horizon * cells.len());
        let mut one_sooner = vec![0.0; cells.len() + 1];
        one_sooner[0] = 1.0;
        for wait in 0..horizon {
            probabilities.extend((0..cells.len()).map(|cell| {
                let distribution = tree.distribution(cells.pair(cell as CellId).1);
                let slots = &slots[cell * minterms.len()..];
                distribution.iter().zip(slots).map(|(chance, &slot)| chance * one_sooner[slot as usize]).sum::<f64>()
            }));
            one_sooner[0] = 0.0;
            one_sooner[1..].copy_from_slice(&probabilities[wait * cells.len()..]);
        }
        Some(Self { cells: cells.len(), probabilities })
    }

    /// The chances of a wait of 1, 2 and so on.
    pub fn of(&self, cell: CellId) -> impl Iterator<Item = f64> {
        self.probabilities[cell as usize..].iter().step_by(self.cells).copied()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::suffix::contexts::{ContextId, Growth};

    /// Walks every path, finding each context afresh as the longest one that ends the history.
    fn enumerate(
        (automaton, tree, minterms): (&Transitions, &SuffixTree, &[u32]),
        state: u32,
        newest_first: &[SymbolIndex],
        chance: f64,
        waits: &mut [f64],
    ) {
        let [now, later @ ..] = waits else { return };
        let ends_history =
            |&context: &ContextId| newest_first.starts_with(&tree.contexts.spell(context).collect::<Vec<_>>());
        let context = (0..tree.contexts.len() as ContextId).rfind(ends_history).unwrap();
        for (symbol, probability) in tree.distribution(context).iter().enumerate() {
            let next = automaton.next[state as usize * 2 + minterms[symbol] as usize];
            if automaton.is_accepting[next as usize] {
                *now += chance * probability;
            } else {
                let history = [&[symbol as SymbolIndex], newest_first].concat();
                enumerate((automaton, tree, minterms), next, &history, chance * probability, later);
            }
        }
    }

    #[test]
    fn two_heads_in_a_row_follow_fibonacci() {
        let automaton = Transitions { next: vec![0, 1, 0, 2, 0, 2], is_accepting: vec![false, false, true] };
        let fair_coin = [0, 0, 1, 1, 0, 3, 1];
        let tree = SuffixTree::learn(&fair_coin, 2, Growth { order: 1, min_frequency: 0.0, smoothing: 0.0, states: 3 });
        let mut cells = StateContextPairs::new(3, &tree.contexts);
        let waits = WaitingTimes::solve(&automaton, &tree, &[0, 1], 5, &mut cells).unwrap();
        let from_start: Vec<_> = waits.of(cells.insert(0, ROOT, &tree.contexts)).collect();
        assert_eq!(from_start, [0.0, 1.0 / 4.0, 1.0 / 8.0, 2.0 / 16.0, 3.0 / 32.0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]
        #[test]
        fn the_recursion_equals_enumerating_paths(
            text in prop::collection::vec(prop_oneof![19 => 0..3_u16, 1 => Just(3)], 10..80),
            next in prop::collection::vec(0..4_u32, 8),
            order in 1..4_usize,
            smoothing in 0.0..0.05,
        ) {
            let automaton = Transitions { next, is_accepting: vec![false, false, false, true] };
            let tree = SuffixTree::learn(&text, 3, Growth { order, min_frequency: 0.03, smoothing, states: 4 });
            let (minterms, mut cells) = ([0, 1, 1], StateContextPairs::new(4, &tree.contexts));
            let solved = WaitingTimes::solve(&automaton, &tree, &minterms, 5, &mut cells).unwrap();
            for cell in 0..cells.len() as CellId {
                let ((state, context), mut expected) = (cells.pair(cell), [0.0; 5]);
                let history: Vec<_> = tree.contexts.spell(context).collect();
                enumerate((&automaton, &tree, &minterms), state, &history, 1.0, &mut expected);
                for (actual, expected) in solved.of(cell).zip(expected) {
                    prop_assert!((actual - expected).abs() < 1e-12, "{actual} against {expected}");
                }
            }
        }
    }
}
