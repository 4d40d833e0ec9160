//! The traversal: which query is expanded next.

use std::collections::VecDeque;

use crate::{
    Traversal,
    budget::{Budget, Lease, Searched},
    shape::QueryGrid,
};

/// The queries that wait to be expanded: a stack for depth first, a queue for breadth first.
pub(super) struct Agenda<'a> {
    traversal: Traversal,
    waiting: VecDeque<QueryGrid>,
    most_waiting: usize,
    memory: Lease<'a>,
}

impl<'a> Agenda<'a> {
    pub fn new(traversal: Traversal, budget: &'a Budget) -> Self {
        Self { traversal, waiting: VecDeque::new(), most_waiting: 0, memory: Lease::new(budget) }
    }

    pub fn push(&mut self, query: QueryGrid) -> Searched {
        if self.waiting.len() == self.most_waiting {
            self.most_waiting += 1;
            self.memory.grow(query.bytes())?;
        }
        self.waiting.push_back(query);
        Ok(())
    }

    pub fn pop(&mut self) -> Option<QueryGrid> {
        match self.traversal {
            Traversal::DepthFirst => self.waiting.pop_back(),
            Traversal::BreadthFirst => self.waiting.pop_front(),
        }
    }
}
