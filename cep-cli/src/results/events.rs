//! Shows a match's events on lines of their own, beneath its row of a table.

use serde_json::Value;

use super::cells;
use crate::terminal;

/// The key of a match that holds its events.
pub const KEY: &str = "events";

/// A line for each event, under its step's name. Those of another pattern's match follow it, further in.
pub fn lines(by_step: &Value) -> String {
    let mut lines = Vec::new();
    list(by_step, 1, &mut lines);
    let width = lines.iter().map(|(step, _)| console::measure_text_width(step)).max().unwrap_or_default();
    let line = |(step, event): &(String, String)| {
        format!("{}  {event}\n", console::pad_str(step, width, console::Alignment::Left, None))
    };
    lines.iter().map(line).collect()
}

fn list(by_step: &Value, depth: usize, lines: &mut Vec<(String, String)>) {
    for (step, events) in by_step.as_object().into_iter().flatten() {
        for event in events.as_array().into_iter().flatten() {
            // An input event is flat.
            let mut fields = if event[KEY].is_object() { event["fields"].clone() } else { event.clone() };
            fields.as_object_mut().map(|fields| fields.shift_remove("time"));
            let text = format!("{}  {}", cells::for_table(&event["time"]), cells::for_table(&fields));
            lines.push(("  ".repeat(depth) + &terminal::harmless(step), text.trim_end().into()));
            list(&event[KEY], depth + 1, lines);
        }
    }
}
