//! The pattern language as text and as a tree.

mod diagnostic;
mod tree;

pub use diagnostic::{Diagnostic, RulesError, Severity, Source, did_you_mean};
pub use tree::{
    Body, Declaration, ErrorModel, Expr, ExprKind, FieldDeclaration, FieldType, File, Let, Literal, Name, Node,
    Pattern, Shape, ShapeKind, Test,
};
