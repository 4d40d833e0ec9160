//! Rules with some patterns added, replaced or removed.

use super::{Compiler, Rules, RulesError, unknown};
use crate::syntax::{self, File, Source};

/// Adds items, each in the place of its namesake if there is one.
fn merge<T>(items: &mut Vec<T>, newer: Vec<T>, same_name: impl Fn(&T, &T) -> bool) {
    // Namesakes among the newer items both stay, for the compiler to refuse.
    let mut replaceable = vec![true; items.len()];
    for item in newer {
        match (0..replaceable.len()).find(|&index| replaceable[index] && same_name(&items[index], &item)) {
            Some(index) => (items[index], replaceable[index]) = (item, false),
            None => items.push(item),
        }
    }
}

impl Rules {
    /// These rules and all that `text` defines, which replaces any pattern, `let` or declaration of the same name.
    ///
    /// ```
    /// # use cep_automata::Rules;
    /// let rules = Rules::parse("let fast = speed > 30  pattern Spike { match event(fast) }")?;
    /// let rules = rules.with("pattern Sprint { match event(fast){3} }")?.without("Spike")?;
    /// assert!(rules.pattern_names().eq(["Sprint"]));
    /// # Ok::<(), cep_automata::RulesError>(())
    /// ```
    pub fn with(&self, text: &str) -> Result<Self, RulesError> {
        let (mut file, newer) = (syntax::parse(self.source())?, syntax::parse(text)?);
        merge(&mut file.declarations, newer.declarations, |a, b| a.event_type == b.event_type);
        merge(&mut file.lets, newer.lets, |a, b| a.name == b.name);
        merge(&mut file.patterns, newer.patterns, |a, b| a.name == b.name);
        merge(&mut file.assumptions, newer.assumptions, |a, b| a == b);
        self.recompile(&file)
    }

    /// These rules without one pattern, which no other may be built on.
    pub fn without(&self, pattern: &str) -> Result<Self, RulesError> {
        let refuse = |message| {
            Err(RulesError::new(vec![Source::new(Source::UNNAMED, pattern).error(0..pattern.len(), message)]))
        };
        if self.pattern(pattern).is_none() {
            return refuse(unknown("pattern", pattern, self.pattern_names()));
        }
        if let Some(user) = self
            .patterns()
            .iter()
            .chain(self.assumptions())
            .find(|other| other.inputs.iter().any(|input| input == pattern))
        {
            return refuse(format!("`{}` is built on this pattern; remove or replace that first", user.name));
        }
        let mut file = syntax::parse(self.source())?;
        file.patterns.retain(|other| other.name.value != pattern);
        self.recompile(&file)
    }

    fn recompile(&self, file: &File) -> Result<Self, RulesError> {
        Compiler { limits: self.0.limits, ..Compiler::new() }.functions(self.functions().clone()).compile(file)
    }
}
