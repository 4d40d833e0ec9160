//! `length(s)`: the characters of a text, or the items of a list.

use super::{Arguments, Definition, Kinds, OnLists, Returns, Signature};
use crate::Value;

pub const LENGTH: Definition = Definition {
    name: "length",
    signature: Signature::new(1..=1, &[Kinds::ANY], Returns::Always(Kinds::NUMBER)).on_lists(OnLists::Takes),
    prepare: |_| Ok(Box::new(length)),
};

fn length(arguments: Arguments<'_>) -> Option<Value> {
    let count = match arguments.get(0) {
        Value::List(list) => list.len(),
        single => single.spelling()?.chars().count(),
    };
    Some(Value::Int(count as i64))
}

#[test]
fn it_counts_characters_or_items() {
    use super::tests::check;

    check("length", &["héllo".into()], 5);
    check("length", &[vec!["héllo"].into()], 1);
    check("length", &[1234.into()], 4);
}
