//! Numbers the steps and absences of what follows `match`, and works out its complements.

use std::ops::Range;

use cep_core::{
    Schema, Span,
    expr::{Comparison, Expr},
};

use super::{
    complement::complement,
    form::{Form, Graph},
    glushkov::SizeLimits,
    resolver::{ExprContext, Resolver},
};
use crate::{
    automaton::{Guard, Selection, Step},
    syntax::{Name, Node, Shape, ShapeKind, Test},
};

/// The most absences that an `AbsenceSet` can hold.
const MAX_ABSENCES: usize = 64;

/// Where a step or an absence is written.
pub(super) struct ShapeOrigin {
    pub range: Range<usize>,
    /// Its entries in [`Resolver::reads`].
    pub reads: Range<usize>,
}

/// An absence whose place is not known yet.
pub(super) struct WrittenAbsence {
    pub guard: Guard,
    pub duration: Option<Node<Span>>,
    pub origin: ShapeOrigin,
}

/// The steps and absences of one pattern.
pub(super) struct PatternParts<'r, 'a> {
    resolver: &'r mut Resolver<'a>,
    limits: SizeLimits,
    pub steps: Vec<(Step, ShapeOrigin)>,
    pub absences: Vec<WrittenAbsence>,
    /// Whether something was left out because of a mistake, so that an automaton would mislead.
    pub is_incomplete: bool,
    complements: usize,
}

impl<'r, 'a> PatternParts<'r, 'a> {
    pub fn new(resolver: &'r mut Resolver<'a>, limits: SizeLimits) -> Self {
        Self { resolver, limits, steps: Vec::new(), absences: Vec::new(), is_incomplete: false, complements: 0 }
    }

    /// The form of a shape whose links have this selection, unless a group inside says otherwise.
    pub fn form(&mut self, shape: &Shape, selection: Selection) -> Form {
        match &shape.value {
            ShapeKind::Step { name, test } => self.step(name.as_ref(), test, &shape.range),
            ShapeKind::Absence { test, duration } => self.absence(test, duration.clone(), &shape.range),
            ShapeKind::Sequence(parts) => Form::Sequence(selection, self.forms(parts, selection)),
            ShapeKind::Choice(parts) => Form::Choice(self.forms(parts, selection)),
            ShapeKind::All(parts) => {
                let parts = parts.iter().map(|part| self.taking_events(part, selection, "a part of `all`"));
                Form::All(selection, parts.collect())
            }
            ShapeKind::Repeat { shape, min, max } => {
                let body = Box::new(self.taking_events(shape, selection, "what is repeated or optional"));
                Form::Repeat { selection, body, min: *min, max: *max }
            }
            ShapeKind::Select(own, inner) => {
                if self.complements > 0 && *own != Selection::Strict {
                    self.resolver.refuse(&shape.range, "inside `complement`, every link must be strict", "");
                } else if !has_links(inner) {
                    let help = "a group sets the selection between its own steps; put both neighbours inside it";
                    self.resolver.warn(&shape.range, "this group has no link inside it, so it changes nothing", help);
                }
                self.form(inner, if self.complements > 0 { Selection::Strict } else { *own })
            }
            ShapeKind::Complement(inner) => {
                if selection != Selection::Strict {
                    let help = "add `select strict`, or say what must not come between two steps with `no`";
                    self.resolver.refuse(&shape.range, "`complement` needs `select strict`", help);
                }
                self.complement(inner, &shape.range)
            }
        }
    }

    fn forms(&mut self, shapes: &[Shape], selection: Selection) -> Vec<Form> {
        shapes.iter().map(|shape| self.form(shape, selection)).collect()
    }

    /// The form of a shape that would mean nothing if it held only absences.
    fn taking_events(&mut self, shape: &Shape, selection: Selection, role: &str) -> Form {
        let (steps, absences) = (self.steps.len(), self.absences.len());
        let form = self.form(shape, selection);
        if self.steps.len() == steps && self.absences.len() > absences {
            let message = format!("{role} must take an event, and an absence takes none");
            return self.leave_out(
                &shape.range,
                message,
                "put the absence before, between or after steps, with `then`",
            );
        }
        form
    }

    fn leave_out(&mut self, range: &Range<usize>, message: impl Into<String>, help: &str) -> Form {
        self.resolver.refuse(range, message, help);
        self.is_incomplete = true;
        Form::BROKEN
    }

    fn guard(&mut self, test: &Test, in_absence: bool, range: &Range<usize>) -> (Guard, ShapeOrigin) {
        let one_event = (self.complements > 0).then_some("a condition inside `complement`");
        let one_event = one_event.or(self.resolver.is_window.then_some("a window's step"));
        let first_read = self.resolver.reads.len();
        let guard =
            self.resolver.within(ExprContext { in_absence, one_event, ..ExprContext::default() }, |it| it.guard(test));
        (guard, ShapeOrigin { range: range.clone(), reads: first_read..self.resolver.reads.len() })
    }

    fn step(&mut self, name: Option<&Name>, test: &Test, range: &Range<usize>) -> Form {
        if let Some(name) = name.filter(|_| self.complements > 0) {
            let message = "a step inside `complement` takes no event, so it cannot have a name";
            self.resolver.refuse(&name.range, message, "");
        }
        let (guard, origin) = self.guard(test, false, range);
        self.steps.push((Step { name: name.and_then(|name| self.resolver.name_id(name)), guard }, origin));
        Form::Step(self.steps.len() - 1)
    }

    fn absence(&mut self, test: &Test, duration: Option<Node<Span>>, range: &Range<usize>) -> Form {
        let (guard, origin) = self.guard(test, true, range);
        if self.complements > 0 {
            self.leave_out(range, "an absence cannot stand inside `complement`", "")
        } else if self.absences.len() == MAX_ABSENCES {
            let message = format!("this is one absence more than the limit of {MAX_ABSENCES} in a pattern");
            self.leave_out(range, message, "join neighbours, as in `no event(type in (\"A\", \"B\"))`")
        } else {
            self.absences.push(WrittenAbsence { guard, duration, origin });
            Form::Absence(self.absences.len() - 1)
        }
    }

    /// Replaces the steps of the inner shape by those of its complement.
    fn complement(&mut self, inner: &Shape, range: &Range<usize>) -> Form {
        let (first_step, first_use) = (self.steps.len(), self.resolver.uses.len());
        self.complements += 1;
        let form = self.form(inner, Selection::Strict);
        self.complements -= 1;
        let inner_steps = self.steps.split_off(first_step);
        let conditions: Vec<Expr> = inner_steps.into_iter().map(|(step, _)| self.condition(step.guard)).collect();
        // Complements inside complements multiply their conditions.
        let mut size = 0;
        conditions.iter().for_each(|condition| condition.walk(&mut |_| size += 1));
        if self.is_incomplete || !self.resolver.spend(size, range) {
            self.is_incomplete = true;
            return Form::BROKEN;
        }
        self.resolver.require_single_in_complement(&conditions, first_use, range);
        let built = Graph::new(&form, self.limits).map_err(|error| error.to_string()).and_then(|graph| {
            complement(&graph, &conditions, first_step, self.limits).map_err(|error| error.to_string())
        });
        match built {
            Ok((graph, conditions)) => {
                self.steps.extend(conditions.into_iter().map(|condition| {
                    let step = Step { name: None, guard: Guard { event_type: None, condition } };
                    (step, ShapeOrigin { range: range.clone(), reads: 0..0 })
                }));
                Form::Graph(graph)
            }
            Err(message) => self.leave_out(range, message, "an absence (`no`) often says the same with less"),
        }
    }

    /// As [`Guard::to_expr`], but with `type` among the pattern's own fields.
    fn condition(&mut self, guard: Guard) -> Expr {
        let type_test = guard.event_type.map(|name| {
            let field = Expr::Field(self.resolver.field(Schema::TYPE));
            Expr::compare(field, Comparison::Equal, Expr::Literal(name.into()))
        });
        Expr::all(type_test.into_iter().chain([guard.condition]))
    }
}

/// Whether a shape might take more than one event.
fn has_links(shape: &Shape) -> bool {
    match &shape.value {
        ShapeKind::Step { .. } | ShapeKind::Absence { .. } => false,
        ShapeKind::Choice(parts) => parts.iter().any(has_links),
        ShapeKind::Repeat { shape, max: Some(1), .. } => has_links(shape),
        _ => true,
    }
}
