//! The integration tests of the language, the compiler and the matcher.

mod compile;
mod matcher;
