//! The weigher's part of a snapshot.
//!
//! Each pattern's state is sealed by itself, so that one whose pattern has changed, or whose function is gone, is
//! never decoded.

use cep_automata::matcher::MatcherState;
use cep_core::envelope::{EnvelopeError, Format};
use serde::{Deserialize, Serialize};

use super::Weigher;
use crate::{
    chance::shared,
    readings::Ids,
    roles::{Member, Role},
    symbolic::version_1,
};

const FORMAT: Format = Format::new("lineage", 2);

#[derive(Serialize, Deserialize)]
struct SavedMember {
    name: String,
    fingerprint: String,
    matches: u128,
    /// None if the matcher holds it all.
    state: Option<Vec<u8>>,
}

impl Weigher {
    /// The state that the matcher does not hold.
    pub fn snapshot(&self) -> Result<Vec<u8>, EnvelopeError> {
        let save = |Member { role, stand_in, matches, .. }: &Member| {
            let state = match role {
                Role::Symbolic(runner) => Some(shared::session(&self.functions, || FORMAT.seal(&runner.state))?),
                Role::Pair(pair) => Some(FORMAT.seal(&pair.waiting.save())?),
                Role::Certain | Role::Direct(_) => None,
            };
            let (name, fingerprint) = (stand_in.name.to_string(), stand_in.fingerprint.clone());
            Ok(SavedMember { name, fingerprint, matches: *matches, state })
        };
        FORMAT.seal(&(&self.ids, self.members.iter().map(save).collect::<Result<Vec<_>, EnvelopeError>>()?))
    }

    /// Brings up to date the matcher's state that was saved with these bytes, before that is loaded.
    pub fn migrate(&self, bytes: &[u8], state: &mut MatcherState) {
        if FORMAT.version_of(bytes) == Ok(1) {
            version_1::admit_guards(&self.members, state);
        }
    }

    /// Takes up the saved state of each pattern that has not changed.
    pub fn restore(&mut self, bytes: &[u8]) -> Result<(), EnvelopeError> {
        let is_version_1 = FORMAT.version_of(bytes)? == 1;
        let format = if is_version_1 { version_1::FORMAT } else { FORMAT };
        let (ids, saved): (Ids, Vec<SavedMember>) = format.open(bytes)?;
        self.ids = ids;
        for SavedMember { name, fingerprint, matches, state } in saved {
            let is_same = |it: &&mut Member| {
                it.stand_in.name == name.as_str()
                    && (it.stand_in.fingerprint == fingerprint
                        || is_version_1
                            && cep_core::version_1::fingerprint(&it.stand_in.fingerprint, &fingerprint).as_str()
                                == fingerprint)
            };
            let Some(member) = self.members.iter_mut().find(is_same) else { continue };
            let misfit = || FORMAT.damaged(format_args!("the state of `{name}` does not fit that pattern"));
            member.matches = matches;
            match (&mut member.role, state) {
                (Role::Symbolic(runner), Some(state)) if member.is_plain && is_version_1 => {
                    version_1::resume_pair(runner, format.open(&state)?, &self.readings, &self.ids);
                }
                (Role::Symbolic(runner), Some(state)) => {
                    let state = shared::session(&self.functions, || format.open(&state))?;
                    let state = if is_version_1 { version_1::merge_keys(state) } else { state };
                    **runner = runner.with_state(state).ok_or_else(misfit)?;
                }
                (Role::Pair(pair), Some(state)) => pair.waiting.restore(format.open(&state)?),
                (Role::Certain | Role::Direct(_), None) => {}
                _ => return Err(misfit()),
            }
        }
        Ok(())
    }
}
