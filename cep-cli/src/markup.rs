//! Puts text into HTML and SVG.

use crate::terminal;

/// Text that a browser will show as it is.
pub fn escape(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(|line| terminal::harmless(&line.replace('\t', "    ")).into_owned()).collect();
    lines.join("\n").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
