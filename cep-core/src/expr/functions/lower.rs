//! `lower(s)`: text in lower case.

use super::{Arguments, Definition, Kinds, Returns, ScalarFunction, Signature};
use crate::Value;

pub const LOWER: Definition = Definition {
    name: "lower",
    signature: Signature::new(1..=1, &[Kinds::TEXT], Returns::Always(Kinds::TEXT)),
    prepare: |_| Ok(Box::new(Lower)),
};

struct Lower;

impl ScalarFunction for Lower {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        Some(match arguments.get(0) {
            Value::Text(text) if text.is_ascii() && !text.bytes().any(|byte| byte.is_ascii_uppercase()) => text.into(),
            other => other.spelling()?.to_lowercase().into(),
        })
    }

    fn returns_an_argument(&self) -> bool {
        true
    }
}

#[test]
fn it_knows_more_than_ascii() {
    super::tests::check("lower", &["ÉA".into()], "éa");
}
