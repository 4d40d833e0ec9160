//! Expressions, one function for each level of precedence, loosest first.

use cep_core::expr::{Arithmetic, Comparison};

use super::{Parsed, Parser};
use crate::{
    automaton::{Aggregate, Reach},
    syntax::{
        Expr, ExprKind, Literal, MAX_ARITHMETIC,
        lexer::TokenKind,
        words::{self, AGGREGATES, YOUNG_CALLS},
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
        let mut is_negated = matches!(self.spelling(1), "in" | "like" | "ilike") && self.eat("not");
        let kind = if let Some(sign) = self.comparison_sign() {
            self.advance();
            ExprKind::Compare(Box::new(left), sign, Box::new(self.sum()?))
        } else if self.eat("is") {
            is_negated = self.eat("not");
            self.expect("missing", "write `is missing` or `is not missing`; compare values with `=`")?;
            ExprKind::IsMissing(Box::new(left))
        } else if self.eat("in") {
            if self.is_at("(") {
                ExprKind::In(Box::new(left), self.options()?)
            } else if self.is_name(0) && !self.is_at_keyword() {
                ExprKind::InTable(Box::new(left), self.any_name("a table")?)
            } else {
                return Err(self.expected("`(`", "list the values in brackets: `in (1, 2, 3)`"));
            }
        } else if self.is_at("like") || self.is_at("ilike") {
            let ignores_case = self.is_at("ilike");
            self.advance();
            let patterns = if self.is_at("(") { self.options()? } else { vec![self.sum()?] };
            ExprKind::Like { subject: Box::new(left), patterns, ignores_case }
        } else if self.is_at("between") {
            let help = "write `x >= 1 and x <= 5` for a range";
            return Err(self.expected("an operator", help));
        } else {
            return Ok(left);
        };
        if self.comparison_sign().is_some() || matches!(self.spelling(0), "is" | "in" | "like" | "ilike") {
            return Err(self.report(self.here(), "comparisons cannot be chained", "write `1 < x and x < 5`"));
        }
        let test = self.node(start, kind);
        Ok(if is_negated { self.node(start, ExprKind::Not(Box::new(test))) } else { test })
    }

    fn options(&mut self) -> Parsed<Vec<Expr>> {
        Ok(self.bracketed(|parser| parser.separated(",", Self::expression))?.unwrap_or_default())
    }

    fn sum(&mut self) -> Parsed<Expr> {
        self.arithmetic(&[("+", Some(Arithmetic::Add)), ("-", Some(Arithmetic::Subtract))], |parser| {
            parser.arithmetic(
                &[("*", Some(Arithmetic::Multiply)), ("/", Some(Arithmetic::Divide)), ("%", None)],
                Self::signed,
            )
        })
    }

    /// Takes a chain that groups to the left. Each link makes the tree one deeper, so they are counted.
    fn arithmetic(
        &mut self,
        signs: &[(&str, Option<Arithmetic>)],
        operand: fn(&mut Self) -> Parsed<Expr>,
    ) -> Parsed<Expr> {
        let (start, beside) = (self.here().start, std::mem::take(&mut self.chain));
        let mut left = operand(self)?;
        while let Some(sign) = words::meaning(signs, self.spelling(0)) {
            let range = self.advance();
            let right = operand(self)?;
            self.chain += 1;
            if self.chain > MAX_ARITHMETIC {
                self.chain = 0;
                let message = format!("more than {MAX_ARITHMETIC} arithmetic operations are chained here");
                return Err(self.report(range, message, "group the terms with brackets: `(a + b) + (c + d)`"));
            }
            let kind = match sign {
                Some(sign) => ExprKind::Arithmetic(Box::new(left), sign, Box::new(right)),
                None => ExprKind::Remainder(Box::new(left), Box::new(right)),
            };
            left = self.node(start, kind);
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
            "[" => return Err(self.expected("a value", "conditions and lists go in round brackets")),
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
            _ if self.is_at("[") => self.lookup(name)?.unwrap_or(STAND_IN),
            _ if !self.is_at("(") => ExprKind::Path([name].into_iter().chain(self.members()?).collect()),
            _ if YOUNG_CALLS.contains(&word) && self.functions.is_hosts(word) => {
                ExprKind::Call(name, self.arguments()?)
            }
            "recent" | "trailing" => self.recent(word == "trailing")?,
            "percentile" => self.bracketed(Self::percentile)?.unwrap_or(STAND_IN),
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
            if !matches!(aggregate, Aggregate::Count | Aggregate::Collect) {
                self.report(range, "only `count` and `collect` take `distinct`", "leave it out");
            }
            aggregate =
                if aggregate == Aggregate::Collect { Aggregate::CollectDistinct } else { Aggregate::CountDistinct };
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

    fn percentile(&mut self) -> Parsed<ExprKind> {
        let argument = self.expression()?;
        self.expect(",", "say which, from 0 to 1: `percentile(a.x, 0.95)`")?;
        Ok(ExprKind::Percentile(Box::new(argument), Box::new(self.expression()?)))
    }

    fn recent(&mut self, is_trailing: bool) -> Parsed<ExprKind> {
        let inside = self.bracketed(|parser| {
            let test = parser.test()?;
            parser.expect(",", "say how far to look back: `recent(Rain, 5m)` or `recent(Rain, 20 events)`")?;
            Ok((Box::new(test), Reach { extent: parser.window()?, is_trailing }))
        })?;
        let field = self.members()?;
        Ok(inside.map_or(STAND_IN, |(test, reach)| ExprKind::Recent { test, reach, field }))
    }
}
