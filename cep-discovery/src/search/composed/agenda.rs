//! The strategy: which query is expanded next.

use std::collections::VecDeque;

use crate::{
    Strategy,
    budget::{Lease, Meter, Searched},
    shape::Shape,
};

/// The queries that wait to be expanded: a stack for depth first, a queue for breadth first.
pub(super) struct Agenda<'a> {
    strategy: Strategy,
    waiting: VecDeque<Shape>,
    most_waiting: usize,
    memory: Lease<'a>,
}

impl<'a> Agenda<'a> {
    pub fn new(strategy: Strategy, meter: &'a dyn Meter) -> Self {
        Self { strategy, waiting: VecDeque::new(), most_waiting: 0, memory: Lease::new(meter) }
    }

    pub fn push(&mut self, query: Shape) -> Searched {
        if self.waiting.len() == self.most_waiting {
            self.most_waiting += 1;
            self.memory.grow(query.bytes())?;
        }
        self.waiting.push_back(query);
        Ok(())
    }

    pub fn pop(&mut self) -> Option<Shape> {
        match self.strategy {
            Strategy::DepthFirst => self.waiting.pop_back(),
            Strategy::BreadthFirst => self.waiting.pop_front(),
        }
    }
}
