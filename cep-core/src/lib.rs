//! Events, time, expressions and saved files for Portent.
