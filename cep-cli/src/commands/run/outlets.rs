//! Sends each output of the engine to where it belongs.

use std::collections::BTreeMap;

use anyhow::Result;
use portent::{
    Output, Rules, Statistics, Text,
    driver::{Checkpoint, HostError, Sink},
};
use serde::Serialize;

use super::Args;
use crate::{
    limits::SetAsideKeys,
    results::{OutputFormat, Results},
    terminal,
};

const FIXED_COLUMNS: [&str; 7] = ["pattern", "start", "end", "rows", "probability", "standard_error", "match_id"];

pub struct RunOutlets {
    format: OutputFormat,
    counts: bool,
    pub matches: Results,
    pub expired: Option<Results>,
    has_ids: bool,
    /// How often each assumption was broken.
    broken: BTreeMap<String, u64>,
    pub set_aside: SetAsideKeys,
}

#[derive(Serialize)]
struct PatternCount<'a, N> {
    pattern: &'a str,
    count: N,
}

impl RunOutlets {
    pub fn open(args: &Args, rules: &Rules, saved: &Checkpoint) -> Result<Self> {
        let (format, kafka) = (args.format.for_output(args.output.as_deref()), &args.input.kafka);
        let mut matches = if args.count { Results::stdout(format) } else { for_matches(format, rules, args.has_ids()) };
        if let Some(path) = &args.output {
            matches = matches.into_place(path, "output", saved, kafka)?;
        }
        let expired = args.expired.as_ref().map(|path| {
            for_matches(OutputFormat::for_file(path), rules, args.has_ids()).into_place(path, "beside", saved, kafka)
        });
        Ok(Self {
            format,
            counts: args.count,
            matches,
            expired: expired.transpose()?,
            has_ids: args.has_ids(),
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

    pub fn finish(mut self, counts: Option<&[Statistics]>) -> Result<()> {
        for Statistics { pattern, matches, .. } in counts.into_iter().flatten() {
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
        self.expired.into_iter().chain([self.matches]).try_for_each(Results::finish)
    }
}

impl Sink for RunOutlets {
    fn write(&mut self, output: Output<'_>) -> Result<(), HostError> {
        match (&output, &mut self.matches, &mut self.expired) {
            (Output::Match(found), results, _) | (Output::Expired(found), _, Some(results)) => {
                if self.has_ids { results.write(&output.with_id()) } else { results.write(found) }?;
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
        Ok(all.try_for_each(|results| results.take_columns_of(for_matches(results.format(), rules, self.has_ids)))?)
    }

    fn note(&mut self, message: &str) {
        terminal::note(message);
    }

    fn warn(&mut self, message: &str) {
        terminal::warn(crate::limits::as_flags(message));
    }
}

/// A writer with a column for each `by` and `emit` field, or one for each of the two where that reads better.
fn for_matches(format: OutputFormat, rules: &Rules, has_ids: bool) -> Results {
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
            let is_taken = FIXED_COLUMNS.contains(&name.as_str()) || taken.contains(name);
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
    results
}
