//! What is known of whether a value is a list.

use cep_core::Text;

use crate::automaton::Expectation;

/// What may make a value a list.
#[derive(Clone, Debug, Default)]
pub(super) struct ListOrigin {
    /// The rules show it to be one.
    pub is_sure: bool,
    /// It may be one though no input event holds any, as a table's field may.
    pub is_possible: bool,
    /// The entries of [`Resolver::uses`] whose fields pass a list on to it.
    pub uses: Vec<usize>,
    /// And the fields of tables that do, each after its table.
    pub cells: Vec<(Text, Text)>,
}

impl ListOrigin {
    pub const SURE: Self = Self { is_sure: true, is_possible: true, uses: Vec::new(), cells: Vec::new() };
}

/// The same for a field of a pattern's matches.
#[derive(Clone, Debug, Default)]
pub(super) struct EmittedList {
    pub is_sure: bool,
    pub is_possible: bool,
    /// The fields of the input that pass a list on to it, each with the pattern that reads it. They lack a reason.
    pub sources: Vec<(Text, Expectation)>,
    pub cells: Vec<(Text, Text)>,
}
