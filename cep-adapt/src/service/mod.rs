//! The five parts of the adaptation loop (RTCEF), and the messages between them.
//!
//! | Part | Reads | Writes |
//! |---|---|---|
//! | the engine, under [`Adaptation::remote`](crate::Adaptation::remote) | models | buckets, reports |
//! | [`Collector`] | buckets | datasets |
//! | [`ChangeDetector`] | reports | instructions, log |
//! | [`Controller`] | instructions, scores | commands |
//! | [`ModelFactory`] | datasets, commands | scores, models, log |
//!
//! Each part serves one pattern at one horizon, and ignores the messages of others. A transport must keep the order
//! within a channel and deliver each message at least once; channels may overtake each other. To restart
//! safely, publish a part's answers, then save its snapshot, then acknowledge the message.
//!
//! ```
//! use portent::adapt::{Adaptation, service::{ChangeDetector, Message, Service}};
//! # use portent::{Batch, Engine, Rules, Span, Time, forecast::{Horizon, Trainer}};
//! # let rules = Rules::parse("pattern Peak { match event(load > 18) }")?;
//! # let times = (0..400).map(Time::from_secs).collect();
//! # let events = Batch::new(times).with_column("load", (0..400).map(|i| i % 20).collect::<Vec<i64>>())?;
//! # let model = Trainer::new(&rules, Horizon::events(3)).fit_batches(&[events.clone()])?;
//!
//! let adaptation = Adaptation::new().period(Span::from_secs(300)).remote();
//! let mut detector = ChangeDetector::new(&adaptation, &model);
//! let mut engine = Engine::builder(&rules).forecast(model).adapt(adaptation).build()?;
//! engine.push_batch(&events, |_| {})?;
//!
//! let mut answered = Vec::new();
//! for message in engine.take_messages() {
//!     // A broker would carry these bytes, in a queue for `message.channel()`.
//!     let received = Message::from_bytes(&message.to_bytes()?)?;
//!     answered.extend(detector.handle(&received).iter().map(|answer| answer.channel().name()));
//! }
//! assert_eq!(answered, ["log", "instructions"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod collector;
mod contest;
mod controller;
mod detector;
mod factory;
pub(crate) mod local;
mod message;
pub(crate) mod reporter;

use cep_pst::{Task, version_1::SavedKind};
use serde::{Serialize, de::DeserializeOwned};

pub use collector::Collector;
pub use controller::Controller;
pub use detector::ChangeDetector;
pub use factory::ModelFactory;
pub use message::{Channel, Message};

use crate::AdaptError;

/// One of the four parts of the loop that run beside the engine.
///
/// Only Portent implements it.
pub trait Service: std::fmt::Debug + Send {
    /// The channels that it reads.
    fn reads(&self) -> &'static [Channel];

    /// The channels that its answers go to.
    fn writes(&self) -> &'static [Channel];

    /// Takes a message, and returns those to publish. A message that it has had before does no harm.
    fn handle(&mut self, message: &Message) -> Vec<Message>;

    /// Its state. Its settings are not included, so they may change between runs.
    ///
    /// # Errors
    ///
    /// If it cannot be encoded.
    fn snapshot(&self) -> Result<Vec<u8>, AdaptError>;

    /// Goes on from a snapshot.
    ///
    /// # Errors
    ///
    /// If that is damaged, or of another part or task. The part is then as it was.
    fn restore(&mut self, saved: &[u8]) -> Result<(), AdaptError>;
}

/// Saves a part's state together with the task that it belongs to.
pub(crate) fn seal(format: SavedKind, task: &Task, state: &impl Serialize) -> Result<Vec<u8>, AdaptError> {
    Ok(format.seal(&(task, state))?)
}

pub(crate) fn open<State: DeserializeOwned>(format: SavedKind, task: &Task, saved: &[u8]) -> Result<State, AdaptError> {
    let (its_task, state): (Task, State) = format.open(saved)?;
    if its_task == *task { Ok(state) } else { Err(AdaptError::ForeignState { pattern: task.pattern().to_owned() }) }
}
