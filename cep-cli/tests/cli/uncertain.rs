//! The command line's part in: uncertain.
