//! Apache Arrow record batches, in and out.
//!
//! ```
//! # use cep_core::{Batch, Time, arrow};
//! let events = Batch::new(vec![Time::from_secs(1)]).with_column("speed", vec![2.5])?;
//! let table = arrow::record_batch(&events)?;
//! assert_eq!(table.schema().field(0).name(), "time");
//! assert_eq!(arrow::batch(&table, "time")?.event(0).get("speed"), 2.5.into());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod export;
mod import;

pub use arrow_array::{self as array, RecordBatch};
pub use arrow_schema::ArrowError;

#[doc(hidden)]
pub use self::import::{Leaf, leaves};
pub use self::{export::record_batch, import::batch};
