//! Finds the patterns that the solver can show at once never to match.

use std::fmt;

use cep_automata::{Rules, automaton::Pattern, dfa::satisfiable};
use cep_core::{
    Value,
    expr::{Expr, Op},
};

use super::{
    Question,
    deployment::Deployment,
    reasoning::{Reasoner, Search, Subject},
    replay::Replay,
    settings::VerifierSettings,
    solve,
};

/// A pattern that cannot match. It displays as the warning that `portent check` prints.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadRule {
    /// The pattern's name.
    pub pattern: String,
    /// What contradicts what, if that is known.
    pub reason: Option<String>,
}

impl fmt::Display for DeadRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` can never match", self.pattern)?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

/// In rules with more patterns, tests of text are left out, since each needs an automaton.
const MAX_THOROUGH: usize = 32;

/// A pattern with no fewer matches and no tests of text in its steps; `None` if nothing is left to reason about.
fn without_text(pattern: &Pattern) -> Option<Pattern> {
    let is_text = |part: &Expr| matches!(part, Expr::Literal(Value::Text(_)));
    let mut rest = pattern.clone();
    for step in &mut rest.steps {
        let kept = step.guard.condition.conjuncts().into_iter().filter(|it| !it.contains(is_text));
        step.guard.condition = Expr::all(kept.cloned());
    }
    let computes = |part: &Expr| matches!(part, Expr::Slot(_) | Expr::Apply(Op::Arithmetic(_) | Op::Call(_), _));
    let is_worth_it = !rest.inputs.is_empty() || rest.expressions().any(|it| it.contains(computes));
    is_worth_it.then_some(rest)
}

/// Whether the compiler has warned of a condition that cannot be true.
fn is_warned_of(pattern: &Pattern) -> bool {
    let conditions = pattern.steps.iter().map(|step| step.guard.to_expr()).chain(pattern.having.clone());
    conditions.into_iter().any(|condition| !satisfiable(&[(&condition, true)]))
}

/// The patterns that a short effort proves never to match, but for those that [`Rules::warnings`] has a warning about.
///
/// ```
/// # use cep_automata::Rules;
/// let rules = Rules::parse("pattern Late { match a: Ask then Reply(time - a.time > 10m)  within 5m }")?;
/// let dead = cep_petri::dead_rules(&rules);
/// assert_eq!(dead[0].to_string(), "`Late` can never match: `time - a.time > 10m` and `within 5m` cannot both hold");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn dead_rules(rules: &Rules) -> Vec<DeadRule> {
    let settings = VerifierSettings::new(rules).hasty();
    let dead = settings.rules.patterns().iter().zip(rules.patterns()).filter_map(|(pattern, written)| {
        let lighter = if rules.patterns().len() > MAX_THOROUGH { Some(without_text(pattern)?) } else { None };
        let subject = Subject { rules: &settings.rules, pattern: lighter.as_ref().unwrap_or(pattern) };
        let reasoner = |assumptions| Reasoner::new(&[subject], assumptions, settings.work);
        let prover = Some(reasoner(settings.rules.assumptions()))
            .filter(|it| it.cannot_match(subject) && !is_warned_of(written))?;
        if prover.ignores_rounding() {
            let replay = Replay::new(&settings.rules, pattern, Question::Match, &Deployment::default());
            let search = Search { reporter: subject, rival: None, like: &[], seed: 0 };
            let judge = |stream| solve::judge(&settings, stream, |stream| replay.judge_stream(stream));
            reasoner(settings.rules.assumptions()).search_rounding_errors(search, judge).is_none().then_some(())?;
        }
        let mut reasons = Vec::from_iter(prover.contradiction(subject));
        reasons.extend(prover.ignores_rounding().then(|| "rounding aside".to_owned()));
        let is_assumed = !settings.rules.assumptions().is_empty() && !reasoner(&[]).cannot_match(subject);
        reasons.extend(is_assumed.then(|| "given the assumptions".to_owned()));
        reasons.extend(super::coverage::parameters(&rules.running(rules.patterns_beneath([&pattern.name]))));
        Some(DeadRule { pattern: pattern.name.to_string(), reason: (!reasons.is_empty()).then(|| reasons.join(", ")) })
    });
    dead.collect()
}
