//! The `test` block. Its words mean nothing outside it.

use cep_core::{Event, Schema, Text, Time, Value};

use super::{Parsed, Parser};
use crate::syntax::{ExpectedMatch, Given, Node, TestCase, lexer::TokenKind};

const WORDS: [&str; 4] = ["from", "given", "wait", "expect"];
const LINES: &str = "a test holds events such as `5s Login(user = \"ada\")`, a `wait`, and `expect Pattern`";

impl Parser<'_> {
    /// Whether a test comes next. No file that has a field or a type called `test` can look like this.
    pub(super) fn is_at_test(&self) -> bool {
        self.is_at("test") && matches!(self.peek(1), TokenKind::Text(_)) && self.spelling(2) == "{"
    }

    /// Takes a test, and gives it unless it has a mistake.
    pub(super) fn test_case(&mut self) -> Parsed<Option<TestCase>> {
        let failures = self.failures;
        self.advance();
        let TokenKind::Text(name) = self.peek(0).clone() else {
            return Err(self.expected("the test's name", "write `test \"what it shows\" { … }`"));
        };
        let mut test = TestCase { name: Node::at(name, self.advance()), ..TestCase::new("") };
        let mut has_start = false;
        self.block(LINES, |parser| {
            let first = parser.at;
            if parser.test_line(&mut test, &mut has_start).is_err() {
                parser.skip_until(|parser| parser.is_at("}") || (parser.at > first && parser.starts_a_line()));
            }
        })?;
        if test.expected.is_empty() && self.failures == failures {
            let help = "add `expect Pattern` or `expect no Pattern`";
            return Err(self.report(test.name.range, "this test expects nothing, so it cannot fail", help));
        }
        test.events.sort_by_key(|event| event.time());
        Ok((self.failures == failures).then_some(test))
    }

    /// Layout is free, but after a mistake the next line of text is the likeliest place to go on from.
    fn starts_a_line(&self) -> bool {
        let gap = &self.source.text()[self.tokens[self.at - 1].range.end..self.here().start];
        gap.contains('\n') && (WORDS.contains(&self.spelling(0)) || self.is_at_time())
    }

    fn is_at_time(&self) -> bool {
        matches!(self.peek(0), TokenKind::Numeral(_) | TokenKind::Text(_))
    }

    fn test_line(&mut self, test: &mut TestCase, has_start: &mut bool) -> Parsed<()> {
        let word = self.here();
        if self.eat("from") {
            if std::mem::replace(has_start, true) {
                return Err(self.report(word, "`from` must come before any other time", "move it to the top"));
            }
            test.start = self.date()?;
        } else if self.eat("given") {
            let start = self.here().start;
            let given = self.given()?;
            test.given.push(self.node(start, given));
        } else if self.eat("wait") {
            if test.wait.replace(self.duration()?.value).is_some() {
                self.report(word, "`wait` is given twice", "time runs on between two events anyway");
            }
        } else if self.eat("expect") {
            let expected = self.expected_match(test, has_start)?;
            test.expected.push(expected);
        } else if self.is_at_time() {
            let times = self.separated(",", |parser| parser.test_time(test, has_start))?;
            let start = self.here().start;
            let event_type = if self.eat("event") { None } else { Some(self.record_name("a type")?) };
            let typed = event_type.map(|name| (Schema::TYPE.into(), name.into()));
            let (names, values): (Vec<_>, Vec<_>) =
                self.record(typed.into_iter().collect(), false)?.into_iter().unzip();
            let event = self.node(start, Event::from_values(Time::default(), &Schema::new(names), values));
            if test.wait.is_some() {
                self.report(event.range.clone(), "no event can follow `wait`", "give it a later time instead");
            }
            let at = |time| Node::at(event.value.clone().with_time(time), event.range.clone());
            test.events.extend(times.into_iter().map(at));
        } else {
            return Err(self.expected_word("an event's time, `expect` or `}`", &WORDS, LINES));
        }
        Ok(())
    }

    fn given(&mut self) -> Parsed<Given> {
        let is_empty = self.spelling(1) != "=" && self.eat("no");
        let name = self.any_name("a parameter or a table")?.value;
        if is_empty || self.is_at("(") {
            return Ok(Given::Row(name, if is_empty { Vec::new() } else { self.record(Vec::new(), true)? }));
        }
        self.expect("=", "write `given limit = 3` for a parameter, and `given Limits(card = \"c1\")` for a row")?;
        Ok(Given::Parameter(name, self.constant()?))
    }

    fn expected_match(&mut self, test: &mut TestCase, has_start: &mut bool) -> Parsed<Node<ExpectedMatch>> {
        let count = match self.peek(0) {
            TokenKind::Numeral(_) => self.whole_number("a number of matches", 0..=u32::MAX)?,
            _ => u32::from(!self.eat("no")),
        };
        let start = self.here().start;
        let mut expected = ExpectedMatch::new(self.record_name("a pattern's name")?).times(count);
        expected.fields = self.record(Vec::new(), false)?;
        let range = self.since(start);
        if self.eat("at") {
            expected.time = Some(self.test_time(test, has_start)?);
        }
        if self.eat("rows") {
            if !self.is_at("(") {
                return Err(self.expected("`(`", "list the rows in brackets: `rows (1, 3)`"));
            }
            let row = |parser: &mut Self| parser.whole_number("a row", 1..=u32::MAX).map(u64::from);
            expected.rows = self.bracketed(|parser| parser.separated(",", row))?;
        }
        Ok(Node::at(expected, range))
    }

    /// Takes a duration since the start, or a date. A date that comes first is the start.
    fn test_time(&mut self, test: &mut TestCase, has_start: &mut bool) -> Parsed<Time> {
        let is_first = !std::mem::replace(has_start, true);
        if !matches!(self.peek(0), TokenKind::Text(_)) {
            return Ok(test.start + self.duration()?.value);
        }
        let time = self.date()?;
        if is_first {
            test.start = time;
        }
        Ok(time)
    }

    fn date(&mut self) -> Parsed<Time> {
        let help = "write it in ISO 8601, in quotes: \"2026-03-02T09:00:00Z\"";
        let TokenKind::Text(text) = self.peek(0).clone() else { return Err(self.expected("a time", help)) };
        let range = self.advance();
        text.parse::<Time>().map_err(|error| self.report(range, error.to_string(), help))
    }

    /// Takes a dotted name. The words of patterns are plain names here.
    fn record_name(&mut self, what: &str) -> Parsed<Text> {
        let head = self.any_name(what)?;
        let parts: Vec<_> = [head].into_iter().chain(self.members()?).map(|name| name.value).collect();
        Ok(parts.join(".").into())
    }

    /// Adds `(name = value, …)` to some fields, if it comes next.
    fn record(&mut self, mut fields: Vec<(Text, Value)>, is_row: bool) -> Parsed<Vec<(Text, Value)>> {
        let mut field = |parser: &mut Self| {
            let start = parser.here().start;
            let name = parser.record_name("a field's name")?;
            if name == "time" && !is_row {
                let help = "an event's time stands before it, and a match's after `at`";
                parser.report(parser.since(start), "`time` is not a field", help);
            } else if fields.iter().any(|(known, _)| *known == name) {
                parser.report(parser.since(start), format!("`{name}` is given twice"), "keep one of them");
            }
            let value = if parser.eat("is") {
                parser.expect("missing", "write `is missing`").map(|()| Value::Missing)?
            } else {
                parser.expect("=", "a test gives values, as in `user = \"ada\", ok = false`")?;
                parser.constant()?
            };
            fields.push((name, value));
            if parser.is_at("and") {
                return Err(parser.expected("`,` or `)`", "put a comma between two fields"));
            }
            Ok(())
        };
        if self.is_at("(") {
            self.bracketed(|parser| parser.separated(",", &mut field))?;
        }
        Ok(fields)
    }

    fn constant(&mut self) -> Parsed<Value> {
        if !self.eat("[") {
            return self.single_constant();
        }
        let items = if self.is_at("]") { Vec::new() } else { self.separated(",", Self::single_constant)? };
        self.expect("]", "close the list").map(|()| items.into())
    }

    fn single_constant(&mut self) -> Parsed<Value> {
        let is_negative = matches!(self.peek(1), TokenKind::Numeral(_)) && self.eat("-");
        let value = match self.peek(0) {
            TokenKind::Numeral(_) => return self.numeral(is_negative),
            TokenKind::Text(text) => text.clone().into(),
            TokenKind::Word(word @ ("true" | "false")) => (*word == "true").into(),
            _ => return Err(self.expected("a value", "write a number, \"text\", true, false or a duration")),
        };
        self.advance();
        Ok(value)
    }
}
