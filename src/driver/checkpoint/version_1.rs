//! Migrates the two kinds of checkpoint of format version 1: that of a command, and that of the engine's service.

use cep_core::envelope::{EnvelopeError, Format};

use super::{Saved, VALUE, Written};

const OF_COMMAND: Format = Format::new("checkpoint", 1);
const OF_SERVICE: Format = Format::new("service", 1);

/// None if the bytes are of neither.
pub(super) fn open(bytes: &[u8]) -> Option<Result<Saved, EnvelopeError>> {
    if OF_COMMAND.version_of(bytes) == Ok(1) {
        return Some(OF_COMMAND.open(bytes).map(|(engine, position, files): (_, _, [Option<Written>; 3])| {
            let files = ["output", "beside", "rejects"].into_iter().zip(files);
            let files = files.filter_map(|(role, written)| Some((role.into(), (written?, false)))).collect();
            Saved { engine, position, files, ..Saved::default() }
        }));
    }
    (OF_SERVICE.version_of(bytes) == Ok(1)).then(|| {
        let (engine, position, offset): (_, _, i64) = OF_SERVICE.open(bytes)?;
        Ok(Saved { engine, position, values: [("models".into(), VALUE.seal(&offset)?)].into(), ..Saved::default() })
    })
}
