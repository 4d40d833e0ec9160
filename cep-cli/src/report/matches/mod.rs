//! The report of a run: its matches over time, by pattern and key, and a few of them event by event.

mod pictures;
mod tally;

use std::{cmp::Reverse, fmt::Write};

use anyhow::Result;
use indicatif::HumanCount;
use portent::Statistics;

use self::tally::PatternTally;
#[cfg(feature = "embedded")]
pub use self::tally::in_words;
pub use self::tally::{Example, Tally};
use super::{
    axes::TimeAxis,
    page::{self, Page},
};
use crate::{markup::escape, terminal::counted};

/// The patterns with the most matches get a section each, and so many a lane in the overview.
const SECTIONS: usize = 20;
const LANES: usize = 40;
const SHOWN_KEYS: usize = 10;
const SHOWN_NAMES: usize = 100;
/// A longer table of events is folded away.
const OPEN_EVENTS: usize = 8;

/// `title` says what ran on what.
pub fn page(title: &str, tally: &Tally, events: u64, statistics: &[Statistics]) -> Result<Page> {
    let mut body = format!("<h1>Matches</h1>\n<p>{}</p>\n", escape(title));
    let mut patterns: Vec<_> = tally.patterns.iter().collect();
    patterns.sort_by_key(|(name, tally)| (Reverse(tally.all.total), *name));
    let silent: Vec<_> = statistics.iter().filter(|it| !tally.patterns.contains_key(it.pattern.as_str())).collect();
    let open = |it: &Statistics| it.pending + if it.way == Some(portent::Way::Window) { it.partial_matches } else { 0 };
    body += &page::measures([
        ("events", HumanCount(events).to_string()),
        ("matches", HumanCount(tally.all.total).to_string()),
        ("patterns matched", format!("{} of {}", patterns.len(), patterns.len() + silent.len())),
        ("undecided at the end", HumanCount(statistics.iter().map(open).sum::<usize>() as u64).to_string()),
    ]);
    if let (Some((first, _)), Some((last, _))) = (tally.all.bars().next(), tally.all.bars().next_back()) {
        let (axis, level) = (TimeAxis::new(first, last + tally.all.width()), tally.all.level);
        if patterns.len() > 1 {
            let lanes = patterns.iter().take(LANES).map(|(name, it)| (name.as_str(), it.all.at_level(level)));
            body += "<h2>All patterns</h2>\n";
            body += &(pictures::bars(&axis, &tally.all) + &pictures::strips(&axis, &lanes.collect::<Vec<_>>()));
        }
        for (name, tally) in patterns.iter().take(SECTIONS) {
            write_pattern(&mut body, name, tally, &axis, level)?;
        }
    }
    if patterns.len() > SECTIONS {
        let names = patterns[SECTIONS..].iter().map(|(name, it)| format!("{name} ({})", HumanCount(it.all.total)));
        writeln!(body, "<h2>Other patterns that matched</h2>\n<p>{}</p>", listed(names))?;
    }
    if !silent.is_empty() {
        let names = listed(silent.iter().map(|figures| figures.pattern.to_string()));
        writeln!(
            body,
            "<h2>No match</h2>\n<p>{names}</p>\n<p><code>portent why</code> says what each one missed.</p>"
        )?;
    }
    body += "<p><small>A match is counted at its end. A window shows only its first and its last event. Times are in UTC.</small></p>\n";
    Ok(Page { title: format!("Matches: {title}"), body })
}

fn listed(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().checked_sub(SHOWN_NAMES).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    escape(&names.take(SHOWN_NAMES).chain(more).collect::<Vec<_>>().join(", "))
}

fn write_pattern(body: &mut String, name: &str, tally: &PatternTally, axis: &TimeAxis, level: usize) -> Result<()> {
    let mut keys: Vec<_> = tally.keys.iter().filter(|(key, _)| !key.is_empty()).collect();
    keys.sort_by_key(|(key, histogram)| (Reverse(histogram.total), *key));
    let of_keys = match (tally.has_lost_keys, keys.len()) {
        (true, _) => ", of too many keys to count each exactly".into(),
        (false, 0) => String::new(),
        (false, count) => format!(" of {}", counted(count as u64, "key", "keys")),
    };
    writeln!(body, "<h2>{}</h2>\n<p>{}{of_keys}.</p>", escape(name), counted(tally.all.total, "match", "matches"))?;
    *body += &pictures::bars(axis, &tally.all.at_level(level));
    if keys.len() > SHOWN_KEYS && keys[0].1.total == 1 && !tally.has_lost_keys {
        *body += "<p>No key matched more than once.</p>\n";
    } else if !keys.is_empty() {
        let title =
            if keys.len() > SHOWN_KEYS || tally.has_lost_keys { "The keys with the most matches" } else { "By key" };
        let lanes: Vec<_> = keys.iter().take(SHOWN_KEYS).map(|(key, it)| (key.as_str(), it.at_level(level))).collect();
        write!(body, "<h3>{title}</h3>\n{}", pictures::strips(axis, &lanes))?;
    }
    let mut examples: Vec<_> = tally.examples.iter().collect();
    examples[1..].sort_by_key(|example| example.end);
    for (place, example) in examples.into_iter().enumerate() {
        write_example(body, if place == 0 { "The first match" } else { "Another match" }, example)?;
    }
    Ok(())
}

fn write_example(body: &mut String, title: &str, example: &Example) -> Result<()> {
    let Example { key, fields, events, left_out, .. } = example;
    writeln!(body, "<h3>{title}</h3>\n<p>{}</p>", escape(format!("{key} {fields}").trim()))?;
    if events.len() > 1 {
        *body += &pictures::timeline(example);
    }
    let (open, count) = (if events.len() > OPEN_EVENTS { "" } else { " open" }, (events.len() + left_out) as u64);
    let gap = if *left_out > 0 { format!(", without the {left_out} in the middle") } else { String::new() };
    writeln!(body, "<details{open}><summary>{}{gap}</summary>", counted(count, "event", "events"))?;
    *body += "<table>\n<tr><th class=\"number\">Row<th>Time<th>Step<th>Event\n";
    for event in events {
        let row = event.row.map(|row| row.to_string()).unwrap_or_default();
        let (time, steps, text) = (event.time, escape(&event.steps.join(" › ")), escape(&event.text));
        writeln!(
            body,
            "<tr><td class=\"number\">{row}<td style=\"white-space: nowrap\">{time}<td>{steps}<td><code>{text}</code>"
        )?;
    }
    Ok(writeln!(body, "</table></details>")?)
}
