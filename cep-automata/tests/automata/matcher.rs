//! The matcher, as hosts use it.
