//! `coalesce(…)`: the first argument that is not missing.

use super::{Arguments, Definition, Kinds, Returns, ScalarFunction, Signature};
use crate::Value;

pub const COALESCE: Definition = Definition {
    name: "coalesce",
    signature: Signature::new(1..=usize::MAX, &[Kinds::ANY], Returns::Derived(union)),
    prepare: |_| Ok(Box::new(Coalesce)),
};

fn union(arguments: &[Kinds]) -> Kinds {
    arguments.iter().fold(Kinds::NONE, |all, &kinds| all | kinds)
}

struct Coalesce;

impl ScalarFunction for Coalesce {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        arguments.present().next()
    }

    fn returns_an_argument(&self) -> bool {
        true
    }
}

#[test]
fn it_gives_the_first_that_is_present() {
    super::tests::check("coalesce", &[Value::Missing, "x".into(), 1.into()], "x");
}
