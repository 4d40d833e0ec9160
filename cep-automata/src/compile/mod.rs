//! Compiles syntax trees to automata.
