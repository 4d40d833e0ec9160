//! The network of a rule: the default one, and what a network says about the rule's matches.
//!
//! A pattern with a choice can take different types in different matches, so there is one result
//! for each set of types that a match can take. All are computed when the network is attached.

use std::collections::BTreeSet;

use cep_automata::{
    Rules,
    automaton::{Pattern, StepId},
    syntax::did_you_mean,
};
use cep_core::Text;

use super::{Network, NetworkError, Node};
use crate::UncertaintyError;

/// The default table has a row for each combination of the types.
const MAX_TYPES: usize = 16;

/// The types that a pattern names. Sets of them have one bit each.
struct Types {
    names: Vec<Text>,
    of_step: Vec<u32>,
    absent: u32,
    /// Each set that some match can take.
    taken: BTreeSet<u32>,
}

impl Types {
    fn of(pattern: &Pattern) -> Result<Self, UncertaintyError> {
        let mut names: Vec<Text> = Vec::new();
        for name in pattern.guards().filter_map(|guard| guard.event_type.as_ref()) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        if names.len() > MAX_TYPES {
            let cause = format!("a network can cover {MAX_TYPES} event types, not {}; split the pattern", names.len());
            return Err(UncertaintyError::unsupported(pattern, cause));
        }
        let bit =
            |name: &Option<Text>| names.iter().position(|known| Some(known) == name.as_ref()).map_or(0, |i| 1 << i);
        let of_step: Vec<u32> = pattern.steps.iter().map(|step| bit(&step.guard.event_type)).collect();
        let absent = pattern.absences.iter().fold(0, |set, absence| set | bit(&absence.guard.event_type));

        let (mut seen, mut taken) = (BTreeSet::new(), BTreeSet::new());
        let mut open: Vec<_> = pattern.starts.iter().map(|link| (link.to, 0)).collect();
        while let Some((index, before)) = open.pop() {
            let position = &pattern.positions[index];
            let set = before | of_step[position.step];
            if seen.insert((index, set)) {
                taken.extend((!position.exits.is_empty()).then_some(set));
                open.extend(position.links.iter().map(|link| (link.to, set)));
            }
        }
        Ok(Self { names, of_step, absent, taken })
    }

    /// What a match says of a type. One that is both taken and absent did occur.
    fn evidence(&self, taken: u32) -> impl Iterator<Item = (usize, bool)> {
        let known = (0..self.names.len()).filter(move |index| (taken | self.absent) >> index & 1 == 1);
        known.map(move |index| (index, taken >> index & 1 == 1))
    }
}

impl Network {
    /// The default network of a pattern, whose result is 1: the place to start from.
    ///
    /// It has a true/false node for each type that the pattern names, and one for the pattern,
    /// which is true exactly when they are as a match needs them.
    ///
    /// ```
    /// # use cep_automata::Rules;
    /// # use cep_uncertain::Network;
    /// let rules = Rules::parse("pattern Dry { match Heat then no Rain for 1h }")?;
    /// let network = Network::of_pattern(&rules, "Dry")?;
    /// assert!(network.to_string().contains("(true, false) 1.0, 0.0;"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such pattern, or it names more than 16 types.
    pub fn of_pattern(rules: &Rules, pattern: &str) -> Result<Self, UncertaintyError> {
        let pattern = rules.pattern(pattern).ok_or_else(|| UncertaintyError::UnknownPattern {
            name: pattern.to_owned(),
            suggestion: did_you_mean(pattern, rules.pattern_names()).map(str::to_owned),
        })?;
        let types = Types::of(pattern)?;
        let count = types.names.len();
        let node = |name: &Text, parents, table| Node {
            name: name.to_string(),
            states: vec!["true".into(), "false".into()],
            parents,
            table,
        };
        let table = (0..1_u32 << count).flat_map(|row| {
            let is_true = |index: usize| row >> (count - 1 - index) & 1 == 0;
            let fits = |&taken: &u32| types.evidence(taken).all(|(index, truth)| is_true(index) == truth);
            if types.taken.iter().any(fits) { [1.0, 0.0] } else { [0.0, 1.0] }
        });
        let causes = types.names.iter().map(|name| node(name, Vec::new(), vec![0.5, 0.5]));
        let nodes = causes.chain([node(&pattern.name, (0..count).collect(), table.collect())]).collect();
        Ok(Self { name: pattern.name.to_string(), nodes })
    }
}

/// The chance that a rule is right when it matches.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reliability {
    types_of_step: Vec<u32>,
    /// For each set of types taken, in order. Empty without a network.
    results: Vec<(u32, f64)>,
}

impl Reliability {
    /// Runs the inference.
    pub fn new(pattern: &Pattern, network: &Network) -> Result<Self, UncertaintyError> {
        let types = Types::of(pattern)?;
        let infer = |&taken: &u32| {
            types.names.iter().try_for_each(|name| network.index_of(name).map(drop))?;
            let said = types.evidence(taken).map(|(i, truth)| (&*types.names[i], if truth { "true" } else { "false" }));
            let posterior = network.posterior(&pattern.name, &said.collect::<Vec<_>>())?;
            let true_state = network.nodes[network.index_of(&pattern.name)?].state("true")?;
            Ok((taken, posterior.states[true_state].1))
        };
        let results = types.taken.iter().map(infer).collect::<Result<_, NetworkError>>();
        let results = results.map_err(|cause| UncertaintyError::network(pattern, cause))?;
        Ok(Self { types_of_step: types.of_step, results })
    }

    /// The result for a match whose events these steps took.
    #[inline]
    pub fn of(&self, steps: impl Iterator<Item = StepId>) -> f64 {
        match self.results[..] {
            [] => 1.0,
            [(_, only)] => only,
            _ => {
                let taken = steps.fold(0, |set, step| set | self.types_of_step[step]);
                self.results.binary_search_by_key(&taken, |&(set, _)| set).map_or(1.0, |index| self.results[index].1)
            }
        }
    }

    /// Whether the result depends on which types a match took.
    pub fn varies(&self) -> bool {
        self.results.len() > 1
    }
}
