//! `if(c, a, b)`: `a` if `c` is true, and `b` if it is false or missing.

use super::{Arguments, Definition, Kinds, Returns, Signature};
use crate::Value;

pub const IF: Definition = Definition {
    name: "if",
    signature: Signature::new(3..=3, &[Kinds::BOOL, Kinds::ANY], Returns::Derived(|kinds| kinds[1] | kinds[2])),
    prepare: |_| Ok(Box::new(choose)),
};

fn choose(arguments: Arguments<'_>) -> Option<Value> {
    Some(arguments.get(if arguments.get(0).as_bool() == Some(true) { 1 } else { 2 }))
}

#[test]
fn a_missing_condition_is_not_true() {
    super::tests::check("if", &[Value::Missing, 1.into(), 2.into()], 2);
}
