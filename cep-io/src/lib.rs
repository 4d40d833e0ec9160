//! Readers and writers of event files for Portent.
