//! Loads rule files.
