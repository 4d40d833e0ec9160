//! What went wrong with an input, and where.

use std::{fmt, io};

use cep_core::{Span, Time};
use serde::{Deserialize, Serialize};

use crate::limits;

/// The most characters of a value that a message quotes.
const QUOTED_CHARS: usize = 60;

/// An input, or one row of it, that cannot be read. It displays the place, the cause and a way out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    reason: String,
    input: String,
    line: Option<u64>,
    row: Option<u64>,
    column: Option<String>,
    text: Option<String>,
    /// The bytes of a message that is not UTF-8.
    base64: Option<String>,
}

/// The kinds of [`ReadError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused, or compressed data is damaged.
    Io,
    /// The input as a whole is not what it should be.
    Malformed,
    /// The input can be read in several ways, and an option must say which.
    Ambiguous,
    /// An option does not fit the input.
    Options,
    /// The input passes a limit on the size of a row, the number of columns, or nesting.
    Limit,
    /// One row is wrong; the rest could be read.
    BadRow,
    /// One event is older than the allowed delay.
    Late,
}

impl ReadError {
    pub(crate) const DELAY_ADVICE: &str = "; allow for that with --max-delay ";

    /// For an event that is older than the time that has been reached.
    pub(crate) fn late(time: Time, floor: Time) -> Self {
        let advice = if crate::clock::is_in_future(floor) {
            "if a wrong clock took it there, run once with --forget-after now"
        } else {
            "a longer --max-delay from the start would have waited for it"
        };
        Self::new(
            ErrorKind::Late,
            format!("the event at {time} is late: time has already moved on to {floor}; {advice}"),
        )
    }

    /// Advises a delay that also suits the rows after a late one.
    pub(crate) fn with_worst_lag(mut self, lag: Span) -> Self {
        if let Some((fault, _)) = self.0.reason.split_once(Self::DELAY_ADVICE) {
            self.0.reason = format!("{fault}, and others are up to {lag} late{}{lag}", Self::DELAY_ADVICE);
        }
        self
    }

    pub(crate) fn new(kind: ErrorKind, reason: impl fmt::Display) -> Self {
        let (input, line, row, column, text, base64) = Default::default();
        Self(Box::new(Details { kind, reason: reason.to_string(), input, line, row, column, text, base64 }))
    }

    pub(crate) fn too_long(what: &str) -> Self {
        Self::new(
            ErrorKind::Limit,
            format_args!("{what} is longer than the limit of {} MiB", limits::RECORD_BYTES >> 20),
        )
    }

    pub(crate) fn too_wide() -> Self {
        Self::new(ErrorKind::Limit, format_args!("there are more fields than the limit of {}", limits::COLUMNS))
    }

    pub(crate) fn too_deep() -> Self {
        Self::new(ErrorKind::Limit, format_args!("the nesting is deeper than the limit of {}", limits::NESTING))
    }

    pub(crate) fn in_input(mut self, name: &str) -> Self {
        name.clone_into(&mut self.0.input);
        self
    }

    /// The same, unless it names an input already.
    pub(crate) fn or_in_input(self, name: &str) -> Self {
        if self.input().is_empty() { self.in_input(name) } else { self }
    }

    pub(crate) fn on_line(mut self, line: u64) -> Self {
        // Formats without lines count them as zero.
        self.0.line = (line > 0).then_some(line);
        self
    }

    pub(crate) fn in_row(mut self, row: u64) -> Self {
        self.0.row = Some(row);
        self
    }

    pub(crate) fn in_column(mut self, name: &str) -> Self {
        self.0.column = Some(name.to_owned());
        self
    }

    pub(crate) fn with_text(mut self, raw: &[u8]) -> Self {
        self.0.text = (!raw.is_empty()).then(|| crate::text::decode(raw).into_owned());
        self
    }

    /// Keeps every byte, so that the message can be sent again.
    #[cfg(feature = "kafka")]
    pub(crate) fn with_message(mut self, value: &[u8]) -> Self {
        use base64::{Engine as _, prelude::BASE64_STANDARD};

        self.0.text = Some(String::from_utf8_lossy(value).into_owned());
        self.0.base64 = str::from_utf8(value).is_err().then(|| BASE64_STANDARD.encode(value));
        self
    }

    pub(crate) fn base64(&self) -> Option<String> {
        self.0.base64.clone()
    }

    /// Names the flag that passes over a row like this one, if it seems to be no event.
    pub(crate) fn with_layout_advice(mut self, row: u64, header_line: usize) -> Self {
        let text = self.text().filter(|_| self.kind() == ErrorKind::BadRow).unwrap_or_default();
        if let Some(start) = ["#", "//", "%", "--", "```"].into_iter().find(|start| text.starts_with(start)) {
            self.0.reason += &format!("; if this line is a comment, use --comment '{start}'");
        } else if header_line > 0 && row <= 3 && !text.is_empty() && !text.contains(|c: char| c.is_ascii_digit()) {
            self.0.reason += &format!("; if this row holds units, use --header-line {header_line} --skip-rows {row}");
        }
        self
    }

    /// What kind of fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the place.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    /// The name of the file or stream.
    pub fn input(&self) -> &str {
        &self.0.input
    }

    /// The line in that file, from 1.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The position among the data rows of the whole input, from 1.
    pub fn row(&self) -> Option<u64> {
        self.0.row
    }

    /// The name of the column.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// The row as it was written.
    pub fn text(&self) -> Option<&str> {
        self.0.text.as_deref()
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line().map(|line| format!("line {line}")).or(self.row().map(|row| format!("row {row}")));
        let input = Some(self.input().to_owned()).filter(|name| !name.is_empty());
        let column = self.column().map(|name| format!("column `{name}`"));
        let place: Vec<String> = [input, line, column].into_iter().flatten().collect();
        if place.is_empty() { f.write_str(self.reason()) } else { write!(f, "{}: {}", place.join(", "), self.reason()) }
    }
}

impl std::error::Error for ReadError {}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::new(ErrorKind::Io, "the file is cut short; copy it again"),
            _ => Self::new(ErrorKind::Io, error),
        }
    }
}

/// A value of the user's, shortened and in quotes.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
