//! Finds the patterns that report every match of another.

use std::sync::Arc;

use cep_automata::automaton::{Guard, Pattern};
use cep_core::Event;

use super::{
    Question, Verdict, VerifyError, Witness, decide::Prover, deployment::Deployment, inquiry::Inquiry,
    reasoning::Subject, replay::Replay, settings::VerifierSettings,
};

/// Whether a guard accepts an event, as far as that event alone can tell.
fn may_accept(guard: &Guard, event: &Event) -> bool {
    guard.event_type.as_deref().is_none_or(|name| event.event_type() == Some(name))
        && guard.condition.conjuncts().iter().all(|it| !it.is_local() || it.may_change() || it.holds(event))
}

/// The names of those that are proved to. Only those that report the matches of a `witness` need be asked about.
pub fn covering(
    settings: &VerifierSettings,
    pattern: &Arc<Pattern>,
    witness: &Witness,
) -> Result<Vec<String>, VerifyError> {
    let (rules, mut names) = (&settings.rules, Vec::new());
    let first = &witness.events[witness.expected()[0][0] as usize - 1];
    let is_candidate = |other: &&Arc<Pattern>| {
        other.name != pattern.name
            && (&other.windowing, &other.inputs, other.confidence, &other.network)
                == (&pattern.windowing, &pattern.inputs, pattern.confidence, &pattern.network)
            && (!other.inputs.is_empty() || other.starts.iter().any(|link| may_accept(other.guard_of(link.to), first)))
    };
    for other in rules.patterns().iter().filter(is_candidate) {
        let replay = Replay::new(rules, pattern, Question::Added, &Deployment::default());
        let old = Subject { rules, pattern: other };
        if replay.against(old).judge_stream(&witness.stream()).is_none() {
            let hasty = settings.hasty();
            let answer =
                Inquiry::new(&hasty, pattern, Question::Added, Some(old)).answer_plainly(&mut Prover::new(&hasty))?;
            names.extend((answer.verdict == Verdict::Impossible).then(|| other.name.to_string()));
        }
    }
    Ok(names)
}
