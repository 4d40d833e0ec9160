//! Rules with some patterns added, replaced or removed.

use super::{Compiler, Rules, RulesError, unknown};
use crate::syntax::{FieldType, File, Source};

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

fn refusal(pattern: &str, message: String) -> RulesError {
    Source::new(Source::UNNAMED, pattern).error(0..pattern.len(), message).into()
}

impl Rules {
    /// These rules and all that `text` defines, which replaces anything of the same kind and name. Parameters and tables
    /// whose declarations stay keep their values.
    ///
    /// ```
    /// # use cep_automata::Rules;
    /// let rules = Rules::parse("let fast = speed > 30  pattern Spike { match event(fast) }")?;
    /// let rules = rules.with("pattern Sprint { match event(fast){3} }")?.without("Spike")?;
    /// assert!(rules.pattern_names().eq(["Sprint"]));
    /// assert!(rules.only(["Sprint"]).is_ok() && rules.only(["Spike"]).is_err());
    /// # Ok::<(), cep_automata::RulesError>(())
    /// ```
    pub fn with(&self, text: &str) -> Result<Self, RulesError> {
        let (mut file, newer) = (self.parsed(self.source())?, self.parsed(text)?);
        merge(&mut file.declarations, newer.declarations, |a, b| a.event_type == b.event_type);
        merge(&mut file.lets, newer.lets, |a, b| a.name == b.name);
        merge(&mut file.parameters, newer.parameters, |a, b| a.name == b.name);
        merge(&mut file.tables, newer.tables, |a, b| a.name == b.name);
        merge(&mut file.patterns, newer.patterns, |a, b| a.name == b.name);
        merge(&mut file.tests, newer.tests, |a, b| a.name == b.name);
        merge(&mut file.assumptions, newer.assumptions, |a, b| a == b);
        self.recompile(&file)
    }

    /// These rules without one pattern, which no other may be built on.
    pub fn without(&self, pattern: &str) -> Result<Self, RulesError> {
        self.check_has(pattern)?;
        if let Some(user) = self
            .patterns()
            .iter()
            .chain(self.assumptions())
            .find(|other| other.inputs.iter().any(|input| input == pattern))
        {
            return Err(refusal(
                pattern,
                format!("`{}` is built on this pattern; remove or replace that first", user.name),
            ));
        }
        let mut file = self.parsed(self.source())?;
        file.patterns.retain(|other| other.name.value != pattern);
        file.tests.retain(|test| test.expected.iter().all(|expected| expected.pattern != pattern));
        self.recompile(&file)
    }

    /// These rules with only the named patterns, and those that they are built on.
    ///
    /// # Errors
    ///
    /// If there is no pattern of one of the names.
    pub fn only<'a>(&self, patterns: impl IntoIterator<Item = &'a str>) -> Result<Self, RulesError> {
        let patterns = Vec::from_iter(patterns);
        patterns.iter().try_for_each(|pattern| self.check_has(pattern))?;
        Ok(self.subset(&patterns))
    }

    /// These rules on the readings as given: with no `error`, `bias`, `probability`, `confidence` or `network`, and
    /// `likeliest of` in the place of `one of`. Forecasts are made under these.
    ///
    /// ```
    /// # use cep_automata::Rules;
    /// let rules = Rules::parse("event T { v: float error normal(0, 1) }  pattern Hot { match T(v > 30)  confidence 0.5 }")?;
    /// assert!(rules.is_uncertain() && !rules.as_read().is_uncertain());
    /// # Ok::<(), cep_automata::RulesError>(())
    /// ```
    #[must_use]
    pub fn as_read(&self) -> Self {
        let without_uncertainty = || {
            let mut file = self.parsed(self.source())?;
            for field in file.declarations.iter_mut().flat_map(|declaration| &mut declaration.value.fields) {
                field.field_type.value = FieldType::Plain(super::declarations::kind(field));
                (field.error, field.biases, field.takes_likeliest) = (None, Vec::new(), field.classes.is_some());
            }
            file.patterns.iter_mut().for_each(|it| (it.body.confidence, it.body.network) = (None, None));
            file.tests.clear();
            self.recompile(&file)
        };
        if self.is_uncertain() {
            without_uncertainty().expect("rules compile without their uncertainty")
        } else {
            self.clone()
        }
    }

    fn check_has(&self, pattern: &str) -> Result<(), RulesError> {
        let known = self.pattern(pattern).map(drop);
        known.ok_or_else(|| refusal(pattern, unknown("pattern", pattern, self.pattern_names())))
    }

    fn parsed(&self, text: &str) -> Result<File, RulesError> {
        Source::new(Source::UNNAMED, text).parse_for(self.functions())
    }

    fn recompile(&self, file: &File) -> Result<Self, RulesError> {
        let compiler = Compiler { limits: self.0.limits, ..Compiler::new() }.functions(self.functions().clone());
        Ok(compiler.compile(file)?.inheriting(self))
    }
}
