//! Sends each output of the engine to where it belongs.

use std::collections::BTreeMap;

use anyhow::Result;
use portent::{
    Id, Match, Output, Rules, Statistics, Text,
    driver::{Checkpoint, HostError, Sink},
};
use serde::Serialize;

use super::Args;
use crate::{
    limits::SetAsideKeys,
    report::matches::{self, Tally},
    results::{OutputFormat, Results},
    terminal,
};

const FIXED_COLUMNS: [&str; 7] = ["pattern", "start", "end", "rows", "probability", "standard_error", "match_id"];

pub struct RunOutlets {
    format: OutputFormat,
    counts: bool,
    pub matches: Results,
    pub expired: Option<Results>,
    extras: Extras,
    pub tally: Option<Tally>,
    /// How often each assumption was broken.
    broken: BTreeMap<String, u64>,
    pub set_aside: SetAsideKeys,
}

/// What is printed of a match besides the usual.
#[derive(Clone, Copy, Debug)]
pub struct Extras {
    has_ids: bool,
    has_events: bool,
}

#[derive(Serialize)]
struct Extended<'a, E> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Id>,
    #[serde(flatten)]
    found: &'a Match<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<E>,
}

impl Extras {
    pub fn of(args: &Args) -> Self {
        Self { has_ids: args.has_ids(), has_events: args.events }
    }

    /// The match of an output, as it is printed.
    pub fn added_to<'a>(self, output: &Output<'_>, found: &'a Match<'a>) -> impl Serialize + use<'a> {
        let id = if self.has_ids { output.id() } else { None };
        Extended { id, found, events: self.has_events.then(|| found.events_by_step()) }
    }
}

#[derive(Serialize)]
struct PatternCount<'a, N> {
    pattern: &'a str,
    count: N,
}

impl RunOutlets {
    pub fn open(args: &Args, rules: &Rules, saved: &Checkpoint) -> Result<Self> {
        let (format, kafka) = (args.format.for_output(args.output.as_deref()), &args.input.kafka);
        let extras = Extras::of(args);
        let mut matches = if args.count { Results::stdout(format) } else { for_matches(format, rules, extras) };
        if let Some(path) = &args.output {
            matches = matches.into_place(path, "output", saved, kafka)?;
        }
        let expired = args.expired.as_ref().map(|path| {
            for_matches(OutputFormat::for_file(path), rules, extras).into_place(path, "beside", saved, kafka)
        });
        Ok(Self {
            format,
            counts: args.count,
            matches,
            expired: expired.transpose()?,
            extras,
            tally: args.report.as_ref().map(|_| Tally::new()),
            broken: BTreeMap::new(),
            set_aside: SetAsideKeys::default(),
        })
    }

    pub fn warn_once(&mut self, assumption: &str, rows: &[u64]) {
        let count = self.broken.entry(assumption.into()).or_default();
        *count += 1;
        if *count == 1 {
            let rows: Vec<String> = rows.iter().map(u64::to_string).collect();
            terminal::warn(format_args!("the input breaks {assumption} at rows {}", rows.join(", ")));
        }
    }

    pub fn finish(mut self, args: &Args, events: u64, statistics: &[Statistics]) -> Result<()> {
        for Statistics { pattern, matches, .. } in statistics.iter().filter(|_| self.counts) {
            // Tables and CSV hold numbers of up to 64 bits.
            if self.format == OutputFormat::Jsonl || u64::try_from(*matches).is_ok() {
                self.matches.write(&PatternCount { pattern, count: matches })?;
            } else {
                self.matches.write(&PatternCount { pattern, count: matches.to_string() })?;
            }
        }
        for (assumption, count) in self.broken.iter().filter(|(_, count)| **count > 1) {
            terminal::warn(format_args!("the input breaks {assumption} {count} times in all"));
        }
        self.expired.into_iter().chain([self.matches]).try_for_each(Results::finish)?;
        let Some((path, tally)) = args.report.as_ref().zip(self.tally) else { return Ok(()) };
        let inputs: Vec<_> = args.input.inputs.iter().map(|input| input.display().to_string()).collect();
        let title = format!("{} on {}", args.rules.path().display(), inputs.join(", "));
        matches::page(&title, &tally, events, statistics)?.save(path)
    }
}

impl Sink for RunOutlets {
    fn write(&mut self, output: Output<'_>) -> Result<(), HostError> {
        if let (Output::Match(found), Some(tally)) = (&output, &mut self.tally) {
            tally.add(found);
        }
        match (&output, &mut self.matches, &mut self.expired) {
            (Output::Match(found), results, _) | (Output::Expired(found), _, Some(results)) => {
                results.write(&self.extras.added_to(&output, found))?;
            }
            (Output::BrokenAssumption(found), ..) => self.warn_once(found.pattern(), &found.rows()),
            (Output::SetAside(key), ..) => self.set_aside.tell(&key.pattern, &key.to_string()),
            _ => {}
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), HostError> {
        Ok(self.expired.iter_mut().chain([&mut self.matches]).try_for_each(Results::flush)?)
    }

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<(), HostError> {
        Ok(self.expired.iter_mut().chain([&mut self.matches]).try_for_each(|results| results.save(checkpoint))?)
    }

    fn set_rules(&mut self, rules: &Rules) -> Result<(), HostError> {
        let mut all = self.expired.iter_mut().chain((!self.counts).then_some(&mut self.matches));
        Ok(all.try_for_each(|results| results.take_columns_of(for_matches(results.format(), rules, self.extras)))?)
    }

    fn note(&mut self, message: &str) {
        terminal::note(message);
    }

    fn warn(&mut self, message: &str) {
        terminal::warn(crate::limits::as_flags(message));
    }
}

/// A writer with a column for each `by` and `emit` field, or one for each of the two where that reads better.
fn for_matches(format: OutputFormat, rules: &Rules, Extras { has_ids, has_events }: Extras) -> Results {
    let (mut keys, mut fields) = (Vec::<&Text>::new(), Vec::<&Text>::new());
    for pattern in rules.patterns() {
        keys.extend(
            pattern.key.iter().map(|field| &field.name).filter(|name| !keys.contains(name)).collect::<Vec<_>>(),
        );
        fields.extend(
            pattern.emit.iter().map(|(name, _)| name).filter(|name| !fields.contains(name)).collect::<Vec<_>>(),
        );
    }
    let spreads = format == OutputFormat::Csv || rules.patterns().len() == 1;
    let mut results = Results::stdout(format);
    let add_group = |results: &mut Results, group: &str, names: &[&Text], taken: &[&Text], spreads: bool| {
        if !spreads && !names.is_empty() {
            return results.column(group, &[group]);
        }
        for name in names {
            let is_taken =
                FIXED_COLUMNS.contains(&name.as_str()) || taken.contains(name) || has_events && *name == "events";
            results.column(&if is_taken { format!("{group}.{name}") } else { name.to_string() }, &[group, name]);
        }
    };
    results.column("pattern", &["pattern"]);
    add_group(&mut results, "key", &keys, &[], spreads);
    FIXED_COLUMNS[1..4].iter().for_each(|name| results.column(name, &[name]));
    // An uncertain field brings its quantiles along, under names that the rules do not list.
    add_group(&mut results, "fields", &fields, &keys, spreads && !rules.is_uncertain());
    if rules.is_uncertain() && format == OutputFormat::Csv {
        FIXED_COLUMNS[4..6].iter().for_each(|name| results.column(name, &[name]));
    }
    if has_ids {
        results.column("match_id", &["id"]);
    }
    if has_events {
        results.expect_events();
    }
    results
}
