//! The worked answers in `tests/cases`, one JSON object a line.

use std::{collections::BTreeMap, error::Error};

use cep_automata::{Rules, plan::Way, syntax};
use cep_core::{Event, TimeUnit, Value};
use cep_io::{ReadOptions, read_table};
use cep_runtime::{Matcher, Options};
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
    #[serde(default)]
    events: Vec<Box<serde_json::value::RawValue>>,
    /// The text of each file beside the rules.
    #[serde(default)]
    files: BTreeMap<String, String>,
    /// Those of `portent run`.
    #[serde(default)]
    flags: Vec<String>,
    /// None if the rules, a table or an event is refused.
    matches: Option<Vec<Answer>>,
}

impl Case {
    fn all() -> Vec<Self> {
        let mut cases = Vec::new();
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap() {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            cases.extend(text.lines().map(|line| serde_json::from_str::<Self>(line).unwrap()));
        }
        assert!(cases.len() >= 636);
        cases
    }

    fn with_answers() -> Vec<(Self, Vec<Answer>)> {
        Self::all().into_iter().filter_map(|mut case| case.matches.take().map(|matches| (case, matches))).collect()
    }

    fn load(&self) -> Result<(Rules, Vec<Event>), Box<dyn Error>> {
        let mut rules = Rules::parse(&self.rules)?;
        let mut files: BTreeMap<_, _> =
            rules.tables().map(|(table, _)| (table.name().to_owned(), table.file().map(ToOwned::to_owned))).collect();
        for pair in self.flags.windows(2) {
            match (&*pair[0], pair[1].split_once('=')) {
                ("--set", Some((name, value))) => rules = rules.with_written_parameter(name, value)?,
                ("--table", Some((name, file))) => _ = files.insert(name.into(), Some(file.into())),
                _ => {}
            }
        }
        for (name, file) in files {
            let folder = tempfile::tempdir()?;
            self.files.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
            rules = rules.with_table(read_table(rules.table(&name)?, folder.path().join(file.ok_or("no rows")?))?)?;
        }
        let events = self.events(&rules)?;
        Ok((rules, events))
    }

    /// Flat events are taken just as they are. Only a reader knows what nested ones come to.
    fn events(&self, rules: &Rules) -> Result<Vec<Event>, Box<dyn Error>> {
        let lines: Vec<_> = self.events.iter().map(|event| event.get()).collect();
        if lines.iter().any(|line| line[1..].contains(['{', '['])) || !rules.declarations().is_empty() {
            let options = ReadOptions::new().fields(rules.fields()).time_unit(TimeUnit::Seconds).records(".");
            let batch = options.open_bytes("events", lines.join("\n"))?.read_all()?;
            return Ok(batch.iter().map(|event| event.to_event()).collect());
        }
        let event = |line: &&str| {
            let fields: BTreeMap<String, Value> = serde_json::from_str(line)?;
            let time = TimeUnit::Seconds.time_f64(fields["time"].as_f64().unwrap()).unwrap();
            let others = fields.iter().filter(|(name, _)| *name != "time");
            Ok(others.fold(Event::new(time), |event, (name, value)| event.with(name, value.clone())))
        };
        lines.iter().map(event).collect()
    }

    fn trial<'a>(&self, (rules, events): &'a (Rules, Vec<Event>)) -> Trial<'a> {
        Trial { rules, events, closes: self.flags.iter().any(|flag| flag == "--close-at-end") }
    }
}

#[test]
fn the_twin_gives_every_worked_answer_that_needs_no_table_or_setting() {
    let mut failures = Vec::new();
    for (case, matches) in Case::with_answers() {
        if case.files.is_empty() && case.flags.iter().all(|flag| flag != "--set") {
            let loaded = case.load().unwrap();
            let (file, end) = (syntax::parse(&case.rules).unwrap(), case.trial(&loaded).end());
            let answers = twin::run(&file, &loaded.1, end, u64::MAX).unwrap().matches;
            failures.extend(compare(&answers, &matches).err().map(|it| format!("{}\n{}{it}", case.name, case.rules)));
        }
    }
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n\n"));
}

#[test]
fn every_way_gives_every_worked_answer() {
    let (mut failures, mut ways) = (Vec::new(), Vec::new());
    for (case, matches) in Case::with_answers() {
        match case.load().map_err(|error| error.to_string()).and_then(|it| case.trial(&it).check(&matches)) {
            Ok(tried) => ways.extend(tried),
            Err(difference) => failures.push(format!("{}\n{}{difference}", case.name, case.rules)),
        }
    }
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n\n"));
    assert!(Way::ALL.iter().all(|way| ways.contains(way)), "a way was never tried");
}

#[test]
fn every_case_without_answers_is_refused() {
    let is_taken = |case: &Case| {
        let Ok((rules, events)) = case.load() else { return false };
        let matcher = Matcher::new(&rules, Options::default());
        events.iter().all(|event| matcher.check(event.into()).is_ok())
    };
    let taken = Case::all().into_iter().filter(|case| case.matches.is_none() && is_taken(case));
    assert_eq!(taken.map(|case| case.name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_snapshot_at_any_point_of_any_case_changes_nothing() {
    let cases = Case::with_answers();
    proptest!(crate::seeded(400), |(case: Index, point: Index, way: Index)| {
        let (case, matches) = case.get(&cases);
        let loaded = case.load().unwrap();
        let (way, every) = (*way.get(&Way::ALL), 1 + point.index(loaded.1.len().max(1)));
        let difference = case.trial(&loaded).check_restoring(way, every, matches);
        prop_assert_eq!(difference, Ok(()), "{} as {}, every {} events", case.name, way, every);
    });
}
