//! The places where rules read fields, and what those imply that the input must hold.

use std::ops::Range;

use cep_core::{
    FieldKind, InputField, Kind, Schema,
    expr::{Field, Kinds},
};

use super::{
    Declaration,
    definitions::EventType,
    resolver::{FieldUse, Resolver},
};
use crate::automaton::Expectation;

/// The most characters of the rules that a reason quotes.
const QUOTED_LENGTH: usize = 60;

/// A field of the input as one place reads it.
#[derive(Clone, Debug)]
pub(super) struct InputUse {
    pub field: InputField,
    pub range: Range<usize>,
    /// Whether the rules also provide for an input without it.
    pub is_optional: bool,
}

impl Resolver<'_> {
    /// The uses so far that may read an input event, rather than the match of a pattern.
    pub fn input_uses(&self, declarations: &[Declaration], key: &[Field]) -> Vec<InputUse> {
        let uncertain = || {
            let fields = declarations.iter().flat_map(|it| it.fields.iter().map(|field| (&it.event_type, field)));
            fields.filter(|(_, field)| field.is_uncertain()).map(|(event_type, field)| (event_type, &field.name))
        };
        let mut uses = Vec::new();
        for used in self.uses.iter().filter(|used| self.reads_input(used)) {
            let (name, is_key) = (used.field.name.clone(), key.contains(&used.field));
            let field =
                InputField { name, is_key, is_joined: used.is_joined, kinds: self.field_kinds(used, declarations) };
            uses.push(InputUse { field, range: used.range.clone(), is_optional: has_classes(used, declarations) });
            // Only its type says which error or probability an event has, even to a step that names none.
            if uncertain().any(|(of, _)| of.is_some()) && uncertain().any(|(_, name)| *name == used.field.name) {
                let is_optional = declarations.iter().any(|it| it.event_type.is_none());
                let field = (Schema::TYPE, Some(Kind::Text)).into();
                uses.push(InputUse { field, range: used.range.clone(), is_optional });
            }
        }
        uses
    }

    /// What a use says of its field, in each type of input event that it may read.
    fn field_kinds(&self, used: &FieldUse, declarations: &[Declaration]) -> Vec<FieldKind> {
        if used.field.name == Schema::TYPE {
            return vec![FieldKind { event_type: None, kind: Kind::Text, is_declared: true }];
        }
        let entry =
            |event_type: &EventType, kind, is_declared| FieldKind { event_type: event_type.clone(), kind, is_declared };
        let mut kinds: Vec<_> = declared(used, declarations).map(|(of, kind)| entry(of, kind, true)).collect();
        // A doubtful use must make no row bad. Only numbers and text can do without, as they are read unasked.
        let implied = used.kinds.expected().filter(|kind| used.is_certain || !matches!(kind, Kind::Float | Kind::Text));
        // `until` reads any event, but a pattern that names its types asks nothing of the others.
        let is_wide = used.types == [None] && self.types.items.iter().any(Option::is_some);
        let types = if is_wide && !self.types.items.contains(&None) { &self.types.items } else { &used.types };
        for event_type in types.iter().filter(|it| !self.definitions.is_pattern(it)) {
            if kinds.iter().all(|known| known.event_type != *event_type) {
                kinds.extend(implied.map(|kind| entry(event_type, kind, false)));
            }
        }
        kinds
    }

    /// Whether a use surely reads an input event. `event(x > 1)` need not, if a pattern that is named emits `x`.
    pub fn reads_input(&self, used: &FieldUse) -> bool {
        let definitions = self.definitions;
        let is_emitted = || {
            let patterns = self.types.items.iter().filter(|event_type| definitions.is_pattern(event_type));
            let mut emitted = patterns.filter_map(|pattern| definitions.fields.get(pattern)).flatten();
            emitted.any(|(name, _)| *name == used.field.name)
        };
        used.types.iter().any(|event_type| match event_type {
            Some(_) => !definitions.is_pattern(event_type),
            None => !is_emitted(),
        })
    }

    /// What the pattern needs its fields to hold. Where uses contradict each other, it warns and expects nothing.
    pub fn expectations(&mut self, declarations: &[Declaration]) -> Vec<Expectation> {
        let (mut declared_ones, mut implied) = (Vec::<Expectation>::new(), Vec::<Expectation>::new());
        let mut disputed = Vec::new();
        let uses = std::mem::take(&mut self.uses);
        for used in uses.iter().filter(|used| used.field.name != Schema::TYPE) {
            let expectation = |event_type, kind, reason| Expectation {
                event_type,
                field: used.field.clone(),
                kind: Some(kind),
                reason,
            };
            let mut is_declared = false;
            for (event_type, kind) in declared(used, declarations) {
                is_declared |= used.types.contains(event_type);
                let declared = expectation(event_type.clone(), kind, format!("it is declared `{kind}`"));
                if !declared_ones.contains(&declared) {
                    declared_ones.push(declared);
                }
            }
            let is_implied = used.is_certain && !is_declared && self.reads_input(used);
            let Some(kind) = used.kinds.expected().filter(|_| is_implied) else { continue };
            match implied.iter().find(|known| known.field == used.field && known.event_type == used.types[0]) {
                None => implied.push(expectation(used.types[0].clone(), kind, self.reason(used))),
                Some(known) if known.kind.is_none_or(|known| agree(known, kind)) => {}
                Some(known) => {
                    let (here, elsewhere) = (Kinds::of(kind), known.kind.map_or(Kinds::ANY, Kinds::of));
                    let message = format!("`{}` is used as {here} here, and as {elsewhere} before", used.field.name);
                    self.warn(&used.reason, message, "values of different kinds are never equal, and have no order");
                    disputed.push((known.event_type.clone(), known.field.clone()));
                }
            }
        }
        self.uses = uses;
        implied.retain(|it| {
            !disputed.iter().any(|(event_type, field)| (event_type, field) == (&it.event_type, &it.field))
        });
        let all = [declared_ones, implied].concat();
        // One for every event must yield to what is known of a single type.
        let is_overruled = |wide: &Expectation| {
            let declared = declarations.iter().filter_map(|declaration| declaration.kind_of(&wide.field.name));
            let expected = all.iter().filter(|other| other.field == wide.field).filter_map(|other| other.kind);
            wide.event_type.is_none()
                && declared.chain(expected).any(|kind| Some(Kinds::of(kind)) != wide.kind.map(Kinds::of))
        };
        all.iter().filter(|expectation| !is_overruled(expectation)).cloned().chain(self.expected_singles()).collect()
    }

    fn reason(&self, used: &FieldUse) -> String {
        if used.reason == used.range {
            return "it is used as a condition".to_owned();
        }
        self.used_in(&used.reason)
    }

    /// ``it is used in `speed > 10` ``
    pub fn used_in(&self, range: &Range<usize>) -> String {
        let written = &self.definitions.source.text()[range.clone()];
        let quoted = written.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut quoted = quoted.collect::<Vec<_>>().join(" ");
        if let Some((cut, _)) = quoted.char_indices().nth(QUOTED_LENGTH) {
            quoted.replace_range(cut.., "…");
        }
        format!("it is used in `{quoted}`")
    }
}

/// Whether the probabilities of a field's values can stand in for the field. An event with a type must say which.
fn has_classes(used: &FieldUse, declarations: &[Declaration]) -> bool {
    let mut owners = declarations.iter().filter(|it| used.field.name != Schema::TYPE || it.event_type.is_none());
    owners.any(|it| it.lists_values_of(&used.field.name))
}

/// Whether one value can serve both uses: text can spell a time.
fn agree(a: Kind, b: Kind) -> bool {
    a == b || Kinds::of(a) | Kinds::of(b) == Kinds::TEXT | Kinds::TIME
}

/// The declarations that a use may read from, with the kind that each gives the field.
fn declared<'a>(used: &'a FieldUse, declarations: &'a [Declaration]) -> impl Iterator<Item = (&'a EventType, Kind)> {
    (declarations.iter().filter(|it| used.types.contains(&None) || used.types.contains(&it.event_type)))
        .filter_map(|declaration| Some((&declaration.event_type, declaration.kind_of(&used.field.name)?)))
}

/// Each field once, in the order first read, with all that its uses say.
pub(super) fn merged<'a>(uses: impl Iterator<Item = &'a InputUse>) -> Vec<InputField> {
    let mut names = crate::numbering::Numbering::default();
    let mut fields: Vec<InputField> = Vec::new();
    let mut said = foldhash::HashSet::default();
    for InputUse { field, .. } in uses {
        let index = names.number(&field.name);
        fields.resize_with(names.items.len(), || (&field.name, None).into());
        fields[index].is_key |= field.is_key;
        fields[index].is_joined |= field.is_joined;
        fields[index].kinds.extend(field.kinds.iter().filter(|kind| said.insert((index, *kind))).cloned());
    }
    fields
}
