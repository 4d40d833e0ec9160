//! Which parts of a pattern are touched by uncertainty, as far as the rules alone can tell.

use cep_automata::automaton::{Guard, Link, Over, Pattern, Selection, Window};
use cep_core::{Text, expr::Expr};

use crate::readings::{Declared, Readings};

/// The types that an event may have; none stands for any.
pub(crate) type Types<'a> = Vec<Option<&'a Text>>;

#[derive(Clone, Copy)]
pub(crate) struct Doubt<'a> {
    pub pattern: &'a Pattern,
    pub readings: &'a Readings,
    /// The patterns that it sees whose matches may not be real.
    pub inputs: &'a [Text],
}

impl<'a> Doubt<'a> {
    /// Whether anything that it matches or emits is uncertain.
    pub fn is_any(self) -> bool {
        let Pattern { having, emit, until, .. } = self.pattern;
        !self.inputs.is_empty()
            || self.pattern.guards().any(|guard| self.guard(guard))
            || having.iter().chain(emit.iter().map(|(_, expr)| expr)).any(|expr| self.expr(expr, &self.last_types()))
            || until.as_ref().is_some_and(|until| self.expr(until, &[None]) || self.occurrence(None))
            || self.counts_every_event() && self.occurrence(None)
            || self.uncertain_key().is_some()
    }

    /// Whether an event that no guard accepts still makes a difference.
    pub fn counts_every_event(self) -> bool {
        self.pattern.idle.is_some()
            || matches!(self.pattern.window, Some(Window::Events(_)))
            || self.pattern.links().any(|link| link.selection == Selection::Strict)
    }

    /// Whether it is in doubt when a key ends.
    pub fn key_end(self) -> bool {
        let Pattern { until, idle, .. } = self.pattern;
        until.as_ref().is_some_and(|until| self.expr(until, &[None]))
            || (until.is_some() || idle.is_some()) && self.occurrence(None)
    }

    pub fn uncertain_key(self) -> Option<&'a Text> {
        let types: Types<'_> = self.pattern.guards().map(|guard| guard.event_type.as_ref()).collect();
        self.pattern
            .key
            .iter()
            .map(|field| &field.name)
            .find(|name| self.pattern.computed(name).is_none() && self.field(name, &types))
    }

    pub fn guard(self, guard: &Guard) -> bool {
        let event_type = guard.event_type.as_ref();
        self.occurrence(event_type) || self.is_type(event_type) || self.expr(&guard.condition, &[event_type])
    }

    /// Whether an event may or may not be of this type.
    pub fn is_type(self, event_type: Option<&Text>) -> bool {
        event_type.is_some() && self.readings.under(event_type).any(|declared| !declared.true_types.is_empty())
    }

    /// Whether it names a type that is in doubt.
    pub fn any_type(self) -> bool {
        self.pattern.guards().any(|guard| self.is_type(guard.event_type.as_ref()))
    }

    /// Whether it may read a field that passes a test.
    fn reads(self, test: impl Fn(&Declared, &str) -> bool) -> bool {
        let of_guards = self.pattern.guards().map(|guard| guard.event_type.as_ref());
        let types = of_guards.chain(self.pattern.until.as_ref().map(|_| None));
        let mut declarations = types.flat_map(|event_type| self.readings.under(event_type));
        declarations.any(|declared| self.pattern.fields.iter().any(|field| test(declared, field)))
    }

    /// Whether it reads errors that events share.
    pub fn any_bias(self) -> bool {
        self.reads(|declared, field| declared.biases_of(field).next().is_some())
    }

    pub fn any_class(self) -> bool {
        self.any_type() || self.reads(Declared::has_classes)
    }

    /// Whether its conditions tie the readings of several events together.
    pub fn is_tangled(self) -> bool {
        let is_reading = |part: &Expr| {
            let Expr::Slot(slot) = part else { return false };
            let source = &self.pattern.slots[slot.index];
            self.expr(&source.argument, &self.types_of(&source.over))
        };
        let mut conditions = self.pattern.guards().map(|guard| &guard.condition).chain(&self.pattern.having);
        self.any_bias() || conditions.any(|condition| condition.contains(is_reading))
    }

    /// Whether an event of this type may not have happened.
    pub fn occurrence(self, event_type: Option<&Text>) -> bool {
        self.is_input(event_type)
            || self.pattern.sees_input
                && self.readings.under(event_type).any(|declared| !declared.probabilities.is_empty())
    }

    pub fn is_input(self, event_type: Option<&Text>) -> bool {
        self.inputs.iter().any(|input| event_type.is_none_or(|name| name == input))
    }

    /// Whether an expression is uncertain on an event of one of these types.
    pub fn expr(self, expr: &Expr, types: &[Option<&Text>]) -> bool {
        expr.contains(|part| match part {
            Expr::Field(field) => self.field(&field.name, types),
            Expr::Slot(slot) => {
                let source = &self.pattern.slots[slot.index];
                self.expr(&source.argument, &self.types_of(&source.over))
                    || matches!(&source.over, Over::Recent(guard, _) if self.guard(guard))
            }
            _ => false,
        })
    }

    fn field(self, name: &str, types: &[Option<&Text>]) -> bool {
        let is_key = self.pattern.key.iter().any(|field| field.name == name);
        types.iter().any(|&event_type| {
            !is_key && self.is_input(event_type)
                || self.readings.under(event_type).any(|it| it.error_of(name).is_some() || it.has_classes(name))
        })
    }

    /// The types of the events behind a slot.
    pub fn types_of(self, over: &'a Over) -> Types<'a> {
        let steps = self.pattern.steps.iter();
        match over {
            Over::Named(name) => {
                steps.filter(|step| step.name == Some(*name)).map(|step| step.guard.event_type.as_ref()).collect()
            }
            Over::Taken => steps.map(|step| step.guard.event_type.as_ref()).collect(),
            Over::Recent(guard, _) => vec![guard.event_type.as_ref()],
            Over::Bounds => Vec::new(),
        }
    }

    /// The types that a match can end with.
    pub fn last_types(self) -> Types<'a> {
        let last = self.pattern.positions.iter().filter(|position| !position.exits.is_empty());
        last.map(|position| self.pattern.steps[position.step].guard.event_type.as_ref()).collect()
    }

    /// Whether the steps might share out one list of events in more than one way.
    pub fn is_ambiguous(self) -> bool {
        let type_of = |link: &Link| self.pattern.guard_of(link.to).event_type.as_ref();
        let clash =
            |a: &Link, b: &Link| type_of(a).zip(type_of(b)).is_none_or(|(a, b)| a == b || self.is_type(Some(a)));
        let forks = |links: &[Link]| {
            (0..links.len()).any(|index| links[..index].iter().any(|other| clash(&links[index], other)))
        };
        forks(&self.pattern.starts)
            || self.pattern.positions.iter().any(|position| forks(&position.links) || position.exits.len() > 1)
    }
}
