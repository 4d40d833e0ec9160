//! Puts events in time order: an external merge sort for one input, and a merge for several.

mod merge;
mod part;
mod spill;

pub use self::{
    merge::{Merge, SortedInput},
    part::InputPart,
};
