//! `abs(x)`: a number or a duration without its sign.

use super::{Arguments, Definition, Kinds, Returns, Signature};
use crate::{Span, Value};

pub const ABS: Definition = Definition {
    name: "abs",
    signature: Signature::new(1..=1, &[Kinds::AMOUNT], Returns::Common),
    prepare: |_| Ok(Box::new(abs)),
};

fn abs(arguments: Arguments<'_>) -> Option<Value> {
    Some(match arguments.numeric(0) {
        Value::Int(n) if n != i64::MIN => n.abs().into(),
        Value::Duration(span) => span.max(Span::ZERO - span).into(),
        other => other.as_f64()?.abs().into(),
    })
}

#[test]
fn it_keeps_the_kind_unless_that_overflows() {
    use super::tests::check;
    check("abs", &[(-3).into()], 3);
    check("abs", &[Span::from_secs(-3).into()], Span::from_secs(3));
    check("abs", &[i64::MIN.into()], 2_f64.powi(63));
}
