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

use std::path::PathBuf;

pub use cep_io::{
    DecimalMark, Description, ErrorKind, Position, ReadError, ReadOptions, ReadProgress, Reader, Reject, SaveError,
    StoreError, read_table, save,
};
#[cfg(feature = "parquet")]
pub use cep_io::{Frame, table_of_frame};

use crate::{Error, Rules, TableError};

/// These rules, with each table that has a `from` and no rows yet read from its file.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("rules.cep");
/// std::fs::write(path.with_file_name("blocked.csv"), "card\nc7\n")?;
/// let source = "table Blocked { card: text } by card from \"blocked.csv\"  pattern Use { match Buy(card in Blocked) }";
/// let rules = portent::Compiler::new().parse_files([(path.to_str().unwrap(), source)])?;
/// let rules = portent::io::load_tables(&rules)?;
/// assert!(rules.tables().all(|(_, rows)| rows.is_some_and(|rows| rows.len() == 1)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// As [`read_table`].
pub fn load_tables(rules: &Rules) -> Result<Rules, TableError> {
    let unread = rules.tables().filter(|(_, rows)| rows.is_none());
    let mut files = unread.filter_map(|(schema, _)| Some((schema, schema.file()?)));
    files.try_fold(rules.clone(), |rules, (schema, file)| rules.with_table(read_table(schema, file)?))
}

/// These rules with parameters as a person writes them, and with tables read from other files than their own.
#[doc(hidden)]
pub fn with_values(
    rules: &Rules,
    parameters: &[(String, String)],
    tables: &[(String, PathBuf)],
) -> Result<Rules, Error> {
    let mut rules = rules.clone();
    for (name, value) in parameters {
        rules = rules.with_written_parameter(name, value)?;
    }
    for (name, file) in tables {
        rules = rules.with_table(read_table(rules.table(name)?, file)?)?;
    }
    Ok(rules)
}
