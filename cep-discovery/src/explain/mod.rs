//! The search for a few short rules that together tell the positive traces from the negative ones.
//!
//! `covering` builds the set, `beam` finds rules for it by the measures of `goal`, `survey` estimates every `edit` of a
//! rule at once, and `polish` and `tune` finish the rules. All of that works on a `sample` of bounded size; only
//! `assess` reads every trace.

mod assess;
mod beam;
mod covering;
mod edit;
mod goal;
mod mask;
mod notes;
mod outcomes;
mod polish;
mod sample;
mod survey;
#[cfg(test)]
mod tests;
mod trace_set;
mod tune;
mod vocabulary;

pub(crate) use sample::Scope;

use self::{assess::Assessor, sample::Sample};
use crate::{
    Explanation, Traces,
    budget::Budget,
    findings::Layout,
    traces::{Scales, TraceSubset},
};

/// Learns from the `training` traces, and keeps what pays on the `held_out` ones.
///
/// If `minds_outcomes`, the lack of a good ending is an answer only when there is no other.
pub(crate) fn explain(
    traces: &Traces,
    training: &TraceSubset,
    held_out: &TraceSubset,
    scope: Scope,
    minds_outcomes: bool,
) -> Explanation {
    let (scales, unlimited) = (Scales::new(traces), Budget::unlimited());
    let learn = |scope: Scope| {
        let Ok(sample) = Sample::draw(&scales, training, scope) else { return Vec::new() };
        let mut set = Vec::new();
        // The budget remembers why a search halted.
        let _ = covering::cover(&sample, &mut set);
        let assessor = Assessor { scales: &scales, sample: &sample, budget: &unlimited };
        assessor.keep(&covering::rank(&sample, set), training, held_out).expect("nothing limits the counting")
    };
    let mut outcome =
        outcomes::other_outcome(traces, training).filter(|_| minds_outcomes && scope.has_trailing_absences);
    let mut rules = learn(Scope { has_trailing_absences: scope.has_trailing_absences && outcome.is_none(), ..scope });
    if rules.is_empty() && scope.budget.limit().is_none() && outcome.take().is_some() {
        rules = learn(scope);
    }
    Explanation {
        rules,
        other_outcome: outcome
            .map(|(attribute, symbol)| Layout::new(traces).is(attribute, traces.meaning(symbol)).to_string()),
        limit: scope.budget.limit(),
        tested: scope.budget.tested(),
    }
}
