//! A query in the form that the matcher runs.

use std::ops::Range;

use crate::shape::{GridCell, QueryGrid};

/// Once an event is placed, the later event `target` must agree with it on `attribute`.
#[derive(Clone, Copy)]
pub(super) struct Agreement {
    pub attribute: usize,
    pub target: usize,
}

/// One event of a plan.
pub(super) struct CompiledEvent {
    /// The links of the variables that it binds.
    pub links: Range<usize>,
    /// Whether no variable of an earlier event is used here or later.
    pub starts_afresh: bool,
}

/// A compiled query. Compiling into an old one reuses its memory.
#[derive(Default)]
pub(crate) struct CompiledQuery {
    pub(super) steps: Vec<CompiledEvent>,
    pub(super) links: Vec<Agreement>,
    /// An event and one of the trace's filters that its position must pass.
    pub(super) filters: Vec<(usize, usize)>,
    /// The event of the plan that each event of the shape became.
    events: Vec<usize>,
}

impl CompiledQuery {
    /// Compiles `shape`. A blank event takes a position like any other if `keep_blanks`, and is left out otherwise.
    pub fn compile(&mut self, shape: &QueryGrid, keep_blanks: bool) {
        self.filters.clear();
        self.links.clear();
        self.steps.clear();
        self.events.clear();
        let mut len = 0;
        for event in 0..shape.len() {
            self.events.push(len);
            len += usize::from(keep_blanks || !shape.is_blank(event));
        }

        let mut bound_until = 0;
        for row in (0..shape.len()).filter(|&row| keep_blanks || !shape.is_blank(row)) {
            let event = self.events[row];
            let (first_link, starts_afresh) = (self.links.len(), bound_until <= event);
            for (attribute, &term) in shape.event(row).iter().enumerate() {
                match term {
                    GridCell::Any => {}
                    GridCell::Constant(constant) => self.filters.push((event, shape.width() + constant as usize)),
                    GridCell::Variable(first) => {
                        if first as usize != row {
                            continue;
                        }
                        self.filters.push((event, attribute));
                        for later in (row + 1..shape.len()).filter(|&later| shape.get(later, attribute) == term) {
                            self.links.push(Agreement { attribute, target: self.events[later] });
                            bound_until = bound_until.max(self.events[later] + 1);
                        }
                    }
                }
            }
            self.steps.push(CompiledEvent { links: first_link..self.links.len(), starts_afresh });
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// The event of the plan that stands for an event of the shape.
    #[inline]
    pub fn event(&self, row: usize) -> usize {
        self.events[row]
    }
}
