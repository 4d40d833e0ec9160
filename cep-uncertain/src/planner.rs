//! Gives each pattern of uncertain rules the cheapest operator that can weigh its matches.

use std::sync::Arc;

use cep_automata::{
    Rules,
    automaton::{Pattern, Report},
};
use cep_core::{Fingerprint, Text};
use cep_runtime::{Operator, Operators, Options, exact_operator};

use crate::{
    Method, Uncertainty, UncertaintyError,
    bayes::Reliability,
    confidence::{Thresholds, thresholds},
    direct::{Direct, Pair},
    doubt::Doubt,
    operators::{Evaluator, Probabilistic, Weighed, Weights, World},
    readings::Readings,
    symbolic::{LineagePlan, State, Symbolic},
    validator::ReadingValidator,
};

enum Choice {
    /// The exact matches of a pattern with wider guards are given a probability.
    Direct(Box<(Direct, Pattern)>),
    Pair(Box<Pair>),
    /// `is_plain` if it has the shape of one of those, which cannot run it all the same.
    Symbolic {
        is_plain: bool,
    },
}

/// The operators for rules with uncertainty. It runs inference on their networks.
pub fn operators(rules: &Rules, settings: &Uncertainty, options: &Options) -> Result<Operators, UncertaintyError> {
    let world = Arc::new(World::new(Readings::new(rules)?, settings, rules.functions()));
    let (mut all, mut doubtful) = (Vec::<Box<dyn Operator>>::new(), Vec::<Text>::new());
    let is_assumed_of = |name: &Text| rules.assumptions().iter().any(|assumption| assumption.inputs.contains(name));
    for (pattern, thresholds) in rules.patterns().iter().zip(thresholds(rules.patterns())) {
        let inputs: Vec<_> = pattern.inputs.iter().filter(|input| doubtful.contains(input)).cloned().collect();
        let doubt = Doubt { pattern, readings: &world.readings, inputs: &inputs };
        crate::refusals::refuse_unweighable(doubt)?;
        let weights = || Ok(Weights::new(&world, reliability(pattern, settings)?, thresholds.confidence, options));
        let operator: Box<dyn Operator> = if doubt.is_any() {
            refuse_unsound(doubt)?;
            let choice = choose(pattern, doubt, thresholds, settings, options);
            let suffix = fingerprint(doubt, &choice, thresholds, settings, options, &all);
            let marked = |mut pattern: Pattern| {
                pattern.fingerprint.push_str(suffix.as_str());
                pattern.refuse_lists("no probability is worked out for a list");
                Arc::new(pattern)
            };
            let own =
                |evaluator| Ok(Probabilistic::new(marked(Pattern::clone(pattern)), evaluator, weights()?, options));
            match choice {
                Choice::Direct(direct) => Box::new(Weighed::new(&marked(direct.1), direct.0, weights()?, options)),
                Choice::Pair(pair) => Box::new(own(Evaluator::Pair(pair))?),
                Choice::Symbolic { is_plain } => {
                    let plan =
                        Arc::new(LineagePlan::new(pattern, doubt, thresholds, settings, options.lists_expired())?);
                    let symbolic = Box::new(Symbolic::new(plan, *options.bounds(), State::default()));
                    Box::new(own(Evaluator::Symbolic { symbolic, is_plain })?)
                }
            }
        } else if pattern.network.is_some() || pattern.confidence.is_some() {
            Box::new(Weighed::new(pattern, Direct::default(), weights()?, options))
        } else {
            exact_operator(pattern, options, thresholds.feeds || is_assumed_of(&pattern.name))
        };
        doubtful.extend((doubt.is_any() || pattern.network.is_some()).then(|| pattern.name.clone()));
        all.push(operator);
    }
    for assumption in rules.assumptions() {
        if let Some(input) = assumption.inputs.iter().find(|input| doubtful.contains(input)) {
            let cause = format!(
                "an assumption is about the events as they were read, so it cannot name `{input}`, whose matches are uncertain"
            );
            return Err(UncertaintyError::unsupported(assumption, cause));
        }
        all.push(exact_operator(assumption, options, true));
    }
    let fields = rules.fields().into_iter().map(|field| field.name).collect();
    Ok(Operators { all, fields, validator: ReadingValidator::of(&world.readings) })
}

fn choose(
    pattern: &Arc<Pattern>,
    doubt: Doubt<'_>,
    Thresholds { confidence, feeds, .. }: Thresholds,
    settings: &Uncertainty,
    options: &Options,
) -> Choice {
    // The fast methods build no lineage to pass on, and do not know which partial matches were possible.
    if feeds || options.lists_expired() {
        return Choice::Symbolic { is_plain: false };
    }
    if let Some(direct) = Direct::new(doubt, settings.method, confidence) {
        return Choice::Direct(Box::new(direct));
    }
    match Pair::new(pattern, doubt, confidence, settings, *options.bounds()) {
        Some(pair) if !pair.rounds_a_sum() => Choice::Pair(Box::new(pair)),
        pair => Choice::Symbolic { is_plain: pair.is_some() },
    }
}

/// What a pattern's state depends on besides its text. Snapshots hold this, so no word here may change.
fn fingerprint(
    doubt: Doubt<'_>,
    choice: &Choice,
    thresholds: Thresholds,
    settings: &Uncertainty,
    options: &Options,
    earlier: &[Box<dyn Operator>],
) -> Fingerprint {
    let method = match settings.method {
        Method::Exact => "exact",
        Method::Cep2u => "cep2u",
    };
    let traits = [
        (matches!(choice, Choice::Symbolic { is_plain: false }), "symbolic"),
        (thresholds.feeds, "feeds"),
        (options.lists_expired(), "expired"),
    ];
    let upstream = earlier.iter().map(|it| it.pattern()).filter(|it| doubt.pattern.inputs.contains(&it.name));
    let mut out = Fingerprint::default();
    doubt
        .readings
        .add_to(out.word(method).real(thresholds.least_confidence))
        .list("is", traits.into_iter().filter(|it| it.0), |out, (_, word)| out.word(word))
        .list("on", upstream, |out, pattern| out.text(&pattern.fingerprint));
    out
}

fn reliability(pattern: &Pattern, settings: &Uncertainty) -> Result<Reliability, UncertaintyError> {
    let Some(file) = &pattern.network else { return Ok(Reliability::default()) };
    let absent = || {
        UncertaintyError::network_file(
            pattern,
            "it was not loaded; pass it to `Uncertainty::network` or `load_networks`",
        )
    };
    Reliability::new(pattern, settings.networks.get(file.as_str()).ok_or_else(absent)?)
}

fn refuse_unsound(doubt: Doubt<'_>) -> Result<(), UncertaintyError> {
    let is_only_as_read = |name: &&Text| {
        doubt.is_type(Some(name)) && !doubt.readings.0.iter().any(|declared| declared.true_types.contains(name))
    };
    let only_as_read = doubt.pattern.guards().filter_map(|guard| guard.event_type.as_ref()).find(is_only_as_read);
    let cause = match (doubt.pattern.report, doubt.uncertain_key()) {
        _ if let Some(name) = only_as_read => {
            format!("no true event is a `{name}`: name one of the types that it may be, or `event` for any")
        }
        (_, Some(field)) => format!(
            "it is split by `{field}`, which is uncertain, so no two events would surely share a key; split it by an exact field"
        ),
        (report @ (Report::Earliest | Report::Longest), _) => format!(
            "under `report {}` a match depends on every doubtful match before it, so its probability cannot be \
             computed in bounded memory; use `report ends` or `report all`",
            if report == Report::Earliest { "earliest" } else { "longest" },
        ),
        _ => return Ok(()),
    };
    Err(UncertaintyError::unsupported(doubt.pattern, cause))
}
