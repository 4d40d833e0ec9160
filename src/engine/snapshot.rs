//! The saved form of a whole engine.

use cep_core::{ReorderBuffer, envelope::Format};
use cep_runtime::{Matcher, MatcherState};
use serde::{Deserialize, Serialize};

use super::{features, pipeline::Pipeline};
use crate::{Error, Event, Rules};

const FORMAT: Format = Format::new("snapshot", 2);

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub reorder: ReorderBuffer,
    pub leap: Option<Event>,
    pub matcher: MatcherState,
    /// Each by its name and in its own encoding, so that the layout is the same whichever features are built.
    pub observers: Vec<(String, Vec<u8>)>,
}

impl Snapshot {
    pub fn of(Pipeline { reorder, matcher, observers, leaps, .. }: &Pipeline) -> Result<Self, Error> {
        let observers = observers.all.iter().map(|observer| Ok((observer.name().to_owned(), observer.save()?)));
        let observers = observers.collect::<Result<_, Error>>()?;
        Ok(Self { reorder: reorder.clone(), leap: leaps.waiting.clone(), matcher: matcher.snapshot()?, observers })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        Ok(FORMAT.seal(self)?)
    }

    /// Opens one for a new matcher of these rules.
    pub fn open(bytes: &[u8], matcher: &Matcher, rules: &Rules) -> Result<Self, Error> {
        if FORMAT.version_of(bytes)? == 1 { Self::of_version_1(bytes, matcher, rules) } else { Ok(FORMAT.open(bytes)?) }
    }

    /// It ended with a part for each capability, which was empty if that was not in use.
    fn of_version_1(bytes: &[u8], matcher: &Matcher, rules: &Rules) -> Result<Self, Error> {
        let (reorder, mut state, [lineage, forecast, adapt]): (_, MatcherState<_>, [Vec<u8>; 3]) =
            Format::new("snapshot", 1).open(bytes)?;
        if !lineage.is_empty() {
            features::upgrade_lineage(&lineage, &mut state, matcher, rules)?;
        }
        let mut observers = vec![("forecast".to_owned(), forecast), ("adapt".to_owned(), adapt)];
        observers.retain(|(_, saved)| !saved.is_empty());
        Ok(Self { reorder, leap: None, matcher: state.upgrade(matcher)?, observers })
    }
}
