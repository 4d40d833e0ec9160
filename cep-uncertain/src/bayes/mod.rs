//! Discrete Bayesian networks: their text form, exact inference, and what they say about a rule.

mod bif;
mod elimination;
mod rule;

use std::{fmt, str::FromStr};

use cep_automata::syntax::did_you_mean;
pub(crate) use rule::Reliability;

use crate::NetworkError;

/// A discrete Bayesian network. It is read from and displayed as BIF.
///
/// ```
/// # use cep_uncertain::Network;
/// let network: Network = "
///     variable Rain { type discrete [ 2 ] { yes, no }; }
///     variable Wet  { type discrete [ 2 ] { yes, no }; }
///     probability ( Rain ) { table 0.2, 0.8; }
///     probability ( Wet | Rain ) { (yes) 0.9, 0.1; (no) 0.1, 0.9; }"
///     .parse()?;
/// let rain = network.posterior("Rain", &[("Wet", "yes")])?;
/// assert!((rain.probability("yes").unwrap() - 0.18 / 0.26).abs() < 1e-12);
/// # Ok::<(), cep_uncertain::NetworkError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    name: String,
    nodes: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq)]
struct Node {
    name: String,
    states: Vec<String>,
    parents: Vec<usize>,
    /// One row for each combination of the parents' states, the last parent counting fastest.
    table: Vec<f64>,
}

/// The distribution of one variable, given some evidence.
#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    states: Vec<(String, f64)>,
    evidence_probability: f64,
}

/// The most entries in one table, which then takes 128 MB.
const MAX_TABLE: usize = 1 << 24;

/// The size of a table over variables with these numbers of states.
fn table_size(state_counts: impl Iterator<Item = usize>) -> Result<usize, NetworkError> {
    let entries: f64 = state_counts.map(|count| count as f64).product();
    if entries > MAX_TABLE as f64 {
        Err(NetworkError::TooLarge { entries, limit: MAX_TABLE })
    } else {
        Ok(entries as usize)
    }
}

impl Network {
    /// The names of its variables, in the order written.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|node| node.name.as_str())
    }

    /// The exact distribution of `variable`, given pairs of a variable and its observed state.
    ///
    /// # Errors
    ///
    /// If a variable or a state is unknown, the evidence is impossible, or the network is too tangled.
    pub fn posterior(&self, variable: &str, evidence: &[(&str, &str)]) -> Result<Posterior, NetworkError> {
        let query = self.index_of(variable)?;
        let observe = |&(name, state): &(&str, &str)| {
            let node = self.index_of(name)?;
            Ok((node, self.nodes[node].state(state)?))
        };
        let observed = evidence.iter().map(observe).collect::<Result<Vec<_>, NetworkError>>()?;
        let Some((probabilities, evidence_probability)) = elimination::posterior(self, query, &observed)? else {
            let pairs = evidence.iter().map(|(name, state)| format!("{name}={state}"));
            return Err(NetworkError::ImpossibleEvidence(pairs.collect()));
        };
        let states = self.nodes[query].states.iter().cloned().zip(probabilities).collect();
        Ok(Posterior { states, evidence_probability })
    }

    fn index_of(&self, name: &str) -> Result<usize, NetworkError> {
        self.variables().position(|known| known == name).ok_or_else(|| {
            let suggestion = did_you_mean(name, self.variables()).map(str::to_owned);
            NetworkError::UnknownVariable { name: name.to_owned(), suggestion }
        })
    }
}

impl Node {
    /// A state by its exact name, or else by its name in another case: tools disagree on `TRUE`.
    fn state(&self, name: &str) -> Result<usize, NetworkError> {
        let exact = self.states.iter().position(|state| state == name);
        exact.or_else(|| self.states.iter().position(|state| state.eq_ignore_ascii_case(name))).ok_or_else(|| {
            NetworkError::UnknownState { variable: self.name.clone(), state: name.into(), states: self.states.clone() }
        })
    }
}

impl FromStr for Network {
    type Err = NetworkError;

    fn from_str(text: &str) -> Result<Self, NetworkError> {
        bif::read(text)
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bif::write(self, f)
    }
}

impl Posterior {
    /// Each state and its probability, in the order declared.
    pub fn states(&self) -> impl Iterator<Item = (&str, f64)> {
        self.states.iter().map(|(state, probability)| (state.as_str(), *probability))
    }

    /// The probability of one state, if there is such a state.
    pub fn probability(&self, state: &str) -> Option<f64> {
        self.states().find(|(known, _)| *known == state).map(|(_, probability)| probability)
    }

    /// The probability of the evidence itself.
    pub fn evidence_probability(&self) -> f64 {
        self.evidence_probability
    }
}
