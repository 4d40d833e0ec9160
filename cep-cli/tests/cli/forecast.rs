//! The command line's part in: forecast.
