//! Splits rules into tokens. No word is reserved here: the parser decides by where a word stands.

use std::ops::Range;

use cep_core::{Text, expr::continues_word};

use super::{Diagnostic, Source};

/// The signs of the language; a longer one comes before any that it starts with.
const SIGNS: [&str; 8] = ["!=", "<=", ">=", "=", "<", ">", "-", "/"];
/// Those that start no other sign, ours or foreign.
const PUNCTUATION: [&str; 13] = ["(", ")", ",", "{", "}", ":", ".", "+", "*", "?", "%", "[", "]"];

/// Signs of other languages, and what this one has in their place.
const FOREIGN_SIGNS: [(&str, TokenKind<'_>); 11] = [
    ("==", TokenKind::Sign("=")),
    ("<>", TokenKind::Sign("!=")),
    ("=>", TokenKind::Sign(">=")),
    ("=<", TokenKind::Sign("<=")),
    ("≥", TokenKind::Sign(">=")),
    ("≤", TokenKind::Sign("<=")),
    ("->", TokenKind::Word("then")),
    ("&&", TokenKind::Word("and")),
    ("&", TokenKind::Word("and")),
    ("||", TokenKind::Word("or")),
    ("|", TokenKind::Word("or")),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TokenKind<'a> {
    Word(&'a str),
    /// A name in back-quotes.
    Quoted(Text),
    /// Whatever starts with a digit: a number, a duration, or a failed try at one.
    Numeral(&'a str),
    Text(Text),
    Sign(&'static str),
    /// Something that has been reported already.
    Mistake,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: TokenKind<'a>,
    pub range: Range<usize>,
}

/// The tokens of a text, ending in [`TokenKind::End`], and the mistakes among them.
pub(super) fn tokenize(source: &Source) -> (Vec<Token<'_>>, Vec<Diagnostic>) {
    let mut lexer = Lexer { source, at: 0, mistakes: Vec::new() };
    let mut tokens: Vec<Token<'_>> = Vec::new();
    while lexer.mistakes.len() <= super::MAX_MISTAKES {
        lexer.take_while(|c| c.is_whitespace() || c == '\u{feff}');
        let start = lexer.at;
        let Some(first) = lexer.rest().chars().next() else { break };
        if let Some(kind) = lexer.token(first) {
            tokens.push(Token { kind, range: start..lexer.at });
        }
    }
    let end = tokens.last().map_or(0, |last| last.range.end);
    tokens.push(Token { kind: TokenKind::End, range: end..end });
    (tokens, lexer.mistakes)
}

struct Lexer<'a> {
    source: &'a Source,
    at: usize,
    mistakes: Vec<Diagnostic>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source.text()[self.at..]
    }

    fn take_while(&mut self, mut test: impl FnMut(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !test(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn skip_line(&mut self) {
        self.take_while(|c| c != '\n' && c != '\r');
    }

    /// Reports the text from `start` up to here.
    fn report(&mut self, start: usize, message: impl Into<String>, help: impl Into<String>) -> TokenKind<'a> {
        self.mistakes.push(self.source.error(start..self.at, message).with_help(help));
        TokenKind::Mistake
    }

    /// Takes one token, or something that makes none, such as a comment.
    fn token(&mut self, first: char) -> Option<TokenKind<'a>> {
        let (start, rest) = (self.at, self.rest());
        Some(match first {
            '#' => {
                self.skip_line();
                return None;
            }
            '/' if rest.starts_with("//") => {
                self.at += 2;
                self.report(start, "`//` does not start a comment", "a comment starts with `#`");
                self.skip_line();
                return None;
            }
            ';' => {
                self.at += 1;
                self.report(start, "the language has no `;`", "leave it out; steps are joined by `then`");
                return None;
            }
            '`' => self.quoted_name(),
            '"' => self.text(),
            'r' if rest.starts_with("r\"") => self.raw_text(),
            '\'' | '‘' | '“' => {
                let line = rest[first.len_utf8()..].split(['\n', '\r']).next().unwrap_or_default();
                let close = line.char_indices().find(|(_, c)| matches!(c, '\'' | '’' | '”'));
                self.at += first.len_utf8() + close.map_or(0, |(at, c)| at + c.len_utf8());
                self.report(start, "text needs plain double quotes", "write it \"like this\"")
            }
            '0'..='9' => self.numeral(),
            '.' if rest[1..].starts_with(|c: char| c.is_ascii_digit()) => self.numeral(),
            _ if first.is_alphabetic() || first == '_' => TokenKind::Word(self.take_while(continues_word)),
            _ if let Some(sign) = PUNCTUATION.iter().find(|sign| char::from(sign.as_bytes()[0]) == first) => {
                self.at += 1;
                TokenKind::Sign(sign)
            }
            _ => self.sign(first),
        })
    }

    fn sign(&mut self, first: char) -> TokenKind<'a> {
        let (start, rest) = (self.at, self.rest());
        let negation = (first == '!' && !rest.starts_with("!=")).then_some(("!", TokenKind::Word("not")));
        if let Some((sign, meant)) = FOREIGN_SIGNS.into_iter().find(|(sign, _)| rest.starts_with(sign)).or(negation) {
            self.at += sign.len();
            if let TokenKind::Sign(ours) | TokenKind::Word(ours) = meant {
                self.report(start, format!("the language has no `{sign}`"), format!("write `{ours}`"));
            }
            return meant;
        }
        if let Some(sign) = SIGNS.into_iter().find(|sign| rest.starts_with(sign)) {
            self.at += sign.len();
            return TokenKind::Sign(sign);
        }
        self.take_while(|c| c == first);
        let help = "leave it out, or put the name that holds it in back-quotes";
        self.report(start, format!("unexpected character `{}`", first.escape_debug()), help)
    }

    fn numeral(&mut self) -> TokenKind<'a> {
        let mut before = ' ';
        TokenKind::Numeral(self.take_while(|c| {
            let signs_exponent = matches!((std::mem::replace(&mut before, c), c), ('e' | 'E', '+' | '-'));
            continues_word(c) || c == '.' || signs_exponent
        }))
    }

    fn quoted_name(&mut self) -> TokenKind<'a> {
        let start = self.at;
        let mut name = String::new();
        while self.rest().starts_with('`') {
            if self.at > start {
                name.push('`');
            }
            self.at += 1;
            name.push_str(self.take_while(|c| c != '`'));
            let is_closed = !self.rest().is_empty();
            self.at += usize::from(is_closed);
            // A name may hold a line break, but a back-quote that runs into a word opens the next name.
            if !is_closed || (self.rest().starts_with(continues_word) && name.contains('\n')) {
                self.at = start;
                self.skip_line();
                return self.report(start, "this name is never closed", "end it with a back-quote");
            }
        }
        TokenKind::Quoted(name.into())
    }

    fn text(&mut self) -> TokenKind<'a> {
        let (start, mistakes_before) = (self.at, self.mistakes.len());
        let mut text = String::new();
        self.at += 1;
        loop {
            text.push_str(self.take_while(|c| !matches!(c, '"' | '\\' | '\n' | '\r')));
            let escape_start = self.at;
            match self.rest().as_bytes().first() {
                Some(b'"') => break,
                Some(b'\\') => match self.escape() {
                    Some(c) => text.push(c),
                    None if self.mistakes.len() > mistakes_before => {}
                    None => {
                        let help = r#"write `\\` for a backslash; the others are \" \/ \b \f \n \r \t and \u00e9"#;
                        self.report(escape_start, "this escape is not valid", help);
                    }
                },
                _ => return self.report(start, "this text is never closed", "end it with `\"` on the same line"),
            }
        }
        self.at += 1;
        if self.mistakes.len() > mistakes_before { TokenKind::Mistake } else { TokenKind::Text(text.into()) }
    }

    fn raw_text(&mut self) -> TokenKind<'a> {
        let start = self.at;
        let Some((text, _)) = self.rest()["r\"".len()..].split_once('"') else {
            self.skip_line();
            return self.report(start, "this text is never closed", "end it with `\"`");
        };
        self.at += "r\"\"".len() + text.len();
        TokenKind::Text(text.into())
    }

    /// Takes a backslash and what follows it, as in JSON.
    fn escape(&mut self) -> Option<char> {
        if let Some(high) = self.code_unit() {
            let low = if (0xd800..0xdc00).contains(&high) { self.code_unit() } else { None };
            return char::decode_utf16([high].into_iter().chain(low)).next()?.ok();
        }
        self.at += 1;
        let letter = self.rest().chars().next().filter(|c| !matches!(c, '\n' | '\r'))?;
        self.at += letter.len_utf8();
        match letter {
            '"' | '\\' | '/' => Some(letter),
            'b' => Some('\u{8}'),
            'f' => Some('\u{c}'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            _ => None,
        }
    }

    /// Takes `\u` and four hexadecimal digits, if they come next.
    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.rest().strip_prefix("\\u")?.get(..4).filter(|digits| !digits.starts_with('+'))?;
        let unit = u16::from_str_radix(digits, 16).ok()?;
        self.at += "\\u0000".len();
        Some(unit)
    }
}
