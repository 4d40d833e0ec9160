//! The worked answers in `tests/cases`, one JSON object a line.

use std::collections::BTreeMap;

use cep_automata::syntax;
use cep_core::{Event, Time, TimeUnit, Value};

use crate::twin::{self, Answer};

#[derive(serde::Deserialize)]
struct Case {
    name: String,
    rules: String,
    /// Each has its `time` in seconds.
    events: Vec<BTreeMap<String, Value>>,
    matches: Vec<Answer>,
}

impl Case {
    fn all() -> Vec<Self> {
        let mut cases = Vec::new();
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap() {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            cases.extend(text.lines().map(|line| serde_json::from_str::<Self>(line).unwrap()));
        }
        assert!(cases.len() >= 446);
        cases
    }

    fn events(&self) -> Vec<Event> {
        let event = |fields: &BTreeMap<String, Value>| {
            let time = TimeUnit::Seconds.time_f64(fields["time"].as_f64().unwrap()).unwrap();
            let others = fields.iter().filter(|(name, _)| *name != "time");
            others.fold(Event::new(time), |event, (name, value)| event.with(name, value.clone()))
        };
        self.events.iter().map(event).collect()
    }
}

/// Puts answers in one order, so that lists of them can be compared.
pub fn sorted(mut answers: Vec<Answer>) -> Vec<Answer> {
    answers.sort_by_cached_key(|answer| (answer.pattern.clone(), answer.rows.clone(), format!("{:?}", answer.fields)));
    answers
}

#[test]
fn the_twin_gives_every_worked_answer() {
    for case in Case::all() {
        let events = case.events();
        let now = events.last().map_or(Time::MIN, Event::time);
        let answers = twin::run(&syntax::parse(&case.rules).unwrap(), &events, now, u64::MAX).unwrap();
        assert_eq!(sorted(answers), sorted(case.matches), "{}\n{}", case.name, case.rules);
    }
}
