//! A recursive-descent parser. After a mistake it resumes at the closing bracket, the next clause or the next item.
//!
//! This file moves over the tokens and recovers; the grammar is in the modules below.

mod expression;
mod item;
mod literal;
mod shape;
mod table;
mod test_case;
mod uncertainty;
mod window;

use std::ops::Range;

use cep_core::{Text, expr::Functions};

use super::{
    Diagnostic, Expr, File, MAX_BYTES, MAX_MISTAKES, MAX_NESTING, Name, Node, RulesError, Source, did_you_mean,
    lexer::{Token, TokenKind, tokenize},
    words::{self, CLAUSES, ITEMS, JOINERS, NOT_FIELDS, WINDOW_CLAUSES, YOUNG},
};

/// Says that a mistake has been reported, and that the caller must find a place to resume.
struct Reported;

type Parsed<T> = Result<T, Reported>;

impl Source {
    /// Parses the text as a rules file.
    pub fn parse(&self) -> Result<File, RulesError> {
        self.parse_for(&Functions::new())
    }

    /// The same for a host that has added functions.
    pub(crate) fn parse_for(&self, functions: &Functions) -> Result<File, RulesError> {
        let (file, _, mistakes) = self.parse_leniently(functions);
        if mistakes.is_empty() { Ok(file) } else { Err(RulesError::new(mistakes)) }
    }

    /// Parses the text as one expression.
    pub fn parse_expression(&self) -> Result<Expr, RulesError> {
        self.parse_expression_for(&Functions::new())
    }

    /// The same for a host that has added functions.
    pub(crate) fn parse_expression_for(&self, functions: &Functions) -> Result<Expr, RulesError> {
        let mut parser = Parser::new(self, functions)?;
        let parsed = parser.expression().and_then(|expr| match parser.peek(0) {
            TokenKind::End => Ok(expr),
            _ => Err(parser.expected("an operator or the end", "join conditions with `and` or `or`")),
        });
        parsed.ok().filter(|_| parser.mistakes.is_empty()).ok_or_else(|| RulesError::new(parser.into_mistakes()))
    }

    /// The items that parse, and the mistakes of the others, so that the compiler can add its own.
    pub(crate) fn parse_leniently(&self, functions: &Functions) -> (File, Vec<Text>, Vec<Diagnostic>) {
        match Parser::new(self, functions) {
            Ok(mut parser) => (parser.file(), std::mem::take(&mut parser.lost_lets), parser.into_mistakes()),
            Err(mistake) => (File::default(), Vec::new(), vec![mistake]),
        }
    }
}

struct Parser<'a> {
    source: &'a Source,
    functions: &'a Functions,
    tokens: Vec<Token<'a>>,
    /// The index of the next token.
    at: usize,
    mistakes: Vec<Diagnostic>,
    /// The names of the `let`s that were left out for a mistake.
    lost_lets: Vec<Text>,
    /// How often parsing has failed, also at tokens that the lexer had reported.
    failures: usize,
    /// How many brackets and prefix operators are open.
    nesting: usize,
    /// The longest chain of arithmetic, one operation feeding the next, in the operand being parsed.
    chain: usize,
}

impl<'a> Parser<'a> {
    fn new(source: &'a Source, functions: &'a Functions) -> Result<Self, Diagnostic> {
        let size = source.text().len();
        if size > MAX_BYTES {
            let message = format!("the rules take {size} bytes, and the limit is {MAX_BYTES}");
            return Err(source.error(0..0, message).with_help("check that this is a rules file, or split it"));
        }
        let (tokens, mistakes) = tokenize(source);
        Ok(Self {
            source,
            functions,
            tokens,
            at: 0,
            mistakes,
            lost_lets: Vec::new(),
            failures: 0,
            nesting: 0,
            chain: 0,
        })
    }

    fn into_mistakes(mut self) -> Vec<Diagnostic> {
        self.mistakes.sort_by_key(|mistake| mistake.range().start);
        if let Some(next) = self.mistakes.get(MAX_MISTAKES).map(Diagnostic::range) {
            self.mistakes.truncate(MAX_MISTAKES);
            let last = self.source.error(next, format!("stopped here, after {MAX_MISTAKES} mistakes"));
            self.mistakes.push(last.with_help("check that this is a rules file"));
        }
        self.mistakes
    }

    fn token(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    fn peek(&self, ahead: usize) -> &TokenKind<'a> {
        &self.token(ahead).kind
    }

    /// A coming word or sign; empty for any other token.
    fn spelling(&self, ahead: usize) -> &'a str {
        match *self.peek(ahead) {
            TokenKind::Word(spelling) | TokenKind::Sign(spelling) => spelling,
            _ => "",
        }
    }

    fn is_at(&self, spelling: &str) -> bool {
        self.spelling(0) == spelling
    }

    fn is_name(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), TokenKind::Word(_) | TokenKind::Quoted(_))
    }

    fn is_at_end(&self) -> bool {
        *self.peek(0) == TokenKind::End
    }

    /// The bytes of the next token.
    fn here(&self) -> Range<usize> {
        self.token(0).range.clone()
    }

    /// The bytes from `start` to the end of the last token taken.
    fn since(&self, start: usize) -> Range<usize> {
        start..self.tokens[self.at.saturating_sub(1)].range.end.max(start)
    }

    fn node<T>(&self, start: usize, value: T) -> Node<T> {
        Node::at(value, self.since(start))
    }

    /// Takes the next token, and gives its bytes.
    fn advance(&mut self) -> Range<usize> {
        let range = self.here();
        self.at += usize::from(!self.is_at_end());
        range
    }

    fn eat(&mut self, spelling: &str) -> bool {
        let is_next = self.is_at(spelling);
        self.at += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, spelling: &str, help: &str) -> Parsed<()> {
        if self.eat(spelling) { Ok(()) } else { Err(self.expected_word(&format!("`{spelling}`"), &[spelling], help)) }
    }

    fn report(&mut self, range: Range<usize>, message: impl Into<String>, help: impl Into<String>) -> Reported {
        self.failures += 1;
        // A second message about one place would only be a consequence of the first.
        let is_new = |known: &[Diagnostic]| known.iter().all(|mistake| mistake.range().start != range.start);
        if self.mistakes.len() <= 2 * MAX_MISTAKES && is_new(&self.mistakes) {
            self.mistakes.push(self.source.error(range, message).with_help(help));
        }
        Reported
    }

    /// Reports that the next token is not the one needed.
    fn expected(&mut self, what: &str, help: impl Into<String>) -> Reported {
        let written = &self.source.text()[self.here()];
        let found = match self.peek(0) {
            TokenKind::Mistake => {
                self.failures += 1;
                return Reported;
            }
            TokenKind::End => "the end".to_owned(),
            TokenKind::Text(_) => "text".to_owned(),
            TokenKind::Quoted(_) => "a name".to_owned(),
            _ => format!("`{}`", &written[..written.floor_char_boundary(40)]),
        };
        self.report(self.here(), format!("expected {what}, found {found}"), help)
    }

    /// As [`Self::expected`], but suggests one of `known` if the next word is close to it.
    fn expected_word(&mut self, what: &str, known: &[&str], help: &str) -> Reported {
        let written = if let TokenKind::Word(word) = self.peek(0) { Some(*word) } else { None };
        let meant = written.and_then(|word| did_you_mean(word, known.iter().copied().filter(|known| known.len() > 1)));
        self.expected(what, meant.map_or_else(|| help.to_owned(), |meant| format!("did you mean `{meant}`?")))
    }

    /// Takes one of a table's words.
    fn choice<T: Copy>(&mut self, what: &str, table: &[(&str, T)]) -> Parsed<T> {
        let Some(meaning) = words::meaning(table, self.spelling(0)) else {
            let known: Vec<_> = table.iter().map(|(word, _)| *word).collect();
            return Err(self.expected_word(what, &known, &format!("write one of `{}`", known.join("`, `"))));
        };
        self.advance();
        Ok(meaning)
    }

    /// Whether the next word must be a word of the language, because what comes after it could not follow a name.
    ///
    /// This only sharpens messages: in `having x > by user`, the mistake is the missing operand.
    fn is_at_keyword(&self) -> bool {
        let is_keyword = |word| CLAUSES.contains(&word) || ITEMS.contains(&word) || JOINERS.contains(&word);
        is_keyword(self.spelling(0))
            && !YOUNG.contains(&self.spelling(0))
            && match self.peek(1) {
                TokenKind::Word(word) => !is_keyword(word) && !YOUNG.contains(word),
                TokenKind::Quoted(_) | TokenKind::Numeral(_) | TokenKind::Text(_) => true,
                TokenKind::Sign(_) | TokenKind::Mistake | TokenKind::End => false,
            }
    }

    fn is_at_clause(&self) -> bool {
        let word = self.spelling(0);
        (CLAUSES.contains(&word) || WINDOW_CLAUSES.contains(&word))
            && (self.is_at_keyword()
                || matches!(self.peek(1), TokenKind::Numeral(_))
                || matches!(self.spelling(1), "(" | "event" | "not"))
    }

    fn is_at_item(&self) -> bool {
        let opens_block = |ahead| self.spelling(ahead) == "{" && !matches!(self.peek(ahead + 1), TokenKind::Numeral(_));
        match self.spelling(0) {
            "pattern" | "event" => opens_block(1) || (self.is_name(1) && opens_block(2)),
            "window" | "table" => self.is_name(1) && opens_block(2),
            "let" | "param" => self.is_name(1) && self.spelling(2) == "=",
            "assume" => self.spelling(1) == "never",
            _ => self.is_at_test(),
        }
    }

    /// Takes a name, whatever word it is.
    fn any_name(&mut self, what: &str) -> Parsed<Name> {
        let name = match self.peek(0) {
            TokenKind::Word(word) => (*word).into(),
            TokenKind::Quoted(name) => name.clone(),
            _ => return Err(self.expected(what, "a name starts with a letter, or else stands in back-quotes")),
        };
        Ok(Node::at(name, self.advance()))
    }

    fn name(&mut self, what: &str) -> Parsed<Name> {
        if self.is_at_keyword() {
            return Err(self.expected(what, format!("write {what} before it")));
        }
        self.any_name(what)
    }

    /// Takes the name of a `let` or a step, which conditions must be able to mention.
    fn new_name(&mut self, what: &str) -> Parsed<Name> {
        let word = self.spelling(0);
        if NOT_FIELDS.contains(&word) {
            let help = "choose another name, or put it in back-quotes wherever it stands";
            self.report(self.here(), format!("`{word}` has a meaning of its own in conditions"), help);
        }
        self.any_name(what)
    }

    /// Takes `.name` as often as it comes.
    fn members(&mut self) -> Parsed<Vec<Name>> {
        let mut names = Vec::new();
        while self.eat(".") {
            names.push(self.any_name("a field's name")?);
        }
        Ok(names)
    }

    /// Takes names joined by dots as one name.
    fn dotted_name(&mut self, what: &str) -> Parsed<Name> {
        let head = self.name(what)?;
        let members = self.members()?;
        let parts: Vec<_> = [&head].into_iter().chain(&members).map(|name| name.as_str()).collect();
        Ok(self.node(head.range.start, parts.join(".").into()))
    }

    /// Takes one or more of something, with a word or a sign between them.
    fn separated<T>(&mut self, separator: &str, mut part: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let first = part(self)?;
        // Most lists have one part or two, and a rulebook has a great many lists.
        let mut parts = Vec::with_capacity(1 + usize::from(self.is_at(separator)));
        parts.push(first);
        while self.eat(separator) && !(separator == "," && self.is_at(")")) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    /// Parses one level deeper, unless that could exhaust the stack.
    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting >= MAX_NESTING {
            let message = format!("this is nested more than {MAX_NESTING} deep");
            return Err(self.report(self.here(), message, "leave out brackets that are not needed, or split it up"));
        }
        self.nesting += 1;
        let parsed = inner(self);
        self.nesting -= 1;
        parsed
    }

    /// Parses what stands between the bracket that comes next and its partner.
    /// Gives none if that held a mistake, but parsing can go on after the partner.
    fn bracketed<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        let (open, close) = match self.spelling(0) {
            "{" => ("{", "}"),
            "[" => ("[", "]"),
            _ => ("(", ")"),
        };
        self.advance();
        if let Ok(parsed) = self.nested(inner) {
            if self.eat(close) {
                return Ok(Some(parsed));
            }
            let help = format!("close the `{open}` before this, or add the operator that is missing");
            self.expected_word(&format!("`{close}`"), &JOINERS, &help);
        }
        let mut depth = 1_usize;
        while depth > 0 {
            if self.is_at_end() || self.is_at_item() || self.is_at_clause() || (close != "}" && self.is_at_last_brace())
            {
                return Err(Reported);
            }
            depth = depth + usize::from(self.is_at(open)) - usize::from(self.is_at(close));
            self.advance();
        }
        Ok(None)
    }

    /// Whether a `}` comes next that closes a whole item rather than a repetition.
    fn is_at_last_brace(&self) -> bool {
        let counts = self.tokens[..self.at].iter().rev().take(4);
        let mut before = counts.skip_while(|token| matches!(token.kind, TokenKind::Numeral(_) | TokenKind::Sign(",")));
        self.is_at("}") && before.next().is_none_or(|token| token.kind != TokenKind::Sign("{"))
    }

    /// Drops tokens up to the end, the next item, or a place where `resumes` holds.
    fn skip_until(&mut self, resumes: impl Fn(&Self) -> bool) {
        while !(self.is_at_end() || self.is_at_item() || resumes(self)) {
            self.advance();
        }
    }
}
