//! The worked answers in `tests/cases`, one JSON object a line.

use std::collections::BTreeMap;

use cep_automata::{Rules, plan::Way, syntax};
use cep_core::{Event, Time, TimeUnit, Value};
use proptest::{prelude::*, sample::Index};

use crate::{
    drive::{Trial, compare},
    twin::{self, Answer},
};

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

#[test]
fn the_twin_gives_every_worked_answer() {
    for case in Case::all() {
        let events = case.events();
        let now = events.last().map_or(Time::MIN, Event::time);
        let answers = twin::run(&syntax::parse(&case.rules).unwrap(), &events, now, u64::MAX).unwrap().matches;
        assert_eq!(compare(&answers, &case.matches), Ok(()), "{}\n{}", case.name, case.rules);
    }
}

#[test]
fn every_way_gives_every_worked_answer() {
    let (mut failures, mut ways) = (Vec::new(), Vec::new());
    for case in Case::all() {
        let rules = Rules::parse(&case.rules).unwrap();
        match (Trial { rules: &rules, events: &case.events(), closes: false }).check(&case.matches) {
            Ok(tried) => ways.extend(tried),
            Err(difference) => failures.push(format!("{}\n{}{difference}", case.name, case.rules)),
        }
    }
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n\n"));
    assert!(Way::ALL.iter().all(|way| ways.contains(way)), "a way was never tried");
}

#[test]
fn a_snapshot_at_any_point_of_any_case_changes_nothing() {
    let cases = Case::all();
    proptest!(crate::seeded(400), |(case: Index, point: Index, way: Index)| {
        let case = case.get(&cases);
        let (rules, events) = (Rules::parse(&case.rules).unwrap(), case.events());
        let (way, every) = (*way.get(&Way::ALL), 1 + point.index(events.len().max(1)));
        let difference = Trial { rules: &rules, events: &events, closes: false }.check_restoring(way, every, &case.matches);
        prop_assert_eq!(difference, Ok(()), "{} as {}, every {} events", case.name, way, every);
    });
}
