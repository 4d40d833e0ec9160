//! Minterms, and the streaming DFA over them.
