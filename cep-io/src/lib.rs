//! Reads events from files and pipes, and saves files safely.

mod reader;
mod save;

pub use reader::{ReadError, ReadOptions, Reader, read_text};
pub use save::{SaveError, save};
