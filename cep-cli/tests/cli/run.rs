//! `portent run`.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use crate::sandbox::{Sandbox, data, repository};

const RISE: &str = "pattern Rise { match a: A then B(v > a.v + 0)  by k  emit gain = v - a.v }";
const UNPAID: &str = "pattern Unpaid { match Order then no Pay for 200ms }";

fn rise(events: &str) -> Sandbox {
    Sandbox::new().with("r.cep", RISE).with("in.csv", events)
}

#[test]
fn prints_matches_of_an_unsorted_file() {
    let sandbox = rise("time,type,k,v\n9,B,x,5\n1,A,x,2\n");
    let expected = json!({ "pattern": "Rise", "key": { "k": "x" }, "start": "1970-01-01T00:00:01Z",
        "end": "1970-01-01T00:00:09Z", "rows": [2, 1], "fields": { "gain": 3 } });
    assert_eq!(sandbox.run(&["run", "r.cep", "in.csv"]).exits(0).says("1 match").lines(), [expected]);
    assert_eq!(sandbox.run(&["run", "r.cep", "in.csv", "--count"]).lines(), [json!({ "pattern": "Rise", "count": 1 })]);
    assert_eq!(sandbox.run(&["run", "r.cep", "in.csv", "--max-delay", "8s"]).exits(0).lines().len(), 1);
    sandbox
        .run(&["run", "r.cep", "in.csv", "--max-delay", "7s"])
        .exits(1)
        .says("in.csv, line 3")
        .says("--max-delay 8s");
}

#[test]
fn a_bad_row_stops_the_run_unless_it_is_set_aside() {
    let sandbox = rise("time,type,k,v\n1,A,x,2\n2,B,x,many\n3,B,x,4\n0,A,x,1\n");
    sandbox.run(&["run", "r.cep", "in.csv"]).exits(1).says("in.csv, line 3, column `v`: \"many\" is not a number");
    let run = sandbox.run(&["run", "r.cep", "in.csv", "--max-delay", "0s", "--rejects", "bad.csv"]).exits(0);
    assert_eq!(run.says("2 rows were rejected").lines()[0]["rows"], json!([1, 3]));
    let rejects = sandbox.read("bad.csv");
    assert!(
        rejects.contains("in.csv,3,2,v,") && rejects.contains("\"2,B,x,many\"") && rejects.contains("is late"),
        "{rejects}"
    );
}

#[test]
fn an_event_that_the_engine_refuses_is_placed() {
    rise("time,type,k,v\n\n1,A,x,2\n2,Rise,x,3\n").run(&["run", "r.cep", "in.csv"]).exits(1).says("in.csv, line 4");
}

#[test]
fn misspellings_are_pointed_out() {
    rise("time,type,k,vv\n1,A,x,2\n").run(&["run", "r.cep", "in.csv"]).exits(1).says("no field `v`");
    let sandbox = rise("");
    sandbox
        .pipe("{\"time\":1,\"type\":\"A\",\"k\":1}\n", &["run", "r.cep", "-"])
        .exits(0)
        .says("type `B`")
        .says("field `v`");
}

#[test]
fn pending_matches_are_counted_or_closed() {
    let sandbox = Sandbox::new().with("r.cep", UNPAID).with("in.csv", "time,type\n1,Order\n");
    assert!(sandbox.run(&["run", "r.cep", "in.csv"]).exits(0).says("1 pending").stdout.is_empty());
    assert_eq!(sandbox.run(&["run", "r.cep", "in.csv", "--close-at-end"]).exits(0).lines().len(), 1);
}

#[test]
fn expired_matches_broken_assumptions_and_limits_are_reported() {
    let rules = "pattern P { match A then B  by k  within 2s }  assume never { match A then C }";
    let sandbox = Sandbox::new().with("r.cep", rules).with("in.csv", "time,type,k\n1,A,1\n2,A,2\n9,C,1\n");
    sandbox.run(&["run", "r.cep", "in.csv", "--expired", "gone.jsonl"]).exits(0).says("breaks assumption 1");
    assert_eq!(sandbox.read("gone.jsonl").lines().count(), 2);
    sandbox.run(&["run", "r.cep", "in.csv", "--max-keys", "1"]).exits(3).says("partial matches of k=1;");
}

#[test]
fn a_key_at_a_limit_stops_no_other_key_or_pattern() {
    let rules = "pattern Leaky { match Txn then Ack  by card }  pattern Big { match Txn(amount > 1000) }";
    let input =
        format!("time,type,card,amount\n1,Txn,calm,1\n{}3,Txn,hot,9999\n4,Ack,calm,\n", "2,Txn,hot,1\n".repeat(200));
    let sandbox = Sandbox::new().with("r.cep", rules).with("in.csv", input);
    let outcome =
        sandbox.run(&["run", "r.cep", "in.csv", "--max-partial-matches", "100"]).exits(3).says("card=\"hot\"");
    let rows: Vec<_> = outcome.lines().iter().map(|found| found["rows"].to_string()).collect();
    assert_eq!(rows, ["[202]", "[1,203]"]);
}

#[test]
fn a_pattern_that_cannot_set_a_key_aside_stops_alone() {
    let rules = "pattern New { match no Login for 1h then Pay  by k }  pattern Twice { match New{2} }  pattern All { match Pay }";
    let input = "time,type,k\n1,Login,a\n2,Login,b\n3,Pay,b\n4,Pay,a\n";
    let sandbox = Sandbox::new().with("r.cep", rules).with("in.csv", input);
    for delay in ["0s", "1h"] {
        let outcome = sandbox.run(&["run", "r.cep", "in.csv", "--max-keys", "1", "--max-delay", delay]).exits(3);
        let outcome = outcome.says("pattern New has reached 1 live keys").says("the others go on");
        assert!(outcome.lines().iter().map(|found| &found["pattern"]).eq(["All", "All"].iter()), "{}", outcome.stdout);
    }
}

#[test]
fn text_stays_text_in_spreadsheets_and_terminals() {
    let sandbox = rise("time,type,k,v\n1,A,=1+1\x1b[2J,-2\n2,B,=1+1\x1b[2J,-1\n3,A,007,1\n4,B,007,2\n");
    let csv = sandbox.run(&["run", "r.cep", "in.csv", "--format", "csv"]).exits(0).stdout;
    assert!(csv.starts_with("pattern,k,start,end,rows,gain\nRise,'=1+1") && csv.contains("Rise,'007,"), "{csv}");
    let table = sandbox.run(&["run", "r.cep", "in.csv", "--format", "table"]).exits(0).stdout;
    assert!(table.contains("=1+1\\u{1b}[2J") && !table.contains('\x1b'), "{table}");
}

#[test]
fn an_input_is_never_overwritten() {
    let sandbox = rise("time,type,k,v\n");
    sandbox.run(&["run", "r.cep", "in.csv", "--output", "./in.csv"]).exits(2).says("overwritten");
    assert_eq!(sandbox.read("in.csv"), "time,type,k,v\n");
}

#[test]
fn a_pipe_prints_each_match_before_it_ends() {
    let sandbox = Sandbox::new().with("r.cep", format!("{UNPAID} pattern Seen {{ match Pay }}"));
    let mut child = sandbox.command(&["run", "r.cep", "-", "--clock", "wall"]).spawn().unwrap();
    let (mut stdin, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    stdin.write_all(b"time,type\n1,Pay\n").unwrap();
    assert!(lines.next().unwrap().unwrap().contains("Seen"));
    stdin.write_all(b"9000,Order\n").unwrap();
    assert!(lines.next().unwrap().unwrap().contains("Unpaid"));
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let sandbox = Sandbox::new()
        .with("r.cep", "pattern P { match A }")
        .with("in.csv", format!("time,type\n{}", "1,A\n".repeat(5000)));
    let mut child = sandbox.command(&["run", "r.cep", "in.csv"]).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn real_streams_give_their_known_counts() {
    for (rules, file, count) in [("brest", "brest_vessel.csv.gz", 506), ("bikes", "bikeshare_hourly.csv", 8546)] {
        let args = ["run", &repository(&format!("rules/{rules}.cep")), &data(&format!("streams/{file}")), "--count"];
        assert_eq!(Sandbox::new().run(&args).exits(0).lines()[0]["count"], count);
    }
}

#[test]
fn a_type_that_never_has_the_key_gets_a_warning() {
    let sandbox = Sandbox::new()
        .with("r.cep", "pattern P { match Order then Pay  by id  within 1h }")
        .with("in.csv", "time,type,id,ref\n1,Order,7,\n2,Pay,,7\n");
    sandbox.run(&["run", "r.cep", "in.csv"]).exits(0).says("no `Pay` event has the field `id`");
}
