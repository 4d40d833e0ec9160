//! Reads events from files and pipes, and saves files safely.

mod reader;
mod save;

pub use reader::{ReadError, ReadOptions, Reader};
pub use save::{SaveError, save};
