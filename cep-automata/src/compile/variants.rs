//! Rules whose compiled patterns are changed, for showing what lies behind a match or its absence.

use std::sync::{Arc, OnceLock};

use cep_core::Text;
use foldhash::HashSet;

use super::{Rules, rules::RulesContents};
use crate::automaton::Pattern;

impl Rules {
    /// The same rules, in which a match that other patterns take brings its own events along, for
    /// `Match::taken`. That costs their memory for as long as such a pattern remembers the match.
    #[must_use]
    pub fn keeping_events(&self) -> Self {
        let all = self.patterns().iter().chain(self.assumptions());
        let taken: HashSet<&Text> = all.flat_map(|pattern| &pattern.inputs).collect();
        let mark = |pattern: &Arc<Pattern>| match taken.contains(&pattern.name) {
            true => Arc::new(Pattern { carries_events: true, ..Pattern::clone(pattern) }),
            false => Arc::clone(pattern),
        };
        let patterns = self.patterns().iter().map(mark).collect();
        Self(Arc::new(RulesContents { patterns, ..RulesContents::clone(&self.0) }))
    }

    /// The patterns with these names and those that they are built on, in running order.
    #[doc(hidden)]
    pub fn patterns_beneath<'a>(&'a self, names: impl IntoIterator<Item = &'a Text>) -> Vec<Arc<Pattern>> {
        let mut wanted: HashSet<&Text> = names.into_iter().collect();
        for pattern in self.patterns().iter().rev() {
            if wanted.contains(&pattern.name) {
                wanted.extend(&pattern.inputs);
            }
        }
        self.patterns().iter().filter(|pattern| wanted.contains(&pattern.name)).cloned().collect()
    }

    /// Rules that run these patterns, in this order, instead of their own and of their assumptions.
    /// Their [`source`](Self::source) stays as it was, so they are only for running.
    #[doc(hidden)]
    #[must_use]
    pub fn running(&self, patterns: Vec<Arc<Pattern>>) -> Self {
        let (places, assumptions, warnings) = (OnceLock::new(), Vec::new(), Vec::new());
        Self(Arc::new(RulesContents { patterns, places, assumptions, warnings, ..RulesContents::clone(&self.0) }))
    }
}
