//! The flags that bound each pattern's state.

use portent::Limits;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits, for each pattern")]
pub struct LimitArgs {
    /// The most partial matches.
    #[arg(long, value_name = "N")]
    max_partial_matches: Option<usize>,
    /// The most keys that hold state.
    #[arg(long, value_name = "N")]
    max_keys: Option<usize>,
    /// The most events that are remembered.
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
        let limits = self.max_partial_matches.into_iter().fold(limits, Limits::max_partial_matches);
        let limits = self.max_keys.into_iter().fold(limits, Limits::max_keys);
        let limits = self.max_kept_events.into_iter().fold(limits, Limits::max_kept_events);
        let limits = self.max_held_events.into_iter().fold(limits, Limits::max_held_events);
        self.max_search_steps.into_iter().fold(limits, Limits::max_search_steps)
    }
}

/// A message of the library, with the setting that it names spelled as its flag.
pub fn as_flags(message: &str) -> String {
    match message.rsplit_once("raise max_") {
        Some((before, setting)) => format!("{before}raise --max-{}", setting.replace('_', "-")),
        None => message.to_owned(),
    }
}
