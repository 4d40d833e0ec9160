//! Compiles a syntax tree to [`Rules`]: resolves names, checks kinds, and builds each pattern's automaton.
//!
//! `file` drives it. For each pattern, `shape` numbers the steps, a `resolver` compiles their conditions,
//! `glushkov` links them, and `pattern` adds the other clauses.

mod absences;
mod classes;
mod complement;
mod declarations;
mod definitions;
mod display;
mod edit;
mod file;
mod fingerprint;
mod form;
mod glushkov;
mod keys;
mod lints;
mod list_origin;
mod lists;
mod operators;
mod order;
mod pattern;
mod resolver;
mod rules;
mod shape;
mod slots;
mod tables;
mod test_cases;
mod uses;
mod variables;
mod variants;
mod windows;

use std::sync::Arc;

use cep_core::expr::{Expr, Functions};
pub use declarations::{Declaration, DeclaredField, ErrorModel};
use glushkov::SizeLimits;
pub use rules::Rules;

pub use crate::syntax::diagnostic::{Diagnostic, RulesError, Severity};
use crate::syntax::{File, Source, did_you_mean};

/// The settings for compiling [`Rules`].
///
/// ```
/// # use cep_automata::Compiler;
/// # use cep_core::{Value, expr::Functions};
/// let functions = Functions::new().with("is_even", 1, |n: &[Value]| n[0].as_i64().map(|n| n % 2 == 0).into());
/// let rules = Compiler::new().file_name("even.cep").functions(functions).parse("pattern P { match A(is_even(n)) }")?;
/// assert!(rules.pattern_names().eq(["P"]));
/// # Ok::<(), cep_automata::RulesError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Compiler {
    file_name: String,
    functions: Functions,
    limits: SizeLimits,
}

impl Default for Compiler {
    fn default() -> Self {
        Self { file_name: Source::UNNAMED.to_owned(), functions: Functions::new(), limits: SizeLimits::default() }
    }
}

impl Compiler {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// What diagnostics call the text.
    pub fn file_name(mut self, name: &str) -> Self {
        name.clone_into(&mut self.file_name);
        self
    }

    /// The host's own functions.
    pub fn functions(mut self, functions: Functions) -> Self {
        self.functions = functions;
        self
    }

    /// The most positions that a pattern's automaton may have; by default 10,000.
    /// A step has one for each of its repetition counts and each set of `all` parts still to come.
    pub fn max_positions(mut self, limit: usize) -> Self {
        self.limits.positions = limit.min(u32::MAX as usize);
        self
    }

    /// The most links between positions that a pattern's automaton may have; by default 200,000.
    pub fn max_links(mut self, limit: usize) -> Self {
        self.limits.links = limit;
        self
    }

    /// Compiles the text of a rules file, or finds all its mistakes.
    pub fn parse(&self, text: &str) -> Result<Rules, RulesError> {
        self.parse_source(Source::new(&self.file_name, text))
    }

    /// Compiles several files as one, each given by its name and its text. A table's file is beside the one that declares it.
    pub fn parse_files<'a>(&self, files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Rules, RulesError> {
        self.parse_source(Source::joined(files))
    }

    fn parse_source(&self, source: Source) -> Result<Rules, RulesError> {
        Ok(Rules(Arc::new(file::compile(source, self.functions.clone(), self.limits)?)))
    }

    /// Compiles a syntax tree. Diagnostics point into the text that it prints as.
    pub fn compile(&self, file: &File) -> Result<Rules, RulesError> {
        self.parse(&file.to_string())
    }
}

/// "no field `sped`; did you mean `speed`?"
fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match did_you_mean(name, known) {
        Some(close) => format!("no {what} `{name}`; did you mean `{close}`?"),
        None => format!("no {what} `{name}`"),
    }
}

/// "`a`, `b` and `c`", cut short if there are many.
fn listed(names: &[&str], if_none: &str) -> String {
    const SHOWN: usize = 12;
    let mut items: Vec<String> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    items.extend((names.len() > SHOWN).then(|| format!("{} more", names.len() - SHOWN)));
    match items.pop() {
        None => if_none.to_owned(),
        Some(only) if items.is_empty() => only,
        Some(last) => format!("{} and {last}", items.join(", ")),
    }
}

/// An expression with each field, and the time, replaced.
fn with_leaves(expr: &Expr, replace: &impl Fn(&Expr) -> Expr) -> Expr {
    expr.rewritten(&mut |part| matches!(part, Expr::Field(_) | Expr::Time).then(|| replace(part)))
}

/// An expression for use outside a pattern, whose fields therefore have no index.
fn found_by_name(expr: &Expr) -> Expr {
    with_leaves(expr, &|leaf| if let Expr::Field(field) = leaf { Expr::field(&field.name) } else { leaf.clone() })
}
