//! What the nets for one question are made from: its patterns, keys, alphabet and deployment.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use cep_automata::{
    Rules,
    automaton::{Pattern, Report},
};
use cep_core::{Span, Text};

use super::{
    Intake, Split,
    alphabet::{Alphabet, Identity, MAX_SYMBOLS},
    deployment::Deployment,
    settings::VerifierSettings,
    stages::view,
    time_scale::TimeScale,
};

const DEFAULT_KEYS: usize = 2;
/// Each needs a bit in a set of engines.
const MAX_SLICES: i64 = 30;

/// What marking `goal` means.
#[derive(Clone, PartialEq)]
pub enum ProofGoal {
    /// One of these symbols occurs.
    Occurrence(Vec<bool>),
    Match,
    /// The architecture hides or delays an event that the pattern would see.
    Disturbance,
    /// The deployment reports what the ideal engine does not.
    Extra,
    /// The reverse.
    Loss,
    /// The two patterns report matches that share an event.
    Conflict,
    /// The first pattern reports a match that the second does not.
    Difference,
}

/// All that the nets for one question have in common.
#[derive(Clone)]
pub struct SystemModel {
    /// The pattern asked about; for a conflict or a difference, the two.
    pub targets: Vec<Arc<Pattern>>,
    /// The patterns that feed them, in dependency order.
    pub feeders: Vec<Arc<Pattern>>,
    pub assumptions: Vec<Arc<Pattern>>,
    pub deployment: Deployment,
    /// The feeders whose matches may come late.
    pub lagging: Vec<Text>,
    pub alphabet: Rc<Alphabet>,
    pub key_fields: Vec<Text>,
    /// Whether everything has the same key, so that one key stands for all.
    pub is_per_key: bool,
    /// How many values each key field has, unless the verdict holds for any number.
    pub keys: Option<usize>,
    /// How its lengths of time stand to the real ones.
    pub scale: TimeScale,
    /// Whether its nets allow only the likeliest witnesses: one event is late at a time, and each condition that
    /// the alphabet leaves open goes the way of the match.
    pub is_optimistic: bool,
}

pub fn key_fields(pattern: &Pattern) -> BTreeSet<Text> {
    pattern.key.iter().map(|field| field.name.clone()).collect()
}

/// The patterns that feed some others, directly or not.
pub fn feeders(rules: &Rules, targets: &[Arc<Pattern>]) -> Vec<Arc<Pattern>> {
    let inputs: Vec<&str> = targets.iter().flat_map(|target| &target.inputs).map(Text::as_str).collect();
    if inputs.is_empty() { Vec::new() } else { rules.subset(&inputs).patterns().to_vec() }
}

impl SystemModel {
    /// Fails with the limit that stands in the way.
    pub fn new(
        settings: &VerifierSettings,
        targets: &[Arc<Pattern>],
        assumptions: &[Arc<Pattern>],
        deployment: Deployment,
    ) -> Result<Self, String> {
        let feeders = feeders(&settings.rules, targets);
        // Leaving an assumption out only adds streams, and witnesses are checked against them all.
        let assumptions: Vec<_> = assumptions.iter().filter(|it| it.inputs.is_empty()).cloned().collect();
        let mut patterns = [&feeders[..], targets, &assumptions].concat();
        super::coverage::check_modelled(&patterns)?;
        let fields: BTreeSet<Text> = patterns.iter().flat_map(|pattern| key_fields(pattern)).collect();
        let is_per_key = patterns.iter().all(|pattern| key_fields(pattern) == fields);
        let keys = match is_per_key {
            true => settings.keys.filter(|&keys| keys == 1 && !fields.is_empty()),
            false => Some(settings.keys.unwrap_or(DEFAULT_KEYS)),
        };
        let values = keys.unwrap_or(1);
        // An event that lacks a field of one target's key can still be seen by the other.
        let is_in_some =
            |field| targets.iter().any(|it| key_fields(it).contains(field) != key_fields(&targets[0]).contains(field));
        let identity = |field| Identity { field: Text::clone(field), values, may_be_missing: is_in_some(field) };
        let mut identities: Vec<_> = fields.iter().map(identity).collect();
        match &deployment.split {
            Some(Split::By(field)) if !fields.contains(field.as_str()) => {
                // One value for the worker that is followed, and one for all the others.
                identities.push(Identity { field: field.as_str().into(), values: 2, may_be_missing: true });
            }
            Some(Split::Slices { length, overlap }) if overlap.as_nanos() / length.as_nanos() >= MAX_SLICES - 1 => {
                return Err(format!("more than {} slices overlap, which is the limit", MAX_SLICES - 1));
            }
            _ => {}
        }
        patterns.dedup_by(|a, b| a.name == b.name);
        let bystanders = keys.is_none() && !fields.is_empty();
        let alphabet =
            Alphabet::new(&settings.rules, patterns, &identities, bystanders, settings.seed).map(Rc::new).ok_or_else(
                || format!("conditions and keys cut events into more than {MAX_SYMBOLS} classes, which is the limit"),
            )?;
        let (targets, key_fields) = (targets.to_vec(), fields.into_iter().collect());
        Ok(Self {
            targets,
            feeders,
            assumptions,
            deployment,
            lagging: Vec::new(),
            alphabet,
            key_fields,
            is_per_key,
            keys,
            scale: TimeScale::default(),
            is_optimistic: false,
        })
    }

    /// The lengths of time that a goal depends on.
    pub fn durations(&self, goal: &ProofGoal) -> Vec<Span> {
        let mut patterns = self.assumptions.clone();
        if !matches!(goal, ProofGoal::Disturbance | ProofGoal::Occurrence(_)) {
            patterns.extend(self.feeders.iter().chain(&self.targets).cloned());
        }
        patterns.iter().flat_map(|pattern| view::durations(pattern)).chain(self.deployment.durations()).collect()
    }

    /// Whether a witness may need other values or events than the net gives it.
    pub fn is_approximate(&self) -> bool {
        !self.alphabet.approximated.is_empty() || !self.feeders.is_empty()
    }

    /// Whether the narrow net, which allows only what can be replayed, differs from the wide one that proofs need.
    pub fn can_narrow(&self) -> bool {
        !self.feeders.is_empty()
            || matches!(self.deployment.disorder, Some((_, Intake::ArrivalOrder)))
            || self.targets.iter().any(|target| has_unsure_report(target))
            || self.alphabet.symbols.iter().any(|symbol| !symbol.is_realised)
    }
}

/// Under `report earliest`, the net takes matches to finish in the order that they end.
pub fn has_unsure_report(pattern: &Pattern) -> bool {
    pattern.report == Report::Earliest && !view::finishes_in_order(pattern)
}
