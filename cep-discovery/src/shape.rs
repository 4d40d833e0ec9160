//! Queries as the search holds them: a grid of cells, built up from items.

/// What a query asks of one attribute of one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum GridCell {
    /// An index into the search's constants.
    Constant(u32),
    /// A variable, named after the first event that holds it, so that equal queries are equal grids.
    Variable(u32),
    Any,
}

/// The smallest demand that a query can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueryItem {
    /// An event has a given value.
    Is { attribute: usize, event: usize, constant: u32 },
    /// Two events agree.
    Same { attribute: usize, first: usize, second: usize },
}

impl QueryItem {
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
pub(crate) struct QueryGrid {
    terms: Vec<GridCell>,
    width: usize,
    len: usize,
}

impl QueryGrid {
    pub fn blank(len: usize, width: usize) -> Self {
        Self { terms: vec![GridCell::Any; len * width], width, len }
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
    pub fn get(&self, event: usize, attribute: usize) -> GridCell {
        self.terms[event * self.width + attribute]
    }

    /// Overwrites one cell. If that touches a variable, only [`Self::tidy`] makes the shape valid again.
    #[inline]
    pub fn set(&mut self, event: usize, attribute: usize, term: GridCell) {
        self.terms[event * self.width + attribute] = term;
    }

    #[inline]
    pub fn event(&self, event: usize) -> &[GridCell] {
        &self.terms[event * self.width..][..self.width]
    }

    /// The cells that are not blank, as event, attribute and term, in reading order.
    pub fn filled(&self) -> impl DoubleEndedIterator<Item = (usize, usize, GridCell)> {
        let filled = self.terms.iter().enumerate().filter(|(_, term)| **term != GridCell::Any);
        filled.map(|(at, term)| (at / self.width, at % self.width, *term))
    }

    #[inline]
    pub fn is_blank(&self, event: usize) -> bool {
        self.event(event).iter().all(|term| *term == GridCell::Any)
    }

    /// Becomes a copy of `other` without allocating.
    pub fn assign(&mut self, other: &Self) {
        self.terms.clone_from(&other.terms);
        (self.width, self.len) = (other.width, other.len);
    }

    /// Whether adding `item` would change nothing.
    #[inline]
    pub fn implies(&self, item: QueryItem) -> bool {
        match item {
            QueryItem::Is { attribute, event, constant } => self.get(event, attribute) == GridCell::Constant(constant),
            QueryItem::Same { attribute, first, second } => {
                let term = self.get(first, attribute);
                term != GridCell::Any && term == self.get(second, attribute)
            }
        }
    }

    /// Adds a demand with all that follows from it; false if it would give a cell two constants.
    pub fn add(&mut self, item: QueryItem) -> bool {
        let (attribute, terms) = match item {
            QueryItem::Is { attribute, event, constant } => {
                (attribute, [self.class(event, attribute), GridCell::Constant(constant)])
            }
            QueryItem::Same { attribute, first, second } => {
                (attribute, [self.class(first, attribute), self.class(second, attribute)])
            }
        };
        if let [GridCell::Constant(a), GridCell::Constant(b)] = terms {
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
    fn class(&self, event: usize, attribute: usize) -> GridCell {
        match self.get(event, attribute) {
            GridCell::Any => GridCell::Variable(event as u32),
            term => term,
        }
    }

    /// Whether the cell is blank or the first of its variable: items on the variable's other cells add nothing new.
    pub fn is_open(&self, event: usize, attribute: usize) -> bool {
        self.class(event, attribute) == GridCell::Variable(event as u32)
    }

    /// A copy with a blank event put in at `event`.
    pub fn with_gap(&self, event: usize) -> Self {
        let shifted = |term: &GridCell| match *term {
            GridCell::Variable(first) if first as usize >= event => GridCell::Variable(first + 1),
            other => other,
        };
        let (before, after) = self.terms.split_at(event * self.width);
        let gap = std::iter::repeat_n(GridCell::Any, self.width);
        let terms = before.iter().copied().chain(gap).chain(after.iter().map(shifted)).collect();
        Self { terms, width: self.width, len: self.len + 1 }
    }

    /// The finished query: without variables that occur once or blank events, and with variables named by the rule.
    pub fn tidy(mut self) -> Self {
        for attribute in 0..self.width {
            for event in 0..self.len {
                let term = self.get(event, attribute);
                let is_alone = || (0..self.len).all(|other| other == event || self.get(other, attribute) != term);
                if matches!(term, GridCell::Variable(_)) && is_alone() {
                    self.set(event, attribute, GridCell::Any);
                }
            }
        }
        let kept: Vec<usize> = (0..self.len).filter(|&event| !self.is_blank(event)).collect();
        let mut tidy = Self::blank(kept.len(), self.width);
        for (place, &event) in kept.iter().enumerate() {
            for (attribute, &term) in self.event(event).iter().enumerate() {
                let first = || kept.iter().position(|&other| self.get(other, attribute) == term).unwrap_or(place);
                let is_variable = matches!(term, GridCell::Variable(_));
                tidy.set(place, attribute, if is_variable { GridCell::Variable(first() as u32) } else { term });
            }
        }
        tidy
    }

    /// The query that remains when only the cells that `keep` accepts are kept.
    pub fn project(&self, keep: impl Fn(usize, usize, GridCell) -> bool) -> Self {
        let mut kept = self.clone();
        for (event, attribute, term) in self.filled() {
            if !keep(event, attribute, term) {
                kept.set(event, attribute, GridCell::Any);
            }
        }
        kept.tidy()
    }
}
