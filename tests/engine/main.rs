//! Tests of the engine as a host uses it. The meaning of patterns is tested in `cep-runtime`.

mod clock;
mod docs;
#[cfg(feature = "io")]
mod formats;
#[allow(dead_code, reason = "the tests of the matcher use the rest")]
#[path = "../../cep-runtime/tests/runtime/generate.rs"]
mod generate;
#[path = "../../benches/matching/handwritten.rs"]
mod handwritten;
mod hosting;
mod identity;
mod language;
mod limits;
mod reordering;
mod scale;
mod snapshots;
#[cfg(feature = "uncertain")]
mod uncertain;
mod why;
#[cfg(feature = "cluster")]
mod workers;
#[allow(dead_code, reason = "the benchmarks use the rest")]
#[path = "../../benches/matching/workload.rs"]
mod workload;

use portent::{Batch, Engine, EngineBuilder, Event, Output, Rules, Time};

fn builder(rules: &str) -> EngineBuilder {
    Engine::builder(&Rules::parse(rules).unwrap())
}

fn event(second: i64, event_type: &str) -> Event {
    Event::new(Time::from_secs(second)).with_type(event_type)
}

/// An output as a short line, such as `P [1, 3]`.
fn line(output: Output<'_>) -> String {
    match output {
        Output::Match(found) => format!("{} {:?}", found.pattern(), found.rows()),
        Output::Expired(partial) => format!("expired {:?} at {}", partial.rows(), partial.time() - Time::default()),
        Output::BrokenAssumption(found) => format!("broken {:?}", found.rows()),
        Output::Late(event) => format!("late {:?}", event.rows()),
        Output::SetAside(key) => key.to_string(),
        Output::Error(error) => error.to_string(),
        other => format!("{other:?}"),
    }
}

/// Pushes events one by one.
fn push(engine: &mut Engine, events: &[Event]) -> Vec<String> {
    let mut lines = Vec::new();
    events.iter().for_each(|event| engine.push_event(event, |output| lines.push(line(output))).unwrap());
    lines
}

/// What a new engine makes of some events, which must be the same one by one and as a batch.
fn run(builder: EngineBuilder, events: &[Event]) -> Vec<String> {
    let (mut single, mut batched) = (builder.clone().build().unwrap(), builder.build().unwrap());
    let (mut expected, mut lines) = (push(&mut single, events), Vec::new());
    expected.extend(single.finish().unwrap().map(line));
    batched.push_batch(&events.iter().collect::<Batch>(), |output| lines.push(line(output))).unwrap();
    lines.extend(batched.finish().unwrap().map(line));
    assert_eq!(lines, expected);
    assert_eq!(single.statistics(), batched.statistics());
    lines
}
