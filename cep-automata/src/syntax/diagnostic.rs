//! Mistakes and warnings, each tied to a place in the rules.

use std::{fmt, ops::Range, sync::Arc};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// The text of one or more rules files, and what to call each. Clones share the text.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Source {
    /// Each name, with where its text starts.
    files: Arc<[(usize, String)]>,
    text: Arc<str>,
}

/// Whether a diagnostic stops the rules from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// One mistake or warning. It displays with its file, line and column, and the text underlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    severity: Severity,
    message: String,
    help: Option<String>,
    range: Range<usize>,
    source: Source,
}

/// All the mistakes of a rules file, in the order in which they stand.
#[derive(Clone, PartialEq, Eq)]
pub struct RulesError {
    diagnostics: Vec<Diagnostic>,
}

impl Source {
    /// What rules are called that come from no file.
    pub const UNNAMED: &str = "<rules>";

    /// Names a text.
    pub fn new(name: &str, text: &str) -> Self {
        Self { files: [(0, name.to_owned())].into(), text: text.into() }
    }

    /// Several named texts as one.
    pub fn joined<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut whole = String::new();
        let files = files.into_iter().map(|(name, text)| {
            let start = whole.len();
            whole.extend([text, "\n"]);
            (start, name.to_owned())
        });
        Self { files: files.collect(), text: whole.into() }
    }

    /// The file that holds a byte: where it starts, and its name.
    pub fn file_at(&self, offset: usize) -> (usize, &str) {
        let begun = &self.files[..self.files.partition_point(|(start, _)| *start <= offset)];
        begun.last().map_or((0, ""), |(start, name)| (*start, name))
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A mistake in these bytes.
    pub fn error(&self, range: Range<usize>, message: impl Into<String>) -> Diagnostic {
        let start = self.text.floor_char_boundary(range.start);
        let range = start..self.text.ceil_char_boundary(range.end).max(start);
        Diagnostic { severity: Severity::Error, message: message.into(), help: None, range, source: self.clone() }
    }

    /// A warning about these bytes.
    pub fn warning(&self, range: Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..self.error(range, message) }
    }
}

impl Diagnostic {
    /// Adds a way out.
    #[must_use]
    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Whether it is a mistake or a warning.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The way out, unless the message holds it.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The bytes of the rules that it is about.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// The line where it starts, from 1.
    pub fn line(&self) -> usize {
        self.before().matches('\n').count() + 1
    }

    /// The character of that line where it starts, from 1.
    pub fn column(&self) -> usize {
        self.source.text[self.line_start()..self.range.start].chars().count() + 1
    }

    /// The name of its file.
    pub fn file_name(&self) -> &str {
        self.source.file_at(self.range.start).1
    }

    /// The text of that file up to it.
    fn before(&self) -> &str {
        &self.source.text[self.source.file_at(self.range.start).0..self.range.start]
    }

    fn line_start(&self) -> usize {
        let before = self.before();
        let after_mark = before.len() - before.strip_prefix('\u{feff}').unwrap_or(before).len();
        self.range.start - before.len() + before.rfind('\n').map_or(after_mark, |newline| newline + 1)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, Range { start, end }) = (&*self.source.text, self.range());
        let line_end = text[end..].find('\n').map_or(text.len(), |newline| end + newline);
        let [before, marked, after] = [self.line_start()..start, start..end, end..line_end]
            .map(|part| harmless(&text[part].replace("\r\n", "\n"), &['\n', '\t']));
        let after =
            if text[end..line_end].ends_with('\r') { after.strip_suffix('\u{fffd}') } else { None }.unwrap_or(&after);
        let snippet = Snippet::source(format!("{before}{marked}{after}\n"))
            .line_start(self.line())
            .path(harmless(self.file_name(), &[]))
            .annotation(AnnotationKind::Primary.span(before.len()..before.len() + marked.len()));
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let help = self.help.iter().map(|help| Level::HELP.message(harmless(help, &[])));
        let group =
            Group::with_title(level.primary_title(harmless(&self.message, &[]))).element(snippet).elements(help);
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

/// Replaces, one for one, each character that could steer a terminal or reorder a line.
fn harmless(text: &str, kept: &[char]) -> String {
    text.chars().map(|c| if cep_core::steers_terminal(c) && !kept.contains(&c) { '\u{fffd}' } else { c }).collect()
}

impl RulesError {
    /// Gathers diagnostics, sorted by place and without repeats.
    #[doc(hidden)]
    pub fn new(mut diagnostics: Vec<Diagnostic>) -> Self {
        diagnostics.sort_by_key(|diagnostic| (diagnostic.range.start, diagnostic.range.end));
        diagnostics.dedup();
        Self { diagnostics }
    }

    /// The mistakes.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl From<Diagnostic> for RulesError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(vec![diagnostic])
    }
}

impl fmt::Display for RulesError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rendered: Vec<_> = self.diagnostics.iter().map(Diagnostic::to_string).collect();
        f.write_str(&rendered.join("\n\n"))
    }
}

impl fmt::Debug for RulesError {
    /// As `Display`, so that `unwrap` and a failing `main` show the underlined text too.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for RulesError {}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("files", &self.files).finish_non_exhaustive()
    }
}

/// The known name that `name` is most likely a slip for, if any is close.
///
/// ```
/// use cep_automata::syntax::did_you_mean;
///
/// assert_eq!(did_you_mean("sped", ["heading", "speed"]), Some("speed"));
/// assert_eq!(did_you_mean("x", ["y"]), None);
/// ```
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name_in_lower_case = name.to_lowercase();
    let length = name.chars().count();
    known
        .into_iter()
        .filter(|candidate| *candidate != name && candidate.chars().count().abs_diff(length) <= 3)
        .map(|candidate| (strsim::osa_distance(&name_in_lower_case, &candidate.to_lowercase()), candidate))
        .filter(|(slips, _)| *slips <= ((length + 1) / 3).min(3))
        .min_by_key(|(slips, _)| *slips)
        .map(|(_, candidate)| candidate)
}
