//! Petri nets, and the verification of Portent patterns with them.
