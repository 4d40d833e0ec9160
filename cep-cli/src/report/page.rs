//! The frame of every report: one HTML file that needs nothing else.

use std::path::Path;

use anyhow::{Context, Result};

use crate::markup::escape;

/// Writes a page. The title is plain text; in the body, [`escape`] each text of the user's.
pub fn save(path: &Path, title: &str, body: &str) -> Result<()> {
    let page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{}</title>\n<style>\n{}</style>\n{body}</html>\n",
        escape(title),
        include_str!("style.css"),
    );
    portent::io::save(path, page.as_bytes()).context("the report was not saved")
}

/// A row of large figures, each with its name.
pub fn measures<'a>(measures: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let tile = |(name, figure): (&str, String)| format!("<div class=\"measure\"><b>{figure}</b>{name}</div>\n");
    format!("<div class=\"row\">\n{}</div>\n", measures.into_iter().map(tile).collect::<String>())
}
