//! A plan as the user sees it.

use cep_core::Text;

use super::ReadPlan;
use crate::cells::{DecimalMark, Notation};

/// How one file or stream is read.
#[derive(Clone, Debug)]
pub struct Description {
    name: String,
    format: String,
    time_columns: Vec<Text>,
    time_notation: String,
    type_column: Option<Text>,
    settings: Vec<(&'static str, String)>,
}

impl Description {
    /// The name of the file or stream.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its format, in words.
    pub fn format(&self) -> &str {
        &self.format
    }

    /// The columns that hold the time: one, a date and a time of day, or none.
    pub fn time_columns(&self) -> &[Text] {
        &self.time_columns
    }

    /// How the time is written, in words.
    pub fn time_notation(&self) -> &str {
        &self.time_notation
    }

    /// The column that holds the event's type.
    pub fn type_column(&self) -> Option<&str> {
        self.type_column.as_deref()
    }

    /// Each part of the plan, given or inferred, under the name of the flag that overrules it.
    pub fn settings(&self) -> &[(&'static str, String)] {
        &self.settings
    }
}

impl ReadPlan {
    pub fn describe(&self, name: &str) -> Description {
        let (options, dialect) = (&self.options, self.format.dialect());
        let type_column = self.type_column(&self.names).map(|column| self.names[column].clone());
        let time_columns: Vec<Text> = self.time_columns().cloned().collect();
        let time = time_columns.iter().map(Text::as_str).collect::<Vec<_>>().join(",");
        let notation = self.time.as_ref().map(|(_, reader)| &reader.notation);
        let has_commas = options.decimal_mark.or(self.mark).map(|mark| mark == DecimalMark::Comma);
        let unit = if let Some(Notation::Count { unit, .. }) = notation {
            Some(unit.span().to_string().replace('1', ""))
        } else {
            None
        };
        let is_text = self.format.typed_columns().is_none();
        let settings = [
            ("encoding", options.encoding.clone().filter(|_| is_text)),
            ("separator", dialect.map(|dialect| char::from(dialect.delimiter).escape_default().to_string())),
            ("quotes", options.quotes.map(|quotes| if quotes { "yes" } else { "no" }.into())),
            ("comment", dialect.map_or(&options.comment, |dialect| &dialect.comment).clone()),
            ("header-line", dialect.map(|dialect| dialect.header_line.to_string())),
            ("skip-rows", dialect.filter(|dialect| dialect.skipped > 0).map(|dialect| dialect.skipped.to_string())),
            ("records", self.format.records_path().map(String::from)),
            ("time", Some(if time.is_empty() { "none".into() } else { time })),
            ("time-unit", unit),
            ("time-format", options.time_format.clone()),
            ("time-zone", options.time_zone.clone()),
            ("year", options.year.map(|year| year.to_string())),
            ("type", type_column.as_deref().map(String::from)),
            (
                "decimal",
                has_commas.filter(|_| dialect.is_some()).map(|commas| if commas { "comma" } else { "point" }.into()),
            ),
        ];
        let order = if self.calendar.is_newest_first { ", newest first" } else { "" };
        Description {
            name: name.into(),
            format: format!("{}{}", self.format, if has_commas == Some(true) { ", decimal commas" } else { "" }),
            time_columns,
            time_notation: notation.map_or("row numbers".into(), |notation| format!("{notation}{order}")),
            type_column,
            settings: settings.into_iter().filter_map(|(flag, value)| Some((flag, value?))).collect(),
        }
    }
}
