//! Migrates the uncertain part of a snapshot of format version 1.
//!
//! The matcher then ran a stand-in for each pattern, and what that did not hold was saved beside it. Where matches were
//! only counted, a second copy, the tap, found them.

use std::any::Any;

use cep_core::envelope::EnvelopeError;
use cep_runtime::{Matcher, MatcherState, version_1::Member};
use serde::Deserialize;

use crate::{
    chance::shared,
    operators::{WEIGHTS, Weighed},
    symbolic::version_1::{FORMAT, open},
};

/// Starts the name of a tap, and ends the fingerprint of a stand-in that left everything to its tap.
const TAP: char = '`';

#[derive(Deserialize)]
struct Beside {
    name: String,
    _fingerprint: String,
    matches: u128,
    state: Option<Vec<u8>>,
}

/// Gives each pattern's saved state the rest of it, which is in `bytes`, for a matcher to load.
pub fn upgrade(
    bytes: &[u8],
    state: &mut MatcherState<Member>,
    matcher: &Matcher,
    functions: &cep_core::expr::Functions,
) -> Result<(), EnvelopeError> {
    let (next_id, beside): (u64, Vec<Beside>) = FORMAT.open(bytes)?;
    let taps: Vec<_> = state.nodes.extract_if(.., |member| member.name.starts_with(TAP)).collect();
    for mut tap in taps {
        tap.name = tap.name.trim_start_matches(TAP).into();
        if let Some(member) = state.nodes.iter_mut().find(|it| it.name == tap.name && it.fingerprint.ends_with(TAP)) {
            *member = tap;
        }
    }
    let operator = |name: &str| matcher.operators().find(|operator| operator.pattern().name == name);
    for Beside { name, matches, state: own, .. } in beside {
        // The stand-ins did not see the matches that were passed on symbolically.
        let symbolic = own.as_ref().and_then(|own| shared::session(functions, || open(own)));
        for member in &mut state.nodes {
            if operator(&member.name).is_some_and(|it| it.pattern().inputs.iter().any(|input| input == name.as_str())) {
                let passed_on = symbolic.as_ref().map_or(0, |(_, passed_on)| *passed_on);
                member.derived_events = member.derived_events.saturating_add(passed_on);
            }
        }
        let Some(member) = state.nodes.iter_mut().find(|member| member.name == name.as_str()) else { continue };
        member.parts.push(WEIGHTS.to_part(&(matches, next_id))?);
        member.parts.extend(own.map(|own| FORMAT.to_part(&own)).transpose()?);
        // Rounding widens the guards of a sequence, which changes their constants and nothing else.
        let weighed = operator(&name).and_then(|operator| (operator as &dyn Any).downcast_ref::<Weighed>());
        member.is_layout_waived = weighed.is_some_and(Weighed::rounds);
    }
    Ok(())
}
