//! Reads small inputs with the faults that real ones have.

mod blocks;
mod dialects;
mod documents;
mod order;
mod positions;
mod times;
mod values;

use cep_core::{Batch, Value};
use cep_io::{ReadError, ReadOptions};

fn read(options: ReadOptions, bytes: impl AsRef<[u8]>) -> Result<Batch, ReadError> {
    options.open_bytes("in", bytes.as_ref())?.read_all()
}

/// One line for each event: its row, its time and its fields that are not missing.
fn show(batch: &Batch) -> Vec<String> {
    let line = |event: cep_core::Event| {
        let fields = event.fields().filter(|(_, value)| !value.is_missing());
        let fields: String = fields.map(|(name, value)| format!(" {name}={}", serde_json::json!(value))).collect();
        format!("{} {}{fields}", event.row().unwrap(), event.time())
    };
    batch.iter().map(|event| line(event.to_event())).collect()
}

#[track_caller]
fn shown(bytes: impl AsRef<[u8]>) -> Vec<String> {
    show(&read(ReadOptions::new(), bytes).unwrap())
}

#[track_caller]
fn column(options: ReadOptions, text: &str, name: &str) -> Vec<Value> {
    read(options, text).unwrap().column(name).unwrap().iter().collect()
}

#[track_caller]
fn refuses(options: ReadOptions, bytes: impl AsRef<[u8]>, message: &str) {
    let error = read(options, bytes).unwrap_err().to_string();
    assert!(error.contains(message), "no {message:?} in: {error}");
}
