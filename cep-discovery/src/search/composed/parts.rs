//! Separation: smaller searches for types and patterns or for each attribute, and the merging of their answers.
//!
//! A mixed query can be frequent only if what it says in each part's vocabulary is, that is, only if that
//! generalises one of the part's strictest queries. Merging builds the mixed queries and matches only those.

use foldhash::HashMap;

use crate::{
    Design, Separation,
    budget::{Budget, Lease, Pulse, Searched},
    search::Vocabulary,
    shape::QueryGrid,
};

/// The vocabularies to search on their own; none if that would be the whole.
pub(super) fn split(whole: &Vocabulary, design: Design) -> Vec<Vocabulary> {
    let width = whole.variables.len();
    let domains = match design.attributes {
        Separation::Unified => std::iter::once(0..width).collect::<Vec<_>>(),
        Separation::Separated => (0..width).map(|attribute| attribute..attribute + 1).collect(),
    };
    let mut parts = Vec::new();
    for domain in domains {
        let (mut types, mut patterns) = (Vocabulary::empty(width), Vocabulary::empty(width));
        types.constants[domain.clone()].clone_from_slice(&whole.constants[domain.clone()]);
        patterns.variables[domain.clone()].copy_from_slice(&whole.variables[domain]);
        match design.types {
            Separation::Unified => parts.push(Vocabulary { constants: types.constants, variables: patterns.variables }),
            Separation::Separated => parts.extend([types, patterns]),
        }
    }
    parts.retain(|part| !part.is_empty());
    if parts.len() > 1 { parts } else { Vec::new() }
}

/// The answer for one vocabulary.
pub(super) struct PartialAnswer<'a> {
    vocabulary: Vocabulary,
    strictest: Vec<QueryGrid>,
    verdicts: HashMap<QueryGrid, bool>,
    memory: Lease<'a>,
}

impl<'a> PartialAnswer<'a> {
    pub fn new(vocabulary: Vocabulary, strictest: Vec<QueryGrid>, budget: &'a Budget) -> Searched<Self> {
        let mut memory = Lease::new(budget);
        memory.grow(strictest.iter().map(QueryGrid::bytes).sum())?;
        Ok(Self { vocabulary, strictest, verdicts: HashMap::default(), memory })
    }

    fn is_frequent(&mut self, query: QueryGrid, pulse: &mut Pulse) -> Searched<bool> {
        if let Some(&verdict) = self.verdicts.get(&query) {
            return Ok(verdict);
        }
        let mut verdict = query.len() == 0;
        for strictest in &self.strictest {
            verdict = verdict || query.generalises(strictest, pulse)?;
        }
        self.memory.grow(query.bytes())?;
        self.verdicts.insert(query, verdict);
        Ok(verdict)
    }
}

/// Whether `query` is frequent, if the parts' answers settle that.
pub(super) fn deduce(parts: &mut [PartialAnswer], query: &QueryGrid, pulse: &mut Pulse) -> Searched<Option<bool>> {
    for part in parts {
        let share = query.project(|_, attribute, term| part.vocabulary.allows(attribute, term));
        let is_whole = share == *query;
        let is_frequent = part.is_frequent(share, pulse)?;
        if is_whole || !is_frequent {
            return Ok(Some(is_frequent));
        }
    }
    Ok(None)
}
