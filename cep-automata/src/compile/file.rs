//! Compiles a whole file: its declarations, then its `let`s and patterns in dependency order, then its assumptions.

use std::sync::Arc;

use cep_core::{
    Schema, Text,
    expr::{Access, Functions, Kinds},
};
use foldhash::{HashMap, HashSet};

use super::{
    Declaration, declarations,
    definitions::{Definitions, LetDefinition},
    glushkov::SizeLimits,
    order::{Mentions, dependency_order},
    resolver::{ExprContext, Resolver},
    rules::RulesContents,
    uses::InputUse,
};
use crate::{
    automaton::{Expectation, Pattern},
    syntax::{Body, Diagnostic, File, Name, Node, RulesError, Severity, Source},
};

struct FileCompiler<'a> {
    file: &'a File,
    limits: SizeLimits,
    definitions: Definitions,
    declarations: Vec<Declaration>,
    input_uses: Vec<(Option<Text>, InputUse)>,
    /// What patterns expect of the input of those that they are built on.
    upstream: Vec<(Text, Expectation)>,
    used_tables: Vec<Access>,
    used_lets: HashSet<Text>,
    /// The names that stand alone somewhere. A `let` among them is checked where it is mentioned.
    mentioned_lets: HashSet<&'a str>,
    diagnostics: Vec<Diagnostic>,
}

pub(super) fn compile(source: Source, functions: Functions, limits: SizeLimits) -> Result<RulesContents, RulesError> {
    let (file, lost_lets, diagnostics) = source.parse_leniently(&functions);
    let mut compiler = FileCompiler {
        file: &file,
        limits,
        definitions: Definitions { source, functions, ..Definitions::default() },
        declarations: Vec::new(),
        input_uses: Vec::new(),
        upstream: Vec::new(),
        used_tables: Vec::new(),
        used_lets: HashSet::default(),
        mentioned_lets: HashSet::default(),
        diagnostics,
    };
    // The name of a `let` that could not be read must not pass for an unknown field.
    let lost = lost_lets.into_iter().map(|name| (name, LetDefinition { value: None, reads_one_event: true }));
    compiler.definitions.lets.extend(lost);
    compiler.refuse_clashes();
    compiler.diagnostics.extend(compiler.definitions.add_variables(&file));
    let order = compiler.define();
    compiler.declare();
    let mut patterns: Vec<_> = order.into_iter().map(|it| compiler.pattern(&it.name, &it.body, false)).collect();
    let assumptions = (file.assumptions.iter().zip(1..))
        .map(|(body, number)| compiler.pattern(&Node::at(assumption_name(number), body.range.clone()), body, true))
        .collect();
    compiler.check_unused_lets();
    compiler.check_untyped_errors();
    compiler.check_tables();
    super::lists::expect_upstream(&mut patterns, std::mem::take(&mut compiler.upstream));
    let FileCompiler { definitions, declarations, input_uses, mut diagnostics, .. } = compiler;
    let contents =
        RulesContents { limits, definitions, declarations, patterns, assumptions, input_uses, ..Default::default() };
    // A pattern with a mistake is left out, and the tests that expect it would only repeat that.
    let is_sound = diagnostics.iter().all(|it| it.severity() != Severity::Error);
    let (tests, remarks) = super::test_cases::compile(if is_sound { file.tests } else { Vec::new() }, &contents);
    diagnostics.extend(remarks);
    let (mistakes, warnings): (Vec<_>, Vec<_>) =
        diagnostics.into_iter().partition(|it| it.severity() == Severity::Error);
    if !mistakes.is_empty() {
        return Err(RulesError::new(mistakes));
    }
    let warnings = RulesError::new(warnings).diagnostics().to_vec();
    Ok(RulesContents { warnings, tests: tests.into(), ..contents })
}

fn assumption_name(number: usize) -> Text {
    format!("assumption {number}").into()
}

impl<'a> FileCompiler<'a> {
    fn refuse(&mut self, name: &Name, message: String, help: &str) {
        self.diagnostics.push(self.definitions.source.error(name.range.clone(), message).with_help(help));
    }

    /// Refuses names that would mean two things.
    fn refuse_clashes(&mut self) {
        let file = self.file;
        let mut types = HashSet::default();
        for declaration in &file.declarations {
            if !types.insert(declarations::event_type(declaration)) {
                let untyped =
                    Node::at("event".into(), declaration.range.start..declaration.range.start + "event".len());
                let name = declaration.event_type.as_ref().unwrap_or(&untyped);
                self.refuse(
                    name,
                    format!("`{}` is declared twice", name.value),
                    "put all its fields in one declaration",
                );
            }
        }
        for name in file.patterns.iter().map(|pattern| &pattern.name) {
            if !self.definitions.patterns.insert(name.value.clone()) {
                self.refuse(name, format!("there are two patterns called `{}`", name.value), "rename one");
            } else if types.contains(&Some(name.value.clone())) {
                let help = "a pattern's name is the type of its matches, which the input may not use too";
                self.refuse(name, format!("`{}` is both a pattern and a declared type", name.value), help);
            } else if (1..=file.assumptions.len()).any(|number| assumption_name(number) == name.value) {
                self.refuse(name, format!("`{}` is what an assumption is called", name.value), "choose another name");
            }
        }
        let declared = file.declarations.iter().flat_map(|it| &it.fields).map(|field| field.name.as_str());
        let fields: HashSet<&str> = declared.chain(["time", Schema::TYPE]).collect();
        let mut lets = HashSet::default();
        let mut defined: Vec<_> = file.lets.iter().chain(&file.parameters).map(|it| (&it.name, true)).collect();
        defined.extend(file.tables.iter().map(|table| (&table.name, false)));
        defined.sort_by_key(|(name, _)| name.range.start);
        for (name, is_value) in defined {
            if !lets.insert(&name.value) {
                self.refuse(name, format!("`{}` is defined twice", name.value), "rename one");
            } else if is_value && fields.contains(name.as_str()) {
                self.refuse(name, format!("this would hide the field `{}`", name.value), "choose another name");
            }
        }
    }

    /// Fills the definitions in, refuses cycles, and gives the patterns in dependency order.
    fn define(&mut self) -> Vec<&'a crate::syntax::Pattern> {
        let File { lets, patterns, assumptions, declarations, .. } = self.file;
        // One graph holds both, `let`s first: a `let` can look back on a pattern.
        let names: Vec<&Name> = lets.iter().map(|it| &it.name).chain(patterns.iter().map(|it| &it.name)).collect();
        let bodies = patterns.iter().map(|it| &it.body).chain(assumptions.iter().map(|it| &it.value));
        let mentions: Vec<_> =
            lets.iter().map(|it| Mentions::of_expr(&it.value)).chain(bodies.map(Mentions::of_body)).collect();
        let nodes: HashMap<(bool, &str), usize> =
            names.iter().enumerate().rev().map(|(node, name)| ((node < lets.len(), name.as_str()), node)).collect();
        let needs = mentions[..names.len()].iter().map(|mentions| {
            let words = mentions.words.iter().map(|word| (true, word.as_str()));
            let types = mentions.types.iter().map(|name| (false, name.as_str()));
            words.chain(types).filter_map(|name| nodes.get(&name).copied()).collect()
        });
        let needs: Vec<Vec<usize>> = needs.collect();
        let (order, cycles) = dependency_order(&needs);
        self.mentioned_lets = mentions.iter().flat_map(|it| &it.words).map(|word| word.as_str()).collect();

        let in_cycle: HashSet<usize> = cycles.iter().flatten().copied().collect();
        let mut reads_others = vec![false; names.len()];
        for &node in order.iter().filter(|&&node| node < lets.len()) {
            reads_others[node] = mentions[node].other_events || needs[node].iter().any(|&need| reads_others[need]);
            let value = (!in_cycle.contains(&node)).then(|| lets[node].value.clone());
            let definition = LetDefinition { value, reads_one_event: !reads_others[node] };
            self.definitions.lets.insert(names[node].value.clone(), definition);
        }
        for cycle in cycles {
            let path: Vec<&str> = cycle.iter().chain(&cycle[..1]).map(|&node| names[node].as_str()).collect();
            let help = match cycle.iter().all(|&node| node < lets.len()) {
                true => "a `let` hides any field of its name, so give it a name of its own",
                false => "a pattern's name is the type of its matches; if an input type is meant, rename the pattern",
            };
            self.refuse(names[cycle[0]], format!("`{}` depends on itself: {}", path[0], path.join(" -> ")), help);
        }

        for declaration in declarations {
            let fields = declaration.fields.iter().map(|it| (it.name.value.clone(), Kinds::of(declarations::kind(it))));
            self.definitions.declared_types.extend(declarations::event_type(declaration));
            self.definitions.add_fields(declarations::event_type(declaration), fields.collect());
        }
        let Definitions { fields, patterns: pattern_names, .. } = &self.definitions;
        let is_known =
            |name: &&Name| pattern_names.contains(&name.value) || fields.contains_key(&Some(name.value.clone()));
        self.definitions.declares_all =
            fields.contains_key(&None) && mentions.iter().flat_map(|it| &it.types).all(is_known);
        order.into_iter().filter_map(|node| patterns.get(node.checked_sub(lets.len())?)).collect()
    }

    fn declare(&mut self) {
        let mut resolver = Resolver::new(&self.definitions, &self.definitions.source);
        for written in &self.file.declarations {
            self.declarations.push(resolver.declaration(written));
            for access in std::mem::take(&mut resolver.used_tables) {
                let message = format!("a declaration cannot read `{}`, which may change", access.name());
                resolver.refuse(&written.range, message, "use a `let` or a field");
            }
        }
        self.input_uses.extend(resolver.input_uses(&self.declarations, &[]).into_iter().map(|used| (None, used)));
        self.used_lets.extend(resolver.used_lets);
        self.diagnostics.extend(resolver.diagnostics);
        let classified = self.declarations.iter().filter(|it| it.fields.iter().any(|field| !field.cases().is_empty()));
        self.definitions.classified = classified.cloned().collect();
    }

    fn pattern(&mut self, name: &Name, body: &Body, is_assumption: bool) -> Arc<Pattern> {
        let mut resolver = Resolver::new(&self.definitions, &self.definitions.source);
        let compiled = resolver.pattern(name, body, is_assumption, &self.declarations, self.limits);
        if compiled.pattern.sees_input {
            let uses = resolver.input_uses(&self.declarations, &compiled.key_sources);
            self.input_uses.extend(uses.into_iter().map(|used| (Some(name.value.clone()), used)));
        }
        self.upstream.extend(resolver.upstream_expectations());
        self.used_lets.extend(resolver.used_lets);
        self.used_tables.extend(resolver.used_tables);
        self.diagnostics.extend(resolver.diagnostics);
        for (table, field) in resolver.single_cells {
            self.definitions.variables.expect_single(&table, field);
        }
        let event_type = Some(name.value.clone());
        if !is_assumption && !self.definitions.fields.contains_key(&event_type) {
            self.definitions.add_fields(event_type, compiled.match_fields);
            let lists = compiled.emitted_lists.into_iter().map(|(field, list)| ((name.value.clone(), field), list));
            self.definitions.emitted_lists.extend(lists);
            self.definitions.fixed_windows.extend(compiled.pattern.closes_early().then(|| name.value.clone()));
        }
        Arc::new(compiled.pattern)
    }

    /// Warns if only events with no type are uncertain, while the rules expect types.
    fn check_untyped_errors(&mut self) {
        let written = self.file.declarations.iter().zip(&self.declarations);
        let mut uncertain = written.filter(|(_, it)| it.fields.iter().any(|field| field.is_uncertain()));
        if let (Some((_, only)), None) = (uncertain.next(), uncertain.next())
            && only.event_type.is_none()
            && only.true_types().next().is_none()
            && let Some((_, used)) = self.input_uses.iter().find(|(_, used)| used.field.name == Schema::TYPE)
        {
            let mut resolver = Resolver::new(&self.definitions, &self.definitions.source);
            let message = "events with a type are exact: what `event { … }` declares is for those with none";
            resolver.warn(&used.range, message, "declare the errors for each type, as in `event Temp { … }`");
            self.diagnostics.extend(resolver.diagnostics);
        }
    }

    /// Notes which tables hold networks, and warns of those that nothing reads.
    fn check_tables(&mut self) {
        for name in self.file.tables.iter().map(|table| &table.name) {
            let mut uses = self.used_tables.iter().filter(|access| *access.name() == name.value).peekable();
            if uses.peek().is_none() {
                let message = format!("no pattern uses `{}`", name.value);
                self.diagnostics.push(self.definitions.source.warning(name.range.clone(), message));
            } else if uses.any(|access| matches!(access, Access::Networks(_))) {
                self.definitions.variables.expect_networks(name);
            }
        }
    }

    /// An unused `let` gets a warning, and the checks that need no pattern.
    fn check_unused_lets(&mut self) {
        let mut resolver = Resolver::new(&self.definitions, &self.definitions.source);
        resolver.setting = ExprContext { subject: vec![None], ..ExprContext::default() };
        for name in self
            .file
            .lets
            .iter()
            .chain(&self.file.parameters)
            .map(|it| &it.name)
            .filter(|name| !self.used_lets.contains(&name.value))
        {
            resolver.warn(&name.range, format!("no pattern uses `{}`", name.value), "");
            if self.definitions.lets[&name.value].reads_one_event && !self.mentioned_lets.contains(name.as_str()) {
                resolver.expand(name);
            }
        }
        self.diagnostics.extend(resolver.diagnostics);
    }
}
