//! The command line's part in: verify.
