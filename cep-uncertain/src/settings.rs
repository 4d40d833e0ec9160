//! How probabilities are computed.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use cep_automata::Rules;

use crate::{Network, UncertaintyError, chance::Solver};

/// A way to combine the chances of a match's constraints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Follows which readings each constraint depends on, through patterns on patterns too.
    #[default]
    Exact,
    /// The published method: constraints are taken as independent, and every event as sure to have
    /// happened, the reported matches of other patterns too.
    Cep2u,
}

/// The settings for uncertain rules. The defaults suit any rules without a `network` clause.
///
/// ```
/// # use cep_automata::Rules;
/// # use cep_uncertain::{Network, Uncertainty};
/// let rules = Rules::parse(r#"pattern Fire { match Smoke  network "fire.bif" }"#)?;
/// let bif = Network::of_pattern(&rules, "Fire")?.to_string();
/// // A host would pass `std::fs::read_to_string`.
/// let settings = Uncertainty::new().seed(7).load_networks(&rules, |_file| std::io::Result::Ok(bif.clone()))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Uncertainty {
    pub(crate) method: Method,
    pub(crate) solver: Solver,
    pub(crate) max_alternatives: usize,
    pub(crate) networks: BTreeMap<String, Arc<Network>>,
}

impl Default for Uncertainty {
    fn default() -> Self {
        let solver = Solver { seed: 0, samples: 10_000 };
        Self { method: Method::Exact, solver, max_alternatives: 100_000, networks: BTreeMap::new() }
    }
}

impl Uncertainty {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the method; [`Method::Exact`] by default.
    pub fn method(mut self, method: Method) -> Self {
        self.method = method;
        self
    }

    /// Seeds the sampling of probabilities that have no exact solution.
    pub fn seed(mut self, seed: u64) -> Self {
        self.solver.seed = seed;
        self
    }

    /// Sets how many samples such a probability takes, which is at least one. The default, 10,000, gives a standard
    /// error of 0.005 at most.
    pub fn samples(mut self, samples: u32) -> Self {
        self.solver.samples = samples.max(1);
        self
    }

    /// Bounds the possible partial matches that one key of a pattern may hold. 100,000 by default.
    pub fn max_alternatives(mut self, limit: usize) -> Self {
        self.max_alternatives = limit;
        self
    }

    /// Gives the network that `network "file"` stands for.
    pub fn network(mut self, file: &str, network: Network) -> Self {
        self.networks.insert(file.to_owned(), Arc::new(network));
        self
    }

    /// Gets the BIF text of each network that the rules name, and that has not been given, from `read`.
    ///
    /// # Errors
    ///
    /// If `read` fails, or gives something that is not a network.
    pub fn load_networks<E: Display>(
        mut self,
        rules: &Rules,
        mut read: impl FnMut(String) -> Result<String, E>,
    ) -> Result<Self, UncertaintyError> {
        for pattern in rules.patterns() {
            let Some(file) = pattern.network.as_deref().filter(|file| !self.networks.contains_key(*file)) else {
                continue;
            };
            let failed = |cause: &dyn Display| UncertaintyError::network_file(pattern, cause);
            let text = read(file.to_owned()).map_err(|error| failed(&error))?;
            self = self.network(file, text.parse::<Network>().map_err(|error| failed(&error))?);
        }
        Ok(self)
    }
}
