//! Says whose timer fires next, in a time that grows only with the logarithm of the number of patterns.

use cep_core::Time;

/// A tournament tree of deadlines, each with its member. The leaves are its second half, and the winner is at 1.
#[derive(Clone, Debug, Default)]
pub(super) struct Deadlines(Vec<(Time, usize)>);

impl Deadlines {
    pub fn new(deadlines: impl ExactSizeIterator<Item = Time>) -> Self {
        let mut tree = Self(vec![(Time::MAX, 0); 2 * deadlines.len()]);
        deadlines.enumerate().for_each(|(member, deadline)| tree.set(member, deadline));
        tree
    }

    pub fn set(&mut self, member: usize, deadline: Time) {
        let mut node = self.0.len() / 2 + member;
        self.0[node] = (deadline, member);
        while node > 1 {
            self.0[node / 2] = self.0[node].min(self.0[node ^ 1]);
            node /= 2;
        }
    }

    /// The first deadline, or the end of time, and the first member that has it.
    pub fn first(&self) -> (Time, usize) {
        self.0.get(1).copied().unwrap_or((Time::MAX, 0))
    }
}
