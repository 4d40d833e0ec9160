//! Finds what `let`s and patterns mention, and puts each after those that it mentions.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::syntax::{Body, Expr, ExprKind, Name, Shape, ShapeKind, Test};

/// What some syntax mentions, not counting what the `let`s among its words do.
#[derive(Default)]
pub(super) struct Mentions<'a> {
    pub types: Vec<&'a Name>,
    /// Names that stand alone: fields or `let`s.
    pub words: Vec<&'a Name>,
    /// The steps, with their names.
    pub steps: Vec<(Option<&'a Name>, &'a Test)>,
    /// Whether it might read an event other than the one being tested.
    pub other_events: bool,
    pub has_complement: bool,
}

impl<'a> Mentions<'a> {
    pub fn of_expr(expr: &'a Expr) -> Self {
        let mut mentions = Self::default();
        mentions.expr(expr);
        mentions
    }

    pub fn of_body(body: &'a Body) -> Self {
        let mut mentions = Self::default();
        mentions.shape(&body.shape);
        let emitted = body.emit.iter().map(|field| &field.value).chain(body.by.iter().flat_map(|field| &field.value));
        body.having.iter().chain(&body.until).chain(emitted).for_each(|expr| mentions.expr(expr));
        mentions
    }

    fn shape(&mut self, shape: &'a Shape) {
        self.has_complement |= matches!(shape.value, ShapeKind::Complement(_));
        match &shape.value {
            ShapeKind::Step { name, test } => {
                self.steps.push((name.as_ref(), test));
                self.test(test);
            }
            ShapeKind::Absence { test, .. } => self.test(test),
            ShapeKind::Sequence(parts) | ShapeKind::Choice(parts) | ShapeKind::All(parts) => {
                parts.iter().for_each(|part| self.shape(part));
            }
            ShapeKind::Repeat { shape, .. } | ShapeKind::Complement(shape) | ShapeKind::Select(_, shape) => {
                self.shape(shape);
            }
        }
    }

    fn test(&mut self, test: &'a Test) {
        self.types.extend(&test.event_type);
        test.condition.iter().for_each(|condition| self.expr(condition));
    }

    fn expr(&mut self, expr: &'a Expr) {
        match &expr.value {
            ExprKind::Literal(_) => {}
            ExprKind::Path(path) if path.len() == 1 => self.words.push(&path[0]),
            ExprKind::Path(_) | ExprKind::Prev(_) => self.other_events = true,
            ExprKind::Recent { test, .. } => {
                self.other_events = true;
                self.test(test);
            }
            ExprKind::Aggregate(_, argument) | ExprKind::Percentile(argument, _) => {
                if let ExprKind::Percentile(_, fraction) = &expr.value {
                    self.expr(fraction);
                }
                self.other_events = true;
                // In `count(a)`, a name that stands alone is a step.
                if !matches!(argument.value, ExprKind::Path(_)) {
                    self.expr(argument);
                }
            }
            ExprKind::Not(operand)
            | ExprKind::Negate(operand)
            | ExprKind::IsMissing(operand)
            | ExprKind::InTable(operand, _) => self.expr(operand),
            ExprKind::Call(_, parts)
            | ExprKind::And(parts)
            | ExprKind::Or(parts)
            | ExprKind::Lookup { key: parts, .. } => {
                parts.iter().for_each(|part| self.expr(part));
            }
            ExprKind::In(subject, options) | ExprKind::Like { subject, patterns: options, .. } => {
                options.iter().chain([&**subject]).for_each(|part| self.expr(part))
            }
            ExprKind::Compare(left, _, right)
            | ExprKind::Arithmetic(left, _, right)
            | ExprKind::Remainder(left, right) => {
                self.expr(left);
                self.expr(right);
            }
        }
    }
}

/// Kahn's order, lowest number first among the nodes that are ready; and the cycles that had to be cut for it.
pub(super) fn dependency_order(needs: &[Vec<usize>]) -> (Vec<usize>, Vec<Vec<usize>>) {
    let mut needed_by = vec![Vec::new(); needs.len()];
    for (node, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|&need| needed_by[need].push(node));
    }
    let mut waiting: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|&node| waiting[node] == 0).map(Reverse).collect();
    let mut is_placed = vec![false; needs.len()];
    let (mut order, mut cycles) = (Vec::new(), Vec::new());
    for stuck in 0..needs.len() {
        loop {
            while let Some(Reverse(node)) = ready.pop() {
                if std::mem::replace(&mut is_placed[node], true) {
                    continue;
                }
                order.push(node);
                for &user in &needed_by[node] {
                    waiting[user] -= 1;
                    ready.extend((waiting[user] == 0).then_some(Reverse(user)));
                }
            }
            if is_placed[stuck] {
                break;
            }
            let cycle = cycle_behind(stuck, |node| needs[node].iter().copied().find(|&need| !is_placed[need]));
            ready.extend(cycle.iter().copied().map(Reverse));
            cycles.push(cycle);
        }
    }
    (order, cycles)
}

/// Follows `next` until a node comes round again.
fn cycle_behind(start: usize, next: impl Fn(usize) -> Option<usize>) -> Vec<usize> {
    let mut path = crate::numbering::Numbering::default();
    let mut node = start;
    loop {
        let length = path.items.len();
        let place = path.number(&node);
        if place < length {
            return path.items.split_off(place);
        }
        node = next(node).unwrap_or(node);
    }
}
