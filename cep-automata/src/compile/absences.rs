//! Tells leading, inner and trailing absences apart by where their marks ended up, and refuses the unclear ones.

use super::{form::Graph, resolver::Resolver, shape::WrittenAbsence};
use crate::automaton::{Absence, AbsenceSet, Place, Window};

impl Resolver<'_> {
    pub fn place_absences(
        &mut self,
        written: &[WrittenAbsence],
        graph: &Graph,
        window: Option<Window>,
    ) -> Vec<Absence> {
        fn marks(sets: impl Iterator<Item = AbsenceSet>) -> u64 {
            sets.fold(0, |all, set| all | set.0)
        }
        let on_starts = marks(graph.starts.iter().map(|link| link.absences));
        let on_links = marks(graph.positions.iter().flat_map(|position| &position.links).map(|link| link.absences));
        let on_exits = marks(graph.positions.iter().flat_map(|position| &position.exits).copied());
        let placed = written.iter().enumerate().map(|(index, absence)| {
            let place = self.place(absence, [on_starts, on_links, on_exits].map(|marks| marks >> index & 1 == 1));
            place.inspect(|&place| self.check_extent(absence, place, window));
            let duration = absence.duration.as_ref().map(|duration| duration.value);
            Absence { guard: absence.guard.clone(), place: place.unwrap_or(Place::Inner), duration }
        });
        placed.collect()
    }

    fn place(&mut self, absence: &WrittenAbsence, on_starts_links_exits: [bool; 3]) -> Option<Place> {
        let unsure = |side| {
            let message = format!("nothing is sure to be taken {side} this absence");
            (message, "give it a step on each side that is not optional, or write the cases out with `or`")
        };
        let (message, help) = match on_starts_links_exits {
            [true, false, false] => return Some(Place::Leading),
            [false, true, false] => return Some(Place::Inner),
            [false, false, true] => return Some(Place::Trailing),
            [false, false, false] => {
                let help = "every match has a way round it; put it before, between or after steps, with `then`";
                ("this absence would never rule a match out".to_owned(), help)
            }
            [true, true, false] => unsure("before"),
            [false, true, true] => unsure("after"),
            [true, _, true] => unsure("before or after"),
        };
        self.refuse(&absence.origin.range, message, help);
        None
    }

    /// Checks that it is clear how far an absence reaches.
    fn check_extent(&mut self, absence: &WrittenAbsence, place: Place, window: Option<Window>) {
        let range = &absence.origin.range;
        match (place, &absence.duration, window) {
            (Place::Inner, Some(duration), _) => {
                let help = "it lasts from the event before it to the event after it; remove `for`";
                self.refuse(&duration.range, "an absence between two steps cannot have `for`", help);
            }
            (Place::Trailing, None, None | Some(Window::Events(_))) => {
                let help = "say how long to wait, as in `for 5m`, or give the pattern a time window, as in `within 5m`";
                self.refuse(range, "this absence would never end", help);
            }
            (Place::Leading, None, Some(Window::Events(_))) => {
                let message = "a window that counts events does not say how far back this absence reaches";
                self.refuse(range, message, "say so, as in `for 5m`");
            }
            (Place::Leading, None, None) => {
                if let Some(read) = self.reads[absence.origin.reads.clone()].first() {
                    let message = "an absence that reaches back for ever cannot read a named step";
                    let help = "every event would have to be kept; limit it with `for` or `within`";
                    self.refuse(&read.range.clone(), message, help);
                }
            }
            _ => {}
        }
    }
}
