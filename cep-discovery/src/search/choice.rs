//! Picks an algorithm from properties of the traces.
//!
//! Searching by trace meets a query once for each place where an anchor holds it, which is slow when values repeat
//! or short queries lie about in long traces. Searching by length meets every shortened form of a query, which is
//! slow when queries are long.

use super::{Problem, judge::Judge};
use crate::{
    Algorithm::{self, ByLength, ByTrace},
    budget::Searched,
    shape::{GridCell, QueryGrid, QueryItem},
};

/// Up to this length, a query's shortened forms are too few to matter.
const SHORT_QUERY: usize = 4;
/// From this length on, they are too many to list.
const LONG_QUERY: usize = 14;
/// Probing a longer trace would cost more than it could save.
const LONGEST_PROBED: usize = 2_000;
/// Each anchor is a search of its own.
const MOST_ANCHORS: usize = 3;
/// If a larger share of the pairs of events agree on an attribute, a query fits a trace in many places.
const MOST_AGREEMENT: f64 = 0.3;

/// The algorithm that should be fastest, and why.
pub(crate) fn choose(problem: &Problem) -> Searched<(Algorithm, String)> {
    let anchors = problem.anchors();
    let typical = anchors[anchors.len() / 2];
    let (events, limit) = (problem.index.trace_len(typical), problem.max_length);
    if limit <= SHORT_QUERY {
        return Ok((ByLength, format!("queries are short (at most {limit} events)")));
    }
    if events > LONGEST_PROBED {
        return Ok((ByLength, format!("even the short traces have {events} events")));
    }

    let top = problem.vocabulary.read(problem.index, problem.constants, typical).tidy();
    let (usable, spanned, agreement) = (top.len(), probe(problem, &top)?, agreement(&top));
    let span = format!("a first frequent query spans {spanned} of a short trace's {usable} usable events");
    let repeats = format!("{:.0}% of a short trace's pairs of events agree on an attribute", 100.0 * agreement);
    Ok(if spanned >= LONG_QUERY || (spanned == usable && problem.slack() == 0) {
        (ByTrace, span)
    } else if anchors.len() > MOST_ANCHORS {
        (ByLength, format!("a query may miss {} traces, so no few of them hold every query", problem.slack()))
    } else if agreement > MOST_AGREEMENT {
        (ByLength, repeats)
    } else if 3 * spanned < usable {
        (ByLength, span)
    } else {
        (ByTrace, format!("{span}, and only {repeats}"))
    })
}

/// The share of the pairs of events that agree on an attribute, averaged over the attributes in use.
fn agreement(top: &QueryGrid) -> f64 {
    let pairs = || (0..top.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let used = (0..top.width()).filter(|&attribute| top.filled().any(|(_, column, _)| column == attribute));
    let items =
        used.flat_map(|attribute| pairs().map(move |(first, second)| QueryItem::Same { attribute, first, second }));
    let (agreeing, all) =
        items.fold((0, 0), |(agreeing, all), item| (agreeing + usize::from(top.implies(item)), all + 1));
    agreeing as f64 / all.max(1) as f64
}

/// The length of a frequent query grown greedily inside `top`, from whichever end gives more.
fn probe(problem: &Problem, top: &QueryGrid) -> Searched<usize> {
    let mut judge = Judge::new(problem);
    if judge.is_frequent(top)? {
        return Ok(top.len());
    }
    let item = |(event, attribute, term)| match term {
        GridCell::Constant(constant) => Some(QueryItem::Is { attribute, event, constant }),
        _ => (0..event).rfind(|&earlier| top.get(earlier, attribute) == term).map(|first| QueryItem::Same {
            attribute,
            first,
            second: event,
        }),
    };
    let mut grow = |items: &mut dyn Iterator<Item = QueryItem>| {
        let (mut kept, mut len) = (QueryGrid::blank(top.len(), top.width()), 0);
        for item in items {
            let mut grown = kept.clone();
            grown.add(item);
            judge.matcher.pulse.spend(top.len())?;
            let query = grown.clone().tidy();
            if query.len() > len && judge.is_frequent(&query)? {
                (kept, len) = (grown, query.len());
            }
        }
        Ok(len)
    };
    Ok(grow(&mut top.filled().filter_map(item))?.max(grow(&mut top.filled().rev().filter_map(item))?))
}
