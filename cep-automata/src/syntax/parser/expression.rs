//! Expressions, one function for each level of precedence, loosest first.

use cep_core::expr::{Arithmetic, Comparison};

use super::{Parsed, Parser};
use crate::{
    automaton::Aggregate,
    syntax::{
        Expr, ExprKind, Literal, MAX_ARITHMETIC,
        lexer::TokenKind,
        words::{self, AGGREGATES},
    },
};

/// Takes the place of an expression that had a mistake.
const STAND_IN: ExprKind = ExprKind::And(Vec::new());

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.joined("or", ExprKind::Or, |parser| parser.joined("and", ExprKind::And, Self::negation))
    }

    fn joined(
        &mut self,
        word: &str,
        join: fn(Vec<Expr>) -> ExprKind,
        part: fn(&mut Self) -> Parsed<Expr>,
    ) -> Parsed<Expr> {
        let start = self.here().start;
        Ok(match <[Expr; 1]>::try_from(self.separated(word, part)?) {
            Ok([only]) => only,
            Err(parts) => self.node(start, join(parts)),
        })
    }

    fn negation(&mut self) -> Parsed<Expr> {
        let start = self.here().start;
        if !self.eat("not") {
            return self.comparison();
        }
        let operand = self.nested(Self::negation)?;
        Ok(self.node(start, ExprKind::Not(Box::new(operand))))
    }

    fn comparison_sign(&self) -> Option<Comparison> {
        use Comparison::{AtLeast, AtMost, Equal, Greater, Less, NotEqual};
        [Equal, NotEqual, Less, AtMost, Greater, AtLeast].into_iter().find(|sign| self.is_at(sign.symbol()))
    }

    fn comparison(&mut self) -> Parsed<Expr> {
        let start = self.here().start;
        let left = self.sum()?;
        let mut is_negated = self.spelling(1) == "in" && self.eat("not");
        let kind = if let Some(sign) = self.comparison_sign() {
            self.advance();
            ExprKind::Compare(Box::new(left), sign, Box::new(self.sum()?))
        } else if self.eat("is") {
            is_negated = self.eat("not");
            self.expect("missing", "write `is missing` or `is not missing`; compare values with `=`")?;
            ExprKind::IsMissing(Box::new(left))
        } else if self.eat("in") {
            if !self.is_at("(") {
                return Err(self.expected("`(`", "list the values in brackets: `in (1, 2, 3)`"));
            }
            let options = self.bracketed(|parser| parser.separated(",", Self::expression))?;
            ExprKind::In(Box::new(left), options.unwrap_or_default())
        } else if self.is_at("between") || self.is_at("like") {
            let help = "write `x >= 1 and x <= 5` for a range, and `contains`, `starts_with` or `matches` for text";
            return Err(self.expected("an operator", help));
        } else {
            return Ok(left);
        };
        if self.comparison_sign().is_some() || self.is_at("is") || self.is_at("in") {
            return Err(self.report(self.here(), "comparisons cannot be chained", "write `1 < x and x < 5`"));
        }
        let test = self.node(start, kind);
        Ok(if is_negated { self.node(start, ExprKind::Not(Box::new(test))) } else { test })
    }

    fn sum(&mut self) -> Parsed<Expr> {
        self.arithmetic([Arithmetic::Add, Arithmetic::Subtract], |parser| {
            parser.arithmetic([Arithmetic::Multiply, Arithmetic::Divide], Self::signed)
        })
    }

    /// Takes a chain that groups to the left. Each link makes the tree one deeper, so they are counted.
    fn arithmetic(&mut self, signs: [Arithmetic; 2], operand: fn(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        let (start, beside) = (self.here().start, std::mem::take(&mut self.chain));
        let mut left = operand(self)?;
        while let Some(sign) = signs.into_iter().find(|sign| self.is_at(sign.symbol())) {
            let range = self.advance();
            let right = operand(self)?;
            self.chain += 1;
            if self.chain > MAX_ARITHMETIC {
                self.chain = 0;
                let message = format!("more than {MAX_ARITHMETIC} arithmetic operations are chained here");
                return Err(self.report(range, message, "group the terms with brackets: `(a + b) + (c + d)`"));
            }
            left = self.node(start, ExprKind::Arithmetic(Box::new(left), sign, Box::new(right)));
        }
        self.chain = self.chain.max(beside);
        Ok(left)
    }

    fn signed(&mut self) -> Parsed<Expr> {
        let start = self.here().start;
        let is_negative = self.eat("-");
        let kind = match self.peek(0) {
            TokenKind::Numeral(_) => ExprKind::Literal(Literal(self.numeral(is_negative)?)),
            _ if is_negative => ExprKind::Negate(Box::new(self.nested(Self::signed)?)),
            _ => self.operand()?,
        };
        Ok(self.node(start, kind))
    }

    fn operand(&mut self) -> Parsed<ExprKind> {
        let word = self.spelling(0);
        if let TokenKind::Text(text) = self.peek(0).clone() {
            self.advance();
            return Ok(ExprKind::Literal(Literal(text.into())));
        }
        match word {
            "(" => return Ok(self.bracketed(Self::expression)?.map_or(STAND_IN, |inner| inner.value)),
            "not" => return Err(self.expected("a value", "write `(not …)`; a field of that name needs back-quotes")),
            _ if !self.is_name(0) || self.is_at_keyword() => {
                return Err(self.expected("a value", "write a field, a number, \"text\" or a duration before it"));
            }
            _ => {}
        }
        let name = self.any_name("a value")?;
        Ok(match word {
            "true" | "false" => ExprKind::Literal(Literal((word == "true").into())),
            "prev" if self.is_at(".") => ExprKind::Prev(self.members()?),
            "prev" => {
                let help = "write `prev.speed`; a field called `prev` needs back-quotes";
                return Err(self.report(name.range, "`prev` must be followed by a field", help));
            }
            _ if !self.is_at("(") => ExprKind::Path([name].into_iter().chain(self.members()?).collect()),
            "recent" => self.recent()?,
            _ => match words::meaning(&AGGREGATES, word) {
                Some(aggregate) => self.bracketed(|parser| parser.aggregated(aggregate))?.unwrap_or(STAND_IN),
                None => ExprKind::Call(name, self.arguments()?),
            },
        })
    }

    /// Takes the brackets of a call, and what they hold.
    pub(super) fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        let list = |parser: &mut Self| match parser.is_at(")") {
            true => Ok(Vec::new()),
            false => parser.separated(",", Self::expression),
        };
        Ok(self.bracketed(list)?.unwrap_or_default())
    }

    /// Takes what stands in an aggregate's brackets.
    fn aggregated(&mut self, mut aggregate: Aggregate) -> Parsed<ExprKind> {
        if self.is_at("distinct") && !matches!(self.spelling(1), ")" | ".") {
            let range = self.advance();
            if aggregate != Aggregate::Count {
                self.report(range, "only `count` takes `distinct`", "leave it out");
            }
            aggregate = Aggregate::CountDistinct;
        }
        if self.is_at("*") || self.is_at(")") {
            return Err(
                self.expected("a step or its field", "name a step `a: A+`, then write `count(a)` or `sum(a.x)`")
            );
        }
        let argument = self.expression()?;
        if self.is_at(",") {
            let help = match aggregate {
                Aggregate::Min => "for the smallest of several values, write `least(x, y)`",
                Aggregate::Max => "for the largest of several values, write `greatest(x, y)`",
                _ => "write `count(a)` or `sum(a.x)` for a step, and `count(recent(A, 5m))` to look back",
            };
            return Err(self.report(self.here(), "an aggregate takes one argument", help));
        }
        Ok(ExprKind::Aggregate(aggregate, Box::new(argument)))
    }

    fn recent(&mut self) -> Parsed<ExprKind> {
        let inside = self.bracketed(|parser| {
            let test = parser.test()?;
            parser.expect(",", "say how far to look back: `recent(Rain, 5m)`")?;
            Ok((Box::new(test), parser.duration()?))
        })?;
        let field = self.members()?;
        Ok(inside.map_or(STAND_IN, |(test, span)| ExprKind::Recent { test, span, field }))
    }
}
