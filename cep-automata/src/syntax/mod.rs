//! The pattern language as text and as a tree.
//!
//! [`parse`] turns text into a [`File`], and `Display` turns any part of a tree back into text that parses to
//! an equal tree. [`build`] makes trees in code.

pub mod build;
pub(crate) mod diagnostic;
mod lexer;
mod parser;
mod printer;
mod test_case;
mod tree;
pub(crate) mod words;

pub use diagnostic::{Diagnostic, RulesError, Severity, Source, did_you_mean};
pub use test_case::{ExpectedMatch, Given, TestCase, written_event};
pub use tree::{
    Bias, Body, Declaration, ErrorModel, Expr, ExprKind, FieldDeclaration, FieldType, File, KeyField, Let, Literal,
    Name, Node, Pattern, Shape, ShapeKind, TableDeclaration, Test, Windowing,
};

pub use crate::automaton::{Aggregate, Reach, Report, Selection, Window};

/// The message for `B+?` and its like.
pub const RELUCTANT: &str = "the language has no reluctant quantifiers";

/// The most bytes that rules may take.
const MAX_BYTES: usize = 16 << 20;
/// How deep brackets and prefix operators may nest. With the next limit, it bounds every recursion over a tree.
const MAX_NESTING: usize = 64;
/// The most arithmetic operations that may feed one into the next.
const MAX_ARITHMETIC: usize = 200;
/// The greatest count in `{min,max}`.
const MAX_REPETITIONS: u32 = 100_000;
/// The parser stops listing mistakes after this many.
const MAX_MISTAKES: usize = 50;

/// Parses a rules file, without checking what its names mean.
///
/// ```
/// # use cep_automata::syntax;
/// let file = syntax::parse("pattern Retry { match Fail{3,} then Ok  by user }")?;
/// assert!(file.to_string().contains("match  Fail{3,} then Ok\n"));
///
/// let error = syntax::parse("pattern Retry { match Fail\n  whithin 5m }").unwrap_err();
/// let mistake = &error.diagnostics()[0];
/// assert_eq!((mistake.line(), mistake.column(), mistake.help()), (2, 3, Some("did you mean `within`?")));
/// # Ok::<(), cep_automata::syntax::RulesError>(())
/// ```
pub fn parse(text: &str) -> Result<File, RulesError> {
    Source::new(Source::UNNAMED, text).parse()
}

/// Parses one expression, without checking what its names mean.
///
/// ```
/// # use cep_automata::syntax;
/// let condition = syntax::parse_expression("(speed>10) and not(moored)")?;
/// assert_eq!(condition.to_string(), "speed > 10 and not moored");
/// # Ok::<(), cep_automata::syntax::RulesError>(())
/// ```
pub fn parse_expression(text: &str) -> Result<Expr, RulesError> {
    Source::new("<expression>", text).parse_expression()
}
