//! Exact inference by variable elimination, always taking the variable that makes the smallest table.

use std::collections::BTreeSet;

use super::{Network, NetworkError, table_size};

/// A function of some variables; the last one counts fastest.
struct Factor {
    variables: Vec<usize>,
    values: Vec<f64>,
}

/// The posterior of `query` and the probability of the evidence; none if that is impossible.
pub(super) fn posterior(
    network: &Network,
    query: usize,
    evidence: &[(usize, usize)],
) -> Result<Option<(Vec<f64>, f64)>, NetworkError> {
    let sizes: Vec<usize> = network.nodes.iter().map(|node| node.states.len()).collect();
    // Any other variable sums to 1 and can be left out.
    let mut hidden = with_ancestors(network, evidence.iter().map(|&(node, _)| node).chain([query]));
    let tables = hidden.iter().map(|&index| {
        let node = &network.nodes[index];
        Factor { variables: node.parents.iter().copied().chain([index]).collect(), values: node.table.clone() }
    });
    let mut factors: Vec<Factor> = tables.collect();
    for &(node, state) in evidence {
        let values = (0..sizes[node]).map(|other| f64::from(other == state)).collect();
        factors.push(Factor { variables: vec![node], values });
    }
    hidden.remove(&query);

    // Each product is rescaled, so that much evidence does not underflow and look impossible.
    let mut log_scale = 0.0;
    let mut product = |factors: Vec<Factor>| {
        factors.into_iter().try_fold(Factor { variables: Vec::new(), values: vec![1.0] }, |so_far, factor| {
            let mut product = so_far.times(&factor, &sizes)?;
            log_scale += product.normalise().ln();
            Ok::<_, NetworkError>(product)
        })
    };
    while let Some(variable) = cheapest(&hidden, &factors, &sizes) {
        hidden.remove(&variable);
        let (touched, rest) = factors.into_iter().partition(|factor| factor.variables.contains(&variable));
        factors = rest;
        factors.push(product(touched)?.without(variable, &sizes));
    }
    let joint = product(factors)?;
    Ok(log_scale.is_finite().then(|| (joint.values, log_scale.exp())))
}

fn with_ancestors(network: &Network, nodes: impl Iterator<Item = usize>) -> BTreeSet<usize> {
    let (mut found, mut open) = (BTreeSet::new(), nodes.collect::<Vec<_>>());
    while let Some(node) = open.pop() {
        if found.insert(node) {
            open.extend(&network.nodes[node].parents);
        }
    }
    found
}

fn cheapest(hidden: &BTreeSet<usize>, factors: &[Factor], sizes: &[usize]) -> Option<usize> {
    let mut neighbours = vec![BTreeSet::<usize>::new(); sizes.len()];
    for factor in factors {
        factor.variables.iter().for_each(|&variable| neighbours[variable].extend(&factor.variables));
    }
    let cost =
        |variable: usize| neighbours[variable].iter().fold(1_usize, |size, &other| size.saturating_mul(sizes[other]));
    hidden.iter().copied().min_by_key(|&variable| cost(variable))
}

impl Factor {
    /// How far the index moves when `variable` goes up by one; 0 if this does not depend on it.
    fn stride(&self, variable: usize, sizes: &[usize]) -> usize {
        let place = self.variables.iter().position(|&own| own == variable);
        place.map_or(0, |place| self.variables[place + 1..].iter().map(|&later| sizes[later]).product())
    }

    fn times(&self, other: &Self, sizes: &[usize]) -> Result<Self, NetworkError> {
        let mut variables = self.variables.clone();
        variables.extend(other.variables.iter().filter(|variable| !self.variables.contains(variable)));
        let len = table_size(variables.iter().map(|&variable| sizes[variable]))?;
        let digits: Vec<_> =
            variables.iter().map(|&v| (sizes[v], self.stride(v, sizes), other.stride(v, sizes))).collect();
        let value = |mut index: usize| {
            let (mut left, mut right) = (0, 0);
            for &(size, left_stride, right_stride) in digits.iter().rev() {
                left += index % size * left_stride;
                right += index % size * right_stride;
                index /= size;
            }
            self.values[left] * other.values[right]
        };
        Ok(Self { variables, values: (0..len).map(value).collect() })
    }

    /// Sums a variable out.
    fn without(mut self, variable: usize, sizes: &[usize]) -> Self {
        let (stride, size) = (self.stride(variable, sizes), sizes[variable]);
        let blocks = self.values.chunks(stride * size);
        let sums = blocks.flat_map(|block| (0..stride).map(move |offset| block[offset..].iter().step_by(stride).sum()));
        self.variables.retain(|&own| own != variable);
        Self { values: sums.collect(), variables: self.variables }
    }

    /// Scales the values to sum to 1, and gives what they summed to.
    fn normalise(&mut self) -> f64 {
        let total: f64 = self.values.iter().sum();
        if total > 0.0 {
            self.values.iter_mut().for_each(|value| *value /= total);
        }
        total
    }
}
