//! The frame of every report: one HTML file that needs nothing else.

use std::path::Path;

use anyhow::{Context, Result};

use crate::markup::escape;

/// The styles are nested in this class, so that they leave the rest of a notebook alone. It is repeated to outweigh the notebook's own.
const CLASS: &str = "portent-report";

/// A report.
#[derive(Clone, Debug)]
pub struct Page {
    /// Plain text.
    pub title: String,
    /// HTML, in which each text of the user's is escaped.
    pub body: String,
}

impl Page {
    /// One element with its styles, to stand in any page.
    pub fn to_element(&self) -> String {
        let style = include_str!("style.css");
        format!("<div class=\"{CLASS}\">\n<style>.{CLASS}.{CLASS}.{CLASS} {{\n{style}}}</style>\n{}</div>\n", self.body)
    }

    /// Writes it as a file.
    pub fn save(&self, path: &Path) -> Result<()> {
        let page = format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{}</title>\n<body style=\"max-width: 970px; margin: 1em auto\">\n{}</html>\n",
            escape(&self.title),
            self.to_element(),
        );
        portent::io::save(path, page.as_bytes()).context("the report was not saved")
    }
}

/// A row of large figures, each with its name.
pub fn measures<'a>(measures: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let tile = |(name, figure): (&str, String)| format!("<div class=\"measure\"><b>{figure}</b>{name}</div>\n");
    format!("<div class=\"row\">\n{}</div>\n", measures.into_iter().map(tile).collect::<String>())
}
