//! `by`: the fields of a key, and those that are computed.

use std::ops::Range;

use cep_core::{
    Schema, Text, Value,
    expr::{Comparison, Expr, Field, Kinds, Op},
};

use super::{
    definitions::EventType,
    resolver::{ExprContext, Resolver, Typed},
};
use crate::syntax::{Body, KeyField, Name, Node};

#[derive(Default)]
pub(super) struct Key {
    pub fields: Vec<Field>,
    /// What each is, if any is computed.
    pub computed: Vec<Expr>,
    /// What each holds in a match.
    pub kinds: Vec<(Text, Kinds)>,
    /// The events' fields whose spelling can tell two keys apart.
    pub sources: Vec<Field>,
}

impl Resolver<'_> {
    /// The key of a pattern that names these types.
    pub fn key(&mut self, body: &Body, types: &[EventType]) -> Key {
        let mut key = Key::default();
        for (index, KeyField { name: written, value }) in body.by.iter().enumerate() {
            let (Node { value: name, range }, first_use) = (written, self.uses.len());
            if name == "time" {
                self.refuse(range, "`time` cannot be part of a key", "for events at one time, write `within 0s`");
            } else if name == Schema::TYPE && value.is_some() {
                self.refuse(range, "a match has a `type` of its own", "choose another name");
            } else if body.by[..index].iter().any(|earlier| earlier.name == *written) {
                self.refuse(range, format!("`{name}` is in the key twice"), "");
            }
            let setting = ExprContext {
                subject: types.to_vec(),
                one_event: Some("a key"),
                in_key: true,
                ..ExprContext::default()
            };
            let typed = match value {
                Some(value) => self.within(setting, |this| {
                    let mut typed = this.value(value);
                    this.require_single(&mut typed, "a key", &value.range);
                    typed
                }),
                None => self.key_field(written, types),
            };
            let may_be_text =
                self.uses[first_use..].iter().filter(|used| value.is_none() || used.kinds.overlaps(Kinds::TEXT));
            key.sources.extend(may_be_text.map(|used| used.field.clone()));
            key.fields.push(self.field(name));
            key.computed.push(typed.expr);
            key.kinds.push((name.clone(), typed.kinds));
        }
        if body.by.iter().all(|field| field.value.is_none())
            && key.computed.iter().all(|it| matches!(it, Expr::Field(_)))
        {
            key.computed.clear();
        }
        key
    }

    /// One that is not computed, which every type must have.
    fn key_field(&mut self, Node { value: name, range }: &Name, types: &[EventType]) -> Typed {
        let mut kinds = Kinds::NONE;
        if self.is_let(name, types) && self.definitions.lets[name].reads_one_event {
            self.refuse(
                range,
                format!("`by` takes fields, but `{name}` is a `let`"),
                format!("write `by {name} = {name}`"),
            );
        } else if name != "time" {
            for event_type in types {
                let mut typed = self.field_of(std::slice::from_ref(event_type), name, range);
                self.require_single(&mut typed, "a key", range);
                kinds = kinds | typed.kinds;
            }
        }
        let as_read = Expr::Field(self.field(name));
        Typed::new(
            self.likeliest_or(as_read, name, types, range),
            if kinds == Kinds::NONE { Kinds::ANY } else { kinds },
        )
    }

    /// A field in a computed key, where it is missing in the declared types that lack it.
    pub fn field_in_key(&mut self, types: &[EventType], name: &str, range: &Range<usize>) -> Typed {
        let definitions = self.definitions;
        let lacks = |event_type: &&EventType| {
            name != "time" && definitions.kinds_of(std::slice::from_ref(event_type), name) == Kinds::NONE
        };
        let (lacking, having): (Vec<_>, Vec<_>) = types.iter().partition(lacks);
        if having.is_empty() {
            self.warn(range, format!("no type of this pattern has `{name}`, so it is always missing"), "");
            return Typed::broken();
        }
        let typed = self.field_of(&Vec::from_iter(having.into_iter().cloned()), name, range);
        if lacking.iter().all(|event_type| event_type.is_none()) {
            return typed;
        }
        let type_field = Expr::Field(self.field(Schema::TYPE));
        let is = |name: &Text| Expr::compare(type_field.clone(), Comparison::Equal, Expr::Literal(name.clone().into()));
        let is_lacking = Expr::Apply(Op::Or, lacking.into_iter().flatten().map(is).collect());
        Typed { expr: self.if_else(is_lacking, Expr::Literal(Value::Missing), typed.expr.clone()), ..typed }
    }
}
