//! Reads the rows of a table from a file or a frame.

use std::path::Path;

use cep_core::{EventSource, Table, TableError, TableSchema};

use crate::{ReadError, ReadOptions, Reader};

/// Reads a table from a file in any format that events may have. It needs no time.
///
/// # Errors
///
/// If the file cannot be read, lacks a column, holds a value of another kind than declared, or repeats a key.
pub fn read_table(schema: &TableSchema, path: impl AsRef<Path>) -> Result<Table, TableError> {
    read(schema, path.as_ref(), |options| options.open([&path]))
}

/// Reads a table from a frame.
///
/// # Errors
///
/// As [`read_table`].
#[cfg(feature = "parquet")]
pub fn table_of_frame(schema: &TableSchema, frame: &crate::Frame) -> Result<Table, TableError> {
    read(schema, Path::new(crate::Frame::NAME), |options| options.open_frame(frame))
}

fn read(
    schema: &TableSchema,
    path: &Path,
    open: impl FnOnce(ReadOptions) -> Result<Reader, ReadError>,
) -> Result<Table, TableError> {
    let mut rows = schema.builder();
    let unreadable = |error: ReadError| {
        let message = error.or_in_input(&path.display().to_string()).to_string();
        // The flags that a reader advises are for events only.
        schema
            .error(message.rsplit_once("; ").filter(|(_, advice)| advice.contains(" --")).map_or(&*message, |it| it.0))
    };
    let in_file = |error: TableError| error.in_file(path);
    let lacking = |name| in_file(schema.error(format_args!("there is no column `{name}`")));
    let fields = schema.fields.iter().map(|(name, kind)| (name.clone(), Some(*kind)));
    let mut reader = open(ReadOptions::new().fields(fields).time_column("none")).map_err(unreadable)?;
    let header = reader.header().filter(|header| !header.is_empty());
    if let Some((name, _)) = header.and_then(|header| schema.fields.iter().find(|(name, _)| !header.contains(name))) {
        return Err(lacking(name));
    }
    // A download that fails leaves such a file, which must not empty a table.
    if header.is_none() && is_blank(path) {
        return Err(in_file(schema.error("the file is empty; for a table with no rows, write its header or `[]`")));
    }
    let mut unseen = None;
    while let Some(batch) = reader.next_batch().map_err(unreadable)? {
        let columns: Vec<_> = schema.fields.iter().map(|(name, _)| batch.column(name)).collect();
        unseen = columns[..schema.key_width].iter().position(Option::is_none);
        for index in 0..batch.len() {
            let values = columns.iter().map(|column| column.map(|column| column.get(index)).unwrap_or_default());
            rows.add(batch.row(index).unwrap_or_default(), values).map_err(in_file)?;
        }
    }
    unseen.map_or_else(|| rows.finish().map_err(in_file), |key| Err(lacking(&schema.fields[key].0)))
}

fn is_blank(path: &Path) -> bool {
    let is_short = path.metadata().is_ok_and(|file| file.is_file() && file.len() < 1024);
    is_short && crate::read_text(path).is_ok_and(|text| text.trim().is_empty())
}
