//! Where a driver's results go.

use std::{
    io::{BufWriter, Write},
    path::Path,
};

use super::{Checkpoint, HostError, ResultFile};
use crate::{Engine, Output, Rules};

/// Takes an engine's outputs, other than the events that it hands back. Any `FnMut(Output)` is one.
pub trait Sink {
    /// Takes one. After an error the run ends.
    fn write(&mut self, output: Output<'_>) -> Result<(), HostError>;

    /// Hands over what has been written. It is called after each batch.
    fn flush(&mut self) -> Result<(), HostError> {
        Ok(())
    }

    /// Makes all that has been written last, and notes how far it has come in a checkpoint that is about to be saved.
    fn save(&mut self, _: &mut Checkpoint) -> Result<(), HostError> {
        Ok(())
    }

    /// That checkpoint has been saved.
    fn saved(&mut self) -> Result<(), HostError> {
        Ok(())
    }

    /// Has the engine between batches. True if that has changed anything that should be saved.
    fn tend(&mut self, _: &mut Engine) -> Result<bool, HostError> {
        Ok(false)
    }

    /// Gets ready for the outputs of these rules, or refuses them.
    fn set_rules(&mut self, _: &Rules) -> Result<(), HostError> {
        Ok(())
    }

    /// Hears what the driver has done, such as reloading.
    fn note(&mut self, _message: &str) {}

    /// Hears of a fault that the run goes on after.
    fn warn(&mut self, _message: &str) {}
}

impl<F: FnMut(Output<'_>)> Sink for F {
    fn write(&mut self, output: Output<'_>) -> Result<(), HostError> {
        self(output);
        Ok(())
    }
}

/// Writes each match and forecast to a file, as a line of JSON with its `id`.
#[derive(Debug)]
pub struct JsonLines(BufWriter<ResultFile>);

impl JsonLines {
    /// Opens a file as [`ResultFile::open`] does.
    pub fn open(path: impl AsRef<Path>, checkpoint: &Checkpoint) -> std::io::Result<Self> {
        ResultFile::open(path.as_ref(), "output", None, checkpoint).map(BufWriter::new).map(Self)
    }
}

impl Sink for JsonLines {
    fn write(&mut self, output: Output<'_>) -> Result<(), HostError> {
        let is_result = !matches!(output, Output::Expired(_) | Output::BrokenAssumption(_));
        let Some(result) = output.with_id().filter(|_| is_result) else { return Ok(()) };
        serde_json::to_writer(&mut self.0, &result)?;
        Ok(self.0.write_all(b"\n")?)
    }

    fn flush(&mut self) -> Result<(), HostError> {
        Ok(self.0.flush()?)
    }

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<(), HostError> {
        self.0.flush()?;
        Ok(self.0.get_mut().save(checkpoint)?)
    }
}

/// Publishes each match and forecast with its `id`, at least once.
#[cfg(feature = "kafka")]
impl Sink for crate::kafka::Publisher {
    fn write(&mut self, output: Output<'_>) -> Result<(), HostError> {
        let is_result = !matches!(output, Output::Expired(_) | Output::BrokenAssumption(_));
        Ok(output.with_id().filter(|_| is_result).map_or(Ok(()), |result| self.publish(&result))?)
    }

    fn flush(&mut self) -> Result<(), HostError> {
        Ok(self.poll()?)
    }

    fn save(&mut self, _: &mut Checkpoint) -> Result<(), HostError> {
        Ok(self.confirm()?)
    }
}
