//! What a reader has to tell the user.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that was decided or noticed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    Said(String),
    /// A value that is unlike the others of its column. A message of a topic has no line.
    Stray {
        input: String,
        line: Option<u64>,
        column: String,
        quoted_value: String,
    },
}

impl Note {
    /// What two notes have in common if one would repeat the other.
    pub fn subject(&self) -> &str {
        match self {
            Self::Said(subject) | Self::Stray { column: subject, .. } => subject,
        }
    }

    /// The same note on the line that its own stands for.
    pub fn moved(mut self, to: impl FnOnce(u64) -> Option<u64>) -> Self {
        if let Self::Stray { line, .. } = &mut self {
            *line = line.and_then(to);
        }
        self
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Said(text) => f.write_str(text),
            Self::Stray { input, line, column, quoted_value } => {
                let place = line.map_or_else(|| "a message".to_owned(), |line| format!("line {line}"));
                write!(
                    f,
                    "{input}: {place} has {quoted_value} in `{column}`, unlike other rows; such values are kept as text"
                )
            }
        }
    }
}
