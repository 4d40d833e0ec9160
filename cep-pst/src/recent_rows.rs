//! The feature rows of a key's last events. Boosted trees need only the last, but a suffix tree may be swapped in.

use serde::{Deserialize, Serialize};

use crate::{
    Method, Model, Settings,
    predictor::Input,
    suffix::{ContextId, ROOT},
};

const KEPT: usize = Settings::MAX_ORDER;

/// A ring, of which `held` rows are filled and the next goes to `cursor`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RecentRows {
    rows: Vec<f32>,
    minterms: [u32; KEPT],
    held: u8,
    cursor: u8,
}

impl RecentRows {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.held == 0
    }

    pub fn clear(&mut self) {
        (self.held, self.cursor) = (0, 0);
    }

    /// The row for the next event.
    #[inline]
    pub fn next(&mut self, minterm: u32, width: usize) -> &mut [f32] {
        let slot = usize::from(self.cursor);
        let place = slot * width..(slot + 1) * width;
        if self.rows.len() < place.end {
            self.rows.reserve_exact(place.end - self.rows.len());
            self.rows.resize(place.end, 0.0);
        }
        self.minterms[slot] = minterm;
        self.cursor = if slot + 1 == KEPT { 0 } else { self.cursor + 1 };
        self.held = (self.held + 1).min(KEPT as u8);
        &mut self.rows[place]
    }

    /// Reads them under a model that has not seen them.
    #[cold]
    pub fn context(&mut self, model: &Model, width: usize) -> ContextId {
        (self.held, self.cursor) = (self.held.min(KEPT as u8), self.cursor % KEPT as u8);
        let (mut context, read) = (ROOT, if model.method() == Method::Boosted { 0 } else { usize::from(self.held) });
        for slot in (1..=read).rev().map(|back| (usize::from(self.cursor) + KEPT - back) % KEPT) {
            let Some(mut row) = self.rows.get(slot * width..(slot + 1) * width).map(<[f32]>::to_vec) else { continue };
            model.read_labels(&mut row);
            model.predictor().predict(&mut context, Input { minterm: self.minterms[slot], state: 0, row: &row });
        }
        context
    }
}
