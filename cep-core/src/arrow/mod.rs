//! Apache Arrow record batches, in and out. Hosts use `portent::arrow`.

mod export;
mod import;

pub use arrow_array::{self as array, RecordBatch};
pub use arrow_schema::ArrowError;

pub use self::{
    export::{array_of, record_batch},
    import::{Leaf, batch, leaves},
};
