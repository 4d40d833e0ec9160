//! `substring`, `split_part` and `replace`. Positions count characters, from 1, and empty text occurs nowhere.

use super::{Arguments, Definition, Kinds, Returns, Signature};
use crate::Value;

pub const SUBSTRING: Definition = Definition {
    name: "substring",
    signature: Signature::new(2..=3, &[Kinds::TEXT, Kinds::NUMBER], Returns::Always(Kinds::TEXT)),
    prepare: |_| Ok(Box::new(substring)),
};

pub const SPLIT_PART: Definition = Definition {
    name: "split_part",
    signature: Signature::new(3..=3, &[Kinds::TEXT, Kinds::TEXT, Kinds::NUMBER], Returns::Always(Kinds::TEXT)),
    prepare: |_| Ok(Box::new(split_part)),
};

pub const REPLACE: Definition = Definition {
    name: "replace",
    signature: Signature::new(3..=3, &[Kinds::TEXT], Returns::Always(Kinds::TEXT)),
    prepare: |_| Ok(Box::new(replace)),
};

fn substring(arguments: Arguments<'_>) -> Option<Value> {
    let (subject, from) = (arguments.get(0), arguments.whole(1)?);
    let text = subject.spelling()?;
    let end = if arguments.count == 3 { from.saturating_add(arguments.whole(2)?) } else { i64::MAX };
    let offset = |position: i64| text.char_indices().nth(position.max(1) as usize - 1).map_or(text.len(), |(at, _)| at);
    Some(text[offset(from)..offset(end.max(from))].into())
}

fn split_part(arguments: Arguments<'_>) -> Option<Value> {
    let (subject, separator, nth) = (arguments.get(0), arguments.get(1), arguments.whole(2)?);
    let (text, separator) = (subject.spelling()?, separator.spelling()?);
    let parts = || text.splitn(if separator.is_empty() { 1 } else { usize::MAX }, &*separator);
    // Splitting from the end would cut elsewhere, where separators overlap.
    let index = if nth < 0 { parts().count() as i64 + nth } else { nth - 1 };
    parts().nth(index.try_into().ok()?).map(Value::from)
}

fn replace(arguments: Arguments<'_>) -> Option<Value> {
    let [subject, old, new] = [0, 1, 2].map(|index| arguments.get(index));
    let (text, old, new) = (subject.spelling()?, old.spelling()?, new.spelling()?);
    Some(if old.is_empty() { (*text).into() } else { text.replace(&*old, &new).into() })
}

#[test]
fn positions_outside_the_text_give_what_exists() {
    use super::tests::check;

    check("substring", &["héllo".into(), i64::MIN.into(), i64::MAX.into()], "");
    check("substring", &["héllo".into(), 2.into(), i64::MAX.into()], "éllo");
    check("split_part", &["a---b".into(), "--".into(), (-1).into()], "-b");
    check("split_part", &["a".into(), "-".into(), i64::MIN.into()], Value::Missing);
}
