//! Resolves the names in one pattern's expressions: fields, `let`s and types.
//!
//! Its methods for operators are in `operators`, and those for other events in `slots`. A mistake is noted
//! and stood in for by a value of unknown kind, so that one pass finds them all and none causes another.

use std::ops::Range;

use cep_core::{
    Schema, Text, Value,
    expr::{Access, Expr, Field, Kinds},
};
use foldhash::HashSet;

use super::{
    definitions::{Definitions, EventType},
    list_origin::ListOrigin,
};
use crate::{
    automaton::{Guard, NameId, Over, SlotSource},
    numbering::Numbering,
    syntax::{self, Diagnostic, Name, Severity, Source, Test, did_you_mean},
};

/// How many parts a pattern's expressions may have, and how deep they may nest, with their `let`s written out.
/// Each byte of the file allows one more part, so that a list that is written in full may have any length.
const MAX_PARTS: usize = 200_000;
const MAX_DEPTH: usize = 320;

/// A resolved expression and its static type.
#[derive(Clone)]
pub(super) struct Typed {
    pub expr: Expr,
    pub kinds: Kinds,
    /// The entries of [`Resolver::uses`] that learn from how this value is used.
    pub uses: Vec<usize>,
    /// Whether the value is computed from those fields by arithmetic, rather than being one of them.
    pub is_computed: bool,
    /// What may make it a list.
    pub list: ListOrigin,
}

impl Typed {
    pub fn new(expr: Expr, kinds: Kinds) -> Self {
        Self { expr, kinds, uses: Vec::new(), is_computed: false, list: ListOrigin::default() }
    }

    /// Stands in for an expression with a mistake.
    pub fn broken() -> Self {
        Self::new(Expr::Literal(Value::Missing), Kinds::ANY)
    }
}

/// Where an expression stands, which decides what it may read.
#[derive(Clone, Default)]
pub(super) struct ExprContext {
    /// The types that the event being tested may have.
    pub subject: Vec<EventType>,
    /// What it is part of, if that may read only the event being tested.
    pub one_event: Option<&'static str>,
    pub in_absence: bool,
    pub in_look_back: bool,
    pub in_key: bool,
    /// Inside an aggregate: the events that it runs over, once something has named them.
    pub aggregate: Option<Option<Over>>,
}

/// A place that reads a named step, or (without a name) `prev`.
pub(super) struct Read {
    pub name: Option<NameId>,
    pub range: Range<usize>,
}

/// One place that reads a field.
#[derive(Clone, Debug)]
pub(super) struct FieldUse {
    pub field: Field,
    /// The types that the event may have.
    pub types: Vec<EventType>,
    /// What the field may hold for this use to make sense.
    pub kinds: Kinds,
    /// Whether every event of those types must then hold that.
    pub is_certain: bool,
    /// Whether its condition picks among those types itself.
    pub is_for_some_types: bool,
    /// The expression that takes no list there, if there is one. That of a key is the field itself.
    pub single_for: Option<Range<usize>>,
    /// Whether it is one side of an equality between fields.
    pub is_joined: bool,
    pub range: Range<usize>,
    /// The expression that `kinds` follows from.
    pub reason: Range<usize>,
}

pub(super) struct Resolver<'a> {
    pub definitions: &'a Definitions,
    /// The text that the ranges of the expression at hand point into.
    pub source: &'a Source,
    pub setting: ExprContext,
    pub diagnostics: Vec<Diagnostic>,
    /// The names of steps, each with the types of the steps that bear it.
    pub names: Vec<(Text, Vec<EventType>)>,
    pub step_types: Vec<EventType>,
    pub fields: Numbering<Text>,
    pub slots: Numbering<SlotSource>,
    pub uses: Vec<FieldUse>,
    pub reads: Vec<Read>,
    /// The types of all steps, absences and look-backs.
    pub types: Numbering<EventType>,
    pub used_lets: HashSet<Text>,
    pub used_tables: Vec<Access>,
    /// The fields of tables that may be no lists, each after its table.
    pub single_cells: Vec<(Text, Text)>,
    pub is_window: bool,
    /// Whether some comparison so far may be of a list that no input event holds.
    pub compares_lists: bool,
    parts: usize,
    depth: usize,
}

impl<'a> Resolver<'a> {
    pub fn new(definitions: &'a Definitions, source: &'a Source) -> Self {
        Self {
            definitions,
            source,
            setting: ExprContext::default(),
            diagnostics: Vec::new(),
            names: Vec::new(),
            step_types: Vec::new(),
            fields: Numbering::default(),
            slots: Numbering::default(),
            uses: Vec::new(),
            reads: Vec::new(),
            types: Numbering::default(),
            used_lets: HashSet::default(),
            used_tables: Vec::new(),
            single_cells: Vec::new(),
            is_window: false,
            compares_lists: false,
            parts: 0,
            depth: 0,
        }
    }

    /// Notes a mistake; `help` may be empty.
    pub fn refuse(&mut self, range: &Range<usize>, message: impl Into<String>, help: impl Into<String>) {
        self.note(self.source.error(range.clone(), message), help.into());
    }

    pub fn warn(&mut self, range: &Range<usize>, message: impl Into<String>, help: impl Into<String>) {
        self.note(self.source.warning(range.clone(), message), help.into());
    }

    fn note(&mut self, diagnostic: Diagnostic, help: String) {
        self.diagnostics.push(if help.is_empty() { diagnostic } else { diagnostic.with_help(help) });
    }

    pub fn mistakes(&self) -> usize {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity() == Severity::Error).count()
    }

    /// Runs `work` in another setting.
    pub fn within<T>(&mut self, setting: ExprContext, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.setting, setting);
        let result = work(self);
        self.setting = outer;
        result
    }

    /// Resolves an expression, as long as writing out `let`s keeps it within bounds.
    pub fn value(&mut self, expr: &syntax::Expr) -> Typed {
        if self.depth == MAX_DEPTH {
            let message = format!("with any `let`s written out, this nests deeper than the limit of {MAX_DEPTH}");
            self.refuse(&expr.range, message, "");
            self.parts = usize::MAX;
        }
        if !self.spend(1, &expr.range) {
            return Typed::broken();
        }
        self.depth += 1;
        let typed = self.operator(expr);
        self.depth -= 1;
        typed
    }

    /// Counts parts towards [`MAX_PARTS`]; false once there are too many.
    pub fn spend(&mut self, parts: usize, range: &Range<usize>) -> bool {
        let limit = MAX_PARTS + self.definitions.source.text().len();
        let was_within = self.parts <= limit;
        self.parts = self.parts.saturating_add(parts);
        if was_within && self.parts > limit {
            let message = format!("with its `let`s and lists written out, this passes the limit of {MAX_PARTS} parts");
            self.refuse(range, message, "a function registered by the host can do the same in one call");
        }
        self.parts <= limit
    }

    /// Resolves a whole condition.
    pub fn condition(&mut self, condition: &syntax::Expr) -> Expr {
        let first_use = self.uses.len();
        let expr = self.truth_value(condition);
        // In `type = "A" and x > 1`, other types of event may hold something else in `x`.
        if self.uses[first_use..].iter().any(|field| field.field.name == Schema::TYPE) {
            for field in self.uses[first_use..].iter_mut().filter(|field| field.types.contains(&None)) {
                (field.is_certain, field.is_for_some_types) = (false, true);
            }
        }
        expr
    }

    /// Resolves a step, an absence or a look-back, in the present setting.
    pub fn guard(&mut self, test: &Test) -> Guard {
        let event_type = test.event_type.as_ref().map(|name| name.value.clone());
        self.types.number(&event_type);
        if let Some(name) = &test.event_type {
            self.use_field(Schema::TYPE, std::slice::from_ref(&event_type), &name.range);
            self.lint_type(name);
        }
        let setting = ExprContext { subject: vec![event_type.clone()], aggregate: None, ..self.setting.clone() };
        let condition = self.within(setting, |this| test.condition.as_ref().map(|it| this.condition(it)));
        let guard = Guard { event_type, condition: condition.unwrap_or(Expr::TRUE) };
        test.event_type.iter().fold(guard, |guard, name| self.on_likeliest_type(guard, &name.range))
    }

    /// Resolves a name that stands alone, or several joined by dots.
    pub fn path(&mut self, path: &[Name], range: &Range<usize>) -> Typed {
        let subject = self.setting.subject.clone();
        match path {
            [word] if self.is_let(word, &subject) => return self.expand(word),
            [head, field @ ..] if !field.is_empty() => {
                if let Some(name) = self.name_id(head) {
                    return self.step_field(name, field, range);
                } else if let Some(bound) = self.window_bound(path, range) {
                    return bound;
                } else if self.refuses_as_step(head, &joined(path)) {
                    return Typed::broken();
                }
            }
            _ => {}
        }
        if self.setting.aggregate.is_some() {
            self.refuse_in_aggregate(path, range);
            return Typed::broken();
        }
        if self.setting.in_key {
            return self.field_in_key(&subject, &joined(path), range);
        }
        self.field_of(&subject, &joined(path), range)
    }

    /// A `let` hides a field, except one that a pattern emits: that is often named for the `let` behind it.
    pub fn is_let(&self, word: &str, subject: &[EventType]) -> bool {
        let definitions = self.definitions;
        let is_emitted = || {
            subject.iter().all(|event_type| definitions.is_pattern(event_type))
                && definitions.fields_of(subject).is_some_and(|fields| fields.iter().any(|(name, _)| name == word))
        };
        definitions.lets.contains_key(word) && !is_emitted()
    }

    pub fn expand(&mut self, name: &Text) -> Typed {
        self.used_lets.insert(name.clone());
        let definitions = self.definitions;
        let Some(value) = &definitions.lets[name].value else {
            return self.variable(Access::Parameter(name.clone()), Vec::new());
        };
        let outer = std::mem::replace(&mut self.source, &definitions.source);
        let typed = self.value(value);
        self.source = outer;
        typed
    }

    pub fn name_id(&self, name: &str) -> Option<NameId> {
        self.names.iter().position(|(known, _)| known == name)
    }

    /// Whether the head of a dotted name looks so much like a slip for a step that it is refused.
    fn refuses_as_step(&mut self, head: &Name, whole: &str) -> bool {
        let subject = &self.setting.subject;
        if self.definitions.fields_of(subject).is_some() && self.definitions.kinds_of(subject, whole) != Kinds::NONE {
            return false;
        }
        let help = format!("for a field with a dot in its name, use back-quotes: `{whole}`");
        let no_step = format!("no step `{}`", head.value);
        if let Some(close) = did_you_mean(head, self.names.iter().map(|(name, _)| name.as_str())) {
            self.refuse(&head.range, format!("{no_step}; did you mean `{close}`?"), help);
        } else if self.step_types.contains(&Some(head.value.clone())) {
            let help =
                format!("name the step, as in `a: {}`, and write that name before the dot; or, {help}", head.value);
            self.refuse(&head.range, format!("`{}` is a type, not the name of a step", head.value), help);
        } else {
            if head.chars().count() == 1 && self.setting.aggregate.is_none() {
                self.warn(&head.range, format!("{no_step}, so this reads a field called `{whole}`"), help);
            }
            return false;
        }
        true
    }

    /// A field, or the time, of an event of one of these types.
    pub fn field_of(&mut self, types: &[EventType], name: &str, range: &Range<usize>) -> Typed {
        if name == "time" {
            return Typed::new(Expr::Time, Kinds::TIME);
        }
        let Some(index) = self.use_field(name, types, range) else { return Typed::broken() };
        let value = self.likeliest_or(Expr::Field(self.uses[index].field.clone()), name, types, range);
        Typed { uses: vec![index], list: self.list_origin(index), ..Typed::new(value, self.uses[index].kinds) }
    }

    /// Adds to [`Self::uses`], unless these types surely have no such field.
    pub fn use_field(&mut self, name: &str, types: &[EventType], range: &Range<usize>) -> Option<usize> {
        let kinds = self.definitions.kinds_of(types, name);
        if kinds == Kinds::NONE {
            self.refuse_field(name, types, range);
            return None;
        }
        let field = self.field(name);
        let (types, range) = (types.to_vec(), range.clone());
        self.uses.push(FieldUse {
            field,
            is_certain: types.len() == 1,
            is_joined: false,
            is_for_some_types: false,
            single_for: None,
            types,
            kinds,
            reason: range.clone(),
            range,
        });
        Some(self.uses.len() - 1)
    }

    pub fn field(&mut self, name: &str) -> Field {
        let name = Text::from(name);
        Field { index: self.fields.number(&name), name }
    }

    fn refuse_field(&mut self, name: &str, types: &[EventType], range: &Range<usize>) {
        let definitions = self.definitions;
        let mut fields: Vec<&str> = definitions.fields_of(types).iter().flatten().map(|(name, _)| &**name).collect();
        fields.dedup();
        let mut lets: Vec<&str> = definitions.lets.keys().map(Text::as_str).collect();
        lets.sort_unstable();
        let owner = if let [Some(only)] = types { format!("`{only}`") } else { "the event".to_owned() };
        let mut help = format!("{owner} has {}", super::listed(&fields, "no fields"));
        if types.iter().all(|event_type| definitions.is_pattern(event_type)) {
            help += "; a match has the fields of its pattern's `by` and `emit`";
        }
        let known = fields.iter().copied().chain(["time", Schema::TYPE]).chain(lets);
        self.refuse(range, super::unknown("field", name, known), help);
    }
}

/// The name of a field with dots in it.
pub(super) fn joined(path: &[Name]) -> String {
    path.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(".")
}
