//! The command line's part in: adapt.
