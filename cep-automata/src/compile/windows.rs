//! What only windows have: `every`, `gap`, `window.start` and `window.end`.

use std::ops::Range;

use cep_core::{
    Span,
    expr::{Expr, Kinds},
    windowing::Zone,
};

use super::resolver::{Resolver, Typed};
use crate::{
    automaton::{Aggregate, Over, Windowing},
    syntax::{self, Name, Node},
};

/// The most windows that one event may be in, each of which gives a result.
const MAX_OVERLAP: i64 = 100_000;

impl Resolver<'_> {
    pub fn windowing(&mut self, written: &Node<syntax::Windowing>) -> Windowing {
        let (hop, length, zone) = match &written.value {
            syntax::Windowing::Gap(gap) => return Windowing::Sessions(*gap),
            syntax::Windowing::Every { hop, length, zone } => (*hop, *length, zone),
        };
        let every = Windowing::Every { hop, length: length.unwrap_or(hop) };
        let (message, help) = match zone.as_deref().map(Zone::named) {
            _ if hop == Span::ZERO || length == Some(Span::ZERO) => ("this must be longer than 0s".to_owned(), ""),
            None if length.unwrap_or(hop).as_nanos() / hop.as_nanos() > MAX_OVERLAP => (
                format!("each event would be in more than {MAX_OVERLAP} windows, which is the limit"),
                "for a value at each event, write a pattern with `trailing`",
            ),
            None => return every,
            Some(_) if hop != Span::from_days(1) || length.is_some() => {
                ("only `every 1d` takes a zone".to_owned(), "other windows are counted from the Unix epoch")
            }
            Some(Some(zone)) => return Windowing::Days(zone),
            Some(None) => ("this is not a time zone".to_owned(), "use a name such as \"Europe/Paris\""),
        };
        self.refuse(&written.range, message, help);
        every
    }

    /// `window.start` or `window.end`, if a path is one of those in a window's `having` or `emit`.
    pub fn window_bound(&mut self, path: &[Name], range: &Range<usize>) -> Option<Typed> {
        let [head, bound] = path else { return None };
        let aggregate = match (head.as_str(), bound.as_str()) {
            _ if !self.is_window || self.setting.one_event.is_some() => return None,
            ("window", "start") => Aggregate::First,
            ("window", "end") => Aggregate::Last,
            _ => return None,
        };
        if self.setting.aggregate.is_some() {
            self.refuse(range, "an aggregate reads each event before its window is known", "take the bound out of it");
            return Some(Typed::broken());
        }
        Some(self.slot(Over::Bounds, aggregate, Typed::new(Expr::Time, Kinds::TIME)))
    }
}
