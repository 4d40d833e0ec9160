//! Puts a question to the solver: whether a pattern can match, or report a match that another does not.

use std::ops::ControlFlow;

use cep_automata::automaton::Pattern;

use super::{
    VerifyError, Witness,
    reasoning::{Reasoner, Rival, Search, Subject, have_same_tables, waits},
    replay::Replay,
    settings::VerifierSettings,
    symbolic::Stream,
};
use crate::check::SearchProgress;

pub enum Solution {
    Witness {
        witness: Witness,
        needs_rounding: bool,
    },
    /// With why the pattern cannot match, if that is known.
    Proof {
        ignores_rounding: bool,
        reason: Option<String>,
    },
    /// With the limit that was in the way, if one was.
    Open(Option<String>),
}

/// Looks for a proof, and then for a witness.
pub fn solve(
    settings: &VerifierSettings,
    reporter: Subject<'_>,
    other: Option<Subject<'_>>,
    replay: &Replay,
) -> Result<Solution, VerifyError> {
    let subjects: Vec<_> = [reporter].into_iter().chain(other).collect();
    let reasoner = || Reasoner::new(&subjects, settings.rules.assumptions(), settings.work);
    let rival = other.map(|subject| Rival { subject, is_silent: false });
    let search = Search { reporter, rival, like: &[], seed: settings.seed };
    let judge = |stream| judge(settings, stream, |stream| Some(replay.shrink(replay.judge_stream(stream)?)));

    let prover = reasoner();
    let is_proved = match other {
        Some(other) if have_same_tables(reporter.rules, other.rules) => prover.is_included(reporter, other),
        _ => prover.cannot_match(reporter),
    };
    let ignores_rounding = prover.ignores_rounding();
    let found = match is_proved {
        true if ignores_rounding => reasoner().search_rounding_errors(search, judge),
        true => None,
        false => reasoner().search(search, judge),
    };
    Ok(match found.transpose()? {
        Some(witness) => Solution::Witness { witness, needs_rounding: is_proved },
        None if is_proved => Solution::Proof {
            ignores_rounding,
            reason: other.is_none().then(|| prover.contradiction(reporter)).flatten(),
        },
        None => Solution::Open(reasoner().needs_too_many(reporter)),
    })
}

/// Ends a search with the first stream that `replay` makes a witness of, or when the host cancels.
pub fn judge(
    settings: &VerifierSettings,
    stream: Option<Stream>,
    replay: impl FnOnce(&Stream) -> Option<Witness>,
) -> ControlFlow<Result<Witness, VerifyError>> {
    if settings.listener.tell(SearchProgress { states: 0, waiting: 0, memory: 0 }).is_break() {
        return ControlFlow::Break(Err(VerifyError::Cancelled));
    }
    let is_short = |witness: &Witness| settings.max_events.is_none_or(|most| witness.events.len() <= most);
    stream.as_ref().and_then(replay).filter(is_short).map_or(ControlFlow::Continue(()), |it| ControlFlow::Break(Ok(it)))
}

/// No stream of fewer events makes a pattern report a match.
pub fn fewest_events(pattern: &Pattern) -> usize {
    let (mut layer, mut seen): (Vec<_>, _) = (pattern.starts.iter().collect(), vec![false; pattern.positions.len()]);
    let mut exits = pattern.positions.iter().flat_map(|position| &position.exits);
    let needs_clock = pattern.windowing.is_some() || waits(pattern) && exits.all(|exit| !exit.is_empty());
    // One event can be in many of the matches that feed a pattern.
    let mut taken = 1;
    while pattern.inputs.is_empty() && layer.iter().all(|link| pattern.positions[link.to].exits.is_empty()) {
        layer.retain(|link| !std::mem::replace(&mut seen[link.to], true));
        (layer, taken) = (layer.iter().flat_map(|link| &pattern.positions[link.to].links).collect(), taken + 1);
    }
    taken + usize::from(needs_clock)
}
