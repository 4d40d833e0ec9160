//! `complement(P)`: determinise over minterms, swap accepting states, minimise (Moore), and read the result
//! as a position automaton with a position for each pair of a state and a class of events that leads into it.

use std::collections::BTreeMap;

use cep_core::expr::{Expr, Op};

use super::{form::Graph, glushkov::SizeLimits};
use crate::{
    automaton::{AbsenceSet, Link, Position, PositionId, Selection, StepId, set_bits},
    dfa::{Minterms, SizeError},
    numbering::Numbering,
};

const MAX_STATES: usize = 1024;
pub(super) const MAX_MINTERMS: usize = 256;
/// How many links determinising may follow, for each link that an automaton may have.
const WORK_PER_LINK: usize = 16;

/// Why a complement cannot be built.
#[derive(Debug, thiserror::Error)]
pub(super) enum ComplementError {
    #[error("this complement is too large: {0}")]
    Alphabet(#[from] SizeError),
    #[error("this complement needs more than {MAX_STATES} states, which is the limit for a complement")]
    States,
    #[error("this complement is too large to work out within the limit `max_links`, which is {0}")]
    Work(usize),
}

/// A complete DFA whose start is state 0.
struct CompleteDfa {
    /// For each state, its successor on each minterm.
    rows: Vec<Vec<usize>>,
    is_accepting: Vec<bool>,
}

/// The complement of a graph whose steps have these conditions, and the conditions of its own steps.
/// The steps of both count from `first_step`.
pub(super) fn complement(
    graph: &Graph,
    conditions: &[Expr],
    first_step: StepId,
    limits: SizeLimits,
) -> Result<(Graph, Vec<Expr>), ComplementError> {
    let mut distinct = Numbering::default();
    let bits: Vec<usize> = conditions.iter().map(|condition| distinct.number(condition)).collect();
    let minterms = Minterms::new(&distinct.items, MAX_MINTERMS)?;
    let bit_of = |position: PositionId| bits[graph.positions[position].step - first_step];
    let table = CompleteDfa::rejecting(graph, &minterms, bit_of, limits)?.minimised();

    let mut entrances = Numbering::default();
    let links: Vec<Vec<Link>> = (table.rows.iter())
        .map(|row| {
            let mut classes = BTreeMap::<usize, Vec<usize>>::new();
            row.iter().enumerate().for_each(|(minterm, &to)| classes.entry(to).or_default().push(minterm));
            let link = |to| Link { to, selection: Selection::Strict, absences: AbsenceSet::EMPTY };
            classes.into_iter().map(|entrance| link(entrances.number(&entrance))).collect()
        })
        .collect();
    if entrances.items.iter().map(|(state, _)| links[*state].len()).sum::<usize>() > limits.links {
        return Err(ComplementError::Work(limits.links));
    }
    // Until dead positions are gone, each stands for a step of its own.
    let positions = entrances.items.iter().enumerate().map(|(step, &(state, _))| Position {
        step,
        links: links[state].clone(),
        exits: Vec::from_iter(table.is_accepting[state].then_some(AbsenceSet::EMPTY)),
    });
    let mut result =
        Graph { positions: positions.collect(), starts: links[0].clone(), accepts_empty: table.is_accepting[0] }
            .trimmed();
    let mut classes = Numbering::default();
    for position in &mut result.positions {
        position.step = first_step + classes.number(&&entrances.items[position.step].1);
    }
    Ok((result, classes.items.iter().map(|class| condition_for(class, &minterms)).collect()))
}

impl CompleteDfa {
    /// Accepts the lists of events that the graph does not.
    fn rejecting(
        graph: &Graph,
        minterms: &Minterms,
        bit_of: impl Fn(PositionId) -> usize,
        limits: SizeLimits,
    ) -> Result<Self, ComplementError> {
        // A state is the positions that may take the next event, and whether the graph accepts here.
        let mut states = Numbering::default();
        states.number(&(graph.starts.iter().map(|link| link.to).collect::<Vec<_>>(), graph.accepts_empty));
        let (mut rows, mut work) = (Vec::new(), 0);
        while let Some((candidates, _)) = states.items.get(rows.len()).cloned() {
            let mut row = Vec::new();
            for mask in (0..minterms.len()).map(|minterm| minterms.mask(minterm)) {
                let entered =
                    candidates.iter().filter(|&&at| mask >> bit_of(at) & 1 == 1).map(|&at| &graph.positions[at]);
                let mut next: Vec<_> = entered.clone().flat_map(|at| &at.links).map(|link| link.to).collect();
                work += candidates.len() + next.len();
                next.sort_unstable();
                next.dedup();
                row.push(states.number(&(next, entered.clone().any(|at| !at.exits.is_empty()))));
                if states.items.len() > MAX_STATES {
                    return Err(ComplementError::States);
                } else if work > limits.links.saturating_mul(WORK_PER_LINK) {
                    return Err(ComplementError::Work(limits.links));
                }
            }
            rows.push(row);
        }
        Ok(Self { rows, is_accepting: states.items.iter().map(|(_, graph_accepts)| !graph_accepts).collect() })
    }

    fn minimised(self) -> Self {
        let mut block = vec![0; self.rows.len()];
        loop {
            let mut signatures = Numbering::default();
            let refined: Vec<usize> = (self.rows.iter().zip(&self.is_accepting))
                .map(|(row, &accepts)| {
                    signatures.number(&(row.iter().map(|&to| block[to]).collect::<Vec<_>>(), accepts))
                })
                .collect();
            if refined == block {
                let (rows, is_accepting) = signatures.items.into_iter().unzip();
                return Self { rows, is_accepting };
            }
            block = refined;
        }
    }
}

/// A short condition that is true in just these minterms: a greedy cover by conjunctions.
fn condition_for(class: &[usize], minterms: &Minterms) -> Expr {
    let outside: Vec<u64> = (0..minterms.len()).filter(|id| !class.contains(id)).map(|id| minterms.mask(id)).collect();
    // Each conjunction is a mask, and the bits of it that matter.
    let mut cover: Vec<(u64, u64)> = Vec::new();
    for mask in class.iter().map(|&id| minterms.mask(id)) {
        if cover.iter().any(|(other, matter)| (mask ^ other) & matter == 0) {
            continue;
        }
        let mut matter: u64 = (1 << minterms.conditions().len()) - 1;
        // Negations go first, as they read worse.
        for bit in set_bits(matter & !mask).chain(set_bits(mask)) {
            if outside.iter().all(|other| (mask ^ other) & matter & !(1 << bit) != 0) {
                matter &= !(1 << bit);
            }
        }
        cover.push((mask, matter));
    }
    let conjunctions = cover.into_iter().map(|(mask, matter)| {
        Expr::all(set_bits(matter).map(|bit| match minterms.conditions()[bit].clone() {
            condition if mask >> bit & 1 == 1 => condition,
            condition => Expr::Apply(Op::Not, [Expr::Apply(Op::IsTrue, [condition].into())].into()),
        }))
    });
    <[Expr; 1]>::try_from(conjunctions.collect::<Vec<_>>())
        .map_or_else(|all| Expr::Apply(Op::Or, all.into()), |[only]| only)
}
