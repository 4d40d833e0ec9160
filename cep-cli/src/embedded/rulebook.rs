//! Rules, with the files that they were compiled from.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use cep_automata::syntax::Source;
use portent::{Rules, Value};

use super::Page;
use crate::{
    drawing,
    markup::escape,
    rules::{self, ValueArgs},
};

/// Only so many patterns are drawn.
const DRAWN_PATTERNS: usize = 5;

/// What stands for a command's RULES.
#[derive(Clone, Debug)]
pub struct Rulebook {
    /// The file or folder beside which its networks are.
    pub place: PathBuf,
    /// The name and the text of each file, of which there is at least one.
    pub files: Vec<(String, String)>,
    /// With the tables and parameters that they have been given.
    pub rules: Rules,
}

impl Rulebook {
    /// Compiles a text. The files that it names are in the working folder.
    pub fn parse(text: &str) -> Result<Self> {
        Self::compile(Source::UNNAMED.into(), vec![(Source::UNNAMED.into(), text.into())])
    }

    /// Compiles a file, or those below a folder.
    pub fn read(path: &Path) -> Result<Self> {
        Self::compile(path.into(), cep_io::read_rules(&[path])?)
    }

    /// Compiles the [`files`](Self::files) of another again.
    pub fn compile(place: PathBuf, files: Vec<(String, String)>) -> Result<Self> {
        anyhow::ensure!(!files.is_empty(), "there are no rules");
        Ok(Self { rules: rules::compile(&files)?, place, files })
    }

    /// The same files, for these rules with other values.
    #[must_use]
    pub fn with(&self, rules: Rules) -> Self {
        Self { place: self.place.clone(), files: self.files.clone(), rules }
    }

    /// The rules, with the rows of each table that they read.
    pub(super) fn loaded(&self) -> Result<Rules> {
        ValueArgs::default().apply(&self.rules)
    }

    /// Their text, and the automata of the first patterns.
    pub fn page(&self) -> Result<Page> {
        let mut body = format!("<pre>{}</pre>\n", escape(self.rules.source().trim()));
        for pattern in self.rules.patterns().iter().take(DRAWN_PATTERNS) {
            writeln!(body, "<h3>{}</h3>\n{}", escape(&pattern.name), drawing::automaton_svg(pattern))?;
        }
        Ok(Page { title: "Rules".into(), body })
    }
}

/// Gives a parameter a value. Text is read as `--set` reads it, so that `"10m"` can be a duration.
pub fn with_parameter(rules: &Rules, name: &str, value: Value) -> Result<Rules> {
    let is_text = rules.parameters().any(|(known, old)| known == name && old.as_str().is_some());
    Ok(match value.as_str() {
        Some(written) if !is_text => rules.with_written_parameter(name, written)?,
        _ => rules.with_parameter(name, value)?,
    })
}
