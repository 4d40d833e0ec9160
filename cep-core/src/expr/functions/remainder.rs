//! `a % b`, of two numbers or two durations. It has the sign of `a`.

use super::{Arguments, Definition, Kinds, Returns, Signature};
use crate::{Span, Value};

pub const REMAINDER: Definition = Definition {
    name: "%",
    signature: Signature::new(2..=2, &[Kinds::AMOUNT], Returns::Common),
    prepare: |_| Ok(Box::new(remainder)),
};

fn remainder(arguments: Arguments<'_>) -> Option<Value> {
    let of_whole = |a: i64, b: i64| (b != 0).then(|| a.wrapping_rem(b));
    Some(match (arguments.numeric(0), arguments.numeric(1)) {
        (Value::Int(a), Value::Int(b)) => of_whole(a, b)?.into(),
        (Value::Duration(a), Value::Duration(b)) => Span::from_nanos(of_whole(a.as_nanos(), b.as_nanos())?).into(),
        (a, b) => (a.as_f64()? % b.as_f64()?).into(),
    })
}

#[test]
fn it_has_the_sign_of_its_left_side() {
    use super::tests::check;

    check("%", &[(-7).into(), 3.into()], -1);
    check("%", &[i64::MIN.into(), (-1).into()], 0);
    check("%", &[Span::from_secs(90).into(), Span::from_secs(60).into()], Span::from_secs(30));
    check("%", &[1.5.into(), 0.into()], Value::Missing);
}
