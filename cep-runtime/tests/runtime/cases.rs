//! The worked answers in `tests/cases`, one JSON object a line.

use std::{collections::BTreeMap, error::Error};

use cep_automata::{Rules, plan::Way};
use cep_core::{Event, TimeUnit, Value};
use cep_io::{ReadOptions, read_table};
use cep_runtime::{Matcher, Options};
use proptest::{prelude::*, sample::Index};

use crate::{
    drive::{Trial, compare},
    twin::{self, Answer, Given},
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

    /// Each `NAME=VALUE` that follows a flag.
    fn flagged(&self, flag: &str) -> impl Iterator<Item = (&str, &str)> {
        self.flags.windows(2).filter(move |pair| pair[0] == flag).filter_map(|pair| pair[1].split_once('='))
    }

    fn table_files(&self, rules: &Rules) -> BTreeMap<String, Option<String>> {
        let declared = rules.tables().map(|(table, _)| (table.name(), table.file().and_then(|file| file.to_str())));
        let all = declared.chain(self.flagged("--table").map(|(name, file)| (name, Some(file))));
        all.map(|(name, file)| (name.to_owned(), file.map(str::to_owned))).collect()
    }

    fn for_the_twin(&self, rules: &Rules) -> Given {
        let mut given = Given::parse(&self.rules);
        self.flagged("--set").for_each(|(name, value)| given.set(name, value));
        self.table_files(rules).into_iter().for_each(|(name, file)| given.fill(&name, &self.files[&file.unwrap()]));
        given
    }

    fn load(&self) -> Result<(Rules, Vec<Event>), Box<dyn Error>> {
        let mut rules = Rules::parse(&self.rules)?;
        for (name, value) in self.flagged("--set") {
            rules = rules.with_written_parameter(name, value)?;
        }
        for (name, file) in self.table_files(&rules) {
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
fn the_twin_gives_every_worked_answer() {
    let mut failures = Vec::new();
    for (case, matches) in Case::with_answers() {
        let loaded = case.load().unwrap();
        let answers = twin::run(&case.for_the_twin(&loaded.0), &loaded.1, case.trial(&loaded).end(), u64::MAX);
        let difference = compare(&answers.unwrap().matches, &matches).err();
        failures.extend(difference.map(|it| format!("{}\n{}{it}", case.name, case.rules)));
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
