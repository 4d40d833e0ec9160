//! The pattern language as text and as a tree.
//!
//! [`parse`] turns text into a [`File`], and `Display` turns any part of a tree back into text that parses to
//! an equal tree. [`build`] makes trees in code.

// The insides of a tree grow with the language, so hosts get only the means to make, print and compare one.
pub use cep_automata::syntax::{
    Body, Declaration, ExpectedMatch, Expr, ExprKind, File, Node, Report, Selection, Shape, ShapeKind,
    TableDeclaration, Test, TestCase, Windowing, build, parse, parse_expression,
};
