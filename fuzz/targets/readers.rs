//! Any bytes are either refused with a message, or read in time order, the same in batches of any size.

#![no_main]

use portent::{Event, EventSource, Kind, Value, io::ReadOptions};

type Seen = (Option<u64>, portent::Time, Vec<(String, Value)>);

fn seen(event: Event) -> Seen {
    let fields = event.fields().filter(|(_, value)| !value.is_missing());
    let mut fields: Vec<_> = fields.map(|(name, value)| (name.to_owned(), value.clone())).collect();
    fields.sort_by(|a, b| a.0.cmp(&b.0));
    (event.row(), event.time(), fields)
}

fn read(options: ReadOptions, bytes: &[u8]) -> Option<Vec<Seen>> {
    let mut reader = options.open_bytes("in", bytes).map_err(|error| error.to_string()).ok()?;
    reader.skip_bad_rows(|row| Ok(drop(row.to_string())));
    let mut events = Vec::new();
    while let Some(batch) = reader.next_batch().ok()? {
        events.extend(batch.iter().map(|event| seen(event.to_event())));
    }
    assert!(events.is_sorted_by_key(|event| (event.1, event.0)));
    Some(events)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let kinds = [("a", Kind::Float), ("b", Kind::Int), ("c", Kind::Time), ("d", Kind::Bool), ("e.0", Kind::Duration)];
    let options = match bytes.len() % 4 {
        0 => ReadOptions::new().fields(kinds.map(|(name, kind)| (name, Some(kind)))),
        1 => ReadOptions::new().time_zone("CET-1CEST,M3.5.0,M10.5.0/3").missing("-1"),
        _ => ReadOptions::new(),
    };
    assert_eq!(read(options.clone(), bytes), read(options.batch_size(2), bytes));
});
