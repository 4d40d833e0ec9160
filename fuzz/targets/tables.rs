//! Any bytes are either refused with a message that names the table, or are rows that an engine can look things up in.

#![no_main]

use std::sync::LazyLock;

use portent::{Engine, Event, Rules, Time, io::read_table};

const TABLES: [&str; 3] = [
    "table T { a: text, b: float, c: time } by a  pattern P { match event(T[a].b > 1 or a in T)  emit c = T[a].c }",
    "table T { a: text, b: int, c: duration } by a, b  pattern P { match event(T[a, 1].c > 1s) }",
    "table T { a: text, b: bool } by a  pattern P { match event(in_network(a, T)) }",
];

static RULES: LazyLock<[Rules; 3]> = LazyLock::new(|| TABLES.map(|text| Rules::parse(text).unwrap()));
static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (rules, path) = (&RULES[bytes.len() % RULES.len()], FOLDER.path().join("rows"));
    std::fs::write(&path, bytes).unwrap();
    match read_table(rules.table("T").unwrap(), &path) {
        Ok(rows) => {
            let mut engine = Engine::builder(&rules.with_table(rows).unwrap()).build().unwrap();
            engine.push_event(&Event::new(Time::from_secs(0)).with("a", "192.0.2.7"), |_| {}).unwrap();
        }
        Err(error) => assert!(error.to_string().starts_with("table `T`")),
    }
});
