//! JSON and XES.

use std::collections::BTreeMap;

use cep_core::Value;
use cep_io::ReadOptions;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::{column, read, refuses, shown};

const FIRST: &str = r#"{"time":1,"type":"A","at":{"id":"007","n":12345678901234567890}}"#;
const SECOND: &str = r#"{"v":1.5,"time":2,"gap":NaN}"#;

#[test]
fn json_comes_in_lines_or_arrays() {
    let expected =
        [r#"1 1970-01-01T00:00:01Z type="A" at.id="007" at.n="12345678901234567890""#, "2 1970-01-01T00:00:02Z v=1.5"];
    for text in [
        format!("{FIRST}\r\n\n{SECOND}"),
        format!("[{FIRST},{SECOND}]"),
        format!("// exported\n[{FIRST},{SECOND}]"),
        format!("[\n  {FIRST},\n  {SECOND},\n]\n"),
        format!("{FIRST}{SECOND}").replace(',', ",\n  "),
        format!("{{\"count\":2,\"events\":[{FIRST},{SECOND}],\"next\":null}}"),
    ] {
        assert_eq!(shown(&text), expected, "{text}");
    }
}

#[test]
fn items_and_late_fields_are_reached_by_name() {
    let text = "{\"time\":1}\n".repeat(5000) + r#"{"time":2,"event_type":"B","geo":{"xy":[4,5]}}"#;
    let options = ReadOptions::new().fields([("geo.xy.1", None), ("type", None)]);
    assert_eq!(column(options.clone(), &text, "geo.xy.1")[5000], 5.into());
    assert_eq!(column(options, &text, "type")[5000], "B".into());
}

#[test]
fn broken_json_is_named_by_its_line() {
    refuses(ReadOptions::new(), format!("{FIRST}\n{{\"time\":2\n{SECOND}\n"), "line 2: this is not a JSON object");
    refuses(ReadOptions::new(), format!("[{FIRST},\n{SECOND}"), "line 2: the file ends inside the array");
    refuses(ReadOptions::new(), format!("{FIRST}\n{{\"v\":2}}\n"), "line 2, column `time`: the time is missing");
}

#[test]
fn xes_events_carry_their_trace() {
    let log = r#"<?xml version="1.0"?><log><global scope="event"><string key="concept:name" value="-"/></global>
        <trace><string key="concept:name" value="NA"/><event><string key="concept:name" value="R &amp; D"/>
        <date key="time:timestamp" value="2014-10-22T11:15:41.000+02:00"/><int key="Age" value="85"/></event></trace></log>"#;
    assert_eq!(shown(log), [r#"1 2014-10-22T09:15:41Z case="NA" case:concept:name="NA" type="R & D" Age=85"#]);
    refuses(ReadOptions::new(), log.replace("</log>", ""), "line 3: this is not a valid XES log");
}

#[test]
fn every_page_of_wrapped_json_is_read() {
    for size in [2, 20_000] {
        let page = |from: usize| {
            let events: Vec<_> = (from..from + size).map(|time| format!(r#"{{"time":{time},"x":"]}}"}}"#)).collect();
            format!("{{\"data\":[{}],\"next\":{{\"at\":[1]}}}}\n", events.join(","))
        };
        let read = |text: String| cep_io::ReadOptions::new().open_bytes("pages.json", text)?.read_all();
        assert_eq!(read(format!("{}{}{{\"data\":[]}}", page(0), page(size))).unwrap().len(), 2 * size);
        let error = read(format!("{}{}{{\"error\":1}}", page(0), page(size))).unwrap_err();
        assert!(error.to_string().contains("line 3: this follows the list of events"), "{error}");
    }
}

fn json() -> impl Strategy<Value = serde_json::Value> {
    let leaf = prop_oneof![
        Just(json!(null)),
        any::<bool>().prop_map(|truth| json!(truth)),
        any::<i64>().prop_map(|number| json!(number)),
        (-1e20..1e20_f64).prop_map(|number| json!(number)),
        "[xé\"\\\\{},: \n]{0,12}".prop_map(|text| json!(text)),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let object = prop::collection::btree_map("[ab\"]{1,2}", inner.clone(), 0..4).prop_map(|members| json!(members));
        prop_oneof![object, prop::collection::vec(inner, 0..3).prop_map(|items| json!(items))]
    })
}

fn item(json: &serde_json::Value) -> Value {
    match json {
        serde_json::Value::Array(items) => Vec::from_iter(items.iter().map(item)).into(),
        serde_json::Value::Object(_) => json.to_string().into(),
        _ => serde_json::from_value(json.clone()).unwrap(),
    }
}

/// The fields that are not missing, by `serde_json`.
fn flatten(name: String, json: &serde_json::Value, fields: &mut BTreeMap<String, Value>) {
    match json {
        serde_json::Value::Null => {}
        serde_json::Value::Object(members) => {
            members.iter().for_each(|(key, it)| flatten(format!("{name}.{key}"), it, fields))
        }
        serde_json::Value::Array(_) => _ = fields.insert(name, item(json)),
        _ => _ = fields.insert(name, serde_json::from_value(json.clone()).unwrap()),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn objects_are_split_as_serde_json_parses_them(values in prop::collection::vec(json(), 1..8), cut in any::<prop::sample::Index>()) {
        let lines: Vec<String> = values.iter().map(|value| json!({ "time": 1, "v": value }).to_string()).collect();
        let options = ReadOptions::new().records(".");
        let events = read(options.clone(), lines.join("\n")).unwrap();
        prop_assert_eq!(events.len(), values.len());
        for (event, value) in events.iter().zip(&values) {
            let (event, mut expected) = (event.to_event(), BTreeMap::new());
            flatten("v".into(), value, &mut expected);
            let found = event.fields().filter(|(_, value)| !value.is_missing()).map(|(name, value)| (name.to_string(), value.clone()));
            prop_assert_eq!(found.collect::<BTreeMap<_, _>>(), expected);
        }

        let mut damaged = lines[0].clone().into_bytes();
        damaged.remove(cut.index(damaged.len()));
        let is_read = read(options.fields([("w", None)]), [b"{\"time\":1}\n", &damaged[..]].concat()).is_ok();
        let parsed = serde_json::from_slice::<serde_json::Value>(&damaged);
        // The insides of a string that no rule reads are not checked, and a leading zero is let pass.
        let is_lenient = |error: &serde_json::Error| ["escape", "unicode", "number"].iter().any(|word| error.to_string().contains(word));
        prop_assert!(parsed.as_ref().is_err_and(is_lenient) || is_read == parsed.is_ok_and(|event| event["time"] == 1));
    }
}
