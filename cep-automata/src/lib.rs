//! Portent's pattern language, its automata and its matcher.
