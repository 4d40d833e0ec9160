//! Reads events from the files and pipes that people have, and saves files safely.
//!
//! CSV in its many dialects, JSON Lines, JSON arrays, XES and (with the `parquet` feature) Parquet are told apart by
//! their contents, gzipped or not. Start at [`ReadOptions`].
//!
//! ```
//! use portent::{Value, io::ReadOptions};
//!
//! let export = "Sensor export\n\nDate;Time;CO\n14/03/2004;09.00.00;2,6\n13/03/2004;18.00.00;NA\n";
//! let events = ReadOptions::new().open_bytes("export.csv", export)?.read_all()?;
//!
//! assert_eq!(events.times()[0].to_string(), "2004-03-13T18:00:00Z");
//! assert_eq!(events.event(0).get("CO"), Value::Missing);
//! assert_eq!(events.event(1).get("CO"), Value::Float(2.6));
//! # Ok::<(), portent::io::ReadError>(())
//! ```

pub use cep_io::{
    DecimalMark, Description, ErrorKind, Position, ReadError, ReadOptions, ReadProgress, Reader, Reject, SaveError,
    StoreError, save,
};
