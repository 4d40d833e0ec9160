//! A snapshot, a model or an input position with any bytes changed is either refused or usable.
//!
//! The input is a list of edits to a good file, whose checksum is then mended so that the decoder is reached.

#![no_main]

use std::sync::LazyLock;

use cep_core::envelope::reseal;
use portent::{
    Batch, Engine, EngineBuilder, Rules, Span,
    forecast::{Horizon, Model, Trainer},
    io::{Position, ReadOptions},
};

const RULES: &str = "
    pattern Strict { match A then B  by k  select strict }
    pattern Next { match a: A then B(v > a.v)+ then no C for 9s  by k  report longest  emit n = sum(a.v) }
    pattern Any { match A then B+ then C  by k  select any  within 9s  idle 20s }
    pattern Back { match no C for 3s then B(count(recent(A, 5s)) > 0) then Strict  within 9 events }";
const HEADER_LEN: usize = 32;

struct Good {
    rules: Rules,
    model_rules: Rules,
    later: Batch,
    files: [Vec<u8>; 3],
}

fn log(times: std::ops::Range<u64>) -> String {
    times.fold("time,type,k,v\n".into(), |text, time| {
        let noise = (time + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        format!("{text}{time},{},{},{}\n", ["A", "B", "A", "B", "C"][noise as usize % 5], noise % 2, noise % 7)
    })
}

fn events(times: std::ops::Range<u64>) -> Batch {
    ReadOptions::new().open_bytes("log", log(times)).unwrap().read_all().unwrap()
}

fn builder(rules: &Rules) -> EngineBuilder {
    Engine::builder(rules).max_delay(Span::from_secs(1))
}

static GOOD: LazyLock<Good> = LazyLock::new(|| {
    let rules = Rules::parse(RULES).unwrap();
    let model_rules = rules.subset(&["Strict"]);
    let mut engine = builder(&rules).build().unwrap();
    engine.push_batch(&events(0..16), |_| {}).unwrap();
    let model = Trainer::new(&model_rules, Horizon::events(2)).fit_batches(&[events(0..600)]).unwrap();
    let mut reader = ReadOptions::new().open_bytes("log", log(0..8)).unwrap();
    reader.read_all().unwrap();
    let files = [engine.snapshot().unwrap(), model.to_bytes().unwrap(), reader.position().to_bytes().unwrap()];
    Good { rules, model_rules, later: events(16..28), files }
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, edits)) = input.split_first() else { return };
    let kind = [0, 0, 0, 1, 1, 2][usize::from(choice) % 6];
    let mut bytes = GOOD.files[kind].clone();
    for &[high, low, byte] in edits.as_chunks().0.iter().take(6) {
        let at = HEADER_LEN + usize::from(u16::from_be_bytes([high, low])) % (bytes.len() - HEADER_LEN);
        bytes[at] = byte;
    }
    reseal(&mut bytes);
    let engine = match kind {
        0 => builder(&GOOD.rules).restore(&bytes).ok(),
        1 => Model::from_bytes(&bytes).ok().and_then(|model| builder(&GOOD.model_rules).forecast(model).build().ok()),
        _ => {
            if let Ok(position) = Position::from_bytes(&bytes) {
                let _ = ReadOptions::new()
                    .resume(position)
                    .open_bytes("log", log(0..12))
                    .and_then(|mut log| log.read_all());
            }
            None
        }
    };
    if let Some(mut engine) = engine {
        let _ = engine.push_batch(&GOOD.later, |output| drop(output.into_owned()));
        let _ = (engine.snapshot(), engine.statistics(), engine.close().map(Iterator::count));
    }
});
