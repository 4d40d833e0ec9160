//! The neighbours of a query in the order of strictness.
//!
//! Each function offers queries to `visit` until that returns true, and says whether it did.

use super::Vocabulary;
use crate::{
    budget::Searched,
    shape::{GridCell, QueryGrid, QueryItem},
};

pub(super) type Visit<'a> = dyn FnMut(QueryGrid) -> Searched<bool> + 'a;

fn offer(shape: &QueryGrid, items: impl IntoIterator<Item = QueryItem>, visit: &mut Visit) -> Searched<bool> {
    for item in items {
        let mut stricter = shape.clone();
        if stricter.add(item) && visit(stricter)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Each way to fill one cell from the vocabulary and the events `among`.
fn fill(
    shape: &QueryGrid,
    (event, attribute): (usize, usize),
    among: std::ops::Range<usize>,
    vocabulary: &Vocabulary,
    visit: &mut Visit,
) -> Searched<bool> {
    let partners = among.filter(|&other| other != event && shape.is_open(other, attribute));
    offer(shape, vocabulary.items(event, attribute, partners), visit)
}

/// Each way to give one cell a new variable, shared with a new event put in before it.
fn pair(shape: &QueryGrid, (event, attribute): (usize, usize), visit: &mut Visit) -> Searched<bool> {
    for gap in 0..=event {
        if offer(&shape.with_gap(gap), [QueryItem::Same { attribute, first: gap, second: event + 1 }], visit)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The one-step refinements of the same length.
pub(super) fn any_tighter(query: &QueryGrid, vocabulary: &Vocabulary, visit: &mut Visit) -> Searched<bool> {
    for event in 0..query.len() {
        for attribute in (0..query.width()).filter(|&attribute| query.is_open(event, attribute)) {
            if fill(query, (event, attribute), 0..event, vocabulary, visit)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The one-step refinements that add events.
pub(super) fn any_longer(
    query: &QueryGrid,
    vocabulary: &Vocabulary,
    max_length: usize,
    visit: &mut Visit,
) -> Searched<bool> {
    if query.len() >= max_length {
        return Ok(false);
    }
    for gap in 0..=query.len() {
        let longer = query.with_gap(gap);
        for attribute in 0..query.width() {
            let can_pair = vocabulary.variables[attribute] && longer.len() < max_length;
            if fill(&longer, (gap, attribute), 0..longer.len(), vocabulary, visit)?
                || (can_pair && pair(&longer, (gap, attribute), visit)?)
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The refinements whose canonical parent is `query`. A query's parent is what remains without its last filled
/// cell, so a walk from the empty query meets each query once.
pub(super) fn any_child(
    query: &QueryGrid,
    vocabulary: &Vocabulary,
    max_length: usize,
    visit: &mut Visit,
) -> Searched<bool> {
    let longer = query.with_gap(query.len());
    let after = query.filled().next_back().map_or(query.width(), |(_, attribute, _)| attribute + 1);
    for (shape, attributes) in [(query, after..query.width()), (&longer, 0..query.width())] {
        for attribute in attributes.filter(|_| shape.len() <= max_length) {
            let last = shape.len() - 1;
            let can_pair = vocabulary.variables[attribute] && shape.len() < max_length;
            if fill(shape, (last, attribute), 0..last, vocabulary, visit)?
                || (can_pair && pair(shape, (last, attribute), visit)?)
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The queries without one of the events.
pub(super) fn any_shorter(query: &QueryGrid, visit: &mut Visit) -> Searched<bool> {
    for dropped in 0..query.len() {
        if visit(query.project(|event, _, _| event != dropped))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The queries with one cell blanked.
pub(super) fn any_blanked(query: &QueryGrid, visit: &mut Visit) -> Searched<bool> {
    for (event, attribute, _) in query.filled() {
        if visit(query.project(|other, column, _| (other, column) != (event, attribute)))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The queries in which two or more cells leave their constant or variable for a new variable.
pub(super) fn any_split(query: &QueryGrid, vocabulary: &Vocabulary, visit: &mut Visit) -> Searched<bool> {
    for (event, attribute, term) in query.filled().filter(|&(_, attribute, _)| vocabulary.variables[attribute]) {
        let mut class: Vec<usize> = (0..query.len()).filter(|&other| query.get(other, attribute) == term).collect();
        if class[0] != event {
            continue;
        }
        // The halves of a variable are interchangeable, so its first cell may as well stay.
        if matches!(term, GridCell::Variable(_)) {
            class.remove(0);
        }
        // A binary counter over the class, which may have more cells than a word has bits.
        let mut leaves = vec![false; class.len()];
        while let Some(carry) = leaves.iter().position(|leaves| !leaves) {
            leaves[..carry].fill(false);
            leaves[carry] = true;
            let leaving: Vec<usize> =
                class.iter().zip(&leaves).filter(|(_, leaves)| **leaves).map(|(e, _)| *e).collect();
            if let [first, _, ..] = leaving[..] {
                let mut split = query.clone();
                leaving.iter().for_each(|&event| split.set(event, attribute, GridCell::Variable(first as u32)));
                if visit(split.tidy())? {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}
