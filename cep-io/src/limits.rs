//! Sizes that bound the memory that reading takes. Those past which an input is refused are far above real use.

/// The longest row, JSON object or XML tag, in bytes.
pub const RECORD_BYTES: usize = 16 << 20;
/// The most columns, or distinct field names.
pub const COLUMNS: usize = 20_000;
/// The deepest nesting of JSON or XML.
pub const NESTING: usize = 64;
/// The largest file that [`read_text`](crate::read_text) takes, in bytes.
pub const TEXT_BYTES: usize = 256 << 20;

/// The rows that a survey looks at. Saved positions recognise an input by up to so many, so it may never shrink.
pub const SAMPLE_ROWS: usize = 1000;
