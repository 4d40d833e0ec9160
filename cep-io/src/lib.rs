//! Reads events from files, pipes and Kafka topics, and saves files safely. Hosts use `portent::io` and `portent::kafka`.
//!
//! Start at [`ReadOptions`]. Bytes become records (`formats`), whose cells (`cells`) become batches (`rows`) as a
//! `survey` of the first records decided. `order` then sorts and merges the batches.

mod bytes;
mod cells;
mod clock;
mod error;
mod follow;
mod formats;
mod journal;
mod json_tokens;
#[cfg(feature = "kafka")]
pub mod kafka;
mod leftover;
mod limits;
#[cfg(feature = "metrics")]
mod monitor;
mod names;
mod note;
mod options;
mod order;
pub mod pieces;
mod position;
#[cfg(feature = "parquet")]
mod position_v1;
mod progress;
mod reader;
mod reject;
mod rows;
mod rules;
mod save;
mod store;
mod survey;
mod table;
mod text;
mod words;

pub use bytes::read_text;
pub use cells::DecimalMark;
pub use error::{ErrorKind, ReadError};
#[cfg(feature = "parquet")]
pub use formats::Frame;
#[cfg(feature = "metrics")]
pub use monitor::Monitor;
pub use options::ReadOptions;
pub use position::Position;
pub use progress::ReadProgress;
pub use reader::Reader;
pub use reject::Reject;
pub use rules::{read_rules, rules_below};
pub use save::{SaveError, save};
pub use store::{Store, StoreError};
pub use survey::{Description, time_zone};
pub use table::read_table;
#[cfg(feature = "parquet")]
pub use table::table_of_frame;
