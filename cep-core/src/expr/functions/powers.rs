//! `ln(x)`, `exp(x)` and `pow(x, y)`, which are missing where there is no finite answer.

use super::{Arguments, Definition, Kinds, Returns, Signature};
use crate::Value;

pub const LN: Definition = Definition {
    name: "ln",
    signature: Signature::new(1..=1, &[Kinds::NUMBER], Returns::Always(Kinds::NUMBER)),
    prepare: |_| Ok(Box::new(|arguments: Arguments<'_>| finite(arguments.float(0)?.ln()))),
};

pub const EXP: Definition = Definition {
    name: "exp",
    prepare: |_| Ok(Box::new(|arguments: Arguments<'_>| finite(arguments.float(0)?.exp()))),
    ..LN
};

pub const POW: Definition = Definition {
    name: "pow",
    signature: Signature::new(2..=2, &[Kinds::NUMBER], Returns::Always(Kinds::NUMBER)),
    prepare: |_| Ok(Box::new(|arguments: Arguments<'_>| finite(arguments.float(0)?.powf(arguments.float(1)?)))),
};

fn finite(number: f64) -> Option<Value> {
    number.is_finite().then_some(Value::Float(number))
}

#[test]
fn only_finite_answers_count() {
    use super::tests::check;

    check("pow", &[2.into(), (-1).into()], 0.5);
    check("pow", &[Value::Missing, 0.into()], Value::Missing);
    check("ln", &[0.into()], Value::Missing);
}
