//! Where the items of one arena go when another takes them over.

/// The new id of each item, by its old one.
pub(crate) struct Moves(Vec<u32>);

impl Moves {
    /// Moves the items in use into the free places of another arena, so that merging again and again leaves no gaps.
    pub fn of<T>((items, free): (&mut Vec<T>, &mut Vec<u32>), (others, others_free): (Vec<T>, &[u32])) -> Self {
        let mut ids = vec![0; others.len()];
        others_free.iter().for_each(|&id| ids[id as usize] = u32::MAX);
        for (id, item) in ids.iter_mut().zip(others).filter(|(id, _)| **id == 0) {
            *id = free.pop().unwrap_or(items.len() as u32);
            match items.get_mut(*id as usize) {
                Some(place) => *place = item,
                None => items.push(item),
            }
        }
        Self(ids)
    }

    /// Follows an item. An id that stands for none stays so.
    pub fn apply(&self, id: &mut u32) {
        *id = self.0.get(*id as usize).copied().unwrap_or(u32::MAX);
    }

    /// The old and the new id of each item that moved.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().enumerate().filter(|(_, new)| **new != u32::MAX).map(|(old, &new)| (old, new as usize))
    }
}
