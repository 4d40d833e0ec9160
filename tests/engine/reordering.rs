//! Reordering against its twin, which sorts all that it holds after each arrival and feeds an engine with no delay.

use portent::{Batch, Engine, EngineBuilder, Error, Event, Limit, Limits, MatchError, Output, Span, Time, Value};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use crate::{builder, line};

const RULES: &str = "
    pattern Rise { match a: A then B(v > a.v)  by k  within 6s }
    pattern Quiet { match B then no A for 3s  by k }
    pattern Run { match A then event then B  select strict }
    pattern Both { match Rise then Quiet  within 9s }";

const NO_ROOM: &str = "refused for want of room";

/// What a host does next.
#[derive(Clone, Debug)]
enum Call {
    Singly(Vec<Event>),
    /// As a host's own values, which have no rows.
    Values(Vec<Event>),
    Batch(Vec<Event>),
    Advance(Time),
    Restore,
}

/// All that a host can see of an output, even of the fields that no pattern reads.
fn describe(output: Output<'_>) -> String {
    let events: Vec<_> = match &output {
        Output::Match(found) | Output::Expired(found) => found.events().cloned().collect(),
        Output::Late(event) => vec![(**event).clone()],
        other => panic!("{other}"),
    };
    let fields = events.iter().map(|event| ["type", "k", "v", "note"].map(|name| event.get(name)));
    format!("{} {:?}", line(output), Vec::from_iter(fields))
}

fn refusal(cause: &MatchError, event: &Event) -> String {
    match cause {
        MatchError::Limit { limit: Limit::HeldEvents, .. } => NO_ROOM.to_owned(),
        MatchError::Limit { limit, .. } => format!("refused {:?} for {limit:?}", event.rows()),
        other => format!("refused: {other}"),
    }
}

/// The index at which a call stopped.
fn note_refusal(error: Error, lines: &mut Vec<String>) -> Option<usize> {
    let Error::Refused(refused) = error else { panic!("{error}") };
    lines.push(refusal(refused.cause(), refused.event()));
    refused.index()
}

struct Twin {
    engine: Engine,
    /// Says whether an event is of kinds that the rules take.
    judge: Engine,
    delay: Span,
    room: usize,
    watermark: Time,
    held: Vec<Event>,
    rows: u64,
    lines: Vec<String>,
}

impl Twin {
    fn push(&mut self, event: &Event) {
        let (time, numbered) = (event.time(), event.clone().with_row(event.row().unwrap_or(self.rows + 1)));
        if time < self.watermark {
            self.rows += 1;
            return self.lines.push(describe(Output::Late(Box::new(numbered))));
        }
        if let Err(error) = self.judge.push_event(&event.clone().with_time(Time::default()), |_| {}) {
            note_refusal(error, &mut self.lines);
        } else if self.held.len() >= self.room && self.held.iter().all(|held| held.time() > time - self.delay) {
            self.lines.push(NO_ROOM.to_owned());
        } else {
            self.rows += 1;
            self.held.push(numbered);
            self.advance_to(time - self.delay);
        }
    }

    fn advance_to(&mut self, time: Time) {
        self.watermark = self.watermark.max(time);
        self.held.sort_by_key(Event::time);
        for event in self.held.extract_if(.., |event| event.time() <= self.watermark) {
            self.engine.push_event(&event, |output| self.lines.push(describe(output))).unwrap();
        }
        self.lines.extend(self.engine.advance_to(self.watermark).unwrap().map(describe));
    }
}

fn apply(call: &Call, engine: &mut Engine, settings: &EngineBuilder) -> Vec<String> {
    let mut lines = Vec::new();
    match call {
        Call::Singly(events) => {
            for event in events {
                if let Err(error) = engine.push_event(event, |output| lines.push(describe(output))) {
                    note_refusal(error, &mut lines);
                }
            }
        }
        Call::Values(events) => {
            for event in events {
                match engine.push(event).map(|outputs| Vec::from_iter(outputs.map(describe))) {
                    Ok(outputs) => lines.extend(outputs),
                    Err(error) => _ = note_refusal(error, &mut lines),
                }
            }
        }
        Call::Batch(events) => {
            let (batch, mut next) = (Batch::from_iter(events), 0);
            while let Err(error) = engine.push_range(&batch, next..batch.len(), |output| lines.push(describe(output))) {
                next = note_refusal(error, &mut lines).unwrap() + 1;
            }
        }
        Call::Advance(time) => lines.extend(engine.advance_to(*time).unwrap().map(describe)),
        Call::Restore => *engine = settings.clone().restore(&engine.snapshot().unwrap()).unwrap(),
    }
    lines
}

/// Calls whose events have equal times, are late by up to `lateness` seconds, and now and then differ in their fields.
fn calls(lateness: u8) -> impl Strategy<Value = Vec<Call>> {
    vec((any::<[u8; 2]>(), vec(any::<[u8; 5]>(), 0..160)), 1..7).prop_map(move |calls| {
        let (mut now, mut row) = (0, 1000);
        let call = |([call, flavour], events): ([u8; 2], Vec<[u8; 5]>)| {
            let event = |[gap, late, kind, key, v]: [u8; 5]| {
                now += i64::from(gap % 3 == 0);
                row += 1;
                let second = now - i64::from(if late < 60 { late % (lateness + 1) } else { 0 });
                let v = match (flavour % 4, v) {
                    (0, 250..) => "fast".into(),
                    (1, 240..) => Value::Missing,
                    (1, 230..) => Value::Float(2.5),
                    _ => Value::Int((v % 8).into()),
                };
                let event = crate::event(second, ["A", "B", "C"][usize::from(kind % 3)]);
                let event = event.with("k", i32::from(key % 3)).with("v", v);
                let event = if flavour % 5 == 0 { event.with("note", format!("n{key}")) } else { event };
                if flavour % 7 == 0 { event.with_row(row) } else { event }
            };
            let events: Vec<_> = events.into_iter().map(event).collect();
            match call % 8 {
                0 => Call::Restore,
                1 => Call::Advance(Time::from_secs(now - i64::from(flavour % 8))),
                2 => Call::Singly(events),
                3 => Call::Values(events.into_iter().map(|event| event.with_row(0)).collect()),
                _ => Call::Batch(events),
            }
        };
        calls.into_iter().map(call).collect()
    })
}

fn seeded() -> ProptestConfig {
    let config = ProptestConfig::default();
    ProptestConfig { cases: config.cases / 3, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..config }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_call_gives_what_sorting_would(
        calls in prop_oneof![calls(3), calls(12)],
        delay in prop_oneof![1..=6_i64, Just(40)],
        room in prop_oneof![3 => Just(1000), 1 => 5..30_usize],
        expired: bool,
    ) {
        let (plain, delay) = (builder(RULES).expired(expired), Span::from_secs(delay));
        let settings = plain.clone().max_delay(delay).limits(Limits::default().max_held_events(room));
        let mut engine = settings.clone().build().unwrap();
        let mut twin = Twin {
            engine: plain.build().unwrap(),
            judge: builder(RULES).count_only(true).build().unwrap(),
            delay,
            room,
            watermark: Time::MIN,
            held: Vec::new(),
            rows: 0,
            lines: Vec::new(),
        };
        for call in &calls {
            match call {
                Call::Singly(events) | Call::Values(events) | Call::Batch(events) => events.iter().for_each(|event| twin.push(event)),
                Call::Advance(time) => twin.advance_to(*time),
                Call::Restore => {}
            }
            prop_assert_eq!(apply(call, &mut engine, &settings), std::mem::take(&mut twin.lines));
            prop_assert_eq!(engine.watermark(), twin.watermark);
        }
        twin.advance_to(twin.held.last().map_or(Time::MIN, Event::time));
        twin.lines.extend(twin.engine.close().unwrap().map(describe));
        prop_assert_eq!(Vec::from_iter(engine.close().unwrap().map(describe)), twin.lines);
        prop_assert_eq!(engine.statistics(), twin.engine.statistics());
    }

    #[test]
    fn a_limit_stops_a_batch_where_it_stops_single_events(calls in calls(3), delay in 3..=6_i64, room in 3..12_usize) {
        // A limit that a match meets in another pattern may show between events, so that one is left out.
        let limits = Limits::default().max_partial_matches(room);
        let settings = builder(RULES.split("pattern Both").next().unwrap()).max_delay(Span::from_secs(delay)).limits(limits);
        let [mut single, mut batched] = [(); 2].map(|()| settings.clone().build().unwrap());
        for call in calls {
            let (Call::Singly(events) | Call::Batch(events)) = call else { continue };
            let expected = apply(&Call::Singly(events.clone()), &mut single, &settings);
            prop_assert_eq!(apply(&Call::Batch(events), &mut batched, &settings), expected);
            prop_assert_eq!((batched.watermark(), batched.statistics()), (single.watermark(), single.statistics()));
        }
    }
}
