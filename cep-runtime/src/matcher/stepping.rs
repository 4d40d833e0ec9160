//! What it takes to run one pattern apart from those that feed it or that it feeds, and still in the same order.

use std::ops::Range;

use cep_core::{Batch, ColumnView, Event, EventRef, Time};
use serde::{Deserialize, Serialize};

use super::Matcher;
use crate::{MatchError, Sink, sink::Outlet};

/// What a pattern tells those that are built on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Feed {
    /// A match, as the event that stands for it.
    Match(Event),
    /// Matches with this event's fields may be missing, from its time up to this one.
    Loss(Event, Time),
}

impl Feed {
    /// When it is told.
    pub fn time(&self) -> Time {
        let (Self::Match(event) | Self::Loss(event, _)) = self;
        event.time()
    }
}

impl Matcher {
    /// The first event in a range of a batch that [`check`](Self::check) refuses.
    pub fn first_refused(&self, batch: &Batch, range: Range<usize>) -> Option<(usize, MatchError)> {
        let mut from = range.start;
        let is_reserved = |name: Option<&str>| self.routes.is_reserved(name);
        let may_be_reserved = batch.schema().type_index().is_some_and(|index| match batch.columns()[index].view() {
            ColumnView::Texts { texts, .. } => texts.iter().any(|text| is_reserved(Some(text))),
            _ => true,
        });
        while from < range.end {
            let reserved = || (from..range.end).find(|&index| is_reserved(batch.event(index).event_type()));
            let end = may_be_reserved.then(reserved).flatten().unwrap_or(range.end);
            let suspect = self.first_suspect(batch, from..end);
            if let Some(Err(error)) = (suspect < range.end).then(|| self.check(batch.event(suspect))) {
                return Some((suspect, error));
            }
            from = suspect + 1;
        }
        None
    }

    /// Whether other patterns take an event that this one refuses at a limit.
    pub fn concerns_others(&self, event: &Event, pattern: &str) -> bool {
        let route = &self.routes.all[self.routes.find(EventRef::from(event).event_type())];
        let mut others = self.nodes.iter().enumerate().filter(|(_, node)| node.pattern().name != pattern);
        others.any(|(index, node)| route.nodes.contains(&index) || node.may_need_all_events())
    }

    /// Takes what a pattern that runs elsewhere tells.
    pub fn push_feed(&mut self, feed: Feed, sink: &mut dyn Sink) -> Result<(), MatchError> {
        let mut outlet = Outlet::new(sink);
        self.pass_time(feed.time(), &mut outlet);
        match feed {
            Feed::Match(event) => outlet.derived.push(event.into()),
            Feed::Loss(event, until) => self.feed_loss(&event, until, &mut outlet),
        }
        self.feed_matches(&mut outlet);
        outlet.take_failure()
    }

    /// Its patterns' losses since the last call. None are kept before the first.
    pub fn take_losses(&mut self) -> Vec<Feed> {
        std::mem::take(self.losses.get_or_insert_default())
    }

    /// How many timers its first pattern has set. They are numbered from zero.
    pub fn timers_set(&self) -> u64 {
        self.nodes.first().map_or(0, |node| node.operator.timer_numbers().0)
    }

    /// The deadline and the number of the timer of its first pattern that fires next.
    pub fn next_timer(&self) -> Option<(Time, u64)> {
        self.nodes.first()?.operator.timer_numbers().1
    }

    /// Fires that timer alone.
    pub fn fire_next_timer(&mut self, sink: &mut dyn Sink) -> Result<(), MatchError> {
        let Some((deadline, _)) = self.next_timer() else { return Ok(()) };
        let mut outlet = Outlet::new(sink);
        self.fire(0, deadline, &mut outlet);
        outlet.take_failure()
    }
}
