//! `extract(s, "regex")`: the first group of the first match, or the whole match if there is no group.

use regex::Regex;

use super::{Arguments, Definition, Kinds, Returns, Signature, matches::last_line};
use crate::Value;

pub const EXTRACT: Definition = Definition {
    name: "extract",
    signature: Signature::new(2..=2, &[Kinds::TEXT], Returns::Always(Kinds::TEXT)).fixed_from(1, "regular expression"),
    prepare: |fixed| {
        let regex = fixed.parse(0, |source| Regex::new(source).map_err(|error| last_line(error.to_string())))?;
        Ok(Box::new(move |arguments: Arguments<'_>| extract(&regex, &arguments.get(0).spelling()?)))
    },
};

fn extract(regex: &Regex, text: &str) -> Option<Value> {
    let found = if regex.captures_len() == 1 { regex.find(text) } else { regex.captures(text)?.get(1) };
    Some(found?.as_str().into())
}

#[test]
fn a_group_that_took_no_part_gives_missing() {
    use super::tests::check;

    check("extract", &["id=42".into(), r"=(\d)".into()], "4");
    check("extract", &["id=42".into(), r"(x)?id".into()], Value::Missing);
}
