//! Discovers Portent patterns from labelled history.
