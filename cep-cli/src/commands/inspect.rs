//! `portent inspect`: says how an input is read.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use portent::{
    Batch, Kind, Schema, Span, Text, Time, Value,
    io::{Description, ReadOptions},
};
use serde_json::{Map, json};

use crate::{
    Status,
    input::InputArgs,
    results::{FormatArgs, OutputFormat},
    terminal::{self, counted, harmless},
};

/// Types past this many are not counted: the column is then no type.
const COUNTED_TYPES: usize = 1000;
const SHOWN_TYPES: usize = 12;
const EXAMPLE_CHARS: usize = 40;

/// Say how an input is read: its format, its time, its types and its fields.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent inspect export.csv --time Date,Hour")]
pub struct Args {
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Default)]
struct Profile {
    events: u64,
    /// The times of the first and the last event, as given.
    ends: Option<(Time, Time)>,
    range: Option<(Time, Time)>,
    rises: bool,
    falls: bool,
    /// The most that an event is older than an earlier one.
    lateness: Span,
    types: BTreeMap<Text, u64>,
    fields: Vec<FieldProfile>,
}

#[derive(Default)]
struct FieldProfile {
    name: Text,
    kinds: BTreeSet<Kind>,
    filled: u64,
    example: Value,
}

pub fn run(args: Args) -> Result<Status> {
    // An endless delay reads the rows as they are given.
    let mut input = args.input.open(ReadOptions::new().max_delay(Span::MAX))?;
    let mut profile = Profile::default();
    while let Some(batch) = input.next_batch()? {
        profile.add(&batch);
    }
    let descriptions = input.descriptions().to_vec();
    drop(input);
    profile.name_as_given(&descriptions);

    let mut results = args.format.results();
    if args.format.get() == OutputFormat::Table {
        terminal::print(profile.overview(&descriptions) + "\n")?;
        for field in &profile.fields {
            let example: String = field.example.to_string().chars().take(EXAMPLE_CHARS).collect();
            let missing = profile.events - field.filled;
            results
                .write(&json!({ "field": field.name, "type": field.kind(), "missing": missing, "example": example }))?;
        }
    } else {
        results.write(&profile.to_json(&descriptions))?;
    }
    results.finish()?;
    Ok(Status::Done)
}

impl Profile {
    fn add(&mut self, batch: &Batch) {
        self.events += batch.len() as u64;
        for &time in batch.times() {
            let ((first, last), (earliest, latest)) =
                (self.ends.unwrap_or((time, time)), self.range.unwrap_or((time, time)));
            (self.rises, self.falls) = (self.rises || time > last, self.falls || time < last);
            self.lateness = self.lateness.max(latest - time);
            (self.ends, self.range) = (Some((first, time)), Some((earliest.min(time), latest.max(time))));
        }
        for event_type in batch.iter().filter_map(|event| event.event_type()) {
            if self.types.len() < COUNTED_TYPES || self.types.contains_key(event_type) {
                *self.types.entry(event_type.into()).or_default() += 1;
            }
        }
        for (usual, (name, column)) in batch.schema().names().iter().zip(batch.columns()).enumerate() {
            let known = [usual]
                .into_iter()
                .chain(0..self.fields.len())
                .find(|&i| self.fields.get(i).is_some_and(|field| field.name == *name));
            let index = known.unwrap_or_else(|| {
                self.fields.push(FieldProfile { name: name.clone(), ..FieldProfile::default() });
                self.fields.len() - 1
            });
            column.iter().for_each(|value| self.fields[index].add(value));
        }
    }

    /// Lists the time and the type under the names of their columns.
    fn name_as_given(&mut self, descriptions: &[Description]) {
        let Some(description) = descriptions.first() else { return };
        let type_field = self.fields.iter_mut().find(|field| field.name == Schema::TYPE);
        if let Some((field, column)) = type_field.zip(description.type_column()) {
            field.name = column.into();
        }
        for name in description.time_columns().iter().rev() {
            if !self.fields.iter().any(|field| field.name == *name) {
                let (kinds, example) = ([Kind::Time].into(), self.ends.map(|ends| ends.0).into());
                self.fields.insert(0, FieldProfile { name: name.clone(), kinds, filled: self.events, example });
            }
        }
    }

    fn order(&self) -> &'static str {
        match (self.rises, self.falls) {
            (_, false) => "ascending",
            (false, true) => "descending",
            (true, true) => "unsorted",
        }
    }

    fn overview(&self, descriptions: &[Description]) -> String {
        let mut lines = Vec::new();
        for description in descriptions {
            let columns: Vec<String> = description.time_columns().iter().map(|name| format!("`{name}`")).collect();
            let columns = if columns.is_empty() { "no column".into() } else { columns.join(" and ") };
            lines.push(format!("input   {}: {}", description.name(), description.format()));
            lines.push(format!("time    {columns}: {}", description.time_notation()));
            lines.push(format!(
                "type    {}",
                description.type_column().map_or("no column".into(), |name| format!("`{name}`"))
            ));
            let flags = description.settings().iter().map(|(flag, value)| format!("--{flag} {}", for_shell(value)));
            lines.push(format!("plan    {}", flags.collect::<Vec<_>>().join(" ")));
        }
        let span = self.range.map(|(earliest, latest)| format!(" from {earliest} to {latest}")).unwrap_or_default();
        lines.push(format!("events  {}{span}", indicatif::HumanCount(self.events)));
        let lateness = if self.falls { format!(", with events up to {} late", self.lateness) } else { String::new() };
        lines.push(format!("order   {}{lateness}", self.order()));
        let mut types: Vec<_> = self.types.iter().collect();
        types.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let mut shown: Vec<String> =
            types.iter().take(SHOWN_TYPES).map(|(name, count)| format!("{name} ({count})")).collect();
        shown.extend(
            (types.len() > SHOWN_TYPES).then(|| counted((types.len() - SHOWN_TYPES) as u64, "other", "others")),
        );
        lines.extend((!shown.is_empty()).then(|| format!("types   {}", shown.join(", "))));
        lines.iter().map(|line| harmless(line)).collect::<Vec<_>>().join("\n")
    }

    fn to_json(&self, descriptions: &[Description]) -> serde_json::Value {
        let fields: Map<_, _> = self.fields.iter().map(|field| (field.name.to_string(), field.kind().into())).collect();
        let describe = |input: &Description| {
            json!({
                "name": input.name(),
                "format": input.format(),
                "time": input.time_columns(),
                "time_notation": input.time_notation(),
                "type": input.type_column(),
                "plan": input.settings().iter().cloned().collect::<BTreeMap<_, _>>(),
            })
        };
        let ((first, last), (earliest, latest)) = (self.ends.unzip(), self.range.unzip());
        json!({
            "events": self.events,
            "earliest": earliest,
            "latest": latest,
            "first": first,
            "last": last,
            "order": self.order(),
            "fields": fields,
            "types": self.types,
            "inputs": descriptions.iter().map(describe).collect::<Vec<_>>(),
        })
    }
}

fn for_shell(value: &str) -> String {
    let is_plain = value.chars().all(|c| c.is_alphanumeric() || ",._-+/:@".contains(c));
    if is_plain { value.into() } else { format!("'{}'", value.replace('\'', r"'\''")) }
}

impl FieldProfile {
    fn add(&mut self, value: Value) {
        let Some(kind) = value.kind() else { return };
        self.kinds.insert(kind);
        self.filled += 1;
        if self.filled == 1 {
            self.example = value;
        }
    }

    /// The narrowest type that holds all its values.
    fn kind(&self) -> String {
        match self.kinds.iter().copied().collect::<Vec<_>>()[..] {
            [] => "missing".into(),
            [kind] => kind.to_string(),
            [Kind::Int, Kind::Float] => Kind::Float.to_string(),
            _ => Kind::Text.to_string(),
        }
    }
}
