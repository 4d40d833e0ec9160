//! Says whose timer fires next, in a time that grows only with the logarithm of the number of patterns.

use cep_core::Time;

const YIELDS: usize = 1 << (usize::BITS - 1);

/// A tournament tree of deadlines, each with its node. The leaves are its second half, and the winner is at 1.
#[derive(Clone, Debug, Default)]
pub(super) struct Deadlines(Vec<(Time, usize)>);

impl Deadlines {
    /// Each deadline comes with whether its node yields to the others at the same one.
    pub fn new(deadlines: impl ExactSizeIterator<Item = (Time, bool)>) -> Self {
        let leaves = deadlines.len();
        let mut tree = Self(vec![(Time::MAX, 0); 2 * leaves]);
        for (node, (deadline, yields)) in deadlines.enumerate() {
            tree.0[leaves + node].1 = node | (YIELDS * usize::from(yields));
            tree.set(node, deadline);
        }
        tree
    }

    pub fn set(&mut self, node: usize, deadline: Time) {
        let mut place = self.0.len() / 2 + node;
        self.0[place].0 = deadline;
        while place > 1 {
            self.0[place / 2] = self.0[place].min(self.0[place ^ 1]);
            place /= 2;
        }
    }

    /// The first deadline, or the end of time, and the first node that has it.
    pub fn first(&self) -> (Time, usize) {
        self.0.get(1).map_or((Time::MAX, 0), |&(deadline, node)| (deadline, node & !YIELDS))
    }
}
