//! The items of a file, and the clauses of a pattern.

use std::ops::Range;

use super::{Parsed, Parser, Reported};
use crate::{
    automaton::Window,
    syntax::{
        Body, Declaration, FieldDeclaration, File, Let, Node, Pattern, Shape,
        lexer::TokenKind,
        words::{CLAUSES, FIELD_TYPES, ITEMS, JOINERS, REPORTS, SELECTIONS},
    },
};

impl Parser<'_> {
    pub(super) fn file(&mut self) -> File {
        let mut file = File::default();
        while !self.is_at_end() {
            if self.item(&mut file).is_err() {
                self.skip_until(|_| false);
            }
        }
        file
    }

    /// Adds the next item to `file`, if it has no mistake. Takes at least one token.
    fn item(&mut self, file: &mut File) -> Parsed<()> {
        let (word, start, failures) = (self.spelling(0), self.here().start, self.failures);
        if word == "test" {
            return self.test_case().map(|test| file.tests.extend(test));
        }
        if !ITEMS.contains(&word) {
            let help = match word {
                "}" => "leave it out: no `{` is open",
                _ if CLAUSES.contains(&word) => "clauses stand inside a pattern: `pattern Name { match … }`",
                _ => "a file holds items such as `pattern Name { match A then B }`",
            };
            let known = [ITEMS.as_slice(), &JOINERS].concat();
            let reported = self.expected_word("`pattern`, `let`, `event` or `assume never`", &known, help);
            self.advance();
            return Err(reported);
        }
        self.advance();
        match word {
            "pattern" => {
                let name = self.any_name("the pattern's name")?;
                let body = self.body(self.since(start))?;
                file.patterns.extend((self.failures == failures).then_some(Pattern { name, body }));
            }
            "let" => {
                let name = self.new_name("a name")?;
                match self.expect("=", "write `let name = expression`").and_then(|_| self.expression()) {
                    Ok(value) if self.failures == failures => file.lets.push(Let { name, value }),
                    failed => {
                        self.lost_lets.push(name.value);
                        failed?;
                    }
                }
            }
            "event" => {
                let declaration = self.declaration()?;
                file.declarations.extend((self.failures == failures).then(|| self.node(start, declaration)));
            }
            _ => {
                self.expect("never", "write `assume never { match … }`")?;
                let head = self.since(start);
                let body = self.body(head.clone())?;
                file.assumptions.extend((self.failures == failures).then_some(Node::at(body, head)));
            }
        }
        Ok(())
    }

    /// Takes `{`, then calls `part` until the `}`.
    pub(super) fn block(&mut self, help: &str, mut part: impl FnMut(&mut Self)) -> Parsed<()> {
        let (open, failures) = (self.here(), self.failures);
        self.expect("{", help)?;
        while !self.eat("}") {
            if self.is_at_end() || self.is_at_item() {
                // After another mistake the `}` may only have been skipped.
                let is_sure = self.failures == failures;
                return Err(if is_sure {
                    self.report(open, "this `{` is never closed", "add a `}`")
                } else {
                    Reported
                });
            }
            part(self);
        }
        Ok(())
    }

    fn declaration(&mut self) -> Parsed<Declaration> {
        let event_type = if self.is_at("{") { None } else { Some(self.dotted_name("a type's name")?) };
        let mut fields = Vec::new();
        self.block("declare fields as in `event Login { user: text, ok: bool }`", |parser| {
            let first = parser.at;
            match parser.field_declaration() {
                Ok(field) => fields.push(field),
                Err(Reported) => {
                    parser.skip_until(|parser| parser.is_at("}") || (parser.at > first && parser.spelling(1) == ":"));
                }
            }
        })?;
        Ok(Declaration { event_type, fields })
    }

    /// Takes a field and the comma after it.
    fn field_declaration(&mut self) -> Parsed<FieldDeclaration> {
        let name = self.dotted_name("a field's name")?;
        self.expect(":", "write `name: type`; a name with spaces or signs needs back-quotes")?;
        let start = self.here().start;
        let field_type = self.choice("a field's type", &FIELD_TYPES).map(|chosen| self.node(start, chosen))?;
        let field = self.uncertainty_of(name, field_type)?;
        if !(self.eat(",") || self.is_at("}") || self.is_at_end() || self.is_at_item()) {
            return Err(self.expected_word("`,` or `}`", &["error", "bias"], "put a comma between two fields"));
        }
        Ok(field)
    }

    /// Takes the clauses and their braces; `head` is what stands before them.
    fn body(&mut self, head: Range<usize>) -> Parsed<Body> {
        let mut body = Body::new(Shape::stand_in());
        let (mut seen, failures) = (Vec::new(), self.failures);
        self.block("the clauses stand in braces; a name with spaces or signs needs back-quotes", |parser| {
            let first = parser.at;
            if parser.clause(&mut body, &mut seen).is_err() {
                parser.skip_until(|parser| parser.is_at_last_brace() || (parser.at > first && parser.is_at_clause()));
                // A `}` that closes nothing must not stop the parser for good.
                parser.at += usize::from(parser.at == first && !parser.is_at_end() && !parser.is_at("}"));
            }
        })?;
        if !seen.contains(&"match") && self.failures == failures {
            return Err(self.report(head, "there is no `match` clause", "add one, such as `match A then B`"));
        }
        Ok(body)
    }

    fn clause(&mut self, body: &mut Body, seen: &mut Vec<&'static str>) -> Parsed<()> {
        let Some(word) = CLAUSES.into_iter().find(|word| self.is_at(word)) else {
            return Err(self.not_a_clause(seen.last().copied()));
        };
        let range = self.advance();
        let start = range.start;
        if seen.contains(&word) {
            let help = match word {
                "by" | "emit" => "join the two with a comma",
                "having" => "join the two with `and`",
                "until" => "join the two with `or`",
                "match" => "join the two with `then` or `or`, or write two patterns",
                _ => "keep one of them",
            };
            self.report(range, format!("`{word}` is given twice"), help);
        }
        seen.retain(|earlier| *earlier != word);
        seen.push(word);
        match word {
            "match" => body.shape = self.shape()?,
            "by" => body.by = self.separated(",", |parser| parser.dotted_name("a field's name"))?,
            "select" => body.select = Some(self.choice("a selection", &SELECTIONS).map(|it| self.node(start, it))?),
            "within" => body.within = Some(self.window().map(|window| self.node(start, window))?),
            "having" => body.having = Some(self.expression()?),
            "report" => body.report = Some(self.choice("what to report", &REPORTS).map(|it| self.node(start, it))?),
            "emit" => body.emit = self.separated(",", Self::emitted)?,
            "until" => body.until = Some(self.expression()?),
            "idle" => body.idle = Some(self.duration().map(|span| self.node(start, span.value))?),
            "confidence" => body.confidence = Some(self.probability().map(|chance| self.node(start, chance))?),
            _ => {
                let TokenKind::Text(file) = self.peek(0).clone() else {
                    return Err(self.expected("a file's name", "write `network \"fault.bif\"`"));
                };
                self.advance();
                body.network = Some(self.node(start, file));
            }
        }
        Ok(())
    }

    /// Reports a token that neither continues the clause before it nor starts a new one.
    fn not_a_clause(&mut self, clause_before: Option<&str>) -> Reported {
        let clauses = format!("the clauses are `{}`", CLAUSES.join("`, `"));
        let (what, help) = match (clause_before, self.spelling(0)) {
            (_, ")") => ("a clause or `}`", "leave it out: no `(` is open"),
            (_, "where") => ("a clause or `}`", "put the condition in brackets after its type, or use `having`"),
            (Some("match"), "and") => ("`then` or `or`", "for steps in any order, write `all(A, B)`"),
            (Some("match"), "for") => ("`then` or `or`", "`for` belongs to an absence; to limit a match, use `within`"),
            (Some("match"), "-") => ("`then` or `or`", "a type with a `-` in its name needs back-quotes"),
            (Some("match"), _) => {
                ("`then`, `or` or a clause", "join steps with `then`; a type with a space needs back-quotes")
            }
            (Some("by" | "emit"), _) => {
                ("`,` or a clause", "put a comma between two; a name with a space needs back-quotes")
            }
            _ => ("a clause or `}`", clauses.as_str()),
        };
        self.expected_word(what, &[CLAUSES.as_slice(), &JOINERS].concat(), help)
    }

    fn window(&mut self) -> Parsed<Window> {
        if !matches!(self.spelling(1), "events" | "event") {
            return Ok(Window::Time(self.duration()?.value));
        }
        let count = self.whole_number("a number of events", 1..=u32::MAX)?;
        self.advance();
        Ok(Window::Events(count.into()))
    }

    fn emitted(&mut self) -> Parsed<Let> {
        let name = self.dotted_name("a name")?;
        self.expect("=", "each field needs a name: `emit total = sum(a.amount)`")?;
        Ok(Let { name, value: self.expression()? })
    }
}
