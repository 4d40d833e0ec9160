//! Fits the suffix tree and each cell's chance of a match to the first part of a recording.

use super::{
    calibration::Isotonic,
    cells::{CellId, StateContextPairs},
    contexts::{Growth, MAX_SYMBOLS, ROOT, SuffixTree, SymbolIndex},
    growing::Grown,
    tree::{LeafId, Tree},
    waiting::WaitingTimes,
};
use crate::{
    Horizon, Settings, Task,
    examples::{Examples, Outcome},
    threshold::ProbabilityGroup,
};

/// Stands for a pair of minterm and leaf that training never saw. It leads to the empty context.
pub(crate) const UNSEEN: SymbolIndex = SymbolIndex::MAX;

/// The recursion, or a shorter context, counts for as much as this many independent examples of a cell's own.
const WEIGHT_OF_PRIOR: f64 = 3.0;
/// The state alone counts for far less: leaves are made to differ from it.
const WEIGHT_OF_STATE: f64 = 0.1;

/// The first events of a recording, with the tree that was grown on them.
#[derive(Debug)]
pub(crate) struct Prefix {
    pub events: u32,
    /// What was known of each example after them.
    pub outcomes: Vec<Outcome>,
    pub grown: Grown,
    /// How many forecasts one match makes right, on average. So many examples are worth about one independent one.
    pub run: f64,
}

/// All of a model but its scaling and its intervals.
pub(crate) struct Fit {
    pub tree: Tree,
    /// The minterm and the leaf of each symbol.
    pub alphabet: Vec<(u32, LeafId)>,
    pub suffix_tree: SuffixTree,
    pub cells: StateContextPairs,
    /// The cell of every example, also those after the prefix.
    pub cell_of: Vec<CellId>,
    /// There if the exact recursion applies.
    pub waits: Option<WaitingTimes>,
    /// Each cell's chance of a match within the horizon.
    pub probabilities: Vec<f64>,
}

impl Fit {
    pub fn new(task: &Task, examples: &Examples, prefix: &Prefix, settings: &Settings) -> Self {
        let (tree, holders) = prefix.grown.tree.pruned(settings.leaves);
        let (alphabet, symbols) = spell(task, examples, prefix, &holders, tree.leaves());

        let mut text = Vec::with_capacity(symbols.len() + examples.lives.len());
        for life in &examples.lives {
            text.extend_from_slice(&symbols[examples.before(life, prefix.events)]);
            text.push(alphabet.len() as SymbolIndex + SymbolIndex::from(!life.has_ended_by(prefix.events)));
        }
        let growth = Growth {
            order: settings.order,
            min_frequency: settings.min_frequency,
            smoothing: settings.smoothing,
            states: task.states(),
        };
        let suffix_tree = SuffixTree::learn(&text, alphabet.len(), growth);

        let mut cells = StateContextPairs::new(task.states(), &suffix_tree.contexts);
        let mut cell_of = Vec::with_capacity(symbols.len());
        for life in &examples.lives {
            let mut context = ROOT;
            for (example, &symbol) in examples.all[life.range.clone()].iter().zip(&symbols[life.range.clone()]) {
                context = suffix_tree.contexts.next(context, symbol);
                cell_of.push(cells.insert(example.progress, context, &suffix_tree.contexts));
            }
        }
        let waits = match (task.transitions(), task.horizon()) {
            (Some(automaton), Horizon::Events(horizon)) => {
                let minterms: Vec<u32> = alphabet.iter().map(|&(minterm, _)| minterm).collect();
                WaitingTimes::solve(automaton, &suffix_tree, &minterms, horizon as usize, &mut cells)
            }
            _ => None,
        };

        let mut fit = Self { tree, alphabet, suffix_tree, cells, cell_of, waits, probabilities: Vec::new() };
        let observed = fit.tally(&prefix.outcomes, 0..examples.all.len());
        fit.probabilities = match &fit.waits {
            Some(waits) => calibrated(waits, observed, prefix.run),
            None => fit.backed_off(observed, prefix.run),
        };
        fit
    }

    /// The outcomes of the chosen examples, by cell.
    pub fn tally(&self, outcomes: &[Outcome], chosen: impl IntoIterator<Item = usize>) -> Vec<ProbabilityGroup> {
        let mut groups = vec![ProbabilityGroup::default(); self.cells.len()];
        for example in chosen {
            let [count, hits] = outcomes[example].counts();
            groups[self.cell_of[example] as usize] += ProbabilityGroup { count, hits, probability: 0.0 };
        }
        groups
    }

    /// Observed frequencies, each drawn towards that of the next shorter context.
    fn backed_off(&self, mut observed: Vec<ProbabilityGroup>, run: f64) -> Vec<f64> {
        for cell in (1..observed.len()).rev() {
            let own = observed[cell];
            observed[self.cells.parent(cell)] += own;
        }
        let mut probabilities = vec![toward(0.5, 1.0, observed[0])];
        for (cell, &group) in observed.iter().enumerate().skip(1) {
            let parent = self.cells.parent(cell);
            let weight = if self.cells.pair(parent as CellId).1 == ROOT { WEIGHT_OF_STATE } else { WEIGHT_OF_PRIOR };
            probabilities.push(toward(probabilities[parent], weight * run, group));
        }
        probabilities
    }
}

/// The symbols that the prefix holds, and the symbol of every example.
fn spell(
    task: &Task,
    examples: &Examples,
    prefix: &Prefix,
    holders: &[LeafId],
    leaves: usize,
) -> (Vec<(u32, LeafId)>, Vec<SymbolIndex>) {
    let pairs = || {
        (examples.all.iter().zip(&prefix.grown.leaves)).map(|(example, &leaf)| {
            (example, example.minterm as usize * leaves + usize::from(holders[usize::from(leaf)]))
        })
    };
    let mut counts = vec![0_u32; task.minterms() * leaves];
    pairs().for_each(|(example, pair)| counts[pair] += u32::from(example.place < prefix.events));
    let mut seen: Vec<usize> = (0..counts.len()).filter(|&pair| counts[pair] > 0).collect();
    seen.sort_by_key(|&pair| std::cmp::Reverse(counts[pair]));
    seen.truncate(MAX_SYMBOLS);

    let mut symbol_of = vec![UNSEEN; counts.len()];
    seen.iter().zip(0..).for_each(|(&pair, symbol)| symbol_of[pair] = symbol);
    let alphabet = seen.iter().map(|pair| ((pair / leaves) as u32, (pair % leaves) as LeafId)).collect();
    (alphabet, pairs().map(|(_, pair)| symbol_of[pair]).collect())
}

/// The recursion's probabilities, brought in line with what was observed: first all together, since symbols are not
/// quite a Markov chain and smoothing invents paths, and then each cell as far as it has evidence of its own.
fn calibrated(waits: &WaitingTimes, mut observed: Vec<ProbabilityGroup>, run: f64) -> Vec<f64> {
    observed.iter_mut().zip(0..).for_each(|(group, cell)| group.probability = waits.of(cell).sum());
    let curve = Isotonic::fit(observed.clone());
    observed.into_iter().map(|group| toward(curve.apply(group.probability), WEIGHT_OF_PRIOR * run, group)).collect()
}

/// A group's frequency, after adding `weight` imagined forecasts with the frequency `prior`.
fn toward(prior: f64, weight: f64, group: ProbabilityGroup) -> f64 {
    (group.hits + weight * prior) / (group.count + weight)
}
