//! The five parts of the adaptation loop (RTCEF), and the messages between them.
//!
//! | Part | Reads | Writes |
//! |---|---|---|
//! | the engine, through its [`Adapter`](crate::Adapter) | models | buckets, reports |
//! | [`Collector`] | buckets | datasets |
//! | [`ChangeDetector`] | reports | instructions, log |
//! | [`Controller`] | instructions, scores | commands |
//! | [`ModelFactory`] | datasets, commands | scores, models, log |
//!
//! Each part serves one pattern and ignores the messages of others. A transport must keep the order
//! within a topic and deliver each message at least once; topics may overtake each other. To restart
//! safely, publish a part's answers, then save it, then acknowledge the message.
//!
//! ```
//! use cep_adapt::{AdaptError, service::{Message, Service}};
//!
//! /// One turn of a service behind a broker.
//! fn turn(service: &mut dyn Service, received: &[u8], publish: impl Fn(&str, Vec<u8>)) -> Result<Vec<u8>, AdaptError> {
//!     for answer in service.handle(&Message::from_bytes(received)?) {
//!         publish(answer.topic().name(), answer.to_bytes()?);
//!     }
//!     service.save()
//! }
//! ```

mod collector;
mod contest;
mod controller;
mod detector;
mod factory;
mod message;
pub(crate) mod reporter;
pub(crate) mod workshop;

use cep_core::envelope::Format;
use cep_pst::Task;
use serde::{Serialize, de::DeserializeOwned};

pub use collector::Collector;
pub use controller::Controller;
pub use detector::ChangeDetector;
pub use factory::ModelFactory;
pub use message::{Message, Topic};

use crate::AdaptError;

/// A part of the loop that runs beside the engine.
pub trait Service: Send {
    /// The topics that it reads.
    fn topics(&self) -> &'static [Topic];

    /// Takes a message, and returns those to publish. A message that it has had before does no harm.
    fn handle(&mut self, message: &Message) -> Vec<Message>;

    /// Its state. Its settings are not included, so they may change between runs.
    fn save(&self) -> Result<Vec<u8>, AdaptError>;

    /// Goes on from a saved state. After an error it is as it was.
    fn restore(&mut self, saved: &[u8]) -> Result<(), AdaptError>;
}

/// Saves a part's state together with the task that it belongs to.
pub(crate) fn seal(format: Format, task: &Task, state: &impl Serialize) -> Result<Vec<u8>, AdaptError> {
    Ok(format.seal(&(task, state))?)
}

pub(crate) fn open<State: DeserializeOwned>(format: Format, task: &Task, saved: &[u8]) -> Result<State, AdaptError> {
    let (its_task, state): (Task, State) = format.open(saved)?;
    if its_task == *task { Ok(state) } else { Err(AdaptError::ForeignState { pattern: task.pattern().to_owned() }) }
}
