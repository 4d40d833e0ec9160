//! Resolves operators and calls, checks the kinds of their operands, and learns what those imply for fields.

use std::ops::Range;

use cep_core::{
    Value,
    expr::{
        Arithmetic, Builtin, CallError, Comparison, Expr, Function, Functions, Kinds, OnLists, Op, Returns, Signature,
    },
};

use super::{
    list_origin::ListOrigin,
    resolver::{Resolver, Typed},
};
use crate::syntax::{self, ExprKind, Name, words};

impl Resolver<'_> {
    pub fn operator(&mut self, expr: &syntax::Expr) -> Typed {
        let range = &expr.range;
        let logic = |op, operands: Vec<_>| Typed::new(Expr::Apply(op, operands.into()), Kinds::BOOL);
        match &expr.value {
            ExprKind::Literal(literal) => {
                self.lint_escapes(range);
                Typed::new(Expr::Literal(literal.0.clone()), Kinds::of_value(&literal.0))
            }
            ExprKind::Path(path) => self.path(path, range),
            ExprKind::Prev(field) => self.prev(field, range),
            ExprKind::Recent { test, reach, field } => self.recent(test, *reach, field, range),
            ExprKind::Aggregate(aggregate, argument) => self.aggregate(*aggregate, argument, range),
            ExprKind::Percentile(argument, fraction) => self.percentile(argument, fraction, range),
            ExprKind::Lookup { table, key, field } => self.lookup(table, key, field, range),
            ExprKind::InTable(subject, table) => self.table_membership(subject, table, range),
            ExprKind::Call(name, arguments) if let Some(typed) = self.in_table_of_networks(name, arguments, range) => {
                typed
            }
            ExprKind::Call(name, arguments) => {
                self.call(name, &Vec::from_iter(arguments), range, |functions, operands| {
                    functions.resolve(name, operands)
                })
            }
            ExprKind::Like { subject, patterns, ignores_case } => {
                let (word, builtin) = if *ignores_case { ("ilike", Builtin::Ilike) } else { ("like", Builtin::Like) };
                self.call_builtin(word, builtin, &Vec::from_iter([&**subject].into_iter().chain(patterns)), range)
            }
            ExprKind::Remainder(left, right) => self.call_builtin("%", Builtin::Remainder, &[left, right], range),
            ExprKind::Not(operand) => logic(Op::Not, vec![self.truth_value(operand)]),
            ExprKind::And(parts) => logic(Op::And, parts.iter().map(|part| self.truth_value(part)).collect()),
            ExprKind::Or(parts) => logic(Op::Or, parts.iter().map(|part| self.truth_value(part)).collect()),
            ExprKind::IsMissing(operand) => logic(Op::IsMissing, vec![self.value(operand).expr]),
            ExprKind::Negate(operand) => {
                let mut typed = self.value(operand);
                self.require(&mut typed, Kinds::AMOUNT, "`-` needs", &operand.range, range);
                self.require_single(&mut typed, "`-`", range);
                Typed { expr: Expr::Apply(Op::Negate, [typed.expr].into()), ..typed }
            }
            ExprKind::In(subject, options) => self.membership(subject, options, range),
            ExprKind::Compare(left, comparison, right) => self.comparison(left, *comparison, right, range),
            ExprKind::Arithmetic(left, arithmetic, right) => self.arithmetic(left, *arithmetic, right, range),
        }
    }

    pub fn truth_value(&mut self, expr: &syntax::Expr) -> Expr {
        let mut typed = self.value(expr);
        self.require_single(&mut typed, "a condition", &expr.range);
        if typed.kinds.overlaps(Kinds::BOOL) {
            self.narrow(&mut typed, Kinds::BOOL, &expr.range);
        } else {
            let message = format!("a condition must be true or false, but this is {}", typed.kinds);
            self.refuse(&expr.range, message, "compare it with something");
        }
        typed.expr
    }

    /// Checks that the operand written at `at` can have one of these kinds, because of what is written at `reason`.
    pub fn require(&mut self, typed: &mut Typed, kinds: Kinds, needs: &str, at: &Range<usize>, reason: &Range<usize>) {
        if typed.kinds.overlaps(kinds) {
            self.narrow(typed, kinds, reason);
        } else {
            self.refuse(at, format!("{needs} {kinds}, but this is {}", typed.kinds), "");
            typed.kinds = Kinds::ANY;
        }
    }

    /// Notes that a value has one of these kinds, and what follows for the fields behind it.
    pub fn narrow(&mut self, typed: &mut Typed, kinds: Kinds, reason: &Range<usize>) {
        typed.kinds = typed.kinds & kinds;
        for &index in &typed.uses {
            let field = &mut self.uses[index];
            let narrowed = field.kinds & typed.kinds;
            if !typed.is_computed || typed.kinds == Kinds::NUMBER {
                if narrowed.expected() != field.kinds.expected() {
                    field.reason = reason.clone();
                }
                field.kinds = narrowed;
            } else if !typed.kinds.overlaps(Kinds::NUMBER) && field.kinds == Kinds::AMOUNT {
                // One of the factors is a duration, and nothing says which.
                field.kinds = Kinds::ANY;
            }
        }
    }

    /// Whether values of these kinds can be compared; if not, says so.
    pub fn comparable(&mut self, left: Kinds, right: Kinds, range: &Range<usize>) -> bool {
        if !left.overlaps(right) {
            let is_between = |a, b| left | right == a | b;
            let help = if is_between(Kinds::DURATION, Kinds::NUMBER) {
                "give the number a unit, as in `5s`, or divide the duration by one, as in `/ 1s`"
            } else if is_between(Kinds::TIME, Kinds::TEXT) || is_between(Kinds::TIME, Kinds::NUMBER) {
                "a time is written like \"2020-12-01T06:48:44Z\""
            } else if is_between(Kinds::TEXT, Kinds::NUMBER) {
                "text is written in double quotes, and numbers without"
            } else {
                ""
            };
            self.refuse(range, format!("cannot compare {left} with {right}"), help);
        }
        left.overlaps(right)
    }

    fn comparison(&mut self, left: &syntax::Expr, op: Comparison, right: &syntax::Expr, range: &Range<usize>) -> Typed {
        let (mut left, mut right) = (self.value(left), self.value(right));
        let sides = [&left, &right];
        if op.is_equality() {
            self.lint_class(&left, &right.expr, range);
            self.lint_class(&right, &left.expr, range);
        }
        self.compares_lists |= sides.iter().any(|side| side.list.is_possible);
        let has_text = |test: fn(&Value) -> bool| {
            sides.iter().any(|side| matches!(&side.expr, Expr::Literal(text @ Value::Text(_)) if test(text)))
        };
        let has_quoted_number = has_text(|text| text.number().is_some() && !text.is_wide_number());
        // Against text that is no number, the plain comparison does the same, and more can be proved about it.
        let orders_texts = !op.is_equality()
            && (has_quoted_number || sides.iter().any(|side| side.kinds == Kinds::TEXT))
            && !has_text(|text| text.number().is_none());
        if orders_texts && has_quoted_number {
            let message = "this compares text, in which \"9\" comes after \"10\"";
            self.warn(range, message, "to compare numbers, leave the quotes out");
        }
        // In a join, an id may be a number on one side and text on the other.
        let is_join = op.is_equality() && sides.iter().all(|side| matches!(side.expr, Expr::Field(_) | Expr::Slot(_)));
        sides.iter().flat_map(|side| &side.uses).for_each(|&used| self.uses[used].is_joined |= is_join);
        let joins_number = is_join
            && sides.iter().any(|side| side.kinds == Kinds::NUMBER)
            && sides.iter().all(|side| side.kinds.overlaps(Kinds::NUMBER | Kinds::TEXT));
        if !joins_number && self.comparable(left.kinds, right.kinds, range) {
            self.narrow(&mut left, right.kinds, range);
            self.narrow(&mut right, left.kinds, range);
        }
        let op = if orders_texts { Op::CompareTexts(op) } else { Op::Compare(op) };
        Typed::new(Expr::Apply(op, [left.expr, right.expr].into()), Kinds::BOOL)
    }

    fn membership(&mut self, subject: &syntax::Expr, options: &[syntax::Expr], range: &Range<usize>) -> Typed {
        let mut subject = self.value(subject);
        let mut size = 0;
        subject.expr.walk(&mut |_| size += 1);
        if !self.spend(options.len().saturating_mul(size), range) {
            return Typed::broken();
        }
        let (mut kinds, mut equalities) = (Kinds::NONE, Vec::new());
        for option in options {
            let typed = self.value(option);
            self.lint_class(&subject, &typed.expr, &option.range);
            self.compares_lists |= subject.list.is_possible || typed.list.is_possible;
            let is_comparable = self.comparable(subject.kinds, typed.kinds, &option.range);
            kinds = kinds | if is_comparable { typed.kinds } else { Kinds::ANY };
            equalities.push(Expr::compare(subject.expr.clone(), Comparison::Equal, typed.expr));
        }
        self.narrow(&mut subject, kinds, range);
        let any = <[Expr; 1]>::try_from(equalities).map_or_else(|all| Expr::Apply(Op::Or, all.into()), |[only]| only);
        Typed::new(any, Kinds::BOOL)
    }

    fn arithmetic(&mut self, left: &syntax::Expr, op: Arithmetic, right: &syntax::Expr, range: &Range<usize>) -> Typed {
        let (mut left, mut right) = (self.value(left), self.value(right));
        [&mut left, &mut right].into_iter().for_each(|side| self.require_single(side, "arithmetic", range));
        let [left_kinds, right_kinds, kinds] = Kinds::of_arithmetic(left.kinds, op, right.kinds);
        if kinds == Kinds::NONE {
            let lacks_unit = (left.kinds | right.kinds).overlaps(Kinds::TIME | Kinds::DURATION)
                && (left.kinds == Kinds::NUMBER || right.kinds == Kinds::NUMBER)
                && matches!(op, Arithmetic::Add | Arithmetic::Subtract);
            let help = if lacks_unit { "give the number a unit, as in `5s`" } else { "" };
            self.refuse(range, format!("`{}` cannot combine {} and {}", op.symbol(), left.kinds, right.kinds), help);
            return Typed::broken();
        }
        self.narrow(&mut left, left_kinds, range);
        self.narrow(&mut right, right_kinds, range);
        // If the result turns out to be a number then so are the sides, except that the ratio of two
        // differences may be one of durations.
        let is_open =
            |side: &&Typed| side.kinds.overlaps(Kinds::NUMBER) && !(op == Arithmetic::Divide && side.is_computed);
        let uses = [&left, &right].into_iter().filter(is_open).flat_map(|side| side.uses.iter().copied()).collect();
        Typed {
            uses,
            is_computed: true,
            ..Typed::new(Expr::Apply(Op::Arithmetic(op), [left.expr, right.expr].into()), kinds)
        }
    }

    pub fn call_builtin(
        &mut self,
        word: &str,
        builtin: Builtin,
        written: &[&syntax::Expr],
        range: &Range<usize>,
    ) -> Typed {
        self.call(&Name::at(word.into(), range.clone()), written, range, |functions, operands| {
            functions.builtin(builtin, operands)
        })
    }

    fn call(
        &mut self,
        name: &Name,
        written: &[&syntax::Expr],
        range: &Range<usize>,
        resolve: impl Fn(&Functions, &[Expr]) -> Result<Function, CallError>,
    ) -> Typed {
        let mistakes = self.diagnostics.len();
        let mut arguments: Vec<Typed> = written.iter().map(|argument| self.value(argument)).collect();
        let operands = arguments.iter_mut().map(|argument| std::mem::replace(&mut argument.expr, Expr::TRUE));
        let (functions, operands) = (&self.definitions.functions, operands.collect::<Vec<_>>());
        let function = match resolve(functions, &operands) {
            Ok(function) => function,
            Err(error) => {
                match error {
                    CallError::Unknown => {
                        let alike =
                            words::AGGREGATES.iter().map(|(word, _)| *word).chain(["recent", "trailing", "percentile"]);
                        let message = super::unknown("function", name, functions.names().chain(alike));
                        self.refuse(&name.range, message, "if a field's name has brackets, put it in back-quotes");
                    }
                    CallError::Argument { .. } if self.diagnostics.len() > mistakes => {}
                    CallError::Argument { index, message } => self.refuse(&written[index].range, message, ""),
                    other => self.refuse(range, format!("`{}` {other}", name.value), ""),
                }
                return Typed::broken();
            }
        };
        let Signature { parameters, result, on_lists, .. } = *function.signature();
        let expr = Expr::Apply(Op::Call(function), operands.into());
        let needs = format!("`{}` needs", name.value);
        let (mut common, mut list) = (Kinds::ANY, ListOrigin::default());
        for (index, (argument, written)) in arguments.iter_mut().zip(written).enumerate() {
            let kinds = parameters[index.min(parameters.len() - 1)] & common;
            self.require(argument, kinds, &needs, &written.range, range);
            match on_lists {
                OnLists::Refuses => self.require_single(argument, &format!("`{}`", name.value), range),
                OnLists::Maps => list = argument.list.clone(),
                OnLists::Takes => {}
            }
            if matches!(result, Returns::Common) {
                common = common & argument.kinds;
            }
        }
        match result {
            Returns::Always(kinds) => Typed { list, ..Typed::new(expr, kinds) },
            Returns::Derived(derive) => {
                Typed::new(expr, derive(&arguments.iter().map(|argument| argument.kinds).collect::<Vec<_>>()))
            }
            Returns::Common => {
                arguments.iter_mut().for_each(|argument| self.narrow(argument, common, range));
                let is_computed = arguments.iter().any(|argument| argument.is_computed);
                Typed {
                    expr,
                    kinds: common,
                    uses: arguments.into_iter().flat_map(|it| it.uses).collect(),
                    is_computed,
                    list,
                }
            }
        }
    }
}
