//! What rules compile to, and the mistakes that the compiler finds.

mod automata;
mod dfa;
mod mistakes;
mod pruning;
mod rules;

use std::sync::Arc;

use cep_automata::{Rules, automaton::Pattern};

/// The pattern with these clauses.
#[track_caller]
fn pattern(clauses: &str) -> Arc<Pattern> {
    Arc::clone(&Rules::parse(&format!("pattern P {{ {clauses} }}")).unwrap().patterns()[0])
}
