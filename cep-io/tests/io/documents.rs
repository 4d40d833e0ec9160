//! JSON and XES.

use cep_io::ReadOptions;

use crate::{column, refuses, shown};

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
