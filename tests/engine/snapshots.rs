use portent::{Engine, EngineBuilder, EnvelopeError, Error, Event, RestoreError, Span};

use crate::{builder, event, line, push};

/// One pattern for each way of running, and for each kind of state.
const RULES: &str = r#"
pattern Strict  { match A then B  by k  select strict }
pattern Any     { match A then B+ then C  by k  select any  within 1m  report ends }
pattern Search  { match a: A then C(k = a.k)  select any  within 1m }
pattern Runs    { match no X then a: A then no X then C(v > a.v)+  by k  idle 1h  emit n = count(recent(B, 1m)) }
pattern Silent  { match b: B then no X(k = b.k) for 10s }
pattern Longest { match B+  by k  within 20s  report longest }
pattern Chain   { match a: A then C(v > a.v)  by k }
pattern Paths   { match A then B+ then C  by k  select any  within 1m }
pattern Quiet   { match A then B+ then no X for 10s  by k }
pattern Above   { match Strict then Runs  by k }
"#;

fn settings() -> EngineBuilder {
    builder(RULES).max_delay(Span::from_secs(2))
}

fn events() -> Vec<Event> {
    let stream = [
        (1, "A", "x"),
        (2, "B", "x"),
        (4, "A", "y"),
        (3, "B", "x"),
        (7, "A", "x"),
        (8, "B", "y"),
        (7, "B", "x"),
        (9, "C", "x"),
        (40, "C", "y"),
    ];
    stream.map(|(second, name, key)| event(second, name).with("k", key).with("v", second)).into()
}

const CUT: usize = 6;

fn rest(engine: &mut Engine, from: usize) -> Vec<String> {
    let mut lines = push(engine, &events()[from..]);
    lines.extend(engine.close().unwrap().map(line));
    lines
}

fn cut_at(settings: EngineBuilder, cut: usize) -> Engine {
    let mut engine = settings.build().unwrap();
    push(&mut engine, &events()[..cut]);
    engine
}

#[test]
fn a_restored_engine_goes_on_as_the_first_would() {
    for (cut, count_only) in (0..events().len()).flat_map(|cut| [(cut, false), (cut, true)]) {
        let mut first = cut_at(settings().count_only(count_only), cut);
        let mut second = settings().count_only(count_only).restore(&first.snapshot().unwrap()).unwrap();
        assert_eq!(rest(&mut second, cut), rest(&mut first, cut));
        assert_eq!(second.statistics(), first.statistics());
        assert!(first.statistics().iter().all(|figures| figures.matches > 0));
    }
}

/// One pattern for each construct whose compiled form a snapshot depends on.
const CONSTRUCTS: &str = r#"
let odd = v in (1, 3, 7, 9) and not starts_with(lower(k), "q") and -v * 1.5 < 2 / 3 and w is missing
pattern Calls   { match A(odd or false) then B(time - prev.time <= 5s){1,2} then C?  by k  within 9 events }
pattern Choice  { match (A or B){2,} then C  by k  report earliest  until type = "X" }
pattern All     { match all(A, b: B, C)  by k  select any  within 1m  having max(b.v) >= min(b.v) }
pattern Other   { match A then complement(A) then C  by k  select strict }
pattern Sums    { match A then b: B+ then C(v > avg(b.v))  by k  emit all = sum(b.v) + first(b.v) + last(b.v), n = count(distinct b.v) }
pattern Joined  { match no X for 5s then a: A then strict(B(k = a.k) then event)  within 30s }
"#;

/// Each fixture is `cut_at(settings, CUT).snapshot()`, as format version 1 wrote it. They must never be rewritten.
#[test]
fn a_version_1_snapshot_opens_whole() {
    for (name, settings) in [
        ("snapshot-v1", settings()),
        ("snapshot-v1-counting", settings().count_only(true)),
        ("snapshot-v1-expired", settings().expired(true)),
        ("snapshot-v1-constructs", builder(CONSTRUCTS).max_delay(Span::from_secs(2))),
    ] {
        let mut unbroken = cut_at(settings.clone(), CUT);
        let path = format!("{}/tests/engine/fixtures/{name}.bin", env!("CARGO_MANIFEST_DIR"));
        let mut restored = settings.restore(&std::fs::read(path).unwrap()).unwrap();
        assert_eq!(restored.restored().unwrap().kept.len(), restored.rules().pattern_names().len(), "{name}");
        assert_eq!(rest(&mut restored, CUT), rest(&mut unbroken, CUT));
        assert_eq!(restored.statistics(), unbroken.statistics());
        assert!(restored.statistics().iter().all(|figures| figures.matches > 0), "{:?}", restored.statistics());
    }
}

#[test]
fn a_counted_pattern_whose_matches_are_now_needed_starts_afresh() {
    let counted = "pattern P { match A then B+  select any }";
    let snapshot = cut_at(builder(counted).count_only(true), 3).snapshot().unwrap();
    let engine = builder(&format!("{counted} pattern Q {{ match P then C }}")).count_only(true).restore(&snapshot);
    assert_eq!(engine.unwrap().restored().unwrap().changed, ["P"]);
}

#[test]
fn changed_rules_keep_the_unchanged_patterns() {
    let snapshot = cut_at(settings(), CUT).snapshot().unwrap();
    let rules = "pattern Strict {\n match A then B # as before\n select strict  by k }  pattern Any { match A then C }  pattern New { match C }";
    let mut engine = builder(rules).max_delay(Span::from_secs(2)).restore(&snapshot).unwrap();
    let changes = engine.restored().unwrap();
    assert_eq!(
        [&changes.kept, &changes.changed, &changes.added].map(|names| names[0].as_str()),
        ["Strict", "Any", "New"]
    );
    assert_eq!(changes.removed.len(), 8);
    assert!(rest(&mut engine, CUT).contains(&"Strict [3, 6]".to_owned()));
}

#[test]
fn tallies_cannot_be_resumed_as_matches() {
    let settings = builder("pattern P { match A then B+  select any }");
    let snapshot = cut_at(settings.clone().count_only(true), 3).snapshot().unwrap();
    assert!(matches!(settings.restore(&snapshot), Err(Error::Restore(RestoreError::OtherSettings(_)))));
}

#[test]
fn no_damage_causes_a_panic_even_behind_a_good_checksum() {
    let (settings, events) = (settings(), events());
    let snapshot = cut_at(settings.clone(), CUT).snapshot().unwrap();
    assert!(matches!(settings.clone().restore(&snapshot[..100]), Err(Error::Saved(EnvelopeError::Truncated { .. }))));
    let mut refused = 0;
    for index in 0..snapshot.len() {
        let mut damaged = snapshot.clone();
        damaged[index] ^= [1, 2, 0x40][index % 3];
        cep_core::envelope::reseal(&mut damaged);
        match settings.clone().restore(&damaged) {
            Ok(mut engine) => {
                events[CUT..].iter().for_each(|event| _ = engine.push_event(event, |output| drop(line(output))));
                _ = engine.close().map(Iterator::count);
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 100);
}
