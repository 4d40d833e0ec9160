//! Loads rules files.

use std::path::Path;

use anyhow::{Result, bail};
use portent::{Compiler, Rules};

use crate::terminal;

/// Compiles a rules file and prints its warnings.
pub fn load(path: &Path) -> Result<Rules> {
    let (name, text) = (path.display().to_string(), cep_io::read_text(path)?);
    let rules = match Compiler::new().file_name(&name).parse(&text) {
        Ok(rules) => rules,
        Err(_) if text.starts_with(r#"{"query":"#) => bail!("{name} holds JSON; `discover --format cep` writes rules"),
        Err(_) if is_named_as_data(&name) => bail!("{name} is no rules file; give the rules first, and then the input"),
        Err(mistakes) => return Err(mistakes.into()),
    };
    rules.warnings().iter().for_each(terminal::warn);
    if rules.pattern_names().len() == 0 {
        terminal::warn(format_args!("{name} has no pattern; one looks like `pattern Name {{ match A then B }}`"));
    }
    Ok(rules)
}

fn is_named_as_data(name: &str) -> bool {
    [".csv", ".tsv", ".json", ".jsonl", ".xes"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
}
