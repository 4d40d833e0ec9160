//! The stream of `benches/workload.py`, and the patterns of `rules/workloads.cep`.

use std::io::{BufWriter, Write};

use portent::{Batch, Column, Engine, Output, Rules, Time};

use crate::handwritten::{E, Out, h};

pub const BATCH: usize = 4096;

/// SplitMix64, three draws an event.
pub fn events(count: u64, keys: u64) -> impl Iterator<Item = E> {
    let mut state = 1_u64;
    let mut draw = move || {
        state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (state ^ state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ z >> 31
    };
    (0..count).map(move |ts| E {
        ts,
        ty: b"ABCD"[(draw() % 4) as usize],
        key: (draw() % keys) as u32,
        v: (draw() % 100) as u8,
    })
}

/// The same events in their order of arrival, if one in ten is held up for less than a second.
pub fn tenth_late(events: &[E]) -> Vec<E> {
    let mut arrivals = events.to_vec();
    arrivals.sort_by_key(|event| event.ts + if h(1, event.ts).is_multiple_of(10) { h(2, event.ts) % 1000 } else { 0 });
    arrivals
}

/// A letter is a type of the workloads; any other byte `n` is the type `Xn`.
pub fn type_name(event: &E) -> String {
    if event.ty.is_ascii_uppercase() { char::from(event.ty).to_string() } else { format!("X{}", event.ty - 128) }
}

/// Writes events as `benches/workload.py` does.
#[allow(dead_code, reason = "only the benchmarks that read files use it")]
pub fn write_csv<'a>(file: impl Write, events: impl IntoIterator<Item = &'a E>) {
    let mut file = BufWriter::new(file);
    writeln!(file, "ts,type,key,value").unwrap();
    for E { ts, ty, key, v } in events {
        writeln!(file, "{ts},{},{key},{v}", char::from(*ty)).unwrap();
    }
    file.flush().unwrap();
}

pub fn batch(events: &[E]) -> Batch {
    Batch::new(events.iter().map(|event| Time::from_millis(event.ts as i64)).collect())
        .with_column("type", events.iter().map(type_name).collect::<Column>())
        .and_then(|batch| batch.with_column("key", events.iter().map(|event| event.key).collect::<Column>()))
        .and_then(|batch| batch.with_column("value", events.iter().map(|event| u32::from(event.v)).collect::<Column>()))
        .unwrap()
}

pub fn batches(events: &[E]) -> Vec<Batch> {
    events.chunks(BATCH).map(batch).collect()
}

pub fn rules(name: &str) -> Rules {
    let line =
        include_str!("../../rules/workloads.cep").lines().find(|line| line.starts_with(&format!("pattern {name} ")));
    Rules::parse(line.unwrap()).unwrap()
}

/// Runs the engine, delivering every match to a callback that reads its length and both its ends.
pub fn deliver(rules: &Rules, batches: &[Batch]) -> Out {
    let (mut engine, mut out) = (Engine::builder(rules).build().unwrap(), Out::default());
    for batch in batches {
        let read = |output: Output<'_>| {
            if let Output::Match(found) = output {
                out.add(h((found.end() - found.start()).as_nanos() as u64, found.times().len() as u64));
            }
        };
        engine.push_batch(batch, read).unwrap();
    }
    out
}

/// Runs the engine, and hashes the times of each match as the hand-written matchers do.
pub fn recognise(rules: &Rules, batches: &[Batch]) -> Out {
    feed(&mut Engine::builder(rules).build().unwrap(), batches)
}

pub fn feed(engine: &mut Engine, batches: &[Batch]) -> Out {
    let mut out = Out::default();
    for batch in batches {
        let hash = |output: Output<'_>| {
            if let Output::Match(found) = output {
                out.add(found.times().fold(1, |hash, time| h(hash, time.as_nanos() as u64 / 1_000_000)));
            }
        };
        engine.push_batch(batch, hash).unwrap();
    }
    out
}

pub fn count(rules: &Rules, batches: &[Batch]) -> Out {
    let mut engine = Engine::builder(rules).count_only(true).build().unwrap();
    batches.iter().for_each(|batch| engine.push_batch(batch, |_| {}).unwrap());
    Out { n: engine.statistics()[0].matches as u64, sum: 0 }
}

/// An event as a host would write it.
#[derive(serde::Serialize)]
pub struct Reading {
    pub time: u64,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub key: u32,
    pub value: u8,
}

impl From<&E> for Reading {
    fn from(event: &E) -> Self {
        Self {
            time: event.ts,
            kind: ["A", "B", "C", "D"][usize::from(event.ty - b'A')],
            key: event.key,
            value: event.v,
        }
    }
}
