//! What an operator keeps: its keys, and the events that it refers to.

mod bindings;
pub(crate) mod entry;
pub(crate) mod keys;
pub(crate) mod marks;
pub(crate) mod moves;
pub(crate) mod store;
