//! Sizes past which an input is refused. They are far above real use, and bound the memory that reading takes.

/// The longest row, JSON object or XML tag, in bytes.
pub const RECORD_BYTES: usize = 16 << 20;
/// The most columns, or distinct field names.
pub const COLUMNS: usize = 20_000;
/// The deepest nesting of JSON or XML.
pub const NESTING: usize = 64;
/// The largest file that [`read_text`](crate::read_text) takes, in bytes.
pub const TEXT_BYTES: usize = 256 << 20;
