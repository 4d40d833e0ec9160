//! Shares events out among the workers by key.
//!
//! The hash is the same in every process, and for values that are the same key, such as `1`, `1.0` and `"1"`.

use cep_core::{Batch, ColumnView, Event, EventRef, Value};

use super::{
    parcel::{EventShare, Parcel, ParcelBody, Tick},
    plan::{KeyPart, Stage, StagePlan},
};

#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (product ^ product >> 32).wrapping_mul(0xBF58_476D_1CE4_E5B9)
}

fn word_of_text(text: &str) -> u64 {
    text.bytes().fold(0xCBF2_9CE4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
}

fn word_of(value: &Value) -> u64 {
    match value {
        Value::Bool(truth) => u64::from(*truth),
        Value::Int(number) => *number as u64,
        Value::Float(number) if !number.is_nan() => value.as_i64().map_or(number.to_bits(), |whole| whole as u64),
        Value::Text(text) => value.plain_number().map_or_else(|| word_of_text(text), |number| word_of(&number)),
        Value::Time(time) => time.as_nanos() as u64,
        Value::Duration(span) => span.as_nanos() as u64,
        _ => 0,
    }
}

#[inline]
fn worker_of_hash(hash: u64, peers: usize) -> usize {
    (((hash >> 32) * peers as u64) >> 32) as usize
}

/// The worker of a stage that has the key with these values.
pub(super) fn worker_of<'a>(value_of: impl Fn(&str) -> &'a Value, stage: &Stage, peers: usize) -> usize {
    worker_of_hash(stage.key.iter().fold(0, |hash, part| mix(hash, word_of(value_of(&part.name)))), peers)
}

/// The worker of a stage that has an event's key.
pub(super) fn worker_of_event(event: &Event, stage: &Stage, peers: usize) -> usize {
    let word = |KeyPart { name, computed }: &KeyPart| match computed {
        Some(computed) => word_of(&computed.evaluate(&EventRef::from(event))),
        None => word_of(event.get(name)),
    };
    worker_of_hash(stage.key.iter().map(word).fold(0, mix), peers)
}

fn hashes(batch: &Batch, key: &[KeyPart]) -> Vec<u64> {
    fn add(hashes: &mut [u64], words: impl Iterator<Item = u64>) {
        hashes.iter_mut().zip(words).for_each(|(hash, word)| *hash = mix(*hash, word));
    }

    let mut hashes = vec![0; batch.len()];
    for KeyPart { name, computed } in key {
        match batch.column(name).map(|column| (column, column.view())) {
            _ if let Some(computed) = computed => {
                add(&mut hashes, batch.iter().map(|it| word_of(&computed.evaluate(&it))))
            }
            None => add(&mut hashes, std::iter::repeat(0)),
            Some((_, ColumnView::Ints(numbers))) => add(&mut hashes, numbers.iter().map(|&number| number as u64)),
            Some((_, ColumnView::Texts { codes, texts })) => {
                let words: Vec<u64> = texts.iter().map(|text| word_of(&text.clone().into())).collect();
                add(&mut hashes, codes.iter().map(|&code| words.get(code as usize).copied().unwrap_or(0)));
            }
            Some((column, _)) => add(&mut hashes, column.iter().map(|value| word_of(&value))),
        }
    }
    hashes
}

/// For each worker of a stage, its part of each batch.
fn shares(batches: &[Batch], stage: &Stage, peers: usize) -> Vec<Vec<EventShare>> {
    let workers = stage.workers(peers);
    let (mut shares, mut before) = (Vec::from_iter((0..workers).map(|_| Vec::new())), 0);
    for batch in batches {
        let places = |indices: &mut dyn Iterator<Item = usize>| match stage.rank {
            Some(_) => indices.map(|index| (before + index) as u32).collect(),
            None => Vec::new(),
        };
        if workers == 1 {
            shares[0].push(EventShare { batch: batch.clone(), places: places(&mut (0..batch.len())) });
        } else {
            let mut parts = Vec::from_iter((0..workers).map(|_| Vec::with_capacity(batch.len() * 5 / 4 / workers)));
            for (index, hash) in hashes(batch, &stage.key).into_iter().enumerate() {
                parts[worker_of_hash(hash, workers)].push(index);
            }
            for (own, part) in shares.iter_mut().zip(parts).filter(|(_, part)| !part.is_empty()) {
                own.push(EventShare { places: places(&mut part.iter().copied()), batch: batch.select(part) });
            }
        }
        before += batch.len();
    }
    shares
}

/// The parcels that begin a round.
pub(super) fn deal(batches: &[Batch], tick: Tick, plan: &StagePlan, peers: usize) -> Vec<Parcel> {
    let mut parcels: Vec<Parcel> = (0..peers).map(|worker| ParcelBody::Tick(tick).to(worker)).collect();
    for (index, stage) in plan.stages.iter().enumerate().filter(|(_, stage)| stage.sees_input) {
        let dealt = shares(batches, stage, peers).into_iter().enumerate().filter(|(_, shares)| !shares.is_empty());
        parcels.extend(dealt.map(|(worker, shares)| ParcelBody::Events { stage: index, shares }.to(worker)));
    }
    parcels
}
