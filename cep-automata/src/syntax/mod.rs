//! The pattern language as text and as a tree.
