//! The items of a file, and the clauses of a pattern.

use std::ops::Range;

use cep_core::Text;

use super::{Parsed, Parser, Reported};
use crate::{
    automaton::Window,
    syntax::{
        Body, Declaration, FieldDeclaration, File, KeyField, Let, Node, Pattern, Shape,
        lexer::TokenKind,
        words::{CLAUSES, FIELD_TYPES, ITEMS, JOINERS, REPORTS, SELECTIONS, WINDOW_CLAUSES},
    },
};

impl Parser<'_> {
    pub(super) fn file(&mut self) -> File {
        let mut file = File::default();
        while !self.is_at_end() {
            let first = self.here();
            if self.item(&mut file).is_err() {
                self.skip_until(|_| false);
            } else if let (next @ 1.., name) = self.source.file_at(self.since(first.start).end.saturating_sub(1))
                && next > first.start
            {
                let help = "each file must hold whole items; is a `}` missing here?";
                self.report(first, format!("this does not end in its own file, but in {name}"), help);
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
            let reported = self.expected_word(
                "`pattern`, `window`, `let`, `param`, `table`, `event` or `assume never`",
                &known,
                help,
            );
            self.advance();
            return Err(reported);
        }
        self.advance();
        match word {
            "pattern" | "window" => {
                let name = self.any_name(&format!("the {word}'s name"))?;
                let body = self.body(self.since(start), word == "window")?;
                file.patterns.extend((self.failures == failures).then_some(Pattern { name, body }));
            }
            "table" => {
                let table = self.table()?;
                file.tables.extend((self.failures == failures).then_some(table));
            }
            "let" | "param" => {
                let name = self.new_name("a name")?;
                let (all, help) = match word {
                    "let" => (&mut file.lets, "write `let name = expression`"),
                    _ => (&mut file.parameters, "write `param name = 5`"),
                };
                match self.expect("=", help).and_then(|_| self.expression()) {
                    Ok(value) if self.failures == failures => all.push(Let { name, value }),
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
                let body = self.body(head.clone(), false)?;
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
        Ok(Declaration {
            event_type,
            fields: self.fields("declare fields as in `event Login { user: text, ok: bool }`")?,
        })
    }

    /// Takes declared fields and their braces.
    pub(super) fn fields(&mut self, help: &str) -> Parsed<Vec<FieldDeclaration>> {
        let mut fields = Vec::new();
        self.block(help, |parser| {
            let first = parser.at;
            match parser.field_declaration() {
                Ok(field) => fields.push(field),
                Err(Reported) => {
                    parser.skip_until(|parser| parser.is_at("}") || (parser.at > first && parser.spelling(1) == ":"));
                }
            }
        })?;
        Ok(fields)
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
    fn body(&mut self, head: Range<usize>, is_window: bool) -> Parsed<Body> {
        let mut body = Body::new(Shape::stand_in());
        let (mut seen, failures) = (Vec::new(), self.failures);
        self.block("the clauses stand in braces; a name with spaces or signs needs back-quotes", |parser| {
            let first = parser.at;
            if parser.clause(&mut body, &mut seen, is_window).is_err() {
                parser.skip_until(|parser| parser.is_at_last_brace() || (parser.at > first && parser.is_at_clause()));
                // A `}` that closes nothing must not stop the parser for good.
                parser.at += usize::from(parser.at == first && !parser.is_at_end() && !parser.is_at("}"));
            }
        })?;
        let (message, help) = match is_window {
            _ if self.failures != failures => return Ok(body),
            false if !seen.contains(&"match") => ("there is no `match` clause", "add one, such as `match A then B`"),
            true if !seen.contains(&"of") => ("there is no `of` clause", "add one, such as `of t: Transfer`"),
            true if body.windowing.is_none() => {
                ("a window needs `every` or `gap`", "add `every 1h`, or `gap 30m` for sessions")
            }
            _ => return Ok(body),
        };
        Err(self.report(head, message, help))
    }

    fn clause(&mut self, body: &mut Body, seen: &mut Vec<&'static str>, is_window: bool) -> Parsed<()> {
        let clauses = if is_window { &WINDOW_CLAUSES[..] } else { &CLAUSES };
        let Some(&word) = clauses.iter().find(|word| self.is_at(word)) else {
            return Err(self.not_a_clause(seen.last().copied(), clauses));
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
            "of" => body.shape = self.window_step()?,
            "every" | "gap" => self.windowing(word, start, body)?,
            "throttle" => body.throttle = Some(self.duration().map(|span| self.node(start, span.value))?),
            "by" => body.by = self.separated(",", Self::key_field)?,
            "select" => body.select = Some(self.choice("a selection", &SELECTIONS).map(|it| self.node(start, it))?),
            "within" => body.within = Some(self.window().map(|window| self.node(start, window))?),
            "having" => body.having = Some(self.expression()?),
            "report" => body.report = Some(self.choice("what to report", &REPORTS).map(|it| self.node(start, it))?),
            "emit" => body.emit = self.separated(",", Self::emitted)?,
            "until" => body.until = Some(self.expression()?),
            "idle" => body.idle = Some(self.duration().map(|span| self.node(start, span.value))?),
            "confidence" => body.confidence = Some(self.probability().map(|chance| self.node(start, chance))?),
            _ => {
                body.network =
                    Some(self.text("a file's name", "write `network \"fault.bif\"`").map(|it| self.node(start, it))?)
            }
        }
        Ok(())
    }

    /// Takes text in double quotes.
    pub(super) fn text(&mut self, what: &str, help: &str) -> Parsed<Text> {
        let TokenKind::Text(text) = self.peek(0).clone() else { return Err(self.expected(what, help)) };
        self.advance();
        Ok(text)
    }

    fn key_field(&mut self) -> Parsed<KeyField> {
        let name = self.dotted_name("a field's name")?;
        if self.is_at("(") {
            let help = "a computed key needs a name: `by user = lower(user)`";
            return Err(self.expected("`,` or a clause", help));
        }
        Ok(KeyField { name, value: self.eat("=").then(|| self.expression()).transpose()? })
    }

    /// Reports a token that neither continues the clause before it nor starts a new one.
    fn not_a_clause(&mut self, clause_before: Option<&str>, known: &[&str]) -> Reported {
        let clauses = format!("the clauses are `{}`", known.join("`, `"));
        let (what, help) = match (clause_before, self.spelling(0)) {
            (_, ")") => ("a clause or `}`", "leave it out: no `(` is open"),
            (_, "where") => ("a clause or `}`", "put the condition in brackets after its type, or use `having`"),
            (_, "every" | "gap") => ("a clause or `}`", "that is a clause of `window Name { of … }`"),
            (_, word) if CLAUSES.contains(&word) => ("a clause of a window", clauses.as_str()),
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
        self.expected_word(what, &[known, &JOINERS].concat(), help)
    }

    pub(super) fn window(&mut self) -> Parsed<Window> {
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
