//! Compiles syntax trees to automata.

mod display;
