//! `lower(s)`, `upper(s)` and `trim(s)`, which map over a list.

use super::{Arguments, Definition, Kinds, OnLists, Returns, ScalarFunction, Signature};
use crate::Value;

pub const LOWER: Definition = Definition {
    name: "lower",
    signature: Signature::new(1..=1, &[Kinds::TEXT], Returns::Always(Kinds::TEXT)).on_lists(OnLists::Maps),
    prepare: |_| Ok(Box::new(Recase(lower))),
};

pub const UPPER: Definition = Definition { name: "upper", prepare: |_| Ok(Box::new(Recase(upper))), ..LOWER };

pub const TRIM: Definition = Definition {
    name: "trim",
    prepare: |_| Ok(Box::new(|arguments: Arguments<'_>| map(arguments.get(0), trim))),
    ..LOWER
};

fn lower(value: Value) -> Option<Value> {
    Some(match value {
        Value::Text(text) if text.is_ascii() && !text.bytes().any(|byte| byte.is_ascii_uppercase()) => text.into(),
        other => other.spelling()?.to_lowercase().into(),
    })
}

fn upper(value: Value) -> Option<Value> {
    Some(value.spelling()?.to_uppercase().into())
}

fn trim(value: Value) -> Option<Value> {
    Some(value.spelling()?.trim().into())
}

#[inline]
fn map(value: Value, change: impl Fn(Value) -> Option<Value>) -> Option<Value> {
    match value {
        Value::List(list) => Some(Value::List(list.iter().cloned().map(change).collect())),
        single => change(single),
    }
}

struct Recase<F>(F);

impl<F: Fn(Value) -> Option<Value> + Send + Sync> ScalarFunction for Recase<F> {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        map(arguments.get(0), &self.0)
    }

    fn returns_an_argument(&self) -> bool {
        true
    }
}

#[test]
fn they_know_more_than_ascii() {
    use super::tests::check;

    check("lower", &["ÉA".into()], "éa");
    check("upper", &[vec!["éa", "ß"].into()], vec!["ÉA", "SS"]);
    check("trim", &["\u{a0}a b\n".into()], "a b");
}
