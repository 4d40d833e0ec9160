//! Queries as the search holds them: a grid of cells, built up from items.

use crate::budget::{Pulse, Searched};

/// What a query asks of one attribute of one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Term {
    /// An index into the search's constants.
    Constant(u32),
    /// A variable, named after the first event that holds it, so that equal queries are equal grids.
    Variable(u32),
    Any,
}

/// The smallest demand that a query can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Item {
    /// An event has a given value.
    Is { attribute: usize, event: usize, constant: u32 },
    /// Two events agree.
    Same { attribute: usize, first: usize, second: usize },
}

impl Item {
    /// The events that it speaks of.
    pub fn events(self) -> [usize; 2] {
        match self {
            Self::Is { event, .. } => [event, event],
            Self::Same { first, second, .. } => [first, second],
        }
    }
}

/// Events by attributes. While one is being built, some events may be blank; a finished query has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Shape {
    terms: Vec<Term>,
    width: usize,
    len: usize,
}

impl Shape {
    pub fn blank(len: usize, width: usize) -> Self {
        Self { terms: vec![Term::Any; len * width], width, len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The memory that keeping it in a collection takes.
    pub fn bytes(&self) -> usize {
        2 * size_of::<Self>() + size_of_val(&self.terms[..])
    }

    #[inline]
    pub fn get(&self, event: usize, attribute: usize) -> Term {
        self.terms[event * self.width + attribute]
    }

    /// Overwrites one cell. If that touches a variable, only [`Self::tidy`] makes the shape valid again.
    #[inline]
    pub fn set(&mut self, event: usize, attribute: usize, term: Term) {
        self.terms[event * self.width + attribute] = term;
    }

    #[inline]
    pub fn event(&self, event: usize) -> &[Term] {
        &self.terms[event * self.width..][..self.width]
    }

    /// The cells that are not blank, as event, attribute and term, in reading order.
    pub fn filled(&self) -> impl DoubleEndedIterator<Item = (usize, usize, Term)> {
        let filled = self.terms.iter().enumerate().filter(|(_, term)| **term != Term::Any);
        filled.map(|(at, term)| (at / self.width, at % self.width, *term))
    }

    #[inline]
    pub fn is_blank(&self, event: usize) -> bool {
        self.event(event).iter().all(|term| *term == Term::Any)
    }

    /// Becomes a copy of `other` without allocating.
    pub fn assign(&mut self, other: &Self) {
        self.terms.clone_from(&other.terms);
        (self.width, self.len) = (other.width, other.len);
    }

    /// Whether adding `item` would change nothing.
    #[inline]
    pub fn implies(&self, item: Item) -> bool {
        match item {
            Item::Is { attribute, event, constant } => self.get(event, attribute) == Term::Constant(constant),
            Item::Same { attribute, first, second } => {
                let term = self.get(first, attribute);
                term != Term::Any && term == self.get(second, attribute)
            }
        }
    }

    /// Adds a demand with all that follows from it; false if it would give a cell two constants.
    pub fn add(&mut self, item: Item) -> bool {
        let (attribute, terms) = match item {
            Item::Is { attribute, event, constant } => {
                (attribute, [self.class(event, attribute), Term::Constant(constant)])
            }
            Item::Same { attribute, first, second } => {
                (attribute, [self.class(first, attribute), self.class(second, attribute)])
            }
        };
        if let [Term::Constant(a), Term::Constant(b)] = terms {
            return a == b;
        }
        // Constants sort before variables, and variables by their first event.
        let merged = terms[0].min(terms[1]);
        for event in 0..self.len {
            if terms.contains(&self.class(event, attribute)) {
                self.set(event, attribute, merged);
            }
        }
        true
    }

    /// A cell's term, with a blank read as a variable of its own.
    #[inline]
    fn class(&self, event: usize, attribute: usize) -> Term {
        match self.get(event, attribute) {
            Term::Any => Term::Variable(event as u32),
            term => term,
        }
    }

    /// Whether the cell is blank or the first of its variable: items on the variable's other cells add nothing new.
    pub fn is_open(&self, event: usize, attribute: usize) -> bool {
        self.class(event, attribute) == Term::Variable(event as u32)
    }

    /// A copy with a blank event put in at `event`.
    pub fn with_gap(&self, event: usize) -> Self {
        let shifted = |term: &Term| match *term {
            Term::Variable(first) if first as usize >= event => Term::Variable(first + 1),
            other => other,
        };
        let (before, after) = self.terms.split_at(event * self.width);
        let gap = std::iter::repeat_n(Term::Any, self.width);
        let terms = before.iter().copied().chain(gap).chain(after.iter().map(shifted)).collect();
        Self { terms, width: self.width, len: self.len + 1 }
    }

    /// The finished query: without variables that occur once or blank events, and with variables named by the rule.
    pub fn tidy(mut self) -> Self {
        for attribute in 0..self.width {
            for event in 0..self.len {
                let term = self.get(event, attribute);
                let is_alone = || (0..self.len).all(|other| other == event || self.get(other, attribute) != term);
                if matches!(term, Term::Variable(_)) && is_alone() {
                    self.set(event, attribute, Term::Any);
                }
            }
        }
        let kept: Vec<usize> = (0..self.len).filter(|&event| !self.is_blank(event)).collect();
        let mut tidy = Self::blank(kept.len(), self.width);
        for (place, &event) in kept.iter().enumerate() {
            for (attribute, &term) in self.event(event).iter().enumerate() {
                let first = || kept.iter().position(|&other| self.get(other, attribute) == term).unwrap_or(place);
                let is_variable = matches!(term, Term::Variable(_));
                tidy.set(place, attribute, if is_variable { Term::Variable(first() as u32) } else { term });
            }
        }
        tidy
    }

    /// The query that remains when only the cells that `keep` accepts are kept.
    pub fn project(&self, keep: impl Fn(usize, usize, Term) -> bool) -> Self {
        let mut kept = self.clone();
        for (event, attribute, term) in self.filled() {
            if !keep(event, attribute, term) {
                kept.set(event, attribute, Term::Any);
            }
        }
        kept.tidy()
    }

    /// Whether every trace that matches `stricter` matches this too: whether this matches `stricter` read as a trace.
    pub fn generalises(&self, stricter: &Self, pulse: &mut Pulse) -> Searched<bool> {
        let mut places: Vec<usize> = Vec::with_capacity(self.len);
        let mut place = 0;
        while places.len() < self.len {
            pulse.beat()?;
            let event = places.len();
            if place + (self.len - event) > stricter.len {
                let Some(earlier) = places.pop() else { return Ok(false) };
                place = earlier;
            } else {
                let fits = self.event(event).iter().enumerate().all(|(attribute, &term)| {
                    let there = stricter.get(place, attribute);
                    match term {
                        Term::Any => true,
                        Term::Constant(_) => there == term,
                        Term::Variable(first) => {
                            let bound = places.get(first as usize).map(|&at| stricter.get(at, attribute));
                            there != Term::Any && bound.is_none_or(|bound| bound == there)
                        }
                    }
                });
                if fits {
                    places.push(place);
                }
            }
            place += 1;
        }
        Ok(true)
    }
}
