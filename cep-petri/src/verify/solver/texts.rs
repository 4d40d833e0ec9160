//! Finds texts that are the same or differ, and that pass or fail tests.

use std::{cell::RefCell, collections::BTreeMap};

use cep_core::{Text, expr::Expr};
use foldhash::{HashMap, HashSet};
use petgraph::unionfind::UnionFind;

use super::languages::{self, Examples};

/// A variable that holds a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TextVar(pub(super) usize);

/// An atom, and whether it holds.
#[derive(Clone, Copy)]
pub enum TextClaim {
    Same(TextVar, TextVar, bool),
    Passes(TextVar, usize, bool),
}

pub struct TextFailure {
    /// The places of those that could not be met together.
    pub claims: Vec<usize>,
    pub is_proof: bool,
}

/// Some tests, each with whether it must be passed.
type Demands = Vec<(usize, bool)>;

#[derive(Default)]
pub struct TextTheory {
    /// Each variable's preferred text, and whether it can have no other.
    variables: Vec<(Text, bool)>,
    constants: HashMap<Text, TextVar>,
    tests: Vec<Expr>,
    test_numbers: HashMap<Expr, usize>,
    results: RefCell<HashMap<(Text, usize), bool>>,
    /// With how many were asked for.
    examples: RefCell<HashMap<Demands, (usize, Examples)>>,
}

/// The variables that must be the same.
#[derive(Default)]
struct Class {
    members: Vec<usize>,
    demands: Demands,
    /// A member of each class that it must differ from.
    unlike: Vec<usize>,
    /// The places of the claims that make it and its demands.
    claims: Vec<usize>,
    /// And of those that set it apart.
    differences: Vec<usize>,
}

impl TextTheory {
    pub fn variable(&mut self, preferred: Text) -> TextVar {
        self.variables.push((preferred, false));
        TextVar(self.variables.len() - 1)
    }

    pub fn constant(&mut self, text: &Text) -> TextVar {
        *self.constants.entry(text.clone()).or_insert_with(|| {
            self.variables.push((text.clone(), true));
            TextVar(self.variables.len() - 1)
        })
    }

    pub fn fixed(&self, var: TextVar) -> Option<&Text> {
        let (text, is_fixed) = &self.variables[var.0];
        is_fixed.then_some(text)
    }

    pub fn preferred(&self) -> impl Iterator<Item = Text> {
        self.variables.iter().map(|(text, _)| text.clone())
    }

    pub fn test(&mut self, test: &Expr) -> usize {
        *self.test_numbers.entry(test.clone()).or_insert_with(|| {
            self.tests.push(test.clone());
            self.tests.len() - 1
        })
    }

    pub fn passes(&self, text: &Text, test: usize) -> bool {
        let mut results = self.results.borrow_mut();
        *results.entry((text.clone(), test)).or_insert_with(|| languages::passes(text, &self.tests[test]))
    }

    /// Changes `texts` so that all the claims hold, and adds the size of that job to `work`.
    pub fn solve(&self, claims: &[TextClaim], texts: &mut [Text], work: &mut u64) -> Result<(), TextFailure> {
        let is_met = |claim: &TextClaim| match *claim {
            TextClaim::Same(one, other, holds) => (texts[one.0] == texts[other.0]) == holds,
            TextClaim::Passes(text, test, holds) => self.passes(&texts[text.0], test) == holds,
        };
        if claims.iter().all(is_met) {
            return Ok(());
        }
        *work += (claims.len() + texts.len()) as u64;
        let mut classes = self.classes(claims)?;
        let fixed = |class: &Class| class.members.iter().find_map(|&var| self.fixed(TextVar(var)));
        classes.sort_by_key(|class| fixed(class).is_none());
        let mut chosen: Vec<Option<Text>> = vec![None; texts.len()];
        let mut used = HashSet::default();
        for class in &classes {
            let fits = |text: &Text| class.demands.iter().all(|&(test, holds)| self.passes(text, test) == holds);
            let is_free = |text: &Text| class.unlike.iter().all(|&var| chosen[var].as_ref() != Some(text));
            let refuted = || TextFailure { claims: class.claims.clone(), is_proof: true };
            let mut preferred = class.members.iter().map(|&var| &self.variables[var].0);
            let text = match fixed(class) {
                Some(text) => Some(text.clone()).filter(fits).ok_or_else(refuted)?,
                None if let Some(text) = preferred.find(|text| fits(text) && is_free(text)) => text.clone(),
                None => {
                    let rivals = classes.iter().filter(|other| other.demands == class.demands).count();
                    let examples = self.examples(&class.demands, rivals + class.unlike.len().min(64), work);
                    let mut free = examples.ok_or_else(refuted)?.into_iter().filter(is_free);
                    let text = free.clone().find(|text| !used.contains(text)).or_else(|| free.next());
                    let claims = || [&class.claims[..], &class.differences].concat();
                    text.ok_or_else(|| TextFailure { claims: claims(), is_proof: false })?
                }
            };
            class.members.iter().for_each(|&var| chosen[var] = Some(text.clone()));
            used.insert(text);
        }
        texts.iter_mut().zip(chosen).for_each(|(text, chosen)| *text = chosen.unwrap_or_default());
        Ok(())
    }

    /// Fails if a class must differ from itself, or holds two constants.
    fn classes(&self, claims: &[TextClaim]) -> Result<Vec<Class>, TextFailure> {
        let mut sets = UnionFind::<usize>::new(self.variables.len());
        for claim in claims {
            if let TextClaim::Same(one, other, true) = claim {
                sets.union(one.0, other.0);
            }
        }
        let (roots, mut classes) = (sets.into_labeling(), BTreeMap::<usize, Class>::new());
        roots.iter().enumerate().for_each(|(var, &root)| classes.entry(root).or_default().members.push(var));
        let mut clash = None;
        for (place, claim) in claims.iter().enumerate() {
            match *claim {
                TextClaim::Same(one, _, true) => classes.entry(roots[one.0]).or_default().claims.push(place),
                TextClaim::Same(one, other, false) => {
                    clash = clash.or((roots[one.0] == roots[other.0]).then_some((roots[one.0], Some(place))));
                    for (own, other) in [(one, other), (other, one)] {
                        let class = classes.entry(roots[own.0]).or_default();
                        class.unlike.push(other.0);
                        class.differences.push(place);
                    }
                }
                TextClaim::Passes(text, test, holds) => {
                    let class = classes.entry(roots[text.0]).or_default();
                    class.claims.push(place);
                    class.demands.push((test, holds));
                }
            }
        }
        for (&root, class) in &mut classes {
            class.demands.sort_unstable();
            class.demands.dedup();
            let constants = class.members.iter().filter(|&&var| self.variables[var].1).count();
            clash = clash.or((constants > 1).then_some((root, None)));
        }
        match clash {
            Some((root, place)) => Err(TextFailure {
                claims: classes[&root].claims.iter().copied().chain(place).collect(),
                is_proof: true,
            }),
            None => Ok(classes.into_values().collect()),
        }
    }

    fn examples(&self, demands: &Demands, wanted: usize, work: &mut u64) -> Examples {
        let mut known = self.examples.borrow_mut();
        if known.get(demands).is_none_or(|(asked, _)| *asked < wanted) {
            let tests: Vec<_> = demands.iter().map(|&(test, holds)| (&self.tests[test], holds)).collect();
            known.insert(demands.clone(), (wanted, languages::examples(&tests, wanted, work)));
        }
        known[demands].1.clone()
    }
}
