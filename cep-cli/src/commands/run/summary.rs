//! The warnings and the closing line of a run.

use std::time::Duration;

use portent::{Engine, Statistics};

use crate::{
    Status,
    terminal::{self, counted},
};

pub fn print(engine: &Engine, statistics: &[Statistics], events: u64, elapsed: Duration, is_paused: bool) -> Status {
    if events > 0 {
        let unseen = engine.unseen();
        unseen.types.iter().for_each(|name| terminal::warn(format_args!("no event has the type `{name}`")));
        unseen.fields.iter().for_each(|name| terminal::warn(format_args!("no event has the field `{name}`")));
    }
    let mut status = Status::Done;
    for Statistics { pattern, shed, .. } in statistics.iter().filter(|figures| figures.shed > 0) {
        terminal::warn(format_args!(
            "pattern {pattern} shed {shed} partial matches or events, so matches may be missing"
        ));
        status = Status::Finding;
    }
    let matches = statistics.iter().fold(0, |sum: u128, figures| sum.saturating_add(figures.matches));
    let matches = matches.try_into().map_or_else(|_| format!("{matches} matches"), |n| counted(n, "match", "matches"));
    let pending = match statistics.iter().map(|figures| figures.pending).sum::<usize>() {
        0 => String::new(),
        pending if is_paused => format!(", {pending} pending"),
        pending => format!(", {pending} pending (--close-at-end decides them)"),
    };
    let since = if engine.restored().is_some() { " since the first run" } else { "" };
    let events = counted(events, "event", "events");
    terminal::summary(format_args!("{events} in {:.2} s: {matches}{since}{pending}", elapsed.as_secs_f64()));
    status
}
