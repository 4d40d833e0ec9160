//! Names what can be replaced while rules run.

use crate::Text;

/// What an expression reads of a parameter or a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// `users`
    Parameter(Text),
    /// `Limits[card].daily`
    Field(Text, Text),
    /// `card in Limits`
    Member(Text),
    /// `in_network(ip, Offices)`
    Networks(Text),
}

impl Access {
    /// The name of the parameter or the table.
    pub fn name(&self) -> &Text {
        let (Self::Parameter(name) | Self::Field(name, _) | Self::Member(name) | Self::Networks(name)) = self;
        name
    }

    /// Saved files carry this, so no word here may change. It leaves the value out, so that state outlasts that.
    pub(super) fn fingerprint(&self) -> String {
        match self {
            Self::Parameter(name) => format!("param {name}"),
            Self::Field(table, field) => format!("{table}[].{field}"),
            Self::Member(table) => format!("in {table}"),
            Self::Networks(table) => format!("in_network {table}"),
        }
    }
}
