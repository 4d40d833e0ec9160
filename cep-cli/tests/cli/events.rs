//! `run --events` and `run --report`.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Three layers, of which the middle one changes the key and emits a field called `events`.
const RULES: &str = "pattern Burst { match f: Fail{2}  by user  within 1m  emit host = host }
    pattern Spread { match b: Burst{2}  by host  within 1h  emit events = count(b) }
    pattern Ignored { match Spread then event(type = \"Tick\")  by host }";
const HEADER: &str = "time,type,user,host,note\n";
const ROWS: [&str; 2] = ["1,Fail,ada,h,é\n2,Fail,ada,h,\n3,Fail,bob,h,\n", "4,Fail,bob,h,last\n9,Tick,,h,\n"];

fn sandbox() -> Sandbox {
    Sandbox::new().with("r.cep", RULES).with("in.csv", [HEADER, ROWS[0], ROWS[1]].concat())
}

fn expected() -> Value {
    let time = |second: u8| format!("1970-01-01T00:00:0{second}Z");
    let fail = |second, user, note: Option<&str>| {
        let mut event = json!({"time": time(second), "type": "Fail", "user": user, "host": "h"});
        note.into_iter().for_each(|note| event["note"] = note.into());
        event
    };
    let burst = |second, user, fails: [Value; 2]| json!({"time": time(second), "pattern": "Burst", "fields": {"host": "h", "user": user}, "events": {"f": fails}});
    let bursts = [
        burst(2, "ada", [fail(1, "ada", Some("é")), fail(2, "ada", None)]),
        burst(4, "bob", [fail(3, "bob", None), fail(4, "bob", Some("last"))]),
    ];
    json!({
        "Spread": [{"time": time(4), "pattern": "Spread", "fields": {"events": 2, "host": "h"}, "events": {"b": bursts}}],
        "event": [{"time": time(9), "type": "Tick", "host": "h"}],
    })
}

#[test]
fn the_events_reach_down_to_the_input_and_change_nothing_else() {
    let input = [HEADER, ROWS[0], ROWS[1]].concat();
    let mut lines = sandbox().pipe(&input, &["run", "r.cep", "-", "--events"]).exits(0).lines();
    assert_eq!(lines[3]["events"], expected());
    lines.iter_mut().for_each(|line| _ = line.as_object_mut().unwrap().shift_remove("events"));
    assert_eq!(lines, sandbox().run(&["run", "r.cep", "in.csv"]).exits(0).lines());
}

#[test]
fn they_last_through_a_checkpoint() {
    let sandbox = sandbox();
    let run = |rows: &str| {
        sandbox.pipe(&[HEADER, rows].concat(), &["run", "r.cep", "-", "--events", "--checkpoint", "state"])
    };
    run(ROWS[0]).exits(0);
    assert_eq!(run(ROWS[1]).exits(0).lines()[2]["events"], expected());
}

#[test]
fn csv_has_them_as_json_beside_a_field_of_the_same_name() {
    let csv = sandbox().run(&["run", "r.cep", "in.csv", "--events", "--format", "csv"]).exits(0).stdout;
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    assert_eq!(reader.headers().unwrap().iter().rev().take(2).collect::<Vec<_>>(), ["events", "fields.events"]);
    let last = reader.records().last().unwrap().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&last[last.len() - 1]).unwrap(), expected());
}

#[test]
fn uncertain_matches_have_them_too() {
    let rules = "event Temp { value: float error normal(0, 1) }
        pattern Hot { match t: Temp(value > 30) }  pattern Twice { match h: Hot{2} }";
    let sandbox = Sandbox::new().with("r.cep", rules).with("in.csv", "time,type,value\n1,Temp,31\n2,Temp,32\n");
    let lines = sandbox.run(&["run", "r.cep", "in.csv", "--events"]).exits(0).lines();
    assert_eq!(lines[2]["events"]["h"][1]["events"]["t"][0]["value"], 32.0);
}

#[cfg(feature = "cluster")]
#[test]
fn workers_give_the_same_events_and_page() {
    let sandbox = sandbox();
    let run = |flags: &[&str]| {
        let args = [&["run", "r.cep", "in.csv", "--events", "--report", "r.html"], flags].concat();
        (sandbox.run(&args).exits(0).stdout, sandbox.read("r.html"))
    };
    assert_eq!(run(&["--workers", "2"]), run(&[]));
}

#[test]
fn the_page_counts_by_pattern_and_key_and_shows_text_as_text() {
    let rules = "pattern `<i>` { match `<u>`: A{2}  by user  emit note = note }  pattern Silent { match B }";
    let rows = "time,type,user,note\n1,A,<b>,\n2,A,<b>,</code><script>\n3,A,<b>,\n60,A,eve,\n61,A,eve,\n";
    let sandbox = Sandbox::new().with("r.cep", rules).with("in.csv", rows);
    assert_eq!(sandbox.run(&["run", "r.cep", "in.csv", "--report", "r.html"]).exits(0).lines().len(), 3);
    let page = sandbox.read("r.html");
    for shown in [
        "<b>5</b>events",
        "<b>1 of 2</b>patterns matched",
        "<h2>&lt;i&gt;</h2>\n<p>3 matches of 2 keys.</p>",
        "user=&quot;&lt;b&gt;&quot;",
        "1 match from 1970-01-01T00:01:01Z",
        "<h2>No match</h2>\n<p>Silent</p>",
    ] {
        assert!(page.contains(shown), "no {shown} in {page}");
    }
    assert!(["<script", "<i>", "<u>", "\"<b>"].iter().all(|markup| !page.contains(markup)));
    assert_eq!(page.matches("<circle").count(), 6);
}

#[test]
fn a_page_is_refused_before_the_run_if_it_cannot_be_written() {
    sandbox().run(&["run", "r.cep", "in.csv", "--report", "in.csv"]).exits(2).says("named twice");
    assert_eq!(sandbox().run(&["run", "r.cep", "in.csv", "--report", "no/r.html"]).exits(1).stdout, "");
    sandbox().run(&["run", "r.cep", "in.csv", "--report", "r.html", "--count"]).exits(2);
}
