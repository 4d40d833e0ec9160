//! `portent test` and `portent why`. The manual shows what they print, and the library's tests what they find.

use crate::sandbox::{Sandbox, data, repository};

const RULES: &str = r#"pattern P { match A(v > 1) then B  by k  within 5s }
test "a <b> & \"c\" \u001b" { 0s A(k = 1, v = 2)  1s B(k = 1)  expect P }
test "fails" { 0s A(k = "]]>\u0000", v = 1)  expect P }"#;

#[test]
fn a_failing_test_is_a_finding_and_junit_stays_well_formed() {
    let sandbox = Sandbox::new().with("r.cep", RULES);
    let printed = sandbox.run(&["test", "r.cep", "--junit", "r.xml"]).exits(3).stdout;
    assert!(printed.contains("r.cep:3: fails") && !printed.contains('\u{1b}'), "{printed}");
    let xml = sandbox.read("r.xml");
    assert_eq!(sandbox.run(&["test", "r.cep", "--junit", "-"]).exits(3).stdout, xml);
    assert!(xml.contains(r#"<testsuite name="r.cep" tests="2" failures="1" errors="0">"#), "{xml}");
    assert!(xml.contains(
        r#"<testcase name="a &lt;b&gt; &amp; &quot;c&quot; \u{1b}" classname="r.cep" file="r.cep" line="2"/>"#
    ));
    assert!(!xml.contains("]]>") && !xml.contains(['\0', '\u{1b}']), "{xml}");

    let lines = sandbox.run(&["test", "r.cep", "--format", "jsonl"]).exits(3).lines();
    assert_eq!([&lines[0]["passed"], &lines[1]["passed"]], [true, false]);
    assert_eq!(lines[1]["differences"][0]["why"]["misses"][0]["false_parts"][0]["values"]["v"], 1);
    sandbox.run(&["test", "r.cep", "--filter", "<b>"]).exits(0);

    let (reader, unread) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(sandbox.command(&["test", "r.cep"]).stdout(unread).output().unwrap().status.code(), Some(3));
}

#[test]
fn running_no_test_is_no_success() {
    let sandbox = Sandbox::new().with("r.cep", RULES).with("bare.cep", "pattern P { match A }");
    sandbox.run(&["test", "r.cep", "--filter", "absent"]).exits(1).says("no test's name holds");
    sandbox.run(&["test", "bare.cep"]).exits(1).says("the rules have no test");
    sandbox.run(&["test", "r.cep", "--junit", "r.cep"]).exits(2).says("named twice");
}

#[test]
fn tests_can_stand_in_files_of_their_own_and_give_the_tables() {
    let rules = "table Given { k: int } by k from \"absent.csv\"  table Read { k: int } by k from \"read.csv\"
        pattern P { match A(k in Given and k in Read) }";
    let sandbox = Sandbox::new().with("rules/p.cep", rules).with("rules/read.csv", "k\n1\n");
    let sandbox = sandbox.with("rules/t.cep", "\ntest \"t\" { given Given(k = 1)  0s A(k = 1)  expect P }");
    let result = &sandbox.run(&["test", "rules", "--format", "jsonl"]).exits(0).lines()[0];
    assert_eq!((&result["file"], &result["line"]), (&"rules/t.cep".into(), &2.into()));
}

#[test]
fn why_reads_its_input_as_run_does() {
    let sandbox = Sandbox::new().with("r.cep", RULES);
    // Out of order, with a bad row, and with one that is too late.
    let input = "time,type,k,v\n12,B,1,\n10,A,1,2\n13,A,2,many\n20,A,3,2\n1,B,3,\n";
    let flags = ["r.cep", "-", "--max-delay", "3s", "--rejects", "bad.jsonl", "--format", "jsonl"];
    let matches = sandbox.pipe(input, &[&["run"], &flags[..]].concat()).exits(0).lines();
    let why = &sandbox.pipe(input, &[&["why"], &flags[..]].concat()).exits(0).says("2 rows were rejected").lines()[0];
    assert_eq!((matches.len(), &why["matches"]), (1, &1.into()));
    assert_eq!((&why["misses"][0]["key"]["k"], &why["misses"][0]["ending"]), (&3.into(), &"open".into()));
}

#[test]
fn a_question_that_does_not_fit_is_bad_usage() {
    let many: String = (0..21).map(|n| format!("pattern P{n} {{ match A }}")).collect();
    let sandbox = Sandbox::new().with("r.cep", RULES).with("many.cep", many).with("in.csv", "time,type,k,v\n1,A,1,2\n");
    let sandbox = sandbox.with("u.cep", "pattern P { match A  confidence 0.5 }");
    for (command, advice) in [
        ("why r.cep in.csv --pattern p", "no pattern `p`; did you mean `P`?"),
        ("why r.cep in.csv --key user=1", "`P` has no `by` field `user`; it has `k`"),
        ("why r.cep in.csv --key 1 --key 2", "`P` has no `by` field for `2`"),
        ("why r.cep in.csv --at noon", "--at"),
        ("why many.cep in.csv", "--pattern"),
        ("why u.cep in.csv", "uncertain rules cannot be explained"),
    ] {
        sandbox.run(&command.split(' ').collect::<Vec<_>>()).exits(2).says(advice);
    }
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn on_real_streams_why_counts_what_run_does() {
    for (rules, input) in [("flights", "flights_2013.csv.gz"), ("bikes", "bikeshare_hourly.csv")] {
        let (rules, input) = (repository(&format!("rules/{rules}.cep")), data(&format!("streams/{input}")));
        let counts = Sandbox::new().run(&["run", &rules, &input, "--count"]).exits(0).lines();
        let answers = Sandbox::new().run(&["why", &rules, &input, "--format", "jsonl"]).exits(0).lines();
        for (count, why) in counts.iter().zip(&answers) {
            assert_eq!((&why["matches"], &why["unfollowed"]), (&count["count"], &0.into()));
            assert!(why["matched"].as_u64() > Some(0) && why["matched"].as_u64() <= why["matches"].as_u64());
        }
        assert_eq!(counts.len(), answers.len());
    }
}
