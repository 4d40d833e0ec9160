//! Migrates a matcher's state of format version 1, in which every operator was an exact pattern.

use cep_core::{
    Text,
    envelope::{EnvelopeError, Part},
    version_1::fingerprint,
};
use foldhash::HashMap;
use serde::Deserialize;

use crate::{
    Matcher, MatcherState,
    matcher::SavedNode,
    pattern::{Saved, version_1::FORMAT},
};

/// What was saved of one pattern.
#[derive(Debug, Deserialize)]
pub struct Member {
    /// Its name.
    pub name: Text,
    /// Its fingerprint, as it was spelled then.
    pub fingerprint: String,
    layout: u32,
    lists_expired: bool,
    missed_events: u64,
    /// How many matches of other patterns it had seen.
    pub derived_events: u64,
    state: Saved,
    /// For a migration that knows the pattern's predicates to have changed in their constants alone.
    #[serde(skip)]
    pub is_layout_waived: bool,
    /// Its state that was saved elsewhere.
    #[serde(skip)]
    pub parts: Vec<Part>,
}

impl MatcherState<Member> {
    /// Today's form, for a matcher to load. Each pattern's own state is migrated as its operator reads it.
    pub fn upgrade(self, matcher: &Matcher) -> Result<MatcherState, EnvelopeError> {
        let patterns = matcher.operators().map(|operator| operator.pattern());
        let today: HashMap<_, _> = patterns.map(|pattern| (&pattern.name, &pattern.fingerprint)).collect();
        let upgrade = |old: Member| {
            let (layout, mut parts) = ((!old.is_layout_waived).then_some(old.layout), old.parts);
            parts.push(FORMAT.to_part(&(&old.fingerprint, layout, old.lists_expired, old.state))?);
            let same =
                today.get(&old.name).filter(|new| fingerprint(new, &old.fingerprint).as_str() == old.fingerprint);
            let fingerprint = same.map_or(old.fingerprint, |&new| new.clone());
            let Member { name, missed_events, derived_events, .. } = old;
            Ok(SavedNode { name, fingerprint, missed_events, derived_events, parts })
        };
        let Self { clock, events, skipped_rows, seen_types, seen_fields, nodes } = self;
        let nodes = nodes.into_iter().map(upgrade).collect::<Result<_, _>>()?;
        Ok(MatcherState { clock, events, skipped_rows, seen_types, seen_fields, nodes })
    }
}
