//! The rows of a forecast table: the pairs of state and context that have a forecast of their own.

use super::contexts::{ContextId, Contexts};

/// An index into [`StateContextPairs`].
pub(crate) type CellId = u32;

const ABSENT: CellId = CellId::MAX;

/// A set of pairs. Each backs off to the same state with a shorter context, and the last to [`StateContextPairs::ANY`].
#[derive(Debug)]
pub(crate) struct StateContextPairs {
    contexts: usize,
    /// By state and context.
    ids: Vec<CellId>,
    /// Each cell's state, context and the cell that it backs off to, which comes earlier.
    cells: Vec<(u32, ContextId, CellId)>,
}

impl StateContextPairs {
    /// The cell that stands for every state and context.
    pub const ANY: CellId = 0;

    pub fn new(states: usize, contexts: &Contexts) -> Self {
        Self { contexts: contexts.len(), ids: vec![ABSENT; states * contexts.len()], cells: vec![(0, 0, Self::ANY)] }
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// The cell of a pair, which is added if it is new.
    #[inline]
    pub fn insert(&mut self, state: u32, context: ContextId, contexts: &Contexts) -> CellId {
        match self.ids[state as usize * self.contexts + usize::from(context)] {
            ABSENT => self.add(state, context, contexts),
            id => id,
        }
    }

    fn add(&mut self, state: u32, context: ContextId, contexts: &Contexts) -> CellId {
        let parent = contexts.suffix(context).map_or(Self::ANY, |suffix| self.insert(state, suffix, contexts));
        let id = self.cells.len() as CellId;
        self.cells.push((state, context, parent));
        self.ids[state as usize * self.contexts + usize::from(context)] = id;
        id
    }

    pub fn pair(&self, cell: CellId) -> (u32, ContextId) {
        let (state, context, _) = self.cells[cell as usize];
        (state, context)
    }

    pub fn parent(&self, cell: usize) -> usize {
        self.cells[cell].2 as usize
    }

    /// The cell that serves each state and context: its own, or the nearest that it backs off to.
    pub fn directory(&self, contexts: &Contexts) -> Vec<CellId> {
        let mut ids = self.ids.clone();
        for of_state in ids.chunks_mut(self.contexts) {
            for context in 0..of_state.len() {
                if of_state[context] == ABSENT {
                    let suffix = contexts.suffix(context as ContextId);
                    of_state[context] = suffix.map_or(Self::ANY, |suffix| of_state[usize::from(suffix)]);
                }
            }
        }
        ids
    }
}
