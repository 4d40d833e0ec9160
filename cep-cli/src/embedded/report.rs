//! An answer that is a few records, with words or a page for people.

use anyhow::Result;
use portent::arrow::RecordBatch;
use serde::Serialize;
use serde_json::Value;

use super::{Page, columns};
use crate::markup::escape;

/// A command's answer.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// For people. That of `discover` is a rules file.
    pub text: String,
    /// Whether the command would end with status 3.
    pub has_finding: bool,
    pub(super) records: Vec<Value>,
    pub(super) page: Option<Page>,
}

impl Report {
    pub(super) fn new(text: String, records: impl IntoIterator<Item = impl Serialize>) -> Result<Self> {
        let records = records.into_iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
        Ok(Self { text, records, ..Self::default() })
    }

    /// A JSON array of what `--format jsonl` prints.
    pub fn json(&self) -> Result<String> {
        Ok(serde_json::to_string(&self.records)?)
    }

    /// A row for each of those.
    pub fn table(&self) -> Result<RecordBatch> {
        columns::table_of(&self.records)
    }

    /// The page of `--report`, or else one of the text.
    pub fn page(&self) -> Page {
        let plain = || Page { title: "Portent".into(), body: format!("<pre>{}</pre>\n", escape(&self.text)) };
        self.page.clone().unwrap_or_else(plain)
    }
}
