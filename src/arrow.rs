//! Apache Arrow record batches, in and out.
//!
//! ```
//! use portent::{Batch, Time, arrow};
//!
//! let events = Batch::new(vec![Time::from_secs(1)]).with_column("speed", vec![2.5])?;
//! let table = arrow::record_batch(&events)?;
//! assert_eq!(table.schema().field(0).name(), "time");
//! assert_eq!(arrow::batch(&table, "time")?.event(0).get("speed"), 2.5.into());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use cep_core::arrow::{ArrowError, RecordBatch, array, batch, record_batch};
