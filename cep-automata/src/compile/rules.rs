//! A compiled rules file.

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, OnceLock},
};

use cep_core::{
    InputField, Schema, Text,
    expr::{Expr, Functions},
};
use foldhash::{HashMap, HashSet};

use super::{
    Compiler, Declaration,
    definitions::Definitions,
    glushkov::SizeLimits,
    resolver::{ExprContext, Resolver},
    uses::{self, InputUse},
};
use crate::automaton::{Over, SlotSource};
use crate::{
    automaton::Pattern,
    plan::Strategy,
    syntax::{Diagnostic, RulesError, Severity, Source},
};

/// Compiled patterns, ready to be matched, forecast or verified. Clones share them. The default is an empty file.
///
/// ```
/// # use cep_automata::Rules;
/// let rules = Rules::parse("pattern Spike { match event(speed > 30){3}  by vessel  select strict }")?;
/// assert!(rules.pattern_names().eq(["Spike"]));
///
/// let error = Rules::parse("event A { speed: float }  pattern P { match A(sped > 30) }").unwrap_err();
/// assert_eq!(error.diagnostics()[0].message(), "no field `sped`; did you mean `speed`?");
/// # Ok::<(), cep_automata::RulesError>(())
/// ```
#[derive(Clone, Default)]
pub struct Rules(pub(super) Arc<RulesContents>);

#[derive(Clone, Default)]
pub(super) struct RulesContents {
    /// The text of a subset. Diagnostics still point into the whole file.
    pub subset_text: Option<String>,
    pub limits: SizeLimits,
    pub definitions: Definitions,
    pub declarations: Vec<Declaration>,
    pub patterns: Vec<Arc<Pattern>>,
    /// The place of each, by its name.
    pub places: OnceLock<HashMap<Text, usize>>,
    pub assumptions: Vec<Arc<Pattern>>,
    /// Each with the pattern that reads it, unless a declaration does.
    pub input_uses: Vec<(Option<Text>, InputUse)>,
    pub warnings: Vec<Diagnostic>,
    pub tests: Arc<[crate::syntax::TestCase]>,
}

impl Rules {
    /// Compiles the text of a rules file. [`Compiler`] has the settings.
    ///
    /// # Errors
    ///
    /// All the mistakes that can be found.
    pub fn parse(text: &str) -> Result<Self, RulesError> {
        Compiler::new().parse(text)
    }

    /// Text that parses back to these rules.
    pub fn source(&self) -> &str {
        self.0.subset_text.as_deref().unwrap_or(self.0.definitions.source.text())
    }

    /// The names of the patterns, each after those that it is built on, and otherwise in the order written.
    pub fn pattern_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.patterns().iter().map(|pattern| pattern.name.as_str())
    }

    /// How the pattern with this name will run.
    pub fn strategy(&self, pattern: &str) -> Option<Strategy> {
        self.pattern(pattern).map(Strategy::of)
    }

    /// The patterns, each after those that it names, and otherwise in the order written.
    #[doc(hidden)]
    pub fn patterns(&self) -> &[Arc<Pattern>] {
        &self.0.patterns
    }

    /// The bodies of the `assume never` blocks, in the order written.
    #[doc(hidden)]
    pub fn assumptions(&self) -> &[Arc<Pattern>] {
        &self.0.assumptions
    }

    /// The pattern with this name.
    #[doc(hidden)]
    pub fn pattern(&self, name: &str) -> Option<&Arc<Pattern>> {
        let places = || self.patterns().iter().map(|pattern| pattern.name.clone()).zip(0..).collect();
        self.patterns().get(*self.0.places.get_or_init(places).get(name)?)
    }

    /// What is legal but probably not meant, in the order in which it stands.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }

    /// Warnings that others have found, each shown at the name of its pattern.
    #[doc(hidden)]
    pub fn warnings_at(&self, messages: &[(&str, String)]) -> Vec<Diagnostic> {
        let source = &self.0.definitions.source;
        let file = (!messages.is_empty()).then(|| source.parse_leniently(self.functions()).0);
        let names = file.iter().flat_map(|file| &file.patterns).map(|pattern| &pattern.name);
        let places: HashMap<_, _> = names.map(|name| (name.value.as_str(), name.range.clone())).collect();
        let shown =
            |(name, message): &(&str, String)| source.warning(places.get(name).cloned().unwrap_or(0..0), message);
        messages.iter().map(shown).collect()
    }

    /// The declared types of event.
    #[doc(hidden)]
    pub fn declarations(&self) -> &[Declaration] {
        &self.0.declarations
    }

    /// The functions that the host added.
    #[doc(hidden)]
    pub fn functions(&self) -> &Functions {
        &self.0.definitions.functions
    }

    /// Whether there is an error, a `probability` field, a `confidence` or a `network` anywhere.
    pub fn is_uncertain(&self) -> bool {
        let mut fields = self.declarations().iter().flat_map(|declaration| &declaration.fields);
        fields.any(|field| field.is_uncertain())
            || self.patterns().iter().any(|pattern| pattern.confidence.is_some() || pattern.network.is_some())
    }

    /// Every field of the input that the rules read, `type` too if they name one, for `ReadOptions::fields`.
    pub fn fields(&self) -> Vec<InputField> {
        uses::merged(self.0.input_uses.iter().map(|(_, used)| used))
    }

    /// Checks that an input with these fields, such as a CSV header, has all that the rules read.
    ///
    /// # Errors
    ///
    /// Each field that it lacks, shown where the rules read it.
    pub fn check_fields(&self, present: &[Text]) -> Result<(), RulesError> {
        let names: Vec<&str> = present.iter().map(Text::as_str).collect();
        let mut settled: HashSet<&str> = names.iter().copied().collect();
        let uses = self.0.input_uses.iter().map(|(_, used)| used).filter(|used| !used.is_optional);
        let mistakes = uses.filter(|used| settled.insert(&used.field.name)).map(|InputUse { field, range, .. }| {
            let message = match field.name.as_str() {
                Schema::TYPE => "this needs the events' types, but the input has no field `type`".to_owned(),
                name => super::unknown("field", name, names.iter().copied()),
            };
            let help = format!("the input has {}", super::listed(&names, "no field but its time"));
            self.0.definitions.source.error(range.clone(), message).with_help(help)
        });
        let mistakes: Vec<_> = mistakes.collect();
        if mistakes.is_empty() { Ok(()) } else { Err(RulesError::new(mistakes)) }
    }

    /// Compiles an expression about one event, which may use these rules' `let`s and functions.
    #[doc(hidden)]
    pub fn expression(&self, text: &str) -> Result<Expr, RulesError> {
        Ok(self.resolve(text, Some("this expression"))?.0)
    }

    /// The same for one that may read other events, with what its slots stand for.
    #[doc(hidden)]
    pub fn expression_with_slots(&self, text: &str) -> Result<(Expr, Vec<SlotSource>), RulesError> {
        self.resolve(text, None)
    }

    fn resolve(&self, text: &str, one_event: Option<&'static str>) -> Result<(Expr, Vec<SlotSource>), RulesError> {
        let source = Source::new("<expression>", text);
        let mut resolver = Resolver::new(&self.0.definitions, &source);
        // With no subject, any field will do: the input may have more than the rules declare.
        resolver.setting = ExprContext { one_event, ..ExprContext::default() };
        let typed = resolver.value(&source.parse_expression_for(self.functions())?);
        resolver.diagnostics.retain(|diagnostic| diagnostic.severity() == Severity::Error);
        if resolver.diagnostics.is_empty() {
            let mut slots = resolver.slots.items;
            for slot in &mut slots {
                slot.argument = super::found_by_name(&slot.argument);
                if let Over::Recent(guard, _) = &mut slot.over {
                    guard.condition = super::found_by_name(&guard.condition);
                }
            }
            Ok((super::found_by_name(&typed.expr), slots))
        } else {
            Err(RulesError::new(resolver.diagnostics))
        }
    }

    /// These rules with only the named patterns and assumptions, and the patterns that those are built on.
    /// Names that are not here select nothing, and the warnings stay behind.
    #[doc(hidden)]
    #[must_use]
    pub fn subset(&self, names: &[&str]) -> Self {
        let mut kept: HashSet<&str> = names.iter().copied().collect();
        for pattern in self.patterns().iter().chain(self.assumptions()).rev() {
            if kept.contains(pattern.name.as_str()) {
                kept.extend(pattern.inputs.iter().map(Text::as_str));
            }
        }
        let mut subset =
            RulesContents { warnings: Vec::new(), places: OnceLock::new(), ..RulesContents::clone(&self.0) };
        subset.patterns.retain(|pattern| kept.contains(pattern.name.as_str()));
        subset.assumptions.retain(|assumption| kept.contains(assumption.name.as_str()));
        subset.input_uses.retain(|(reader, _)| reader.as_deref().is_none_or(|name| kept.contains(name)));
        // The tree is many times the size of the text, so it is not kept.
        let (mut file, ..) = Source::new(Source::UNNAMED, self.source()).parse_leniently(self.functions());
        file.patterns.retain(|pattern| kept.contains(pattern.name.as_str()));
        let mut assumptions = self.assumptions().iter();
        file.assumptions.retain(|_| assumptions.next().is_some_and(|it| kept.contains(it.name.as_str())));
        (subset.tests, file.tests) = Default::default();
        subset.subset_text = Some(file.to_string());
        Self(Arc::new(subset))
    }
}

impl FromStr for Rules {
    type Err = RulesError;

    fn from_str(text: &str) -> Result<Self, RulesError> {
        Self::parse(text)
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.source())
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.patterns().iter().chain(self.assumptions()).map(|pattern| &pattern.name);
        f.debug_tuple("Rules").field(&names.collect::<Vec<_>>()).finish()
    }
}
