//! Shows the parts of a compiled pattern in the pattern language.

use std::fmt;

use cep_core::expr::{Expr, write_name};

use crate::{automaton::Guard, syntax::words::NOT_TYPES};

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.event_type.as_deref() {
            None => f.write_str("event")?,
            Some(word) if NOT_TYPES.contains(&word) => write!(f, "`{word}`")?,
            Some(name) => write_name(f, name)?,
        }
        if self.condition == Expr::TRUE { Ok(()) } else { write!(f, "({})", self.condition) }
    }
}
