//! The command line's part in: check.
