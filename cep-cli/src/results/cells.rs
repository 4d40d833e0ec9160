//! Turns a value into the text of one cell.

use serde_json::Value;

use crate::terminal;

/// The most items of a list that a table shows.
const SHOWN_ITEMS: usize = 8;

/// A cell that a spreadsheet will not run as a formula or trim as a number.
pub fn for_spreadsheet(value: &Value) -> String {
    let text = render(value, false);
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_digits = text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_digit());
    let loses_digits = is_digits && value.is_string() && (text.starts_with('0') || text.len() > 15);
    if !value.is_number() && is_formula || loses_digits { format!("'{text}") } else { text }
}

/// A short cell with no control characters.
pub fn for_table(value: &Value) -> String {
    terminal::harmless(&render(value, true)).into_owned()
}

fn render(value: &Value, brief: bool) -> String {
    let nested = |value| render(value, brief);
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if brief && number.is_f64() => rounded(number.as_f64().unwrap_or_default()),
        Value::Array(items) if brief && items.len() > SHOWN_ITEMS && items[0].is_number() => {
            format!("{} … {} ({} in all)", nested(&items[0]), nested(&items[items.len() - 1]), items.len())
        }
        Value::Array(items) => {
            let separator = if items.iter().all(Value::is_number) { " " } else { "; " };
            items.iter().map(nested).collect::<Vec<_>>().join(separator)
        }
        Value::Object(entries) => {
            entries.iter().map(|(name, value)| format!("{name}={}", nested(value))).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}

/// Four decimals, or three digits of a number that those would hide.
fn rounded(number: f64) -> String {
    if number != 0.0 && !(1e-3..1e15).contains(&number.abs()) {
        return format!("{number:.2e}");
    }
    format!("{number:.4}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
