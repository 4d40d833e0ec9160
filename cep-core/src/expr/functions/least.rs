//! `least(…)` and `greatest(…)`: the smallest and the largest argument that is not missing.

use std::cmp::Ordering;

use super::{Arguments, Definition, Kinds, Returns, Signature};
use crate::Value;

pub const LEAST: Definition = Definition {
    name: "least",
    signature: Signature::new(1..=usize::MAX, &[Kinds::ANY], Returns::Common),
    prepare: |_| Ok(Box::new(|arguments: Arguments<'_>| extreme(arguments, Ordering::Less))),
};

pub const GREATEST: Definition = Definition {
    name: "greatest",
    prepare: |_| Ok(Box::new(|arguments: Arguments<'_>| extreme(arguments, Ordering::Greater))),
    ..LEAST
};

fn extreme(arguments: Arguments<'_>, better: Ordering) -> Option<Value> {
    let mut present = arguments.present();
    let first = present.next()?;
    present.try_fold(first, |best, next| Some(if next.compare(&best)? == better { next } else { best }))
}

#[test]
fn missing_arguments_are_skipped() {
    use super::tests::check;
    check("least", &[3.into(), Value::Missing, 2.5.into()], 2.5);
    check("greatest", &[Value::Missing, 3.into(), 2.5.into()], 3);
}
