//! The record of a row, a message or an event that was set aside.

use cep_core::Event;
use serde::Serialize;

use crate::ReadError;

/// What was set aside, where and why. It serialises as `file`, `line`, `row`, `column`, `reason` and `text`, and
/// for a message that is not UTF-8 also `base64`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Reject {
    file: Option<String>,
    line: Option<u64>,
    row: Option<u64>,
    column: Option<String>,
    reason: String,
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

impl Reject {
    /// The reason for an event that an engine handed back as late.
    #[doc(hidden)]
    pub fn why_late(event: &Event) -> String {
        format!("the event at {} is late", event.time())
    }

    /// A copy that fits a message of this size as JSON. What is cut off is marked with `…`.
    #[must_use]
    #[doc(hidden)]
    pub fn shortened(&self, max_bytes: usize) -> Self {
        /// What Kafka adds to a value.
        const FRAMING: usize = 200;
        let mut short = self.clone();
        while serde_json::to_vec(&short).is_ok_and(|json| json.len() + FRAMING > max_bytes) {
            // Beside the bytes, the text is only for the eye.
            if short.base64.is_some() && short.text.take().is_some() {
                continue;
            }
            let texts = [short.text.as_mut(), short.base64.as_mut(), short.column.as_mut(), Some(&mut short.reason)];
            let Some(longest) =
                texts.into_iter().flatten().max_by_key(|text| text.len()).filter(|text| text.len() > 16)
            else {
                break;
            };
            longest.truncate(longest.floor_char_boundary(longest.len() / 2));
            longest.push('…');
        }
        short
    }
}

impl From<&ReadError> for Reject {
    fn from(bad: &ReadError) -> Self {
        let (file, column, text) = (
            Some(bad.input().to_owned()).filter(|name| !name.is_empty()),
            bad.column().map(Into::into),
            bad.text().map(Into::into),
        );
        Self { file, line: bad.line(), row: bad.row(), column, reason: bad.reason().into(), text, base64: bad.base64() }
    }
}
