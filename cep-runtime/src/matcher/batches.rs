//! Takes a batch in chunks: conditions and keys are worked out by column, then events are taken in order.
//!
//! An event that may be refused ends its chunk and goes through `push`, so that both paths refuse alike.

use std::ops::Range;

use cep_core::{Batch, ColumnView, Time};

use super::Matcher;
use crate::{MatchError, Refusal, Sink, sink::Outlet, state::store::CHUNK};

/// Below this, working by column costs more than it saves.
const MIN_CHUNK: usize = 4;
/// A pattern that sees less than one event in so many tests them one by one.
const SPARSE: usize = 12;

const LONGEST_STRETCH: usize = 64;

/// The index wakes a pattern for one event at a time. One that has this many of [`BUSY_SPAN`] events goes by column.
const BUSY_EVENTS: u32 = 32;
const BUSY_SPAN: u64 = 96;

/// How many single events a node has taken, since how many events had come.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    taken: u32,
    since: u64,
}

impl Traffic {
    /// Counts one more, and says now and then that they come thick.
    fn is_high(&mut self, events: u64) -> bool {
        self.taken += 1;
        self.taken == BUSY_EVENTS
            && events - std::mem::replace(self, Self { taken: 0, since: events }).since <= BUSY_SPAN
    }
}

/// The routes of a batch's events.
struct Types<'a> {
    /// Empty if the events have no type.
    codes: &'a [u32],
    route_of_code: Vec<usize>,
    /// The nodes on any of those routes, in order, but for those of the index.
    nodes: Vec<usize>,
    is_indexed: bool,
    has_reserved: bool,
}

impl Types<'_> {
    #[inline]
    fn route(&self, index: usize) -> usize {
        self.codes.get(index).and_then(|&code| self.route_of_code.get(code as usize)).copied().unwrap_or(0)
    }
}

/// False only if the times are in order. It subtracts, since comparing whole words does not vectorise on every x86-64.
fn may_go_back(times: &[Time]) -> bool {
    let signs = times.iter().zip(&times[1..]).fold(0, |signs, (earlier, later)| {
        let (earlier, later) = (earlier.as_nanos(), later.as_nanos());
        signs | later.wrapping_sub(earlier) | (earlier ^ later)
    });
    signs < 0
}

impl Matcher {
    /// Takes a range of a batch's events.
    ///
    /// # Panics
    ///
    /// If the range is not within the batch.
    pub fn push_batch(&mut self, batch: &Batch, range: Range<usize>, sink: &mut dyn Sink) -> Result<(), Refusal> {
        let mut outlet = Outlet::new(sink);
        let types = (range.len() >= MIN_CHUNK).then(|| self.types_of(batch)).flatten();
        let mut index = range.start;
        while index < range.end {
            let chunk =
                types.as_ref().and_then(|types| Some((types, self.safe_chunk(batch, types, index..range.end)?)));
            let outcome = match chunk {
                Some((types, chunk)) => self.push_chunk(batch, types, chunk, &mut index, &mut outlet),
                None => {
                    index += 1;
                    self.push_to(batch.event(index - 1), &mut outlet)
                }
            };
            outcome.map_err(|error| Refusal { index: index - 1, error })?;
        }
        Ok(())
    }

    /// None if the type column is not plain text.
    fn types_of<'a>(&mut self, batch: &'a Batch) -> Option<Types<'a>> {
        let (codes, texts) = match batch.schema().type_index().map(|index| batch.columns()[index].view()) {
            None => (&[][..], &[][..]),
            Some(ColumnView::Texts { codes, texts }) => (codes, texts),
            Some(_) => return None,
        };
        let route_of_code: Vec<_> = texts.iter().map(|text| self.routes.find(Some(text))).collect();
        route_of_code.iter().for_each(|&route| self.routes.all[route].is_seen = true);
        self.routes.note_fields(batch.schema());
        let routes = || route_of_code.iter().chain([&0]).map(|&route| &self.routes.all[route]);
        let mut nodes: Vec<_> = routes().flat_map(|route| &route.unindexed).copied().collect();
        nodes.sort_unstable();
        nodes.dedup();
        let has_reserved = routes().any(|route| route.is_pattern);
        let is_indexed = routes().any(|route| route.is_indexed);
        Some(Types { codes, route_of_code, nodes, is_indexed, has_reserved })
    }

    /// The first events of a range, as far as none of them can be refused.
    fn safe_chunk(&mut self, batch: &Batch, types: &Types<'_>, range: Range<usize>) -> Option<Range<usize>> {
        let (start, clock) = (range.start, self.clock);
        let mut end = range.end.min(start + CHUNK);
        let mut nodes = types.nodes.iter().chain(&self.unfiltered);
        if self.full > 0
            || batch.times()[start] < clock
            || !nodes.all(|&node| self.nodes[node].operator.has_room_for(end - start, clock))
        {
            return None;
        }
        let times = &batch.times()[start..end];
        if may_go_back(times) {
            end = start + 1 + times.windows(2).take_while(|pair| pair[0] <= pair[1]).count();
        }
        if types.has_reserved {
            end = (start..end).find(|&index| self.routes.all[types.route(index)].is_pattern).unwrap_or(end);
        }
        end = self.singles.first_list(batch, start..self.first_suspect(batch, start..end));
        (end - start >= MIN_CHUNK).then_some(start..end)
    }

    /// The first event in a range that may be refused for what its fields hold, or the range's end.
    pub(super) fn first_suspect(&self, batch: &Batch, range: Range<usize>) -> usize {
        let end = self.expectations.first_misfit(batch, range.clone());
        self.validator.as_ref().map_or(end, |validator| validator.first_refused(batch, range.start..end))
    }

    /// Looks for the `by` fields of each type, which its first event nearly always has.
    fn note_keys(&mut self, batch: &Batch, types: &Types<'_>, chunk: Range<usize>) {
        if types.route_of_code.iter().any(|&route| self.routes.all[route].awaits_keys()) {
            for index in chunk {
                let route = &mut self.routes.all[types.route(index)];
                if route.awaits_keys() {
                    route.note_keys(batch.event(index));
                }
            }
        }
    }

    /// The nodes that see enough of a chunk to test it by column.
    fn dense_nodes(&self, types: &Types<'_>, chunk: &Range<usize>) -> Vec<usize> {
        let mut dense = types.nodes.clone();
        if dense.len() > 1 {
            let mut per_route = vec![0; self.routes.all.len()];
            chunk.clone().for_each(|index| per_route[types.route(index)] += 1);
            let mut per_node = vec![0; self.nodes.len()];
            for (route, count) in self.routes.all.iter().zip(per_route).filter(|(_, count)| *count > 0) {
                route.unindexed.iter().for_each(|&node| per_node[node] += count);
            }
            dense.retain(|&node| per_node[node] * SPARSE >= chunk.len());
        }
        dense.extend(self.unfiltered.iter().filter(|&&node| !self.nodes[node].is_indexed));
        dense.sort_unstable();
        dense.dedup();
        dense
    }

    /// Takes events from `index` on, leaving it just past the last one taken.
    fn push_chunk(
        &mut self,
        batch: &Batch,
        types: &Types<'_>,
        chunk: Range<usize>,
        index: &mut usize,
        outlet: &mut Outlet<'_>,
    ) -> Result<(), MatchError> {
        self.note_keys(batch, types, chunk.clone());
        let mut dense = self.dense_nodes(types, &chunk);
        dense.iter().for_each(|&node| self.prepare(node, batch, chunk.clone()));
        let sole = if let ([only], false) = (&dense[..], types.is_indexed) { Some(*only) } else { None };
        let mut outcome = Ok(());
        while *index < chunk.end && self.full == 0 && outlet.failure.is_none() && outcome.is_ok() {
            if types.is_indexed {
                // Room has not been checked for the nodes of the index, since most of them will not be woken.
                if self.refusing > 0 {
                    outcome = self.push_to(batch.event(*index), outlet);
                    *index += 1;
                    continue;
                }
                self.wake(types.route(*index), batch.event(*index));
                self.prepare_busy(batch, types.route(*index), *index..chunk.end, &mut dense);
            }
            self.pass_time(batch.times()[*index], outlet);
            let first = *index;
            let sole =
                sole.filter(|only| self.nodes[*only].is_prepared && self.unfiltered.iter().all(|node| node == only));
            *index = match sole.map(|only| (only, self.stretch_for(only, types, first..chunk.end))) {
                Some((only, stretch)) if !stretch.is_empty() => {
                    self.push_prepared(only, batch, stretch, self.next_deadline, outlet)
                }
                _ => self.push_to_targets(batch, first, types.route(first), outlet),
            };
            self.events += (*index - first) as u64;
            self.clock = batch.times()[*index - 1];
            self.feed_matches(outlet);
            if self.budget.is_exceeded() {
                break;
            }
        }
        for node in dense {
            self.nodes[node].operator.unpin();
            self.nodes[node].is_prepared = false;
        }
        self.keep_to_budget(outlet);
        outcome.and_then(|()| outlet.take_failure())
    }

    fn prepare(&mut self, node: usize, batch: &Batch, range: Range<usize>) {
        let row = self.next_row();
        self.nodes[node].operator.prepare(batch, range, row, self.clock);
        self.nodes[node].is_prepared = true;
    }

    /// Prepares the rest of a chunk for those targets of its first event that have become dense.
    fn prepare_busy(&mut self, batch: &Batch, route: usize, rest: Range<usize>, dense: &mut Vec<usize>) {
        self.for_targets(route, |matcher, index, _| {
            let node = &mut matcher.nodes[index];
            if !node.is_prepared
                && node.traffic.is_high(matcher.events)
                && rest.len() >= BUSY_EVENTS as usize
                && node.operator.has_room_for(rest.len(), matcher.clock)
            {
                matcher.prepare(index, batch, rest.clone());
                dense.push(index);
            }
        });
    }

    /// The first events of a range, as far as no node but one sees them.
    fn stretch_for(&self, only: usize, types: &Types<'_>, range: Range<usize>) -> Range<usize> {
        if types.nodes.iter().all(|&node| node == only) {
            return range;
        }
        // Bounded, so that a node that often stops early does not have the whole chunk scanned each time.
        let end = range.end.min(range.start + LONGEST_STRETCH);
        let concerns_others =
            |&index: &usize| self.routes.all[types.route(index)].unindexed.iter().any(|&node| node != only);
        range.start..(range.start..end).find(concerns_others).unwrap_or(end)
    }

    #[inline]
    fn push_prepared(
        &mut self,
        node: usize,
        batch: &Batch,
        range: Range<usize>,
        deadline: Time,
        outlet: &mut Outlet<'_>,
    ) -> usize {
        let (end, status) = self.nodes[node].operator.push_prepared(batch, range, deadline, outlet);
        self.note(node, status);
        end
    }

    fn push_to_targets(&mut self, batch: &Batch, index: usize, route: usize, outlet: &mut Outlet<'_>) -> usize {
        let row = self.next_row();
        self.for_targets(route, |matcher, node, _| {
            if matcher.nodes[node].is_prepared {
                matcher.push_prepared(node, batch, index..index + 1, Time::MAX, outlet);
            } else {
                let status = matcher.nodes[node].operator.push(batch.event(index), row, outlet);
                matcher.note(node, status);
            }
        });
        index + 1
    }
}
