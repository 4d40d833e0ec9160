//! The marking half of a sweep.

/// The ids of an arena that are in use, found by a sweep.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marks(Vec<bool>);

impl Marks {
    pub fn new(len: usize) -> Self {
        Self(vec![false; len])
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Makes room for one more id, which is unmarked.
    #[inline]
    pub fn add(&mut self) -> u32 {
        self.0.push(false);
        self.0.len() as u32 - 1
    }

    /// Marks an id, and says whether it was unmarked.
    #[inline]
    pub fn mark(&mut self, id: u32) -> bool {
        !std::mem::replace(&mut self.0[id as usize], true)
    }

    /// Lists the unmarked ids so that the lowest is reused first, which keeps writes sequential.
    pub fn list_free(&self, free: &mut Vec<u32>) {
        free.clear();
        free.resize(self.0.len() + 1, 0);
        let mut count = 0;
        // Marks are as good as random, so a branch here would mispredict.
        for (id, &marked) in self.0.iter().enumerate().rev() {
            free[count] = id as u32;
            count += usize::from(!marked);
        }
        free.truncate(count);
    }
}
