//! Reads events from the files and pipes that people have, and saves files safely.
//!
//! CSV in its many dialects, JSON Lines, JSON arrays, XES and (with the `parquet` feature) Parquet are told apart by
//! their contents, gzipped or not. Start at [`ReadOptions`].
//!
//! ```
//! # use cep_core::Value;
//! # use cep_io::ReadOptions;
//! let export = "Sensor export\n\nDate;Time;CO\n14/03/2004;09.00.00;2,6\n13/03/2004;18.00.00;NA\n";
//! let events = ReadOptions::new().open_bytes("export.csv", export)?.read_all()?;
//!
//! assert_eq!(events.times()[0].to_string(), "2004-03-13T18:00:00Z");
//! assert_eq!(events.event(0).get("CO"), Value::Missing);
//! assert_eq!(events.event(1).get("CO"), Value::Float(2.6));
//! # Ok::<(), cep_io::ReadError>(())
//! ```

// Bytes become records (`formats`), whose cells (`cells`) become batches (`rows`) as a `survey` of the
// first records decided. `order` then sorts and merges the batches.
mod bytes;
mod cells;
mod error;
mod formats;
mod journal;
#[cfg(feature = "kafka")]
pub mod kafka;
mod limits;
mod names;
mod note;
mod options;
mod order;
#[doc(hidden)]
pub mod pieces;
mod position;
#[cfg(feature = "parquet")]
mod position_v1;
mod progress;
mod reader;
mod reject;
mod rows;
mod save;
mod survey;
mod words;

pub use bytes::read_text;
pub use cells::DecimalMark;
pub use error::{ErrorKind, ReadError};
pub use options::ReadOptions;
pub use position::Position;
pub use progress::Progress;
pub use reader::Reader;
pub use reject::Reject;
pub use save::{SaveError, save};
pub use survey::Description;
