//! `sqrt(x)`: the square root, which is missing below zero.

use super::{Arguments, Definition, Kinds, Returns, Signature};
use crate::Value;

pub const SQRT: Definition = Definition {
    name: "sqrt",
    signature: Signature::new(1..=1, &[Kinds::NUMBER], Returns::Always(Kinds::NUMBER)),
    prepare: |_| Ok(Box::new(sqrt)),
};

fn sqrt(arguments: Arguments<'_>) -> Option<Value> {
    Some(arguments.float(0)?.sqrt().into())
}

#[test]
fn a_negative_number_has_none() {
    use super::tests::check;
    check("sqrt", &[9.into()], 3.0);
    check("sqrt", &[(-1).into()], Value::Missing);
}
