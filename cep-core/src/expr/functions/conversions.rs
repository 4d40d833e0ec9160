//! `to_int(x)`, `to_float(x)`, `to_text(x)` and `concat(…)`.

use super::{Arguments, Definition, Kinds, Returns, Signature};
use crate::{Span, Text, Value};

pub const TO_INT: Definition = Definition {
    name: "to_int",
    signature: Signature::new(1..=1, &[Kinds::ANY], Returns::Always(Kinds::NUMBER)),
    prepare: |_| Ok(Box::new(to_int)),
};

pub const TO_FLOAT: Definition = Definition {
    name: "to_float",
    prepare: |_| Ok(Box::new(|arguments: Arguments<'_>| Some(arguments.get(0).to_number().into()))),
    ..TO_INT
};

pub const TO_TEXT: Definition = Definition {
    name: "to_text",
    signature: Signature::new(1..=1, &[Kinds::ANY], Returns::Always(Kinds::TEXT)),
    prepare: |_| Ok(Box::new(|arguments: Arguments<'_>| to_text(arguments.get(0)).map(Value::Text))),
};

pub const CONCAT: Definition = Definition {
    name: "concat",
    signature: Signature::new(1..=usize::MAX, &[Kinds::ANY], Returns::Always(Kinds::TEXT)),
    prepare: |_| Ok(Box::new(concat)),
};

fn to_int(arguments: Arguments<'_>) -> Option<Value> {
    let second = Span::from_secs(1).as_nanos();
    Some(Value::Int(match arguments.get(0) {
        Value::Int(whole) => whole,
        Value::Text(text) if let Some(whole) = whole_part(&text) => whole,
        Value::Time(time) => time.as_nanos() / second,
        Value::Duration(span) => span.as_nanos() / second,
        other => Value::from(other.to_number().trunc()).as_i64()?,
    }))
}

/// That of a decimal number with no exponent. As a float, it might be rounded up to the next.
fn whole_part(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()))
}

fn to_text(value: Value) -> Option<Text> {
    match value {
        Value::Text(text) => Some(text),
        Value::Bool(_) | Value::Int(_) | Value::Time(_) => Some(value.to_string().into()),
        _ => {
            let json = serde_json::Number::from_f64(value.to_number())?.to_string();
            Some(json.strip_suffix(".0").unwrap_or(&json).into())
        }
    }
}

fn concat(arguments: Arguments<'_>) -> Option<Value> {
    arguments.all().try_fold(String::new(), |joined, part| Some(joined + &to_text(part)?)).map(Value::from)
}

#[test]
fn nothing_is_rounded_on_the_way() {
    use super::tests::check;

    check("to_int", &["9007199254740993".into()], 9_007_199_254_740_993_i64);
    check("to_int", &["-9007199254740993.5".into()], -9_007_199_254_740_993_i64);
    check("to_int", &["0.99999999999999999999".into()], 0);
    check("to_int", &[Span::from_millis(-1500).into()], -1);
    check("to_int", &[2_f64.powi(63).into()], Value::Missing);
    check("concat", &["1.0".into(), 1.0.into(), Span::from_millis(1500).into()], "1.011.5");
}
