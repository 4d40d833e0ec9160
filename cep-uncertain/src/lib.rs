//! Probabilities for Portent matches over uncertain events and rules.
