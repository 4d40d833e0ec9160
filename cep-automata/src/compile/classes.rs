//! Fields with a probability for each value: `one of (…)`, which is uncertain, and `likeliest of (…)`, which is exact.

use std::ops::Range;

use cep_core::{
    Event, Kind, Schema, Text, Value,
    expr::{Builtin, Comparison, Expr, Functions, Kinds, Op},
};

use super::{
    Declaration, DeclaredField, declarations,
    definitions::{Definitions, EventType},
    resolver::{Resolver, Typed},
};
use crate::{
    automaton::Guard,
    probabilities,
    syntax::{self, FieldDeclaration, FieldType, did_you_mean},
};

impl DeclaredField {
    /// The values that either kind of declaration lists, each with its probability.
    pub(super) fn cases(&self) -> &[(Expr, Expr)] {
        if self.classes.is_empty() { &self.likeliest } else { &self.classes }
    }
}

impl Declaration {
    /// The types that a `type` of either kind gives its events.
    pub fn listed_types(&self) -> impl Iterator<Item = &Text> {
        let cases = self.fields.iter().filter(|field| field.name == Schema::TYPE).flat_map(DeclaredField::cases);
        cases.filter_map(|(value, _)| if let Expr::Literal(Value::Text(name)) = value { Some(name) } else { None })
    }

    /// Whether the input need not hold a field, as the probabilities of its values stand in for it.
    pub fn lists_values_of(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.name == name && !field.cases().is_empty())
    }

    /// Whether it may be about an event that a step of this type accepts.
    fn covers(&self, event_type: &EventType) -> bool {
        let is_listed = |name| self.listed_types().any(|listed| listed == name);
        event_type.as_ref().is_none_or(|name| self.event_type.as_ref() == Some(name) || is_listed(name))
    }
}

impl Definitions {
    /// The field of this name in each declaration that may be about an event of one of these types.
    fn declared_as<'a>(&'a self, name: &str, types: &[EventType]) -> Vec<(&'a Declaration, &'a DeclaredField)> {
        let owners = self.classified.iter().filter(|owner| types.iter().any(|it| owner.covers(it)));
        owners.filter_map(|owner| Some((owner, owner.fields.iter().find(|field| field.name == name)?))).collect()
    }
}

impl Resolver<'_> {
    /// The values and probabilities that a declaration lists.
    pub fn classes(&mut self, field: &FieldDeclaration, owner: &syntax::Declaration) -> Vec<(Expr, Expr)> {
        let Some(classes) = &field.classes else { return Vec::new() };
        let (mistakes, first_use) = (self.mistakes(), self.uses.len());
        let has_error = field.error.is_some() || !field.biases.is_empty();
        if has_error || field.field_type.value == FieldType::Probability || field.name.value == "time" {
            let message = format!("`{}` is not for a `probability`, the time, or a field with an error", field.words());
            self.refuse(&classes.range, message, "");
        }
        let mut resolve = |written: &syntax::Expr, kinds, needs| {
            let mut typed = self.value(written);
            self.require(&mut typed, kinds, needs, &written.range, &written.range);
            super::found_by_name(&typed.expr)
        };
        let resolved = classes.iter().map(|(value, chance)| {
            let value = resolve(value, Kinds::of(declarations::kind(field)), "a value of this field must be");
            (value, resolve(chance, Kinds::NUMBER, "a probability must be"))
        });
        let resolved: Vec<_> = resolved.collect();
        for ((written, _), (value, _)) in classes.iter().zip(&resolved).filter(|_| field.name.value == Schema::TYPE) {
            match value {
                Expr::Literal(Value::Text(name)) if self.definitions.patterns.contains(name) => {
                    self.refuse(&written.range, format!("`{name}` is a pattern, so no input event has that type"), "");
                }
                Expr::Literal(_) => {}
                _ => self.refuse(&written.range, "a type must be fixed text in double quotes", ""),
            }
        }
        if field.takes_likeliest {
            let is_uncertain = |name| owner.fields.iter().any(|it| it.name.value == name && it.has_doubtful_value());
            if let Some(used) = self.uses[first_use..].iter().find(|used| is_uncertain(used.field.name.as_str())) {
                self.refuse(&used.range.clone(), "`likeliest of` cannot read an uncertain field", "use `one of`");
            }
        } else if self.mistakes() == mistakes
            && resolved.iter().all(|(_, chance)| chance.constant().is_some())
            && let Err(cause) = probabilities::of_classes(&resolved, &Event::default())
        {
            self.refuse(&classes.range, cause, "");
        }
        self.with_missing_as_zero(resolved)
    }

    /// A missing probability is 0 also where another reads it, as in `1 - cat - dog`, unless all are missing.
    fn with_missing_as_zero(&self, cases: Vec<(Expr, Expr)>) -> Vec<(Expr, Expr)> {
        let coalesce = |operands: Vec<Expr>| {
            let function = self.definitions.functions.builtin(Builtin::Coalesce, &operands);
            function.map_or(Expr::Literal(Value::Missing), |it| Expr::Apply(Op::Call(it), operands.into()))
        };
        let varying: Vec<_> = cases.iter().map(|(_, chance)| chance).filter(|it| it.constant().is_none()).collect();
        let reads_others = |chance: &Expr| chance.contains(|part| part != chance && varying.contains(&part));
        let plain: Vec<_> = cases.iter().map(|(_, chance)| chance).filter(|it| !reads_others(it)).cloned().collect();
        let completed = |chance: &Expr| {
            let or_zero = |part: &Expr| coalesce(vec![part.clone(), Expr::Literal(0.0.into())]);
            let is_given = |part: &Expr| plain.contains(part) && varying.contains(&part);
            let complete = chance.rewritten(&mut |part| is_given(part).then(|| or_zero(part)));
            let are_all_missing = Expr::Apply(Op::IsMissing, [coalesce(plain.clone())].into());
            self.if_else(are_all_missing, Expr::Literal(Value::Missing), complete)
        };
        let each =
            cases.iter().map(|(value, it)| (value.clone(), if reads_others(it) { completed(it) } else { it.clone() }));
        each.collect()
    }

    /// What a field is in an event of one of these types: as it was read, unless it is declared `likeliest of`.
    pub fn likeliest_or(&mut self, as_read: Expr, name: &str, types: &[EventType], range: &Range<usize>) -> Expr {
        let (definitions, mut whole) = (self.definitions, as_read.clone());
        for (owner, field) in definitions.declared_as(name, types).into_iter().filter(|it| !it.1.likeliest.is_empty()) {
            let parts = field.likeliest.iter().flat_map(|(value, chance)| [value, chance]);
            let mut index =
                |part: &Expr| if let Expr::Field(it) = part { Some(Expr::Field(self.field(&it.name))) } else { None };
            let operands = parts.map(|part| part.rewritten(&mut index)).chain([as_read.clone()]).collect();
            let is_alone = owner.event_type.is_none() && definitions.declared_types.is_empty();
            let is_owned = owner.event_type.is_some() && name != Schema::TYPE && *types == [owner.event_type.clone()];
            whole = match is_owned || is_alone && owner.listed_types().next().is_none() {
                true => likeliest(operands),
                false => {
                    let is_read_as = self.is_read_as(owner, range);
                    self.if_else(is_read_as, likeliest(operands), whole)
                }
            };
        }
        whole
    }

    /// That an event falls under a declaration. One for no type also takes a classifier's best guess.
    fn is_read_as(&mut self, owner: &Declaration, range: &Range<usize>) -> Expr {
        let as_read = Expr::Field(self.field(Schema::TYPE));
        let is = |name: &Text| Expr::compare(as_read.clone(), Comparison::Equal, Expr::Literal(name.clone().into()));
        let Some(name) = &owner.event_type else {
            let has_none = Expr::Apply(Op::IsMissing, [as_read.clone()].into());
            return Expr::Apply(Op::Or, owner.listed_types().map(is).chain([has_none]).collect());
        };
        self.use_field(Schema::TYPE, std::slice::from_ref(&owner.event_type), range);
        is(name)
    }

    /// If a guard's type may be an event's likeliest, makes that a part of its condition.
    pub fn on_likeliest_type(&mut self, guard: Guard, range: &Range<usize>) -> Guard {
        let types = std::slice::from_ref(&guard.event_type);
        let is_listed = |name: &&Text| {
            let mut owners = self.definitions.declared_as(Schema::TYPE, types).into_iter();
            owners.any(|(owner, field)| !field.likeliest.is_empty() && owner.listed_types().any(|it| it == *name))
        };
        let Some(name) = guard.event_type.as_ref().filter(is_listed) else { return guard };
        let as_read = Expr::Field(self.field(Schema::TYPE));
        let likeliest = self.likeliest_or(as_read, Schema::TYPE, types, range);
        let is_of_type = Expr::compare(likeliest, Comparison::Equal, Expr::Literal(name.clone().into()));
        Guard { event_type: None, condition: Expr::all([is_of_type, guard.condition]) }
    }

    /// Warns if a field is compared with fixed text that is not among its values.
    pub fn lint_class(&mut self, subject: &Typed, other: &Expr, range: &Range<usize>) {
        let (&[used], Expr::Literal(Value::Text(text))) = (&subject.uses[..], other) else { return };
        let (name, types) = (&self.uses[used].field.name, &self.uses[used].types);
        let fields = self.definitions.declared_as(name, types);
        let cases = fields.iter().filter(|(_, field)| field.kind == Kind::Text).flat_map(|(_, field)| field.cases());
        let fixed = cases.map(|(value, _)| if let Expr::Literal(value) = value { value.as_str() } else { None });
        let Some(values) = fixed.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) else { return };
        let hint = did_you_mean(text, values.iter().copied()).map(|close| format!("; did you mean {close:?}?"));
        // Events of other types may hold anything there.
        let is_closed = name != Schema::TYPE && (types.iter().all(Option::is_some) || self.definitions.declares_all);
        if !values.contains(&text.as_str()) && (is_closed || hint.is_some()) {
            let message =
                format!("{:?} is not among the values of `{name}`{}", text.as_str(), hint.unwrap_or_default());
            self.warn(range, message, format!("it is one of {}", super::listed(&values, "")));
        }
    }
}

/// A call on each value and its probability, and then on what was read. Of equals it gives the first.
fn likeliest(operands: Vec<Expr>) -> Expr {
    const NAME: &str = "likeliest of";
    let pick = |values: &[Value]| {
        let (cases, as_read) = values.as_chunks();
        let given = cases.iter().filter_map(|[value, chance]| Some((value, chance.as_f64()?)));
        let best = given.reduce(|best, next| if next.1 > best.1 { next } else { best });
        best.map(|(value, _)| value).or(as_read.first()).cloned().unwrap_or_default()
    };
    let call = Functions::new().with(NAME, operands.len(), pick).call(NAME, operands);
    call.unwrap_or(Expr::Literal(Value::Missing))
}
