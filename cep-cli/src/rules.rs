//! Loads rule files.

use std::path::Path;

use anyhow::Result;
use portent::{Compiler, Rules, io};

use crate::terminal;

/// Compiles a rule file and prints its warnings.
pub fn load(path: &Path) -> Result<Rules> {
    let rules = Compiler::new().file_name(&path.display().to_string()).parse(&io::read_text(path)?)?;
    rules.warnings().iter().for_each(terminal::warn);
    Ok(rules)
}
