//! The flags that bound memory and each pattern's state, and what is said when one is reached.

use std::{collections::BTreeMap, fmt};

use portent::Limits;

use crate::{Status, terminal};

/// Of the keys that a pattern sets aside, so many are named.
const NAMED_KEYS: usize = 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitArgs {
    /// The most memory for the state of all patterns together [default: 2G].
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<usize>,
    /// The most partial matches of a pattern.
    #[arg(long, value_name = "N")]
    max_partial_matches: Option<usize>,
    /// The most keys of a pattern that hold state.
    #[arg(long, value_name = "N")]
    max_keys: Option<usize>,
    /// The most events that a pattern remembers.
    #[arg(long, value_name = "N")]
    max_kept_events: Option<usize>,
    /// The most combinations tried under `select any` between two matches.
    #[arg(long, value_name = "N")]
    max_search_steps: Option<usize>,
    /// The most events that --max-delay holds back, for all patterns together.
    #[arg(long, value_name = "N")]
    max_held_events: Option<usize>,
    /// At a limit, drop the oldest state and go on.
    #[arg(long)]
    shed_oldest: bool,
}

impl LimitArgs {
    pub fn get(&self) -> Limits {
        let limits = Limits::default().shed_oldest(self.shed_oldest);
        let limits = self.max_memory.into_iter().fold(limits, Limits::max_memory);
        let limits = self.max_partial_matches.into_iter().fold(limits, Limits::max_partial_matches);
        let limits = self.max_keys.into_iter().fold(limits, Limits::max_keys);
        let limits = self.max_kept_events.into_iter().fold(limits, Limits::max_kept_events);
        let limits = self.max_held_events.into_iter().fold(limits, Limits::max_held_events);
        self.max_search_steps.into_iter().fold(limits, Limits::max_search_steps)
    }
}

/// A pattern has reached a limit. Ends the program with status 3.
#[derive(Debug)]
pub struct LimitReached(pub String);

impl fmt::Display for LimitReached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for LimitReached {}

/// Reports a limit as a finding, and passes on any other error.
pub fn finding_at_limit(error: anyhow::Error) -> anyhow::Result<Status> {
    if !error.is::<LimitReached>() {
        return Err(error);
    }
    terminal::error(format_args!("{}\nThe results are incomplete.", as_flags(&format!("{error:#}"))));
    Ok(Status::Finding)
}

pub fn parse_size(text: &str) -> Result<usize, &'static str> {
    let text = text.to_ascii_uppercase();
    let text = text.strip_suffix("IB").or_else(|| text.strip_suffix('B')).unwrap_or(&text);
    let units = [("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30), ("", 1)];
    let scale = |(suffix, unit): (&str, usize)| text.strip_suffix(suffix)?.parse::<usize>().ok()?.checked_mul(unit);
    units.into_iter().find_map(scale).ok_or("expected a size such as 500M or 2G")
}

/// How many keys each pattern has set aside.
#[derive(Default)]
pub struct SetAsideKeys(BTreeMap<String, usize>);

impl SetAsideKeys {
    /// Counts one, and passes the library's message on if it is among the first, and ever more rarely after that.
    pub fn tell(&mut self, pattern: &str, message: &str) {
        let count = self.0.entry(pattern.into()).or_default();
        *count += 1;
        if *count <= NAMED_KEYS {
            terminal::warn(as_flags(message));
        } else if (*count - NAMED_KEYS).is_power_of_two() {
            terminal::warn(format_args!("{} ({count} keys so far; not all are named)", as_flags(message)));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A message of the library, with the setting that it names spelled as its flag.
pub fn as_flags(message: &str) -> String {
    match message.rsplit_once("raise max_") {
        Some((before, setting)) => format!("{before}raise --max-{}", setting.replace('_', "-")),
        None => message.to_owned(),
    }
}
