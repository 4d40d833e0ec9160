//! The warnings and the closing line of a run.

use std::time::Duration;

use portent::{Statistics, Unseen};

use crate::{
    Status,
    terminal::{self, counted},
};

/// What a run has done.
pub struct RunTotals<'a> {
    pub statistics: &'a [Statistics],
    pub unseen: &'a Unseen,
    pub events: u64,
    pub is_resumed: bool,
    pub is_paused: bool,
    pub is_uncertain: bool,
}

impl RunTotals<'_> {
    pub fn print(self, elapsed: Duration) -> Status {
        let Self { statistics, unseen, events, is_resumed, is_paused, is_uncertain } = self;
        if events > 0 {
            terminal::warn_of_unseen(unseen);
        }
        let mut status = Status::Done;
        for Statistics { pattern, shed, .. } in statistics.iter().filter(|figures| figures.shed > 0) {
            terminal::warn(format_args!(
                "pattern {pattern} dropped {shed} partial matches or events at a limit, so matches may be missing; \
                 under --shed-oldest an absence or a count may also have given false ones"
            ));
            status = Status::Finding;
        }
        let matches = statistics.iter().fold(0, |sum: u128, figures| sum.saturating_add(figures.matches));
        if matches == 0 && events > 0 && !statistics.is_empty() {
            terminal::note(match is_uncertain {
                true => "nothing matched; with `confidence 0`, a pattern shows every match that is possible",
                false => "nothing matched; `portent why` says how far each pattern got",
            });
        }
        let matches =
            matches.try_into().map_or_else(|_| format!("{matches} matches"), |n| counted(n, "match", "matches"));
        let pending = match statistics.iter().map(|figures| figures.pending).sum::<usize>() {
            0 => String::new(),
            pending if is_paused => format!(", {pending} pending"),
            pending => format!(", {pending} pending (--close-at-end decides them)"),
        };
        let is_open = |figures: &Statistics| figures.way == Some(portent::Way::Window) && figures.partial_matches > 0;
        let open = match statistics.iter().any(is_open) && !is_paused {
            true => ", and windows are still open (--close-at-end closes them)",
            false => "",
        };
        let throttled = match statistics.iter().map(|figures| figures.throttled).sum::<u64>() {
            0 => String::new(),
            throttled => format!(", {throttled} throttled"),
        };
        let since = if is_resumed { " since the first run" } else { "" };
        let events = counted(events, "event", "events");
        terminal::summary(format_args!(
            "{events} in {:.2} s: {matches}{since}{throttled}{pending}{open}",
            elapsed.as_secs_f64()
        ));
        status
    }
}
