//! Resolves what an expression reads from other events (`a.x`, `prev.x`, aggregates, look-backs) into slots.

use std::ops::Range;

use cep_core::{
    Value,
    aggregates::Fraction,
    expr::{Builtin, Expr, Kinds, Op, Slot, write_name},
};

use super::{
    definitions::EventType,
    list_origin::ListOrigin,
    resolver::{ExprContext, Read, Resolver, Typed, joined},
};
use crate::{
    automaton::{Aggregate, NameId, Over, Reach, SlotSource, Window},
    syntax::{self, ExprKind, Name, Test, words},
};

/// Each takes one of the bits by which a pattern knows what an event has passed.
const MAX_COUNTED: usize = 32;

const AGGREGATE_HELP: &str = "an aggregate runs over a named step or a look-back, as in `sum(a.x)`";

impl Resolver<'_> {
    /// `a.speed`
    pub fn step_field(&mut self, name: NameId, field: &[Name], range: &Range<usize>) -> Typed {
        if !self.may_read_others(range) {
            return Typed::broken();
        }
        self.reads.push(Read { name: Some(name), range: range.clone() });
        let reading = self.reading(self.names[name].1.clone(), field);
        if self.setting.aggregate.is_some() {
            self.gather(Over::Named(name), reading, range)
        } else {
            self.latest(Over::Named(name), reading)
        }
    }

    /// `prev.speed`
    pub fn prev(&mut self, field: &[Name], range: &Range<usize>) -> Typed {
        if self.setting.in_absence {
            self.refuse(range, "`prev` cannot be used in an absence", "name the step that is meant, and read that");
        } else if self.setting.aggregate.is_some() {
            self.refuse(range, "`prev` is one event, so there is nothing to aggregate", AGGREGATE_HELP);
        } else if self.may_read_others(range) {
            self.reads.push(Read { name: None, range: range.clone() });
            let reading = self.reading(self.step_types.clone(), field);
            return self.latest(Over::Taken, reading);
        }
        Typed::broken()
    }

    /// `recent(Temp, 5m).value`; without a field, it reads as true.
    pub fn recent(&mut self, test: &Test, reach: Reach, field: &[Name], range: &Range<usize>) -> Typed {
        if self.is_window {
            self.refuse(
                range,
                "a window cannot look back",
                "emit what is needed, and look back in a pattern on the window",
            );
        } else if self.setting.aggregate.is_none() {
            let help = "put it in an aggregate, as in `count(recent(A, 5m))` or `last(recent(A, 5m).x)`";
            self.refuse(range, format!("`{}` stands for several events, not for one value", reach.word()), help);
        } else if self.setting.in_look_back {
            self.refuse(
                range,
                "a look-back cannot hold another",
                "make the inner one a pattern, and look back on that",
            );
        } else {
            let is_counted = matches!(reach.extent, Window::Events(_));
            let one_event = is_counted.then_some("the step of a look-back by events");
            let guard = self
                .within(ExprContext { in_look_back: true, one_event, ..self.setting.clone() }, |this| this.guard(test));
            let counted = self.slots.items.iter().filter_map(|slot| match &slot.over {
                Over::Recent(other, Reach { extent: Window::Events(_), .. }) if *other != guard => Some(other),
                _ => None,
            });
            if is_counted && foldhash::HashSet::from_iter(counted).len() >= MAX_COUNTED {
                let message = format!("a pattern can look back by events on at most {MAX_COUNTED} different steps");
                self.refuse(range, message, "split it into several patterns");
            }
            let reading = self.reading(vec![guard.event_type.clone()], field);
            return self.gather(Over::Recent(guard, reach), reading, range);
        }
        Typed::broken()
    }

    /// `percentile(a.x, 0.95)`
    pub fn percentile(&mut self, argument: &syntax::Expr, written: &syntax::Expr, range: &Range<usize>) -> Typed {
        let mistakes = self.mistakes();
        let fixed = self.value(written).expr.constant().filter(|value| value.as_str().is_none());
        let fraction = fixed.and_then(|value| Fraction::new(value.as_f64()?));
        if fraction.is_none() && self.mistakes() == mistakes {
            self.refuse(&written.range, "this must be a fixed number from 0 to 1", "the 95th percentile is 0.95");
        }
        self.aggregate(Aggregate::Percentile(fraction.unwrap_or(Fraction::HALF)), argument, range)
    }

    /// `count(a)`, `sum(a.price * a.units)` and the like.
    pub fn aggregate(&mut self, aggregate: Aggregate, argument: &syntax::Expr, range: &Range<usize>) -> Typed {
        if self.setting.aggregate.is_some() {
            self.refuse(range, "an aggregate cannot hold another", "");
            return Typed::broken();
        } else if !self.may_read_others(range) {
            return Typed::broken();
        }
        let (step, names_events) = match &argument.value {
            ExprKind::Path(path) if path.len() == 1 => {
                self.name_id(&path[0]).map_or((None, false), |id| (Some(id), true))
            }
            ExprKind::Recent { field, .. } => (None, field.is_empty()),
            _ => (None, false),
        };
        let written = words::aggregated(aggregate, "").replace("(distinct", " distinct(");
        let needs = format!("`{}` needs", written.split('(').next().unwrap_or_default());
        if names_events && aggregate != Aggregate::Count {
            let help = "add a dot and the field's name; only `count` takes whole events";
            self.refuse(&argument.range, format!("{needs} a field"), help);
            return Typed::broken();
        }
        let mistakes = self.diagnostics.len();
        let (mut reading, over) = self.within(ExprContext { aggregate: Some(None), ..self.setting.clone() }, |this| {
            let reading = match step {
                Some(name) => this.step_field(name, &[], &argument.range),
                None => this.value(argument),
            };
            (reading, this.setting.aggregate.take().flatten())
        });
        let Some(over) = over else {
            if self.diagnostics.len() == mistakes {
                self.refuse(&argument.range, "this reads no step, so there is nothing to aggregate", AGGREGATE_HELP);
            }
            return Typed::broken();
        };
        match aggregate {
            Aggregate::Count | Aggregate::CountDistinct => reading = Typed::new(reading.expr, Kinds::NUMBER),
            Aggregate::Sum | Aggregate::Avg | Aggregate::Stddev | Aggregate::Percentile(_) => {
                self.require(&mut reading, Kinds::AMOUNT, &needs, &argument.range, range);
            }
            _ => {}
        }
        let aggregate = match aggregate {
            Aggregate::Min if reading.kinds == Kinds::TEXT => Aggregate::MinText,
            Aggregate::Max if reading.kinds == Kinds::TEXT => Aggregate::MaxText,
            other => other,
        };
        let list = if matches!(aggregate, Aggregate::Collect | Aggregate::CollectDistinct) {
            ListOrigin::SURE
        } else {
            ListOrigin::default()
        };
        self.slot(over, aggregate, Typed { list, ..reading })
    }

    /// What is read from the last of some events. A table or a parameter in it counts as it is when that is asked for,
    /// so only the event's own fields are remembered.
    fn latest(&mut self, over: Over, reading: Typed) -> Typed {
        if !reading.expr.may_change() {
            return self.slot(over, Aggregate::Latest, reading);
        }
        let mut remembered =
            |expr: &Expr| self.slot(over.clone(), Aggregate::Latest, Typed::new(expr.clone(), Kinds::ANY)).expr;
        let value =
            reading.expr.rewritten(&mut |leaf| matches!(leaf, Expr::Field(_) | Expr::Time).then(|| remembered(leaf)));
        let has_event = Expr::Apply(Op::Not, [Expr::Apply(Op::IsMissing, [remembered(&Expr::Time)].into())].into());
        Typed { expr: self.if_else(has_event, value, Expr::Literal(Value::Missing)), ..reading }
    }

    /// `if(condition, then, otherwise)`
    pub fn if_else(&self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        let operands = [condition, then, otherwise];
        let function = self.definitions.functions.builtin(Builtin::If, &operands);
        function.map_or(Expr::Literal(Value::Missing), |function| Expr::Apply(Op::Call(function), operands.into()))
    }

    /// Explains a name inside an aggregate that belongs to no step.
    pub fn refuse_in_aggregate(&mut self, path: &[Name], range: &Range<usize>) {
        let steps: Vec<&str> = self.names.iter().map(|(name, _)| name.as_str()).collect();
        let message = super::unknown("step", &path[0], steps.iter().copied());
        let help = format!("{AGGREGATE_HELP}; this pattern names {}", super::listed(&steps, "no step"));
        self.refuse(&(range.start..path[0].range.end), message, help);
    }

    fn may_read_others(&mut self, range: &Range<usize>) -> bool {
        if let Some(place) = self.setting.one_event {
            self.refuse(range, format!("this reads other events, but {place} can read only one"), "");
        }
        self.setting.one_event.is_none()
    }

    /// What is read from each event of one of these types: a field, a `let` about one event, or just true.
    fn reading(&mut self, types: Vec<EventType>, field: &[Name]) -> Typed {
        match field {
            [] => Typed::new(Expr::TRUE, Kinds::BOOL),
            [word] if self.is_let(word, &types) && self.definitions.lets[&word.value].reads_one_event => {
                self.within(ExprContext { subject: types, ..ExprContext::default() }, |this| this.expand(word))
            }
            [first, ..] => {
                let range = first.range.start..field[field.len() - 1].range.end;
                self.field_of(&types, &joined(field), &range)
            }
        }
    }

    /// Notes which events the aggregate at hand runs over.
    fn gather(&mut self, over: Over, reading: Typed, range: &Range<usize>) -> Typed {
        if *self.setting.aggregate.get_or_insert(None).get_or_insert_with(|| over.clone()) != over {
            let help = "aggregate each on its own, and combine the results";
            self.refuse(range, "an aggregate can read only one step or look-back", help);
        }
        reading
    }

    pub fn slot(&mut self, over: Over, aggregate: Aggregate, reading: Typed) -> Typed {
        let source = SlotSource { over, argument: reading.expr, aggregate };
        let slot = Slot { label: self.label(&source).into(), index: self.slots.number(&source) };
        Typed { expr: Expr::Slot(slot), ..reading }
    }

    /// How a slot is written, with any `let` written out.
    fn label(&self, source: &SlotSource) -> String {
        let mut events = String::new();
        match &source.over {
            Over::Named(name) => write_name(&mut events, &self.names[*name].0).unwrap_or_default(),
            Over::Taken => events += "prev",
            Over::Recent(guard, reach) => events = format!("{}({guard}, {})", reach.word(), reach.extent),
            Over::Bounds => {
                return if source.aggregate == Aggregate::First { "window.start" } else { "window.end" }.to_owned();
            }
        }
        let argument = super::with_leaves(&source.argument, &|leaf| {
            Expr::Slot(Slot { label: format!("{events}.{leaf}").into(), index: 0 })
        });
        match (source.aggregate, &source.argument) {
            (Aggregate::Latest, Expr::Apply(..)) => format!("({argument})"),
            (Aggregate::Count, Expr::Literal(_)) => format!("count({events})"),
            (aggregate, _) => words::aggregated(aggregate, argument),
        }
    }
}
