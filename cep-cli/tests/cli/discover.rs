//! The command line's part in: discover.
