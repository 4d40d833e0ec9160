//! Complex event processing.
