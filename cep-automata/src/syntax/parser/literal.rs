//! Numbers and durations.

use std::ops::RangeInclusive;

use cep_core::{Span, Value};

use super::{Parsed, Parser};
use crate::syntax::{Node, lexer::TokenKind};

const DURATIONS: &str = "write a number and one unit, with no space: 500ms, 5s, 90m, 2h or 7d";

impl Parser<'_> {
    /// Takes the number or the duration that comes next.
    pub(super) fn numeral(&mut self, is_negative: bool) -> Parsed<Value> {
        let range = self.advance();
        let written = &self.source.text()[range.clone()];
        let signed = format!("{}{written}", if is_negative { "-" } else { "" });
        let digits = written.trim_end_matches(char::is_alphabetic);
        let (message, help) = if is_json_number(written) {
            match (signed.parse::<i64>(), signed.parse::<f64>()) {
                (Ok(whole), _) => return Ok(whole.into()),
                (_, Ok(real)) if real.is_finite() => {
                    // A whole number keeps every digit, as text if a float would lose some.
                    let digits = Value::from(signed);
                    return Ok(if digits.is_wide_number() && digits != real.into() { digits } else { real.into() });
                }
                _ => ("this number is too large".to_owned(), "numbers go up to 1.7e308"),
            }
        } else if is_json_number(digits) {
            match signed.parse::<Span>() {
                Ok(span) => return Ok(span.into()),
                Err(error) => (error.to_string(), DURATIONS),
            }
        } else if digits.contains(['d', 'h', 'm', 's']) {
            ("a duration has one unit".to_owned(), DURATIONS)
        } else {
            let help = "write numbers as in JSON: 7, 0.5 or 1e6; a name that starts with a digit needs back-quotes";
            ("this is not a number".to_owned(), help)
        };
        Err(self.report(range, message, help))
    }

    /// Takes a numeral that `accept` turns into what is needed.
    fn numeral_as<T>(&mut self, what: &str, help: &str, accept: impl Fn(Value) -> Option<T>) -> Parsed<T> {
        if let TokenKind::Numeral(_) = self.peek(0) {
            if let Some(accepted) = accept(self.numeral(false)?) {
                return Ok(accepted);
            }
            self.at -= 1;
        }
        Err(self.expected(what, help))
    }

    pub(super) fn duration(&mut self) -> Parsed<Node<Span>> {
        let range = self.here();
        let span = |value| if let Value::Duration(span) = value { Some(span) } else { None };
        Ok(Node::at(self.numeral_as("a duration", DURATIONS, span)?, range))
    }

    pub(super) fn whole_number(&mut self, what: &str, allowed: RangeInclusive<u32>) -> Parsed<u32> {
        let help = format!("write a whole number from {} to {}", allowed.start(), allowed.end());
        self.numeral_as(what, &help, |value| u32::try_from(value.as_i64()?).ok().filter(|n| allowed.contains(n)))
    }

    pub(super) fn probability(&mut self) -> Parsed<f64> {
        self.numeral_as("a probability", "write a number from 0 to 1", |value| value.as_f64().filter(|p| *p <= 1.0))
    }
}

fn is_json_number(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let (decimal, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, "0"));
    let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    [whole, fraction, exponent].into_iter().all(is_digits) && (whole == "0" || !whole.starts_with('0'))
}
