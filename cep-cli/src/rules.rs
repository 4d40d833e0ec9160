//! Loads rule files.

use std::path::Path;

use anyhow::Result;
use cep_automata::{Compiler, Rules};

use crate::terminal;

/// Compiles a rule file and prints its warnings.
pub fn load(path: &Path) -> Result<Rules> {
    let rules = Compiler::new().file_name(&path.display().to_string()).parse(&cep_io::read_text(path)?)?;
    rules.warnings().iter().for_each(terminal::warn);
    Ok(rules)
}
