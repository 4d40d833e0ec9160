//! `floor(x)`, `ceil(x)`, `round(x)` and `round(x, digits)`. A half is rounded away from zero.

use super::{Arguments, Definition, Kinds, Returns, Signature};
use crate::Value;

pub const FLOOR: Definition = Definition {
    name: "floor",
    signature: Signature::new(1..=1, &[Kinds::NUMBER], Returns::Always(Kinds::NUMBER)),
    prepare: |_| Ok(Box::new(|arguments: Arguments<'_>| to_whole(arguments, f64::floor))),
};

pub const CEIL: Definition = Definition {
    name: "ceil",
    prepare: |_| Ok(Box::new(|arguments: Arguments<'_>| to_whole(arguments, f64::ceil))),
    ..FLOOR
};

pub const ROUND: Definition = Definition {
    name: "round",
    signature: Signature::new(1..=2, &[Kinds::NUMBER], Returns::Always(Kinds::NUMBER)),
    prepare: |_| Ok(Box::new(round)),
};

fn round(arguments: Arguments<'_>) -> Option<Value> {
    if arguments.count == 1 {
        return to_whole(arguments, f64::round);
    }
    let scale = 10_f64.powf(arguments.float(1)?.trunc());
    Some(((arguments.float(0)? * scale).round() / scale).into())
}

fn to_whole(arguments: Arguments<'_>, round: impl Fn(f64) -> f64) -> Option<Value> {
    Some(match arguments.numeric(0) {
        whole @ Value::Int(_) => whole,
        other => round(other.as_f64()?).into(),
    })
}

#[test]
fn each_rounds_its_own_way() {
    use super::tests::check;
    check("floor", &[(-1.5).into()], -2.0);
    check("floor", &[i64::MAX.into()], i64::MAX);
    check("round", &[(-2.5).into()], -3.0);
    check("round", &[2.346.into(), 2.into()], 2.35);
}
