//! Where a driver's events come from.

use cep_io::{Position, Reader};

use super::{Checkpoint, HostError};
use crate::{Batch, Event, EventSource, Rules, Time};

/// An [`EventSource`] that a driver can stop and resume. A [`Reader`] is one, for files, pipes and topics.
/// One that has no state needs none of these methods.
pub trait Source: EventSource {
    /// The place just after the last batch.
    fn position(&self) -> Position {
        Position::default()
    }

    /// Puts whatever else it needs to go on from there into a checkpoint that is about to be saved.
    fn save(&mut self, _: &mut Checkpoint) -> Result<(), HostError> {
        Ok(())
    }

    /// That checkpoint has been saved.
    fn saved(&mut self) -> Result<(), HostError> {
        Ok(())
    }

    /// Whether a later run can go on from an earlier place. If not, it is read to its end after [`stop`](Self::stop).
    fn is_replayable(&self) -> bool {
        true
    }

    /// Asks it to end after the events that it has already fetched.
    fn stop(&mut self) {}

    /// No more will be asked of it, so it must keep those for its next [`save`](Self::save).
    fn abandon(&mut self) {}

    /// After its end, says that no later run will add to it. True if it then has more events.
    fn close(&mut self) -> bool {
        false
    }

    /// After an empty batch, a time to advance the engine to.
    fn clock(&mut self) -> Option<Time> {
        None
    }

    /// Lets go of an event that the engine did not take, or gives the error that ends the run.
    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        Err(format!("{}: {reason}", self.place_of(event)).into())
    }

    /// Where an event stands, for a message.
    fn place_of(&self, event: &Event) -> String {
        event.row().map_or_else(|| format!("the event at {}", event.time()), |row| format!("row {row}"))
    }

    /// Gives its events what these rules read from now on, or refuses them.
    fn set_rules(&mut self, _: &Rules) -> Result<(), HostError> {
        Ok(())
    }

    /// For a topic: how many messages wait, and whether a broker is connected.
    fn backlog(&self) -> Option<(u64, bool)> {
        None
    }
}

impl Source for std::slice::Iter<'_, Batch> {}

impl Source for Reader {
    fn position(&self) -> Position {
        self.position()
    }

    #[cfg(feature = "kafka")]
    fn saved(&mut self) -> Result<(), HostError> {
        Ok(self.commit()?)
    }

    fn is_replayable(&self) -> bool {
        self.is_replayable()
    }

    fn stop(&mut self) {
        self.stop();
    }

    fn abandon(&mut self) {
        self.abandon();
    }

    fn close(&mut self) -> bool {
        self.close()
    }

    fn clock(&mut self) -> Option<Time> {
        self.clock()
    }

    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        Ok(self.reject(event, reason)?)
    }

    fn place_of(&self, event: &Event) -> String {
        self.place_of(event)
    }

    fn set_rules(&mut self, rules: &Rules) -> Result<(), HostError> {
        self.header().map_or(Ok(()), |header| rules.check_fields(header))?;
        Ok(self.set_fields(rules.fields())?)
    }

    #[cfg(feature = "kafka")]
    fn backlog(&self) -> Option<(u64, bool)> {
        self.status().map(|status| (status.lag(), status.is_connected()))
    }
}
