//! What a model looks up at run time: from a row to a symbol, to a context, to a forecast.

use serde::{Deserialize, Serialize};

use super::{
    Leaves,
    calibration::Scaling,
    cells::CellId,
    contexts::{ContextId, Contexts, SymbolIndex},
    fitting::{Fit, UNSEEN},
    tree::{LeafId, Tree},
    words,
};
use crate::{
    Eta, Task,
    eta::{Bins, Outlook},
    examples::Examples,
    predictor::{Input, Predictor},
};

/// A cell's own waits outweigh what it backs off to once it has seen this many.
const WAITS_TO_TRUST: f64 = 10.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ForecastTable {
    /// The length of a feature row.
    width: usize,
    tree: Tree,
    /// By minterm and leaf.
    symbols: Vec<SymbolIndex>,
    /// The minterm and the leaf of each symbol.
    alphabet: Vec<(u32, LeafId)>,
    pub contexts: Contexts,
    /// By state and context.
    directory: Vec<CellId>,
    outlooks: Vec<Outlook>,
    /// Whether the exact recursion filled it.
    pub is_exact: bool,
    /// For each leaf, the training events that fell in it and those of them that a match followed.
    evidence: Vec<[u64; 2]>,
}

/// A row of weights for each cell.
struct Histograms {
    bins: usize,
    weights: Vec<f64>,
}

impl ForecastTable {
    pub fn new(task: &Task, examples: &Examples, fit: Fit, scaling: Scaling, evidence: Vec<[u64; 2]>) -> Self {
        let outlooks = (fit.probabilities.iter().zip(etas(examples, &fit)))
            .map(|(&probability, eta)| Outlook { probability: scaling.apply(probability), eta })
            .collect();
        let mut symbols = vec![UNSEEN; task.minterms() * fit.tree.leaves()];
        for (&(minterm, leaf), symbol) in fit.alphabet.iter().zip(0..) {
            symbols[minterm as usize * fit.tree.leaves() + usize::from(leaf)] = symbol;
        }
        let Fit { tree, alphabet, suffix_tree, cells, waits, .. } = fit;
        let (directory, contexts) = (cells.directory(&suffix_tree.contexts), suffix_tree.contexts);
        let width = task.layout().width();
        Self { width, tree, symbols, alphabet, contexts, directory, outlooks, is_exact: waits.is_some(), evidence }
    }

    pub fn blank(task: &Task) -> Self {
        Self {
            width: task.layout().width(),
            tree: Tree::new(Vec::new()),
            symbols: Vec::new(),
            alphabet: Vec::new(),
            contexts: Contexts::new(0, Vec::new()),
            directory: Vec::new(),
            outlooks: vec![Outlook::default()],
            is_exact: false,
            evidence: vec![[0; 2]],
        }
    }
}

impl Predictor for ForecastTable {
    fn predict(&self, context: &mut ContextId, Input { minterm, state, row }: Input<'_>) -> Outlook {
        let pair = minterm as usize * self.tree.leaves() + usize::from(self.tree.leaf(row));
        *context = self.contexts.next(*context, self.symbols.get(pair).copied().unwrap_or(UNSEEN));
        let cell = self.directory.get(state as usize * self.contexts.len() + usize::from(*context));
        self.outlooks[cell.map_or(0, |&cell| cell as usize)]
    }

    fn gains(&self) -> Vec<(usize, f64)> {
        self.leaves().gains()
    }

    fn contributions(&self, row: &[f32]) -> Vec<(usize, f64)> {
        self.leaves().contributions(row)
    }

    fn describe(&self, task: &Task, context: ContextId) -> Vec<String> {
        words::context(task, &self.tree, self.contexts.spell(context).map(|symbol| self.alphabet[usize::from(symbol)]))
    }

    fn leaves(&self) -> Leaves<'_> {
        Leaves { tree: &self.tree, evidence: &self.evidence }
    }

    fn fits(&self, task: &Task) -> bool {
        let (leaves, width) = (self.tree.leaves(), task.layout().width());
        self.width == width
            && self.leaves().fits(width)
            && self.alphabet.len() == self.contexts.symbols()
            && (self.alphabet.iter())
                .all(|&(minterm, leaf)| (minterm as usize) < task.minterms() && usize::from(leaf) < leaves)
            && self.directory.iter().chain(&[0]).all(|&cell| (cell as usize) < self.outlooks.len())
            && self.outlooks.iter().all(|outlook| (0.0..=1.0).contains(&outlook.probability))
    }
}

/// Each cell's intervals: from its own waits, and where those are few, from the recursion or else a shorter context.
fn etas(examples: &Examples, fit: &Fit) -> Vec<Eta> {
    let hits = || examples.all.iter().zip(&fit.cell_of).filter_map(|(example, &cell)| Some((example.wait?, cell)));
    let event_bins = Bins::of(hits().map(|(wait, _)| wait.events.into()).collect());
    let time_bins = Bins::of(hits().map(|(wait, _)| wait.time.as_nanos()).collect());

    let mut events = Histograms::new(fit.cells.len(), &event_bins);
    let mut times = Histograms::new(fit.cells.len(), &time_bins);
    let mut time_given_events = Histograms::new(event_bins.len(), &time_bins);
    for (wait, cell) in hits() {
        let (in_events, in_time) = (event_bins.index(wait.events.into()), time_bins.index(wait.time.as_nanos()));
        events.row(cell as usize)[in_events] += 1.0;
        times.row(cell as usize)[in_time] += 1.0;
        time_given_events.row(in_events)[in_time] += 1.0;
    }
    (0..event_bins.len()).for_each(|bin| normalise(time_given_events.row(bin)));

    if fit.waits.is_none() {
        for histograms in [&mut events, &mut times] {
            for cell in (1..fit.cells.len()).rev() {
                let own = histograms.row(cell).to_vec();
                add(histograms.row(fit.cells.parent(cell)), 1.0, &own);
            }
        }
    }
    (0..fit.cells.len())
        .map(|cell| {
            let parent = fit.cells.parent(cell);
            let (mut event_prior, mut time_prior) = (events.row(parent).to_vec(), times.row(parent).to_vec());
            if let Some(waits) = &fit.waits {
                event_prior.fill(0.0);
                (1..)
                    .zip(waits.of(cell as CellId))
                    .for_each(|(wait, chance)| event_prior[event_bins.index(wait)] += chance);
                time_prior.fill(0.0);
                (event_prior.iter().enumerate())
                    .for_each(|(bin, &chance)| add(&mut time_prior, chance, time_given_events.row(bin)));
            }
            let interval = |own: &mut [f64], mut prior: Vec<f64>, bins: &Bins| {
                normalise(&mut prior);
                add(own, WAITS_TO_TRUST, &prior);
                bins.shortest_interval(own)
            };
            let in_events = interval(events.row(cell), event_prior, &event_bins);
            Eta::new(in_events, interval(times.row(cell), time_prior, &time_bins))
        })
        .collect()
}

impl Histograms {
    fn new(rows: usize, bins: &Bins) -> Self {
        Self { bins: bins.len(), weights: vec![0.0; rows * bins.len()] }
    }

    fn row(&mut self, row: usize) -> &mut [f64] {
        &mut self.weights[row * self.bins..][..self.bins]
    }
}

fn add(weights: &mut [f64], factor: f64, more: &[f64]) {
    weights.iter_mut().zip(more).for_each(|(weight, more)| *weight += factor * more);
}

/// Scales weights to a sum of 1. If all are zero, they become equal.
fn normalise(weights: &mut [f64]) {
    let (sum, count) = (weights.iter().sum::<f64>(), weights.len() as f64);
    weights.iter_mut().for_each(|weight| *weight = if sum > 0.0 { *weight / sum } else { 1.0 / count });
}
