//! The saved form of a whole engine.

use cep_automata::matcher::MatcherState;
use cep_core::{ReorderBuffer, envelope::Format};
use serde::{Deserialize, Serialize};

use super::pipeline::Pipeline;
use crate::Error;

const FORMAT: Format = Format::new("snapshot", 2);
/// It has the same fields, but files some values otherwise.
const VERSION_1: Format = Format::new("snapshot", 1);

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub reorder: ReorderBuffer,
    pub matcher: MatcherState,
    pub parts: Parts,
}

/// The state of each optional capability in its own encoding, or nothing if it was not in use.
/// The layout is thus the same whichever features are built.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Parts {
    pub uncertainty: Vec<u8>,
    pub forecasting: Vec<u8>,
    pub adapting: Vec<u8>,
}

impl Snapshot {
    pub fn seal(pipeline: &Pipeline) -> Result<Vec<u8>, Error> {
        let parts = Parts {
            uncertainty: pipeline.weighing.save()?,
            forecasting: pipeline.forecasting.save()?,
            adapting: pipeline.adapting.save()?,
        };
        Ok(FORMAT.seal(&Self { reorder: pipeline.reorder.clone(), matcher: pipeline.matcher.snapshot(), parts })?)
    }

    pub fn open(bytes: &[u8]) -> Result<Self, Error> {
        let is_version_1 = FORMAT.version_of(bytes)? == 1;
        let mut snapshot: Self = if is_version_1 { VERSION_1 } else { FORMAT }.open(bytes)?;
        snapshot.matcher.is_version_1 = is_version_1;
        let Parts { uncertainty, forecasting, adapting } = &snapshot.parts;
        let parts = [
            ("uncertain", cfg!(feature = "uncertain"), uncertainty),
            ("forecast", cfg!(feature = "forecast"), forecasting),
            ("adapt", cfg!(feature = "adapt"), adapting),
        ];
        match parts.iter().find(|(_, is_built, saved)| !is_built && !saved.is_empty()) {
            Some(&(feature, ..)) => Err(Error::MissingFeature { feature, needed_by: "this snapshot needs" }),
            None => Ok(snapshot),
        }
    }
}
