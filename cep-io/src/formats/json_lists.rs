//! Finds a field in each object of an array: `answers.ip` is the list of their `ip`s.

use crate::{
    json_tokens::{parts, unquoted},
    names::fold,
};

/// As an array, what the items of an array hold under a dotted name.
pub fn gather(array: &[u8], name: &str) -> Vec<u8> {
    let mut list = vec![b'['];
    parts(array).for_each(|item| gather_into(item, name, &mut list));
    list.pop_if(|last| *last == b',');
    list.push(b']');
    list
}

fn gather_into(json: &[u8], name: &str, list: &mut Vec<u8>) {
    let mut take = |value: &[u8], rest: Option<&str>| match rest {
        Some(rest) => gather_into(value, rest, list),
        None => list.extend(value.iter().chain(b",")),
    };
    // A key may hold dots of its own.
    let splits = || name.match_indices('.').map(|(at, _)| (&name[..at], Some(&name[at + 1..]))).chain([(name, None)]);
    match json.first() {
        Some(b'[') => match splits().next().and_then(|(first, rest)| Some((first.parse::<usize>().ok()?, rest))) {
            Some((index, rest)) => parts(json).nth(index).into_iter().for_each(|item| take(item, rest)),
            None => parts(json).for_each(|item| take(item, Some(name))),
        },
        Some(b'{') => {
            let members = || {
                let mut parts = parts(json);
                std::iter::from_fn(move || Some((unquoted(parts.next()?).unwrap_or_default(), parts.next()?)))
            };
            let mut take_those = |is_alike: fn(&[u8], &str) -> bool| {
                let found = splits()
                    .filter_map(|(own, rest)| Some((members().filter(|(key, _)| is_alike(key, own)).last()?.1, rest)));
                found.map(|(value, rest)| take(value, rest)).count()
            };
            if take_those(|key, own| key == own.as_bytes()) == 0 {
                take_those(|key, own| str::from_utf8(key).is_ok_and(|key| fold(key) == fold(own)));
            }
        }
        _ => {}
    }
}

#[test]
fn a_name_reaches_through_objects_and_arrays() {
    let array = br#"[{"a": {"b": 1}}, [{"a.b": "x,]"}], 7, {"A": [{"b": [2, 3]}, {"c": 4}]}, {"a": null}]"#;
    let gathered = |name| String::from_utf8(gather(array, name)).unwrap();
    assert_eq!(gathered("a.b"), r#"[1,"x,]",[2, 3]]"#);
    assert_eq!(gathered("a.1.c"), "[4]");
    assert_eq!(gathered("z"), "[]");
}
