//! Events, time, expressions and saved files for Portent.
//!
//! Hosts depend on the `portent` crate, which re-exports what they need from here.

pub mod aggregates;
#[cfg(feature = "arrow")]
pub mod arrow;
mod batch;
mod column;
mod convert_error;
pub mod envelope;
mod event;
mod event_encoding;
pub mod expr;
mod fingerprint;
mod from_serde;
mod input_field;
mod listener;
mod literals;
mod networks;
mod number;
mod numerals;
mod prefetch;
mod reorder;
mod schema;
mod source;
mod text;
mod text_map;
mod time;
mod to_serde;
mod value;
pub mod version_1;
pub mod windowing;

pub use batch::{Batch, BatchError, EventRef};
pub use column::{Column, ColumnView};
pub use convert_error::ConvertError;
pub use event::{Event, write_fields};
pub use expr::table::{Table, TableBuilder, TableError, TableSchema};
pub use fingerprint::Fingerprint;
pub use from_serde::EventConverter;
pub use input_field::{FieldKind, InputField};
pub use listener::Listener;
pub use literals::LiteralSet;
pub use number::Number;
pub use prefetch::{prefetch, prefetch_whole};
pub use reorder::{Release, ReorderBuffer};
pub use schema::Schema;
pub use source::EventSource;
pub use text::{Text, steers_terminal};
pub use text_map::TextMap;
pub use time::{ParseTimeError, Span, Time, TimeUnit};
pub use to_serde::deserialize_fields;
pub use value::{Kind, List, Value, exact_float};
